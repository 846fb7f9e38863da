//! How far the checks got into each file that a change touches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{count, some_of};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub reach: Reach,
    /// Whether only tests changed in the file. A report's first line counts the product's files alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_test: bool,
    /// Whether the file is in a language whose lines the gate cannot trace, so that it is at best `loaded`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_opaque: bool,
    /// Why the file is `untested` or `unreached`, or what is known of it besides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The project has a check that reaches the file, and that check did not run here.
    Unreached,
    /// The project has no check that reaches the file.
    Untested,
    /// The file was compiled, imported or type-checked, but no passing test is known to have executed a changed line.
    Loaded,
    /// A passing test executed a changed line.
    Run,
    /// Nothing in the file that runs was changed: it is prose, data or configuration, or only its comments differ.
    NotCode,
}

impl Reach {
    /// The words for a report.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unreached => "unreached",
            Self::Untested => "untested",
            Self::Loaded => "loaded",
            Self::Run => "run",
            Self::NotCode => "not code",
        }
    }
}

/// A few words on how much of the changed code ran. There are none if no product code changed.
pub(crate) fn summary(files: &[ChangedFile]) -> Option<String> {
    let is_untraced = |file: &&ChangedFile| file.is_opaque && file.reach == Reach::Loaded;
    let (untraced, traced): (Vec<_>, Vec<_>) = files.iter().filter(|file| !file.is_test).partition(is_untraced);
    let paths: Vec<&String> = untraced.iter().map(|file| &file.path).collect();
    let loaded = (!paths.is_empty()).then(|| format!("tests load {} (lines not traced)", some_of(&paths, 3)));
    let parts: Vec<String> = share_that_ran(&traced).into_iter().chain(loaded).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn share_that_ran(files: &[&ChangedFile]) -> Option<String> {
    let paths = |reach| files.iter().filter(|file| file.reach == reach).map(|file| &file.path).collect::<Vec<_>>();
    let code = files.len() - paths(Reach::NotCode).len();
    if code == 0 {
        return None;
    }
    let groups = [(Reach::Unreached, "unreached"), (Reach::Untested, "untested"), (Reach::Loaded, "only loaded")];
    let groups = groups.into_iter().filter(|(reach, _)| !paths(*reach).is_empty());
    let rest: Vec<String> = groups.map(|(reach, words)| format!("{words}: {}", some_of(&paths(reach), 3))).collect();
    let ran = format!("tests ran {} of {}", paths(Reach::Run).len(), count(code, "changed code file"));
    Some(if rest.is_empty() { ran } else { format!("{ran} ({})", rest.join("; ")) })
}

#[cfg(test)]
mod tests {
    use super::{ChangedFile, Reach, summary};

    #[test]
    fn a_file_whose_lines_are_not_traced_is_not_counted_as_one_that_did_not_run() {
        let file = |path: &str, reach, is_opaque| ChangedFile {
            path: path.into(),
            reach,
            is_test: false,
            is_opaque,
            why: None,
        };
        let files = [file("a.py", Reach::Run, false), file("b.rb", Reach::Loaded, true)];
        assert_eq!(summary(&files).unwrap(), "tests ran 1 of 1 changed code file; tests load b.rb (lines not traced)");
    }
}
