//! The quoting and the names that the host and the shell scripts in a sandbox agree on.

/// The variable that holds a command's id. It identifies a daemon that has left both its parent and its group.
pub(crate) const MARK: &str = "SANDBOX_COMMAND";

/// Makes any bytes one word of a shell script.
pub(crate) fn quote(text: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = text.split(|byte| *byte == b'\'').collect();
    [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
}

/// Whether a shell variable can have this name.
pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
