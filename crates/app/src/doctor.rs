//! `doctor` tries each thing that a run needs. It is no request, since it has to work where an app cannot be opened.

use std::sync::Arc;

use model::{Request, Until};
use protocol::text::some_of;
use protocol::{Message, Problem};

use crate::config::{Config, Invocation, Platform, without_secrets};
use crate::exit::Exit;
use crate::frontend::Frontend;
use crate::health::{self, Finding};
use crate::update::Report;

/// Reports a finding for each part as soon as that has been tried.
pub async fn examine(invocation: &Invocation, platform: &Platform, frontend: Arc<dyn Frontend>) -> Exit {
    let mut exit = Exit::Done;
    let mut report = |part: &'static str, finding: Finding| {
        if matches!(finding, Finding::Fails(_)) {
            exit = Exit::Faulted;
        }
        frontend.report(Report::Finding { part, finding });
    };
    report("git", health::git(&platform.env).into());
    report("sandbox", health::sandbox(&invocation.options, &platform.env, &invocation.folder).into());
    report("disk", health::disk(&platform.home).into());
    match Config::load(invocation.clone(), platform.clone()) {
        Ok(config) => {
            report("model", try_model(&config).await.into());
            report("checks", try_checks(&config, Arc::clone(&frontend)).await.unwrap_or_else(Finding::Fails));
        }
        Err(problem) => {
            report("model", Finding::Fails(problem.clone()));
            report("checks", Finding::Fails(problem));
        }
    }
    exit
}

/// Asks a server for a few tokens. The embedded model is not loaded, since that could mean a large download.
async fn try_model(config: &Config) -> Result<String, Problem> {
    let models = config.models();
    let choice = models.choose(None).await?;
    let chat = models.connect(&choice)?;
    let name = without_secrets(&choice).name;
    if name.starts_with("embedded/") {
        return Ok(format!("{name} will run on this machine; it was not loaded"));
    }
    let messages = [Message::User { text: "Say ok.".into() }];
    let until = Until::EndOfTurn;
    let request = Request { messages: &messages, tools: &[], max_output: 16, temperature: None, seed: None, until };
    chat.reply(&request, &|_| ()).await?;
    let profile = chat.profile().await;
    let context = profile.context.map(|tokens| format!(", with {tokens} tokens of context")).unwrap_or_default();
    let advice = profile.advice().map(|how| format!(", which is little. {how}")).unwrap_or_default();
    Ok(format!("{name} answers{context}{advice}"))
}

async fn try_checks(config: &Config, frontend: Arc<dyn Frontend>) -> Result<Finding, Problem> {
    let engine = config.open_engine(crate::frontend::observer(frontend))?;
    let survey = health::survey(&engine, config.invocation.options.clone()).await?;
    // The survey fails for a project that has tests of which none passed.
    if survey.passed == 0 {
        let advice = "the project has no tests yet; a builder can write the first, or name a command with --check";
        return Ok(Finding::Absent(advice.into()));
    }
    let commands = some_of(&survey.commands, 4);
    if survey.without_report == survey.commands && survey.failing.is_empty() {
        return Ok(Finding::Absent(format!(
            "{commands}: exits with 0 but reports no tests, so it is not known that any ran"
        )));
    }
    Ok(Finding::Works(format!("{commands}: {} passed, {} failed", survey.passed, survey.failing.len())))
}
