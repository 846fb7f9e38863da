//! Runs a project's own installer, with the network on, in a sandbox of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::text::clip;
use repo::edit::Files;
use sandbox::{Command, End, Layout, LockedRegistry, Output, Services};

use super::Installation;
use super::plan::{INDEX_IS_DOWN, INDEX_REFUSES, InstallPlan, Lock, names_withheld, recopy, regenerate};
use crate::commands::in_folder_of;
use crate::error::{Result, WorkspaceError};
use crate::fault::{self, Fault, FaultKind};
use crate::layers::{Layer, generated};
use crate::paths::{children, file_name};
use crate::project_env::ProjectEnv;
use crate::projects::{Ecosystem, Project};
use crate::python::USUAL_VENV;
use crate::tree::Tree;
use crate::workbench::Workbench;

const LONGEST: Duration = Duration::from_mins(20);
/// What installers print when a registry wants a login.
const REFUSALS: &str = "E401,E403,FETCH_401,FETCH_403,401 Unauthorized,403 Forbidden,got 401,got 403,HTTP error 401,\
                        HTTP error 403,User for ,no token found,Invalid authentication,Authentication is required,\
                        status code 401,status code: 401,status: 401,URL required authentication";

/// The layer that this makes is not in the store yet.
pub(super) async fn install(
    beside: &Workbench,
    project: &Project,
    tree: &Tree,
    plan: &InstallPlan,
    lock: Lock,
) -> Result<Installation> {
    let project_env = &beside.project_env;
    if !project_env.tools.has(plan.program) {
        let cause = format!("`{}` cannot run, because {} is not installed", plan.command, plan.program);
        return Err(Fault::new(cause, format!("Install {}, and try again.", plan.program)).into());
    }
    (project_env.machine.on_slow_work)(&format!("installing packages: {}", plan.command));
    let scratch = beside.folder.join("install");
    sandbox::remove_tree(&scratch)?;
    let mut bench = Workbench::open(project_env, &scratch)?;
    bench.without_layers();
    bench.switch(&tree.id).await?;
    let mut layer = Layer {
        folder: scratch.join("layer"),
        project: project.clone(),
        command: plan.command.clone(),
        places: if project_env.backend.mounts() { caches(project_env, project.ecosystem) } else { Vec::new() },
        python_path: None,
        locks: Vec::new(),
        exports: plan.exports.clone(),
        generated: Vec::new(),
        tree: project_env.repo.tree_of(&tree.id)?.as_str().to_owned(),
        regenerate: String::new(),
        recopy: String::new(),
    };
    fs_err::create_dir_all(&layer.folder)?;

    let layout = layout(project_env, &bench.layout, &layer, plan);
    let locked = LockedRegistry::all(&layout, &project_env.machine.env, project_env.backend.confines());
    if let Some(registry) = locked.iter().find(|registry| registry.pip_would_skip && plan.uses_pip) {
        let risk = "Without it, pip could take a package of the same name from another index.";
        return Err(lacks_login(&plan.command, Some(registry), risk));
    }
    copy_npm_settings(&layout)?;
    if let Some((seed, first)) = plan.seed.as_ref().zip(plan.folders.first()) {
        project_env.backend.copy_in(&layout, seed, Path::new(first))?;
    }
    let mut known = generated::untracked(bench.path(), tree)?;
    known.extend(layout.ignored.iter().map(|path| path.to_string_lossy().into_owned()));
    let command = Command { timeout: LONGEST, ..Command::new(&plan.script) };
    let output = Box::pin(bench.run_alone(layout.clone(), command)).await?;
    if output.end != End::Exited(0) {
        return failure(plan, &output, &locked).map(|output| Installation::Failed { output });
    }

    if lock == Lock::Updated {
        layer.locks = changed_locks(bench.path(), project, tree)?;
    }
    let mut folders = plan.folders.clone();
    folders.extend(keep_generated(&mut layer, bench.path(), tree, &known, &plan.folders)?);
    for folder in folders.iter().filter(|folder| bench.path().join(folder).is_dir()) {
        if folder == USUAL_VENV && !layout.checkout.join(folder).exists() {
            let python = children(&bench.path().join(folder).join("lib")).pop();
            layer.python_path =
                python.and_then(|path| Some(format!("{folder}/lib/{}/site-packages", path.file_name()?.display())));
        }
        project_env.backend.take_out(&layout, Path::new(folder), &layer.folder.join(layer.places.len().to_string()))?;
        layer.places.push(layout.checkout.join(folder));
    }
    add_refreshing_scripts(&mut layer, tree);
    Ok(Installation::Done(Box::new(layer)))
}

fn layout(project_env: &ProjectEnv, usual: &Layout, layer: &Layer, plan: &InstallPlan) -> Layout {
    // What is installed may run anything, so it gets none of the user's files and services.
    let Services { variables, paths, .. } = project_env.machine.services.clone();
    let services = Services { variables, paths, ..Services::default() };
    let mut layout = Layout { network: true, downloads: layer.substitutes().collect(), services, ..usual.clone() };
    layout.ignored.retain(|path| {
        let path = path.to_string_lossy();
        !generated::describes_install(&path) && !plan.folders.iter().any(|folder| overlap(folder, &path))
    });
    layout
}

fn overlap(one: &str, other: &str) -> bool {
    Path::new(one).starts_with(other) || Path::new(other).starts_with(one)
}

