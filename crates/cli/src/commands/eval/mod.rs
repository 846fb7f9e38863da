//! `eval`: measures an agent on tasks with hidden tests.

mod args;

use std::path::Path;
use std::time::Duration;

use eval::{Dataset, Lab, Premises, Selection};
use protocol::text::{clip, count};
use protocol::{Environment, Problem};
use serde::Serialize;
use serde_json::json;

pub use self::args::EvalCommand;
use self::args::{Bench, Tasks};
use super::{Session, Signals, Work};
use crate::console::{Console, DIM, GREEN, PLAIN, Page, RED};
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
            EvalCommand::Validate { tasks, bench } => self.validate(tasks, bench).await,
        }
    }

    async fn validate(self, Tasks { dataset, levels, ids }: Tasks, bench: Bench) -> Result<Exit, Problem> {
        let dataset = Dataset::load(&dataset)?;
        let tasks = dataset.select(&Selection { levels, ids })?;
        let (mut lab, mut invalid) = (self.lab(bench)?, 0);
        lab.prepare(&dataset).await?;
        eval::validate(&lab, &tasks, |it| {
            let mut page = Page::default();
            match &it.reason {
                None => page.put(GREEN, "valid    ").line(PLAIN, &it.id),
                Some(reason) => page.put(RED, "invalid  ").line(PLAIN, format!("{}: {reason}", it.id)),
            };
            for line in clip(it.detail.as_deref().unwrap_or_default(), 2000).lines() {
                page.line(DIM, format!("    {line}"));
            }
            invalid += usize::from(!it.valid);
            self.console.result(&page, &typed("task", &it));
        })
        .await;
        let line = format!("{} of {} valid", tasks.len() - invalid, count(tasks.len(), "task"));
        let json = json!({"type": "validated", "tasks": tasks.len(), "invalid": invalid});
        self.console.result(Page::default().line(PLAIN, line), &json);
        Ok(if invalid == 0 { Exit::Done } else { Exit::Failed })
    }

    fn lab(self, bench: Bench) -> Result<Lab, Problem> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Lab::open(Premises {
            env: self.env.clone(),
            home: self.home.to_owned(),
            sandbox: self.flags.sandbox().unwrap_or_default(),
            venv: bench.venv,
            jobs: bench.jobs.map_or(cores, |it| it as usize),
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
