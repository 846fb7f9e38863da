//! Stands in for the engine, with a builder, a gate and a reviewer that do as the test says.

use std::collections::{BTreeMap, HashMap, HashSet};

use protocol::{
    Actor, Alarm, AlarmKind, Base, BlobId, CheckSummary, Command, Defect, EVENT_VERSION, ErrorType, Event, Failure,
    FailureKind, Goal, Hunk, Intent, Judgement, Mode, ModelChoice, Mutation, Oid, Opinion, Options, Permission,
    Problem, Record, Reflection, Report, Request, Review, Revision, RunId, RunSpec, Severity, SprintEnd, Stop, Survey,
    Usage, Usd, Verdict, Witness, WitnessKind,
};
use schedule::{Job, JobKey, OwnJob, Run, SprintJob, command_events, next, number};

/// What comes of one sprint.
#[derive(Clone)]
pub struct Play {
    pub end: SprintEnd,
    pub judgement: Judgement,
    pub opinion: Opinion,
    /// Sprints with the same one left the same files.
    pub diff: Option<u8>,
}

impl From<Verdict> for Play {
    fn from(verdict: Verdict) -> Self {
        let end = SprintEnd::Claimed(Report::default());
        Self { end, judgement: judgement(verdict), opinion: Opinion::NoObjection, diff: None }
    }
}

impl Play {
    pub fn ending(end: fn(String) -> SprintEnd) -> Self {
        Self { end: end("its reason".into()), ..Verdict::Rejected.into() }
    }

    pub fn blocked() -> Self {
        Self::ending(|reason| SprintEnd::Blocked { reason })
    }

    pub fn partial(diff: u8) -> Self {
        Self { diff: Some(diff), ..Self::ending(|reason| SprintEnd::Partial { reason }) }
    }

    pub fn reviewed(opinion: Opinion) -> Self {
        Self { opinion, ..Verdict::Proven.into() }
    }

    pub fn with_untested_hunk() -> Self {
        let mut play = Self::from(Verdict::Proven);
        let hunk = Hunk { path: "a.py".into(), line: 7, diff: "+extra".into() };
        play.judgement.mutation = Some(Mutation { hunks: 2, unnoticed: vec![hunk] });
        play
    }

    pub fn wanting_install() -> Self {
        let mut play = Self::from(Verdict::Unverified);
        play.judgement.wants = Some(Request::new(Permission::Install, "pip install x"));
        play
    }
}

pub fn judgement(verdict: Verdict) -> Judgement {
    let check = CheckSummary { by_test: true, passed: 1, ..CheckSummary::default() };
    let mut judgement = Judgement { checks: vec![check], ..Judgement::default() };
    let tests = vec!["t".to_owned()];
    match verdict {
        Verdict::Rejected => {
            judgement
                .failures
                .push(Failure { tests, ..Failure::new(FailureKind::Regression, "pytest", "assert 1 == 2") });
        }
        Verdict::NeedsReview => {
            let kind = AlarmKind::Removed;
            judgement.alarms.push(Alarm::new(kind, "t.py", tests));
        }
        Verdict::Unverified => judgement.unverified = Some("no tests".into()),
        Verdict::Passed => {}
        Verdict::Proven => {
            judgement.witnesses.push(Witness { test: "t".into(), kind: WitnessKind::Failed, coarse: false });
        }
    }
    assert_eq!(judgement.verdict(), verdict);
    judgement
}

pub fn review(opinion: Opinion) -> Review {
    let defect = Defect {
        defect_id: "R1".into(),
        defect_severity: if opinion == Opinion::Veto { Severity::Major } else { Severity::Minor },
        defect_location: "a.py:3".into(),
        error_type: ErrorType::LogicDrift,
        root_cause_analysis: "it rounds down".into(),
        remediation_steps: Vec::new(),
        repro_script: String::new(),
    };
    Review { opinion, summary: "its summary".into(), defects: vec![defect] }
}

pub fn model(name: &str) -> ModelChoice {
    ModelChoice { name: name.into(), base_url: None, price: None }
}

pub fn spec(intent: Intent, options: Options) -> RunSpec {
    RunSpec {
        lineage: None,
        goal: Goal { intent, text: "goal".into() },
        repository: "/project".into(),
        base: Base { snapshot: Oid::new("base"), head: None, branch: None },
        model: model("usual"),
        stronger_model: None,
        images: None,
        options,
        models: BTreeMap::new(),
        plan: None,
        backtrace: None,
        request: None,
        conversation: None,
    }
}

pub fn ada() -> Actor {
    Actor::Person("ada".into())
}

