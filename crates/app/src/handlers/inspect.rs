//! `status` and `show`, which change nothing.

use protocol::{Problem, RunId};

use super::Context;
use crate::exit::Exit;
use crate::runs;
use crate::update::Report;

pub(crate) fn no_runs(cx: Context<'_>) -> Exit {
    cx.frontend.report(Report::NoRuns);
    Exit::Done
}

pub(crate) fn status(cx: Context<'_>, id: &RunId) -> Result<Exit, Problem> {
    cx.frontend.report(Report::Status(runs::full_view(cx.engine, id)?));
    Ok(Exit::Done)
}

pub(crate) fn list(cx: Context<'_>, look_at_files: bool) -> Result<Exit, Problem> {
    for id in cx.engine.runs()? {
        let view = if look_at_files { runs::full_view(cx.engine, &id)? } else { cx.engine.view(&id)? };
        cx.frontend.report(Report::Listed(view));
    }
    Ok(Exit::Done)
}

/// Ends with the exit of the run.
pub(crate) async fn watch(cx: Context<'_>, id: &RunId, from_start: bool) -> Result<Exit, Problem> {
    if !from_start && cx.engine.is_driven(id) {
        status(cx, id)?;
    }
    runs::follow(cx.engine, id, from_start).await?;
    let view = cx.engine.view(id)?;
    let exit = view.status.into();
    let diff = runs::diff(cx.engine, &view.run)?;
    cx.frontend.report(Report::Concluded { view, diff });
    Ok(exit)
}

pub(crate) fn show(cx: Context<'_>, id: &RunId) -> Result<Exit, Problem> {
    let view = runs::full_view(cx.engine, id)?;
    let diff = runs::diff(cx.engine, &view.run)?;
    cx.frontend.report(Report::Shown { view, diff });
    Ok(Exit::Done)
}
