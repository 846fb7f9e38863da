//! What a person tells a run: `approve`, `answer`, `steer`, `rewind` and `cancel`.

use std::time::Duration;

use engine::Engine;
use protocol::{Command, Problem, RunId, Status};

use super::{Context, attach, drive, terms};
use crate::exit::Exit;
use crate::interrupt::Abort;
use crate::request::RunCommand;
use crate::update::Report;
use crate::{runs, steps};

pub(crate) async fn approve(cx: Context<'_>, id: &RunId, step: Option<&str>) -> Result<Exit, Abort> {
    let view = cx.engine.view(id)?;
    // A run that is done has nothing to approve, but `--apply` and `--pr` still count.
    if step.is_none() && view.status == Status::Done && view.run.awaits().is_none() {
        return drive::go_on(cx, engine::Driver::take(cx.engine, id)?).await;
    }
    let step = steps::for_approval(&view.run, step)?;
    send(cx, id, Command::Approve { step, by: cx.engine.person().into() }).await
}

pub(crate) async fn answer(cx: Context<'_>, id: &RunId, text: &str, step: Option<&str>) -> Result<Exit, Abort> {
    send(cx, id, answer_command(cx.engine, id, text, step)?).await
}

pub(crate) async fn steer(cx: Context<'_>, id: &RunId, text: &str, about: Option<&str>) -> Result<Exit, Abort> {
    send(cx, id, steer_command(text, about)?).await
}

pub(crate) async fn replace_draft(cx: Context<'_>, id: &RunId, text: String) -> Result<Exit, Abort> {
    send(cx, id, Command::Edit { text, by: cx.engine.person() }).await
}

pub(crate) async fn hand_in(cx: Context<'_>, id: &RunId, text: &str) -> Result<Exit, Abort> {
    let driver = engine::Driver::take(cx.engine, id)?;
    driver.hand_in(text)?;
    drive::go_on(cx, driver).await
}

/// The command for the inbox of a run that is being driven, or `None` if it has to wait until the run has stopped.
pub(crate) fn for_inbox(engine: &Engine, id: &RunId, command: RunCommand) -> Result<Option<Command>, Problem> {
    let run = engine.view(id)?.run;
    Ok(Some(match command {
        RunCommand::Cancel { node: None } => Command::Cancel,
        // A run that only answers a question is over before it could act on more.
        _ if run.preparation.is_chat_only() => return Ok(None),
        RunCommand::Cancel { node: Some(name) } => {
            let (_, path) = runs::path_to(engine, &runs::find_node(engine, id, &name)?)?;
            Command::CancelNode { path }
        }
        RunCommand::Steer { text, about } => steer_command(&text, about.as_deref())?,
        RunCommand::Answer { text, step } => answer_command(engine, id, &text, step.as_deref())?,
        RunCommand::Approve { step } => {
            Command::Approve { step: steps::for_approval(&run, step.as_deref())?, by: engine.person().into() }
        }
        _ => return Ok(None),
    }))
}

fn answer_command(engine: &Engine, id: &RunId, text: &str, step: Option<&str>) -> Result<Command, Problem> {
    let text = not_empty(text)?;
    let step = steps::for_answer(&engine.view(id)?.run, step, text)?;
    Ok(Command::Answer { step, text: text.to_owned(), by: engine.person().into() })
}

fn steer_command(text: &str, about: Option<&str>) -> Result<Command, Problem> {
    let text = not_empty(text)?;
    Ok(Command::Steer { text: about.map_or_else(|| text.to_owned(), |about| format!("About {about}: {text}")) })
}

fn not_empty(text: &str) -> Result<&str, Problem> {
    match text.trim() {
        "" => Err(Problem::usage("the text is empty").with_remedy("Say what the run should do.")),
        text => Ok(text),
    }
}

/// Gives the run the command, and drives it on unless another process does.
async fn send(cx: Context<'_>, id: &RunId, command: Command) -> Result<Exit, Abort> {
    terms::refuse_changes(&cx.config.invocation, &cx.engine.view(id)?.run.spec.options)?;
    // The words are stored before any link in them is fetched, so that an interruption cannot lose them.
    let mut driver = engine::Driver::send(cx.engine, id, &command)?;
    let words = match &command {
        Command::Steer { text } | Command::Answer { text, .. } => text.as_str(),
        _ => "",
    };
    if let Some(attached) = cx.interrupt.guard(attach::read(cx, words)).await? {
        match &driver {
            Some(driver) => driver.obey(attached)?,
            None => driver = engine::Driver::send(cx.engine, id, &attached)?,
        }
    }
    match driver {
        Some(driver) => Box::pin(drive::go_on(cx, driver)).await,
        None => {
            cx.frontend.report(Report::PassedOn(id.clone()));
            Ok(Exit::Done)
        }
    }
}

pub(crate) async fn rewind(cx: Context<'_>, id: &RunId, name: &str) -> Result<Exit, Problem> {
    let driver = engine::Driver::take(cx.engine, id)?;
    let step = steps::for_rewind(&driver.run(), name)?;
    let kept = driver.rewind(step, cx.config.memory_of_runs()?.as_ref()).await?;
    let view = cx.engine.view(id)?;
    let step = step.map(|step| view.run.steps[step].name.clone());
    cx.frontend.report(Report::Rewound { view, step, kept });
    Ok(Exit::Done)
}

/// Cancelling a whole run returns only once the run has stopped, so that a script can count on that.
pub(crate) async fn cancel(cx: Context<'_>, id: &RunId, node: Option<&str>) -> Result<Exit, Abort> {
    let engine = cx.engine;
    let target = match node {
        Some(name) => runs::find_node(engine, id, name)?,
        None => id.clone(),
    };
    let (root, path) = runs::path_to(engine, &target)?;
    if !path.is_empty() {
        engine::Driver::send(engine, &root, &Command::CancelNode { path: path.clone() })?;
        cx.frontend.report(Report::NodeCancelled { view: engine.view(&root)?, path });
        return Ok(Exit::Done);
    }

    let mut driver = engine::Driver::send(engine, &root, &Command::Cancel)?;
    while driver.is_none() {
        if tokio::time::timeout(Duration::from_millis(50), cx.interrupt.wait()).await.is_ok() {
            return Err(Abort::Interrupted);
        }
        // The run's driver may have died before it read the command.
        if !engine.is_driven(&root) {
            driver = engine::Driver::send(engine, &root, &Command::Cancel)?;
        }
    }
    if let Some(driver) = driver {
        let model = driver.run().spec.model.clone();
        // Driving a cancelled run clears its workspace and tells the user's hook.
        driver.drive(&cx.agent_services(&model)?, None, cx.interrupt.wait()).await;
    }
    cx.frontend.report(Report::Cancelled(engine.view(&root)?));
    Ok(Exit::Done)
}
