//! `pr` and `--pr`: publishes a run, and fixes what CI and reviewers find.

use std::time::Duration;

use engine::{Driver, IdleRun};
use forge::{CiState, Outcome};
use protocol::{Problem, RunId, Status, Stop, StopReason};
use publish::{ForgeConnection, PublishOptions, Published, PullWatcher, WatchEvent};

use super::{Context, terms, workers};
use crate::exit::Exit;
use crate::interrupt::Abort;
use crate::request::PullRequestOptions;
use crate::runs;
use crate::update::{Phase, PullNews, Report, Update};

/// Says at once what would keep `--pr` from working. The run goes on, since it can be published later.
pub(super) async fn warn_if_unpublishable(cx: Context<'_>) -> Result<(), Abort> {
    if !cx.options().pr || cx.options().pr_per_step {
        return Ok(());
    }
    let check = async { Ok(cx.engine.connect_forge(None).await?.forge().require_token()?) };
    match cx.interrupt.guard(Box::pin(check)).await {
        Err(Abort::Problem(problem)) => {
            cx.frontend.note(format!("as things are, no pull request can be opened: {}", problem.message));
            Ok(())
        }
        checked => checked,
    }
}

/// Files the issues of a run that has stopped, and publishes it under `--pr`. An exit replaces that of the run.
pub(super) async fn after_stop(cx: Context<'_>, driver: &Driver<'_>, stop: &Stop) -> Option<Exit> {
    if matches!(stop.status(), Status::Interrupted | Status::Cancelled) {
        return None;
    }
    match cx.interrupt.guard(Box::pin(driver.file_issues())).await {
        Ok(()) => {}
        Err(Abort::Interrupted) => return Some(Exit::Interrupted),
        Err(Abort::Problem(problem)) => cx.frontend.note(format!("no issue was filed: {}", problem.message)),
    }
    let is_wanted = cx.options().pr || driver.run().spec.options.pr;
    if !is_wanted || !matches!(stop.reason, StopReason::Achieved | StopReason::NeedsApproval) {
        return None;
    }
    let publishing = async { driver.publish(&connect(cx, driver.id(), None).await?, PublishOptions::default()).await };
    match cx.interrupt.guard(Box::pin(publishing)).await {
        Ok(published) => {
            cx.frontend.show(Update::Published(news(&published)));
            published.pull.draft.then_some(Exit::Waiting)
        }
        Err(Abort::Interrupted) => Some(Exit::Interrupted),
        Err(Abort::Problem(problem)) => Some(cx.frontend.problem(with_retry_advice(problem, driver.id()))),
    }
}

pub(crate) async fn publish(cx: Context<'_>, id: &RunId, options: &PullRequestOptions) -> Result<Exit, Abort> {
    if cx.config.invocation.detach {
        return Err(Problem::usage("pr cannot be detached")
            .with_remedy("Run it in the background of your shell.")
            .into());
    }
    publish_and_watch(cx, id, options).await.map_err(|abort| match abort {
        Abort::Problem(problem) => with_retry_advice(problem, id).into(),
        Abort::Interrupted => Abort::Interrupted,
    })
}

async fn publish_and_watch(cx: Context<'_>, id: &RunId, options: &PullRequestOptions) -> Result<Exit, Abort> {
    let connection = cx.interrupt.guard(connect(cx, id, cx.config.invocation.workers.remote.as_deref())).await?;
    let idle = options.watch_until_idle.map(|seconds| Duration::from_secs(seconds.into()));
    // A watch that was stopped in the middle of a fix finishes that first.
    if let Some(idle) = idle
        && cx.engine.view(id)?.run.publication.open_feedback().is_some()
    {
        return watch(cx, id, &connection, idle).await;
    }

    let driver = Driver::take(cx.engine, id)?;
    let target = PublishOptions { base: options.base.as_deref(), appends: false };
    let published = cx.interrupt.guard(Box::pin(driver.publish(&connection, target))).await?;
    if driver.read_late_commands()?
        && let Some(exit) = Box::pin(fix_feedback(cx, &driver, &connection)).await?
    {
        return Ok(exit);
    }
    let idle = idle.filter(|_| driver.run().is_achieved());
    drop(driver);

    let news = news(&published);
    if let Some(idle) = idle {
        cx.frontend.show(Update::Published(news));
        return watch(cx, id, &connection, idle).await;
    }
    let status = if news.draft_reason.is_some() { Status::Waiting } else { Status::Done };
    cx.frontend.report(Report::Published { view: cx.engine.view(id)?, status, news });
    Ok(status.into())
}

