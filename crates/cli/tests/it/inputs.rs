//! Edits to what the judge reads need a review.
