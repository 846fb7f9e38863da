//! The file of results. People script against it, so fields are only ever added. `None` is "not measured".

use std::path::{Path, PathBuf};

use protocol::{Problem, Usd};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::task::Expect;
use crate::{Result, figures, files};

const LARGEST_MIB: u64 = 512;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// The version that measured.
    #[serde(default)]
    pub devagent: String,
    #[serde(default)]
    pub agent: Identity,
    #[serde(default)]
    pub dataset: PathBuf,
    /// They count for nothing, and the same command tries them again.
    #[serde(default)]
    pub ungraded: Vec<Ungraded>,
    pub tasks: Vec<Outcome>,
}

/// Results are only added to by the same agent on the same terms.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub name: String,
    pub command: String,
    pub model: Option<String>,
    pub timeout_seconds: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ungraded {
    pub id: String,
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub level: u8,
    pub solved: bool,
    /// The agent ended with exit 0, and the task is not solved.
    pub false_done: bool,
    #[serde(flatten)]
    pub account: Account,
    #[serde(flatten)]
    pub measures: Measures,
    #[serde(flatten)]
    pub effort: Effort,
}

/// What was asked, and what came of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub description: String,
    pub kind: Option<String>,
    pub expect: Expect,
    /// Of the task and its project, so that a change to either is noticed.
    pub digest: String,
    /// `None` if it was killed at a limit.
    pub exit: Option<i32>,
    /// Why it is not solved.
    pub reason: Option<String>,
    pub diff: String,
    pub agent_output: String,
    pub test_output: String,
    /// What ratings call the reference. The patch itself stays in the dataset, which agents cannot read.
    pub reference_key: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measures {
    pub tests_kept: Option<Share>,
    pub builds: Option<bool>,
    pub files_expected: Option<Share>,
    pub diff_lines: Option<usize>,
    pub reference_lines: Option<usize>,
    pub coverage: Option<Share>,
    /// Against the reference: 0.1 is a tenth more.
    pub time_change: Option<f64>,
    pub memory_change: Option<f64>,
    #[serde(flatten)]
    pub findings: Findings,
}

/// What the linters say of the changed Python files.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "they are keys of the results file")]
pub struct Findings {
    /// Only those that the change brought.
    pub lint_findings: Option<Vec<String>>,
    pub security_findings: Option<Vec<Vulnerability>>,
    /// Of the most complex function.
    pub complexity: Option<Shift>,
    pub maintainability: Option<Shift>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Vulnerability {
    /// bandit's: `LOW`, `MEDIUM` or `HIGH`.
    pub severity: String,
    pub finding: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shift {
    pub before: Option<f64>,
    pub after: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Effort {
    pub seconds: Option<f64>,
    pub attempts: Option<u32>,
    pub tokens: Option<u64>,
    pub cost: Option<Usd>,
    pub edits_applied: Option<Share>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub count: usize,
    pub of: usize,
}

impl Share {
    pub fn of(answers: impl IntoIterator<Item = bool>) -> Self {
        answers.into_iter().map(|is_so| Self { count: is_so.into(), of: 1 }).sum()
    }

    /// `None` if it is a share of nothing.
    pub fn known(self) -> Option<Self> {
        (self.of > 0).then_some(Self { count: self.count.min(self.of), of: self.of })
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), |sum, it| Self {
            count: sum.count.saturating_add(it.count),
            of: sum.of.saturating_add(it.of),
        })
    }
}

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let unusable = |why: String| {
            Problem::usage(format!("{} cannot be used: {why}", path.display()))
                .with_remedy("Name a file that `devagent eval run` wrote.")
        };
        let text = files::read_text(path, LARGEST_MIB).map_err(|error| unusable(error.to_string()))?;
        let results: Self = serde_json::from_str(&text).map_err(|error| unusable(error.to_string()))?;
        let mut seen = std::collections::BTreeSet::new();
        match results.tasks.iter().find(|it| !seen.insert(&it.id) || !(1..=3).contains(&it.level)) {
            Some(task) => Err(unusable(format!("the task {} is there twice, or its level is not 1, 2 or 3", task.id))),
            None => Ok(results),
        }
    }

    pub(crate) fn save(&mut self, path: &Path) -> Result<()> {
        self.tasks.sort_by(|a, b| (a.level, &a.id).cmp(&(b.level, &b.id)));
        let mut json = serde_json::to_value(&*self).map_err(Problem::fault)?;
        json["summary"] = self.summary();
        files::write_whole(path, &format!("{json:#}\n"))
    }

    /// The figures of all the tasks, and of each level.
    pub fn summary(&self) -> serde_json::Value {
        let columns = figures::columns(&self.tasks);
        columns.iter().map(|it| (it.key(), json!(figures::by_key(&it.figures)))).collect()
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.name.is_empty() { "an agent" } else { &self.name })?;
        self.model.iter().try_for_each(|model| write!(f, " with {model}"))
    }
}
