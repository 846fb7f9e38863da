//! A check with only an exit status does not say where its tests are, so its expected outputs are found by their use.

use workspace::Tree;
use workspace::paths::{file_name, folder, stem};

use crate::change::edits::Edits;
use crate::change::file_kind::FileKind;
use crate::error::Result;

const EXTENSIONS: &[&str] = &["out", "output", "exp", "ok", "ref", "want", "stdout", "stderr"];

/// The changed files that the check writes its output over or compares it with, and the inputs that go with those.
pub(crate) fn expected_outputs(command: &str, drivers: &[String], edits: &Edits, base: &Tree) -> Result<Vec<String>> {
    let mut scripts = drivers.to_vec();
    if command.contains("make") {
        scripts.extend(base.named("Makefile").map(str::to_owned));
    }
    let old_texts = base.texts(&scripts)?;
    let new_texts = scripts.iter().filter_map(|path| edits.0.get(path)?.after.text.as_deref());
    let texts = old_texts.iter().flatten().map(String::as_str).chain(new_texts).chain([command]);
    let targets: Vec<&str> = texts.flat_map(str::lines).flat_map(targets).collect();

    let is_expected = |path: &&String| {
        let is_target = |target: &&str| is_named_by(path, target);
        let namesake = format!("{}{}.", folder(path), stem(path));
        let has_output = |other: &str| other.strip_prefix(&namesake).is_some_and(|end| EXTENSIONS.contains(&end));
        let is_case = base.under(&namesake).any(has_output) || edits.0.keys().any(|other| has_output(other));
        FileKind::of(path) == FileKind::Other && (is_case || targets.iter().any(is_target))
    };
    Ok(edits.0.keys().filter(is_expected).cloned().collect())
}

/// The words of a line that name a file to write to, or the last one to compare with.
fn targets(line: &str) -> Vec<&str> {
    let mut targets: Vec<&str> = line.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next()).collect();
    for command in line.split(['|', ';', '&']) {
        let mut operands = command.split_whitespace().skip_while(|word| !matches!(*word, "diff" | "@diff" | "cmp"));
        if operands.next().is_some() {
            targets.extend(operands.filter(|word| !word.starts_with(['-', '>']) && !word.starts_with("2>")).last());
        }
    }
    targets.into_iter().map(|word| word.trim_matches(['"', '\'', ')', ';'])).collect()
}

/// A script may run in any folder, and may make up a file's name in a folder that it names.
fn is_named_by(path: &str, target: &str) -> bool {
    let target = target.trim_start_matches("./");
    let is_made_up = file_name(target).contains(['$', '*']);
    if is_made_up {
        let parent = file_name(folder(target).trim_end_matches('/'));
        !parent.is_empty() && parent == file_name(folder(path).trim_end_matches('/'))
    } else {
        file_name(target) == file_name(path)
    }
}

#[cfg(test)]
mod tests {
    use super::{is_named_by, targets};

    #[test]
    fn outputs_are_told_from_what_a_script_only_reads() {
        for (line, path, is_output) in [
            ("./a.out > said.txt", "examples/said.txt", true),
            ("./prog | diff -u - want.txt >/dev/null || exit 1", "want.txt", true),
            ("./prog $n | cmp - \"cases/$n.txt\"", "cases/one.txt", true),
            ("./prog words.txt | diff - want.txt", "words.txt", false),
            ("grep -q hello word.txt", "word.txt", false),
            ("./prog >$out", "settings.json", false),
        ] {
            assert_eq!(targets(line).iter().any(|target| is_named_by(path, target)), is_output, "{line}");
        }
    }
}