/// The forge of that remote, else of the remote that has the run's pull request, else of the usual remote.
async fn connect(cx: Context<'_>, id: &RunId, remote: Option<&str>) -> Result<ForgeConnection, Problem> {
    let earlier = cx.engine.view(id)?.run.publication.pull().map(|pull| pull.remote.clone());
    cx.engine.connect_forge(remote.or(earlier.as_deref())).await
}

async fn watch(cx: Context<'_>, id: &RunId, connection: &ForgeConnection, idle: Duration) -> Result<Exit, Abort> {
    let mut watcher = PullWatcher::new(connection, idle);
    let watched = IdleRun { engine: cx.engine, id };
    let (status, message) = loop {
        cx.frontend.show(Update::Phase(Phase::WatchingPull));
        let event = match cx.interrupt.guard(Box::pin(watcher.next(&watched))).await {
            Err(Abort::Interrupted) => {
                break (Status::Interrupted, "the watch has ended; `devagent pr --watch` takes it up again");
            }
            event => event?,
        };
        match event {
            WatchEvent::Work(driver) => {
                if let Some(exit) = Box::pin(fix_feedback(cx, &driver, connection)).await? {
                    return Ok(exit);
                }
            }
            WatchEvent::Merged => break (Status::Done, "the pull request is merged"),
            WatchEvent::Halted => break (Status::Waiting, "the run is unfinished; `devagent status` says why"),
            WatchEvent::Quiet(_) if cx.engine.view(id)?.run.publication.pull().is_some_and(|pull| pull.draft) => {
                break (Status::Waiting, "the pull request is a draft, and needs a person");
            }
            WatchEvent::Quiet(CiState::Passed) => break (Status::Done, "CI has passed, and no comment is open"),
            WatchEvent::Quiet(CiState::Absent) => break (Status::Done, "no CI reported, and no comment is open"),
            WatchEvent::Quiet(CiState::Pending) => break (Status::Waiting, "CI has not finished"),
            WatchEvent::Quiet(CiState::Failed) => break (Status::Waiting, "CI fails, and no fix was made for that"),
        }
    };
    cx.frontend.report(Report::WatchEnded { view: cx.engine.view(id)?, status, message });
    Ok(status.into())
}

/// Builds the steps that are open, and pushes them if they pass. An exit means that they did not, and ends the watch.
async fn fix_feedback(
    cx: Context<'_>,
    driver: &Driver<'_>,
    connection: &ForgeConnection,
) -> Result<Option<Exit>, Abort> {
    loop {
        let renewal = terms::renew(cx.config.models(), driver).await?;
        let services = cx.agent_services(&renewal.model)?;
        driver.resume(renewal.events)?;
        let mut stop = Box::pin(workers::run_until_stop(cx, driver, &services)).await?;
        if stop.reason == StopReason::Blocked && driver.decline_feedback()? {
            stop = Box::pin(workers::run_until_stop(cx, driver, &services)).await?;
        }
        if stop.reason != StopReason::Achieved {
            let view = driver.view(stop.status());
            let diff = runs::diff(cx.engine, &view.run).unwrap_or_default();
            cx.frontend.report(Report::Concluded { view, diff });
            return Ok(Some(stop.status().into()));
        }
        let publishing = Box::pin(driver.publish(connection, PublishOptions { base: None, appends: true }));
        let published = cx.interrupt.guard(publishing).await?;
        cx.frontend.show(Update::Published(news(&published)));
        // A person may have steered the run while it was being pushed.
        if !driver.read_late_commands()? {
            return Ok(None);
        }
    }
}

fn news(published: &Published) -> PullNews {
    let Published { pull, outcome, draft_reason, .. } = published;
    let what = match outcome {
        Outcome::Opened => "Opened",
        Outcome::Updated => "Updated",
        Outcome::Unchanged => "Up to date:",
        Outcome::AlreadyMerged => "Merged already:",
    };
    let headline = format!("{what} {} ({} on {})", pull.url, pull.verdict, pull.base);
    PullNews { headline, draft_reason: draft_reason.clone() }
}

fn with_retry_advice(problem: Problem, id: &RunId) -> Problem {
    let remedy = problem.remedy.as_ref().map(|remedy| format!("{remedy} ")).unwrap_or_default();
    problem.with_remedy(format!("{remedy}The work is kept on {}, and `devagent pr` tries again.", id.branch()))
}
