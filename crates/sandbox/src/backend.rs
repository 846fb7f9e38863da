//! The kinds of isolation, and how each turns a layout into a running sandbox.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use protocol::Environment;

use crate::blocking::unblock;
use crate::bubblewrap::Bubblewrap;
use crate::container::{self, Container, Engine};
use crate::error::SandboxError;
use crate::exchange::Exchange;
use crate::hint::Hints;
use crate::image::Image;
use crate::layout::Layout;
use crate::mount_plan::{Layering, MountPlan};
use crate::needs::Needs;
use crate::provision::{self, Provision};
use crate::request::RequestFolder;
use crate::sandbox::{Runner, Sandbox};
use crate::seatbelt::Seatbelt;
use crate::state::State;
use crate::supervisor::{Isolation, Launch, Supervisor};
use crate::tools::{self, Tools};
use crate::withheld::Withheld;
use crate::{credentials, in_place, mount_points, user_folders, variables};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bubblewrap,
    Docker,
    Podman,
    /// `sandbox-exec`, on macOS.
    Seatbelt,
    /// The same environment, limits and clean-up, but commands can reach whatever the user can.
    None,
}

impl Kind {
    pub fn needs_image(self) -> bool {
        matches!(self, Self::Docker | Self::Podman)
    }
}

#[derive(Clone, Debug)]
pub struct Backend {
    tool: Tool,
    needs: Needs,
}

#[derive(Clone, Debug)]
enum Tool {
    Bubblewrap(Bubblewrap),
    Container(Engine),
    Seatbelt(Seatbelt),
    None,
}

impl Backend {
    /// Finds the backend's program, and the image if its kind needs one, which is never pulled. Whether the system
    /// lets it work shows in [`Self::probe`] or [`Self::start`].
    pub fn detect(kind: Kind, image: Option<&Image>, env: &Environment) -> Result<Self, SandboxError> {
        let tool = match kind {
            Kind::Bubblewrap => Tool::Bubblewrap(Bubblewrap::find(env)?),
            Kind::Docker => Tool::Container(Engine::find("docker", image, env)?),
            Kind::Podman => Tool::Container(Engine::find("podman", image, env)?),
            Kind::Seatbelt => Tool::Seatbelt(Seatbelt::find(env)?),
            Kind::None => Tool::None,
        };
        Ok(Self { tool, needs: Needs::default() })
    }

    /// Under bubblewrap, root's commands see themselves as `nobody`. PostgreSQL, for one, refuses to run as root.
    pub fn unprivileged(mut self) -> Self {
        if let Tool::Bubblewrap(bwrap) = &mut self.tool {
            bwrap.avoids_root = true;
        }
        self
    }

    /// Checks that the system allows this kind of isolation, by starting an empty sandbox.
    pub fn probe(&self) -> Result<(), SandboxError> {
        match &self.tool {
            Tool::Bubblewrap(bwrap) => bwrap.probe().map(drop),
            Tool::Container(engine) => container::probe(engine),
            Tool::Seatbelt(seatbelt) => seatbelt.probe(),
            Tool::None => Ok(()),
        }
    }

    /// The backend's name, for people and for cache keys. A container's includes the id of its image.
    pub fn name(&self) -> String {
        match &self.tool {
            Tool::Bubblewrap(_) => "bubblewrap".into(),
            Tool::Container(engine) => engine.to_string(),
            Tool::Seatbelt(_) => "seatbelt".into(),
            Tool::None => "none".into(),
        }
    }

    /// The programs that commands can start. Listing an image's programs starts a container.
    pub fn tools(&self, env: &Environment) -> Result<Tools, SandboxError> {
        Ok(match &self.tool {
            Tool::Container(engine) => Tools::of_image(&engine.output_of(tools::LISTING)?),
            _ => Tools::of_host(env),
        })
    }

    /// Whether commands see the worktree at the checkout's own path.
    pub fn mounts(&self) -> bool {
        matches!(self.tool, Tool::Bubblewrap(_) | Tool::Container(_))
    }

    /// Whether commands are kept from the user's own files.
    pub fn confines(&self) -> bool {
        !matches!(self.tool, Tool::None)
    }

    /// Whether a second sandbox on the same project costs little, since it copies no packages.
    pub fn has_overlays(&self) -> bool {
        matches!(&self.tool, Tool::Bubblewrap(bwrap) if bwrap.has_overlays)
    }

    /// Where commands see the worktree.
    pub fn workdir(&self, layout: &Layout) -> PathBuf {
        if self.mounts() { layout.checkout.clone() } else { layout.worktree.clone() }
    }

    /// Where the commands of any sandbox see its exchange folder. `None` if that differs from one to the next.
    pub fn exchange_path(&self) -> Option<PathBuf> {
        self.mounts().then(|| mount_points::EXCHANGE.into())
    }

    /// Where commands see `layout.objects`.
    pub fn object_paths(&self, layout: &Layout) -> Vec<PathBuf> {
        if self.mounts() {
            (0..layout.objects.len()).map(mount_points::object_path).collect()
        } else {
            layout.objects.clone()
        }
    }

