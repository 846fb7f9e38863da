//! Checks a run's events against the design's promises, with bookkeeping of its own.

use std::collections::{BTreeSet, HashMap};

use protocol::{Event, Intent, Mode, Oid, Opinion, Options, SprintEnd, StopReason, Target, Verdict};

/// A leaf, as the plan's author meant it.
pub struct Leaf {
    pub intent: Intent,
    /// All that it waits for, directly or not.
    pub needs: BTreeSet<usize>,
    pub follows_up: bool,
}

struct Candidate {
    step: usize,
    /// The candidate, or the snapshot, that its step started from.
    base: String,
    is_claimed: bool,
    verdict: Option<Verdict>,
    opinion: Option<Opinion>,
    is_approved: bool,
    /// Whether the model had lost its tools before the step was settled.
    cannot_be_reviewed: bool,
}

#[derive(Default)]
pub struct Referee {
    pub leaves: Vec<Leaf>,
    pub options: Options,
    pub has_plan: bool,
    step: usize,
    base: Option<String>,
    candidates: HashMap<String, Candidate>,
    /// The candidates on the branch, oldest first.
    branch: Vec<String>,
    skipped: BTreeSet<usize>,
    has_no_tools: bool,
    /// Whether the sprint under way is in direct mode, which an answer to another step does not change.
    is_direct: bool,
    /// The files that the gate, or a person after it, took as a whole.
    taken: Option<String>,
    whole: Option<Verdict>,
}

fn files(commit: &Oid) -> String {
    commit.as_str().trim_end_matches('!').to_owned()
}

impl Referee {
    pub fn tip(&self) -> &str {
        self.branch.last().map_or("base", String::as_str)
    }

    /// The steps whose changes these files have.
    fn steps_in(&self, files: &str) -> BTreeSet<usize> {
        std::iter::successors(self.candidates.get(files), |candidate| self.candidates.get(&candidate.base))
            .map(|candidate| candidate.step)
            .collect()
    }

    fn candidate(&mut self, sprint: u32) -> &mut Candidate {
        self.candidates.get_mut(&format!("c{sprint}")).unwrap()
    }

    pub fn watch(&mut self, event: &Event) {
        self.has_no_tools &= !matches!(event, Event::StepStarted { .. } | Event::Answered { grant: None, .. });
        match event {
            Event::StepStarted { step, base, .. } => {
                self.step = *step as usize - 1;
                self.base = Some(files(base));
                let present = self.steps_in(&files(base));
                assert!(!present.contains(&self.step), "a step is done twice");
                let is_met = |need: &usize| present.contains(need) || self.skipped.contains(need);
                assert!(self.leaves[self.step].needs.iter().all(is_met), "a step starts before what it waits for");
            }
            Event::SprintStarted { attempt, mode, .. } => {
                assert!(*attempt <= schedule::MAX_ATTEMPTS, "too many attempts");
                self.is_direct = *mode == Mode::Direct;
                assert_eq!(self.is_direct, self.has_no_tools);
            }
            Event::SprintEnded { end, candidate, .. } => {
                self.has_no_tools |= matches!(end, SprintEnd::NoTools { .. });
                let step = self.step;
                let base = self.base.clone().unwrap_or("base".into());
                let is_claimed = matches!(end, SprintEnd::Claimed(_));
                let new = Candidate {
                    step,
                    base,
                    is_claimed,
                    verdict: None,
                    opinion: None,
                    is_approved: false,
                    cannot_be_reviewed: self.has_no_tools || self.is_direct,
                };
                for candidate in self.candidates.values_mut().filter(|candidate| candidate.step == step) {
                    candidate.cannot_be_reviewed = self.has_no_tools;
                }
                self.candidates.insert(files(candidate), new);
            }
            Event::Judged { sprint, verdict, .. } => self.candidate(*sprint).verdict = Some(*verdict),
            Event::Reviewed { sprint, review } => self.candidate(*sprint).opinion = Some(review.opinion),
            Event::Approved { step: Target::Run, .. } => {
                assert!(self.whole > Some(Verdict::Rejected));
                self.taken = Some(self.tip().to_owned());
            }
            Event::Approved { step: Target::Step(step), .. } => {
                let own = self.candidates.values_mut().filter(|candidate| candidate.step == *step);
                own.for_each(|candidate| candidate.is_approved = true);
            }
            Event::Answered { step: Target::Step(step), text, .. } if self.has_plan && text == "skip" => {
                self.skipped.insert(*step);
            }
            Event::Checkpointed { step, commit, .. } => self.checkpoint(*step as usize - 1, files(commit)),
            Event::RunJudged { verdict, .. } => {
                self.whole = Some(*verdict);
                self.taken = (*verdict > Verdict::NeedsReview).then(|| self.tip().to_owned());
            }
            Event::Continued { .. } => {
                let intent = if self.has_plan { Intent::Change } else { self.leaves[0].intent };
                self.leaves.push(Leaf { intent, needs: BTreeSet::new(), follows_up: true });
            }
            Event::Rewound { step, .. } => {
                let place = self.branch.iter().position(|commit| Target::Step(self.candidates[commit].step) == *step);
                self.branch.truncate(place.map_or(0, |place| place + 1));
                self.skipped.extend((0..self.leaves.len()).filter(|at| self.leaves[*at].follows_up));
            }
            Event::Stopped(stop) if stop.reason == StopReason::Achieved => self.achieved(),
            _ => {}
        }
    }

    fn checkpoint(&mut self, step: usize, files: String) {
        let candidate = &self.candidates[&files];
        assert!(candidate.step == step && candidate.is_claimed, "an unfinished change is kept");
        assert!(candidate.verdict > Some(Verdict::Rejected), "an ungated or rejected change is kept");
        assert_eq!(candidate.base, self.tip(), "a change is kept that was gated on other files than the branch's");
        if !candidate.is_approved {
            let due = if self.leaves[step].intent == Intent::Feature { Verdict::Proven } else { Verdict::Passed };
            assert!(candidate.verdict >= Some(due.min(self.options.accept.unwrap_or(due))), "it is not lifted");
            let is_excused = candidate.opinion.is_none() && (self.options.no_review || candidate.cannot_be_reviewed);
            assert!(is_excused || candidate.opinion == Some(Opinion::NoObjection), "the reviewer did not consent");
        }
        self.branch.push(files);
    }

    fn achieved(&self) {
        let done = self.steps_in(self.tip());
        assert!((0..self.leaves.len()).all(|at| done.contains(&at) || self.skipped.contains(&at)), "a step is lost");
        if let [_, .., last] = &self.branch[..] {
            assert!(self.taken.as_ref() == Some(last), "the steps were not gated together");
        }
    }
}
