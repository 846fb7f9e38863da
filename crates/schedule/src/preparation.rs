//! From a wish to steps: dispatch, route, spec and plan, and the questions that a person is asked on the way.

use plan::spec::Spec;
use protocol::{Cause, Event, FreeRequest, Intent, Part, Plan, Question, RequestKind, Stop, StopReason};
use serde::{Deserialize, Serialize};

use crate::job::{Job, OwnJob};
use crate::run::Run;

/// After so many, the writer must assume.
const MOST_QUESTIONS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    pub stage: Stage,
    pub way: Option<RequestKind>,
    /// The components that the request is about.
    pub route: Vec<String>,
    /// Whether no name decided that.
    pub is_route_guessed: bool,
    /// What a person was asked, and said, oldest first.
    pub exchanges: Vec<Exchange>,
    pub spec: Option<String>,
    /// What the planners have given so far.
    pub parts: Vec<Part>,
    pub plan: Option<Plan>,
    pub reply: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Dispatch,
    Route,
    Reply,
    Specify,
    AcceptSpec,
    Plan,
    ApprovePlan,
    /// There is nothing to build.
    Over,
    #[default]
    Build,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub question: Question,
    pub answer: String,
    /// Whether `--yes` took the suggestion.
    pub is_assumed: bool,
}

impl Preparation {
    pub(crate) fn of(wish: Option<&FreeRequest>) -> Self {
        let way = wish.and_then(|wish| wish.way);
        Self {
            stage: wish.map_or(Stage::Build, |_| way.map_or(Stage::Dispatch, Stage::first_of)),
            way,
            ..Self::default()
        }
    }

    pub fn read_spec(&self) -> Option<Spec> {
        Spec::read(self.spec.as_ref()?).ok()
    }

    pub fn said_about(&self, cause: Cause) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(move |it| it.question.cause == cause)
    }

    /// Whether the run is only a remark in a conversation, and no work of its own.
    pub fn is_chat_only(&self) -> bool {
        matches!(self.way, Some(RequestKind::Question | RequestKind::FollowUp))
    }
}

impl Stage {
    fn first_of(way: RequestKind) -> Self {
        match way {
            RequestKind::Question => Self::Reply,
            RequestKind::FollowUp => Self::Over,
            RequestKind::Change | RequestKind::Goal => Self::Route,
        }
    }
}

const YES: &str = "--yes";

/// `None` once there are steps to build.
pub(crate) fn next(run: &Run) -> Option<Job> {
    let options = &run.spec.options;
    let job = match run.preparation.stage {
        Stage::Build => return None,
        Stage::Over => {
            let is_question = run.preparation.way == Some(RequestKind::Question);
            let message = if is_question { "the question is answered" } else { "it adds to the last change" };
            return Some(Job::Stop(Stop::new(StopReason::Answered, message)));
        }
        Stage::ApprovePlan if run.spec.wish.as_ref().is_some_and(|wish| wish.plan_only) => {
            return Some(Job::Stop(Stop::new(StopReason::Planned, "the plan is ready, and nothing was changed")));
        }
        Stage::AcceptSpec => {
            return Some(approval(run, Question::new(Cause::Spec, "Is this spec right?"), options.yes.then_some(YES)));
        }
        Stage::ApprovePlan => {
            return Some(approval(run, Question::new(Cause::Plan, "Shall this plan be carried out?"), run.approver()));
        }
        _ if let Some(question) = &run.query => {
            let text = question.suggestion.clone().unwrap_or_default();
            return Some(match options.yes {
                true => Job::record(Event::Answered { step: 0, text, grant: None, by: YES.into() }),
                false => Job::Stop(Stop::new(StopReason::NeedsAnswer, &question.text)),
            });
        }
        Stage::Dispatch => OwnJob::Dispatch,
        Stage::Route => OwnJob::Route,
        Stage::Reply => OwnJob::Reply,
        Stage::Specify => OwnJob::Specify {
            may_ask: !options.yes && run.preparation.said_about(Cause::Detail).count() < MOST_QUESTIONS,
        },
        Stage::Plan => OwnJob::Plan,
    };
    Some(Job::Own(job))
}

