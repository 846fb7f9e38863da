//! A run of one step.

use protocol::Verdict::{NeedsReview, Passed, Proven, Rejected, Unverified};
use protocol::{
    Command, Decision, ErrorType, Event, Intent, Mode, Opinion, Options, Permission, Review, Role, RunSpec, SprintEnd,
    StopReason, Survey, Verdict,
};

use crate::table::{Play, Table, model, resumed, spec};

#[test]
fn verdicts_decide_how_a_run_stops() {
    let cases: &[(Option<Verdict>, &[Verdict], StopReason)] = &[
        (None, &[Proven], StopReason::Achieved),
        (None, &[Rejected, Rejected, Rejected, Rejected, Proven], StopReason::Achieved),
        (None, &[Rejected; 5], StopReason::AttemptsSpent),
        (None, &[NeedsReview], StopReason::NeedsApproval),
        (None, &[Unverified], StopReason::NeedsApproval),
        (None, &[Passed, Proven], StopReason::Achieved),
        (None, &[Passed, Passed], StopReason::NeedsApproval),
        (None, &[Passed, Rejected, Rejected, Rejected, Rejected], StopReason::NeedsApproval),
        (Some(Passed), &[Passed], StopReason::Achieved),
        (Some(Passed), &[Unverified], StopReason::NeedsApproval),
        (Some(Unverified), &[Passed], StopReason::Achieved),
        (Some(Unverified), &[NeedsReview], StopReason::NeedsApproval),
        (Some(Rejected), &[NeedsReview], StopReason::NeedsApproval),
    ];
    for &(accept, verdicts, expected) in cases {
        let mut table = Table::of(spec(Intent::Feature, Options { accept, ..Options::default() }));
        let stop = table.play(verdicts.iter().copied());
        let outcome = (stop.reason, table.branch().is_some());
        assert_eq!(outcome, (expected, expected == StopReason::Achieved), "{verdicts:?} with --accept {accept:?}");
    }
}

#[test]
fn each_kind_of_setback_has_its_course() {
    let proven = || Play::from(Proven);
    let rejected = || Play::from(Rejected);
    let veto = || Play::reviewed(Opinion::Veto);
    let advised = Play::with_untested_hunk;
    for (plays, story, branch) in [
        (vec![veto(), proven()], "build review build review keep(1)", Some("c2!")),
        (vec![Play::reviewed(Opinion::Unreadable)], "build review provisional", None),
        (vec![rejected(), rejected(), proven()], "build build replan build review keep(1)", Some("c3!")),
        (vec![Play::blocked()], "build post-mortem ask", None),
        (vec![Play::partial(1); 3], "build build build post-mortem ask", None),
        (vec![advised(), advised()], "build build review keep(1)", Some("c2!")),
        (vec![advised(), rejected()], "build build review keep(1)", Some("c1!")),
        (vec![advised(), Play::blocked()], "build build review keep(1)", Some("c1!")),
    ] {
        let mut table = Table::new(Intent::Fix);
        table.play(plays);
        assert_eq!((table.story.as_str(), table.branch()), (story, branch));
    }
}

#[test]
fn handovers_are_no_attempts_but_have_a_limit_too() {
    let mut table = Table::new(Intent::Fix);
    assert_eq!(table.play((0..24).map(Play::partial)).reason, StopReason::Stuck);
    assert!(table.sprints.iter().all(|job| job.attempt == 1) && table.sprints[23].from.as_str() == "c23");
}

#[test]
fn the_next_builder_gets_the_last_candidate_and_its_defect() {
    let mut table = Table::new(Intent::Fix);
    table.play([Rejected.into(), Play::partial(1), Passed.into(), Play::reviewed(Opinion::Veto), Proven.into()]);
    let given: Vec<_> = table
        .sprints
        .iter()
        .map(|job| (job.from.as_str(), job.defects.first().map(|defect| defect.error_type)))
        .collect();
    let failure = ErrorType::TestFailure;
    let missing = ErrorType::MissingTest;
    let drift = ErrorType::LogicDrift;
    let after = [("c1", Some(failure)), ("c2", Some(failure)), ("c3", Some(missing)), ("c4", Some(drift))];
    assert_eq!((given[0], &given[1..]), (("base", None), &after[..]));
    assert!(table.sprints[1].defects[0].root_cause_analysis.contains("assert 1 == 2"));
    assert_eq!(table.run.steps[0].checkpoint.as_ref().unwrap().open_issues, ["a.py:3: it rounds down"]);
}

#[test]
fn a_fixed_defect_is_not_handed_on() {
    let mut table = Table::new(Intent::Fix);
    table.play([Rejected.into(), Play::reviewed(Opinion::Unreadable)]);
    table.answer(1, "log it too").unwrap();
    table.play([Proven]);
    assert_eq!((table.sprints[2].from.as_str(), &table.sprints[2].defects[..]), ("c2", &[][..]));
}

