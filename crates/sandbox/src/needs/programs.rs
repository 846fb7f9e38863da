//! Reads a program's file, to learn whether it can run and which other programs it starts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::tree;

/// How much is read of a script that the user wrote.
pub(super) const OWN_SCRIPT_BYTES: u64 = 64 << 10;

pub(super) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// The start of a script, or nothing for a compiled program. A shell also runs a script that has no `#!` line.
pub(super) fn script_text(file: &Path, max_bytes: u64) -> String {
    if tree::read_start(file, 16).contains('\0') { String::new() } else { tree::read_start(file, max_bytes) }
}

/// WSL puts Windows' own `PATH` after the user's. Those programs would run outside the sandbox, and cannot start in it.
pub(super) fn is_on_windows_drive(real: &Path) -> bool {
    real.strip_prefix("/mnt").is_ok_and(|below| below.iter().next().is_some_and(|drive| drive.len() == 1))
}

/// A quick test for the hundreds of links in `/usr/bin`, of which few lead anywhere else.
pub(super) fn stays_in_system(link: &Path) -> bool {
    let Ok(target) = link.read_link() else { return true };
    let text = target.to_string_lossy();
    if text.starts_with("/etc/alternatives/") {
        return stays_in_system(&target);
    }
    let is_near = !text.starts_with('/') && !text.starts_with("../..");
    is_near || ["/usr/", "/bin/", "/sbin/", "/lib/"].iter().any(|start| text.starts_with(start))
}

/// The paths on a script's first line, and on those that start another program in its place.
pub(super) fn handed_over_to(script: &str, env: &Environment) -> Vec<PathBuf> {
    let lines = script.lines().filter(|line| line.starts_with("#!") || line.contains("exec"));
    let lines = lines.map(|line| line.replace("${HOME}", "~").replace("$HOME", "~"));
    let mut paths = Vec::new();
    for line in lines {
        let quoted = line.split(['"', '\'']);
        let words = line.split([' ', '!', '"', '\'']);
        paths.extend(quoted.chain(words).filter(|word| word.starts_with(['/', '~'])).map(|word| env.expand(word)));
    }
    paths
}
