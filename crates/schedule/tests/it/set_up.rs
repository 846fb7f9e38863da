//! A run whose tests no guess can start.

use protocol::{
    Cause, Command, Event, Goal, Intent, MissingSetUp, Options, RunId, RunSpec, SetUp, SetUpProposal, StopReason,
    Verdict,
};
use schedule::{Job, OwnJob, next};

use crate::table::{Table, resumed, spec};

fn missing() -> Event {
    Event::SetUpMissing(MissingSetUp { cause: "`make test` failed".into(), remedy: "Name one.".into() })
}

fn proposed() -> Event {
    let set_up = SetUp { checks: vec!["./check".into()], prepare: Vec::new() };
    Event::SetUpProposed(Box::new(SetUpProposal { set_up, toml: "checks = ['./check']\n".into(), results: Vec::new() }))
}

fn searching(spec: RunSpec) -> Table {
    let mut table = Table::of(spec);
    table.record(missing());
    assert_eq!(next(&table.run), [Job::Own(OwnJob::FindSetUp)]);
    table
}

#[test]
fn only_a_person_confirms_a_proposal_and_a_comment_has_it_changed() {
    let mut table = searching(spec(Intent::Fix, Options { yes: true, ..Options::default() }));
    table.record(proposed());
    assert_eq!(table.go_on().reason, StopReason::NeedsAnswer);
    table.record(resumed(&[]));
    assert!(table.go_on().message.contains("./check"));
    assert_eq!(table.run.awaits(), Some(Cause::SetUp));

    table.answer(0, "leave out the slow ones").unwrap();
    assert_eq!(next(&table.run), [Job::Own(OwnJob::FindSetUp)]);
    assert!(table.run.set_up_search.as_ref().unwrap().comments[0].contains("slow ones"));
    table.record(proposed());
    table.go_on();
    assert_eq!(table.run.spec.options.set_up, None);

    table.approve(0).unwrap();
    assert_eq!(table.play([Verdict::Proven]).reason, StopReason::Achieved);
    assert_eq!(table.run.spec.options.set_up.as_ref().unwrap().checks, ["./check"]);
    assert!(table.replay() == table.run);
}

#[test]
fn a_no_ends_the_run_with_what_was_tried_and_resume_surveys_again() {
    let mut table = searching(spec(Intent::Fix, Options::default()));
    table.record(proposed());
    table.go_on();
    table.answer(0, "no").unwrap();
    // New flags that come with the answer must not undo it.
    table.record(resumed(&[]));
    let stop = table.go_on();
    assert_eq!(stop.reason, StopReason::Fault);
    assert!(stop.message.starts_with("`make test` failed\nYou declined"), "{stop:?}");
    table.record(resumed(&[]));
    assert!(matches!(next(&table.run)[..], [Job::Own(OwnJob::Survey { .. })]));
}

#[test]
fn only_a_goal_that_needs_no_working_tests_goes_on_without_them() {
    for (intent, text, goes_on) in [
        (Intent::Test, "cover the parser", true),
        (Intent::Feature, "a test runner", true),
        (Intent::Change, "set up pytest", true),
        (Intent::Fix, "the typo in README.md", true),
        (Intent::Feature, "an export command", false),
        (Intent::Fix, "add returns 4, as a test shows", false),
        (Intent::FixTests, "Make the tests pass.", false),
    ] {
        let goal = Goal { intent, text: text.into() };
        let mut table = searching(RunSpec { goal, ..spec(intent, Options::default()) });
        table.record(Event::SetUpNotFound { reason: "it named no command".into() });
        assert_eq!(next(&table.run) == [Job::Record(Box::new(Event::SetUpWaived))], goes_on, "{text}");
    }
}

#[test]
fn the_root_of_a_tree_searches_once_for_all_its_children() {
    let plan = r#"{"goal": "g", "steps": [{"name": "a", "goal": "a"}, {"name": "b", "goal": "b"}]}"#;
    let plan = Some(plan::read(plan.as_bytes()).unwrap());
    let mut root = Table::of(RunSpec { plan, ..spec(Intent::Change, Options { jobs: Some(2), ..Options::default() }) });
    while let Job::Record(event) = next(&root.run).remove(0) {
        root.record(*event);
    }
    let mut children =
        ["a", "b"].map(|name| Table::of(schedule::tree::child_spec(&root.run, &RunId::new("root"), name).unwrap()));
    for child in &mut children {
        child.record(missing());
        let stop = child.go_on();
        root.record(schedule::tree::report(&child.run, &stop).unwrap());
    }
    assert_eq!(next(&root.run), [Job::Own(OwnJob::FindSetUp)]);
    root.record(proposed());
    root.go_on();
    root.approve(0).unwrap();
    let kept = root.turn(&mut || panic!("children do all the building")).remove(0);
    root.record(kept);
    assert_eq!(root.run.children.len(), 2);
    for (child, known) in children.iter_mut().zip(root.run.children.iter()) {
        assert!(next(&root.run).contains(&Job::TellChild { child: known.name().into(), command: Command::Resume }));
        child.record(resumed(&[]));
        for event in schedule::tree::inheritance(&child.run, &root.run) {
            child.record(event);
        }
        assert!(matches!(next(&child.run)[..], [Job::Own(OwnJob::Survey { .. })]));
        assert!(child.run.spec.options.set_up.is_some());
    }
}
