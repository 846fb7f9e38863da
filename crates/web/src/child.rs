//! Hands a request to a `devagent` process of its own, and reads its updates for as long as both live.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use app::config::{Invocation, Platform};
use app::{Envelope, Phase, Request, Update};
use protocol::{Problem, RunId};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use crate::live::{Live, LiveRun};

/// A request, with the checkout and the run that it is for.
pub struct Call {
    pub repository: PathBuf,
    pub run: Option<RunId>,
    pub request: Request,
}

#[derive(Default)]
pub struct Reply {
    pub run: Option<RunId>,
    /// The request's reports, as `--json` prints them.
    pub lines: Vec<Value>,
}

#[derive(Clone)]
pub struct Children {
    invocation: Arc<Invocation>,
    platform: Platform,
    argument: &'static str,
    live: Arc<Live>,
}

impl Children {
    /// Every request gets the terms that the server was started with.
    pub fn new(invocation: &Invocation, platform: Platform, argument: &'static str, live: Arc<Live>) -> Self {
        let mut invocation = Invocation { detach: false, attach: Vec::new(), ..invocation.clone() };
        // The page shows which changed lines no test runs.
        invocation.options.coverage.get_or_insert(true);
        Self { invocation: Arc::new(invocation), platform, argument, live }
    }

    /// Returns when the request is done, or for one that drives a run, as soon as the ledger has its first event.
    pub async fn send(&self, Call { repository, run, request }: Call) -> Result<Reply, Problem> {
        let replies_early = request.may_drive();
        let name = run.as_ref().map(ToString::to_string);
        let invocation = Invocation { folder: repository, run: name, ..Invocation::clone(&self.invocation) };
        let input = serde_json::to_vec(&Envelope { invocation, request }).map_err(Problem::fault)?;
        let child = self.spawn()?;
        if let Some(run) = &run {
            self.live.change(run, |live| live.notes.clear());
        }
        let (caller, reply) = oneshot::channel();
        let listener = Listener::new(Arc::clone(&self.live), run, caller, replies_early);
        tokio::spawn(supervise(child, input, listener));
        reply.await.map_err(Problem::fault)?
    }

    fn spawn(&self) -> Result<Child, Problem> {
        let Platform { program, env, .. } = &self.platform;
        let mut command = Command::new(program);
        command.arg(self.argument).env_clear().envs(env.iter());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().map_err(|error| {
            Problem::fault(format!("{} cannot be started: {error}", program.display()))
                .with_remedy("If devagent was moved or upgraded, start `devagent serve` again.")
        })
    }
}

async fn supervise(mut child: Child, input: Vec<u8>, mut listener: Listener) {
    let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else { return };
    // If this fails the process is gone, and its updates or its exit say why.
    let _ = stdin.write_all(&input).await;
    drop((stdin, input));
    let mut lines = BufReader::new(stdout).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if let Ok(update) = serde_json::from_str(&line) {
            listener.take(update);
        }
    }
    listener.finish(child.wait().await.ok());
}

/// Turns one child's updates into the reply to its caller, and into what the run's page shows.
struct Listener {
    live: Arc<Live>,
    /// Whoever still waits for the reply.
    caller: Option<oneshot::Sender<Result<Reply, Problem>>>,
    replies_early: bool,
    /// The run whose page shows the updates: that of the latest event, or else the one that the request came from.
    run: Option<RunId>,
    /// The run that the child acts on, which advice has to name.
    selected: Option<RunId>,
    lines: Vec<Value>,
    problem: Option<Problem>,
}

impl Listener {
    fn new(
        live: Arc<Live>,
        run: Option<RunId>,
        caller: oneshot::Sender<Result<Reply, Problem>>,
        replies_early: bool,
    ) -> Self {
        Self { live, caller: Some(caller), replies_early, run, selected: None, lines: Vec::new(), problem: None }
    }

