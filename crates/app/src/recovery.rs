//! Settles an `apply` or `undo` that was cut short. The change counts if, and only if, the ledger has its event.

use engine::Engine;
use protocol::{Event, Problem};
use repo::{Backup, Checkout, TransactionLabel};

/// Waits for an `apply` or `undo` that is under way, and finishes or rolls back one that was cut short.
/// Afterwards the ledger says what the files hold. The result is what the user must be told.
pub fn recover(engine: &Engine) -> Result<Vec<String>, Problem> {
    if !Checkout::has_journal(&engine.repo) {
        return Ok(Vec::new());
    }
    recover_in(engine, &Checkout::lock(&engine.repo)?)
}

pub(crate) fn recover_in(engine: &Engine, checkout: &Checkout<'_>) -> Result<Vec<String>, Problem> {
    let Some(label) = checkout.pending()? else {
        // No file was changed, but a stage may be left.
        checkout.roll_back()?;
        return Ok(Vec::new());
    };
    let events = engine.ledger().events_after(&label.run, label.seq)?;
    let is_recorded =
        events.first().is_some_and(|record| matches!(record.event, Event::Applied { .. } | Event::Undone { .. }));
    let (outcome, notes) =
        if is_recorded { ("finished", finish(checkout)?) } else { ("rolled back", roll_back(checkout, &label)?) };
    let summary = format!("an interrupted {} of run {} was {outcome}", label.direction.command(), label.run);
    Ok([summary].into_iter().chain(notes).collect())
}

pub(crate) fn finish(checkout: &Checkout<'_>) -> Result<Vec<String>, Problem> {
    let note = |Backup { path, copy }: Backup| {
        format!("a program wrote to {path} after it had been replaced. What it wrote is in {}", copy.display())
    };
    Ok(checkout.finish()?.into_iter().map(note).collect())
}

pub(crate) fn roll_back(checkout: &Checkout<'_>, label: &TransactionLabel) -> Result<Vec<String>, Problem> {
    let kept = checkout.roll_back().map_err(|error| {
        let command = label.direction.command();
        let message = format!("your files hold part of the {command} of run {}: {error}", label.run);
        let remedy = error.remedy().unwrap_or_default();
        Problem::fault(message).with_remedy(format!("{remedy} The next devagent command rolls it back.").trim())
    })?;
    let note = |Backup { path, copy }: Backup| {
        format!(
            "{path} stays as you saved it, and may hold part of the change. Its other version is {}",
            copy.display()
        )
    };
    Ok(kept.into_iter().map(note).collect())
}
