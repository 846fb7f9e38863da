//! A plan in JSON.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use protocol::text::{headline, line_at, some_of};
use protocol::{Details, Plan, PlanStep, PlannedTest, StepKind};
use serde::Deserialize;

use super::{ReadError, goal_size_error, step_size_error};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    goal: Option<String>,
    spec: Option<String>,
    requirements: Option<Vec<String>>,
    upstream: Option<Vec<String>>,
    #[serde(borrow)]
    steps: Vec<Entry<'a>>,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

/// A name is borrowed from the text unless it has escapes, so its address gives its line.
#[derive(Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry<'a> {
    #[serde(borrow)]
    name: Name<'a>,
    goal: String,
    kind: Option<StepKind>,
    component: Option<String>,
    paths: Option<Vec<String>>,
    #[serde(borrow)]
    after: Option<Vec<Name<'a>>>,
    checks: Option<Vec<String>>,
    reasons: Option<BTreeMap<String, String>>,
    requirements: Option<Vec<u32>>,
    tests: Option<Vec<PlannedTest>>,
    commands: Option<Vec<String>>,
    accept_tests: Option<Vec<String>>,
    steps: Option<Vec<Entry<'a>>>,
}

struct Reader<'a> {
    text: &'a str,
    count: usize,
}

pub(super) fn read(text: &str) -> Result<Plan, ReadError> {
    let file: File<'_> = serde_json::from_str(text).map_err(|error| {
        let what = error.to_string();
        ReadError {
            line: error.line(),
            what: headline(what.rsplit_once(" at line ").map_or(&what, |(what, _)| what), 300),
        }
    })?;
    let goal = file.goal.unwrap_or_default().trim().to_owned();
    let requirements = file.requirements.unwrap_or_default();
    let upstream = file.upstream.unwrap_or_default();
    let too_much = goal_size_error(&goal).or(crate::spec::requirements_size_error(&requirements));
    if let Some(what) = too_much.or(file.steps.is_empty().then(|| "there are no steps".into())) {
        return Err(ReadError { line: 1, what });
    }
    let steps = Reader { text, count: 0 }.siblings(file.steps, 1)?;
    Ok(Plan { goal, spec: file.spec, requirements, upstream, steps })
}

impl Reader<'_> {
    fn error_at(&self, name: &str, what: String) -> ReadError {
        let escape = |unit| {
            char::from_u32(u32::from(unit)).filter(char::is_ascii).map_or(format!("\\u{unit:04x}"), String::from)
        };
        let escaped = || self.text.rfind(&format!("\"{}\"", name.encode_utf16().map(escape).collect::<String>()));
        let place = name.as_ptr().addr().checked_sub(self.text.as_ptr().addr()).filter(|at| *at < self.text.len());
        ReadError { line: line_at(self.text, place.or_else(escaped).unwrap_or_default()), what }
    }

    fn siblings(&mut self, entries: Vec<Entry<'_>>, depth: usize) -> Result<Vec<PlanStep>, ReadError> {
        let mut steps = Vec::new();
        let mut names = Vec::new();
        let mut afters = Vec::new();
        for entry in entries {
            let Entry { name: Name(name), goal, kind, component, paths, after, checks, steps: parts, .. } = entry;
            self.count += 1;
            let after = after.unwrap_or_default();
            let checks = checks.unwrap_or_default();
            let is_name = (1..=100).contains(&name.len())
                && name.chars().all(|character| character.is_alphanumeric() || "-_".contains(character));
            let errors = [
                step_size_error(self.count, depth, &goal),
                (!is_name)
                    .then(|| format!("the name {:?} must be 1 to 100 letters, digits, - or _", headline(&name, 60))),
                goal.trim().is_empty().then(|| format!("the goal of {name} is empty")),
                checks.iter().any(|check| check.trim().is_empty()).then(|| format!("a check of {name} is empty")),
            ];
            if let Some(what) = errors.into_iter().flatten().next() {
                return Err(self.error_at(&name, what));
            }
            steps.push(Some(PlanStep {
                name: name.to_string(),
                goal: goal.trim().to_owned(),
                kind,
                component,
                paths: paths.unwrap_or_default(),
                after: after.iter().map(|name| name.0.to_string()).collect(),
                checks,
                details: Details {
                    reasons: entry.reasons.unwrap_or_default(),
                    requirements: entry.requirements.unwrap_or_default(),
                    tests: entry.tests.unwrap_or_default(),
                    commands: entry.commands.unwrap_or_default(),
                    accept_tests: entry.accept_tests.unwrap_or_default(),
                },
                steps: self.siblings(parts.unwrap_or_default(), depth + 1)?,
            }));
            names.push(name);
            afters.push(after);
        }
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let afters: Vec<Vec<&str>> = afters.iter().map(|after| after.iter().map(|name| &*name.0).collect()).collect();
        Ok(self.order(&names, &afters)?.into_iter().filter_map(|at| steps[at].take()).collect())
    }

    /// Puts each sibling after those that it waits for, and otherwise keeps the written order.
    fn order(&self, names: &[&str], afters: &[Vec<&str>]) -> Result<Vec<usize>, ReadError> {
        let mut places = HashMap::new();
        if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| places.insert(**name, *at).is_some()) {
            return Err(self.error_at(name, format!("the name {name} is repeated")));
        }
        let mut followers = vec![Vec::new(); names.len()];
        for (at, name) in afters.iter().enumerate().flat_map(|(at, after)| after.iter().map(move |name| (at, name))) {
            let unknown =
                || format!("{} comes after {}, an unknown name among its siblings", names[at], headline(name, 100));
            followers[*places.get(name).ok_or_else(|| self.error_at(name, unknown()))?].push(at);
        }
        let mut unmet: Vec<usize> = afters.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = (0..names.len()).filter(|at| unmet[*at] == 0).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(at)) = ready.pop() {
            order.push(at);
            for &follower in &followers[at] {
                unmet[follower] -= 1;
                if unmet[follower] == 0 {
                    ready.push(Reverse(follower));
                }
            }
        }
        let Some(stuck) = unmet.iter().position(|count| *count > 0) else { return Ok(order) };
        // Whatever is stuck waits for something else that is, so that many moves end inside a cycle.
        let awaited = |at: &usize| afters[*at].iter().map(|name| places[name]).find(|other| unmet[*other] > 0);
        let moves: Vec<Option<usize>> = (0..names.len()).map(|at| awaited(&at)).collect();
        let mut walk = std::iter::successors(Some(stuck), |at| moves[*at]).skip(names.len());
        let first = walk.next().unwrap_or(stuck);
        let mut cycle: Vec<usize> = [first].into_iter().chain(walk.take_while(|at| *at != first)).collect();
        cycle.sort_unstable();
        let cycle: Vec<&str> = cycle.into_iter().map(|at| names[at]).collect();
        Err(self.error_at(cycle[0], format!("these steps wait for each other in a cycle: {}", some_of(&cycle, 8))))
    }
}
