//! Drives a run in this process. At each stop it publishes, applies, reports, and puts the run's question to the person.

use engine::{AgentServices, Driver};
use protocol::{Actor, Cause, Command, Grant, ModelChoice, Problem, RunId, Status, Stop, StopReason};
use schedule::Run;

use super::{Context, attach, delivery, detach, edit, pulls, terms, workers};
use crate::config::{Models, without_secrets};
use crate::deliver::{self, OnConflict};
use crate::exit::Exit;
use crate::frontend::{Frontend, Prompt};
use crate::interrupt::Abort;
use crate::update::{Report, Update};
use crate::{chat, runs};

/// What a person says at a prompt.
enum Reply {
    Approve,
    Answer(String),
}

pub(crate) async fn resume(
    cx: Context<'_>,
    id: &RunId,
    max_cost: Option<f64>,
    max_tokens: Option<u64>,
) -> Result<Exit, Abort> {
    let invocation = cx.config.invocation.with_budget(max_cost, max_tokens)?;
    let driver = Driver::take(cx.engine, id)?;
    let renewal = terms::renew(Models { invocation: &invocation, ..cx.config.models() }, &driver).await?;
    let services = cx.agent_services(&renewal.model)?;
    let is_over = driver.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
    let pool = if is_over { driver.run().pooling.pool.clone() } else { workers::choose_again(cx, &driver).await? };
    // A missing key shows before the run is resumed. Workers have their own keys.
    if pool.is_none() {
        services.chats.get(&without_secrets(&renewal.model))?;
    }
    terms::approve_accepted(cx, &driver)?;
    driver.move_to(pool)?;
    driver.resume(renewal.events)?;
    Box::pin(drive(cx, driver, &renewal.model, &services)).await
}

/// Drives a run that a command has set going again.
pub(crate) async fn go_on(cx: Context<'_>, driver: Driver<'_>) -> Result<Exit, Abort> {
    let renewal = Box::pin(terms::renew(cx.config.models(), &driver)).await?;
    if renewal.changes_anything() {
        driver.resume(renewal.events)?;
    }
    // A chat's flags stay for all its requests, and must not undo a person's no.
    if cx.config.invocation.workers.temporal.is_some() && !driver.run().pooling.is_declined {
        driver.move_to(workers::choose_again(cx, &driver).await?)?;
    }
    Box::pin(drive(cx, driver, &renewal.model, &cx.agent_services(&renewal.model)?)).await
}

/// Returns when the run is over, or waits for something that cannot be asked here.
pub(super) async fn drive<'a>(
    cx: Context<'a>,
    mut driver: Driver<'a>,
    model: &ModelChoice,
    services: &AgentServices<'_>,
) -> Result<Exit, Abort> {
    if cx.config.invocation.detach && driver.run().stop.is_none() {
        return Ok(detach::detach(cx, driver, model).await?);
    }
    loop {
        let stop = Box::pin(workers::run_until_stop(cx, &driver, services)).await?;
        let of_forge = Box::pin(pulls::after_stop(cx, &driver, &stop)).await;
        let is_at_rest = !matches!(of_forge.unwrap_or(stop.status().into()), Exit::Interrupted | Exit::Faulted);
        if is_at_rest && driver.read_late_commands()? {
            continue;
        }
        let of_run = Box::pin(conclude(cx, &driver, &stop)).await;
        let exit = of_forge.unwrap_or(of_run);
        if !cx.frontend.can_ask() {
            return Ok(exit);
        }
        if cx.config.settings.ask_rating && matches!(exit, Exit::Done | Exit::Failed) {
            let id = driver.id().clone();
            drop(driver);
            if let Err(Abort::Problem(problem)) = cx.interrupt.guard(cx.frontend.ask_rating(&id)).await {
                cx.frontend.note(format!("the rating is not kept: {}", problem.message));
            }
            return Ok(exit);
        }
        if exit == Exit::Interrupted || stop.status() != Status::Waiting || cx.options().yes {
            return Ok(exit);
        }
        match Box::pin(consult(cx, driver, stop.reason)).await? {
            Some(answered) => driver = answered,
            None => return Ok(exit),
        }
    }
}

