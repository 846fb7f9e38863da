//! The app: one checkout with the user's settings, which hands each request to its handler.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::{Engine, RunView};
use futures_util::future::LocalBoxFuture;
use protocol::{Problem, RunId};

use crate::chat::{self, Line};
use crate::config::{Config, Invocation, Platform};
use crate::deliver::OnConflict;
use crate::exit::Exit;
use crate::frontend::{Frontend, observer};
use crate::handlers::attach::{self, PendingAttachments};
use crate::handlers::{Context, commands, delivery, drive, edit, explain, inspect, judge, memories, pulls, start};
use crate::interrupt::{Abort, Interrupt};
use crate::proofs::Subject;
use crate::request::{NewRun, PullRequestOptions, Request, RunCommand, Upload};
use crate::selection::Selection;
use crate::update::Update;
use crate::{checkout, runs};

/// How long a driver whose run has stopped is given to let go of it.
const WINDING_DOWN: Duration = Duration::from_secs(3);

pub struct App {
    engine: Engine,
    config: Config,
    frontend: Arc<dyn Frontend>,
    interrupt: Rc<Interrupt>,
    selection: Selection,
    attachments: PendingAttachments,
}

impl App {
    /// Opens the checkout. `request` is the one request to be handled, or `None` for a chat.
    pub fn open(
        invocation: Invocation,
        platform: Platform,
        frontend: Arc<dyn Frontend>,
        interrupt: Rc<Interrupt>,
        request: Option<&Request>,
    ) -> Result<Self, Problem> {
        if request.is_none_or(Request::may_start_project) && checkout::init_if_empty(&invocation.folder, &platform.env)?
        {
            frontend.show(Update::ProjectCreated);
        }
        let selection = Selection::new(invocation.run.clone());
        let attachments = PendingAttachments::new(invocation.attach.clone());
        let config = Config::load(invocation, platform)?;
        let observer = observer(Arc::clone(&frontend));
        let engine = if request.is_some_and(Request::is_brief) {
            config.open_engine_briefly(observer)?
        } else {
            config.open_engine(observer)?
        };
        Ok(Self { engine, config, frontend, interrupt, selection, attachments })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Carries out a request. Its updates go to the front end as they happen.
    pub async fn handle(&self, request: Request) -> Result<Exit, Problem> {
        self.dispatch(request).await.or_else(Abort::into_exit)
    }

    /// The future is boxed, since all the handlers together make a very large one, and some requests lead to others.
    fn dispatch(&self, request: Request) -> LocalBoxFuture<'_, Result<Exit, Abort>> {
        let cx = self.context();
        Box::pin(async move {
            // `clean` first makes the room that a recovery may need.
            if !matches!(request, Request::Clean { .. }) {
                delivery::recover(cx)?;
            }
            let is_chat = self.selection.is_chat();
            match request {
                Request::Start(NewRun::Message { text }) => Box::pin(self.message(text)).await,
                Request::Start(new_run) => Box::pin(start::start(cx, &self.selection, new_run)).await,
                Request::Command(command) => Box::pin(self.command(command)).await,
                Request::Say { text, files } => self.say(text.trim(), files).await,
                Request::OpenEditor => {
                    let driver = engine::Driver::take(&self.engine, &self.run()?)?;
                    edit::edit_draft(cx, &driver)?;
                    Box::pin(drive::go_on(cx, driver)).await
                }
                Request::Drive => Box::pin(drive::go_on(cx, engine::Driver::take(&self.engine, &self.run()?)?)).await,
                Request::Publish(options) => Box::pin(pulls::publish(cx, &self.run()?, &options)).await,

                Request::Status | Request::List { .. } if self.has_no_runs()? => Ok(inspect::no_runs(cx)),
                Request::Status => Ok(inspect::status(cx, &self.run()?)?),
                Request::List { look_at_files } => Ok(inspect::list(cx, look_at_files)?),
                Request::Watch { from_start } => cx.interrupt.guard(inspect::watch(cx, &self.run()?, from_start)).await,
                Request::Show => Ok(inspect::show(cx, &self.run()?)?),
                Request::Clean { all } => cx.interrupt.guard(delivery::clean(cx, all, is_chat)).await,

                Request::Verify { base } => Box::pin(judge::verify(cx, base.as_deref())).await,
                Request::ShowProof { revision } => Ok(judge::show_proof(cx, self.proof_subject(revision.as_deref())?)?),
                Request::CheckProof { revision, rerun } => {
                    Box::pin(judge::check_proof(cx, self.proof_subject(revision.as_deref())?, rerun)).await
                }

                Request::Components => Ok(explain::components(cx)?),
                Request::Route { request } => Ok(explain::route(cx, &request).await?),
                Request::Explore => Box::pin(explain::explore(cx)).await,
                Request::Onboard => {
                    Box::pin(memories::ingest_own_documents(cx)).await?;
                    Box::pin(explain::explore(cx)).await
                }
                Request::Smells { limit } => Ok(explain::smells(cx, limit)?),
                Request::Explain { target } => Box::pin(explain::explain(cx, &target)).await,
                // In a chat, a question is part of the conversation, and so a run.
                Request::Ask { question } if is_chat => Box::pin(start::question(cx, &self.selection, &question)).await,
                Request::Ask { question } => Box::pin(explain::ask(cx, &question)).await,
                Request::Memory(request) => cx.interrupt.guard(Box::pin(memories::handle(cx, request))).await,
            }
        })
    }