    /// Starts a sandbox on a worktree that was just reset to a bare tree.
    pub async fn start(&self, layout: &Layout, env: &Environment) -> Result<Sandbox, SandboxError> {
        let has_own_network = self.mounts() && !layout.network;
        let services = &layout.services;
        let tool = self.tool.clone();
        let layout = layout.clone();
        let env = env.clone();
        let needs = self.needs.clone();
        let mut sandbox = unblock(move || {
            fs_err::metadata(&layout.worktree)?;
            provision::copy_named_files(&layout)?;
            layout.downloads.iter().try_for_each(|download| fs_err::create_dir_all(&download.source))?;
            let state = State::open(&layout.state)?;
            let own = layout.hidden.iter().chain([&layout.state]).filter_map(|place| place.canonicalize().ok());
            let hidden: Vec<_> = own.chain(credentials::places(&env, &layout.services.paths)).collect();
            let started = match tool {
                Tool::Bubblewrap(bwrap) => start_mounted(&bwrap, &needs, &layout, &env, state, &hidden),
                Tool::Container(engine) => start_contained(&engine, &layout, &env, state, &hidden),
                Tool::Seatbelt(seatbelt) => in_place::start(Some(seatbelt), &needs, &layout, &env, state, &hidden),
                Tool::None => in_place::start(None, &needs, &layout, &env, state, &hidden),
            };
            started.map(|sandbox| sandbox.with_withheld(Withheld::find(&layout, &env)))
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
    needs: &Needs,
    layout: &Layout,
    env: &Environment,
    state: State,
    hidden: &[PathBuf],
) -> Result<Sandbox, SandboxError> {
    let mut provision = Provision::begin(layout, hidden, None)?;
    let exchange = Exchange { host: state.session("exchange")?, inside: mount_points::EXCHANGE.into() };
    let mut attempt = |bwrap: &Bubblewrap, layering| {
        if layering == Layering::Copies {
            provision.copy_layers(&state, None)?;
        }
        let mount_plan = MountPlan { layout, state: &state, env, provision: &provision, layering };
        let variables = layout.services.variables(variables::for_commands(env, layout.network), env);
        let mut visibility = needs.find(layout, env, hidden, &provision);
        let (mounts, variables) = mount_plan.build(&mut visibility, variables)?;
        let supervisor = Supervisor::start(Arc::new(Launch {
            isolation: Isolation::Bubblewrap(bwrap.with_network(layout.network), mounts),
            variables,
            request_folder: mounted_request_folder(layout, env, &state)?,
            limits: layout.limits,
        }))?;
        Ok((supervisor, visibility))
    };
    // Once commands have written to copies, going back to overlays would lose their work.
    let overlays_failed = state.root().join("overlays-failed");
    let layering = if bwrap.has_overlays && !overlays_failed.exists() { Layering::Overlays } else { Layering::Copies };
    let (supervisor, visibility) = match attempt(bwrap, layering) {
        // A disk that cannot hold an upper layer can already fail as that layer is prepared.
        Err(SandboxError::Start(_) | SandboxError::NamespacesRefused { .. } | SandboxError::Io(_)) => {
            let working = bwrap.probe()?;
            attempt(&working, layering).or_else(|_| {
                let started = attempt(&working, Layering::Copies)?;
                fs_err::write(&overlays_failed, "")?;
                Ok::<_, SandboxError>(started)
            })?
        }
        other => other?,
    };
    let home = user_folders::real_path(env, "HOME");
    let hints = Hints { visibility, checkout: layout.checkout.clone(), home, moved: Vec::new(), is_confined: true };
    Ok(Sandbox::new(supervisor.into(), state, exchange, provision.notes()).with_hints(hints))
}

fn start_contained(
    engine: &Engine,
    layout: &Layout,
    env: &Environment,
    state: State,
    hidden: &[PathBuf],
) -> Result<Sandbox, SandboxError> {
    engine.check(layout)?;
    let mut provision = Provision::begin(layout, hidden, None)?;
    provision.copy_layers(&state, None)?;
    let mount_plan = MountPlan { layout, state: &state, env, provision: &provision, layering: Layering::Copies };
    let variables = layout.services.variables(variables::for_image(env, layout.network), env);
    let (mounts, variables) = mount_plan.build_on_image(variables)?;
    let container = Container::start(container::Launch {
        engine: engine.clone(),
        mounts,
        variables,
        request_folder: mounted_request_folder(layout, env, &state)?,
        limits: layout.limits,
        has_network: layout.network,
    })?;
    let exchange = Exchange { host: state.session("exchange")?, inside: mount_points::EXCHANGE.into() };
    Ok(Sandbox::new(Runner::Container(container), state, exchange, provision.notes()))
}

fn mounted_request_folder(layout: &Layout, env: &Environment, state: &State) -> io::Result<RequestFolder> {
    Ok(RequestFolder {
        control: state.session("control")?,
        control_inside: mount_points::CONTROL.into(),
        workdir: layout.checkout.clone(),
        for_checks: variables::for_checks(env),
    })
}
