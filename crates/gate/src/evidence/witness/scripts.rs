//! Knocks out what is new in the languages that have no grammar here, as far as their lines show it.

use std::sync::LazyLock;

use protocol::text::words;
use regex::{Captures, Regex};
use workspace::paths::file_name;

use crate::change::edits::Edit;

/// A function of the shell, Perl or PHP, up to its opening brace.
static BRACED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(?:(?:\w+ +)*(?:function|sub) +(\w+)[^{;]*|(\w+) *\(\)\s*)\{").expect("it is valid")
});
static RUBY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*def +(?:self\.)?(\w+)[?!]?(?:\(.*\))?[ \t]*$").expect("it is valid"));

/// A script with no extension is taken for one of the shell, if its first line says so.
pub(super) fn extension<'a>(path: &'a str, text: &str) -> &'a str {
    let has_shell = text.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"));
    match file_name(path).rsplit_once('.') {
        Some((_, "bash" | "zsh")) => "sh",
        Some((_, extension)) => extension,
        None if has_shell => "sh",
        None => "",
    }
}

/// The file's new text, in which the new functions that `tests` names return at once. A new shell script that they
/// name does nothing. `None` if there is nothing of either kind.
pub(super) fn without_new(edit: &Edit, tests: &str) -> Option<String> {
    let path = &edit.after.path;
    let text = edit.after.text.as_deref()?;
    let extension = extension(path, text);
    let (header, statement) = match extension {
        "sh" => (&*BRACED, " return 0;"),
        "pl" | "pm" | "php" => (&*BRACED, " return;"),
        "rb" => (&*RUBY, "\nreturn"),
        _ => return None,
    };
    let old_text = edit.before.text.as_deref().unwrap_or_default();
    let old_names: Vec<&str> = header.captures_iter(old_text).map(|found| name(&found)).collect();
    let knocked_out = header.replace_all(text, |found: &Captures<'_>| {
        let name = name(found);
        let is_tested_and_new = !old_names.contains(&name) && words(tests).any(|word| word == name);
        format!("{}{}", &found[0], if is_tested_and_new { statement } else { "" })
    });
    if knocked_out != text {
        return Some(knocked_out.into_owned());
    }
    let is_new_program = extension == "sh" && edit.before.text.is_none() && tests.contains(file_name(path));
    is_new_program.then(|| "#!/bin/sh\n".to_owned())
}

fn name<'a>(header: &Captures<'a>) -> &'a str {
    header.get(1).or(header.get(2)).map_or("", |name| name.as_str())
}

#[cfg(test)]
mod tests {
    use crate::change::edits::{Edit, Version};

    #[test]
    fn only_a_new_function_that_the_tests_name_is_knocked_out() {
        for (path, old, added, knocked_out) in [
            ("a.sh", "one() { echo 1; }\n", "two() { echo 2; }\n", "two() { return 0; echo 2; }\n"),
            ("a.rb", "def one\n1\nend\n", "def self.two(a)\n2\nend\n", "def self.two(a)\nreturn\n2\nend\n"),
            (
                "a.php",
                "function one() {}\n",
                "public function two()\n{ x(); }",
                "public function two()\n{ return; x(); }",
            ),
        ] {
            let before = Version::new(path, Some(old.to_owned()));
            let edit = Edit { before, after: Version::new(path, Some(format!("{old}{added}"))) };
            assert_eq!(super::without_new(&edit, "one two"), Some(format!("{old}{knocked_out}")));
            assert_eq!(super::without_new(&edit, "one"), None);
        }
    }
}