/// Applies the change and saves the plan if that was asked for, and reports.
async fn conclude(cx: Context<'_>, driver: &Driver<'_>, stop: &Stop) -> Exit {
    let read_view = || {
        // The ledger may lack the stop, if it is the ledger that failed.
        let mut view = driver.view(stop.status());
        view.run.stop = Some(stop.clone());
        view
    };
    let mut view = read_view();
    let mut exit = Exit::from(view.status);
    let should_apply = (cx.options().apply || view.run.spec.options.apply) && stop.reason == StopReason::Achieved;
    if should_apply && view.run.checkpoint().is_some() && !view.is_applied() {
        match deliver::apply(cx.engine, driver, OnConflict::Refuse, &[]).await {
            Ok(delivered) => delivery::show_notes(cx, &delivered),
            Err(problem) => exit = cx.frontend.problem(problem),
        }
        view = read_view();
    }
    if let Err(problem) = save_plan(&view.run, driver.has_new_plan()) {
        exit = cx.frontend.problem(problem);
    }
    let diff = runs::diff(cx.engine, &view.run).unwrap_or_default();
    cx.frontend.report(Report::Concluded { view, diff });
    exit
}

/// Saves the plan where `plan --out` said. A file that is there may have been edited, so only a new plan replaces it.
fn save_plan(run: &Run, is_new: bool) -> Result<(), Problem> {
    let out = run.spec.request.as_ref().and_then(|request| request.out.as_ref());
    let out = out.filter(|path| run.awaits() == Some(Cause::Plan) && (is_new || !path.exists()));
    let Some((path, plan)) = out.zip(run.preparation.plan.as_ref()) else { return Ok(()) };
    std::fs::write(path, serde_json::to_string_pretty(plan).map_err(Problem::fault)? + "\n").map_err(|error| {
        Problem::fault(format!("the plan could not be saved as {}: {error}", path.display()))
            .with_remedy("The run has it: `devagent resume` tries again, and `devagent approve` carries it out.")
    })
}

/// Asks the person, and gives the run their reply. `None` leaves the run waiting.
async fn consult<'a>(cx: Context<'a>, driver: Driver<'a>, reason: StopReason) -> Result<Option<Driver<'a>>, Abort> {
    let id = driver.id().clone();
    let step = driver.run().default_target();
    let awaited = driver.run().awaits();
    let shown = cx.engine.last_seq(&id)?;
    // While the question stands, it can be answered from elsewhere too.
    drop(driver);
    let reply = cx.interrupt.guard(async { Ok(ask(cx.frontend, reason, awaited).await) }).await?;
    let Some(reply) = reply else { return Ok(None) };

    let driver = Driver::take(cx.engine, &id)?;
    // An answer is only to what was shown.
    if cx.engine.last_seq(&id)? != shown {
        cx.frontend.show(Update::AnswerOutdated);
        return Ok(Some(driver));
    }
    let by = Actor::from(cx.engine.person());
    let (taken, words) = match &reply {
        Reply::Approve => (driver.obey(Command::Approve { step, by }), ""),
        Reply::Answer(text) if awaited.is_some() && chat::asks_for_editor(text) => (edit::edit_draft(cx, &driver), ""),
        Reply::Answer(text) => (driver.obey(Command::Answer { step, text: text.clone(), by }), text.as_str()),
    };
    if let Err(problem) = taken {
        cx.frontend.problem(problem);
    }
    attach::to_run(cx, &driver, words).await?;
    Ok(Some(driver))
}

async fn ask(frontend: &dyn Frontend, reason: StopReason, awaited: Option<Cause>) -> Option<Reply> {
    let text = match reason {
        StopReason::NeedsAnswer => {
            let answer = frontend.ask(Prompt::Answer).await?;
            if chat::takes_suggestion(&answer, awaited) {
                return Some(Reply::Approve);
            }
            answer
        }
        StopReason::NeedsApproval => {
            return chat::is_yes(&frontend.ask(Prompt::Approval).await?).then_some(Reply::Approve);
        }
        StopReason::NeedsPermission => loop {
            let answer = frontend.ask(Prompt::Permission).await?;
            if answer.is_empty() || Grant::read(&answer).is_some() {
                break answer;
            }
        },
        StopReason::Blocked | StopReason::Stuck => frontend.ask(Prompt::Advice).await?,
        _ => return None,
    };
    (!text.is_empty()).then_some(Reply::Answer(text))
}