/// `by` is the flag or the setting that spares the question.
pub(crate) fn approval(run: &Run, question: Question, by: Option<&str>) -> Job {
    match (by, &run.query) {
        (Some(by), _) => Job::record(Event::Approved { step: 0, by: by.into(), is_automatic: true }),
        (None, None) => Job::record(Event::Asked { step: 0, name: String::new(), question }),
        (None, Some(asked)) => Job::Stop(Stop::new(StopReason::NeedsAnswer, &asked.text)),
    }
}

impl Run {
    /// What the run as a whole wants from a person.
    pub fn awaits(&self) -> Option<Cause> {
        let is_planned = self.stop.as_ref().is_some_and(|stop| stop.reason == StopReason::Planned);
        self.query.as_ref().map(|question| question.cause).or(is_planned.then_some(Cause::Plan))
    }

    /// The flag or the setting that approves plans.
    pub(crate) fn approver(&self) -> Option<&'static str> {
        let options = &self.spec.options;
        options.yes.then_some(YES).or(options.approve_plans.then_some("approve_plans"))
    }

    pub(crate) fn prepare(&mut self, event: &Event) {
        let preparation = &mut self.preparation;
        match event {
            Event::Dispatched { way, intent } => {
                preparation.way = Some(*way);
                preparation.stage = Stage::first_of(*way);
                self.spec.goal.intent = *intent;
                if *intent == Intent::FixTests {
                    self.build_alone();
                }
            }
            Event::Routed { components, is_guess, .. } => {
                preparation.is_route_guessed = *is_guess;
                preparation.route.clone_from(components);
                if preparation.stage == Stage::Route {
                    preparation.stage = Stage::Specify;
                }
                if preparation.way == Some(RequestKind::Change) {
                    self.build_alone();
                }
            }
            Event::Replied { text } => {
                preparation.reply = Some(text.clone());
                preparation.stage = Stage::Over;
            }
            Event::SpecDrafted { text, by, .. } => {
                preparation.spec = Some(text.clone());
                // An edit in the middle of the questions leaves the open one standing.
                if self.query.as_ref().is_none_or(|question| question.cause != Cause::Detail) {
                    preparation.stage = Stage::AcceptSpec;
                }
                self.stop.take_if(|_| by.is_some());
            }
            Event::PartPlanned(part) => return preparation.parts.push(part.clone()),
            Event::PlanProposed { plan, by } => {
                preparation.plan = Some(plan.clone());
                preparation.stage = Stage::ApprovePlan;
                preparation.parts.clear();
                self.triaged = self.guidance.len();
                self.stop.take_if(|_| by.is_some());
            }
            _ => return,
        }
        self.round += 1;
    }

    pub(crate) fn ask_about_run(&mut self, question: &Question) {
        self.query = Some(question.clone());
        if question.cause == Cause::Detail {
            self.preparation.stage = Stage::Specify;
        }
    }

    /// An answer to the open question, or a comment on the spec or the plan.
    pub(crate) fn hear(&mut self, answer: &str, by: &str) {
        let preparation = &mut self.preparation;
        let query = self.query.take();
        self.stop = None;
        self.round += 1;
        let (stage, cause) = match preparation.stage {
            Stage::Build => return self.decline(),
            Stage::Route => (Stage::Route, Cause::Route),
            Stage::Plan | Stage::ApprovePlan => (Stage::Plan, Cause::Plan),
            _ => (Stage::Specify, Cause::Spec),
        };
        preparation.stage = stage;
        preparation.parts.clear();
        let question = query.unwrap_or_else(|| Question::new(cause, ""));
        preparation.exchanges.push(Exchange { question, answer: answer.to_owned(), is_assumed: by == YES });
    }

    /// `None` if neither a spec, a plan nor a change of plan is up for approval.
    pub(crate) fn approve_run(&mut self, is_automatic: bool) -> Option<()> {
        match self.preparation.stage {
            Stage::AcceptSpec => self.preparation.stage = Stage::Plan,
            Stage::ApprovePlan => {
                let plan = self.preparation.plan.take()?;
                self.preparation.stage = Stage::Build;
                self.adopt(&plan, !is_automatic);
            }
            _ => {
                let revision = self.proposal.take()?;
                self.enact(&revision, !is_automatic);
            }
        }
        self.query = None;
        self.stop = None;
        Some(())
    }
}
