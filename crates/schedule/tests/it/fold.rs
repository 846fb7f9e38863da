//! Events that do not fit, and what the fold does with time and with the agents beside the steps.

use protocol::Verdict::Proven;
use protocol::{Actor, BlobId, Event, Intent, Mode, Oid, Record, Revision, RevisionKind, Survey, Target, Usage};
use schedule::Misfit;

use crate::table::{Table, judgement, replied, resumed};

fn sprint_started() -> Event {
    Event::SprintStarted { sprint: 1, attempt: 1, mode: Mode::Tools, defect: None }
}

fn judged(sprint: u32) -> Event {
    Event::Judged { sprint, verdict: Proven, judgement: Box::new(judgement(Proven)), evidence: None }
}

#[test]
fn an_event_that_does_not_fit_is_refused_with_its_cause() {
    let approved = |step| Event::Approved { step, by: Actor::Person("ada".into()), is_automatic: false };
    let mut table = Table::with_plan("- a\n- b");
    assert_eq!(table.run.check(None, &[Event::Surveyed(Survey::default())]), Err(Misfit::NoCurrentStep));
    table.record_turn();
    for (event, misfit) in [
        (table.events[0].clone(), Misfit::AlreadyStarted),
        (Event::PostMortem { step: 3, text: String::new() }, Misfit::UnknownStep(3)),
        (Event::PostMortem { step: 2, text: String::new() }, Misfit::StepNotStarted(2)),
        (judged(1), Misfit::WrongSprint(1)),
        (Event::Checkpointed { step: 1, name: "1".into(), commit: Oid::new("c") }, Misfit::NoCandidate(1)),
        (approved(Target::Step(0)), Misfit::NoCandidate(1)),
        (approved(Target::Run), Misfit::NoFinalCheck),
        (Event::ChildCancelled { child: "x".into() }, Misfit::UnknownChild("x".into())),
        (Event::SetUpNotFound { reason: String::new() }, Misfit::NoSetUpSearch),
        (Event::FeedbackDeclined { reason: String::new() }, Misfit::NoOpenFeedback),
    ] {
        assert_eq!(table.run.check(None, &[event]), Err(misfit));
    }
}

#[test]
fn events_that_are_stored_together_are_checked_in_order() {
    let run = Table::new(Intent::Fix).run;
    assert_eq!(run.check(None, &[sprint_started(), judged(1)]), Ok(()));
    assert_eq!(run.check(None, &[sprint_started(), judged(2)]), Err(Misfit::WrongSprint(2)));
}

#[test]
fn a_misfit_in_a_stored_log_becomes_a_note_and_the_run_goes_on() {
    let mut table = Table::new(Intent::Fix);
    table.run.apply_stored(&table.next_record(judged(7)));
    assert_eq!(
        table.run.notes,
        ["event 2 of the run's log was left out, because the step under way is not at sprint 7"]
    );
    table.play([Proven]);
    assert!(table.run.is_achieved());
}

#[test]
fn time_counts_only_while_the_run_is_driven() {
    let mut table = Table::new(Intent::Fix);
    let start = table.next_record(resumed(&[])).at;
    let note = || Event::Noted { text: "note".into() };
    let hours = 2 * 60 * 60 * 1000;
    for (event, at) in
        [(resumed(&[]), start), (note(), start + 5), (note(), start + hours), (note(), start + hours + 7)]
    {
        table.run.apply(&Record { at, ..table.next_record(event) }).unwrap();
    }
    assert_eq!(table.run.spend.millis(), 12);
    assert_eq!(table.run.steps[0].spent.millis, 12);
}

#[test]
fn an_agent_beside_the_steps_only_takes_from_the_budget() {
    let mut table = Table::new(Intent::Fix);
    table.record(sprint_started());
    table.steer("words");
    let finished = Event::ToolFinished {
        call: "1".into(),
        ok: true,
        summary: protocol::ToolSummary::Text(String::new()),
        output: BlobId::new("o"),
        work: Some(Oid::new("other")),
    };
    let usage = Usage { input_tokens: 10, ..Usage::default() };
    let events = [Event::Prompted { messages: BlobId::new("m") }, replied(usage, None), finished];
    let run = table.run.with_events(Some("researcher"), &events).unwrap();
    assert_eq!(run.spend.usage(), usage);
    assert_eq!(run.work().unwrap().files.as_str(), "base");
    assert_eq!(run.guidance, table.run.guidance);
}

#[test]
fn words_that_come_during_a_builders_last_call_get_a_step() {
    let mut table = Table::new(Intent::Fix);
    table.record_turn();
    let [started, ended] = table.turn(&mut || Proven.into()).try_into().unwrap();
    table.record(started);
    table.steer("and log it");
    table.record(replied(Usage::default(), None));
    table.record(ended);
    table.play([Proven]);
    assert_eq!(table.run.steps[1].goal.text, "and log it");
}

#[test]
fn a_declined_change_of_plan_is_guidance_but_not_in_a_persons_words() {
    let mut table = Table::with_plan("- a");
    table.revision = Some(Revision { kind: RevisionKind::Replan, reason: "why".into(), ..Revision::default() });
    let words = "I declined this change of plan, so leave it out: in my own words";
    table.steer(words);
    table.go_on();
    table.answer(0, "no").unwrap();
    assert_eq!(table.run.guidance.len(), 2);
    assert_eq!(table.run.guidance.by_person().collect::<Vec<_>>(), [words]);
}
