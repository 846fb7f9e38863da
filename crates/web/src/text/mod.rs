//! Turns text that nobody vouches for into markup that holds nothing but that text.

pub mod highlight;
pub mod markdown;
