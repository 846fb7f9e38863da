//! One request of the browser app, carried out with the terminal's own commands.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use engine::{Observer, RunView};
use model::Notice;
use protocol::{Environment, Problem, Record};
use schedule::OwnJob;
use serde_json::json;
use web::{Errand, Order, Reach, Report, Task, Upload};

use super::{Session, Signals, home, open_for};
use crate::args::{Args, Command, MemoryCommand};
use crate::console::Console;
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::{Models, without_secrets};
use crate::settings::Settings;

const CONSOLE: Console = Console { json: true };
const DOCUMENTS: [&str; 6] = ["README.md", "README.rst", "README", "CONTRIBUTING.md", "docs", "doc"];
/// How long a driver whose run has stopped is given to let go of it.
const WINDING_DOWN: Duration = Duration::from_secs(3);

pub(super) async fn run(mut flags: Flags, env: Environment) -> Result<Exit, Problem> {
    // Neither Ctrl-C at the server nor the end of its terminal stops a run.
    let _ = rustix::process::setsid();
    let Errand { repository, run, task } = serde_json::from_reader(std::io::stdin().lock()).map_err(Problem::usage)?;
    flags.folder = repository;
    flags.run = run.map(|it| it.to_string());
    flags.detach = false;
    if let Task::Order(Order::Resume { max_cost, max_tokens }) = &task {
        flags.max_cost = max_cost.map(TryInto::try_into).transpose().map_err(Problem::usage)?.or(flags.max_cost);
        flags.max_tokens = max_tokens.or(flags.max_tokens);
        flags.typed.extend(max_cost.map(|_| "max_cost".to_owned()));
        flags.typed.extend(max_tokens.map(|_| "max_tokens".to_owned()));
    }
    let home = home(&env)?;
    let settings = Settings::load(&env)?;
    let mut signals = Signals::catch()?;
    // There may be no repository yet.
    if matches!(task, Task::Model) {
        let models = Models { flags: &flags, settings: &settings, env: &env, home: &home };
        CONSOLE.data(&json!({"type": "model", "name": without_secrets(&models.choose(None).await?).name}));
        return Ok(Exit::Done);
    }
    let engine = open_for(Arc::new(Reporter), &flags, &settings, &env, &home)?;
    let talk = RefCell::default();
    let unattached = RefCell::default();
    let session = Session { engine, flags, settings, env, home, console: CONSOLE, talk, unattached };
    session.let_driver_leave().await?;
    let memory = |command| Command::Memory { command: Some(command) };
    let command = match task {
        Task::Say { text, files } => return Box::pin(session.say(text.trim(), files, &mut signals)).await,
        Task::Order(order) => return Box::pin(session.order(order, &mut signals)).await,
        Task::Correct { id, text } => return session.correct(&id, &text).await,
        Task::Explore => {
            for source in DOCUMENTS.into_iter().filter(|it| session.engine.root().join(it).exists()) {
                // One with no text is no reason to leave out the others.
                let _ = session.obey(memory(MemoryCommand::Ingest { source: source.into() }), None, &mut signals).await;
            }
            Command::Explore { smells: false, limit: 0 }
        }
        Task::Recall { words } if words.trim().is_empty() => memory(MemoryCommand::List { limit: 200 }),
        Task::Recall { words } => memory(MemoryCommand::Search { words: vec![words], limit: 30 }),
        Task::Remember { text, reach } => {
            let user = matches!(reach, Reach::User);
            let organisation = matches!(reach, Reach::Organisation);
            memory(MemoryCommand::Add { words: vec![text], user, organisation })
        }
        Task::Forget { id } => memory(MemoryCommand::Forget { id }),
        Task::Model => return Ok(Exit::Done),
    };
    session.obey(command, None, &mut signals).await
}

