//! `pr`, `--pr` and `--issue`.

use std::time::Duration;

use engine::{IdleRun, Journal};
use forge::{CiState, Outcome};
use protocol::{Intent, Problem, RunId, Status, Stop, StopReason};
use publish::{ForgeConnection, PublishOptions, Published, PullWatcher, WatchEvent};
use serde_json::json;

use super::build::Request;
use super::{Session, Signals};
use crate::console::{BOLD, Console, GREEN, PLAIN, Page, YELLOW};
use crate::exit::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Pr {
    /// The branch to merge into [default: the one that the run began on if the remote has it, else the default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Then mend what CI and reviewers find, push the fixes and reply, until it is merged or closed
    #[arg(long)]
    watch: bool,
    /// End the watch once CI has finished and nothing has happened for this long
    #[arg(long, default_value_t = 3600, value_name = "SECONDS", requires = "watch")]
    idle: u32,
}

impl Session {
    /// `fix` and `add`. With an issue, the words come after its own.
    pub(super) async fn build(
        &self,
        intent: Intent,
        words: &[String],
        issue: Option<&str>,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        let Some(issue) = issue else { return self.start(Request::of(intent, words)?, signals).await };
        let Some(issue) = signals.or(Box::pin(self.engine.read_issue(issue))).await? else {
            return Ok(Exit::Interrupted);
        };
        if !issue.is_open {
            Console::note(&format!("{} is closed already", issue.url));
        }
        let mut request = Request::of(intent, &[format!("{}\n\n{}", issue.goal, words.join(" "))])?;
        request.issue = Some(issue);
        self.start(request, signals).await
    }

    /// Says at once what would keep `--pr` from working. The run goes on, since it can be published later.
    pub(super) async fn foresee_pull(&self) -> Result<(), Problem> {
        let is_ready = async { Ok::<_, Problem>(self.engine.connect_forge(None).await?.forge().require_token()?) };
        if self.flags.pr
            && !self.flags.pr_per_step
            && let Err(problem) = Box::pin(is_ready).await
        {
            Console::note(&format!("as things are, no pull request can be opened: {}", problem.message));
        }
        Ok(())
    }

    /// What a run that has stopped owes the forge. The result is the exit code, if this changes it.
    pub(super) async fn tell_forge(&self, journal: &Journal<'_>, stop: &Stop, signals: &mut Signals) -> Option<Exit> {
        if matches!(stop.status(), Status::Interrupted | Status::Cancelled) {
            return None;
        }
        match signals.or(Box::pin(journal.file_issues())).await {
            Ok(None) => return Some(Exit::Interrupted),
            Err(problem) => Console::note(&format!("no issue was filed: {}", problem.message)),
            Ok(Some(())) => {}
        }
        let is_wanted = self.flags.pr || journal.run().spec.options.pr;
        if !is_wanted || !matches!(stop.reason, StopReason::Achieved | StopReason::NeedsApproval) {
            return None;
        }
        let publishing =
            async { journal.publish(&self.link(&journal.id, None).await?, PublishOptions::default()).await };
        match signals.or(Box::pin(publishing)).await {
            Ok(Some(published)) => {
                Console::progress(&announcement(&published));
                published.pull.draft.then_some(Exit::Waiting)
            }
            Ok(None) => Some(Exit::Interrupted),
            Err(problem) => Some(render::problem(self.console, &kept(problem, &journal.id), false)),
        }
    }

    pub(super) async fn pr(&self, pr: &Pr, signals: &mut Signals) -> Result<Exit, Problem> {
        if self.flags.detach {
            return Err(Problem::usage("pr cannot be detached").with_remedy("Run it in the background of your shell."));
        }
        let id = self.chosen_run()?;
        self.publish(&id, pr, signals).await.map_err(|problem| kept(problem, &id))
    }

    async fn publish(&self, id: &RunId, pr: &Pr, signals: &mut Signals) -> Result<Exit, Problem> {
        let Some(link) = signals.or(self.link(id, self.flags.remote.as_deref())).await? else {
            return Ok(Exit::Interrupted);
        };
        // A watch that was stopped in the middle of a fix finishes that first.
        if !pr.watch || self.engine.view(id)?.run.publication.mending.is_none() {
            let journal = self.engine.take(id)?;
            let target = PublishOptions { base: pr.base.as_deref(), appends: false };
            let Some(published) = signals.or(Box::pin(journal.publish(&link, target))).await? else {
                return Ok(Exit::Interrupted);
            };
            if journal.read_late_mail()?
                && let Some(exit) = Box::pin(self.mend(&journal, &link, signals)).await?
            {
                return Ok(exit);
            }
            if !pr.watch || !journal.run().is_achieved() {
                drop(journal);
                let status = if published.draft_reason.is_some() { Status::Waiting } else { Status::Done };
                return self.end(id, status, &announcement(&published), &headline(&published));
            }
            Console::progress(&announcement(&published));
        }
        self.watch_pull(id, &link, Duration::from_secs(pr.idle.into()), signals).await
    }

