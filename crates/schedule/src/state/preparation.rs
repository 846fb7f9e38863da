//! The way from a request to steps: dispatch, route, spec and plan, and what a person was asked on the way.

use plan::spec::Spec;
use protocol::{Actor, Cause, FreeRequest, Part, Plan, Question, RequestKind};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    pub stage: Stage,
    pub kind: Option<RequestKind>,
    /// The components that the request is about.
    pub route: Vec<String>,
    /// Whether a search chose the route, because the request names no component.
    pub is_route_guessed: bool,
    /// What a person was asked, and said, oldest first.
    pub exchanges: Vec<Exchange>,
    pub spec: Option<String>,
    /// What the components' planners have given so far.
    pub parts: Vec<Part>,
    /// The plan that waits for approval.
    pub plan: Option<Plan>,
    /// The answer to a request that was a question.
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
    pub(crate) fn of(request: Option<&FreeRequest>) -> Self {
        let mut preparation = Self::default();
        match request.map(|request| request.kind) {
            Some(Some(kind)) => preparation.dispatch(kind),
            Some(None) => preparation.stage = Stage::Dispatch,
            None => {}
        }
        preparation
    }

    pub fn read_spec(&self) -> Option<Spec> {
        Spec::read(self.spec.as_ref()?).ok()
    }

    pub fn said_about(&self, cause: Cause) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(move |exchange| exchange.question.cause == cause)
    }

    /// Whether the run is only a remark in a conversation, and no work of its own.
    pub fn is_chat_only(&self) -> bool {
        matches!(self.kind, Some(RequestKind::Question | RequestKind::FollowUp))
    }

    pub(crate) fn dispatch(&mut self, kind: RequestKind) {
        self.kind = Some(kind);
        self.stage = match kind {
            RequestKind::Question => Stage::Reply,
            RequestKind::FollowUp => Stage::Over,
            RequestKind::Change | RequestKind::Goal => Stage::Route,
        };
    }

    /// A route can also be chosen again later, which leaves the stage as it is.
    pub(crate) fn set_route(&mut self, components: &[String], is_guess: bool) {
        self.route = components.to_vec();
        self.is_route_guessed = is_guess;
        if self.stage == Stage::Route {
            self.stage = Stage::Specify;
        }
    }

    pub(crate) fn propose(&mut self, plan: &Plan) {
        self.plan = Some(plan.clone());
        self.stage = Stage::ApprovePlan;
        self.parts.clear();
    }

    /// Takes an answer to `question`, or without one a comment on the spec or the plan, and has that stage done again.
    pub(crate) fn answer(&mut self, question: Option<Question>, answer: &str, by: &Actor) {
        let (stage, cause) = match self.stage {
            Stage::Route => (Stage::Route, Cause::Route),
            Stage::Plan | Stage::ApprovePlan => (Stage::Plan, Cause::Plan),
            _ => (Stage::Specify, Cause::Spec),
        };
        self.stage = stage;
        self.parts.clear();
        self.exchanges.push(Exchange {
            question: question.unwrap_or_else(|| Question::new(cause, "")),
            answer: answer.to_owned(),
            is_assumed: *by == Actor::YesFlag,
        });
    }
}