impl Session {
    /// A page shows the stop, and its buttons, a moment before the driver is gone.
    async fn let_driver_leave(&self) -> Result<(), Problem> {
        let Some(name) = &self.flags.run else { return Ok(()) };
        let id = protocol::RunId::new(name);
        let began = Instant::now();
        while self.engine.is_driven(&id) && self.engine.view(&id)?.run.stop.is_some() && began.elapsed() < WINDING_DOWN
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    async fn say(&self, text: &str, files: Vec<Upload>, signals: &mut Signals) -> Result<Exit, Problem> {
        Console::begin_chat(None);
        let runs = self.flags.run.as_deref().map(|name| self.runs_of_talk(name)).transpose()?;
        self.talk.replace(Some(runs.unwrap_or_default()));
        let (_folder, paths) = Upload::save(&files, &self.home)?;
        drop(files);
        self.unattached.replace(paths);
        let command = match self.meaning(text)? {
            Some(command) if suits_browser(&command) => command,
            None if text.is_empty() => {
                return Err(Problem::usage("the message is empty").with_remedy("Say what you want."));
            }
            _ => {
                let remedy =
                    "Here you can give /fix, /add, /plan, /ask, /approve, /resume, /rewind, /cancel, /apply and /undo.";
                return Err(Problem::usage("that command is for the terminal").with_remedy(remedy));
            }
        };
        let exit = self.obey(command, None, signals).await?;
        if exit == Exit::Done && self.is_follow_up(text)? {
            return self.obey(Command::Steer { words: vec![text.into()] }, None, signals).await;
        }
        Ok(exit)
    }

    async fn order(&self, order: Order, signals: &mut Signals) -> Result<Exit, Problem> {
        let command = match order {
            Order::Approve { step } => Command::Approve { step },
            Order::Answer { text, step } => Command::Answer { words: vec![text], step },
            Order::Steer { text, about } => {
                let about = about.filter(|_| !text.trim().is_empty()).map(|it| format!("About {it}:"));
                Command::Steer { words: about.into_iter().chain([text]).collect() }
            }
            Order::Edit { text } => {
                let edit = protocol::Command::Edit { text, by: self.engine.person() };
                return self.tell(&self.chosen_run()?, &edit, signals).await;
            }
            Order::HandIn { text } => {
                let journal = self.engine.take(&self.chosen_run()?)?;
                journal.hand_in(&text)?;
                return self.drive_on(journal, signals).await;
            }
            Order::Rewind { step } => Command::Rewind { step },
            Order::Resume { .. } => Command::Resume,
            Order::Cancel { node } => Command::Cancel { node },
            Order::Pr => {
                let usual = Args::try_parse_from(["devagent", "pr"]).ok().and_then(|args| args.command);
                usual.ok_or_else(|| Problem::fault("pr has no defaults"))?
            }
            Order::Apply { markers } => Command::Apply { markers },
            Order::Undo { markers } => Command::Undo { markers },
        };
        self.obey(command, None, signals).await
    }
}

/// The others need the terminal, or print what the page has no place for.
fn suits_browser(command: &Command) -> bool {
    use Command as C;
    matches!(
        command,
        C::Run { plan: None, .. } | C::Plan { out: None, .. } | C::Fix { .. } | C::Add { .. } | C::Ask { .. }
    ) || matches!(command, C::Approve { .. } | C::Answer { .. } | C::Steer { .. } | C::Resume | C::Cancel { .. })
        || matches!(command, C::Rewind { .. } | C::Apply { .. } | C::Undo { .. })
}

/// The server reads events from the ledger, so it is told only what is not there.
struct Reporter;

impl Observer for Reporter {
    fn event(&self, record: &Record) {
        CONSOLE.data(&Report::Stored { run: record.run.clone() });
    }

    fn job(&self, job: &OwnJob) {
        self.step(match job {
            OwnJob::Survey { .. } => "Running the checks before any change",
            OwnJob::FindSetUp => "Working out how to run the tests",
            OwnJob::Verify { .. } => "Judging the change",
            OwnJob::VerifyRun { .. } => "Judging all the steps together",
            _ => return,
        });
    }

    fn notice(&self, notice: Notice) {
        match notice {
            Notice::Text(_) => {}
            Notice::Downloading { file, done, total } => {
                self.step(&format!("Downloading {file}: {}%", done.saturating_mul(100) / total.max(1)));
            }
            Notice::Retrying { cause, .. } => self.step(&format!("{cause}; trying again")),
            Notice::Preparing { what } => self.step(&what),
        }
    }

    fn step(&self, what: &str) {
        CONSOLE.data(&Report::Doing { text: what.into() });
    }

    fn prose(&self, line: &str) {
        CONSOLE.data(&Report::Prose { line: line.into() });
    }

    fn plan(&self, _: &dyn Fn() -> RunView) {}
}
