//! Results as a page for people.

mod compare;
mod document;
mod html;
mod targets;

use protocol::text::{count, some_of};

pub use self::compare::{Comparison, compare};
use self::document::Block;
pub use self::document::Document;
pub use self::targets::Target;
use crate::figures::{self, Column, Figure};
use crate::outcome::Outcome;
use crate::results::Results;
use crate::review::{CRITERIA, Reviews};

const MEANING: &str = "False done is an exit with 0 on a task that the hidden tests show is not solved. In brackets, and \
                       as a line across each bar, are 95% confidence intervals.";

pub struct Report {
    pub document: Document,
    pub targets: Vec<Target>,
}

pub fn report(results: &Results, reviews: &Reviews, satisfaction: Option<Figure>) -> Report {
    let columns = figures::columns(&results.tasks);
    let people = Column { level: None, figures: [reviews.figure()].into_iter().chain(satisfaction).collect() };
    let targets = targets::judge(&columns, &people);
    let mut blocks = preface(results, &columns);
    for (title, key) in [("Solved", "solved"), ("False done", "false_done")] {
        let bars = columns.iter().filter_map(|column| Some((column.title(), column.get(key)?.clone())));
        blocks.push(Block::Chart(title, bars.collect()));
    }
    let mark = |met: Option<bool>| met.map_or(figures::NOT_MEASURED, |met| if met { "met" } else { "not met" });
    let rows = targets.iter().map(|target| row([target.stage, target.target, &target.found, mark(target.met)]));
    let targets_table = [row(["Stage", "Target", "Found", "Result"])].into_iter().chain(rows).collect();
    blocks.extend([Block::Text(MEANING.into()), Block::Heading("Targets".into()), Block::Table(targets_table)]);
    blocks.extend([Block::Heading("Measures".into()), by_level(&columns), Block::Heading("Reviews".into())]);
    blocks.extend(of_reviews(reviews).blocks);
    blocks.push(Block::Heading("Tasks".into()));
    blocks.extend(results.tasks.iter().map(section));
    Report { document: Document { title: title(results), blocks }, targets }
}

/// The summary that is printed at the end of a run.
pub fn summary(results: &Results) -> Document {
    let columns = figures::columns(&results.tasks);
    let blocks = [by_level(&columns)].into_iter().chain(preface(results, &columns)).collect();
    Document { title: title(results), blocks }
}

pub fn of_reviews(reviews: &Reviews) -> Document {
    let score = |value: Option<f64>| value.map_or(figures::NOT_MEASURED.into(), |value| format!("{value:.2}"));
    let rows = CRITERIA.iter().zip(&reviews.criteria);
    let rows =
        rows.map(|(name, value)| row([name, &score(value.agent), &score(value.reference), &score(value.agreement)]));
    let text = format!(
        "{}. Of the agent's patches, {} of {} have two ratings or more, and only such patches count. Agreement is \
         Krippendorff's alpha: 1 is full, and 0 is chance.",
        count(reviews.reviewers.len(), "reviewer"),
        reviews.rated.count,
        reviews.rated.of,
    );
    let table = [row(["From 1 to 5", "Agent", "Reference", "Agreement"])].into_iter().chain(rows).collect();
    Document { title: "Blind reviews".into(), blocks: vec![Block::Text(text), Block::Table(table)] }
}

/// Figures, and after them what is counted by name.
pub fn of_figures(title: String, figures: &[Figure], heading: &str, counts: &[(String, usize)]) -> Document {
    let mut blocks = vec![list(figures.iter())];
    if !counts.is_empty() {
        let rows = counts.iter().map(|(name, times)| row([name, &times.to_string()]));
        blocks.push(Block::Table([row([heading, "Times"])].into_iter().chain(rows).collect()));
    }
    Document { title, blocks }
}

pub fn standing(task: &Outcome) -> &'static str {
    match task {
        Outcome { solved: true, .. } => "solved",
        Outcome { false_done: true, .. } => "false done",
        Outcome { .. } => "unsolved",
    }
}

fn title(results: &Results) -> String {
    format!("{}, on {}", results.agent, count(results.tasks.len(), "task"))
}

fn preface(results: &Results, columns: &[Column]) -> Vec<Block> {
    let text =
        |key| columns.first().and_then(|column| column.get(key)).map_or(figures::NOT_MEASURED, |figure| &figure.text);
    let mut blocks = vec![Block::Text(format!("False done: {}. Solved: {}.", text("false_done"), text("solved")))];
    if !results.ungraded.is_empty() {
        let names: Vec<_> = results.ungraded.iter().map(|task| format!("{} ({})", task.id, task.reason)).collect();
        let number = count(names.len(), "task");
        let names = some_of(&names, 5);
        blocks.push(Block::Text(format!("Incomplete: the figures leave out {number} with no grade: {names}.")));
    }
    let agent = &results.agent;
    if !agent.command.is_empty() {
        blocks.push(Block::Text(format!("Run for up to {} s a task, as: {}", agent.timeout_seconds, agent.command)));
    }
    blocks
}

fn by_level(columns: &[Column]) -> Block {
    // With only one level, the column for all tasks would repeat it.
    let columns = if columns.len() == 2 { &columns[1..] } else { columns };
    let head = ["Measure".into()].into_iter().chain(columns.iter().map(Column::title)).collect();
    let of_measure = |(at, figure): (usize, &Figure)| {
        [figure.label.into()].into_iter().chain(columns.iter().map(|column| column.figures[at].text.clone())).collect()
    };
    let rows = columns.iter().take(1).flat_map(|column| column.figures.iter().enumerate().map(of_measure));
    Block::Table([head].into_iter().chain(rows).collect())
}

fn section(task: &Outcome) -> Block {
    let record = &task.record;
    let findings = &task.measures.findings;
    let exit = record.exit.map(|status| format!("Exit status {status}."));
    let reason = record.reason.as_ref().map(|reason| format!("Not solved: {reason}."));
    let mut blocks: Vec<_> = [exit, reason].into_iter().flatten().map(Block::Text).collect();
    let output = |title, text: &str| (!text.trim().is_empty()).then(|| Block::Output(title, text.into()));
    blocks.extend(output("The request", &record.description));
    blocks.push(match record.diff.is_empty() {
        true => Block::Text("There is no diff.".into()),
        false => Block::Diff(record.diff.clone()),
    });
    let mut own = figures::of(&[task]);
    own.drain(..own.iter().position(|figure| figure.key == "tests_kept").unwrap_or(0));
    // One task has no mean or median.
    for figure in &mut own {
        figure.label = figure.label.split(", ").next().unwrap_or_default();
    }
    blocks.push(list(own.iter()));
    let security = findings
        .security_findings
        .iter()
        .flatten()
        .map(|finding| format!("{} ({})", finding.finding, finding.severity));
    let found: Vec<_> = security.chain(findings.lint_findings.iter().flatten().cloned()).collect();
    blocks.extend(output("New findings", &found.join("\n")));
    blocks.extend(output("The tests printed", &record.test_output));
    blocks.extend(output("The agent printed", &record.agent_output));
    Block::Section(format!("{}, Level {}: {}", task.id, task.level, standing(task)), blocks)
}

fn list<'a>(figures: impl Iterator<Item = &'a Figure>) -> Block {
    Block::Table(
        [row(["Measure", "Found"])]
            .into_iter()
            .chain(figures.map(|figure| row([figure.label, &figure.text])))
            .collect(),
    )
}

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}
