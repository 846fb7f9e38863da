//! A parent whose children end, clash and are cancelled at random.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use protocol::{
    Baton, Cause, ChildResult, ChildStop, Command, Event, Intent, Oid, Options, Question, RunSpec, Stop, StopReason,
    Verdict,
};
use schedule::{Child, Job, Run, Standing, next, number};
use serde_json::json;

use crate::table::{Table, judgement, resumed, review, spec};

fn ending(child: &Child, random: &mut Rng, is_kind: bool) -> Event {
    let stopped = |reason, cause: Option<Cause>| Event::ChildStopped {
        child: child.name().into(),
        standstill: Box::new(ChildStop {
            missing_set_up: None,
            stop: Stop::new(reason, "why"),
            question: cause.map(|cause| Question::new(cause, "why")),
            step: 1,
            is_approvable: cause == Some(Cause::Approval),
        }),
    };
    match if is_kind { 9 } else { random.u8(..10) } {
        0 => stopped(StopReason::Fault, None),
        1 => stopped(StopReason::Stuck, Some(Cause::Stuck)),
        2 => stopped(StopReason::NeedsApproval, Some(Cause::Approval)),
        3 => Event::ChildCancelled { child: child.name().into() },
        roll => Event::ChildFinished {
            child: child.name().into(),
            harvest: Box::new(ChildResult {
                commit: Oid::new(child.name()),
                verdict: Verdict::Proven,
                attempts: 1,
                witnesses: Vec::new(),
                checks: Vec::new(),
                waived: Vec::new(),
                approved_by: None,
                open_issues: Vec::new(),
                baton: Baton::default(),
                needs_inspection: roll == 4,
                commitments: protocol::Commitments::default(),
            }),
        },
    }
}

/// Does one of the jobs that are wanted.
fn lane(table: &mut Table, random: &mut Rng, is_kind: bool) -> Vec<Event> {
    let run = &table.run;
    match random.choice(next(run)).unwrap() {
        Job::TellChild { child, command } => vec![Event::Told { child, command }],
        Job::DriveChild { child } => vec![ending(run.child(&child).unwrap(), random, is_kind)],
        Job::ReviewChild { child, .. } => {
            let opinion = if random.bool() { protocol::Opinion::Veto } else { protocol::Opinion::NoObjection };
            vec![Event::Inspected { child, review: review(opinion) }]
        }
        Job::Merge(batch) => {
            assert_eq!(batch.onto, *run.branch_tip());
            let children: Vec<String> = batch.children.iter().map(|it| it.0.clone()).collect();
            let commit = Oid::new(format!("m{}", table.events.len()));
            match &children[..] {
                _ if is_kind || random.bool() => {
                    children.into_iter().map(|child| Event::Merged { child, commit: commit.clone() }).collect()
                }
                [child] => {
                    let mend = run.mend(&batch, commit, Ok(&judgement(Verdict::Rejected))).unwrap();
                    vec![Event::Clashed { child: child.clone(), mend: Box::new(mend) }]
                }
                _ => vec![Event::BatchFailed { children, reason: "why".into() }],
            }
        }
        _ => table.turn(&mut || panic!("children do all the building")),
    }
}

#[test]
fn whatever_its_children_do_a_tree_ends_with_each_step_merged_once_and_in_order() {
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let afters =
            |at: usize, random: &mut Rng| (1..at).filter(|_| random.u8(..4) == 0).map(|it| format!("s{it}")).collect();
        let needs: BTreeMap<String, BTreeSet<String>> =
            (0..8).map(|at| (format!("s{at}"), afters(at, &mut random))).collect();
        let steps: Vec<_> =
            needs.iter().map(|(name, after)| json!({"name": name, "goal": name, "after": after})).collect();
        let plan = Some(plan::read(json!({"steps": steps}).to_string().as_bytes()).unwrap());
        let jobs = random.u32(1..6);
        let mut table =
            Table::of(RunSpec { plan, ..spec(Intent::Change, Options { jobs: Some(jobs), ..Options::default() }) });
        for turn in 0..20_000 {
            let run = &table.run;
            match run.stop.as_ref().map(|stop| stop.reason) {
                Some(StopReason::Achieved) => break,
                Some(_) if run.has_busy_children() => panic!("seed {seed}: it stopped with a child at work"),
                Some(StopReason::Fault) => table.record(resumed(&[])),
                Some(_) => {
                    let step = number(run.focus().unwrap());
                    if random.bool() || table.command(Command::Approve { step, by: "ada".into() }).is_err() {
                        table.answer(step, "so").unwrap();
                    }
                }
                None => {
                    for event in lane(&mut table, &mut random, turn > 600) {
                        if let Event::Spawned(spawned) = &event {
                            let is_done = |name: &String| {
                                table.run.steps.iter().any(|it| it.name == *name && it.checkpoint.is_some())
                            };
                            let busy = table.run.children.iter().filter(|it| it.is_busy()).count();
                            assert!(
                                needs[&spawned.goal.text].iter().all(is_done) && busy < jobs as usize,
                                "seed {seed}"
                            );
                        }
                        table.record(event);
                    }
                }
            }
        }
        let run = &table.run;
        assert!(run.stop.is_some() && run.steps.iter().all(|step| step.standing() == Standing::Done), "seed {seed}");
        assert!(run.chain.len() == 8 && Run::replay(&table.events).as_ref() == Some(run), "seed {seed}");
    }
}
