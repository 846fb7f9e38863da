//! A parent and its real children: late events, steering, and pull requests.

use protocol::Verdict::{Passed, Proven};
use protocol::{
    Command, Event, Feedback, Intent, Oid, Opinion, Options, PullRequest, Replay, RunId, RunSpec, Stop, StopReason,
    Usage,
};
use schedule::{Job, Phase, next, tree};

use crate::table::{Play, Table, review, spec};

/// A root whose one step is done by the child `a`, and that child.
fn family() -> (Table, Table) {
    let plan = Some(plan::read(br#"{"steps": [{"name": "a", "goal": "a"}]}"#).unwrap());
    let options = Options { pr_per_step: true, ..Options::default() };
    let mut root = Table::of(RunSpec { plan, ..spec(Intent::Change, options) });
    root.record_turn();
    let child = Table::of(tree::child_spec(&root.run, &RunId::new("root"), "a").unwrap());
    (root, child)
}

fn finish(child: &mut Table) -> Event {
    let stop = child.play([Passed]);
    tree::report(&child.run, &stop).unwrap()
}

fn reviewed(opinion: Opinion) -> Event {
    Event::ChildReviewed { child: "a".into(), review: review(opinion) }
}

fn merged() -> Event {
    Event::Merged { child: "a".into(), commit: Oid::new("merge") }
}

fn feedback() -> Event {
    Event::FeedbackTaken(Feedback {
        goal: "fix it".into(),
        failed_commit: None,
        defects: Vec::new(),
        comments: Vec::new(),
    })
}

#[test]
fn a_child_is_driven_then_reviewed_then_merged() {
    let (mut root, mut child) = family();
    assert_eq!(next(&root.run), [Job::DriveChild { child: "a".into() }]);
    root.record(finish(&mut child));
    assert_eq!(next(&child.run), [Job::PublishNode { tip: Oid::new("c1!") }]);
    assert_eq!(next(&root.run), [Job::ReviewChild { child: "a".into(), commit: Oid::new("c1!") }]);
    root.record(reviewed(Opinion::NoObjection));
    assert!(matches!(&next(&root.run)[..], [Job::Merge(batch)] if batch.children.len() == 1));
    root.record(merged());
    assert_eq!(root.go_on().reason, StopReason::Achieved);
}

#[test]
fn a_job_that_ends_after_its_child_was_cancelled_does_not_bring_it_back() {
    let (mut root, mut child) = family();
    let finished = finish(&mut child);
    root.command(Command::CancelNode { path: vec!["a".into()] }).unwrap();
    let late = [
        finished,
        tree::report(&child.run, &Stop::new(StopReason::Fault, "late")).unwrap(),
        reviewed(Opinion::Veto),
        Event::Told { child: "a".into(), command: Command::Resume },
        Event::ChildCancelled { child: "a".into() },
    ];
    for event in late {
        assert_eq!(root.run.with_events(None, &[event]).as_ref(), Ok(&root.run));
    }
}

#[test]
fn a_merge_that_has_landed_counts_once_even_if_its_child_was_cancelled_meanwhile() {
    let (mut root, mut child) = family();
    root.record(finish(&mut child));
    root.record(reviewed(Opinion::NoObjection));
    root.command(Command::CancelNode { path: vec!["a".into()] }).unwrap();
    root.record(merged());
    root.record(merged());
    assert_eq!(root.run.children[0].phase, Phase::Merged);
    assert_eq!(root.run.steps.on_branch(), [0]);
    assert_eq!(root.run.questions().count(), 0);
}

#[test]
fn a_steer_gets_a_step_unless_it_was_in_the_prompt_of_a_builder_below() {
    for (guidance_read, follow_ups) in [(Some(0), 1), (Some(1), 0), (None, 0)] {
        let (mut root, mut child) = family();
        root.steer("and log it");
        let usage = Usage::default();
        root.record(Event::Charged { child: "a".into(), usage, cost: None, is_of_builder: true, guidance_read });
        root.record(finish(&mut child));
        root.record(reviewed(Opinion::NoObjection));
        root.record(merged());
        assert_eq!(root.play(vec![Proven; follow_ups]).reason, StopReason::Achieved);
        assert_eq!(root.run.steps.iter().filter(|step| step.goal.text == "and log it").count(), follow_ups);
    }
}

#[test]
fn an_answer_to_a_node_that_is_stuck_on_its_pull_request_reaches_a_builder() {
    let (mut root, mut child) = family();
    finish(&mut child);
    root.record(tree::report(&child.run, &Stop::new(StopReason::Stuck, "CI has not finished")).unwrap());
    assert_eq!(root.go_on().reason, StopReason::Stuck);
    root.answer(1, "pin the version").unwrap();
    let Job::TellChild { command, .. } = next(&root.run).remove(0) else { panic!("the child is not told") };
    child.command(command).unwrap();
    assert_eq!(child.play([Proven]).reason, StopReason::Achieved);
    assert_eq!(child.run.steps[1].goal.text, "pin the version");
}

#[test]
fn a_node_declines_feedback_that_its_builder_finds_nothing_to_change_for() {
    let (_, mut child) = family();
    finish(&mut child);
    child.record(feedback());
    child.play([Play::blocked()]);
    let declined = Event::FeedbackDeclined { reason: "its reason".into() };
    assert_eq!(next(&child.run), [Job::Record(Box::new(declined.clone()))]);
    child.record(declined);
    assert_eq!(child.go_on().reason, StopReason::Achieved);
}

#[test]
fn a_stopped_root_is_published_if_that_was_asked_and_watched_once_all_is_pushed() {
    let mut plain = Table::new(Intent::Fix);
    plain.play([Proven]);
    assert_eq!(next(&plain.run), []);

    let mut table = Table::of(spec(Intent::Fix, Options { pr: true, ..Options::default() }));
    table.play([Proven]);
    let publish = |tip| Job::Publish { tip: Oid::new(tip) };
    assert_eq!(next(&table.run), [publish("c1!")]);
    let head = Oid::new("pushed");
    table.record(Event::Replayed(Replay {
        source: Oid::new("c1!"),
        head: head.clone(),
        base: Oid::new("main"),
        is_shared: false,
        verdict: Proven,
        judgement: protocol::BlobId::new("j"),
        proof: None,
    }));
    table.record(Event::Published(PullRequest {
        number: 7,
        url: "url".into(),
        remote: "origin".into(),
        base: "main".into(),
        head: head.clone(),
        draft: false,
        verdict: Proven,
    }));
    assert_eq!(next(&table.run), [publish("c1!"), Job::WatchPull { number: 7, head }]);
    table.record(feedback());
    table.play([Proven]);
    assert!(table.run.has_unpublished_work());
    assert_eq!(next(&table.run), [publish("c2!")]);
}
