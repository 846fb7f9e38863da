//! What each command does, in the engine's terms.

mod build;
mod chat;
mod components;
mod deliver;
mod detach;
mod doctor;
mod drive;
mod edit;
mod errand;
mod eval;
mod inspect;
mod judge;
mod manual;
mod pool;
mod pr;
mod recall;
mod route;
mod search;
mod serve;
mod signals;
mod tell;
mod understand;
mod worker;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use app::deliver::OnConflict;
use engine::{Engine, Hook};
use protocol::{Environment, FreeRequest, Intent, Plan, Problem, RequestKind, RunId};

pub use pr::Pr;
pub use search::Search;
pub use serve::Serve;
pub use worker::Worker;

use self::build::Request;
use self::eval::Eval;
pub use self::eval::EvalCommand;
use self::signals::Signals;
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
    /// In a chat, the runs of its conversation, oldest first.
    talk: RefCell<Option<Vec<RunId>>>,
    /// What `--attach` names, until a message has taken it.
    unattached: RefCell<Vec<String>>,
}

pub async fn run(Args { command, take_up, flags }: Args, env: Environment, console: Console) -> Result<Exit, Problem> {
    pool::refuse_if_absent(flags.temporal.as_deref().is_some_and(|it| it != pool::NONE))?;
    match &command {
        Some(_) if take_up.is_some() => {
            return Err(Problem::usage("--continue takes up a chat").with_remedy("Give it without a command."));
        }
        Some(Command::Relay { ports }) => {
            let on_ready = || console.text(Page::default().line(PLAIN, engine::RELAY_READY));
            return engine::relay(ports, on_ready).await.map(|()| Exit::Done).map_err(Problem::fault);
        }
        Some(Command::Search(search)) => return search.run(&flags, &env, console).await,
        Some(Command::Completions { shell }) => return Ok(manual::completions(*shell, console)),
        Some(Command::Manual { man }) => return manual::run(man.as_deref(), console),
        Some(Command::Serve(serve)) => return serve.run(flags, env, console).await,
        Some(Command::Worker(worker)) => return worker.run(flags, env, console).await,
        _ => {}
    }
    // It may wait for standard input, which Ctrl-C must still be able to end.
    let plan = command.as_ref().map(plan_of).transpose()?.flatten();
    // From here on a signal cannot cut a write to the user's files in half.
    let mut signals = Signals::catch()?;
    let home = home(&env)?;
    match command {
        Some(Command::Eval { command }) => {
            return Eval { flags: &flags, env: &env, home: &home, console }.obey(*command, &mut signals).await;
        }
        Some(Command::Doctor) => {
            return Ok(signals.or(doctor::run(&flags, &env, &home, console)).await?.unwrap_or(Exit::Interrupted));
        }
        None | Some(Command::Add { .. } | Command::Run { .. })
            if app::checkout::init_if_empty(&flags.folder, &env)? =>
        {
            Console::progress(Page::default().line(PLAIN, "The folder is empty, so it was made a git repository."));
        }
        _ => {}
    }
    let settings = Settings::load(&env)?;
    let engine = match command {
        Some(Command::Clean { .. } | Command::Status { watch: false, .. } | Command::Show) => {
            app::checkout::open_briefly(&flags.folder, &home, env.clone(), Arc::new(Progress::new(console)))?
        }
        _ => open(&flags, &settings, &env, &home, console)?,
    };
    let unattached = flags.attach.clone().into();
    let session = Session { engine, flags, settings, env, home, console, talk: RefCell::default(), unattached };
    match command {
        Some(command) => session.obey(command, plan, &mut signals).await,
        None => Box::pin(session.chat(take_up.as_deref(), &mut signals)).await,
    }
}

fn plan_of(command: &Command) -> Result<Option<Plan>, Problem> {
    if let Command::Run { plan: Some(path), .. } = command { build::read_plan(path).map(Some) } else { Ok(None) }
}

/// A command's work. It is boxed, since all the commands together make a very large future.
type Work<'a> = std::pin::Pin<Box<dyn Future<Output = Result<Exit, Problem>> + 'a>>;

impl Session {
    fn obey<'a>(&'a self, command: Command, plan: Option<Plan>, signals: &'a mut Signals) -> Work<'a> {
        Box::pin(self.carry(command, plan, signals))
    }

