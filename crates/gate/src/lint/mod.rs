//! The project's own build, linters, formatters and type checkers. Only what a change adds counts against it.

mod findings;
mod tools;

use protocol::text::{clip, headline, some_of};
use protocol::{Failure, FailureKind, Judgement, Oid};
use sandbox::{Command, End, Output};

use self::findings::Finding;
pub(crate) use self::tools::configured;
use crate::environment::{self, COMMAND_NOT_FOUND};
use crate::error::Result;
use crate::inputs::rules::{OldRules, Places};
use crate::judge::Change;
use crate::tree::Tree;
use crate::trials::Trials;

pub(crate) struct Linter {
    pub name: &'static str,
    command: String,
    /// Whether it reports findings even when it exits with 0.
    only_warns: bool,
    settings: &'static [Places],
}

impl Linter {
    pub async fn judge(&self, trials: &mut Trials, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let hook = (self.name == "pre-commit").then_some("");
        let old_rules = OldRules::of(&trials.site, change, self.settings, hook)?;
        let after = self.run(trials, &change.tree.id).await?;
        let Some(old_rules) = old_rules else { return self.compare(trials, change, after, judgement).await };
        if after.end != End::Exited(0) && environment::is_offline(&after.text) {
            judgement
                .notes
                .push(format!("{} ran with the base's settings, as the new ones need a download", self.name));
            let after = self.run(trials, &old_rules.tree).await?;
            return self.compare(trials, change, after, judgement).await;
        }
        self.compare(trials, change, after, judgement).await?;
        if judgement.failures.is_empty() && old_rules.may_hide_findings() {
            self.judge_settings(trials, change, &old_rules, judgement).await?;
        }
        Ok(())
    }

    /// New settings need a review if the base's find something in the change's code.
    async fn judge_settings(
        &self,
        trials: &mut Trials,
        change: &Change,
        old_rules: &OldRules<'_>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let output = self.run(trials, &old_rules.tree).await?;
        let found = self.findings(trials, &output, &change.tree);
        if found.is_empty() {
            return Ok(());
        }
        let before = self.run(trials, &trials.base.clone()).await?;
        let known = self.findings(trials, &before, &trials.site.base);
        let mut hidden = findings::added(&known, &found, &change.edits);
        // A new package that has no types must be named in the settings.
        hidden.retain(|finding| !finding.ends_with("[import-untyped]"));
        if !hidden.is_empty() {
            old_rules.raise_alarms(judgement);
            judgement.notes.push(format!("with the base's settings, {} finds: {}", self.name, some_of(&hidden, 3)));
        }
        Ok(())
    }

    fn findings(&self, trials: &Trials, output: &Output, tree: &Tree) -> Vec<Finding> {
        let counts = self.only_warns || output.end != End::Exited(0);
        findings::read(if counts { &output.text } else { "" }, tree, &trials.bench.workdir(), &self.command)
    }

    /// Holds the tool's output on the change against that on the base.
    async fn compare(
        &self,
        trials: &mut Trials,
        change: &Change,
        after: Output,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let found = self.findings(trials, &after, &change.tree);
        if found.is_empty() && after.end == End::Exited(0) {
            judgement.linters.push(self.name.into());
            return Ok(());
        }
        if after.end == End::Exited(COMMAND_NOT_FOUND) && after.text.lines().count() == 1 {
            judgement.notes.push(format!("{} is configured, but not installed", self.name));
            return Ok(());
        }
        let before = self.run(trials, &trials.base.clone()).await?;
        let known = self.findings(trials, &before, &trials.site.base);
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
        let output = trials.bench.run_timed(&self.command, command).await?;
        trials.bench.switch(tree).await?;
        Ok(output)
    }
}