/// What the installer printed, if the fault is the manifests'. If it is the machine's, an error.
fn failure(plan: &InstallPlan, output: &Output, locked: &[LockedRegistry]) -> Result<String> {
    let text = format!("{}\n[{}]", output.text.trim_end(), output.end);
    let registry = locked.iter().find(|registry| text.contains(&registry.host));
    let is_offline = output.end == End::Exited(INDEX_IS_DOWN) || fault::is_offline(&text);
    let is_refused = output.end == End::Exited(INDEX_REFUSES)
        || names_withheld(&text)
        || REFUSALS.split(',').any(|refusal| text.contains(refusal));
    if is_refused || registry.is_some_and(|registry| registry.is_withheld() || !is_offline) {
        return Err(lacks_login(&plan.command, registry, &format!("It said:\n{}", clip(&text, 1000))));
    }
    if is_offline { Err(offline(&plan.command, &text)) } else { Ok(text) }
}

/// A project that does without a lock file is not given one, unless its toolchain would write one anyway.
fn changed_locks(worktree: &Path, project: &Project, tree: &Tree) -> Result<Vec<(String, String)>> {
    let files = Files::open(worktree).map_err(std::io::Error::other)?;
    let mut locks = Vec::new();
    for path in project.lock_paths(tree) {
        let old = tree.text(&path)?;
        let Ok(new) = files.read(&path) else { continue };
        if old.map_or(project.ecosystem.has_one_cache(), |old| old != new) {
            locks.push((path, new));
        }
    }
    Ok(locks)
}

/// Keeps what the install wrote beside its `folders`, and gives the further folders of packages among it.
fn keep_generated(
    layer: &mut Layer,
    worktree: &Path,
    tree: &Tree,
    known: &[String],
    folders: &[String],
) -> Result<Vec<String>> {
    let ecosystem = layer.project.ecosystem;
    let mut more_folders = Vec::new();
    if !matches!(ecosystem, Ecosystem::Python | Ecosystem::Node | Ecosystem::Php) {
        return Ok(more_folders);
    }
    for path in generated::untracked(worktree, tree)? {
        let name = file_name(&path);
        let is_known = known.iter().chain(folders).any(|other| overlap(other, &path));
        // setuptools leaves a copy of the sources there.
        let is_copy = ecosystem == Ecosystem::Python && worktree.join(&path).join("lib").is_dir() && name == "build";
        if is_known || is_copy || ecosystem.locks().contains(&name) {
            continue;
        }
        if name == "node_modules" && !worktree.join(&path).is_symlink() {
            more_folders.push(path);
        } else if !generated::would_go_stale(worktree, tree, &path) {
            layer.keep_generated(worktree, &path)?;
        }
    }
    Ok(more_folders)
}

fn add_refreshing_scripts(layer: &mut Layer, tree: &Tree) {
    let top = &layer.project.top;
    match layer.project.ecosystem {
        Ecosystem::Node => {
            let is_product = |path: &String| {
                !generated::describes_install(path) && !path.contains(".husky") && !path.contains(".yarn/")
            };
            if layer.generated.iter().any(is_product) {
                layer.regenerate = regenerate(tree, top);
            }
            layer.recopy = recopy(tree, top);
        }
        // Composer's map of classes lists the files of one tree.
        Ecosystem::Php => layer.recopy = in_folder_of(top, "composer dump-autoload --no-interaction --no-scripts"),
        _ => {}
    }
}

/// An ignored `.npmrc` is left out as a secret, but it may choose the registry.
fn copy_npm_settings(layout: &Layout) -> Result<()> {
    let files = Files::open(&layout.worktree).map_err(std::io::Error::other)?;
    for path in layout.ignored.iter().filter(|path| path.ends_with(".npmrc")) {
        if !layout.worktree.join(path).exists() {
            let text = sandbox::text_without_logins(&layout.checkout.join(path));
            files.write(&path.to_string_lossy(), &text).map_err(std::io::Error::other)?;
        }
    }
    Ok(())
}

/// The folders outside the project that the installer fills.
fn caches(project_env: &ProjectEnv, ecosystem: Ecosystem) -> Vec<PathBuf> {
    let env = &project_env.machine.env;
    let below = |variable, part: &str| Some(sandbox::cache_path(variable, env)?.join(part));
    match ecosystem {
        Ecosystem::Cargo => ["registry", "git"].into_iter().filter_map(|part| below("CARGO_HOME", part)).collect(),
        Ecosystem::Go => {
            env.get("GOMODCACHE").map(PathBuf::from).or_else(|| below("GOPATH", "pkg/mod")).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn lacks_login(command: &str, registry: Option<&LockedRegistry>, detail: &str) -> WorkspaceError {
    let why = match registry {
        Some(login) if login.is_withheld() => {
            format!("the address in {} may hold a secret, so it is withheld", login.origin)
        }
        Some(login) => format!("the login for {} in {} is withheld", login.host, login.origin),
        None => "it wants a login, and yours are withheld".to_owned(),
    };
    let setting = match registry {
        Some(login) if login.origin.starts_with('/') => format!("`paths = ['{}']`", login.origin),
        Some(login) => format!("`variables = ['{}']`", login.origin),
        None => "the login's file in `paths`, or its variable in `variables`,".to_owned(),
    };
    WorkspaceError::Fault(Fault {
        kind: FaultKind::Withheld,
        cause: format!("`{command}` cannot use your registry: {why}. {detail}").trim_end().to_owned(),
        remedy: format!(
            "Install the packages yourself. Or, to let all commands read the secret, put {setting} under \
             `[services.'PATH OF THE REPOSITORY']` in ~/.config/devagent/config.toml."
        ),
    })
}

fn offline(command: &str, output: &str) -> WorkspaceError {
    WorkspaceError::Fault(Fault {
        kind: FaultKind::Other,
        cause: format!("`{command}` cannot reach its registry:\n{}", clip(output, 1500)),
        remedy: "Check this machine's network and proxy, and try again.".into(),
    })
}
