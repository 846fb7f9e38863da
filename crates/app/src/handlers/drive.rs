//! Drives a run in this process. At each stop it publishes, applies, reports, and puts the run's question to the person.

use engine::{AgentServices, Journal};
use protocol::{Cause, Command, Grant, ModelChoice, Problem, RunId, Status, Stop, StopReason};
use schedule::Run;

use super::{Context, attach, delivery, detach, edit, pulls, terms, workers};
use crate::config::{Models, without_secrets};
use crate::deliver::{self, OnConflict};
use crate::exit::Exit;
use crate::frontend::{Frontend, Prompt};
use crate::interrupt::Abort;
use crate::update::{Report, Update};
use crate::{chat, runs, steps};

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
    let journal = cx.engine.take(id)?;
    let renewal = terms::renew(Models { invocation: &invocation, ..cx.config.models() }, &journal).await?;
    let services = cx.agent_services(&renewal.model)?;
    let is_over = journal.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
    let pool = if is_over { journal.run().pooling.pool.clone() } else { workers::choose_again(cx, &journal).await? };
    // A missing key shows before the run is resumed. Workers have their own keys.
    if pool.is_none() {
        services.chats.get(&without_secrets(&renewal.model))?;
    }
    terms::approve_accepted(cx, &journal)?;
    journal.move_to(pool)?;
    journal.resume(renewal.events)?;
    Box::pin(drive(cx, journal, &renewal.model, &services)).await
}

/// Drives a run that a command has set going again.
pub(crate) async fn go_on(cx: Context<'_>, journal: Journal<'_>) -> Result<Exit, Abort> {
    let renewal = Box::pin(terms::renew(cx.config.models(), &journal)).await?;
    if renewal.changes_anything() {
        journal.resume(renewal.events)?;
    }
    // A chat's flags stay for all its requests, and must not undo a person's no.
    if cx.config.invocation.workers.temporal.is_some() && !journal.run().pooling.is_declined {
        journal.move_to(workers::choose_again(cx, &journal).await?)?;
    }
    Box::pin(drive(cx, journal, &renewal.model, &cx.agent_services(&renewal.model)?)).await
}

/// Returns when the run is over, or waits for something that cannot be asked here.
pub(super) async fn drive<'a>(
    cx: Context<'a>,
    mut journal: Journal<'a>,
    model: &ModelChoice,
    services: &AgentServices<'_>,
) -> Result<Exit, Abort> {
    if cx.config.invocation.detach && journal.run().stop.is_none() {
        return Ok(detach::detach(cx, journal, model).await?);
    }
    loop {
        let stop = Box::pin(workers::run_until_stop(cx, &journal, services)).await?;
        let of_forge = Box::pin(pulls::after_stop(cx, &journal, &stop)).await;
        let is_at_rest = !matches!(of_forge.unwrap_or(stop.status().into()), Exit::Interrupted | Exit::Faulted);
        if is_at_rest && journal.read_late_mail()? {
            continue;
        }
        let of_run = Box::pin(conclude(cx, &journal, &stop)).await;
        let exit = of_forge.unwrap_or(of_run);
        if !cx.frontend.can_ask() {
            return Ok(exit);
        }
        if cx.config.settings.ask_rating && matches!(exit, Exit::Done | Exit::Failed) {
            let id = journal.id.clone();
            drop(journal);
            if let Err(Abort::Problem(problem)) = cx.interrupt.guard(cx.frontend.ask_rating(&id)).await {
                cx.frontend.note(format!("the rating is not kept: {}", problem.message));
            }
            return Ok(exit);
        }
        if exit == Exit::Interrupted || stop.status() != Status::Waiting || cx.options().yes {
            return Ok(exit);
        }
        match Box::pin(consult(cx, journal, stop.reason)).await? {
            Some(answered) => journal = answered,
            None => return Ok(exit),
        }
    }
}

/// Applies the change and saves the plan if that was asked for, and reports.
async fn conclude(cx: Context<'_>, journal: &Journal<'_>, stop: &Stop) -> Exit {
    let read_view = || {
        // The ledger may lack the stop, if it is the ledger that failed.
        let mut view = journal.view(stop.status());
        view.run.stop = Some(stop.clone());
        view
    };
    let mut view = read_view();
    let mut exit = Exit::from(view.status);
    let should_apply = (cx.options().apply || view.run.spec.options.apply) && stop.reason == StopReason::Achieved;
    if should_apply && view.run.checkpoint().is_some() && !view.is_applied() {
        match deliver::apply(cx.engine, journal, OnConflict::Refuse, &[]).await {
            Ok(delivered) => delivery::show_notes(cx, &delivered),
            Err(problem) => exit = cx.frontend.problem(problem),
        }
        view = read_view();
    }
    if let Err(problem) = save_plan(&view.run, journal.has_new_plan()) {
        exit = cx.frontend.problem(problem);
    }
    let diff = runs::diff(cx.engine, &view.run).unwrap_or_default();
    cx.frontend.report(Report::Concluded { view, diff });
    exit
}

/// Saves the plan where `plan --out` said. A file that is there may have been edited, so only a new plan replaces it.
fn save_plan(run: &Run, is_new: bool) -> Result<(), Problem> {
    let out = run.spec.wish.as_ref().and_then(|request| request.out.as_ref());
    let out = out.filter(|path| run.awaits() == Some(Cause::Plan) && (is_new || !path.exists()));
    let Some((path, plan)) = out.zip(run.preparation.plan.as_ref()) else { return Ok(()) };
    std::fs::write(path, serde_json::to_string_pretty(plan).map_err(Problem::fault)? + "\n").map_err(|error| {
        Problem::fault(format!("the plan could not be saved as {}: {error}", path.display()))
            .with_remedy("The run has it: `devagent resume` tries again, and `devagent approve` carries it out.")
    })
}

/// Asks the person, and gives the run their reply. `None` leaves the run waiting.
async fn consult<'a>(cx: Context<'a>, journal: Journal<'a>, reason: StopReason) -> Result<Option<Journal<'a>>, Abort> {
    let id = journal.id.clone();
    let step = steps::in_report(&journal.run());
    let awaited = journal.run().awaits();
    let shown = cx.engine.last_seq(&id)?;
    // While the question stands, it can be answered from elsewhere too.
    drop(journal);
    let reply = cx.interrupt.guard(async { Ok(ask(cx.frontend, reason, awaited).await) }).await?;
    let Some(reply) = reply else { return Ok(None) };

    let journal = cx.engine.take(&id)?;
    // An answer is only to what was shown.
    if cx.engine.last_seq(&id)? != shown {
        cx.frontend.show(Update::AnswerOutdated);
        return Ok(Some(journal));
    }
    let by = cx.engine.person();
    let (taken, words) = match &reply {
        Reply::Approve => (journal.obey(Command::Approve { step, by }), ""),
        Reply::Answer(text) if awaited.is_some() && chat::asks_for_editor(text) => (edit::edit_draft(cx, &journal), ""),
        Reply::Answer(text) => (journal.obey(Command::Answer { step, text: text.clone(), by }), text.as_str()),
    };
    if let Err(problem) = taken {
        cx.frontend.problem(problem);
    }
    attach::to_run(cx, &journal, words).await?;
    Ok(Some(journal))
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
