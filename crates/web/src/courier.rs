//! Hands an errand to a process of its own, and listens to it for as long as both live.

use std::process::Stdio;
use std::sync::Arc;

use protocol::text::{clip, headline};
use protocol::{Problem, ProblemKind, RunId};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::oneshot;

use crate::errand::{Errand, Report};
use crate::state::{App, lock};

const MAX_PROSE_BYTES: usize = 64 << 10;
const MOST_NOTES: usize = 20;

/// What a run's driver has said that is no event.
#[derive(Clone, Default)]
pub struct Live {
    pub doing: Option<String>,
    pub prose: String,
    /// Such as an attachment that could not be read. They stand until the next errand.
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Receipt {
    pub run: Option<RunId>,
    /// What it printed, as with `--json`.
    pub lines: Vec<Value>,
}

type Outcome = Result<Receipt, Problem>;

impl App {
    /// Returns when the errand is done, or for one that drives a run, as soon as the ledger has the command.
    pub async fn send(self: &Arc<Self>, errand: Errand) -> Outcome {
        let (program, arguments) = &self.config.runner;
        let unstarted = |error: std::io::Error| {
            Problem::fault(format!("{} cannot be started: {error}", program.display()))
                .with_remedy("If devagent was moved or upgraded, start `devagent serve` again.")
        };
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(self.config.env.iter());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().map_err(unstarted)?;
        if let Some(run) = &errand.run {
            self.alter(run, |live| live.notes.clear());
        }
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(Arc::clone(self).attend(child, errand, sender));
        receiver.await.map_err(Problem::fault)?
    }

    async fn attend(self: Arc<Self>, mut child: Child, errand: Errand, sender: oneshot::Sender<Outcome>) {
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return;
        };
        // If this fails the process is gone, and its exit says why.
        let _ = input.write_all(&serde_json::to_vec(&errand).unwrap_or_default()).await;
        let drives = errand.task.drives();
        let run = std::sync::Mutex::new(errand.run.clone());
        drop((input, errand));
        let mut sender = Some(sender);
        let mut lines = Vec::<Value>::new();
        let listen = async {
            let mut output = BufReader::new(output).lines();
            while let Ok(Some(line)) = output.next_line().await {
                let Ok(report) = serde_json::from_str::<Report>(&line) else {
                    lines.extend(serde_json::from_str::<Value>(&line));
                    continue;
                };
                if let Report::Stored { run: stored } = &report {
                    *lock(&run) = Some(stored.clone());
                    if let Some(sender) = sender.take_if(|_| drives) {
                        let _ = sender.send(Ok(Receipt { run: Some(stored.clone()), lines: Vec::new() }));
                    }
                }
                if let Some(run) = &*lock(&run) {
                    self.alter(run, |live| live.hear(report));
                }
            }
        };
        let ((), last_words) = tokio::join!(listen, self.take_notes(errors, &run));
        let code = child.wait().await.ok().and_then(|status| status.code());
        let problem = problem_of(&lines, code, &last_words);
        let run = lock(&run).take();
        if let Some(run) = &run {
            // Nobody waits for this any more, so the page has to say it.
            let late = problem.clone().filter(|_| sender.is_none());
            let late = late.map(|it| format!("{}. {}", it.message, it.remedy.unwrap_or_default()));
            self.alter(run, |live| {
                live.notes.extend(late);
                *live = Live { notes: std::mem::take(&mut live.notes), ..Live::default() };
            });
        }
        if let Some(sender) = sender {
            let _ = sender.send(problem.map_or(Ok(Receipt { run, lines }), Err));
        }
    }

    /// Returns the last line.
    async fn take_notes(&self, errors: ChildStderr, run: &std::sync::Mutex<Option<RunId>>) -> String {
        let mut errors = BufReader::new(errors).split(b'\n');
        let mut last = String::new();
        while let Ok(Some(line)) = errors.next_segment().await {
            last = headline(&String::from_utf8_lossy(&line), 500);
            if let Some((note, run)) = last.strip_prefix("note: ").zip(lock(run).as_ref()) {
                self.alter(run, |live| live.notes.extend((live.notes.len() < MOST_NOTES).then(|| note.to_owned())));
            }
        }
        last
    }

    fn alter(&self, run: &RunId, change: impl FnOnce(&mut Live)) {
        let mut all = lock(&self.live);
        change(all.entry(run.clone()).or_default());
        all.retain(|_, it| it.doing.is_some() || !it.prose.is_empty() || !it.notes.is_empty());
        self.changes.send_replace(());
    }
}

impl Live {
    fn hear(&mut self, report: Report) {
        match report {
            Report::Stored { .. } => self.doing = None,
            Report::Doing { text } => self.doing = Some(headline(&text, 200)),
            Report::Prose { line } => self.prose = clip(&format!("{}{line}\n", self.prose), MAX_PROSE_BYTES).into(),
        }
    }
}

/// A run that fails or waits is no problem of the errand's: the ledger tells of that.
fn problem_of(lines: &[Value], code: Option<i32>, last_words: &str) -> Option<Problem> {
    let Some(error) = lines.iter().find(|line| line["type"] == "error") else {
        let is_orderly = matches!(code, Some(0..=4 | 130));
        return (!is_orderly).then(|| Problem::fault(format!("devagent ended unexpectedly {last_words}").trim()));
    };
    let kind = match code {
        Some(2) => ProblemKind::Usage,
        Some(4) => ProblemKind::Fault,
        _ => ProblemKind::Refused,
    };
    let problem = Problem::new(kind, error["message"].as_str().unwrap_or_default());
    Some(Problem { remedy: error["remedy"].as_str().map(Into::into), ..problem })
}
