//! Finds a tree's JavaScript projects, and installs each with its own manager.

use std::collections::BTreeSet;

use protocol::text::shell_word;

use super::plan::{Lock, Plan};
use super::project::{Ecosystem, is_member, strings};
use crate::check::in_folder_of;
use crate::node::{self, Manager, Program};
use crate::site::ProjectEnv;
use crate::tree::{Tree, folder, in_sample_folder, normalised};

/// Where a layer keeps a manager that the machine lacks.
const OWN_MANAGER: &str = "node_modules/.manager";
/// The scripts of a project that its install runs, in that order.
const LIFECYCLE: [&str; 3] = ["install", "postinstall", "prepare"];

/// The outermost packages, and those within them that no workspace takes in and that have a lock file or tests.
pub(super) fn tops(tree: &Tree) -> BTreeSet<&str> {
    let mut folders: Vec<&str> =
        tree.named("package.json").filter(|path| !in_sample_folder(path)).map(folder).collect();
    folders.sort_by_key(|folder| folder.len());
    let mut tops: Vec<(&str, Vec<String>)> = Vec::new();
    for folder in folders {
        let mut above =
            tops.iter().filter_map(|(top, patterns)| Some((folder.strip_prefix(top)?, patterns))).peekable();
        let is_outermost = above.peek().is_none();
        if above.any(|(below, patterns)| is_member(patterns, below)) {
            continue;
        }
        let has_tests = || node::manifest(tree, &format!("{folder}package.json"))["scripts"]["test"].is_string();
        if is_outermost || has_lock(tree, folder) || has_tests() {
            tops.push((folder, workspace(tree, folder)));
        }
    }
    tops.into_iter().map(|(top, _)| top).collect()
}

fn has_lock(tree: &Tree, top: &str) -> bool {
    Ecosystem::Node.locks().iter().any(|lock| tree.has(&format!("{top}{lock}")))
}

fn workspace(tree: &Tree, top: &str) -> Vec<String> {
    let manifest = node::manifest(tree, &format!("{top}package.json"));
    let pnpm = tree.text(&format!("{top}pnpm-workspace.yaml")).ok().flatten().unwrap_or_default();
    let pnpm: serde_json::Value = serde_yaml_ng::from_str(&pnpm).unwrap_or_default();
    [&manifest["workspaces"], &manifest["workspaces"]["packages"], &pnpm["packages"]].map(strings).concat()
}

/// The project's own `package.json`, and those of its workspace.
pub(super) fn manifests(tree: &Tree, top: &str) -> Vec<String> {
    let patterns = workspace(tree, top);
    let is_own = |below: &str| below.is_empty() || (is_member(&patterns, below) && !in_sample_folder(below));
    let own = tree.named("package.json").filter(|path| folder(path).strip_prefix(top).is_some_and(is_own));
    own.map(str::to_owned).collect()
}

/// Whether its install runs a script of its own, which may write files that the tests need.
pub(super) fn has_lifecycle_script(tree: &Tree, top: &str) -> bool {
    let manifest = node::manifest(tree, &format!("{top}package.json"));
    LIFECYCLE.iter().any(|name| manifest["scripts"][name].is_string())
}

