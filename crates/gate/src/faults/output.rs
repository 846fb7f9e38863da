//! Picks the line of a command's output that says why it failed.

/// Gives the first line that has one of those lower-case words, or else the last line that is not blank.
pub(crate) fn line_with<'a>(output: &'a str, signs: &[&str]) -> Option<&'a str> {
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty());
    let has_sign = |line: &&str| signs.iter().any(|sign| line.to_lowercase().contains(sign));
    lines.clone().find(has_sign).or_else(|| lines.next_back())
}

/// Gives the last line of a failed test's output that names an exception, or else the likeliest other one.
pub(crate) fn last_error(output: &str) -> &str {
    let names_error = |line: &&str| {
        let name = plain(line).split([':', ' ']).next().unwrap_or_default();
        name.ends_with("Error") || name.ends_with("Exception") || (line.starts_with("E ") && name == "assert")
    };
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    let last = lines.clone().rfind(names_error).or_else(|| lines.clone().rfind(|line| line.starts_with("E ")));
    last.or_else(|| lines.find(|line| !line.starts_with(['#', '=']))).unwrap_or_default()
}

/// Strips pytest's marker and a full stop from a line.
pub(super) fn plain(line: &str) -> &str {
    line.trim_start_matches("E ").trim().trim_end_matches('.')
}
