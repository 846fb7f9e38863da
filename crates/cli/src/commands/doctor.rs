//! `doctor`: tries each thing that a run needs, and gives the remedy for those that fail.

use std::path::Path;

use engine::health;
use model::{Request, Until};
use protocol::text::some_of;
use protocol::{Environment, Message, Problem};
use serde_json::json;

use crate::console::{Console, GREEN, PLAIN, Page, RED};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::{Models, without_secrets};
use crate::settings::Settings;

pub(super) async fn run(flags: &Flags, env: &Environment, home: &Path, console: Console) -> Result<Exit, Problem> {
    let mut exit = Exit::Done;
    let mut report = |part: &str, finding: Result<String, Problem>| {
        let (style, word) = if finding.is_ok() { (GREEN, "ok  ") } else { (RED, "FAIL") };
        let (is_ok, (message, remedy)) =
            (finding.is_ok(), finding.map_or_else(|it| (it.message, it.remedy), |it| (it, None)));
        let mut page = Page::default();
        page.put(style.bold(), word).row(part, &message);
        if let Some(remedy) = &remedy {
            // Not indented, so that a command or a profile can be pasted as it is.
            page.line(PLAIN, remedy);
        }
        console.result(
            &page,
            &json!({"type": "finding", "part": part, "ok": is_ok, "message": message, "remedy": remedy}),
        );
        exit = if is_ok { exit } else { Exit::Faulted };
    };
    report("git", health::git(env));
    report("sandbox", health::sandbox(&flags.options(), env, &flags.folder));
    report("disk", health::disk(home));
    report("model", try_model(flags, env, home).await);
    report("checks", try_checks(flags, env, home, console).await);
    Ok(exit)
}

/// A server is asked for a few tokens. The embedded model is not loaded, since that could mean a large download.
async fn try_model(flags: &Flags, env: &Environment, home: &Path) -> Result<String, Problem> {
    let settings = &Settings::load(env)?;
    let models = Models { flags, settings, env, home };
    let choice = models.choose(None).await?;
    let (chat, name) = (models.connect(&choice)?, without_secrets(&choice).name);
    if name.starts_with("embedded/") {
        return Ok(format!("{name} will run on this machine; it was not loaded"));
    }
    let messages = [Message::User { text: "Say ok.".into() }];
    let request = Request {
        messages: &messages,
        tools: &[],
        max_output: 16,
        temperature: None,
        seed: None,
        until: Until::EndOfTurn,
    };
    chat.reply(&request, &|_| ()).await?;
    let profile = chat.profile().await;
    let context = profile.context.map(|tokens| format!(", with {tokens} tokens of context")).unwrap_or_default();
    let advice = profile.advice().map(|how| format!(", which is little. {how}")).unwrap_or_default();
    Ok(format!("{name} answers{context}{advice}"))
}

async fn try_checks(flags: &Flags, env: &Environment, home: &Path, console: Console) -> Result<String, Problem> {
    let engine = super::open(flags, &Settings::load(env)?, env, home, console)?;
    let survey = engine.survey(flags.options()).await?;
    if survey.commands.is_empty() {
        return Ok("none were found; a builder can write the first tests, or name a command with --check".into());
    }
    Ok(format!("{}: {} passed, {} failed", some_of(&survey.commands, 4), survey.passed, survey.failing.len()))
}
