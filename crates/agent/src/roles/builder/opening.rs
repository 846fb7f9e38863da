//! A builder's first message: the goal word for word, then the evidence, each part capped.

use protocol::text::{clip, fenced, some_of};
use protocol::{Defect, Goal, Intent, Problem, StepKind, Survey, Wording};
use repo::edit::Files;

use crate::brief::{self, Brief, listing};
use crate::locate::{Place, locate};
use crate::session::AgentSession;

const OUTPUT_BYTES: u64 = 7000;
const CODE_BYTES: u64 = 8000;
const DIFF_BYTES: u64 = 6000;
const GUIDE_BYTES: u64 = 8000;
const LISTING_BYTES: u64 = 1200;
/// A plan adds files as it goes, and its openings must not grow with them.
const STEP_LISTING_BYTES: u64 = 160;
const MOST_DEFECTS: usize = 5;

pub(super) async fn opening(session: &AgentSession<'_>) -> Result<String, Problem> {
    let brief = session.brief;
    let root = session.bench.path();
    let context = session.context();
    let files = Files::open(root).map_err(Problem::fault)?;
    let cap = |bytes: u64| brief::cap(bytes, context);
    let mut sections = brief.task(context);
    sections.extend(kind_rule(brief.goal).map(|kind| format!("## Kind\n{kind}")));
    sections.push(checks(brief));
    let located = brief.defects.first().filter(|defect| !defect.defect_location.is_empty());
    if located.is_none() && !brief.survey.output.is_empty() {
        sections.push(fenced("", &clip(&brief.survey.output, cap(OUTPUT_BYTES))));
    }
    sections.extend(linters(brief.survey));
    sections.extend(
        brief.backtrace.map(|backtrace| format!("## The crash\n{}", fenced("", &clip(backtrace, cap(OUTPUT_BYTES))))),
    );
    sections.extend(brief.baton());
    sections.extend(defects(brief.defects, cap(OUTPUT_BYTES)));
    let reflection = brief
        .reflection
        .filter(|reflection| !reflection.approach.is_empty())
        .map(|reflection| format!("{}\n{}", reflection.cause, reflection.approach));
    sections.extend(reflection.map(|reflection| format!("## The planner has thought again\n{}", reflection.trim())));
    if !brief.diff.is_empty() {
        sections.push(format!("## Already changed\n{}", fenced("diff", &clip(brief.diff, cap(DIFF_BYTES)))));
    }
    sections.extend(brief.memories(context));
    let evidence = located.map_or(&brief.survey.output, |defect| &defect.root_cause_analysis);
    let evidence = format!("{}{evidence}", brief.backtrace.unwrap_or_default());
    sections.extend(code(&locate(session, &evidence).await?, cap(CODE_BYTES)));
    let guide = ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(|name| Some((name, files.read(name).ok()?)));
    sections.extend(guide.map(|(name, text)| format!("## {name}\n{}", clip(text.trim(), cap(GUIDE_BYTES)))));
    let room = if brief.setting.is_some() { STEP_LISTING_BYTES } else { LISTING_BYTES };
    sections.push(format!("## Files\n{}", listing(brief.files, cap(room))));
    Ok(sections.join("\n\n"))
}

fn defects(defects: &[Defect], room: usize) -> Option<String> {
    let room = room.checked_div(defects.len().min(MOST_DEFECTS))?;
    let mut text = "## The last attempt did not hold".to_owned();
    for defect in defects.iter().take(MOST_DEFECTS) {
        let Defect { defect_location: place, root_cause_analysis: cause, .. } = defect;
        let found = if cause.contains(place) { cause.clone() } else { format!("{place}: {cause}") };
        text += &format!("\n{}\n{}", fenced("", &clip(&found, room)), clip(&defect.remediation_steps.join(" "), room));
    }
    Some(text + "\nBefore you edit, state the cause that you suspect and test it, with the hypothesis tool.")
}

/// Says what the gate will hold the diff to. `fix tests`, and a plan's step with no kind, need no word on that.
fn kind_rule(goal: &Goal) -> Option<String> {
    let rule = |kind| match kind {
        StepKind::Docs => "change only prose and comments",
        StepKind::Chore => "change configuration, CI, dependencies or version numbers, and no product code",
        StepKind::Test => "change tests, and no product code",
        StepKind::Refactor => "change no behaviour and no expected value",
        StepKind::Fix | StepKind::Feature => "a test must fail without your change and pass with it",
    };
    let asked = Wording::of(&goal.text).kind();
    let kind = match (goal.intent, asked) {
        (Intent::FollowUp, Some(kind))
        | (Intent::Fix | Intent::Feature, Some(kind @ (StepKind::Docs | StepKind::Chore))) => kind,
        (Intent::FollowUp, None) => {
            return Some(
                "follow-up: a change of behaviour needs a test of its own. The tests of earlier steps must go on \
                 passing as they are. If it is really docs or a chore, give that kind in finish."
                    .into(),
            );
        }
        (intent, _) => intent.kind()?,
    };
    let advice = match kind {
        StepKind::Fix | StepKind::Feature => "If the task is really docs or a chore, give that kind in finish.",
        _ => "If the goal needs more than that, a test must show it.",
    };
    Some(format!("{}: {}. {advice}", kind.name(), rule(kind)))
}

fn checks(brief: &Brief<'_>) -> String {
    let survey = brief.survey;
    if survey.commands.is_empty() && !survey.output.is_empty() {
        return "## Checks\nNo command was found that runs the project's tests. The gate will find and run those that work with the language's usual runner, or with `checks` in devagent.toml.".into();
    }
    if survey.commands.is_empty() {
        return "## Checks\nThe project has no tests yet. The gate will find and run those that you add, for the language's usual runner.".into();
    }
    let commands: Vec<String> = survey.commands.iter().map(|command| format!("`{command}`")).collect();
    let mut text =
        format!("## Checks\nThe gate runs {}. Before any change: {} passed", some_of(&commands, 8), survey.passed);
    if !survey.failing.is_empty() {
        text += &format!(", {} failed: {}", survey.failing.len(), some_of(&survey.failing, 10));
    }
    let are_excused = !survey.failing.is_empty() && brief.goal.intent != Intent::FixTests;
    text + if are_excused { ". Leave those that are not part of the goal." } else { "." }
}

fn linters(survey: &Survey) -> Option<String> {
    let mut sentences = Vec::new();
    if !survey.formatters.is_empty() {
        let names = survey.formatters.join(", ");
        sentences.push(format!("When you finish, the files that you changed are formatted for you with: {names}."));
    }
    if !survey.linters.is_empty() {
        let names = survey.linters.join(", ");
        sentences.push(format!("These judge your change, and a finding that it adds rejects it: {names}."));
    }
    (!sentences.is_empty()).then(|| format!("## Linters\n{}", sentences.join(" ")))
}

fn code(places: &[Place], mut room: usize) -> Option<String> {
    let mut shown = Vec::new();
    for place in places.iter().filter(|place| place.function.is_some() || place.line.is_some()).take(6) {
        let (first, text) = place.excerpt(room.min(3500));
        if !text.is_empty() {
            room -= text.len().min(room);
            shown.push(format!(
                "{}, from line {first}:\n{}",
                place.path,
                fenced(place.source.language().name(), &text)
            ));
        }
    }
    (!shown.is_empty()).then(|| format!("## Code that may matter\n{}", shown.join("\n")))
}
