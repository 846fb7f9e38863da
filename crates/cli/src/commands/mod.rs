//! What each command does, in the engine's terms.

mod build;
mod components;
mod deliver;
mod detach;
mod doctor;
mod drive;
mod inspect;
mod judge;
mod recall;
mod search;
mod tell;
mod understand;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::{Engine, Hook, OnConflict};
use protocol::{Environment, Intent, Problem, RunId};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use search::Search;

use crate::args::{Args, Command};
use crate::console::{Console, PLAIN, Page};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::Models;
use crate::render::Progress;
use crate::settings::Settings;

struct Session {
    engine: Engine,
    flags: Flags,
    settings: Settings,
    env: Environment,
    home: PathBuf,
    console: Console,
}

pub async fn run(Args { command, flags }: Args, env: Environment, console: Console) -> Result<Exit, Problem> {
    if let Command::Relay { ports } = &command {
        let on_ready = || console.text(Page::default().line(PLAIN, engine::RELAY_READY));
        return engine::relay(ports, on_ready).await.map(|()| Exit::Done).map_err(Problem::fault);
    }
    if let Command::Search(search) = &command {
        return search.run(&flags, &env, console).await;
    }
    // It may wait for standard input, which Ctrl-C must still be able to end.
    let plan = if let Command::Run { plan } = &command { Some(build::read_plan(plan)?) } else { None };
    // From here on a signal cannot cut a write to the user's files in half.
    let mut signals = Signals::catch()?;
    let home = home(&env)?;
    match command {
        Command::Doctor => {
            return Ok(signals.or(doctor::run(&flags, &env, &home, console)).await?.unwrap_or(Exit::Interrupted));
        }
        Command::Add { .. } if Engine::found_project(&flags.folder, &env)? => {
            Console::progress(Page::default().line(PLAIN, "The folder is empty, so it was made a git repository."));
        }
        _ => {}
    }
    let settings = Settings::load(&env)?;
    let engine = open(&flags, &settings, &env, &home, console)?;
    let session = Session { engine, flags, settings, env, home, console };
    let on_conflict = |markers| if markers { OnConflict::Markers } else { OnConflict::Refuse };
    match command {
        Command::Fix { words } => session.start(build::goal(Intent::Fix, &words)?, None, &mut signals).await,
        Command::Add { words } => session.start(build::goal(Intent::Feature, &words)?, None, &mut signals).await,
        Command::Run { .. } => session.carry_out(plan.unwrap_or_default(), &mut signals).await,
        Command::Verify { base, markdown } => session.verify(base.as_deref(), markdown, &mut signals).await,
        Command::Components { mermaid } => session.components(mermaid),
        Command::Explore { smells: true, limit } => session.smells(limit),
        Command::Explore { .. } => session.explore(&mut signals).await,
        Command::Explain { target } => session.explain(&target, &mut signals).await,
        Command::Ask { words } => session.ask(&words, &mut signals).await,
        Command::Proof { command } => session.proof(command, &mut signals).await,
        Command::Resume => session.resume(&mut signals).await,
        Command::Drive => session.drive_detached(&mut signals).await,
        Command::Approve { step } => session.approve(step.as_deref(), &mut signals).await,
        Command::Answer { words, step } => session.answer(&words, step.as_deref(), &mut signals).await,
        Command::Steer { words } => session.steer(&words, &mut signals).await,
        Command::Rewind { step } => session.rewind(&step).await,
        Command::Cancel => session.cancel(&mut signals).await,
        Command::Memory { command } => Ok(signals.or(session.memory(command)).await?.unwrap_or(Exit::Interrupted)),
        Command::Apply { markers } => session.apply(on_conflict(markers), &mut signals).await,
        Command::Undo { markers } => session.undo(on_conflict(markers)),
        Command::Status { watch: true, .. } => Ok(signals.or(session.watch()).await?.unwrap_or(Exit::Interrupted)),
        Command::Status { all, .. } => session.status(all),
        Command::Doctor | Command::Relay { .. } | Command::Search(_) => unreachable!("they were dealt with above"),
        Command::Show => session.show(),
        Command::Clean { all } => session.clean(all),
    }
}

impl Session {
    fn chosen_run(&self) -> Result<RunId, Problem> {
        self.engine.find(self.flags.run.as_deref())
    }

    fn models(&self) -> Models<'_> {
        Models { flags: &self.flags, settings: &self.settings, env: &self.env, home: &self.home }
    }
}

fn open(
    flags: &Flags,
    settings: &Settings,
    env: &Environment,
    home: &Path,
    console: Console,
) -> Result<Engine, Problem> {
    let mut engine = Engine::open(&flags.folder, home, env.clone(), Arc::new(Progress::new(console)))?;
    engine.services = settings.services(engine.root(), env)?;
    engine.limits = settings.limits;
    let hook = flags.notify.as_ref().or(settings.notify.as_ref()).map(|it| it.trim());
    engine.hook = hook.filter(|it| !it.is_empty()).map(|it| Hook(it.to_owned()));
    Ok(engine)
}

fn home(env: &Environment) -> Result<PathBuf, Problem> {
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let data = env.get("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(usual)));
    let home = env.get("DEVAGENT_HOME").map(PathBuf::from).or_else(|| Some(data?.join("devagent")));
    let home = home.ok_or_else(|| Problem::usage("HOME is not set").with_remedy("Set it, or set DEVAGENT_HOME."))?;
    std::path::absolute(home).map_err(Problem::fault)
}

/// Ctrl-C, `kill` and a closed terminal all end a run in the same tidy way.
struct Signals([Signal; 3]);

impl Signals {
    fn catch() -> Result<Self, Problem> {
        let catch = |kind| signal(kind).map_err(Problem::fault);
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?, catch(SignalKind::hangup())?]))
    }

    /// The work's result, or `None` if a signal came first. Ctrl-C also reaches git, whose death may be seen sooner.
    async fn or<T>(&mut self, work: impl Future<Output = Result<T, Problem>>) -> Result<Option<T>, Problem> {
        let result = tokio::select! {
            biased;
            () = self.next() => return Ok(None),
            result = work => result,
        };
        if result.is_err() && tokio::time::timeout(engine::SIGNAL_DELAY, self.next()).await.is_ok() {
            return Ok(None);
        }
        result.map(Some)
    }

    async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }
}
