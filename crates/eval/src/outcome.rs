//! The result of one task, as the file of results has it. People script against that file, so fields are only ever added.
//! `None` means that something was not measured.

use protocol::Usd;
use serde::{Deserialize, Serialize};

use crate::task::Expect;

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub level: u8,
    pub solved: bool,
    /// The agent ended with exit 0, and the task is not solved.
    pub false_done: bool,
    #[serde(flatten)]
    pub record: AttemptRecord,
    #[serde(flatten)]
    pub measures: Measures,
    #[serde(flatten)]
    pub effort: Effort,
}

/// The request, and what the agent made of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptRecord {
    pub description: String,
    pub kind: Option<String>,
    pub expect: Expect,
    /// A hash of the task and its project, so that a change to either is noticed.
    pub digest: String,
    /// The exit status, or `None` if the process was killed at a limit.
    pub exit: Option<i32>,
    /// Why the task is not solved.
    pub reason: Option<String>,
    pub diff: String,
    pub agent_output: String,
    pub test_output: String,
    /// The key under which the reference is rated. The patch itself stays in the dataset, which agents cannot read.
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
    /// The change in time against the reference: 0.1 is a tenth more.
    pub time_change: Option<f64>,
    pub memory_change: Option<f64>,
    #[serde(flatten)]
    pub findings: Findings,
}

/// The linters' findings in the changed Python files.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "they are keys of the results file")]
pub struct Findings {
    /// Only the findings that the change brought.
    pub lint_findings: Option<Vec<String>>,
    pub security_findings: Option<Vec<Vulnerability>>,
    /// The complexity of the most complex function.
    pub complexity: Option<BeforeAfter>,
    pub maintainability: Option<BeforeAfter>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Vulnerability {
    /// The severity as bandit gives it: `LOW`, `MEDIUM` or `HIGH`.
    pub severity: String,
    pub finding: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct BeforeAfter {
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

    /// `None` if the total is zero.
    pub fn known(self) -> Option<Self> {
        (self.of > 0).then_some(Self { count: self.count.min(self.of), of: self.of })
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), |sum, share| Self {
            count: sum.count.saturating_add(share.count),
            of: sum.of.saturating_add(share.of),
        })
    }
}
