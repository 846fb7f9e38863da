//! What the app needs of a front end.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Child;
use std::sync::Arc;

use engine::{Observer, RunView};
use futures_util::future::LocalBoxFuture;
use model::Notice;
use protocol::{GateProgress, Problem, Record, RunId};
use schedule::OwnJob;

use crate::exit::Exit;
use crate::update::{Phase, Report, Update};

/// Only `show` is required. The rest is for a front end that has a person at the keyboard.
pub trait Frontend: Send + Sync {
    /// Takes the next update. The work waits for this, so an update is out before whatever follows it happens.
    fn show(&self, update: Update);

    /// The run has come to another step. Reading `view` is costly, so only a front end that draws the plan calls it.
    fn show_plan(&self, _view: &dyn Fn() -> RunView) {}

    /// Whether questions are put while a request is handled. If not, the run stops and waits for the next request.
    fn can_ask(&self) -> bool {
        false
    }

    /// The line that the person types, or `None` at the end of the input.
    fn ask(&self, _prompt: Prompt) -> LocalBoxFuture<'_, Option<String>> {
        Box::pin(async { None })
    }

    /// Asks how the person liked a run that has ended, and keeps the rating.
    fn ask_rating<'a>(&'a self, _run: &'a RunId) -> LocalBoxFuture<'a, Result<(), Problem>> {
        Box::pin(async { Ok(()) })
    }

    /// Returns once the person has edited the file.
    fn edit(&self, _file: &Path) -> Result<(), Problem> {
        Err(Problem::usage("an editor needs the terminal"))
    }

    /// Starts a process that outlives this one, and handles [`Request::Drive`](crate::Request::Drive).
    fn spawn_driver(&self, _driver: BackgroundDriver<'_>) -> io::Result<Child> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// What a person is asked for. The question itself has been shown in a report by then.
pub enum Prompt {
    /// An answer to the run's question, or a comment on its spec or plan.
    Answer,
    /// Whether to take a change despite its verdict.
    Approval,
    /// `once`, `run`, `always` or `no`.
    Permission,
    /// What a builder that cannot go on should do.
    Advice,
    /// Whether to delete the branches of these runs, whose change is nowhere else.
    DeleteBranches(Vec<RunId>),
}

/// What a detached driver needs besides the run's terms, which the ledger has.
pub struct BackgroundDriver<'a> {
    pub run: &'a RunId,
    pub checkout: &'a Path,
    /// The file that takes all of the driver's output.
    pub log: File,
    pub apply: bool,
    pub pr: bool,
    /// The model's address in full. The ledger has it without its secrets.
    pub base_url: Option<&'a str>,
    /// The user's hook, which may hold a secret too.
    pub notify: Option<&'a str>,
}

impl dyn Frontend + '_ {
    pub fn note(&self, text: impl Into<String>) {
        self.show(Update::Note(text.into()));
    }

    pub fn report(&self, report: Report) {
        self.show(Update::Report(Box::new(report)));
    }

    /// Shows a problem after which the request goes on, and returns the exit that it calls for.
    pub fn problem(&self, problem: Problem) -> Exit {
        let exit = problem.kind.into();
        self.show(Update::Problem(problem));
        exit
    }

    pub fn notice(&self, notice: Notice) {
        self.show(match notice {
            Notice::Text(_) => return,
            Notice::Downloading { file, done, total } => Update::Downloading { file, done, total },
            Notice::Retrying { cause, wait } => Update::Retrying { cause, wait },
            Notice::Preparing { what } => Update::Preparing(what),
        });
    }
}

/// An observer for an engine, which passes all that it sees to the front end as updates.
pub fn observer(frontend: Arc<dyn Frontend>) -> Arc<dyn Observer> {
    Arc::new(Forwarder(frontend))
}

struct Forwarder(Arc<dyn Frontend>);

impl Observer for Forwarder {
    fn event(&self, record: &Record) {
        self.0.show(Update::Event(Box::new(record.clone())));
    }

    fn job(&self, job: &OwnJob) {
        self.0.show(Update::Phase(match job {
            OwnJob::Specify { .. } => Phase::Specifying,
            OwnJob::Plan => Phase::Planning,
            OwnJob::Revise { blocked: None } => Phase::Revising,
            OwnJob::Revise { .. } => Phase::Unblocking,
            OwnJob::Survey { .. } => Phase::Surveying,
            OwnJob::FindSetUp => Phase::FindingSetUp,
            OwnJob::Verify { .. } => Phase::Judging,
            OwnJob::VerifyRun { .. } => Phase::JudgingRun,
            _ => return,
        }));
    }

    fn notice(&self, notice: Notice) {
        self.0.notice(notice);
    }

    fn step(&self, what: &str) {
        self.0.show(Update::Step(what.to_owned()));
    }

    fn progress(&self, progress: GateProgress) {
        self.0.show(Update::Progress(progress));
    }

    fn prose(&self, line: &str) {
        self.0.show(Update::Prose(line.to_owned()));
    }

    fn plan(&self, view: &dyn Fn() -> RunView) {
        self.0.show_plan(view);
    }
}
