//! A test may skip itself for want of a variable or a file that the user has and the sandbox withholds. The user's own
//! run has that test, so here it did not start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use protocol::text::words;
use workspace::{Fault, FaultKind, ProjectEnv, Tree};

use super::excuses::Unstarted;
use crate::results::{Outcome, Results, place};

/// A condition may stand this many lines before or after the word that skips.
const LINES_AROUND: usize = 2;

pub(crate) fn only_in_sandbox(project_env: &ProjectEnv, tree: &Tree, own: &Results) -> Vec<Unstarted> {
    let mut by_file: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for id in own.with(|outcome| outcome == Outcome::Skipped).filter(|id| tree.has(place(id))) {
        by_file.entry(place(id)).or_default().push(id.to_owned());
    }
    let paths: Vec<String> = by_file.keys().map(|path| (*path).to_owned()).collect();
    let texts = tree.texts(&paths).unwrap_or_default();
    let unstarted = by_file.into_values().zip(texts).filter_map(|(tests, text)| {
        let conditions = conditions(&text?);
        let fault = withheld_variable(project_env, &conditions).or_else(|| hidden_path(project_env, &conditions))?;
        Some(Unstarted { tests, fault })
    });
    unstarted.collect()
}

/// The lines around each skip, and those that define a name in them.
fn conditions(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let skips = lines.iter().enumerate().filter(|(_, line)| line.to_lowercase().contains("skip"));
    let around = |at: usize| &lines[at.saturating_sub(LINES_AROUND)..lines.len().min(at + LINES_AROUND + 1)];
    let near: Vec<&str> = skips.flat_map(|(at, _)| around(at)).copied().collect();
    let names: BTreeSet<&str> = near.iter().flat_map(|line| words(line)).collect();
    let defines_one = |line: &&str| {
        let name = line.split_once('=').and_then(|(target, _)| words(target).last());
        name.is_some_and(|name| names.contains(name))
    };
    lines.iter().copied().filter(defines_one).chain(near).collect::<Vec<_>>().join("\n")
}

fn withheld_variable(project_env: &ProjectEnv, conditions: &str) -> Option<Fault> {
    let name = words(conditions)
        .find(|name| sandbox::is_withheld(name, &project_env.machine.env, &project_env.machine.services))?;
    Some(Fault {
        kind: FaultKind::Withheld,
        cause: format!("they are skipped without {name}, which the sandbox withholds"),
        remedy: "Name it in `variables` under [services] in your config.toml, or unset it.".into(),
    })
}

fn hidden_path(project_env: &ProjectEnv, conditions: &str) -> Option<Fault> {
    let checkout = project_env.repo.root();
    let home = project_env.machine.env.expand("~");
    let places = |literal: &str| -> Vec<PathBuf> {
        let name = literal.trim_start_matches("../");
        if literal.starts_with(['/', '~']) {
            vec![project_env.machine.env.expand(literal)]
        } else if name.starts_with(char::is_alphanumeric) && !checkout.join(name).exists() {
            checkout.parent().into_iter().chain([home.as_path()]).map(|folder| folder.join(name)).collect()
        } else {
            Vec::new()
        }
    };
    let is_hidden = |path: &PathBuf| {
        let is_system = sandbox::is_system_path(path) && !path.starts_with(&home);
        let is_beside = checkout.parent().is_some_and(|folder| path.parent() == Some(folder));
        let is_shown = project_env.machine.services.paths.iter().any(|shown| path.starts_with(shown));
        let is_there_anyway = path.starts_with(checkout) || checkout.starts_with(path) || home.starts_with(path);
        path.exists() && (is_beside || !is_system) && !is_shown && !is_there_anyway && path != Path::new("/tmp")
    };
    // Only a condition that asks for a file can be about one.
    let asks_for_file =
        ["exists", "is_dir", "is_file", "isdir", "isfile", "Stat("].iter().any(|call| conditions.contains(call));
    let literals = conditions.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let path = literals.flat_map(places).find(is_hidden).filter(|_| asks_for_file && project_env.backend.mounts())?;
    Some(Fault {
        kind: FaultKind::Withheld,
        cause: format!("they are skipped without {}, which the sandbox hides", path.display()),
        remedy: "Name it in `paths` under [services] in your config.toml.".into(),
    })
}
