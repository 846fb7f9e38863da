//! The user's command or webhook, which gets each checkpoint, question and result as JSON. News waits in the outbox
//! until it has been taken, so it may come twice but is never lost. Its `run` and `seq` are its key.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ledger::Tray;
use model::Provider;
use protocol::text::headline;
use protocol::{Environment, Event, Question, RunId};
use schedule::Run;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::journal::Journal;
use crate::runs::Engine;
use crate::summary::{RunSummary, SummaryKind};

const OWN_SECRETS: [&str; 5] =
    ["DEVAGENT_API_KEY", "DEVAGENT_BASE_URL", "DEVAGENT_EMBEDDINGS_KEY", "BRAVE_API_KEY", "TAVILY_API_KEY"];
const PATIENCE: Duration = Duration::from_secs(15);

/// An HTTP address to post to, or else a shell command, which reads its standard input.
pub struct Hook(pub String);

/// `run` is the state before the event.
pub(crate) fn news(engine: &Engine, id: &RunId, run: &Run, event: &Event) -> Option<Value> {
    let step = |number: u32| run.steps.get((number as usize).wrapping_sub(1));
    // What a helper does is for its lead.
    let of_child = |name: &str| run.step_of(name).filter(|step| run.delegate(*step).is_some()).map(schedule::number);
    let mut news = match event {
        Event::Checkpointed { step: number, name, commit } => {
            let sprint = step(*number)?.work.as_ref()?.approvable()?;
            let mut baton = sprint.outcome.as_ref()?.baton.clone();
            baton.open_issues.extend(sprint.open_issues());
            json!({"type": "checkpoint", "step": number, "name": name, "commit": commit, "verdict": sprint.verdict(),
                   "next_input": baton.next_input, "baton": baton})
        }
        Event::Merged { child, commit } => {
            let number = of_child(child)?;
            let harvest = run.child(child)?.harvest.as_ref()?;
            json!({"type": "checkpoint", "step": number, "name": step(number)?.name, "commit": commit,
                   "verdict": harvest.verdict, "next_input": harvest.baton.next_input, "baton": harvest.baton})
        }
        Event::Asked { step, name, question } => asking(*step, name, question),
        Event::ChildStopped { child, standstill } => {
            asking(of_child(child)?, &run.child(child)?.step, standstill.question.as_ref()?)
        }
        Event::Provisional { step, name, reason: Some(reason) } => {
            json!({"type": "question", "step": step, "name": name, "cause": "approval", "text": reason, "request": null, "trail": []})
        }
        Event::Stopped(stop) => {
            let mut run = run.clone();
            run.apply(event);
            json!(RunSummary::new(&engine.view_of(id, run, stop.status()), SummaryKind::Result))
        }
        _ => return None,
    };
    news["run"] = json!(id);
    news["branch"] = json!(id.branch());
    Some(news)
}

fn asking(step: u32, name: &str, question: &Question) -> Value {
    json!({"type": "question", "step": step, "name": name, "cause": question.cause, "text": question.text,
           "request": question.request, "trail": question.trail, "suggestion": question.suggestion,
           "choices": question.choices})
}

impl Journal<'_> {
    /// Sends what is in the outbox, in order. A hook that fails never stops the run.
    pub(crate) async fn notify(&self, tries: u32) {
        let Some(hook) = &self.engine.hook else { return };
        let mut failures = 0;
        let letters = self.engine.ledger().letters(&self.id, Tray::Outbox).unwrap_or_default();
        // In the middle of a run, a hook that is down is tried again only when there is more to tell.
        let newest = letters.last().map_or(0, |letter| letter.id);
        if self.offered_news.swap(newest, Ordering::Relaxed) == newest && tries == 1 {
            return;
        }
        for letter in letters {
            while let Err(why) = hook.send(&letter.body, &self.engine.env, self.engine.root()).await {
                failures += 1;
                if failures >= tries {
                    let _ = self.note(format!("your notify hook failed, and will be sent its news again: {why}"));
                    return;
                }
                tokio::time::sleep(Duration::from_millis(250 << failures)).await;
            }
            let _ = self.engine.ledger().discard(letter.id);
        }
    }
}

impl Hook {
    pub fn is_webhook(&self) -> bool {
        self.0.starts_with("http://") || self.0.starts_with("https://")
    }

    async fn send(&self, body: &str, env: &Environment, folder: &std::path::Path) -> Result<(), String> {
        let sending =
            async { if self.is_webhook() { self.post(body, env).await } else { self.run(body, env, folder).await } };
        tokio::time::timeout(PATIENCE, sending).await.map_err(|_| format!("it took over {} s", PATIENCE.as_secs()))?
    }

    /// The address may hold a secret, so no message names it.
    async fn post(&self, body: &str, env: &Environment) -> Result<(), String> {
        let client = net::client(&self.0, &net::Proxies::from_env(env)).map_err(|_| "its address cannot be used")?;
        let request = client.post(&self.0).header("content-type", "application/json").body(body.to_owned());
        let status = request.send().await.map_err(|_| "it cannot be reached")?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }

    /// It is the user's own, and so runs outside the sandbox, with all their variables but the models' keys.
    async fn run(&self, body: &str, env: &Environment, folder: &std::path::Path) -> Result<(), String> {
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", &self.0]).current_dir(folder).env_clear().envs(env.iter()).kill_on_drop(true);
        for name in Provider::ALL.iter().map(|it| it.key_variable()).chain(OWN_SECRETS) {
            command.env_remove(name);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|it| it.to_string())?;
        if let Some(mut input) = child.stdin.take() {
            // It need not read it.
            let _ = input.write_all(format!("{body}\n").as_bytes()).await;
        }
        let status = child.wait().await.map_err(|error| error.to_string())?;
        if status.success() { Ok(()) } else { Err(headline(&status.to_string(), 100)) }
    }
}
