//! `--detach`: hands a run to a driver that outlives this process and its terminal.

use std::process::{Command, Stdio};
use std::time::Duration;

use engine::Journal;
use protocol::{ModelChoice, Problem};

use super::{Session, Signals};
use crate::console::{Console, PLAIN, Page};
use crate::exit::Exit;
use crate::flags::Flags;

impl Session {
    pub(super) async fn detach(&self, journal: Journal<'_>, model: &ModelChoice) -> Result<Exit, Problem> {
        let id = journal.id.clone();
        let folder = self.home.join("logs");
        let path = folder.join(format!("{id}.log"));
        let failed = |why: &dyn std::fmt::Display| {
            Problem::fault(format!("run {id} could not be left running: {why}"))
                .with_remedy("`devagent resume` goes on with it here.")
        };
        let log = std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::File::options().create(true).append(true).open(&path));
        let log = log.map_err(|error| failed(&error))?;
        let mut command = Command::new(std::env::current_exe().map_err(|error| failed(&error))?);
        command.args(["drive", "--run", id.as_str(), "-C"]).arg(self.engine.root());
        // The ledger has the run's terms, whichever way they were given.
        for (_, variable) in Flags::variables() {
            command.env_remove(variable);
        }
        command.args(self.flags.apply.then_some("--apply")).args(self.flags.pr.then_some("--pr"));
        // These can hold secrets, which anyone could read in the arguments.
        command.envs(model.base_url.iter().map(|url| ("DEVAGENT_BASE_URL", url)));
        // An empty one keeps the hook in the settings turned off.
        command.env("DEVAGENT_NOTIFY", self.engine.hook.as_ref().map_or("", |hook| &hook.0));
        command.stdin(Stdio::null()).stdout(log.try_clone().map_err(|error| failed(&error))?).stderr(log);
        drop(journal);
        let mut driver = command.spawn().map_err(|error| failed(&error))?;
        while !self.engine.is_driven(&id) && driver.try_wait().map_err(|error| failed(&error))?.is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let view = self.engine.view(&id)?;
        if view.run.stop.is_none() && !self.engine.is_driven(&id) && self.engine.view(&id)?.run.stop.is_none() {
            return Err(failed(&format!("see {}", path.display())));
        }
        let text = format!(
            "Run {id} goes on in the background. `devagent status --watch` follows it; `devagent cancel` ends it."
        );
        self.console.result(
            Page::default().line(PLAIN, Console::advice(&text)),
            &engine::RunSummary::new(&view, engine::SummaryKind::Result),
        );
        Ok(Exit::Done)
    }

    pub(super) async fn drive_detached(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        // It fails only for a process that leads its group, which one that `detach` started does not.
        let _ = rustix::process::setsid();
        self.drive_on(self.engine.take(&self.chosen_run()?)?, signals).await
    }
}
