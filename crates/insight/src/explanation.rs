//! The facts of `explain`, for a folder, a file or a symbol.

use std::collections::BTreeSet;

use components::Graph;
use index::{Index, Reference};
use protocol::Problem;
use protocol::text::{count, headline, some_of};
use syntax::Symbol;

use crate::calls::{callees, uses};
use crate::findings::{Fact, Findings};
use crate::overview::readme;

/// `target` is `PATH`, `PATH:SYMBOL`, `PATH:LINE` or `SYMBOL`, with the path from the top of the repository.
pub fn explanation(index: &Index, graph: &Graph, target: &str) -> Result<Findings, Problem> {
    let path = target.trim_start_matches("./").trim_end_matches('/');
    let prefix = if matches!(path, "" | ".") { String::new() } else { format!("{path}/") };
    let files: Vec<&str> = index
        .files()
        .iter()
        .map(|file| file.path.as_str())
        .filter(|file| *file == path || file.starts_with(&prefix))
        .collect();
    let (mut findings, place) = if files.is_empty() {
        let symbol = symbol(index, target)?;
        (of_symbol(index, &symbol), symbol.path)
    } else {
        (of_files(index, path, &prefix, &files), path.to_owned())
    };
    let component = graph.of(&place).into_iter().flat_map(|component| {
        let users: Vec<&str> = graph
            .components
            .iter()
            .filter(|user| user.depends_on.contains(&component.name))
            .map(|user| user.name.as_str())
            .collect();
        let own = format!(
            "in the component {}{}",
            component.name,
            if graph.components.len() == 1 { ", which is the whole project" } else { "" }
        );
        let lists = [("which depends on", some_of(&component.depends_on, 8)), ("which is used by", some_of(&users, 8))];
        [own]
            .into_iter()
            .chain(lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(how, list)| format!("{how} {list}")))
    });
    findings.add("Its place in the whole", component.map(Fact::new));
    Ok(findings)
}

fn symbol(index: &Index, target: &str) -> Result<Symbol, Problem> {
    let in_file = target
        .match_indices(':')
        .find_map(|(at, _)| Some((index.file(&target[..at])?, target[at..].trim_start_matches(':'))));
    let name = in_file.map_or(target, |(_, name)| name);
    let mut found = match (in_file, name.parse::<usize>()) {
        (Some((file, _)), Ok(line)) => Vec::from_iter(
            index
                .outline(&file.path)
                .into_iter()
                .rfind(|symbol| (symbol.first_line..=symbol.last_line).contains(&line)),
        ),
        _ => index.definitions(name),
    };
    let elsewhere: Vec<String> = found.iter().map(|symbol| format!("{}:{}", symbol.path, symbol.qualified)).collect();
    found.retain(|symbol| in_file.is_none_or(|(file, _)| symbol.path == file.path));
    if found.iter().any(|symbol| symbol.qualified == name) {
        found.retain(|symbol| symbol.qualified == name);
    }
    // Overloads share a name, and the last of them has the body.
    found.dedup_by(|later, first| {
        (&later.path, &later.qualified) == (&first.path, &first.qualified) && {
            first.clone_from(later);
            true
        }
    });
    let shown = headline(target, 200);
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => {
            let is_path = in_file.is_none() && target.contains(['/', ':']) && !target.contains("::");
            let wanted = if is_path { target.split(':').next().unwrap_or(target) } else { name };
            let mut near = if elsewhere.is_empty() { index.nearest(wanted) } else { elsewhere };
            if let Some((file, _)) = in_file.filter(|_| near.is_empty()) {
                near.push(file.path.clone());
                near.extend(
                    index.outline(&file.path).iter().map(|symbol| format!("{}:{}", symbol.path, symbol.qualified)),
                );
            }
            let remedy = if near.is_empty() {
                "`devagent search` finds code by its words.".into()
            } else {
                format!("The nearest: {}", some_of(&near, 5))
            };
            Err(Problem::usage(format!("there is no file or symbol {shown}")).with_remedy(remedy))
        }
        _ => {
            let all: Vec<String> = found.iter().map(|symbol| format!("{}:{}", symbol.path, symbol.qualified)).collect();
            Err(Problem::usage(format!("{shown} could be {} symbols", all.len()))
                .with_remedy(format!("Name one: {}", some_of(&all, 8))))
        }
    }
}

