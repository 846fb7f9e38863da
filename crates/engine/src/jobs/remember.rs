//! What a run puts into memory. A memory that fails never stops a run.

use memory::{Entry, Kind};
use protocol::text::{clip, headline, some_of};
use protocol::{Cause, Event, Oid, Problem, Role, RunId};
use schedule::{Exchange, Run, Sprint};

use super::context::JobContext;
use crate::task::Task;

const MAX_TEXT_BYTES: usize = 4000;
/// The role of an entry that has a person's own words.
const PERSON: &str = "person";

pub(crate) fn synopsis_id(run: &RunId, step: &str) -> String {
    Entry::id_for(&format!("{run} {step} synopsis"))
}

/// Remembers what a person answered about the spec, so that nobody asks it again.
pub(super) async fn answers(context: &JobContext<'_>, run: &Run) -> Result<(), Problem> {
    let entry = |Exchange { question, answer, .. }: &Exchange| {
        let about = headline(&run.spec.goal.text, 200);
        let text = format!("{}\nA person decided: {}\nAbout: {about}", question.text, clip(answer, 2000));
        let entry = Entry::new(context.engine.memory_scope(), Kind::Decision, text);
        Entry { role: Some(PERSON.into()), run: Some(context.store.id().clone()), ..entry }
    };
    let answers = run.preparation.said_about(Cause::Detail).filter(|exchange| !exchange.is_assumed);
    replace(context, &answers.map(entry).collect::<Vec<_>>()).await
}

/// Remembers the step's synopsis, the defect that it overcame, and what a person decided about it.
pub(super) async fn step(
    context: &JobContext<'_>,
    task: Task<'_>,
    sprint: &Sprint,
    commit: &Oid,
) -> Result<(), Problem> {
    let (Some(_), Some(outcome), Some(report)) = (&context.services.memory, &sprint.outcome, sprint.report()) else {
        return Ok(());
    };
    let synopsis = &outcome.baton.state_synopsis;
    let goal = clip(&task.step.goal.text, 500);
    let blobs = context.engine.repo.blobs(commit)?;
    let files: Vec<_> =
        synopsis.key_files.iter().filter_map(|path| Some((path.clone(), blobs.get(path)?.to_string()))).collect();
    let entry = |kind, role: &str, text: String| Entry {
        verdict: sprint.verdict(),
        commit: Some(commit.clone()),
        files: files.clone(),
        ..step_entry(context, task, kind, role, &text)
    };
    let done = format!("{goal}\nDone: {}\nIn: {}", synopsis.achieved, some_of(&synopsis.key_files, 10));
    let mut entries = vec![entry(Kind::Synopsis, Role::Builder.name(), done)];
    let earlier = task.work.sprints.iter().rev().filter(|earlier| earlier.number < sprint.number);
    if let Some(defect) = earlier.flat_map(Sprint::defects).next() {
        let text = format!(
            "Defect: {}\nIn: {}\nThe fix that worked: {} {}",
            clip(&defect.root_cause_analysis, 400),
            headline(&goal, 150),
            synopsis.achieved,
            report.rationale
        );
        entries.push(entry(Kind::Fix, Role::Builder.name(), text));
    }
    if !task.work.answers.is_empty() {
        let text = format!("A person decided: {}\nAbout: {goal}", task.work.answers.join("\n"));
        entries.push(entry(Kind::Decision, PERSON, text));
    }
    replace(context, &entries).await
}

/// Code writes the post-mortem from the step's trail, so that it holds only what happened and costs no call.
pub(super) async fn post_mortem(context: &JobContext<'_>, task: Task<'_>, why: &str) -> Result<Event, Problem> {
    let mut text = format!("Goal: {}\nIt failed: {}", headline(&task.step.goal.text, 200), clip(why, 600));
    if let Some((_, reflection)) = &task.work.reflection {
        let parts = [
            ("Lesson", &reflection.lesson),
            ("Suspected cause", &reflection.cause),
            ("Tried in vain", &reflection.approach),
        ];
        for (label, part) in parts.iter().filter(|(_, part)| !part.is_empty()) {
            text += &format!("\n{label}: {}", clip(part, 400));
        }
    }
    text += &format!("\n{}", task.work.trail().join("\n"));
    let role = if task.work.reflection.is_some() { Role::Planner } else { Role::Builder };
    let entry = Entry {
        verdict: task.work.sprints.iter().rev().find_map(Sprint::verdict),
        commit: Some(task.work.base.clone()),
        ..step_entry(context, task, Kind::PostMortem, role.name(), &text)
    };
    replace(context, &[entry]).await?;
    Ok(Event::PostMortem { step: schedule::number(task.index), text })
}

fn step_entry(context: &JobContext<'_>, task: Task<'_>, kind: Kind, role: &str, text: &str) -> Entry {
    let run = context.store.id();
    let id = Entry::id_for(&format!("{run} {} {kind}", task.step.name));
    let entry = Entry::new(context.engine.memory_scope(), kind, clip(text.trim(), MAX_TEXT_BYTES));
    Entry { id, role: Some(role.to_owned()), run: Some(run.clone()), ..entry }
}

/// The entries take the place of those that the step left before a rewind or a crash.
async fn replace(context: &JobContext<'_>, entries: &[Entry]) -> Result<(), Problem> {
    let Some(memory) = &context.services.memory else { return Ok(()) };
    for entry in entries {
        let _ = memory.forget(&entry.id).await;
    }
    match memory.add_all(entries).await {
        Ok(_) => Ok(()),
        Err(error) => context.store.note(format!("memory cannot be written: {error}")),
    }
}
