//! The events of a run. Its state is a fold over them, and `--json` prints them as they are stored.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Assignment, Attachment, Baton, BlobId, ChildResult, ChildStop, Command, Defect, Finding, Grant, Inheritance,
    Intent, Judgement, ModelChoice, Oid, Part, Permission, Plan, Question, Reflection, Request, RequestKind, Review,
    Revision, Rework, Role, RunId, RunSpec, Stop, Target, ToolSummary, Usage, Usd, Verdict,
};

pub const EVENT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub v: u32,
    pub run: RunId,
    /// Counts from 1 within the run.
    pub seq: u64,
    /// Milliseconds since 1970, UTC.
    pub at: u64,
    /// Whose conversation the event is part of, unless that is the step's own builder, reviewer or planner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// Steps and sprints are counted from 1 within the run. An event that names neither is about the step under way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<RunSpec>),
    /// A person drove a stopped run on, maybe with another model or budget.
    Resumed {
        model: Option<ModelChoice>,
        max_tokens: Option<u64>,
        #[serde(default)]
        max_cost: Option<Usd>,
        #[serde(default)]
        allow: Vec<Permission>,
    },
    /// A person changed these for the rest of the run.
    Adjusted(Box<Adjustment>),
    /// The server of a model that counted as free has reported a cost. Its price is unknown from now on.
    FoundPaid {
        model: String,
    },
    /// Something that a person should know and that decides nothing.
    Noted {
        text: String,
    },
    /// A preference in a person's words has gone into memory.
    PreferenceKept {
        text: String,
    },
    Attached(Attachment),
    /// From here on, jobs go to these workers. With none, they run where the driver does.
    Pooled {
        pool: Option<crate::Pool>,
    },
    /// A worker has taken a job. What earlier attempts at it still send is ignored.
    Placed(crate::Placement),
    /// The record's `agent` opens its conversation.
    AgentStarted {
        role: Role,
        component: Option<String>,
        /// What another agent asked of this one.
        request: Option<String>,
    },
    Dispatched {
        #[serde(rename = "way")]
        kind: RequestKind,
        intent: Intent,
    },
    Routed {
        components: Vec<String>,
        reason: String,
        /// Whether search decided, and no name.
        is_guess: bool,
    },
    /// The answer to a request that was a question, in Markdown.
    Replied {
        text: String,
    },
    Researched(Finding),
    SpecDrafted {
        text: String,
        /// The difference from the draft before.
        diff: String,
        /// The person who edited it.
        by: Option<String>,
    },
    PartPlanned(Part),
    PlanProposed {
        plan: Plan,
        /// The person who edited it.
        by: Option<String>,
    },
    /// The revision takes effect at once, unless it needs approval.
    Revised(Revision),
    /// A run without a plan starts its one step without this.
    StepStarted {
        step: u32,
        of: u32,
        name: String,
        /// The goal's first line.
        goal: String,
        base: Oid,
    },
    Surveyed(Survey),
    /// The survey found tests, and no way to run them.
    SetUpMissing(crate::MissingSetUp),
    SetUpProposed(Box<crate::SetUpProposal>),
    SetUpNotFound {
        reason: String,
    },
    /// A person confirmed the set-up, and it is remembered for the repository.
    SetUpKept {
        set_up: crate::SetUp,
    },
    /// The run goes on with no way to run the tests.
    SetUpWaived,
    SprintStarted {
        sprint: u32,
        attempt: u32,
        mode: Mode,
        /// The defect that the sprint is to fix.
        #[serde(default)]
        defect: Option<Box<Defect>>,
    },
    /// The harness spoke to the model. The blob is a list of messages.
    Prompted {
        messages: BlobId,
    },
    /// The blob is the whole reply; `text` is its first line.
    ModelReplied {
        reply: BlobId,
        text: String,
        usage: Usage,
        /// `None` if the cost is not known.
        #[serde(default)]
        cost: Option<Usd>,
    },
    /// The budget paid for something other than a reply.
    Billed {
        reason: BilledFor,
        usage: Usage,
        cost: Usd,
    },
    ToolStarted {
        call: String,
        tool: String,
        summary: String,
        /// The permission that the call was made with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        granted: Option<Request>,
    },
    /// `work` is a commit of the files, if the call changed them.
    ToolFinished {
        call: String,
        ok: bool,
        summary: ToolSummary,
        output: BlobId,
        work: Option<Oid>,
    },
    /// Direct mode tried one rewrite.
    CandidateTried {
        place: String,
        outcome: String,
    },
    /// Direct mode tried to make a test of the model's replies.
    TestTried {
        function: String,
        outcome: String,
    },
    SprintEnded {
        sprint: u32,
        end: SprintEnd,
        candidate: Oid,
        diff: BlobId,
        #[serde(default)]
        baton: Box<Baton>,
    },
    Judged {
        sprint: u32,
        verdict: Verdict,
        judgement: Box<Judgement>,
        /// The results by test, for the proof. A rejected candidate has none.
        #[serde(default)]
        evidence: Option<BlobId>,
    },
    ReviewStarted {
        sprint: u32,
    },
    Reviewed {
        sprint: u32,
        review: Review,
    },
    /// The same defect came twice running.
    ReplanStarted,
    Replanned(Reflection),
    PostMortem {
        step: u32,
        text: String,
    },
    /// The step waits for a person, and those that do not depend on it go on.
    Asked {
        step: Target,
        name: String,
        question: Question,
    },
    Answered {
        step: Target,
        text: String,
        /// The answer to a question of permission.
        grant: Option<Grant>,
        by: Actor,
    },
    /// Later steps build on this one, but nothing of it or of them is on the branch yet.
    Provisional {
        step: u32,
        name: String,
        /// Why the step needs a person. Without a reason, it only waits for an earlier step that does.
        reason: Option<String>,
    },
    /// A person took the step's change despite its verdict. For the whole run, that is its spec, its plan or a change
    /// of plan if one waits, and else its steps together.
    Approved {
        #[serde(default = "first_step")]
        step: Target,
        by: Actor,
        /// Whether a flag or a setting did, and `by` names that.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_automatic: bool,
    },
    Checkpointed {
        #[serde(default = "first_number")]
        step: u32,
        #[serde(default)]
        name: String,
        commit: Oid,
    },
    /// The steps together, against the snapshot.
    RunJudged {
        verdict: Verdict,
        judgement: Box<Judgement>,
        evidence: Option<BlobId>,
    },
    /// The proof of that judgement is issued.
    RunProven {
        digest: String,
    },
    /// A person's words, for this and every later sprint.
    Steered {
        text: String,
    },
    /// A person gave a finished run one more step.
    Continued {
        text: String,
    },
    /// Back to that step's checkpoint, or for the whole run to the snapshot. `kept` is the ref of what was given up.
    Rewound {
        step: Target,
        kept: String,
    },
    Spawned(Box<Assignment>),
    /// The command goes into that child's inbox.
    Told {
        child: String,
        command: Command,
    },
    Inherited(Box<Inheritance>),
    /// What that child, or one below it, has taken of the one budget.
    Charged {
        child: String,
        usage: Usage,
        cost: Option<Usd>,
        is_of_builder: bool,
        /// For a builder's reply: how many of the texts that a person steered with were in its prompt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        guidance_read: Option<usize>,
    },
    /// That child, or one below it, has spawned an agent.
    #[serde(rename = "enlisted")]
    HelperSpawned {
        child: String,
    },
    ChildFinished {
        child: String,
        #[serde(rename = "harvest")]
        result: Box<ChildResult>,
    },
    ChildStopped {
        child: String,
        #[serde(rename = "standstill")]
        report: Box<ChildStop>,
    },
    /// The child stops, with all below it.
    ChildCancelled {
        child: String,
    },
    /// The parent's reviewer has seen the child's change as a whole.
    #[serde(rename = "inspected")]
    ChildReviewed {
        child: String,
        review: Review,
    },
    /// Children that were gated as one batch have the same commit.
    Merged {
        child: String,
        commit: Oid,
    },
    /// The children do not hold together, and are tried in halves.
    BatchFailed {
        children: Vec<String>,
        reason: String,
    },
    /// The child's change conflicts with its parent's branch, or does not hold on it.
    #[serde(rename = "clashed")]
    MergeRefused {
        child: String,
        #[serde(rename = "mend")]
        rework: Box<Rework>,
    },
    /// The run's change came back, from its parent or from the gate of all its steps, and gets one more step.
    #[serde(rename = "returned")]
    ReworkReceived(Box<Rework>),
    /// The lead's files now have what its helpers have merged.
    #[serde(rename = "gathered")]
    HelpersMerged {
        files: Oid,
        conflicts: Vec<String>,
    },
    MessageSent {
        to: String,
        text: String,
    },
    MessageReceived {
        from: String,
        text: String,
    },
    /// The call under way shows the agent that many messages and results.
    MailRead {
        count: usize,
    },
    Stopped(Stop),
    Applied {
        paths: Vec<String>,
        conflicts: Vec<String>,
    },
    Undone {
        paths: Vec<String>,
        conflicts: Vec<String>,
    },
    Replayed(crate::Replay),
    Published(crate::PullRequest),
    FeedbackTaken(crate::Feedback),
    /// The builder found nothing to change for it, so its step is given up.
    FeedbackDeclined {
        reason: String,
    },
    FeedbackAnswered,
    /// An issue was filed for the escalated step of that name.
    IssueFiled {
        name: String,
        url: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BilledFor {
    /// The server took the request, and no whole reply came.
    FailedTry,
    /// The run was stopped or killed while a call was under way.
    InterruptedCall,
    /// The reply reached a limit on output that the budget had lowered, so it was not used.
    CutReply,
    Embeddings,
}

/// A field that is empty leaves its term as it was.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Adjustment {
    pub models: BTreeMap<Role, ModelChoice>,
    pub stronger_model: Option<ModelChoice>,
    pub sprint_seconds: Option<u32>,
    pub accept: Option<Verdict>,
    pub no_review: bool,
    pub yes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_agents: Option<u32>,
    /// More names for [`Options::chosen_by_flag`](crate::Options::chosen_by_flag).
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub chosen_by_flag: BTreeSet<String>,
}

