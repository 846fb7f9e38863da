//! `doctor`: tries each thing that a run needs, and gives the remedy for those that fail.

use std::path::Path;

use app::health;
use model::{Request, Until};
use protocol::text::some_of;
use protocol::{Environment, Message, Problem};
use serde_json::json;

use crate::console::{Console, GREEN, PLAIN, Page, RED, YELLOW};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::{Models, without_secrets};
use crate::settings::Settings;

enum Finding {
    Works(String),
    /// There is nothing to try, which is neither a pass nor a failure.
    Absent(String),
    Fails(Problem),
}

impl From<Result<String, Problem>> for Finding {
    fn from(result: Result<String, Problem>) -> Self {
        result.map_or_else(Self::Fails, Self::Works)
    }
}

pub(super) async fn run(flags: &Flags, env: &Environment, home: &Path, console: Console) -> Result<Exit, Problem> {
    let mut exit = Exit::Done;
    let mut report = |part: &str, finding: Finding| {
        if matches!(finding, Finding::Fails(_)) {
            exit = Exit::Faulted;
        }
        show(console, part, &finding);
    };
    report("git", health::git(env).into());
    report("sandbox", health::sandbox(&flags.options(), env, &flags.folder).into());
    report("disk", health::disk(home).into());
    report("model", try_model(flags, env, home).await.into());
    report("checks", try_checks(flags, env, home, console).await.unwrap_or_else(Finding::Fails));
    Ok(exit)
}

fn show(console: Console, part: &str, finding: &Finding) {
    let mut page = Page::default();
    let mut json = json!({"type": "finding", "part": part, "ok": null, "remedy": null});
    match finding {
        Finding::Works(message) => {
            page.put(GREEN.bold(), "ok  ").row(part, message);
            json["ok"] = json!(true);
            json["message"] = json!(message);
        }
        Finding::Absent(message) => {
            page.put(YELLOW.bold(), "none").row(part, message);
            json["message"] = json!(message);
        }
        Finding::Fails(problem) => {
            page.put(RED.bold(), "FAIL").row(part, &problem.message);
            if let Some(remedy) = &problem.remedy {
                // The remedy is not indented, so that a command or a profile can be pasted as it is.
                page.line(PLAIN, remedy);
            }
            json["ok"] = json!(false);
            json["message"] = json!(problem.message);
            json["remedy"] = json!(problem.remedy);
        }
    }
    console.result(&page, &json);
}

/// A server is asked for a few tokens. The embedded model is not loaded, since that could mean a large download.
async fn try_model(flags: &Flags, env: &Environment, home: &Path) -> Result<String, Problem> {
    let settings = &Settings::load(env)?;
    let models = Models { flags, settings, env, home };
    let choice = models.choose(None).await?;
    let chat = models.connect(&choice)?;
    let name = without_secrets(&choice).name;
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

async fn try_checks(flags: &Flags, env: &Environment, home: &Path, console: Console) -> Result<Finding, Problem> {
    let engine = super::open(flags, &Settings::load(env)?, env, home, console)?;
    let survey = app::health::survey(&engine, flags.options()).await?;
    // The survey fails for a project that has tests of which none passed.
    if survey.passed == 0 {
        let advice = "the project has no tests yet; a builder can write the first, or name a command with --check";
        return Ok(Finding::Absent(advice.into()));
    }
    let commands = some_of(&survey.commands, 4);
    Ok(Finding::Works(format!("{commands}: {} passed, {} failed", survey.passed, survey.failing.len())))
}