#[test]
fn a_veto_without_a_defect_is_still_a_veto() {
    let mut table = Table::new(Intent::Fix);
    while table.run.stop.is_none() {
        for mut event in table.turn(&mut || Proven.into()) {
            if let Event::Reviewed { review, .. } = &mut event {
                *review = Review { opinion: Opinion::Veto, summary: "no".into(), defects: Vec::new() };
            }
            table.record(event);
        }
    }
    assert_eq!((table.go_on().reason, table.branch()), (StopReason::AttemptsSpent, None));
}

#[test]
fn a_green_or_empty_suite_needs_no_builder_and_can_be_given_another_goal() {
    for (passed, expected) in [(3, StopReason::AlreadyGreen), (0, StopReason::NothingToRun)] {
        let mut table = Table::new(Intent::FixTests);
        table.record(Event::Surveyed(Survey { passed, ..Survey::default() }));
        assert_eq!(table.go_on().reason, expected);
        for goal in ["tidy up", "and the docs"] {
            table.steer(goal);
            assert_eq!(table.play([Passed]).reason, StopReason::Achieved);
        }
    }
}

#[test]
fn a_model_without_tools_works_directly_and_plays_no_other_role() {
    let no_tools = || Play::ending(|reason| SprintEnd::NoTools { reason });
    let mut table = Table::new(Intent::Fix);
    table.play([no_tools(), Rejected.into(), Rejected.into(), Proven.into()]);
    assert_eq!((table.story.as_str(), table.sprints[1].mode), ("build build build build keep(1)", Some(Mode::Direct)));
    assert_eq!(Table::new(Intent::Fix).play([no_tools(), no_tools()]).reason, StopReason::Stuck);
}

#[test]
fn the_stronger_model_takes_over_the_third_attempt_but_not_its_review() {
    let mut table =
        Table::of(RunSpec { stronger_model: Some(model("strong")), ..spec(Intent::Fix, Options::default()) });
    table.play([Rejected.into(), Play::blocked()]);
    assert_eq!(table.run.model(Role::Builder).name, "usual");
    table.answer(1, "try again").unwrap();
    table.play([Rejected.into(), Rejected.into(), Play::blocked()]);
    assert_eq!([Role::Builder, Role::Reviewer].map(|role| table.run.model(role).name.as_str()), ["strong", "usual"]);
    assert_eq!(table.sprints[4].from.as_str(), "base", "the planner said to start over");
}

#[test]
fn only_a_finished_change_that_the_gate_did_not_reject_can_be_approved() {
    for (plays, is_approvable) in [
        (vec![Play::from(NeedsReview)], true),
        (vec![Play::reviewed(Opinion::Veto); 5], true),
        (vec![Play::from(Rejected); 5], false),
        (vec![Play::blocked()], false),
    ] {
        let mut table = Table::new(Intent::Fix);
        table.play(plays);
        assert!(table.approve(0).is_err() && table.approve(2).is_err());
        assert_eq!(table.approve(1).is_ok(), is_approvable);
        assert_eq!(table.go_on().reason == StopReason::Achieved, is_approvable);
        let approver = table.run.steps[0].checkpoint.as_ref().and_then(|checkpoint| checkpoint.approved_by.as_deref());
        assert_eq!(approver, is_approvable.then_some("ada"));
    }
}

#[test]
fn permission_to_install_finishes_the_same_sprint_again() {
    let mut table = Table::new(Intent::Fix);
    assert_eq!(table.play([Play::wanting_install()]).reason, StopReason::NeedsPermission);
    assert!(table.answer(1, "perhaps").unwrap_err().remedy.unwrap().contains("once, run, always or no"));
    table.answer(1, "Yes.").unwrap();
    assert_eq!(table.run.grants.decide(&Play::wanting_install().judgement.wants.unwrap()), Decision::Yes);
    table.play([Proven]);
    assert_eq!((table.branch(), table.run.steps.attempts()), (Some("c1!"), 1));
}

#[test]
fn resuming_tries_a_blocked_step_again_with_or_without_new_permission() {
    for allow in [&[][..], &[Permission::Network]] {
        let mut table = Table::new(Intent::Fix);
        assert_eq!(table.play([Play::blocked()]).reason, StopReason::Blocked);
        table.record(resumed(allow));
        assert_eq!(table.play([Proven]).reason, StopReason::Achieved);
    }
}

#[test]
fn a_cancelled_run_takes_no_commands_and_a_finished_one_is_not_cancelled() {
    let mut table = Table::new(Intent::Fix);
    table.play([NeedsReview]);
    table.command(Command::Cancel).unwrap();
    assert!(table.approve(1).is_err() && table.answer(1, "again").is_err() && table.command(Command::Cancel).is_ok());
    assert_eq!(table.go_on().reason, StopReason::Cancelled);

    let mut table = Table::new(Intent::Fix);
    table.play([Proven]);
    assert!(table.command(Command::Cancel).is_err() && table.answer(1, "again").is_err());
}
