//! `eval`: measures an agent on tasks with hidden tests.

mod args;
mod entrant;
mod history;
mod reading;
mod trial;

use std::path::Path;
use std::time::Duration;

use eval::{Lab, Premises};
use protocol::{Environment, Problem};
use serde::Serialize;
use serde_json::json;

use self::args::Bench;
pub use self::args::EvalCommand;
use super::{Session, Signals, Work};
use crate::console::Console;
use crate::exit::Exit;
use crate::flags::Flags;

#[derive(Clone, Copy)]
pub(super) struct Eval<'a> {
    pub flags: &'a Flags,
    pub env: &'a Environment,
    pub home: &'a Path,
    pub console: Console,
}

impl<'a> Eval<'a> {
    pub fn of(session: &'a Session) -> Self {
        Self { flags: &session.flags, env: &session.env, home: &session.home, console: session.console }
    }

    pub fn obey(self, command: EvalCommand, signals: &'a mut Signals) -> Work<'a> {
        Box::pin(async move { Ok(signals.or(Box::pin(self.carry(command))).await?.unwrap_or(Exit::Interrupted)) })
    }

    async fn carry(self, command: EvalCommand) -> Result<Exit, Problem> {
        match command {
            EvalCommand::Validate { tasks, bench } => Box::pin(self.validate(tasks, bench)).await,
            EvalCommand::Run(run) => Box::pin(self.run(run)).await,
            EvalCommand::Predict(predict) => Box::pin(self.predict(predict)).await,
            EvalCommand::Report(report) => self.report(report),
            EvalCommand::Compare { a, b } => self.compare(&a, &b),
            EvalCommand::Review(review) => self.review(review).await,
            EvalCommand::Mine(mine) => Box::pin(self.mine(mine)).await,
            EvalCommand::Save(save) => Box::pin(self.save(save)).await,
            EvalCommand::Stats { offline } => Box::pin(self.stats(offline)).await,
            EvalCommand::Rate { rating } => self.rate(rating),
        }
    }

    fn lab(self, bench: Bench) -> Result<Lab, Problem> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Lab::open(Premises {
            env: self.env.clone(),
            home: self.home.to_owned(),
            sandbox: self.flags.sandbox().unwrap_or_default(),
            venv: bench.venv,
            jobs: self.flags.options().jobs.map_or(cores, |it| it as usize),
            test_timeout: Duration::from_secs(bench.test_timeout.into()),
            disk_bytes: u64::from(bench.max_disk) << 20,
            on_note: Box::new(Console::note),
        })
    }
}

/// Every line of JSON has a type.
fn typed(kind: &str, fields: &impl Serialize) -> serde_json::Value {
    let mut json = json!(fields);
    json["type"] = kind.into();
    json
}