    fn take(&mut self, update: Update<Vec<Value>>) {
        match update {
            // Pages read the event itself from the ledger.
            Update::Event(record) => {
                self.run = Some(record.run);
                if let Some(caller) = self.caller.take_if(|_| self.replies_early) {
                    let _ = caller.send(Ok(Reply { run: self.run.clone(), lines: Vec::new() }));
                }
                self.show(|live| live.activity = None);
            }
            Update::Selected(run) => self.selected = Some(run),
            Update::Phase(phase @ (Phase::Surveying | Phase::FindingSetUp | Phase::Judging | Phase::JudgingRun)) => {
                self.show(|live| live.set_activity(phase.label()));
            }
            Update::Step(what) | Update::Preparing(what) => self.show(|live| live.set_activity(&what)),
            Update::Progress(progress) if progress.is_over() => self.show(|live| live.activity = None),
            Update::Progress(progress) => self.show(|live| live.set_activity(&progress.to_string())),
            Update::Downloading { file, done, total } => {
                let percent = done.saturating_mul(100) / total.max(1);
                self.show(|live| live.set_activity(&format!("Downloading {file}: {percent}%")));
            }
            Update::Retrying { cause, .. } => self.show(|live| live.set_activity(&format!("{cause}; trying again"))),
            Update::Prose(line) => self.show(|live| live.add_prose(&line)),
            Update::Note(note) => self.show(|live| live.add_note(&note)),
            Update::Advice(note) => self.show(|live| live.add_note(&self.naming_run(&note))),
            Update::Problem(problem) => {
                let remedy = problem.remedy.as_deref().map(|remedy| self.naming_run(remedy));
                self.problem.get_or_insert(Problem { remedy, ..problem });
            }
            Update::Report(lines) => self.lines.extend(lines),
            // A page gets these from the run's state, or has no place for them.
            Update::Phase(_)
            | Update::Indexing { .. }
            | Update::ProjectCreated
            | Update::GuideModel { .. }
            | Update::AnswerOutdated
            | Update::Published(_) => {}
        }
    }

    /// A run that fails or waits is no problem of the request's, since the ledger tells of that.
    fn finish(mut self, status: Option<ExitStatus>) {
        let is_orderly = matches!(status.and_then(|status| status.code()), Some(0..=4 | 130));
        if !is_orderly {
            self.problem.get_or_insert_with(|| Problem::fault("devagent ended unexpectedly"));
        }
        self.show(|live| {
            live.activity = None;
            live.prose.clear();
            // Nobody waits for the reply any more, so the page has to show the problem.
            if let Some(Problem { message, remedy, .. }) = self.problem.as_ref().filter(|_| self.caller.is_none()) {
                live.notes.push(format!("{message}. {}", remedy.as_deref().unwrap_or_default()));
            }
        });
        if let Some(caller) = self.caller {
            let _ = caller.send(self.problem.map_or(Ok(Reply { run: self.run, lines: self.lines }), Err));
        }
    }

    fn show(&self, change: impl FnOnce(&mut LiveRun)) {
        if let Some(run) = &self.run {
            self.live.change(run, change);
        }
    }

    fn naming_run(&self, advice: &str) -> String {
        self.selected.as_ref().map_or_else(|| advice.to_owned(), |run| run.named_in(advice))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use app::Report;
    use protocol::ProblemKind;

    use super::*;

    /// Sends the updates through their JSON, as a child does, and ends with that wait status.
    fn listen(updates: Vec<Update>, wait_status: i32) -> (Result<Reply, Problem>, LiveRun) {
        let live = Arc::new(Live::new());
        let run = RunId::new("fix-a");
        let (caller, mut reply) = oneshot::channel();
        let mut listener = Listener::new(Arc::clone(&live), Some(run.clone()), caller, false);
        for update in updates {
            listener.take(serde_json::from_str(&serde_json::to_string(&update).unwrap()).unwrap());
        }
        listener.finish(Some(ExitStatus::from_raw(wait_status)));
        (reply.try_recv().unwrap(), live.get(&run))
    }

    #[test]
    fn a_report_is_the_reply_and_a_note_stays_on_the_page() {
        let report = Report::PassedOn(RunId::new("fix-a"));
        let updates = vec![Update::Note("b.pdf has no text".into()), Update::Report(Box::new(report))];
        let (reply, live) = listen(updates, 0);
        let lines = reply.unwrap().lines;
        assert_eq!(lines.len(), 1);
        assert_eq!(lines[0]["status"], "running");
        assert_eq!(live.notes, ["b.pdf has no text"]);
    }

    #[test]
    fn a_problem_keeps_its_kind_and_its_remedy_names_the_run() {
        let problem = Problem::usage("that is wrong").with_remedy("Try `devagent undo`.");
        let (reply, _) = listen(vec![Update::Selected(RunId::new("fix-b")), Update::Problem(problem)], 2 << 8);
        let problem = reply.err().unwrap();
        assert_eq!(problem.kind, ProblemKind::Usage);
        assert_eq!(problem.remedy.as_deref(), Some("Try `devagent undo --run fix-b`."));
    }

    #[test]
    fn a_child_that_is_killed_is_a_fault() {
        assert_eq!(listen(Vec::new(), 9).0.err().map(|problem| problem.kind), Some(ProblemKind::Fault));
    }
}
