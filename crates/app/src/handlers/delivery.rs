//! `apply`, `undo` and `clean`.

use protocol::text::some_of;
use protocol::{Problem, RunId, Status};

use super::{Context, terms, workers};
use crate::deliver::{self, Delivery, Direction, OnConflict};
use crate::exit::Exit;
use crate::frontend::Prompt;
use crate::interrupt::Abort;
use crate::update::{Report, Update};
use crate::{chat, clean, recovery};

pub(crate) async fn apply(cx: Context<'_>, id: &RunId, on_conflict: OnConflict) -> Result<Exit, Abort> {
    let driver = engine::Driver::take(cx.engine, id)?;
    // What `--accept` approves has no checkpoint until the run has been driven on.
    if terms::approve_accepted(cx, &driver)? {
        let model = terms::renew(cx.config.models(), &driver).await?.model;
        let stop = Box::pin(workers::run_until_stop(cx, &driver, &cx.agent_services(&model)?)).await?;
        match stop.status() {
            Status::Interrupted => return Err(Abort::Interrupted),
            Status::Faulted => return Err(Problem { remedy: stop.remedy, ..Problem::fault(stop.message) }.into()),
            _ => {}
        }
    }
    let applying = Box::pin(deliver::apply(cx.engine, &driver, on_conflict, &cx.options().accept_tests));
    let delivery = cx.interrupt.guard(applying).await?;
    Ok(report(cx, id, Direction::Apply, &delivery))
}

pub(crate) fn undo(cx: Context<'_>, id: &RunId, on_conflict: OnConflict) -> Result<Exit, Problem> {
    let driver = engine::Driver::take(cx.engine, id)?;
    let delivery = deliver::undo(cx.engine, &driver, on_conflict)?;
    Ok(report(cx, id, Direction::Undo, &delivery))
}

fn report(cx: Context<'_>, id: &RunId, direction: Direction, delivery: &Delivery) -> Exit {
    cx.frontend.report(Report::Delivered { run: id.clone(), direction, delivery: delivery.clone() });
    show_notes(cx, delivery);
    if delivery.has_conflicts() { Exit::Waiting } else { Exit::Done }
}

/// Says what no one may miss, also with `--json` or `--apply`.
pub(super) fn show_notes(cx: Context<'_>, delivery: &Delivery) {
    if !delivery.deleted.is_empty() {
        cx.frontend.note(format!("deleted {}", some_of(&delivery.deleted, 8)));
    }
    for note in &delivery.notes {
        cx.frontend.show(Update::Advice(note.clone()));
    }
}

/// Settles an `apply` or `undo` that was cut short, so that no request sees half of one.
pub(crate) fn recover(cx: Context<'_>) -> Result<(), Problem> {
    cx.notes(&recovery::recover(cx.engine)?);
    Ok(())
}

pub(crate) async fn clean(cx: Context<'_>, all: bool, is_chat: bool) -> Result<Exit, Problem> {
    let undelivered = if all { clean::undelivered(cx.engine)? } else { Vec::new() };
    // A chat's `--yes` was given for its runs, long before, and so confirms nothing here.
    let is_confirmed = (cx.options().yes && !is_chat) || confirm_deleting(cx, &undelivered).await;
    let (given_up, kept) = if is_confirmed { (undelivered, Vec::new()) } else { (Vec::new(), undelivered) };

    let mut cleaned = clean::clean(cx.engine, all, &given_up)?;
    let remote_problem = cleaned.left.take();
    let lacked_room = cleaned.lacked_room;
    cx.frontend.report(Report::Cleaned { cleaned, kept });
    if lacked_room {
        cx.frontend.note("the disk is still too full for the ledger to be pruned");
    }
    recover(cx)?;
    remote_problem.map_or(Ok(Exit::Done), Err)
}

async fn confirm_deleting(cx: Context<'_>, runs: &[RunId]) -> bool {
    if runs.is_empty() || !cx.frontend.can_ask() {
        return false;
    }
    cx.frontend.ask(Prompt::DeleteBranches(runs.to_vec())).await.is_some_and(|answer| chat::is_yes(&answer))
}
