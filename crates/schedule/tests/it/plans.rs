//! Runs of several steps.

use protocol::Verdict::{NeedsReview, Passed, Proven, Rejected};
use protocol::{Event, Intent, StopReason, Target};
use schedule::StepStatus;
use serde_json::json;

use crate::table::{Play, Table, resumed};

const ROADMAP: &str = "- a\n- b\n- c\n";
/// `b` waits for `a`, and `c` for neither.
const FORK: &str = r#"{"goal": "g", "steps": [
    {"name": "a", "goal": "a"}, {"name": "b", "goal": "b", "after": ["a"]}, {"name": "c", "goal": "c"}]}"#;

#[test]
fn each_step_starts_from_the_last_checkpoint_and_all_are_gated_together() {
    let mut table = Table::with_plan("- a\n- b");
    assert_eq!(table.play([Passed, Passed]).reason, StopReason::Achieved);
    assert_eq!(table.story, "1: build review keep(1) 2: build review keep(2) gate-all prove-all");
    assert_eq!(table.sprints[1].from.as_str(), "c1!");
    assert!(table.approve(0).is_err(), "nothing is left to approve");
}

#[test]
fn steps_that_hold_one_by_one_may_not_hold_together() {
    for (whole, reason, after) in [
        (Rejected, StopReason::Rejected, StopReason::Rejected),
        (NeedsReview, StopReason::NeedsApproval, StopReason::Achieved),
    ] {
        let mut table = Table::with_plan(ROADMAP);
        table.whole = whole;
        assert_eq!(table.play([Passed; 3]).reason, reason);
        assert_eq!(table.approve(0).is_ok(), whole == NeedsReview);
        assert_eq!(table.go_on().reason, after);
    }
}

#[test]
fn a_step_that_needs_review_does_not_stop_the_night() {
    let mut table = Table::with_plan(ROADMAP);
    let stop = table.play([Passed, NeedsReview, Passed]);
    assert_eq!(stop.message, "step 2: the change removes 1 test: t");
    assert_eq!((table.branch(), table.sprints[2].from.as_str()), (Some("c1!"), "c2"));
    table.approve(2).unwrap();
    table.go_on();
    assert_eq!(table.story, "keep(2) keep(3) gate-all prove-all");
    assert_eq!(table.run.steps[1].checkpoint.as_ref().unwrap().commitments.approvals[0].tests, ["t"]);
}

#[test]
fn sending_a_provisional_step_back_rebuilds_what_stood_on_it() {
    let mut table = Table::with_plan("- a\n- b");
    table.play([NeedsReview.into(), Play::blocked()]);
    table.answer(2, "use the old table").unwrap();
    table.play([Passed]);
    table.answer(1, "keep that test").unwrap();
    table.play([Passed, Passed]);
    assert_eq!([3, 4].map(|at| table.sprints[at].from.as_str()), ["c1", "c4!"]);
    assert_eq!(table.run.work().unwrap().answers, ["use the old table"]);
}

#[test]
fn work_on_a_provisional_step_survives_its_checkpoint() {
    let mut table = Table::with_plan("- a\n- b");
    table.play([NeedsReview, NeedsReview]);
    table.approve(1).unwrap();
    table.go_on();
    table.answer(2, "keep that test").unwrap();
    table.play([Passed]);
    assert_eq!(table.sprints[2].from.as_str(), "c2");
}

#[test]
fn a_stuck_step_asks_with_its_trail_and_holds_up_only_what_waits_for_it() {
    let mut table = Table::with_plan(FORK);
    assert_eq!(table.play([Rejected, Rejected, Rejected, Passed]).reason, StopReason::Stuck);
    assert_eq!(table.story, "a: build build replan build post-mortem ask c: build review keep(c)");
    let trail = &table.run.steps[0].question().unwrap().trail;
    let kinds: Vec<_> = trail.iter().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(kinds, ["sprint 1", "defect D1", "sprint 2", "defect D2", "replan", "sprint 3", "defect D3"]);

    table.answer(1, "mind the sign").unwrap();
    assert_eq!(table.play([Passed, Passed]).reason, StopReason::Achieved);
    assert_eq!(table.sprints[4].from.as_str(), "c4!", "its own files lack the change of c");
}

#[test]
fn a_change_that_others_have_overtaken_cannot_be_approved() {
    let mut table = Table::with_plan(FORK);
    let veto = Play::reviewed(protocol::Opinion::Veto);
    table.play([veto.clone(), veto.clone(), veto, Passed.into()]);
    assert!(table.approve(1).unwrap_err().message.contains("lacks theirs"));
}

#[test]
fn a_skipped_step_is_owned_up_to_and_gives_the_run_no_verdict() {
    let mut table = Table::with_plan("- a\n- b");
    table.play([Proven, Rejected, Rejected, Rejected]);
    table.answer(2, " Skip\n").unwrap();
    assert_eq!(table.go_on().message, "1 step held; a person skipped 1 step");
    assert_eq!(table.run.verdict(), Some(Proven));

    let mut table = Table::with_plan("- a");
    table.play([Play::blocked()]);
    table.answer(1, "skip").unwrap();
    assert_eq!(table.go_on().reason, StopReason::Cancelled);
    assert_eq!(Table::with_plan("- [x] a").go_on().reason, StopReason::Achieved);
}

