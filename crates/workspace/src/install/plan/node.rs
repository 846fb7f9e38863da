//! Installs a JavaScript project with its own manager.

use std::collections::BTreeSet;

use protocol::text::shell_word;

use super::{InstallPlan, Lock};
use crate::commands::in_folder_of;
use crate::node::{self, Manager, Program};
use crate::paths::{folder, normalised};
use crate::project_env::ProjectEnv;
use crate::projects::node::{LIFECYCLE, has_lock, manifests};
use crate::tree::Tree;

/// Where a layer keeps a manager that the machine lacks.
const OWN_MANAGER: &str = "node_modules/.manager";

pub(super) fn plan(project_env: &ProjectEnv, top: &str, tree: &Tree, lock: Lock) -> InstallPlan {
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
    let is_there = manager.is_usable(&project_env.tools);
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
            // Yarn's global cache is in the home folder, which ends with the sandbox.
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
    InstallPlan {
        command: in_folder_of(top, &run_by(&shown)),
        program,
        script,
        folders,
        exports,
        ..InstallPlan::default()
    }
}

/// A script that runs the project's own install scripts again, so that what they write is made from this tree.
pub(crate) fn regenerate(tree: &Tree, top: &str) -> String {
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
pub(crate) fn recopy(tree: &Tree, top: &str) -> String {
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