    async fn command(&self, command: RunCommand) -> Result<Exit, Abort> {
        let cx = self.context();
        let id = &self.run()?;
        let on_conflict = |markers| if markers { OnConflict::Markers } else { OnConflict::Refuse };
        match command {
            RunCommand::Approve { step } => Box::pin(commands::approve(cx, id, step.as_deref())).await,
            RunCommand::Answer { text, step } => Box::pin(commands::answer(cx, id, &text, step.as_deref())).await,
            RunCommand::Steer { text, about } => Box::pin(commands::steer(cx, id, &text, about.as_deref())).await,
            RunCommand::Edit { text } => Box::pin(commands::replace_draft(cx, id, text)).await,
            RunCommand::HandIn { text } => Box::pin(commands::hand_in(cx, id, &text)).await,
            RunCommand::Rewind { step } => Ok(commands::rewind(cx, id, &step).await?),
            RunCommand::Resume { max_cost, max_tokens } => Box::pin(drive::resume(cx, id, max_cost, max_tokens)).await,
            RunCommand::Cancel { node } => Box::pin(commands::cancel(cx, id, node.as_deref())).await,
            RunCommand::Pr => Box::pin(pulls::publish(cx, id, &PullRequestOptions::default())).await,
            RunCommand::Apply { markers } => Box::pin(delivery::apply(cx, id, on_conflict(markers))).await,
            RunCommand::Undo { markers } => Ok(delivery::undo(cx, id, on_conflict(markers))?),
        }
    }

    /// Starts a run for the message, and steers the last change if the dispatcher finds that the message adds to that.
    async fn message(&self, text: String) -> Result<Exit, Abort> {
        let exit = self.dispatch(Request::Start(NewRun::Run { text: text.clone() })).await?;
        let latest = self.conversation().pop().map(|id| self.engine.view(&id)).transpose()?;
        let is_follow_up =
            latest.is_some_and(|view| view.run.preparation.kind == Some(protocol::RequestKind::FollowUp));
        if exit == Exit::Done && is_follow_up {
            return self.dispatch(Request::Command(RunCommand::steer(text))).await;
        }
        Ok(exit)
    }

    /// One line of a chat that keeps no app open between its lines, and has no terminal.
    async fn say(&self, text: &str, files: Vec<Upload>) -> Result<Exit, Abort> {
        match self.selection.name() {
            Some(name) => self.continue_conversation(Some(name))?,
            None => self.start_conversation(),
        }
        let (_folder, paths) = attach::save_uploads(files, &self.config.platform.home)?;
        self.attachments.replace(paths);
        let request = match chat::parse(text)? {
            Line::Text => {
                let empty = || Problem::usage("the message is empty").with_remedy("Say what you want.");
                Some(self.meaning(text)?.ok_or_else(empty)?)
            }
            Line::Request(request) => Some(request),
            _ => None,
        };
        let request = request.filter(|request| *request != Request::OpenEditor).ok_or_else(|| {
            Problem::usage("that command is for the terminal").with_remedy(
                "Here you can give /fix, /add, /plan, /ask, /approve, /resume, /rewind, /cancel, /apply and /undo.",
            )
        })?;
        self.dispatch(request).await
    }

