//! `eval`: measures an agent on tasks with hidden tests.

mod agent;
mod history;
mod reading;
mod trial;

use std::time::Duration;

use app::Exit;
use eval::{Harness, HarnessConfig};
use protocol::Problem;
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use crate::args::eval::{EvalCommand, TestOptions};
use crate::console::Console;

pub(super) async fn run(cx: &Context, command: EvalCommand) -> Result<Exit, Problem> {
    match command {
        EvalCommand::Validate { tasks, test_options } => Box::pin(trial::validate(cx, tasks, test_options)).await,
        EvalCommand::Run(run) => Box::pin(trial::run(cx, run)).await,
        EvalCommand::Predict(predict) => Box::pin(trial::predict(cx, predict)).await,
        EvalCommand::Report(report) => reading::report(cx, report),
        EvalCommand::Compare { a, b } => reading::compare(cx, &a, &b),
        EvalCommand::Review(review) => reading::review(cx, review).await,
        EvalCommand::Mine(mine) => Box::pin(history::mine(cx, mine)).await,
        EvalCommand::Save(save) => Box::pin(history::save(cx, save)).await,
        EvalCommand::Stats { offline } => Box::pin(history::stats(cx, offline)).await,
        EvalCommand::Rate { rating } => history::rate(cx, rating),
    }
}

fn open_harness(cx: &Context, test_options: TestOptions) -> Result<Harness, Problem> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Harness::open(HarnessConfig {
        env: cx.platform.env.clone(),
        home: cx.platform.home.clone(),
        sandbox: cx.invocation.sandbox.unwrap_or_default(),
        venv: test_options.venv,
        jobs: cx.invocation.options.jobs.map_or(cores, |jobs| jobs as usize),
        test_timeout: Duration::from_secs(test_options.test_timeout.into()),
        disk_bytes: u64::from(test_options.max_disk) << 20,
        on_note: Box::new(Console::note),
    })
}

/// Every line of JSON has a type.
fn typed(kind: &str, fields: &impl Serialize) -> serde_json::Value {
    let mut json = json!(fields);
    json["type"] = kind.into();
    json
}
