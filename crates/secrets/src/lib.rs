//! The one definition of a secret, and the masking of secrets in text. Nothing here reads a file or a variable.
//!
//! A secret is recognised in three ways: by the name of its file or variable, by its own pattern, and by being a value
//! that was learned from such a file or variable.

mod appearance;
mod escapes;
mod known;
mod masks;
mod names;
mod origin;
mod patterns;
mod pieces;
mod restore;
mod values;

pub use appearance::has_generated_word;
pub use masks::{ForbiddenSecret, Secrets};
pub use names::{
    is_local_settings, is_named_like_secret, is_program, is_sample, is_secret_file, is_secret_variable, may_encrypt,
    suggests_secrets,
};
pub use patterns::{PRIVATE_KEY, WAIVER, holds_credential, holds_private_key, scan_lines};
pub use restore::{MASK, StrayMask, may_hold_mask};
pub use values::{adds_secret, holds_secret_value, is_private_file, must_stay_untracked};