    pub fn start_conversation(&self) {
        self.selection.start_conversation();
    }

    /// Continues the conversation of the run with that name, or else the latest.
    pub fn continue_conversation(&self, name: Option<&str>) -> Result<(), Problem> {
        self.selection.continue_conversation(&self.engine, name)
    }

    /// The runs of the chat's conversation, oldest first.
    pub fn conversation(&self) -> Vec<RunId> {
        self.selection.conversation().unwrap_or_default()
    }

    /// The chat's current run, if that is unfinished or waits for the person.
    pub fn open_run(&self) -> Result<Option<RunView>, Problem> {
        let current = self.selection.current(&self.engine)?;
        let open = current.filter(|view| !view.status.is_final() || view.run.awaits().is_some());
        open.map(|view| runs::full_view(&self.engine, &view.id)).transpose()
    }

    /// What a [`Line::Text`] asks for, as the conversation stands.
    pub fn meaning(&self, text: &str) -> Result<Option<Request>, Problem> {
        Ok(chat::meaning(text, self.selection.current(&self.engine)?.as_ref()))
    }

    /// The first half of [`Request::OpenEditor`], for a chat, which must not read the keyboard while the editor does.
    pub fn edit_draft(&self) -> Result<(), Problem> {
        edit::edit_draft(self.context(), &engine::Driver::take(&self.engine, &self.run()?)?)
    }

    /// Passes a request that was typed as `line` to the run that this app is driving. Anything that cannot go through
    /// that run's inbox is refused with [`busy`](Self::busy).
    pub async fn interject(&self, request: Request, line: &str) -> Result<(), Problem> {
        let driven = self.conversation().into_iter().rev().find(|id| self.engine.is_driven(id));
        let (Request::Command(command), Some(id)) = (request, driven) else { return Err(Self::busy()) };
        let command = commands::for_inbox(&self.engine, &id, command)?.ok_or_else(Self::busy)?;
        engine::Driver::send(&self.engine, &id, &command)?;
        if let Some(attached) = attach::read(self.context(), line).await? {
            engine::Driver::send(&self.engine, &id, &attached)?;
        }
        Ok(())
    }

    pub fn busy() -> Problem {
        Problem::refused("that has to wait for the work under way")
            .with_remedy("Ctrl-C stops it. The up key brings your line back.")
    }

    /// Waits briefly for the driver of the named run to exit, if the run has stopped. A page shows the stop, and its
    /// buttons, a moment before the driver is gone.
    pub async fn wait_for_stopped_driver(&self) -> Result<(), Problem> {
        let Some(id) = self.selection.name().map(RunId::new) else { return Ok(()) };
        let began = Instant::now();
        while self.engine.is_driven(&id) && self.engine.view(&id)?.run.stop.is_some() && began.elapsed() < WINDING_DOWN
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    fn context(&self) -> Context<'_> {
        Context {
            engine: &self.engine,
            config: &self.config,
            frontend: &*self.frontend,
            interrupt: &self.interrupt,
            attachments: &self.attachments,
        }
    }

    fn run(&self) -> Result<RunId, Problem> {
        let id = self.selection.run(&self.engine)?;
        self.frontend.show(Update::Selected(id.clone()));
        Ok(id)
    }

    fn has_no_runs(&self) -> Result<bool, Problem> {
        Ok(self.engine.runs()?.is_empty() && self.selection.name().is_none())
    }

    fn proof_subject<'a>(&self, revision: Option<&'a str>) -> Result<Subject<'a>, Problem> {
        Ok(match (revision, self.selection.name()) {
            (Some(revision), _) => Subject::Revision(revision),
            (None, Some(_)) => Subject::Run(self.run()?),
            (None, None) => Subject::Latest,
        })
    }
}
