//! Works out what a project's commands need of the machine: from `PATH`, the toolchains' variables, the interpreters
//! and the manifests.
//!
//! Only the user's own files and variables are asked, and never the worktree, which a model can write.

mod local_files;
mod neighbours;
mod places;
mod programs;
mod python;
mod scripts;
mod toolchains;
mod workspaces;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use protocol::Environment;

pub(crate) use self::local_files::LocalFiles;
pub(crate) use self::places::INSTALLED;
use self::toolchains::Toolchains;
use crate::furnish::Furnishing;
use crate::layout::Layout;
use crate::sight::Sight;
use crate::{settings, system};

/// Remembers the system and the toolchains, which take long to find and seldom change, from one sandbox to the next.
#[derive(Clone, Default)]
pub(crate) struct Needs(Arc<Mutex<Option<Remembered>>>);

struct Remembered {
    key: u64,
    sight: Sight,
}

impl Needs {
    /// All but the toolchains' caches, which each kind of sandbox shows in its own way.
    pub(crate) fn find(
        &self,
        layout: &Layout,
        env: &Environment,
        hidden: &[PathBuf],
        furnishing: &Furnishing,
    ) -> Sight {
        let mut sight = self.of_machine(layout, env, hidden);
        let named_in_settings = settings::show(&mut sight, env, &layout.checkout);
        let mut toolchains = Toolchains::new(&mut sight, env, &layout.checkout);
        toolchains.show_inputs();
        for path in named_in_settings {
            toolchains.show_input(&path);
        }
        toolchains.show_project_environments(&layout.ignored);
        for path in &layout.services.paths {
            toolchains.show_if_environment(path);
        }

        neighbours::show_dependencies(&mut sight, layout, env);
        for path in &furnishing.linked {
            neighbours::show(&mut sight, path);
        }
        for path in &layout.services.paths {
            sight.show_named(path);
        }
        for socket in &layout.services.sockets {
            sight.follow(socket);
        }
        system::cover_sockets(&mut sight);
        sight
    }

    fn of_machine(&self, layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> Sight {
        let key = key(layout, env, hidden);
        let mut remembered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = remembered.as_ref().filter(|it| it.key == key && it.sight.still_exists()) {
            return known.sight.clone();
        }
        let mut sight = Sight::empty(layout, env, hidden);
        system::show(&mut sight);
        let mut toolchains = Toolchains::new(&mut sight, env, &layout.checkout);
        toolchains.show_installed();
        toolchains.show_search_path();
        *remembered = Some(Remembered { key, sight: sight.clone() });
        sight
    }
}

impl fmt::Debug for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Needs")
    }
}

/// What the throwaway home is filled from when there is no sandbox, and so nothing else to show.
pub(crate) fn without_sandbox(layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> Sight {
    let mut sight = Sight::empty(layout, env, hidden);
    settings::show(&mut sight, env, &layout.checkout);
    for path in &layout.services.paths {
        sight.show_named(path);
    }
    sight
}

fn key(layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    layout.checkout.hash(&mut hasher);
    env.iter().for_each(|variable| variable.hash(&mut hasher));
    // Each worktree has a state folder of its own, most often within a folder that is hidden anyway.
    let outermost = hidden.iter().filter(|place| !hidden.iter().any(|it| it != *place && place.starts_with(it)));
    outermost.for_each(|place| place.hash(&mut hasher));
    // Installing or removing a program changes the time of its folder.
    for folder in std::env::split_paths(env.get("PATH").unwrap_or_default()) {
        folder.metadata().and_then(|it| it.modified()).ok().hash(&mut hasher);
    }
    hasher.finish()
}