pub fn replied(usage: Usage, cost: Option<Usd>) -> Event {
    Event::ModelReplied { reply: BlobId::new("r"), text: String::new(), usage, cost }
}

/// The events of a table are a second apart.
fn time_of(seq: usize) -> u64 {
    1_800_000_000_000 + seq as u64 * 1000
}

fn record_of(seq: usize, event: Event) -> Record {
    Record { event, v: EVENT_VERSION, run: RunId::new("run"), seq: seq as u64, at: time_of(seq), agent: None }
}

pub fn resumed(allow: &[Permission]) -> Event {
    Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: allow.to_vec() }
}

/// Sprint 3 leaves the candidate `c3`, whose checkpoint is `c3!`.
pub struct Table {
    pub run: Run,
    pub events: Vec<Event>,
    pub sprints: Vec<SprintJob>,
    /// The verdict on the steps together.
    pub whole: Verdict,
    /// The jobs and decisions of the last `play`, in words.
    pub story: String,
    /// What the planner makes of the next interrupt. Without one, the plan stands.
    pub revision: Option<Revision>,
    plays: HashMap<u32, Play>,
}

impl Table {
    pub fn of(spec: RunSpec) -> Self {
        let mut run = Run::new(spec.clone());
        let events = vec![Event::RunStarted(Box::new(spec))];
        run.apply(&record_of(1, events[0].clone())).unwrap();
        Self {
            run,
            events,
            sprints: Vec::new(),
            whole: Verdict::Proven,
            story: String::new(),
            revision: None,
            plays: HashMap::new(),
        }
    }

    pub fn new(intent: Intent) -> Self {
        Self::of(spec(intent, Options::default()))
    }

    pub fn with_plan(plan: &str) -> Self {
        let plan = Some(plan::read(plan.as_bytes()).unwrap());
        Self::of(RunSpec { plan, ..spec(Intent::Change, Options::default()) })
    }

    pub fn spec(&self) -> RunSpec {
        let Event::RunStarted(spec) = &self.events[0] else { panic!("the first event starts the run") };
        (**spec).clone()
    }

    /// The time of the last event.
    pub fn now(&self) -> u64 {
        time_of(self.events.len())
    }

    pub fn next_record(&self, event: Event) -> Record {
        record_of(self.events.len() + 1, event)
    }

    pub fn record(&mut self, event: Event) {
        let record = self.next_record(event);
        assert_eq!(self.run.apply(&record), Ok(()), "{:?}", record.event);
        self.events.push(record.event);
    }

    /// Does the next job, which must need no builder.
    pub fn record_turn(&mut self) {
        for event in self.turn(&mut || panic!("no builder is expected")) {
            self.record(event);
        }
    }

    /// The state that the log gives when it is read from its start.
    pub fn replay(&self) -> Run {
        let mut run = Run::new(self.spec());
        for (seq, event) in (1..).zip(&self.events) {
            run.apply_stored(&record_of(seq, event.clone()));
        }
        run
    }

    /// The jobs of a run that is not stopped, which must be as an executor expects them.
    pub fn jobs(&self) -> Vec<Job> {
        let jobs = next(&self.run);
        assert!(!jobs.is_empty(), "the run neither stops nor has anything to do");
        assert_eq!(jobs.iter().map(Job::key).collect::<HashSet<JobKey>>().len(), jobs.len(), "two jobs have one key");
        assert!(jobs.len() == 1 || !jobs.iter().any(|job| matches!(job, Job::Stop(_))), "a stop is not alone");
        jobs
    }

    pub fn command(&mut self, command: Command) -> Result<(), Problem> {
        command_events(&self.run, command).map(|events| events.into_iter().for_each(|event| self.record(event)))
    }

    pub fn approve(&mut self, step: u32) -> Result<(), Problem> {
        self.command(Command::Approve { step: step.into(), by: ada() })
    }

    pub fn answer(&mut self, step: u32, text: &str) -> Result<(), Problem> {
        self.command(Command::Answer { step: step.into(), text: text.into(), by: ada() })
    }

    pub fn steer(&mut self, text: &str) {
        self.command(Command::Steer { text: text.into() }).unwrap();
    }

    pub fn branch(&self) -> Option<&str> {
        self.run.checkpoint().map(Oid::as_str)
    }

    /// Drives the run until it stops, which must take just these sprints.
    pub fn play<P: Into<Play>>(&mut self, plays: impl IntoIterator<Item = P>) -> Stop {
        let mut plays = plays.into_iter();
        self.story.clear();
        for _ in 0..100_000 {
            if let Some(stop) = &self.run.stop {
                assert!(plays.next().is_none(), "it stopped early: {}", self.story);
                self.story = self.story.trim().to_owned();
                return stop.clone();
            }
            for event in self.turn(&mut || plays.next().expect("one sprint too many").into()) {
                self.record(event);
            }
        }
        panic!("the run never stopped");
    }