pub(super) fn plan(site: &ProjectEnv, top: &str, tree: &Tree, lock: Lock) -> Plan {
    let manager = Manager::of(tree, top);
    let name = manager.program.name();
    let has_lock = has_lock(tree, top);
    let is_frozen = has_lock && lock == Lock::Frozen;
    // Where a manager has no way to leave a lock file that is behind its manifest alone, the second command goes on.
    let attempts: &[&str] = match (manager.program, is_frozen) {
        (Program::Npm, _) if !has_lock => &["install --no-package-lock"],
        (Program::Npm | Program::Bun, true) => &["install --no-save"],
        (Program::Npm | Program::Yarn | Program::Bun, false) => &["install"],
        (Program::Pnpm, true) => &["install --frozen-lockfile", "install --no-frozen-lockfile"],
        (Program::Pnpm, false) => &["install --no-frozen-lockfile"],
        (Program::Yarn, true) => &["install --pure-lockfile"],
        (Program::Berry, true) => &["install --immutable", "install --no-immutable"],
        (Program::Berry, false) => &["install --no-immutable"],
    };
    let run_by = |program: &str| {
        attempts.iter().map(|arguments| format!("{program} {arguments}")).collect::<Vec<_>>().join(" || ")
    };
    let is_there = manager.is_usable(site);
    let package = shell_word(&manager.package()).into_owned();
    let shown = if is_there { name.to_owned() } else { format!("npx --yes --package {package} {name}") };

    let mut folders: Vec<String> =
        manifests(tree, top).iter().map(|path| format!("{}node_modules", folder(path))).collect();
    let mut exports = String::new();
    let mut script = String::new();
    match manager.program {
        Program::Pnpm => {
            script += "store=${TMPDIR:-/tmp}/pnpm; export npm_config_store_dir=$store pnpm_config_store_dir=$store\n";
        }
        Program::Berry => {
            // Its global cache is in the home folder, which ends with the sandbox.
            exports += "export YARN_ENABLE_GLOBAL_CACHE=false; ";
            let is_free = |path: &String| tree.under(&format!("{path}/")).next().is_none();
            let whole = format!("{top}.yarn");
            let parts = ["cache", "unplugged"].map(|part| format!("{whole}/{part}"));
            folders.extend(if is_free(&whole) { vec![whole] } else { parts.into_iter().filter(is_free).collect() });
        }
        Program::Npm | Program::Yarn | Program::Bun => {}
    }
    script += &format!("{exports}cd {} || exit\n", shell_word(&format!("./{top}")));
    if manager.program == Program::Npm {
        script += &run_by(name);
    } else {
        // A manager says which version it is only outside a project that pins another.
        let version = shell_word(manager.version.as_deref().unwrap_or_default()).into_owned();
        let fits = match (is_there, &manager.version) {
            (false, _) => "false".to_owned(),
            (true, None) => "true".to_owned(),
            (true, Some(_)) => format!("case $(cd / && {name} --version). in {version}.*) true;; *) false;; esac"),
        };
        script += &format!(
            "fetched=\n\
             if ! {fits}; then\n\
               fetched=$(mktemp -d); [ ! -f .npmrc ] || cp .npmrc \"$fetched\"\n\
               (cd \"$fetched\" && npm install --no-audit --no-fund --ignore-scripts=false --prefix . {package}) || exit\n\
               export PATH=\"$fetched/node_modules/.bin:$PATH\"\n\
             fi\n\
             {} || exit\n\
             [ -z \"$fetched\" ] || {{ mkdir -p {OWN_MANAGER} && mv \"$fetched/node_modules\" {OWN_MANAGER}; }}",
            run_by(name)
        );
        let programs = format!("{top}{OWN_MANAGER}/node_modules/.bin");
        exports += &format!("export PATH=\"$PWD\"/{}:\"$PATH\"; ", shell_word(&programs));
    }
    let program = if is_there { name } else { "npm" };
    Plan { command: in_folder_of(top, &run_by(&shown)), program, script, folders, exports, ..Plan::default() }
}

/// A script that runs the project's own install scripts again, so that what they write is made from this tree.
pub(super) fn regenerate(tree: &Tree, top: &str) -> String {
    let program = Manager::of(tree, top).program.name();
    let mut commands = Vec::new();
    for path in manifests(tree, top) {
        let manifest = node::manifest(tree, &path);
        let names = LIFECYCLE.iter().filter(|name| manifest["scripts"][**name].is_string());
        commands.extend(names.map(|name| format!("({})", in_folder_of(&path, &format!("{program} run {name}")))));
    }
    commands.join(" && ")
}

/// A script that brings up to date the copies which pnpm, yarn and bun make of `file:` packages in the repository.
pub(super) fn recopy(tree: &Tree, top: &str) -> String {
    let mut script = String::new();
    for path in manifests(tree, top) {
        let manifest = node::manifest(tree, &path);
        for (name, range) in node::dependencies(&manifest) {
            let Some(relative) = range.as_str().and_then(|range| range.strip_prefix("file:")) else { continue };
            let source = normalised(&format!("{}{relative}", folder(&path)));
            if source.is_empty() || name.contains("..") || !tree.has(&format!("{source}/package.json")) {
                continue;
            }
            for above in BTreeSet::from([folder(&path), top]) {
                script += &format!(
                    "source={}; copy={}\n\
                     if [ -d \"$copy\" ] && [ ! \"$copy\" -ef \"$source\" ]; then\n\
                       find \"$copy/\" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {{}} +\n\
                       tar -C \"$source\" --exclude node_modules -cf - . | tar -C \"$copy/\" -xf -\n\
                     fi\n",
                    shell_word(&format!("./{source}")),
                    shell_word(&format!("./{above}node_modules/{name}"))
                );
            }
        }
    }
    script
}
