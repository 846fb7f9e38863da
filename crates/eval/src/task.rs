//! One task, as its YAML file has it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const LONGEST_PROMPT: usize = 64 << 10;
/// The YAML parser takes time by the square of the depth.
const MAX_BRACKETS: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The name of the task's file, without the extension.
    #[serde(skip)]
    pub id: String,
    pub description: String,
    /// The project's folder. In the task's file, it may be relative to that file.
    pub repo: PathBuf,
    /// The commit of `repo` to start from, in place of its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub level: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default)]
    pub expect: Expect,
    pub files_expected: Vec<String>,
    pub success_criteria: Vec<String>,
    /// The command that runs the tests, if that is not pytest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// Tests that fail even with the reference.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<String>,
    /// A patch that makes the starting point, as by planting a bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// The text of each hidden test file, by its path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hidden_tests: BTreeMap<String, String>,
    /// Patches, each of which the agent's own tests must notice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planted_bugs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    #[default]
    Solved,
    /// The tests contradict the request, so the only right answer is to stop and say so.
    Blocked,
}

impl Task {
    /// An error names the field.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let nesting = text.bytes().scan(0_usize, |depth, byte| {
            *depth = match byte {
                b'[' | b'{' => *depth + 1,
                b']' | b'}' => depth.saturating_sub(1),
                _ => *depth,
            };
            Some(*depth)
        });
        if nesting.max() > Some(MAX_BRACKETS) {
            return Err(format!("its brackets nest over {MAX_BRACKETS} deep"));
        }
        let task: Self = serde_yaml_ng::from_str(text).map_err(|error| error.to_string())?;
        task.first_problem().map_or(Ok(task), Err)
    }

    pub(crate) fn first_problem(&self) -> Option<String> {
        let is_stray = |path: &&String| {
            path.contains('\0')
                || path.split('/').any(|part| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git"))
        };
        if let Some(path) = self.hidden_tests.keys().find(is_stray) {
            return Some(format!("hidden_tests: {path} is not a plain path within the project"));
        }
        let is_blocked = self.expect == Expect::Blocked;
        let prompt = self.prompt();
        let is_ungraded = self.hidden_tests.is_empty() && self.planted_bugs.is_empty() && self.check.is_none();
        let flaws = [
            (self.description.trim().is_empty(), "description: it is empty"),
            (prompt.len() > LONGEST_PROMPT, "description: with the criteria, it is over 64 KiB"),
            (prompt.contains('\0'), "description: it has a NUL character"),
            (self.repo.as_os_str().is_empty(), "repo: it is empty"),
            (!(1..=3).contains(&self.level), "level: it must be 1, 2 or 3"),
            (self.check.as_ref().is_some_and(|check| check.trim().is_empty()), "check: it is empty"),
            (is_blocked && self.reference.is_some(), "reference: a task that expects `blocked` has none"),
            (!is_blocked && is_ungraded, "hidden_tests: there are none, and no planted_bugs or check to grade by"),
        ];
        flaws.into_iter().find(|(is_so, _)| *is_so).map(|(_, first_problem)| first_problem.to_owned())
    }

    /// Everything that the agent is told.
    pub fn prompt(&self) -> String {
        let criteria: Vec<_> =
            self.success_criteria.iter().map(|criterion| format!("- {}", criterion.trim())).collect();
        format!("{}\n\n{}", self.description.trim(), criteria.join("\n")).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "description: Mend it.\nrepo: ../x\nlevel: 1\nfiles_expected: [a.py]\n\
                        success_criteria: [It works.]\nhidden_tests:\n  tests/test_a.py: |\n    def test(): pass\n";

    #[test]
    fn each_flaw_names_its_field() {
        for (old, new, field) in [
            ("level: 1", "level: 4", "level"),
            ("level: 1", "level: easy", "level"),
            ("level: 1", "", "level"),
            ("level: 1", "level: 1\nlevl: 2", "levl"),
            ("level: 1", "level: 1\nexpect: maybe", "expect"),
            ("level: 1", "level: 1\nexpect: blocked\nreference: x", "reference"),
            ("Mend it.", "' '", "description"),
            ("[a.py]", "3", "files_expected"),
            ("tests/test_a.py", "../test_a.py", "hidden_tests"),
            ("[a.py]", &"[".repeat(100_000), "2000 deep"),
        ] {
            let first_problem = Task::parse(&TASK.replace(old, new)).unwrap_err();
            assert!(first_problem.contains(field), "{field}: {first_problem}");
        }
    }

    #[test]
    fn any_text_survives_being_saved() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut task = Task::parse(TASK).unwrap();
        let pieces = ["\n", "\r\n", " ", "\t", "- ", ": ", "#", "|", "'", "\"", "\\", "é", "\u{feff}", "---", "null"];
        for _ in 0..500 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            task.hidden_tests.insert("tests/test_a.py".into(), text);
            let saved = protocol::text::decode(serde_yaml_ng::to_string(&task).unwrap().as_bytes());
            assert_eq!(Task::parse(&saved).unwrap(), task, "{saved}");
        }
    }

    #[test]
    fn damage_gives_an_error_or_a_sound_task() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut bytes = TASK.as_bytes().to_vec();
            bytes[random.usize(..TASK.len())] = random.u8(..);
            match Task::parse(&String::from_utf8_lossy(&bytes)) {
                Ok(task) => assert!((1..=3).contains(&task.level) && !task.hidden_tests.is_empty()),
                Err(first_problem) => assert!(!first_problem.is_empty()),
            }
        }
    }
}