/// Logs from before plans name no step, since a run had only one.
fn first_step() -> Target {
    Target::Step(0)
}

fn first_number() -> u32 {
    1
}

/// The checks on the base, before any model runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub commands: Vec<String>,
    pub passed: usize,
    /// Tests, or commands that give only an exit status.
    pub failing: Vec<String>,
    /// The commands that gave only an exit status, so that it is not known which tests they ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without_report: Vec<String>,
    /// What the first few failures printed.
    pub output: String,
    /// The linters and hooks that will judge a change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub linters: Vec<String>,
    /// The formatters that are run on the changed files before that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub formatters: Vec<String>,
}

impl Survey {
    pub fn is_empty(&self) -> bool {
        self.passed == 0 && self.failing.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The model reads, edits and runs things itself.
    Tools,
    /// Code finds the place, and the model only rewrites it.
    Direct,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SprintEnd {
    /// The builder says that it is done, which only the gate can confirm.
    Claimed(Report),
    Blocked {
        reason: String,
    },
    /// The builder went round in circles.
    Stuck {
        reason: String,
    },
    /// The builder ran out of time, turns or context before it had finished.
    Partial {
        reason: String,
    },
    NoTools {
        reason: String,
    },
}

/// The builder's own account of its change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    pub summary: String,
    pub rationale: String,
    pub risks: String,
    /// What the next sprint should do, or know.
    pub next: String,
    /// What the builder says that the task really is. It counts only if the goal's words and the diff bear it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<crate::StepKind>,
}
