//! The kinds of isolation, and how each turns a layout into a running sandbox.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Arc;

use protocol::Environment;

use crate::bubblewrap::Bubblewrap;
use crate::error::SandboxError;
use crate::exchange::Exchange;
use crate::furnish::{self, Furnishing};
use crate::layout::Layout;
use crate::repoint::Repoint;
use crate::sandbox::{Sandbox, off_thread};
use crate::state::State;
use crate::supervisor::{Isolation, Launch, Supervisor};
use crate::view::{self, Layering, View};
use crate::{secrets, variables};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bubblewrap,
    /// The same environment, limits and clean-up, but commands can reach whatever the user can.
    None,
}

#[derive(Clone, Debug)]
pub struct Backend(Tool);

#[derive(Clone, Debug)]
enum Tool {
    Bubblewrap(Bubblewrap),
    None,
}

impl Backend {
    /// Finds the backend's program. Whether the system lets it work shows in [`Self::probe`] or [`Self::start`].
    pub fn detect(kind: Kind, env: &Environment) -> Result<Self, SandboxError> {
        Ok(Self(match kind {
            Kind::Bubblewrap => Tool::Bubblewrap(Bubblewrap::find(env)?),
            Kind::None => Tool::None,
        }))
    }

    /// Checks that the system allows this kind of isolation, by starting an empty sandbox.
    pub fn probe(&self) -> Result<(), SandboxError> {
        match &self.0 {
            Tool::Bubblewrap(bwrap) => bwrap.probe().map(drop),
            Tool::None => Ok(()),
        }
    }

    /// Whether commands see the worktree at the checkout's own path.
    pub fn mounts(&self) -> bool {
        matches!(self.0, Tool::Bubblewrap(_))
    }

    /// Where commands see the worktree.
    pub fn workdir(&self, layout: &Layout) -> PathBuf {
        if self.mounts() { layout.checkout.clone() } else { layout.worktree.clone() }
    }

    /// Where commands see `layout.objects`.
    pub fn object_paths(&self, layout: &Layout) -> Vec<PathBuf> {
        if self.mounts() { (0..layout.objects.len()).map(view::object_path).collect() } else { layout.objects.clone() }
    }

    /// Starts a sandbox on a worktree that was just reset to a bare tree.
    pub async fn start(&self, layout: &Layout, env: &Environment) -> Result<Sandbox, SandboxError> {
        let has_own_network = self.mounts() && !layout.network;
        let (services, tool, layout, env) = (&layout.services, self.0.clone(), layout.clone(), env.clone());
        let mut sandbox = off_thread(move || {
            fs_err::metadata(&layout.worktree)?;
            layout.services.copy_files(&layout)?;
            let state = State::open(&layout.state)?;
            let own = layout.hidden.iter().chain([&layout.state]).filter_map(|place| place.canonicalize().ok());
            let hidden: Vec<_> = own.chain(secrets::places(&env)).collect();
            match tool {
                Tool::Bubblewrap(bwrap) => start_mounted(&bwrap, &layout, &env, state, &hidden),
                Tool::None => start_in_place(&layout, &env, state, &hidden),
            }
        })
        .await?;
        if has_own_network {
            sandbox.open_ports(services).await?;
        }
        Ok(sandbox)
    }
}

fn start_mounted(
    bwrap: &Bubblewrap,
    layout: &Layout,
    env: &Environment,
    state: State,
    hidden: &[PathBuf],
) -> Result<Sandbox, SandboxError> {
    let mut furnishing = Furnishing::begin(layout, hidden, None)?;
    let exchange = Exchange { host: state.session("exchange")?, inside: view::EXCHANGE.into() };
    let mut attempt = |bwrap: &Bubblewrap, layering| {
        if layering == Layering::Copies {
            furnishing.copy_layers(&state, None)?;
        }
        let view = View { layout, state: &state, env, hidden, furnishing: &furnishing, layering };
        let (mounts, variables) = view.build(layout.services.variables(variables::for_commands(env), env))?;
        Supervisor::start(Arc::new(Launch {
            isolation: Isolation::Bubblewrap(bwrap.with_network(layout.network), mounts),
            variables,
            control: state.session("control")?,
            control_inside: view::CONTROL.into(),
            workdir: layout.checkout.clone(),
            limits: layout.limits,
        }))
    };
    // Once commands have written to copies, going back to overlays would lose their work.
    let overlays_failed = state.root().join("overlays-failed");
    let layering = if bwrap.has_overlays && !overlays_failed.exists() { Layering::Overlays } else { Layering::Copies };
    let supervisor = match attempt(bwrap, layering) {
        // A disk that cannot hold an upper layer can already fail as that layer is prepared.
        Err(SandboxError::Start(_) | SandboxError::NamespacesRefused(_) | SandboxError::Io(_)) => {
            let working = bwrap.probe()?;
            attempt(&working, layering).or_else(|_| {
                let supervisor = attempt(&working, Layering::Copies)?;
                fs_err::write(&overlays_failed, "")?;
                Ok::<_, SandboxError>(supervisor)
            })?
        }
        other => other?,
    };
    Ok(Sandbox::new(supervisor, state, exchange, furnishing.notes()))
}

fn start_in_place(
    layout: &Layout,
    env: &Environment,
    mut state: State,
    hidden: &[PathBuf],
) -> Result<Sandbox, SandboxError> {
    let mut repoint = Repoint::new(&layout.checkout, &layout.worktree);
    let mut furnishing = Furnishing::begin(layout, hidden, Some(&repoint))?;
    for layer in furnishing.layers.iter().filter(|layer| !layer.place.starts_with(&layout.checkout)) {
        repoint.add(layer.place.clone(), layout.worktree.join(&layer.relative));
    }
    furnishing.copy_layers(&state, Some(&repoint))?;
    for layer in &furnishing.layers {
        furnish::make_way(&layout.worktree.join(&layer.relative))?;
        // Of two links to one folder, the first has taken the copy.
        if state.copy_of(&layer.source).is_dir() {
            state.lend(&layer.source, &layout.worktree, &layer.relative)?;
        }
    }
    let variables: Environment = layout
        .services
        .variables(variables::for_commands(env), env)
        .iter()
        // Building there would replace the user's own binaries.
        .filter(|(name, _)| *name != "CARGO_TARGET_DIR")
        .map(|(name, value)| (name, OsString::from_vec(repoint.text(value.as_bytes()))))
        .collect();
    let (control, exchange) = (state.session("control")?, state.session("exchange")?);
    let supervisor = Supervisor::start(Arc::new(Launch {
        isolation: Isolation::None,
        variables: variables.with("TMPDIR", state.session("tmp")?),
        control_inside: control.clone(),
        control,
        workdir: layout.worktree.clone(),
        limits: layout.limits,
    }))?;
    Ok(Sandbox::new(supervisor, state, Exchange { inside: exchange.clone(), host: exchange }, furnishing.notes()))
}
