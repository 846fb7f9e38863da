//! A run's goal, models and options, and how it stopped.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Oid, Permission, Price, StepKind, Usd, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Builder,
    Reviewer,
    Planner,
    /// The guide explores, explains and answers.
    Guide,
    Dispatcher,
    /// The writer writes the spec.
    Writer,
    Researcher,
    /// The scout works out how the tests are run.
    Scout,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Builder => "builder",
            Self::Reviewer => "reviewer",
            Self::Planner => "planner",
            Self::Guide => "guide",
            Self::Dispatcher => "dispatcher",
            Self::Writer => "writer",
            Self::Researcher => "researcher",
            Self::Scout => "scout",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    pub intent: Intent,
    /// The person's own words.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    FixTests,
    Fix,
    Feature,
    Refactor,
    Test,
    Docs,
    /// A plan, or a step of no stated kind.
    Change,
    Chore,
    /// A step that a person added to a finished run. Its words and its diff decide what it must show.
    FollowUp,
}

impl From<StepKind> for Intent {
    fn from(kind: StepKind) -> Self {
        match kind {
            StepKind::Fix => Self::Fix,
            StepKind::Feature => Self::Feature,
            StepKind::Refactor => Self::Refactor,
            StepKind::Test => Self::Test,
            StepKind::Docs => Self::Docs,
            StepKind::Chore => Self::Chore,
        }
    }
}

impl Intent {
    pub fn kind(self) -> Option<StepKind> {
        let kinds =
            [StepKind::Fix, StepKind::Feature, StepKind::Refactor, StepKind::Test, StepKind::Docs, StepKind::Chore];
        kinds.into_iter().find(|kind| Self::from(*kind) == self)
    }

    /// The least verdict that achieves such a goal, until there is a diff to check it against.
    pub fn required_verdict(self) -> Verdict {
        match self {
            Self::FixTests | Self::Fix | Self::Feature | Self::FollowUp => Verdict::Proven,
            Self::Refactor | Self::Test | Self::Docs | Self::Chore | Self::Change => Verdict::Passed,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    /// The checkout as it was, uncommitted work included. It is `head` if there was none.
    pub snapshot: Oid,
    pub head: Option<Oid>,
    pub branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// `PROVIDER/NAME`.
    pub name: String,
    pub base_url: Option<String>,
    /// `None` if the price is not known. The budget then counts the highest price that is.
    #[serde(default)]
    pub price: Option<Price>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Options {
    /// Commands that replace the discovered checks.
    pub checks: Vec<String>,
    /// What a person confirmed for the repository. It counts where `devagent.toml` names no checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_up: Option<Box<crate::SetUp>>,
    /// Whether steps start even though the project's tests cannot be run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub waives_set_up: bool,
    /// A step's own commands, which must pass besides.
    pub more_checks: Vec<String>,
    /// Tests that proved earlier steps. Their failure is never excused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub must_pass: Vec<String>,
    /// The least verdict that ends the run, if it is not `proven`.
    pub accept: Option<Verdict>,
    /// Patterns of the tests that may be changed.
    pub accept_tests: Vec<String>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<Usd>,
    pub sprint_seconds: Option<u32>,
    pub sandbox: SandboxKind,
    /// The image for a container. Without one, the dev container's is taken.
    pub sandbox_image: Option<String>,
    /// The permissions that need no asking.
    pub allow: Vec<Permission>,
    pub apply: bool,
    /// Publish the run once it is done.
    pub pr: bool,
    /// The address of the issue that its pull request closes.
    pub issue: Option<String>,
    pub no_review: bool,
    pub no_hooks: bool,
    pub no_lint: bool,
    /// Run only the tests that are related to the change.
    pub quick: bool,
    /// `None` measures coverage where that is cheap and a person is there to read it.
    pub coverage: Option<bool>,
    /// In per cent of the changed lines.
    pub min_coverage: Option<u8>,
    pub mutate: bool,
    /// Assume instead of asking, and take the spec and the plan as they come.
    pub yes: bool,
    pub approve_plans: bool,
    /// How many agents work at once. Without it, a plan's steps are built one on the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<u32>,
    /// How many levels there may be below the root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<u32>,
    /// How many agents the leads may spawn, all together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_agents: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pr_per_step: bool,
    /// The terms, such as `max_cost`, that a flag chose and that a variable therefore cannot change. `None` in a run that
    /// was stored without this record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_by_flag: Option<BTreeSet<String>>,
}

impl Options {
    /// Where that was not recorded, any term may have been.
    pub fn is_chosen_by_flag(&self, term: &str) -> bool {
        self.chosen_by_flag.as_ref().is_none_or(|terms| terms.contains(term))
    }

    pub fn parallel_limit(&self) -> usize {
        self.jobs.unwrap_or(1).max(1) as usize
    }

    pub fn depth_limit(&self) -> u32 {
        self.max_depth.unwrap_or(2)
    }

    pub fn agent_limit(&self) -> u32 {
        self.max_agents.unwrap_or(32)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    #[cfg_attr(not(target_os = "macos"), default)]
    Bubblewrap,
    Docker,
    Podman,
    #[cfg_attr(target_os = "macos", default)]
    Seatbelt,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Done,
    Failed,
    Cancelled,
    Waiting,
    Faulted,
    Interrupted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Waiting => "waiting",
            Self::Faulted => "faulted",
            Self::Interrupted => "interrupted",
        }
    }

    /// Whether the run is over, unless a person steers or rewinds it.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub reason: StopReason,
    pub message: String,
    pub remedy: Option<String>,
}

impl Stop {
    pub fn new(reason: StopReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), remedy: None }
    }

    pub fn cancelled() -> Self {
        Self::new(StopReason::Cancelled, "a person cancelled it")
    }

    pub fn status(&self) -> Status {
        use StopReason as R;
        match self.reason {
            R::Achieved | R::AlreadyGreen | R::Answered | R::Planned => Status::Done,
            R::AttemptsSpent | R::Rejected | R::NoPlan => Status::Failed,
            R::Cancelled => Status::Cancelled,
            R::NeedsApproval
            | R::NeedsPermission
            | R::NeedsAnswer
            | R::NothingToRun
            | R::Blocked
            | R::Stuck
            | R::BudgetSpent
            | R::Rewound => Status::Waiting,
            R::Fault => Status::Faulted,
            R::Interrupted => Status::Interrupted,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Achieved,
    AlreadyGreen,
    AttemptsSpent,
    Cancelled,
    /// The verdict is short of what is due, and a person may take the change anyway.
    NeedsApproval,
    NeedsPermission,
    /// A question about the request, the spec or the plan is open.
    NeedsAnswer,
    /// The request was a question, or another run has taken it over.
    Answered,
    /// Only a plan was asked for.
    Planned,
    /// The model gave no spec or plan that can be used.
    NoPlan,
    /// Each step held, but the gate rejects them together.
    Rejected,
    Rewound,
    NothingToRun,
    Blocked,
    Stuck,
    BudgetSpent,
    Fault,
    Interrupted,
}
