//! Cargo trusts paths and time stamps, and would run a binary that was built from another tree.

use protocol::text::shell_word;
use sandbox::{Command, Sandbox};
use serde::Deserialize;

use crate::error::Result;
use crate::tree::Tree;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: String,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    src_path: String,
}

/// Makes Cargo compile each of the project's own targets again. Dependencies and the compiler's incremental cache,
/// which goes by content, stay warm.
pub(super) async fn outdate_builds(sandbox: &Sandbox, base: &Tree) -> Result<()> {
    for manifest in base.outermost("Cargo.toml") {
        let options = format!("--offline --manifest-path {}", shell_word(manifest));
        let query = format!("cargo metadata --no-deps --format-version 1 {options} 2>/dev/null");
        let listing = sandbox.run(&Command { keep_bytes: 16 << 20, ..Command::new(query) }).await?;
        if let Ok(metadata) = serde_json::from_str::<Metadata>(&listing.text) {
            sandbox.run(&Command::new(script(&metadata, &options))).await?;
        }
    }
    Ok(())
}

/// A fresh time stamp outdates no build that is dated in the future, so such builds are removed.
fn script(metadata: &Metadata, options: &str) -> String {
    let targets = metadata.packages.iter().flat_map(|package| &package.targets);
    let roots: Vec<_> = targets.map(|target| shell_word(&target.src_path)).collect();
    let Some(first_root) = roots.first() else { return String::new() };
    let members =
        metadata.packages.iter().fold(String::new(), |all, package| all + " -p " + &shell_word(&package.name));
    let clean = format!("cargo clean {options}{members}");
    let folder = shell_word(&metadata.target_directory);
    format!(
        "touch -c {} && [ -z \"$(find {folder} -name incremental -prune -o -name deps -prune -o \
         -name 'dep-*' -newer {first_root} -print 2>/dev/null)\" ] || {{ {clean}; {clean} --release; }}",
        roots.join(" ")
    )
}