    /// The same, where no builder may be needed.
    pub fn go_on(&mut self) -> Stop {
        self.play::<Play>([])
    }

    /// The events of whatever is next, not yet recorded.
    pub fn turn(&mut self, builder: &mut dyn FnMut() -> Play) -> Vec<Event> {
        let events = match self.jobs().remove(0) {
            Job::Stop(stop) => vec![Event::Stopped(stop)],
            Job::Record(event) => vec![*event],
            Job::Own(job) => self.carry_out(job, builder),
            job => panic!("a table does only a run's own jobs, and not {job:?}"),
        };
        self.story += &match events.last().unwrap() {
            Event::StepStarted { name, .. } => format!(" {name}:"),
            Event::Checkpointed { name, .. } => format!(" keep({name})"),
            Event::SprintEnded { .. } => " build".into(),
            Event::Reviewed { .. } => " review".into(),
            Event::Replanned(_) => " replan".into(),
            Event::PostMortem { .. } => " post-mortem".into(),
            Event::Asked { .. } => " ask".into(),
            Event::Provisional { .. } => " provisional".into(),
            Event::RunJudged { .. } => " gate-all".into(),
            Event::RunProven { .. } => " prove-all".into(),
            _ => String::new(),
        };
        events
    }

    fn carry_out(&mut self, job: OwnJob, builder: &mut dyn FnMut() -> Play) -> Vec<Event> {
        vec![match job {
            OwnJob::Survey { .. } => Event::Surveyed(Survey { failing: vec!["t".into()], ..Survey::default() }),
            OwnJob::Revise { blocked } => {
                Event::Revised(Revision { blocked: blocked.map(number), ..self.revision.take().unwrap_or_default() })
            }
            OwnJob::Dispatch | OwnJob::Route | OwnJob::Reply | OwnJob::Specify { .. } | OwnJob::Plan => {
                panic!("these runs have steps")
            }
            OwnJob::FindSetUp => panic!("a test records what the search finds"),
            OwnJob::KeepSetUp(proposal) => Event::SetUpKept { set_up: proposal.set_up },
            OwnJob::Sprint(job) => return self.build(job, builder()),
            OwnJob::Verify { sprint, candidate, .. } => {
                assert_eq!(candidate.as_str(), format!("c{sprint}"));
                let judgement = Box::new(self.plays[&sprint].judgement.clone());
                Event::Judged { sprint, verdict: judgement.verdict(), judgement, evidence: None }
            }
            OwnJob::Review { sprint, .. } => {
                let review = review(self.plays[&sprint].opinion);
                return vec![Event::ReviewStarted { sprint }, Event::Reviewed { sprint, review }];
            }
            OwnJob::Replan { .. } => {
                let reflection = Reflection { approach: "anew".into(), start_over: true, ..Reflection::default() };
                return vec![Event::ReplanStarted, Event::Replanned(reflection)];
            }
            OwnJob::PostMortem { step, why } => Event::PostMortem { step: number(step), text: why },
            OwnJob::Checkpoint { step: index } => {
                let step = &self.run.steps[index];
                let outcome = step.work.as_ref().unwrap().approvable().unwrap().outcome.as_ref().unwrap();
                let commit = Oid::new(format!("{}!", outcome.candidate));
                Event::Checkpointed { step: number(index), name: step.name.clone(), commit }
            }
            OwnJob::VerifyRun { tip } => {
                assert_eq!(Some(&tip), self.run.checkpoint());
                Event::RunJudged { verdict: self.whole, judgement: Box::new(judgement(self.whole)), evidence: None }
            }
            OwnJob::ProveRun { .. } => Event::RunProven { digest: "digest".into() },
        }]
    }

    fn build(&mut self, job: SprintJob, play: Play) -> Vec<Event> {
        let sprint = job.sprint;
        let mode = job.mode.unwrap_or(Mode::Tools);
        let is_open = self.run.work().unwrap().sprints.last().is_some_and(|last| last.number == sprint);
        let started = Event::SprintStarted { sprint, attempt: job.attempt, mode, defect: None };
        let diff = BlobId::new(play.diff.map_or(format!("of {sprint}"), |diff| diff.to_string()));
        let candidate = Oid::new(format!("c{sprint}"));
        let ended = Event::SprintEnded { sprint, end: play.end.clone(), candidate, diff, baton: Box::default() };
        self.plays.insert(sprint, play);
        self.sprints.push(job);
        if is_open { vec![ended] } else { vec![started, ended] }
    }
}
