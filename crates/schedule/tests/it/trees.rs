//! A parent whose children end, conflict and are cancelled at random, under an executor that runs jobs side by side.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{
    Assignment, Baton, Cause, ChildResult, ChildStop, Command, Commitments, Event, Intent, Oid, Opinion, Options,
    Question, RunSpec, Stop, StopReason, Target, Verdict,
};
use schedule::merge::{self, MergeFailure};
use schedule::{Batch, Job, StepStatus};
use serde_json::json;

use crate::choices::{Choices, for_all};
use crate::table::{Table, ada, judgement, resumed, review, spec};

struct Game {
    table: Table,
    choices: Choices,
    /// The steps that each step waits for.
    needs: BTreeMap<String, BTreeSet<String>>,
    running: Vec<Job>,
}

fn stopped(child: String, reason: StopReason, cause: Option<Cause>) -> Event {
    let report = ChildStop {
        missing_set_up: None,
        stop: Stop::new(reason, "why"),
        question: cause.map(|cause| Question::new(cause, "why")),
        step: Target::Step(0),
        is_approvable: cause == Some(Cause::Approval),
    };
    Event::ChildStopped { child, report: Box::new(report) }
}

fn finished(child: String, needs_review: bool) -> Event {
    let result = ChildResult {
        commit: Oid::new(&child),
        verdict: Verdict::Proven,
        attempts: 1,
        witnesses: Vec::new(),
        checks: Vec::new(),
        waived: Vec::new(),
        approved_by: None,
        open_issues: Vec::new(),
        baton: Baton::default(),
        needs_review,
        commitments: Commitments::default(),
    };
    Event::ChildFinished { child, result: Box::new(result) }
}

impl Game {
    fn new(mut choices: Choices) -> Self {
        let mut earlier = |at: usize| (1..at).filter(|_| choices.one_in(4)).map(|other| format!("s{other}")).collect();
        let needs: BTreeMap<String, BTreeSet<String>> = (0..8).map(|at| (format!("s{at}"), earlier(at))).collect();
        let steps: Vec<_> =
            needs.iter().map(|(name, after)| json!({"name": name, "goal": name, "after": after})).collect();
        let plan = Some(plan::read(json!({"steps": steps}).to_string().as_bytes()).unwrap());
        let options = Options { jobs: Some(choices.pick(&[1, 2, 3, 4, 5])), ..Options::default() };
        Self {
            table: Table::of(RunSpec { plan, ..spec(Intent::Change, options) }),
            choices,
            needs,
            running: Vec::new(),
        }
    }

    /// Keeps to the rules that [`schedule::next`] gives an executor.
    fn update_running(&mut self) {
        let wanted = self.table.jobs();
        self.running.retain(|job| !job.key().is_cancellable() || wanted.iter().any(|other| other.key() == job.key()));
        for job in wanted {
            assert_eq!(serde_json::from_value::<Job>(json!(job)).unwrap(), job);
            match job {
                Job::Stop(_) | Job::Record(_) | Job::Own(_) => {
                    for event in self.table.turn(&mut || panic!("children do all the building")) {
                        if let Event::Spawned(assignment) = &event {
                            self.assert_ready(assignment);
                        }
                        self.table.record(event);
                    }
                }
                job if self.running.iter().all(|other| other.key() != job.key()) => self.running.push(job),
                _ => {}
            }
        }
    }

    fn assert_ready(&self, assignment: &Assignment) {
        let run = &self.table.run;
        let is_done = |name: &String| run.steps.iter().any(|step| step.name == *name && step.checkpoint.is_some());
        assert!(self.needs[&assignment.goal.text].iter().all(is_done), "a step starts early");
        let busy = run.children.iter().filter(|child| child.is_busy()).count();
        assert!(busy < run.spec.options.parallel_limit(), "too many children are busy");
    }

    /// A person may cancel a child just before one of its jobs ends.
    fn end_a_job(&mut self) {
        let job = self.running.remove(self.choices.index(self.running.len()));
        let events = match job {
            Job::TellChild { child, command } => vec![Event::Told { child, command }],
            Job::DriveChild { child } => match self.choices.below(10) {
                0..5 => vec![finished(child, false)],
                5 => vec![finished(child, true)],
                6 => vec![stopped(child, StopReason::Fault, None)],
                7 => vec![stopped(child, StopReason::Stuck, Some(Cause::Stuck))],
                8 => vec![stopped(child, StopReason::NeedsApproval, Some(Cause::Approval))],
                _ => vec![Event::ChildCancelled { child: child.clone() }, finished(child, false)],
            },
            Job::ReviewChild { child, .. } => {
                let opinion = self.choices.pick(&[Opinion::NoObjection, Opinion::Veto]);
                vec![Event::ChildReviewed { child, review: review(opinion) }]
            }
            Job::Merge(batch) => self.merge(&batch),
            job => panic!("{job:?} is not for a run that is under way"),
        };
        for event in events {
            self.table.record(event);
        }
    }

    fn merge(&mut self, batch: &Batch) -> Vec<Event> {
        let run = &self.table.run;
        assert_eq!(batch.onto, *run.branch_tip());
        let children: Vec<String> = batch.children.iter().map(|(name, _)| name.clone()).collect();
        let commit = Oid::new(format!("m{}", self.table.events.len()));
        if !self.choices.one_in(2) {
            return children.into_iter().map(|child| Event::Merged { child, commit: commit.clone() }).collect();
        }
        let [child] = &children[..] else { return vec![Event::BatchFailed { children, reason: "why".into() }] };
        let rework = merge::rework(run, batch, commit, MergeFailure::Refused(&judgement(Verdict::Rejected)));
        vec![Event::MergeRefused { child: child.clone(), rework: Box::new(rework.unwrap()) }]
    }

    fn oblige(&mut self, reason: StopReason) {
        assert!(!self.table.run.children.has_busy(), "the run stopped with a child at work");
        if reason == StopReason::Fault {
            return self.table.record(resumed(&[]));
        }
        let step = self.table.run.default_target();
        let is_approved = self.choices.one_in(2) && self.table.command(Command::Approve { step, by: ada() }).is_ok();
        if !is_approved {
            self.table.command(Command::Answer { step, text: "so".into(), by: ada() }).unwrap();
        }
    }
}

#[test]
fn whatever_its_children_do_a_tree_ends_with_each_step_merged_once_and_in_order() {
    for_all(400, 600, |choices| {
        let mut game = Game::new(choices);
        for _ in 0..20_000 {
            match game.table.run.stop_reason() {
                Some(StopReason::Achieved) => break,
                Some(reason) => game.oblige(reason),
                None => {
                    game.update_running();
                    if !game.running.is_empty() && !game.choices.one_in(2) {
                        game.end_a_job();
                    }
                }
            }
        }
        let run = &game.table.run;
        assert!(run.is_achieved());
        assert_eq!(run.steps.settled().len(), 8);
        assert!(run.steps.iter().all(|step| step.status() == StepStatus::Done));
        assert!(game.table.replay() == *run);
    });
}
