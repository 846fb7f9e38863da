//! Starts a sandbox without mounts. Commands run at the worktree's own path, among copies whose paths are rewritten.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use protocol::Environment;

use crate::caches::CACHES;
use crate::error::SandboxError;
use crate::exchange::Exchange;
use crate::hint::Hints;
use crate::home::PrivateHomes;
use crate::layout::Layout;
use crate::needs::{self, Needs};
use crate::provision::Provision;
use crate::request::RequestFolder;
use crate::rewrite::PathRewriter;
use crate::sandbox::Sandbox;
use crate::seatbelt::{self, Profile, Seatbelt};
use crate::state::State;
use crate::supervisor::{Isolation, Launch, Supervisor};
use crate::visibility::Visibility;
use crate::{home, tree, user_folders, variables};

pub(crate) fn start(
    seatbelt: Option<Seatbelt>,
    needs: &Needs,
    layout: &Layout,
    env: &Environment,
    mut state: State,
    hidden: &[PathBuf],
) -> Result<Sandbox, SandboxError> {
    let mut rewriter = PathRewriter::new(&layout.checkout, &layout.worktree);
    let mut provision = Provision::begin(layout, hidden, Some(&rewriter))?;
    for layer in provision.layers.iter().filter(|layer| !layer.place.starts_with(&layout.checkout)) {
        rewriter.add(layer.place.clone(), layout.worktree.join(&layer.relative));
    }
    provision.copy_layers(&state, Some(&rewriter))?;
    for layer in &provision.layers {
        tree::prepare_path(&layout.worktree.join(&layer.relative))?;
        // Of two links to one folder, the first has taken the copy.
        if state.copy_of(&layer.source).is_dir() {
            state.move_into_worktree(&layer.source, &layout.worktree, &layer.relative)?;
        }
    }
    let variables: Environment = layout
        .services
        .variables(variables::for_commands(env, layout.network || seatbelt.is_none()), env)
        .iter()
        // Building there would replace the user's own binaries.
        .filter(|(name, _)| *name != "CARGO_TARGET_DIR")
        .map(|(name, value)| (name, OsString::from_vec(rewriter.text(value.as_bytes()))))
        .collect();
    let is_confined = seatbelt.is_some();
    let mut visibility = if is_confined {
        needs.find(layout, env, hidden, &provision)
    } else {
        needs::without_sandbox(layout, env, hidden)
    };
    for cache in CACHES.iter().filter(|_| is_confined) {
        cache.show(&mut visibility, env, false);
    }
    let mut variables = move_caches(variables, layout, env, &visibility, &state, is_confined)?;
    if env.get("XDG_RUNTIME_DIR").is_some() {
        variables = variables.with("XDG_RUNTIME_DIR", home::runtime_folder(&state)?);
    }
    let homes = PrivateHomes::make(&mut visibility, env, layout, &state)?;
    homes.fill(&visibility, env, is_confined)?;
    let throwaway_home = homes.variables(&variables, &state);
    let mut for_checks = variables::for_checks(env);
    let temporary = state.temporary()?;
    let isolation = match seatbelt {
        Some(seatbelt) => {
            variables = seatbelt::with_stand_ins(variables, env, &visibility, &state)?;
            variables = throwaway_home.into_iter().fold(variables, |all, (name, place)| all.with(name, place));
            variables = seatbelt::with_system_folders(variables, &homes.home, &temporary)?;
            Isolation::Seatbelt(seatbelt, Profile::of(layout, env, &visibility, &state, &temporary)?)
        }
        None => {
            // Other commands keep the user's home, where an installer finds its logins.
            for_checks.extend(throwaway_home.into_iter().map(|(name, place)| (name, Some(place.into_os_string()))));
            Isolation::None
        }
    };
    let control = state.session("control")?;
    let exchange = state.session("exchange")?;
    let supervisor = Supervisor::start(Arc::new(Launch {
        isolation,
        variables: variables.with("TMPDIR", &temporary.folder),
        request_folder: RequestFolder {
            control_inside: control.clone(),
            control,
            workdir: layout.worktree.clone(),
            for_checks,
        },
        limits: layout.limits,
    }))?;
    let exchange = Exchange { inside: exchange.clone(), host: exchange };
    let home = user_folders::real_path(env, "HOME");
    let hints = Hints { visibility, checkout: layout.checkout.clone(), home, moved: homes.folders, is_confined };
    Ok(Sandbox::new(supervisor.into(), state, exchange, provision.notes()).with_hints(hints))
}

/// Sends toolchains to private caches, with links to the layout's folders and to the essentials of the user's.
/// Unless `all` are wanted, only those move that hold one of the layout's folders.
fn move_caches(
    mut variables: Environment,
    layout: &Layout,
    env: &Environment,
    visibility: &Visibility,
    state: &State,
    all: bool,
) -> Result<Environment, SandboxError> {
    let mut supplied: Vec<_> = layout.downloads.iter().chain(layout.outer_substitutes()).collect();
    for cache in CACHES.iter().filter(|cache| !["", "CARGO_TARGET_DIR"].contains(&cache.variable)) {
        let place = cache.holding(&supplied, env);
        if place.is_none() && !all {
            continue;
        }
        let mut links = Vec::new();
        if let Some(place) = &place {
            let held = supplied.extract_if(.., |substitute| substitute.place.starts_with(place));
            links.extend(held.filter_map(|substitute| {
                Some((substitute.place.strip_prefix(place).ok()?.to_owned(), substitute.source.clone()))
            }));
        }
        if let Some((_, whole)) = links.iter().find(|(below, _)| below.as_os_str().is_empty()) {
            variables = variables.with(cache.variable, whole);
            continue;
        }
        // Each choice of folders has a cache of its own, so that no link is left over from another.
        let role: PathBuf = [Path::new(cache.variable)].into_iter().chain(links.iter().map(|link| &*link.0)).collect();
        let private = state.lasting("caches", &role)?;
        cache.clear_project_caches(&private)?;
        if let Some(users) = cache.place(env) {
            for part in cache.essentials(&users) {
                let below = part.strip_prefix(&users).unwrap_or(&part).to_owned();
                if !links.iter().any(|(taken, _)| below.starts_with(taken) || taken.starts_with(&below)) {
                    links.push((below, part));
                }
            }
            cache.copy_records(&users, &private)?;
            for stand_in in visibility.stand_ins() {
                if let Ok(below) = stand_in.named.strip_prefix(&users) {
                    tree::write_within(&private, below, &stand_in.text)?;
                }
            }
        }
        links.iter().try_for_each(|(below, target)| link(&private, below, target))?;
        variables = variables.with(cache.variable, private);
    }
    match supplied.first() {
        None => Ok(variables),
        Some(left) => Err(SandboxError::unavailable(
            format!("this kind of sandbox cannot put installed packages at {}", left.place.display()),
            "Install them yourself, or pass `--sandbox docker`.",
        )),
    }
}

/// Commands can write in `folder`, so whatever they left on the way is removed rather than followed.
fn link(folder: &Path, below: &Path, target: &Path) -> io::Result<()> {
    let mut path = folder.to_owned();
    for part in below {
        path.push(part);
        if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            fs_err::remove_file(&path)?;
        }
    }
    tree::remove_tree(&path)?;
    tree::prepare_path(&path)?;
    fs_err::os::unix::fs::symlink(target, path)
}
