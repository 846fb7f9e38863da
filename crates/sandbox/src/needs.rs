//! Works out what a project's commands need of the machine: from `PATH`, the toolchains' variables, the interpreters
//! and the manifests.
//!
//! Only the user's own files and variables are read, and never the worktree, which a model can write.

mod dependencies;
mod environments;
mod inputs;
mod places;
mod programs;
mod python;
mod scripts;
mod search_path;
mod toolchain_logins;
mod toolchains;
mod user_files;
mod workspaces;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use protocol::Environment;

pub(crate) use self::places::INSTALLED;
use self::toolchains::Toolchains;
use crate::layout::Layout;
use crate::provision::Provision;
use crate::visibility::Visibility;
use crate::{settings, system};

/// Remembers the system and the toolchains, which take long to find and seldom change, from one sandbox to the next.
#[derive(Clone, Default)]
pub(crate) struct Needs(Arc<Mutex<Option<Cached>>>);

struct Cached {
    key: u64,
    visibility: Visibility,
}

impl Needs {
    /// Finds everything that commands may read, except the toolchains' caches, which each backend shows in its own way.
    pub(crate) fn find(
        &self,
        layout: &Layout,
        env: &Environment,
        hidden: &[PathBuf],
        provision: &Provision,
    ) -> Visibility {
        let mut visibility = self.of_machine(layout, env, hidden);
        let named_in_settings = settings::show(&mut visibility, env, &layout.checkout);
        let mut toolchains = Toolchains::new(&mut visibility, env, &layout.checkout);
        inputs::show_named_by_variables(&mut toolchains, env);
        for path in named_in_settings {
            inputs::show_input(&mut toolchains, &path);
        }
        environments::show_for_project(&mut toolchains, env, &layout.checkout, &layout.ignored);
        for path in &layout.services.paths {
            environments::show_if_environment(&mut toolchains, path);
        }

        dependencies::show(&mut visibility, layout, env);
        for path in &provision.linked {
            user_files::show(&mut visibility, path);
        }
        for path in &layout.services.paths {
            visibility.show_named(path);
        }
        for socket in &layout.services.sockets {
            visibility.follow(socket);
        }
        system::cover_sockets(&mut visibility);
        visibility
    }

    fn of_machine(&self, layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> Visibility {
        let key = key(layout, env, hidden);
        let mut cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cached.as_ref().filter(|known| known.key == key && known.visibility.still_exists()) {
            return known.visibility.clone();
        }
        let mut visibility = Visibility::empty(layout, env, hidden);
        system::show(&mut visibility);
        let mut toolchains = Toolchains::new(&mut visibility, env, &layout.checkout);
        toolchains.show_installed();
        search_path::show(&mut toolchains, env, &layout.checkout);
        *cached = Some(Cached { key, visibility: visibility.clone() });
        visibility
    }
}

impl fmt::Debug for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Needs")
    }
}

/// With no sandbox, only the settings and the named paths matter, because the throwaway home is filled from them.
pub(crate) fn without_sandbox(layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> Visibility {
    let mut visibility = Visibility::empty(layout, env, hidden);
    settings::show(&mut visibility, env, &layout.checkout);
    for path in &layout.services.paths {
        visibility.show_named(path);
    }
    visibility
}

fn key(layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    layout.checkout.hash(&mut hasher);
    env.iter().for_each(|variable| variable.hash(&mut hasher));
    // Each worktree has a state folder of its own, most often within a folder that is hidden anyway.
    let outermost =
        hidden.iter().filter(|place| !hidden.iter().any(|other| other != *place && place.starts_with(other)));
    outermost.for_each(|place| place.hash(&mut hasher));
    // Installing or removing a program changes the time of its folder.
    for folder in std::env::split_paths(env.get("PATH").unwrap_or_default()) {
        folder.metadata().and_then(|metadata| metadata.modified()).ok().hash(&mut hasher);
    }
    hasher.finish()
}
