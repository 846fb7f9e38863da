//! Commands that run in a folder below the top of the repository.

use protocol::text::shell_word;
use syntax::shell::simple_commands;

use crate::paths::{folder, normalised};

/// The command, run beside that file.
pub fn in_folder_of(path: &str, command: &str) -> String {
    match folder(path).trim_end_matches('/') {
        "" => command.to_owned(),
        folder => format!("cd {} && {command}", shell_word(&format!("./{folder}"))),
    }
}

/// The folder that a command starts by changing to: empty, or ending in `/`.
pub fn folder_of(command: &str) -> String {
    match simple_commands(command).first().map(Vec::as_slice) {
        Some([cd, path]) if cd == "cd" && !normalised(path).is_empty() => normalised(path) + "/",
        _ => String::new(),
    }
}
