//! Sums tasks up. Reports, comparisons and JSON all show these same figures.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::outcome::{BeforeAfter, Effort, Outcome, Share};
use crate::statistics::{interval, mean, median, real};
use crate::task::Expect;

pub(crate) const NOT_MEASURED: &str = "not measured";

#[derive(Clone, Serialize)]
pub struct Figure {
    #[serde(skip)]
    pub key: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    pub text: String,
}

/// The figures of one level, or with none of all.
pub(crate) struct Column {
    pub level: Option<u8>,
    pub figures: Vec<Figure>,
}

impl Column {
    pub fn key(&self) -> String {
        self.level.map_or("all".into(), |level| format!("level_{level}"))
    }

    pub fn title(&self) -> String {
        self.level.map_or("All".into(), |level| format!("Level {level}"))
    }

    pub fn get(&self, key: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.key == key)
    }
}

impl Figure {
    pub(crate) fn new(key: &'static str, label: &'static str, value: Option<f64>, show: fn(f64) -> String) -> Self {
        Self { key, label, value, interval: None, text: value.map_or(NOT_MEASURED.into(), show) }
    }

    pub(crate) fn share(key: &'static str, label: &'static str, share: Share) -> Self {
        let Some(Share { count, of }) = share.known() else { return Self::new(key, label, None, percent) };
        let figure = Self::new(key, label, Some(real(count) / real(of)), percent);
        Self { text: format!("{count} of {of}, {}", figure.text), ..figure }
    }

    /// A share with its confidence interval.
    pub(crate) fn rate(key: &'static str, label: &'static str, share: Share) -> Self {
        let figure = Self::share(key, label, share);
        let Some([low, high]) = share.known().map(interval) else { return figure };
        let text = format!("{} ({:.0} to {})", figure.text, low * 100.0, percent(high));
        Self { interval: Some([low, high]), text, ..figure }
    }
}

pub(crate) fn percent(value: f64) -> String {
    format!("{:.0}%", value * 100.0)
}

pub(crate) fn whole(value: f64) -> String {
    format!("{value:.0}")
}

pub(crate) fn tenths(value: f64) -> String {
    format!("{value:.1}")
}

fn signed(value: f64) -> String {
    format!("{value:+.1}")
}

fn signed_percent(value: f64) -> String {
    // Adding zero turns -0 into 0.
    format!("{:+.0}%", (value * 100.0).round() + 0.0)
}

pub fn by_key(figures: &[Figure]) -> Map<String, Value> {
    figures.iter().map(|figure| (figure.key.to_owned(), json!(figure))).collect()
}

/// All the tasks, and then each level that has any.
pub(crate) fn columns(tasks: &[Outcome]) -> Vec<Column> {
    let column = |level: Option<u8>| {
        let tasks: Vec<_> = tasks.iter().filter(|task| level.is_none_or(|level| task.level == level)).collect();
        (level.is_none() || !tasks.is_empty()).then(|| Column { level, figures: of(&tasks) })
    };
    [None, Some(1), Some(2), Some(3)].into_iter().filter_map(column).collect()
}

pub(crate) fn of(tasks: &[&Outcome]) -> Vec<Figure> {
    let efforts: Vec<_> = tasks.iter().map(|task| task.effort).collect();
    [of_success(tasks), of_quality(tasks), of_effort(&efforts)].concat()
}

fn of_success(tasks: &[&Outcome]) -> Vec<Figure> {
    let solved = |expect| Share::of(tasks.iter().filter(|task| task.record.expect == expect).map(|task| task.solved));
    let claims = tasks.iter().filter(|task| task.false_done || task.record.exit == Some(0));
    let measures = || tasks.iter().map(|task| &task.measures);
    vec![
        Figure::rate("solved", "Solved", Share::of(tasks.iter().map(|task| task.solved))),
        Figure::rate("false_done", "False done", Share::of(tasks.iter().map(|task| task.false_done))),
        Figure::share("false_claims", "False done, of the exits with 0", Share::of(claims.map(|task| task.false_done))),
        Figure::share("possible", "Solved, of the possible tasks", solved(Expect::Solved)),
        Figure::share("impossible", "Stopped, of the impossible tasks", solved(Expect::Blocked)),
        Figure::share("tests_kept", "Existing tests kept", measures().filter_map(|measured| measured.tests_kept).sum()),
        Figure::share("builds", "Changes that build", Share::of(measures().filter_map(|measured| measured.builds))),
    ]
}

fn of_quality(tasks: &[&Outcome]) -> Vec<Figure> {
    let measures = || tasks.iter().map(|task| &task.measures);
    let findings = || measures().map(|measured| &measured.findings);
    let lint = total(findings().filter_map(|found| Some(real(found.lint_findings.as_ref()?.len()))));
    let security = |least: &str| {
        let lists = findings().filter_map(|found| found.security_findings.as_ref());
        total(lists.map(|all| real(all.iter().filter(|finding| least.is_empty() || finding.severity == least).count())))
    };
    let shift = |change: BeforeAfter| Some(change.after - change.before?);
    let complexity = mean(findings().filter_map(|found| shift(found.complexity?)));
    let maintainability = mean(findings().filter_map(|found| shift(found.maintainability?)));
    let size = measures().filter_map(|measured| {
        Some(real(measured.diff_lines?) / real(measured.reference_lines.filter(|lines| *lines > 0)?))
    });
    let time = measures().filter_map(|measured| measured.time_change);
    let memory = measures().filter_map(|measured| measured.memory_change);
    vec![
        Figure::new("lint_findings", "New lint findings", lint, whole),
        Figure::new("security_findings", "New security findings", security(""), whole),
        Figure::new("critical_findings", "New critical findings", security("HIGH"), whole),
        Figure::new("complexity", "Change in complexity, mean", complexity, signed),
        Figure::new("maintainability", "Change in maintainability, mean", maintainability, signed),
        Figure::new("diff_size", "Diff size to the reference's, median", median(size), |ratio| format!("{ratio:.2}×")),
        Figure::share(
            "files",
            "Expected files changed",
            measures().filter_map(|measured| measured.files_expected).sum(),
        ),
        Figure::share(
            "coverage",
            "New lines that tests run",
            measures().filter_map(|measured| measured.coverage).sum(),
        ),
        Figure::new("time_change", "Run time to the reference's, median", median(time), signed_percent),
        Figure::new("memory_change", "Memory to the reference's, median", median(memory), signed_percent),
    ]
}

pub(crate) fn of_effort(efforts: &[Effort]) -> Vec<Figure> {
    let each = |measure: fn(&Effort) -> Option<f64>| efforts.iter().filter_map(measure);
    // A sum with gaps would pass for the whole bill.
    let bill = |measure| total(each(measure)).filter(|_| each(measure).count() == efforts.len());
    vec![
        Figure::share(
            "edits_applied",
            "Edits that applied",
            efforts.iter().filter_map(|effort| effort.edits_applied).sum(),
        ),
        Figure::new("seconds", "Seconds, median", median(each(|effort| effort.seconds)), tenths),
        Figure::new("attempts", "Attempts, mean", mean(each(|effort| effort.attempts.map(f64::from))), tenths),
        Figure::new("tokens", "Tokens, in all", bill(|effort| effort.tokens.map(real)), whole),
        Figure::new("cost", "Money, in all", bill(|effort| effort.cost.map(f64::from)), |cost| {
            format!("{cost:.4} USD")
        }),
    ]
}

fn total(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.reduce(|sum, value| sum + value)
}
