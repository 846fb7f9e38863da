//! Detours and replans.

use std::collections::{BTreeMap, BTreeSet};

use protocol::RevisionKind::{Detour, Keep, Note, Replan};
use protocol::Verdict::Proven;
use protocol::{Cause, Event, PlanStep, Revision, RevisionKind, StopReason};
use schedule::{Run, StepStatus, number};
use serde_json::json;

use crate::choices::for_all;
use crate::table::{Play, Table};

const PLAN: &str = r#"{"goal": "g", "steps": [{"name": "a", "goal": "a"}, {"name": "b", "goal": "b", "after": ["a"]},
                      {"name": "c", "goal": "c", "after": ["b"]}, {"name": "free", "goal": "free"}]}"#;

fn revision(kind: RevisionKind, names: &[&str]) -> Revision {
    let step = |name: &&str| PlanStep { name: (*name).into(), goal: (*name).into(), ..PlanStep::default() };
    Revision { kind, reason: "why".into(), steps: names.iter().map(step).collect(), ..Revision::default() }
}

fn branch(run: &Run) -> String {
    run.steps.on_branch().iter().map(|step| run.steps[*step].name.as_str()).collect::<Vec<_>>().join(" ")
}

fn plays(script: &str) -> Vec<Play> {
    script.chars().map(|letter| if letter == 'x' { Play::blocked() } else { Proven.into() }).collect()
}

#[test]
fn a_detour_comes_before_the_blocked_step_which_is_then_built_again() {
    let mut table = Table::with_plan(PLAN);
    table.revision = Some(revision(Detour, &["a"]));
    assert_eq!(table.play(plays(".x....")).reason, StopReason::Achieved);
    assert_eq!(branch(&table.run), "a a-2 b c free");
    assert_eq!(
        schedule::progress::score(&table.run).map(|score| (score.held, score.detours, score.replans)),
        Some((5, 1, 0))
    );
}

#[test]
fn a_step_that_is_blocked_again_goes_to_a_person() {
    let mut table = Table::with_plan(PLAN);
    table.revision = Some(revision(Note, &[]));
    assert_eq!(table.play(plays("xx.")).reason, StopReason::Blocked);
    assert_eq!(table.events.iter().filter(|event| matches!(event, Event::Revised(_))).count(), 1);
}

#[test]
fn a_builders_replan_waits_for_a_person_even_with_yes_while_other_steps_go_on() {
    let mut table = Table::with_plan(PLAN);
    table.run.spec.options.yes = true;
    table.revision = Some(revision(Replan, &["other"]));
    assert_eq!(table.play(plays(".x.")).reason, StopReason::NeedsAnswer);
    assert_eq!((branch(&table.run).as_str(), table.run.awaits()), ("a free", Some(Cause::Scope)));
    let diff = schedule::revision_diff(&table.run, table.run.pending.proposal().unwrap());
    assert!(diff.ends_with("-step c (must be passed): c\n+step other (must be passed): other\n"), "{diff}");
    table.approve(0).unwrap();
    assert_eq!(table.play(plays(".")).reason, StopReason::Achieved);
    assert_eq!(branch(&table.run), "a free other");
}

#[test]
fn a_replan_keeps_the_checks_of_the_steps_that_it_replaces_and_an_empty_one_achieves_nothing() {
    let replanned = |names: &[&str]| {
        let mut table = Table::with_plan(r#"{"steps": [{"name": "a", "goal": "a", "checks": ["make lint"]}]}"#);
        table.run.spec.options.yes = true;
        table.revision = Some(revision(Replan, names));
        table.steer("another way");
        (table.play(plays(&".".repeat(names.len()))).reason, table.run)
    };
    let (reason, run) = replanned(&["x", "y"]);
    assert_eq!((reason, &run.steps[1].checks[..]), (StopReason::Achieved, &["make lint".to_owned()][..]));
    assert_eq!(replanned(&[]).0, StopReason::Cancelled);
}

#[test]
fn nothing_is_built_while_a_persons_change_of_scope_waits_and_a_no_keeps_the_plan() {
    let mut table = Table::with_plan(PLAN);
    table.revision = Some(Revision { new_requirements: vec!["more".into()], ..revision(Detour, &["more"]) });
    table.steer("also do more");
    assert_eq!(table.go_on().reason, StopReason::NeedsAnswer);
    table.answer(0, "No.").unwrap();
    assert_eq!(table.play(plays("....")).reason, StopReason::Achieved);
    assert_eq!((branch(&table.run).as_str(), table.run.requirements.len()), ("a b c free", 0));
}

#[test]
fn whatever_is_revised_finished_steps_stay_and_no_step_starts_early() {
    for_all(600, 300, |mut choices| {
        let mut earlier = |at: usize| (0..at).filter(|_| choices.one_in(2)).map(|other| format!("s{other}")).collect();
        let mut needs: BTreeMap<String, BTreeSet<String>> = (0..6).map(|at| (format!("s{at}"), earlier(at))).collect();
        let steps: Vec<_> =
            needs.iter().map(|(name, after)| json!({"name": name, "goal": name, "after": after})).collect();
        let mut table = Table::with_plan(&json!({"steps": steps}).to_string());
        let mut is_over = false;
        for turn in 0..2000 {
            let before = branch(&table.run);
            let run = &table.run;
            match run.stop.as_ref().map(|stop| stop.reason) {
                Some(StopReason::NeedsAnswer) => {
                    table.answer(0, choices.pick(&["yes", "no", "otherwise"])).unwrap();
                }
                Some(StopReason::Blocked) => table.answer(number(run.focus().unwrap()), "so").unwrap(),
                Some(_) => is_over = true,
                None if turn < 40 && choices.one_in(10) => table.steer("words"),
                None => {
                    let kind = choices.pick(&[Keep, Note, Detour, Replan]);
                    let name = format!("n{turn}");
                    table.revision = Some(revision(kind, &[&name]));
                    let mut play = || plays(if turn < 60 && choices.one_in(4) { "x" } else { "." }).remove(0);
                    for event in table.turn(&mut play) {
                        watch(&table.run, &event, &mut needs);
                        table.record(event);
                    }
                }
            }
            assert!(branch(&table.run).starts_with(&before), "a finished step is gone");
            if is_over {
                break;
            }
        }
        assert!(is_over && table.run.steps.iter().all(|step| step.status() == StepStatus::Done));
        assert!(table.replay() == table.run);
    });
}

/// A step waits for what the plan said and for its detours, unless a replan has dropped those.
fn watch(run: &Run, event: &Event, needs: &mut BTreeMap<String, BTreeSet<String>>) {
    match event {
        Event::Revised(Revision { kind: Detour, blocked, steps, .. }) => {
            for step in run.steps.remaining(blocked.map(|number| number as usize - 1)) {
                needs.entry(run.steps[step].name.clone()).or_default().insert(steps[0].name.clone());
            }
        }
        Event::StepStarted { name, .. } => {
            let is_open = |need: &String| run.steps.iter().any(|step| step.name == *need && step.is_open());
            assert!(!needs.get(name).is_some_and(|needed| needed.iter().any(is_open)), "{name} starts early");
        }
        _ => {}
    }
}
