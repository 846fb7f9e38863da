//! A plan as Markdown, for a person to follow.

use protocol::text::{backticks_around, headline};
use protocol::{Intent, Plan, Requirement};

use crate::flatten::{FlatStep, leaves};

pub fn outline(plan: &Plan) -> String {
    let leaves = leaves(&plan.steps);
    let mut text = format!("# Plan: {}\n", headline(&plan.goal, 200));
    let is_upstream =
        |leaf: &&FlatStep| leaf.component.as_ref().is_some_and(|component| plan.upstream.contains(component));
    let brief = |leaf: &FlatStep| {
        format!("- {}: {}\n", leaf.component.as_deref().unwrap_or_default(), headline(&leaf.goal.text, 160))
    };
    let upstream: String = leaves.iter().filter(is_upstream).map(brief).collect();
    if !upstream.is_empty() {
        text.push_str(&format!("\n## Upstream first\n\n{upstream}"));
    }
    for (number, leaf) in (1..).zip(&leaves) {
        text += &format!("\n## {number}. {}{}\n\n{}\n", leaf.name, remarks(leaf), leaf.goal.text);
        text += &details(leaf);
    }
    if !plan.requirements.is_empty() {
        text.push_str("\n## Requirements\n\n");
    }
    for requirement in Requirement::numbered(&plan.requirements, 1) {
        let meeting = (1..).zip(&leaves).filter(|(_, leaf)| leaf.details.requirements.contains(&requirement.number));
        let steps = match &meeting.map(|(number, _): (u32, _)| number.to_string()).collect::<Vec<_>>()[..] {
            [] => "no step meets it".into(),
            [only] => format!("step {only}"),
            several => format!("steps {}", several.join(", ")),
        };
        text += &format!("- {requirement} ({steps})\n");
    }
    text
}

fn remarks(leaf: &FlatStep) -> String {
    let kind = match leaf.goal.intent {
        Intent::Fix | Intent::FixTests => "fix",
        Intent::Feature => "feature",
        Intent::Refactor => "refactoring",
        Intent::Test => "tests",
        Intent::Docs => "docs",
        Intent::Chore => "chore",
        Intent::Change | Intent::FollowUp => "change",
    };
    format!(" ({kind}{})", leaf.component.as_ref().map(|component| format!(" in {component}")).unwrap_or_default())
}

fn details(FlatStep { paths, checks, details, .. }: &FlatStep) -> String {
    let file = |path: &String| match details.reasons.get(path) {
        Some(why) => format!("{}: {}", code(path), headline(why, 300)),
        None => code(path),
    };
    let tests = details.tests.iter().map(|test| match &test.shows[..] {
        [] => code(&test.name),
        shows => format!("{} shows {}", code(&test.name), Requirement::labels(shows)),
    });
    let all = |texts: &[String]| texts.iter().map(|text| code(text)).collect();
    let lists: [(&str, Vec<String>); 5] = [
        ("Files", paths.iter().map(file).collect()),
        ("Tests that fail before and pass after", tests.collect()),
        ("Tests that it may change, if you approve", all(&details.accept_tests)),
        ("Run", all(&details.commands)),
        ("Must also pass", all(checks)),
    ];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    lists.fold(String::new(), |all, (label, items)| format!("{all}\n{label}:\n- {}\n", items.join("\n- ")))
}

fn code(text: &str) -> String {
    let ticks = backticks_around(text, 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", text.replace('\n', " "))
}
