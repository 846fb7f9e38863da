//! The coverage of the changed lines, from a run of its own, so that measuring cannot sway a result.

use std::collections::{BTreeMap, HashMap};

use protocol::text::some_of;
use protocol::{Coverage, Failure, FailureKind, Judgement};
use syntax::Language;
use workspace::Tree;
use workspace::commands::folder_of;
use workspace::paths::normalised;

use super::ChangedCode;
use crate::change::Change;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::runner::Request;

/// A Go block that claims more lines than this is damage.
const LONGEST_BLOCK: usize = 100_000;

/// Whether each line ran, by file and line number. Lines that cannot run are absent.
type Hits = HashMap<String, BTreeMap<usize, bool>>;

/// Measures the changed lines with the project's own tool.
pub(crate) async fn cover(
    executor: &CheckExecutor,
    checks: &[Check],
    change: &Change,
    code: &[ChangedCode],
    minimum: Option<u8>,
    judgement: &mut Judgement,
) -> Result<()> {
    let mut hits = Hits::new();
    let mut unmeasured = Vec::new();
    for check in checks {
        let abilities = check.runner.abilities();
        let folder = folder_of(&check.command);
        let supports = |file: &ChangedCode| {
            Language::of(&file.path).is_some_and(|language| abilities.languages.contains(&language))
        };
        let writes_its_own = check.command.contains("DEVAGENT_LCOV");
        if writes_its_own || (abilities.coverage.is_some() && code.iter().any(supports)) {
            let request = Request { coverage: true, ..Request::default() };
            let mut bench = executor.benches.for_check(&change.tree.id, check).await?;
            let report = executor.run_on(&mut bench, &change.tree.id, check, request).await?.1.unwrap_or_default();
            let top = format!("{}/", bench.workdir().display());
            let before = hits.len();
            read(&String::from_utf8_lossy(&report), &mut hits, |path| resolve(&change.tree, &top, &folder, path));
            if hits.len() == before {
                unmeasured.extend(abilities.coverage);
            }
        }
    }
    if hits.is_empty() || !unmeasured.is_empty() {
        let needs = unmeasured.first().unwrap_or(&"a check that writes LCOV to $DEVAGENT_LCOV");
        let why = format!("coverage was not measured: it needs {needs}");
        if minimum.is_some() {
            judgement.unverified = Some(why);
        } else {
            judgement.notes.push(why);
        }
        return Ok(());
    }
    let coverage = of_changed_lines(code, &hits);
    if let Some(minimum) = minimum.filter(|least| coverage.percent() < usize::from(*least)) {
        let facts =
            format!("{}% ran, and {minimum}% must. Not run: {}", coverage.percent(), some_of(&coverage.missed, 30));
        judgement.failures.push(Failure::new(FailureKind::LowCoverage, "", facts));
    }
    judgement.coverage = Some(coverage);
    Ok(())
}

fn of_changed_lines(code: &[ChangedCode], hits: &Hits) -> Coverage {
    let mut coverage = Coverage::default();
    let is_measured = |file: &&ChangedCode| hits.keys().any(|path| Language::of(path) == Language::of(&file.path));
    for file in code.iter().filter(is_measured) {
        // No test even loaded a file that the report lacks.
        let ran = |line: usize| match hits.get(&file.path) {
            Some(lines) => lines.get(&line).copied(),
            None => file.new[line - 1].trim_start().starts_with(char::is_alphabetic).then_some(false),
        };
        let lines = file.hunks.iter().flat_map(|[_, new]| new.start + 1..=new.end);
        let lines: Vec<(usize, bool)> = lines.filter_map(|line| Some((line, ran(line)?))).collect();
        add_lines(&mut coverage, &file.path, &lines);
    }
    coverage
}

/// Counts a file's lines, each of which comes with whether it ran. They must be in order.
pub(crate) fn add_lines(coverage: &mut Coverage, path: &str, lines: &[(usize, bool)]) {
    coverage.lines += lines.len();
    coverage.covered += lines.iter().filter(|(_, ran)| *ran).count();
    for run in lines.chunk_by(|one, next| one.1 == next.1 && one.0 + 1 == next.0).filter(|run| !run[0].1) {
        let last = if run.len() > 1 { format!("-{}", run[run.len() - 1].0) } else { String::new() };
        coverage.missed.push(format!("{path}:{}{last}", run[0].0));
    }
}

/// Reads LCOV, or a Go profile.
fn read(report: &str, hits: &mut Hits, resolve: impl Fn(&str) -> Option<String>) {
    let mut mark = |path: &str, lines: std::ops::RangeInclusive<usize>, count: &str| {
        let file = hits.entry(path.to_owned()).or_default();
        lines.take(LONGEST_BLOCK).for_each(|line| *file.entry(line).or_default() |= count != "0");
    };
    let number = |text: &str| text.split('.').next()?.parse::<usize>().ok();
    let mut current = None;
    for line in report.lines() {
        if let Some(path) = line.strip_prefix("SF:") {
            current = resolve(path);
        } else if let Some(fields) = line.strip_prefix("DA:") {
            let mut fields = fields.split(',');
            if let (Some(path), Some(line), Some(count)) = (&current, fields.next().and_then(number), fields.next()) {
                mark(path, line..=line, count);
            }
        } else if let Some((path, block)) = line.rsplit_once(".go:")
            && let [first, last, _, count] = block.split([',', ' ']).collect::<Vec<_>>()[..]
            && let (Some(path), Some(first), Some(last)) = (resolve(&format!("{path}.go")), number(first), number(last))
        {
            mark(&path, first..=last, count);
        }
    }
}

/// Go names a file by its module, and the others by their working folder or in full.
fn resolve(tree: &Tree, top: &str, folder: &str, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return path.strip_prefix(top).filter(|path| tree.has(path)).map(str::to_owned);
    }
    let ends =
        path.match_indices('/').map(|(at, _)| &path[at + 1..]).filter(|_| Language::of(path) == Some(Language::Go));
    let mut near = std::iter::once(path).chain(ends).map(|end| normalised(&format!("{folder}{end}")));
    near.find(|path| tree.has(path)).or_else(|| tree.find(path).map(str::to_owned))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str =
        "SF:a.py\nDA:1,3\nDA:2,0\nend_of_record\nSF:a.py\nDA:1,0\nmode: set\nb.go:3.2,4.10 1 0\nb.go:4.10,4.20 1 1\n";

    #[test]
    fn a_line_ran_if_any_part_of_the_report_says_so() {
        let mut hits = Hits::new();
        read(REPORT, &mut hits, |path| Some(path.to_owned()));
        assert_eq!(hits["a.py"], [(1, true), (2, false)].into());
        assert_eq!(hits["b.go"], [(3, false), (4, true)].into());
    }

    #[test]
    fn a_damaged_report_names_only_known_files_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut report = REPORT.to_owned();
            let mut hits = Hits::new();
            report.insert_str(random.usize(..report.len()), random.choice(["9", ",", ":", "\n", "é", "-"]).unwrap());
            read(&report, &mut hits, |path| matches!(path, "a.py" | "b.go").then(|| path.to_owned()));
            assert!(hits.len() <= 2 && hits.values().all(|lines| lines.len() < 100));
        }
    }
}
