//! A run's state: the fold over its events.

use protocol::{
    BlobId, Event, Judgement, Mode, ModelChoice, Oid, Report, RunSpec, SprintEnd, Stop, Survey, Usage, Usd, Verdict,
    Waiver,
};

const ATTEMPTS_BEFORE_STRONGER: u32 = 2;

#[derive(Debug, Clone)]
pub struct Run {
    /// As started, but with the model and the budget that the last `resume` set.
    pub spec: RunSpec,
    pub usage: Usage,
    /// What the calls cost whose price is known, and whether there were others.
    pub cost: Usd,
    pub has_unpriced_calls: bool,
    pub survey: Option<Survey>,
    pub sprints: Vec<Sprint>,
    /// The sprint that a person approved, and who.
    pub approval: Option<(u32, String)>,
    pub checkpoint: Option<Oid>,
    /// Why nothing drives it. A run whose driver was killed has none.
    pub stop: Option<Stop>,
    /// Whether the change is in the user's files.
    pub applied: bool,
    pub notes: Vec<String>,
    /// The models that turned out to have no tools.
    pub(crate) toolless: Vec<ModelChoice>,
}

#[derive(Debug, Clone)]
pub struct Sprint {
    pub number: u32,
    pub mode: Mode,
    /// The last commit of its files, finished or not.
    pub work: Option<Oid>,
    pub outcome: Option<Outcome>,
    pub judgement: Option<Judgement>,
    pub evidence: Option<BlobId>,
    /// Whether a person has said to go on since it ended.
    pub(crate) resumed: bool,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub end: SprintEnd,
    pub candidate: Oid,
    pub diff: BlobId,
}

impl Sprint {
    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(Judgement::verdict)
    }

    pub fn report(&self) -> Option<&Report> {
        match &self.outcome.as_ref()?.end {
            SprintEnd::Claimed(report) => Some(report),
            _ => None,
        }
    }
}

impl Run {
    pub fn new(spec: RunSpec) -> Self {
        Self {
            spec,
            usage: Usage::default(),
            cost: Usd::default(),
            has_unpriced_calls: false,
            survey: None,
            sprints: Vec::new(),
            approval: None,
            checkpoint: None,
            stop: None,
            applied: false,
            notes: Vec::new(),
            toolless: Vec::new(),
        }
    }

    /// `None` unless the first event starts a run.
    pub fn replay<'a>(events: impl IntoIterator<Item = &'a Event>) -> Option<Self> {
        let mut events = events.into_iter();
        let Event::RunStarted(spec) = events.next()? else { return None };
        let mut run = Self::new((**spec).clone());
        events.for_each(|event| run.apply(event));
        Some(run)
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Resumed { model, max_tokens, max_cost } => {
                self.spec.options.max_cost = max_cost.or(self.spec.options.max_cost);
                self.stop = None;
                self.spec.options.max_tokens = max_tokens.or(self.spec.options.max_tokens);
                if let Some(model) = model {
                    self.spec.model = model.clone();
                }
                if let Some(sprint) = self.sprints.last_mut() {
                    sprint.resumed = sprint.outcome.is_some();
                }
            }
            Event::Noted { text } => self.notes.push(text.clone()),
            Event::Surveyed(survey) => self.survey = Some(survey.clone()),
            &Event::SprintStarted { sprint: number, mode, .. } => {
                self.sprints.push(Sprint {
                    number,
                    mode,
                    work: None,
                    outcome: None,
                    judgement: None,
                    evidence: None,
                    resumed: false,
                });
            }
            Event::ModelReplied { usage, cost, .. } => {
                self.usage += *usage;
                self.cost = Usd(self.cost.0.saturating_add(cost.unwrap_or_default().0));
                self.has_unpriced_calls |= cost.is_none();
            }
            Event::ToolFinished { work: Some(work), .. } => {
                if let Some(sprint) = self.sprints.last_mut() {
                    sprint.work = Some(work.clone());
                }
            }
            Event::SprintEnded { sprint, end, candidate, diff } => {
                if matches!(end, SprintEnd::NoTools { .. }) {
                    self.toolless.push(self.model().clone());
                }
                if let Some(sprint) = self.sprint_mut(*sprint) {
                    sprint.work = Some(candidate.clone());
                    sprint.outcome =
                        Some(Outcome { end: end.clone(), candidate: candidate.clone(), diff: diff.clone() });
                }
            }
            Event::Judged { sprint, judgement, evidence, .. } => {
                if let Some(sprint) = self.sprint_mut(*sprint) {
                    sprint.judgement = Some((**judgement).clone());
                    sprint.evidence.clone_from(evidence);
                }
            }
            Event::Approved { sprint, by } => self.approve(*sprint, by),
            Event::Checkpointed { commit } => self.checkpoint = Some(commit.clone()),
            Event::Stopped(stop) => self.stop = Some(stop.clone()),
            Event::Applied { .. } => self.applied = true,
            Event::Undone { .. } => self.applied = false,
            Event::RunStarted(_)
            | Event::Prompted { .. }
            | Event::ToolStarted { .. }
            | Event::ToolFinished { work: None, .. }
            | Event::CandidateTried { .. } => {}
        }
    }

    fn approve(&mut self, number: u32, by: &str) {
        self.stop = None;
        self.approval = Some((number, by.to_owned()));
        if let Some(judgement) = self.sprint_mut(number).and_then(|sprint| sprint.judgement.as_mut()) {
            for alarm in &mut judgement.alarms {
                alarm.waiver.get_or_insert_with(|| Waiver { by: by.to_owned(), pattern: None });
            }
        }
    }

    fn sprint_mut(&mut self, number: u32) -> Option<&mut Sprint> {
        self.sprints.iter_mut().rfind(|sprint| sprint.number == number)
    }

    /// The one that the next call goes to.
    pub fn model(&self) -> &ModelChoice {
        self.spec
            .stronger_model
            .as_ref()
            .filter(|_| self.attempts() >= ATTEMPTS_BEFORE_STRONGER)
            .unwrap_or(&self.spec.model)
    }

    /// How many candidates the gate has judged.
    pub fn attempts(&self) -> u32 {
        self.sprints.iter().map(|sprint| u32::from(sprint.judgement.is_some())).sum()
    }

    /// The latest finished candidate that the gate did not reject: the only one that a person can approve.
    pub fn approvable(&self) -> Option<&Sprint> {
        self.sprints.iter().rfind(|sprint| sprint.report().is_some() && sprint.verdict() > Some(Verdict::Rejected))
    }

    /// The sprint that reports are about.
    pub fn result(&self) -> Option<&Sprint> {
        self.approvable().or_else(|| self.sprints.iter().rfind(|sprint| sprint.outcome.is_some()))
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.result()?.verdict()
    }

    /// The commit that the next builder starts from.
    pub fn work(&self) -> &Oid {
        self.sprints.iter().rev().find_map(|sprint| sprint.work.as_ref()).unwrap_or(&self.spec.base.snapshot)
    }
}
