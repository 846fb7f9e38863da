//! The project's own build, linters, formatters and type checkers. Only what a change adds counts against it.

mod findings;
mod tools;

use protocol::text::{clip, headline};
use protocol::{Failure, FailureKind, Judgement, Oid};
use sandbox::{Command, End, Output};

pub(crate) use self::tools::configured;
use crate::environment::COMMAND_NOT_FOUND;
use crate::error::Result;
use crate::judge::Change;
use crate::trials::Trials;

pub(crate) struct Linter {
    pub name: &'static str,
    command: String,
    /// Whether it reports findings even when it exits with 0.
    only_warns: bool,
}

impl Linter {
    pub async fn judge(&self, trials: &mut Trials, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let (site, workdir) = (std::sync::Arc::clone(&trials.site), trials.bench.workdir());
        let read = |output: &Output, tree| {
            let counts = self.only_warns || output.end != End::Exited(0);
            findings::read(if counts { &output.text } else { "" }, tree, &workdir, &self.command)
        };
        let after = self.run(trials, &change.tree.id).await?;
        let found = read(&after, &change.tree);
        if found.is_empty() && after.end == End::Exited(0) {
            judgement.linters.push(self.name.into());
            return Ok(());
        }
        if after.end == End::Exited(COMMAND_NOT_FOUND) && after.text.lines().count() == 1 {
            judgement.notes.push(format!("{} is configured, but not installed", self.name));
            return Ok(());
        }
        let before = self.run(trials, &trials.base.clone()).await?;
        let known = read(&before, &site.base);
        let added = findings::added(&known, &found, &change.edits);
        if known.is_empty() && before.end != End::Exited(0) {
            let last = before.text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            judgement.notes.push(format!("{} is configured, but cannot run here: {}", self.name, headline(last, 200)));
        } else if added.is_empty() && !found.is_empty() {
            judgement.linters.push(self.name.into());
        } else {
            let output = if added.is_empty() { after.text } else { added.join("\n") };
            judgement.failures.push(Failure::new(FailureKind::NewFindings, &self.command, clip(&output, 6000)));
        }
        Ok(())
    }

    /// Always on fresh files, because some of these tools rewrite them.
    async fn run(&self, trials: &mut Trials, tree: &Oid) -> Result<Output> {
        trials.bench.switch(tree).await?;
        let script = format!("export GOPROXY=off CARGO_NET_OFFLINE=true\n{}", self.command);
        let command = Command { timeout: trials.site.limits.timeout(), keep_bytes: 16 << 20, ..Command::new(script) };
        let output = trials.bench.run_check(&self.command, command).await?;
        trials.bench.switch(tree).await?;
        Ok(output)
    }
}