    async fn carry(&self, command: Command, plan: Option<Plan>, signals: &mut Signals) -> Result<Exit, Problem> {
        // `clean` first makes the room that a recovery may need.
        if !matches!(command, Command::Clean { .. }) {
            self.recover()?;
        }
        let on_conflict = |markers| if markers { OnConflict::Markers } else { OnConflict::Refuse };
        let unless_stopped = |exit: Option<Exit>| exit.unwrap_or(Exit::Interrupted);
        match command {
            Command::Fix { words, issue } => self.build(Intent::Fix, &words, issue.as_deref(), signals).await,
            Command::Add { words, issue } => self.build(Intent::Feature, &words, issue.as_deref(), signals).await,
            Command::Run { words, .. } => match plan {
                Some(plan) => self.carry_out(plan, signals).await,
                None => self.start(Request::wish(&words, FreeRequest::default())?, signals).await,
            },
            Command::Plan { words, out } => self.start(Request::plan(&words, out)?, signals).await,
            Command::Verify { base, markdown } => self.verify(base.as_deref(), markdown, signals).await,
            Command::Components { route: Some(request), .. } => self.route(&request),
            Command::Components { mermaid, .. } => self.components(mermaid),
            Command::Explore { smells: true, limit } => self.smells(limit),
            Command::Explore { .. } => self.explore(signals).await,
            Command::Explain { target } => self.explain(&target, signals).await,
            // There it is part of the conversation.
            Command::Ask { words } if Console::is_chat() => {
                self.start(
                    Request::wish(&words, FreeRequest { way: Some(RequestKind::Question), ..FreeRequest::default() })?,
                    signals,
                )
                .await
            }
            Command::Ask { words } => self.ask(&words, signals).await,
            Command::Proof { command } => Box::pin(self.proof(command, signals)).await,
            Command::Resume => Box::pin(self.resume(signals)).await,
            Command::Drive => self.drive_detached(signals).await,
            Command::Approve { step } => self.approve(step.as_deref(), signals).await,
            Command::Answer { words, step } => self.answer(&words, step.as_deref(), signals).await,
            Command::Edit => self.edit(signals).await,
            Command::Steer { words } => self.steer(&words, signals).await,
            Command::Rewind { step } => self.rewind(&step).await,
            Command::Cancel { node } => self.cancel(node.as_deref(), signals).await,
            Command::Memory { command } => signals.or(self.memory(command)).await.map(unless_stopped),
            Command::Apply { markers } => self.apply(on_conflict(markers), signals).await,
            Command::Pr(pr) => Box::pin(self.pr(&pr, signals)).await,
            Command::Undo { markers } => self.undo(on_conflict(markers)),
            Command::Status { watch: true, .. } => signals.or(self.watch()).await.map(unless_stopped),
            Command::Status { all, .. } => self.status(all),
            Command::Show => self.show(),
            Command::Clean { all } => signals.or(self.clean(all)).await.map(unless_stopped),
            Command::Doctor => {
                signals.or(doctor::run(&self.flags, &self.env, &self.home, self.console)).await.map(unless_stopped)
            }
            Command::Eval { command } => Eval::of(self).obey(*command, signals).await,
            Command::Search(search) => search.run(&self.flags, &self.env, self.console).await,
            Command::Completions { shell } => Ok(manual::completions(shell, self.console)),
            Command::Manual { man } => manual::run(man.as_deref(), self.console),
            Command::Serve(_) => Err(Problem::usage("serve cannot be given in a chat")),
            Command::Worker(_) => Err(Problem::usage("worker cannot be given in a chat")),
            Command::Relay { .. } => Err(Problem::usage("relay is internal")),
        }
    }

    fn chosen_run(&self) -> Result<RunId, Problem> {
        let id = match self.run_in_hand()? {
            Some(view) => view.id,
            None => app::runs::find(&self.engine, self.flags.run.as_deref())?,
        };
        Console::speak_of(&id);
        Ok(id)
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
    open_for(Arc::new(Progress::new(console)), flags, settings, env, home)
}

fn open_for(
    observer: Arc<dyn engine::Observer>,
    flags: &Flags,
    settings: &Settings,
    env: &Environment,
    home: &Path,
) -> Result<Engine, Problem> {
    let mut engine = app::checkout::open(&flags.folder, home, env.clone(), observer)?;
    engine.services = settings.services(engine.root(), env)?;
    engine.limits = settings.limits;
    engine.tracer = crate::traces::tracer(env);
    engine.forge = settings.forge.clone();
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