    async fn link(&self, id: &RunId, remote: Option<&str>) -> Result<ForgeConnection, Problem> {
        let earlier = self.engine.view(id)?.run.publication.pull.map(|pull| pull.remote);
        self.engine.connect_forge(remote.or(earlier.as_deref())).await
    }

    async fn watch_pull(
        &self,
        id: &RunId,
        link: &ForgeConnection,
        idle: Duration,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        let mut watcher = PullWatcher::new(link, idle);
        let watched = IdleRun { engine: &self.engine, id };
        let (status, message) = loop {
            Console::progress(Page::default().line(BOLD, "Watching for CI's results and for comments"));
            match signals.or(Box::pin(watcher.next(&watched))).await? {
                None => break (Status::Interrupted, "the watch has ended; `devagent pr --watch` takes it up again"),
                Some(WatchEvent::Work(journal)) => {
                    if let Some(exit) = Box::pin(self.mend(&journal, link, signals)).await? {
                        return Ok(exit);
                    }
                }
                Some(WatchEvent::Merged) => break (Status::Done, "the pull request is merged"),
                Some(WatchEvent::Halted) => {
                    break (Status::Waiting, "the run is unfinished; `devagent status` says why");
                }
                Some(WatchEvent::Quiet(_))
                    if self.engine.view(id)?.run.publication.pull.is_some_and(|pull| pull.draft) =>
                {
                    break (Status::Waiting, "the pull request is a draft, and needs a person");
                }
                Some(WatchEvent::Quiet(CiState::Passed)) => {
                    break (Status::Done, "CI has passed, and no comment is open");
                }
                Some(WatchEvent::Quiet(CiState::Absent)) => {
                    break (Status::Done, "no CI reported, and no comment is open");
                }
                Some(WatchEvent::Quiet(CiState::Pending)) => break (Status::Waiting, "CI has not finished"),
                Some(WatchEvent::Quiet(CiState::Failed)) => {
                    break (Status::Waiting, "CI fails, and no fix was made for that");
                }
            }
        };
        self.end(
            id,
            status,
            Page::default().line(PLAIN, format!("{}: {}", status.name(), Console::advice(message))),
            message,
        )
    }

    /// Builds what is open, and pushes it if it holds. With an exit code, the watch is over.
    async fn mend(
        &self,
        journal: &Journal<'_>,
        link: &ForgeConnection,
        signals: &mut Signals,
    ) -> Result<Option<Exit>, Problem> {
        let (model, events) = self.terms(journal).await?;
        let crew = self.crew(&model)?;
        journal.resume(events)?;
        let mut stop = self.drive_pooled(journal, &crew, signals).await?;
        if stop.reason == StopReason::Blocked && journal.decline_feedback()? {
            stop = self.drive_pooled(journal, &crew, signals).await?;
        }
        if stop.reason != StopReason::Achieved {
            let view = journal.view(stop.status());
            render::conclusion(self.console, &view, &app::runs::diff(&self.engine, &view.run).unwrap_or_default());
            return Ok(Some(stop.status().into()));
        }
        let publishing = Box::pin(journal.publish(link, PublishOptions { base: None, appends: true }));
        let Some(published) = signals.or(publishing).await? else { return Ok(Some(Exit::Interrupted)) };
        Console::progress(&announcement(&published));
        if journal.read_late_mail()? { Box::pin(self.mend(journal, link, signals)).await } else { Ok(None) }
    }

    /// The status and the verdict are the pull request's.
    fn end(&self, id: &RunId, status: Status, page: &Page, message: &str) -> Result<Exit, Problem> {
        let view = self.engine.view(id)?;
        let mut json = json!(engine::RunSummary::new(&view, engine::SummaryKind::Result));
        json["status"] = json!(status);
        json["message"] = json!(message);
        json["verdict"] = json!(view.run.publication.pull.map(|pull| pull.verdict));
        self.console.result(page, &json);
        Ok(status.into())
    }
}

fn headline(Published { pull, outcome, .. }: &Published) -> String {
    let what = match outcome {
        Outcome::Opened => "Opened",
        Outcome::Updated => "Updated",
        Outcome::Unchanged => "Up to date:",
        Outcome::AlreadyMerged => "Merged already:",
    };
    format!("{what} {} ({} on {})", pull.url, pull.verdict, pull.base)
}

fn announcement(published: &Published) -> Page {
    let mut page = Page::default();
    match &published.draft_reason {
        None => page.line(GREEN, headline(published)),
        Some(why) => page.line(YELLOW, headline(published)).row("draft", why),
    };
    page
}

fn kept(problem: Problem, id: &RunId) -> Problem {
    let remedy = problem.remedy.as_ref().map(|remedy| format!("{remedy} ")).unwrap_or_default();
    problem.with_remedy(format!("{remedy}The work is kept on {}, and `devagent pr` tries again.", id.branch()))
}
