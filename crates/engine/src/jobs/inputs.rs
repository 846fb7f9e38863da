//! What a prompt quotes besides the run: documents, pictures, a person's words, the diff and memories.

use agent::Brief;
use plan::spec::Spec;
use protocol::text::{clip, headline, some_of};
use protocol::{Message, Problem, Requirement, Survey};
use schedule::{Child, Phase, Run, Step};

use crate::store::RunStore;
use crate::task::Task;

/// A message can have this many, and a prompt gets this many of the latest.
pub const MOST_ATTACHMENTS: usize = 8;

#[derive(Default)]
pub(super) struct PromptInputs {
    /// Each document's source and text.
    documents: Vec<(String, String)>,
    images: Vec<Message>,
    pub survey: Survey,
    pub diff: String,
    pub words: Vec<String>,
    pub memories: Vec<String>,
}

impl PromptInputs {
    /// Reads all that a person has said and attached by now.
    pub fn read(store: &dyn RunStore) -> Result<Self, Problem> {
        let run = store.run();
        let mut inputs = Self { words: run.guidance.to_vec(), ..Self::default() };
        let attachments = run.attachments[run.attachments.len().saturating_sub(MOST_ATTACHMENTS)..].to_vec();
        let first_images = run.spec.images.clone();
        drop(run);
        for attachment in attachments {
            match store.json(&attachment.content)? {
                Message::User { text } => inputs.documents.push((attachment.source, text)),
                image => inputs.images.push(image),
            }
        }
        if let Some(blob) = first_images {
            inputs.images.extend(store.json::<Vec<Message>>(&blob)?);
        }
        Ok(inputs)
    }

    /// The brief for a role that is about the run as a whole.
    pub fn brief_of_run<'a>(&'a self, run: &'a Run, files: &'a [String]) -> Brief<'a> {
        Brief {
            setting: earlier(run),
            words: self.words.clone(),
            requirements: &run.requirements,
            documents: &self.documents,
            findings: &run.findings,
            images: &self.images,
            backtrace: run.spec.backtrace.as_deref(),
            diff: &self.diff,
            memories: self.memories.clone(),
            ..Brief::alone(&run.spec.goal, &self.survey, files)
        }
    }

    pub fn brief_of_step<'a>(&'a self, task: Task<'a>, files: &'a [String]) -> Brief<'a> {
        Brief {
            goal: &task.step.goal,
            setting: Some([setting(task), team(task)].into_iter().flatten().collect::<Vec<_>>().join("\n"))
                .filter(|text| !text.is_empty()),
            baton: task.work.baton().or(task.run.steps.baton()),
            reflection: task.work.reflection.as_ref().map(|(_, reflection)| reflection),
            ..self.brief_of_run(task.run, files)
        }
    }
}

fn earlier(run: &Run) -> Option<String> {
    let conversation = run.spec.conversation.as_ref().filter(|conversation| !conversation.earlier.is_empty())?;
    Some(format!("Earlier in this conversation:\n{}", conversation.earlier.trim_end()))
}

/// The spec without its requirements, which a brief has apart.
pub(super) fn agreed_spec(run: &Run) -> Option<String> {
    let spec = run.preparation.spec.as_ref()?;
    let context = Spec::read(spec).map_or_else(|_| spec.clone(), |parsed| parsed.context());
    Some(format!("The spec that was agreed:\n{}", protocol::text::fenced("markdown", &clip(&context, 5000))))
}

fn setting(Task { run, index, step, .. }: Task<'_>) -> Option<String> {
    let whole = clip(&run.spec.goal.text, 2000);
    if step.follows_up && step.rework.is_none() {
        let before = run.steps.settled().iter().map(|step| &run.steps[*step]).filter(|step| step.follows_up);
        let goals = before.fold(whole.into_owned(), |all, step| format!("{all}\n{}", step.goal.text));
        let goals = clip(&goals, 3000);
        return Some(format!(
            "This adds to a change that is already made, and that must still meet its own goal:\n{goals}"
        ));
    }
    let mut text = match &run.spec.lineage {
        _ if run.has_plan() && step.rework.is_none() => {
            format!("This is step {} of {}. Do only this step. The whole is for: {whole}", index + 1, run.steps.len())
        }
        Some(_) => "Do only this. Others work on the rest at the same time.".into(),
        None => return earlier(run),
    };
    let within = run.spec.lineage.iter().flat_map(|lineage| &lineage.within).chain(&step.within);
    text.extend(within.map(|goal| format!("\nIt is part of: {goal}")));
    text.extend(planned_details(step).iter().map(|line| format!("\n{line}")));
    text.extend(agreed_spec(run).map(|spec| format!("\n{spec}")));
    Some(text)
}

/// A fresh lead must know of the helpers that the last one spawned.
fn team(task: Task<'_>) -> Option<String> {
    let state = |child: &Child| match child.phase {
        Phase::Merged => format!("{} (merged)", child.name()),
        _ if child.is_over() => format!("{} (failed)", child.name()),
        _ => format!("{} (at work on: {})", child.name(), headline(&child.assignment.goal.text, 100)),
    };
    let helpers: Vec<String> = task.run.helpers().map(state).collect();
    let allowed_paths = task.allowed_paths().map(|_| "Only changes to its paths are kept.".to_owned());
    allowed_paths.or_else(|| (!helpers.is_empty()).then(|| format!("Its helpers: {}", some_of(&helpers, 32))))
}

fn planned_details(Step { paths, details, component, .. }: &Step) -> Vec<String> {
    let path = |path: &String| details.reasons.get(path).map_or_else(|| path.clone(), |why| format!("{path} ({why})"));
    let tests: Vec<String> = details
        .tests
        .iter()
        .map(|test| match &test.shows[..] {
            [] => test.name.clone(),
            shows => format!("{} (for {})", test.name, Requirement::labels(shows)),
        })
        .collect();
    let lines = [
        ("Its component", component.clone().unwrap_or_default()),
        ("Its paths", some_of(&paths.iter().map(path).collect::<Vec<_>>(), 20)),
        (
            "The requirements that it is to meet (it must break none of the others)",
            Requirement::labels(&details.requirements),
        ),
        ("The tests that are to show it, by these names", some_of(&tests, 20)),
        ("The tests that a person lets it change", some_of(&details.accept_tests, 20)),
        ("Commands to try it with", some_of(&details.commands, 8)),
    ];
    lines.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}")).collect()
}
