//! A builder's first message: the goal word for word, then the evidence, each part capped.

use std::collections::BTreeSet;

use gate::Workbench;
use protocol::text::{clip, count, fenced, some_of};
use protocol::{Intent, Problem};
use repo::edit::Files;

use super::Brief;
use crate::locate::{Place, locate};

/// The caps below are for a context of this many tokens or more, and shrink with a smaller one.
const ROOMY_CONTEXT: u64 = 32_000;
const OUTPUT_BYTES: u64 = 7000;
const CODE_BYTES: u64 = 8000;
const DIFF_BYTES: u64 = 6000;
const GUIDE_BYTES: u64 = 8000;
const LISTING_BYTES: u64 = 1200;

pub(crate) fn opening(brief: &Brief<'_>, bench: &Workbench, context: u64) -> Result<String, Problem> {
    let files = Files::open(bench.path()).map_err(Problem::fault)?;
    let cap = |bytes: u64| usize::try_from(bytes * context.min(ROOMY_CONTEXT) / ROOMY_CONTEXT).unwrap_or(usize::MAX);
    let mut sections = vec![brief.goal.text.clone(), checks(brief)];
    let mut evidence = brief.survey.output.as_str();
    if brief.defect.is_none_or(|defect| defect.defect_location.is_empty()) && !evidence.is_empty() {
        sections.push(fenced("", &clip(evidence, cap(OUTPUT_BYTES))));
    }
    if let Some(defect) = brief.defect {
        let found = fenced("", &clip(&defect.root_cause_analysis, cap(OUTPUT_BYTES)));
        let remedy = defect.remediation_steps.join(" ");
        sections.push(format!("## The last attempt did not hold\n{found}\n{remedy}"));
        evidence = if defect.defect_location.is_empty() { evidence } else { &defect.root_cause_analysis };
    }
    if !brief.diff.is_empty() {
        sections.push(format!("## Already changed\n{}", fenced("diff", &clip(brief.diff, cap(DIFF_BYTES)))));
    }
    let places = locate(bench.path(), brief.files, &brief.goal.text, evidence);
    sections.extend(code(&places, cap(CODE_BYTES)));
    let guide = ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(|name| Some((name, files.read(name).ok()?)));
    sections.extend(guide.map(|(name, text)| format!("## {name}\n{}", clip(text.trim(), cap(GUIDE_BYTES)))));
    sections.push(format!("## Files\n{}", listing(brief.files, cap(LISTING_BYTES))));
    let mut text = sections.join("\n\n");
    bench.secrets().hide(&mut text);
    Ok(text)
}

fn checks(brief: &Brief<'_>) -> String {
    let survey = brief.survey;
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

/// As many levels of the tree as fit.
fn listing(files: &[String], room: usize) -> String {
    let at_depth = |depth: usize| {
        let cut = files.iter().map(|path| path.match_indices('/').nth(depth).map_or(&**path, |(at, _)| &path[..=at]));
        Vec::from_iter(cut.collect::<BTreeSet<&str>>()).join(" ")
    };
    let listing = (1..4).rev().map(at_depth).find(|listing| listing.len() <= room).unwrap_or_else(|| at_depth(0));
    format!("{}: {}", count(files.len(), "file"), clip(&listing, room))
}