#[test]
fn a_step_still_waits_for_what_a_skipped_one_waited_for() {
    let mut table = Table::with_plan(ROADMAP);
    table.play([NeedsReview.into(), Play::blocked()]);
    table.answer(2, "skip").unwrap();
    table.answer(1, "keep that test").unwrap();
    table.play([Play::blocked()]);
    assert_eq!(table.run.steps[2].status(), StepStatus::Pending);
}

#[test]
fn rewinding_goes_back_to_how_things_stood_at_the_checkpoint() {
    let mut table = Table::with_plan(ROADMAP);
    table.play([Play::blocked()]);
    table.answer(1, "skip").unwrap();
    table.play([Passed, Passed]);
    table.steer("one more thing");
    table.play([Passed]);
    assert_eq!(table.story, "steer-1: build review keep(steer-1) gate-all prove-all");

    for (step, branch, sprints, story) in [(2, Some("c2!"), 1, "3: build"), (0, None, 3, "1: build")] {
        table.record(Event::Rewound { step: Target::from(step), kept: "refs/kept".into() });
        assert_eq!((table.go_on().reason, table.branch()), (StopReason::Rewound, branch));
        table.record(resumed(&[]));
        table.play(vec![Passed; sprints]);
        assert!(
            table.story.starts_with(story) && table.story.ends_with("keep(3) gate-all prove-all"),
            "{}",
            table.story
        );
    }
}

#[test]
fn parts_inherit_from_their_step_and_the_last_one_runs_its_checks() {
    let parts = json!([{"name": "x", "goal": "x"}, {"name": "y", "goal": "y", "kind": "docs", "paths": ["docs"]}]);
    let step =
        json!({"name": "p", "goal": "whole", "kind": "fix", "paths": ["src"], "checks": ["make"], "steps": parts});
    let mut table = Table::with_plan(&json!({"goal": "g", "steps": [step]}).to_string());
    let [x, y] = &table.run.steps[..] else { panic!("two leaves") };
    assert_eq!(
        (&*x.name, x.goal.intent, &*x.paths[0], &*x.within[0], x.checks.len()),
        ("p.x", Intent::Fix, "src", "whole", 0)
    );
    assert_eq!((&*y.name, y.goal.intent, &*y.paths[0], &*y.checks[0]), ("p.y", Intent::Docs, "docs", "make"));
    table.play([Play::blocked()]);
    assert_eq!(table.run.steps[1].status(), StepStatus::Pending);
}

#[test]
fn a_step_is_given_only_a_few_obligations_and_only_those_in_doubt_while_the_whole_gets_all() {
    let proving = |number: usize, altered: &[&str]| {
        let mut play = Play::from(Proven);
        play.judgement.witnesses[0].test = format!("t{number}.py::t");
        let altered_tests = altered.iter().map(ToString::to_string).collect();
        play.judgement.fit = Some(protocol::Fit { altered_tests, ..protocol::Fit::default() });
        play
    };
    let given = |altered: &[&str]| {
        let mut table = Table::with_plan(&"- a step\n".repeat(31));
        let plays = (1..30).map(|number| proving(number, &[])).chain([proving(30, altered), Play::blocked()]);
        table.play(plays);
        assert_eq!(schedule::commitments::for_whole(&table.run).obligations.len(), 30);
        schedule::commitments::for_step(&table.run, &table.run.steps[30]).tests()
    };
    assert_eq!(given(&[]), [""; 0]);
    let in_doubt = given(&["t2.py"]);
    assert_eq!(in_doubt.len(), 8);
    assert!(in_doubt.contains(&"t2.py::t".to_owned()), "{in_doubt:?}");
}

#[test]
fn a_long_run_keeps_only_a_checkpoint_of_each_step() {
    let mut table = Table::with_plan(&"- a step\n".repeat(600));
    let size = |table: &Table| serde_json::to_string(&table.run).unwrap().len();
    let before = size(&table);
    assert_eq!(table.play([Passed, Passed, Rejected, Proven].repeat(200)).reason, StopReason::Achieved);
    assert!(size(&table) - before < 600 * 120, "{} bytes more", size(&table) - before);
}

#[test]
fn the_state_of_a_plan_of_ten_thousand_steps_is_small() {
    let names: Vec<String> = (0..5000).map(|number| format!("s{number}")).collect();
    let mut steps: Vec<_> = names.iter().map(|name| json!({"name": name, "goal": "a goal"})).collect();
    steps.push(json!({"name": "last", "goal": "a goal", "after": names, "steps": steps[1..]}));
    let table = Table::with_plan(&json!({"steps": steps}).to_string());
    assert_eq!(table.run.steps.len(), 9999);
    assert!(serde_json::to_string(&table.run).unwrap().len() < 3_000_000);
}