fn of_symbol(index: &Index, symbol: &Symbol) -> Findings {
    let Symbol { path, first_line: first, last_line: last, .. } = symbol;
    let excerpts = vec![(path.clone(), first.saturating_sub(3).max(1), *last)];
    let mut findings = Findings { subject: format!("{path}:{}", symbol.qualified), excerpts, ..Findings::default() };
    let size = Fact::new(format!("{} ({})", headline(&symbol.signature, 200), count(last - first + 1, "line")));
    findings.add("What it is", [Fact::of(symbol), size]);
    let is_member = |member: &&Symbol| {
        member.qualified.strip_prefix(&symbol.qualified).and_then(|rest| rest.strip_prefix('.')) == Some(&member.name)
    };
    findings.add("It defines", index.outline(path).iter().filter(is_member).map(Fact::of));
    findings.add_or(
        "It depends on",
        callees(index, path, &(*first..=*last)).iter().map(Fact::of),
        "nothing in the project that its calls show",
    );
    let is_test = |reference: &Reference| {
        index.file(&reference.path).is_some_and(|file| file.is_test)
            || reference.within.as_ref().is_some_and(|within| within.starts_with("tests."))
    };
    let (tests, users): (Vec<_>, Vec<_>) = uses(index, symbol).into_iter().partition(is_test);
    let fact = |reference: &Reference| {
        Fact::at(&reference.path, Some(reference.line), reference.within.as_deref().unwrap_or_default())
    };
    findings.add_or("It is used by, going by its name", users.iter().map(fact), "nothing outside the tests");
    let reaching = index.tests_reaching(&[path]).into_iter().filter(|file| tests.iter().all(|test| test.path != *file));
    let reaching = reaching.map(|file| Fact::at(&file, None, "reaches its file through imports"));
    findings.add_or("Its tests", tests.iter().map(fact).chain(reaching), "none reach it");
    findings
}

fn of_files(index: &Index, path: &str, prefix: &str, files: &[&str]) -> Findings {
    let lines = |file: &str| index.file(file).map_or(0, |known| known.lines);
    let mut findings = Findings { subject: path.to_owned(), ..Findings::default() };
    if files == [path] {
        findings.excerpts.push((path.to_owned(), 1, lines(path)));
        findings
            .add("What it is", opening_comment(index, path).into_iter().chain([Fact::new(count(lines(path), "line"))]));
        let mut outline = index.outline(path);
        outline.retain(|symbol| symbol.qualified == symbol.name);
        outline.sort_by_key(|symbol| symbol.kind == syntax::SymbolKind::Variable || symbol.name.starts_with('_'));
        findings.add("It defines", outline.iter().map(Fact::of));
    } else {
        let size =
            format!("{} in {}", count(files.iter().map(|file| lines(file)).sum(), "line"), count(files.len(), "file"));
        findings.add("What it is", readme(index, prefix).into_iter().chain([Fact::new(size)]));
        let mut largest = files.to_vec();
        largest.sort_by_key(|file| std::cmp::Reverse(lines(file)));
        findings.add(
            "It holds",
            largest.iter().map(|file| opening_comment(index, file).unwrap_or_else(|| Fact::at(file, None, ""))),
        );
    }
    let outside = |edges: &dyn Fn(&str) -> Vec<String>| {
        let all: BTreeSet<String> = files.iter().flat_map(|file| edges(file)).collect();
        let is_other = |other: &String| {
            files.binary_search(&other.as_str()).is_err() && index.file(other).is_some_and(|known| !known.is_test)
        };
        all.into_iter().filter(is_other).map(|other| Fact::at(&other, None, "")).collect::<Vec<_>>()
    };
    findings.add_or("It depends on", outside(&|file| index.imports(file)), "no other file of the project");
    findings.add_or("It is used by", outside(&|file| index.importers(file)), "nothing outside the tests");
    findings.add_or(
        "Its tests",
        index.tests_reaching(files).iter().map(|test| Fact::at(test, None, "")),
        "none reach it",
    );
    findings
}

/// The first line of the comment or docstring that a file of code opens with.
fn opening_comment(index: &Index, path: &str) -> Option<Fact> {
    let text = index.file(path)?.language.and_then(|_| index.text(path))?;
    let mut lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with("#!"));
    let (number, first) = lines
        .next()
        .filter(|(_, line)| ["//", "/*", "# ", "\"\"\"", "'''"].iter().any(|mark| line.starts_with(mark)))?;
    let bare = |line: &str| line.trim_matches(|character: char| "/*!#\"' ".contains(character)).to_owned();
    let (number, words) = if bare(first).is_empty() { lines.next()? } else { (number, first) };
    Some(Fact::at(path, Some(number), bare(words)))
}
