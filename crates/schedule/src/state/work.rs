//! The work on a step that the run builds itself: its sprints, and what the gate and the reviewer made of them.

use protocol::{
    Baton, BlobId, Commitments, Judgement, Mode, Oid, Opinion, Question, Reflection, Report, Review, Severity,
    SprintEnd, Survey, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::misfit::Misfit;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepWork {
    pub base: Oid,
    /// The commit that the next builder starts from.
    pub files: Oid,
    pub survey: Option<Survey>,
    pub sprints: Vec<Sprint>,
    /// How many of the sprints came before a person last had the step tried again.
    round_start: usize,
    /// The planner's advice, with the number of sprints that came before it.
    pub reflection: Option<(usize, Reflection)>,
    /// What a person said of this step.
    pub answers: Vec<String>,
    pub(crate) has_post_mortem: bool,
    pub question: Option<Question>,
    /// Whether later steps build on this step's change.
    pub is_settled: bool,
    pub approved_by: Option<String>,
    /// The children that the step's lead has spawned.
    pub(crate) helpers: Vec<usize>,
    /// The commit that has all the helpers that are merged.
    pub merged_helpers: Option<Oid>,
    /// What the merged helpers bind the lead to.
    pub(crate) helper_commitments: Commitments,
    /// The files that a merge has put markers in.
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sprint {
    pub number: u32,
    pub mode: Mode,
    pub outcome: Option<SprintOutcome>,
    pub judgement: Option<Judgement>,
    pub evidence: Option<BlobId>,
    pub review: Option<Review>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SprintOutcome {
    pub end: SprintEnd,
    pub candidate: Oid,
    pub diff: BlobId,
    pub baton: Baton,
}

impl Sprint {
    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(Judgement::verdict)
    }

    pub fn end(&self) -> Option<&SprintEnd> {
        Some(&self.outcome.as_ref()?.end)
    }

    pub fn report(&self) -> Option<&Report> {
        match self.end()? {
            SprintEnd::Claimed(report) => Some(report),
            _ => None,
        }
    }

    pub fn opinion(&self) -> Option<Opinion> {
        Some(self.review.as_ref()?.opinion)
    }

    pub fn open_issues(&self) -> Vec<String> {
        let defects = self.review.iter().flat_map(|review| &review.defects);
        defects.filter(|defect| defect.defect_severity == Severity::Minor).map(ToString::to_string).collect()
    }

    fn is_approvable(&self) -> bool {
        self.report().is_some() && self.verdict() > Some(Verdict::Rejected)
    }
}

impl StepWork {
    pub(super) fn new(base: Oid) -> Self {
        Self {
            files: base.clone(),
            base,
            survey: None,
            sprints: Vec::new(),
            round_start: 0,
            reflection: None,
            answers: Vec::new(),
            has_post_mortem: false,
            question: None,
            is_settled: false,
            approved_by: None,
            helpers: Vec::new(),
            merged_helpers: None,
            helper_commitments: Commitments::default(),
            conflicts: Vec::new(),
        }
    }

    /// The commit that helpers start from, and are merged into.
    pub fn helper_base(&self) -> &Oid {
        self.merged_helpers.as_ref().unwrap_or(&self.base)
    }

    /// The sprints since a person last had the step tried again.
    pub fn round(&self) -> &[Sprint] {
        &self.sprints[self.round_start..]
    }

    /// How many candidates the gate has judged in this round.
    pub fn attempts(&self) -> u32 {
        count_judged(self.round())
    }

    pub(super) fn attempts_in_all_rounds(&self) -> u32 {
        count_judged(&self.sprints)
    }

    /// The latest finished candidate that the gate did not reject, which is the only one that a person can approve.
    pub fn approvable(&self) -> Option<&Sprint> {
        self.round().iter().rfind(|sprint| sprint.is_approvable())
    }

    /// The sprint that reports are about.
    pub fn result(&self) -> Option<&Sprint> {
        self.approvable().or_else(|| self.sprints.iter().rfind(|sprint| sprint.outcome.is_some()))
    }

    /// The baton of the last builder that got to work.
    pub fn baton(&self) -> Option<&Baton> {
        let mut outcomes = self.sprints.iter().filter_map(|sprint| sprint.outcome.as_ref());
        Some(&outcomes.rfind(|outcome| !matches!(outcome.end, SprintEnd::NoTools { .. }))?.baton)
    }

    /// Gives the step a new set of attempts.
    pub(crate) fn begin_round(&mut self) {
        self.drop_unfinished_sprint();
        self.round_start = self.sprints.len();
        self.reflection = None;
        self.has_post_mortem = false;
        self.question = None;
        self.is_settled = false;
        self.approved_by = None;
    }

    /// Starts afresh on another base, because other steps went on and the candidates so far lack their changes.
    pub(super) fn move_to(&mut self, base: &Oid) {
        let unused_advice = self.reflection.take().filter(|_| self.round().is_empty());
        self.begin_round();
        self.reflection = unused_advice;
        self.base = base.clone();
        self.files = base.clone();
        self.survey = None;
        self.helpers.clear();
        self.merged_helpers = None;
        self.helper_commitments = Commitments::default();
    }

    pub(super) fn drop_unfinished_sprint(&mut self) {
        self.sprints.pop_if(|sprint| sprint.outcome.is_none());
    }

    /// A worker that takes a lost sprint over may start it a second time.
    pub(super) fn start_sprint(&mut self, number: u32, mode: Mode) {
        self.drop_unfinished_sprint();
        self.sprints.push(Sprint { number, mode, outcome: None, judgement: None, evidence: None, review: None });
    }

    pub(crate) fn end_sprint(&mut self, number: u32, outcome: SprintOutcome) -> Result<(), Misfit> {
        let candidate = outcome.candidate.clone();
        self.last_sprint_mut(number)?.outcome = Some(outcome);
        self.files = candidate;
        Ok(())
    }

    pub(super) fn last_sprint_mut(&mut self, number: u32) -> Result<&mut Sprint, Misfit> {
        self.sprints.last_mut().filter(|sprint| sprint.number == number).ok_or(Misfit::WrongSprint(number))
    }

    /// The review may be of an earlier sprint, whose candidate is better than the last one.
    pub(crate) fn add_review(&mut self, number: u32, review: &Review) -> Result<(), Misfit> {
        let sprint = self.sprints.iter_mut().rfind(|sprint| sprint.number == number);
        sprint.ok_or(Misfit::WrongSprint(number))?.review = Some(review.clone());
        Ok(())
    }

    pub(crate) fn advise(&mut self, reflection: Reflection) {
        self.reflection = Some((self.sprints.len(), reflection));
    }

    pub(crate) fn approve(&mut self, by: &str) {
        let sprint = self.sprints[self.round_start..].iter_mut().rfind(|sprint| sprint.is_approvable());
        if let Some(judgement) = sprint.and_then(|sprint| sprint.judgement.as_mut()) {
            judgement.waive_alarms(by);
        }
        self.approved_by = Some(by.to_owned());
        self.question = None;
    }

    /// Closes a question of permission, and says whether that reopens the last sprint. A candidate that could not be
    /// tested without the permission is finished once more, since an install may change its lock file.
    pub(super) fn close_permission_question(&mut self) -> bool {
        let Some(question) = self.question.take() else { return false };
        let Some(sprint) = self.sprints[self.round_start..].last_mut().filter(|_| !self.is_settled) else {
            return false;
        };
        if sprint.judgement.take_if(|judgement| judgement.wants == question.request).is_none() {
            return false;
        }
        sprint.outcome = None;
        sprint.evidence = None;
        sprint.review = None;
        true
    }
}

fn count_judged(sprints: &[Sprint]) -> u32 {
    sprints.iter().map(|sprint| u32::from(sprint.judgement.is_some())).sum()
}
