//! The JSON that says where a run stands: the last line of `--json`, the answer of `status`, and the hook's `result`.
//!
//! Scripts read it, so fields are only ever added. Their order here is their order in the JSON.

use protocol::text::headline;
use protocol::{Oid, Plan, PullRequest, Question, Revision, RunId, SetUp, Status, StopReason, Usage, Usd, Verdict};
use schedule::progress::{Estimate, PlanScore, RequirementCoverage};
use schedule::{Run, Step, StepOrigin, StepStatus};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Node, RunView};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SummaryKind {
    /// The end of a command that acted on the run.
    Result,
    /// The answer to a look at the run.
    Run,
}

/// Where a run stands.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    #[serde(rename = "type")]
    pub kind: SummaryKind,
    pub status: Status,
    /// The gate's verdict on the change, once there is one.
    pub verdict: Option<Verdict>,
    pub run: RunId,
    pub branch: String,
    pub goal: String,
    /// Why the run stopped, if it has.
    pub reason: Option<StopReason>,
    pub message: Option<String>,
    pub remedy: Option<String>,
    /// The latest checkpoint on the branch.
    pub commit: Option<Oid>,
    /// Whether all that is on the branch is in the user's files.
    pub applied: bool,
    /// The files in which `apply` or `undo` left conflicts.
    pub conflicts: Vec<String>,
    pub pull_request: Option<PullRequest>,
    pub attempts: u32,
    pub usage: Usage,
    /// The cost in US dollars, if every call had a price.
    pub cost: Option<Usd>,
    pub steps: Vec<StepSummary>,
    pub questions: Vec<OpenQuestion>,
    /// The reviewer's minor defects.
    pub open_issues: Vec<String>,
    /// The answer, if the request was a question.
    pub answer: Option<String>,
    /// The components that the request was routed to.
    pub components: Vec<String>,
    /// The spec, in Markdown.
    pub spec: Option<String>,
    pub plan: Option<Plan>,
    /// A change of plan that waits for approval.
    pub proposal: Option<Revision>,
    /// The test commands that a person confirmed.
    pub set_up: Option<Box<SetUp>>,
    /// The spec's requirements, each with the steps and tests that show it.
    pub requirements: Vec<RequirementCoverage>,
    /// What the steps that are left will take, going by past steps.
    pub estimate: Option<Estimate>,
    /// How well the plan held.
    pub score: Option<PlanScore>,
    /// The nodes below the run. The list is empty unless the run has children, or will have.
    pub tree: Vec<Node>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepSummary {
    name: String,
    status: StepStatus,
    verdict: Option<Verdict>,
    commit: Option<Oid>,
    goal: String,
    component: Option<String>,
    origin: StepOrigin,
    millis: u64,
    tokens: u64,
    cost: Option<Usd>,
}

/// A question that waits for a person.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OpenQuestion {
    #[serde(flatten)]
    question: Question,
    /// The name of the step that asks. A question of the whole run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<String>,
}

impl RunSummary {
    pub fn new(view: &RunView, kind: SummaryKind) -> Self {
        let RunView { id, run, .. } = view;
        let stop = run.stop.as_ref();
        Self {
            kind,
            status: view.status,
            verdict: run.verdict(),
            run: id.clone(),
            branch: id.branch(),
            goal: run.spec.goal.text.clone(),
            reason: stop.map(|stop| stop.reason),
            message: stop.map(|stop| stop.message.clone()),
            remedy: stop.and_then(|stop| stop.remedy.as_ref()).map(|remedy| id.named_in(remedy)),
            commit: run.checkpoint().cloned(),
            applied: view.is_applied(),
            conflicts: run.conflicts.clone(),
            pull_request: run.publication.pull().cloned(),
            attempts: run.steps.attempts(),
            usage: run.spend.usage(),
            cost: (!run.spend.has_unpriced_calls()).then_some(run.spend.cost()),
            steps: run.steps.iter().map(StepSummary::new).collect(),
            questions: open_questions(run),
            open_issues: view.run.open_issues(),
            answer: run.preparation.reply.clone(),
            components: run.preparation.route.clone(),
            spec: run.preparation.spec.clone(),
            plan: run.preparation.plan.clone(),
            proposal: run.pending.proposal().cloned(),
            set_up: run.spec.options.set_up.clone(),
            requirements: schedule::progress::requirement_coverage(run),
            estimate: view.estimate,
            score: schedule::progress::score(run),
            tree: view.tree.clone(),
        }
    }
}

impl StepSummary {
    fn new(step: &Step) -> Self {
        let checkpoint = step.checkpoint.as_ref();
        let latest_verdict = || step.work.as_ref()?.result()?.verdict();
        Self {
            name: step.name.clone(),
            status: step.status(),
            verdict: checkpoint.map(|checkpoint| checkpoint.verdict).or_else(latest_verdict),
            commit: checkpoint.map(|checkpoint| checkpoint.commit.clone()),
            goal: headline(&step.goal.text, 200),
            component: step.component.clone(),
            origin: step.origin,
            millis: step.spent.millis,
            tokens: step.spent.tokens,
            cost: step.spent.cost,
        }
    }
}

fn open_questions(run: &Run) -> Vec<OpenQuestion> {
    let of_run =
        run.pending.question().into_iter().map(|question| OpenQuestion { question: question.clone(), step: None });
    let of_steps = run
        .questions()
        .map(|(step, question)| OpenQuestion { question: question.clone(), step: Some(run.steps[step].name.clone()) });
    of_run.chain(of_steps).collect()
}
