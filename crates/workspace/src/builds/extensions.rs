//! Builds a Python extension module of Rust where Python imports it from. It takes Cargo alone: maturin is often
//! installed only while pip builds, and `maturin develop` would install packages.

use components::Extension;
use protocol::text::shell_word;

/// The label and the script, which runs at the top of the repository.
pub(super) fn build(python: &str, Extension { manifest, features, sources, module }: &Extension) -> [String; 2] {
    let mut cargo = format!("cargo rustc --offline --lib --crate-type cdylib --manifest-path {}", shell_word(manifest));
    if !features.is_empty() {
        cargo += &format!(" --features {}", shell_word(&features.join(",")));
    }
    let words = [include_str!("extension.py"), sources, module].map(shell_word).join(" ");
    [format!("{cargo}  # as the Python module {module}"), format!("{python} -c {words} {cargo}")]
}
