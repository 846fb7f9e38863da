//! The project's own build, linters, formatters and type checkers. Only what a change adds counts against it.

mod findings;
mod folders;
mod formatters;
pub(crate) mod hook;
mod hunks;
mod python;
mod rewriter;
mod tools;

use protocol::text::{clip, headline, shell_word, some_of};
use protocol::{ChangedFile, Failure, FailureKind, Judgement, Oid, Reach};
use sandbox::{Command, End, Output};
use workspace::Tree;
use workspace::fault::{self, COMMAND_NOT_FOUND};

use self::findings::Finding;
pub(crate) use self::formatters::{formatters, is_formattable};
pub(crate) use self::rewriter::{Rewrite, Rewriter, modified};
pub(crate) use self::tools::{configured, pre_commit};
use crate::change::Change;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::tampering::rules::{OldRules, SettingsLocations};

/// With more paths, a command line grows too long.
const MOST_PATHS: usize = 500;
/// What type checkers say of a package that they cannot find.
const UNRESOLVED: &[&str] = &["[import-not-found]", "(reportMissingImports)", "error TS2307"];

/// The files in which a project names the tools that it runs: its CI, its task runner's file and its hooks.
const TASK_FILES: &[&str] = &[
    ".github/workflows/*",
    ".gitlab-ci.yml",
    ".circleci/*",
    ".travis.yml",
    ".ci/*",
    "Makefile",
    "justfile",
    "Justfile",
    ".pre-commit-config.yaml",
];

/// The tools whose results are read in a way of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The project's own build script.
    Build,
    /// The pre-commit framework, which may run any tool.
    PreCommit,
    /// TypeScript's compiler, which also reads files of declarations.
    TypeScript,
    /// A tool that reports findings even when it exits with 0.
    OnlyWarns,
    Plain,
}

pub(crate) struct Linter {
    pub name: &'static str,
    command: String,
    kind: Kind,
    settings: &'static [SettingsLocations],
}

impl Linter {
    pub async fn judge(&self, executor: &mut CheckExecutor, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let hook = (self.kind == Kind::PreCommit).then_some("");
        let old_rules = OldRules::of(&executor.project_env, change, self.settings, hook)?;
        let after = self.run(executor, &change.tree.id).await?;
        let Some(old_rules) = old_rules else { return self.compare(executor, change, after, judgement).await };
        if after.end != End::Exited(0) && fault::is_offline(&after.text) {
            judgement
                .notes
                .push(format!("{} ran with the base's settings, as the new ones need a download", self.name));
            let after = self.run(executor, &old_rules.tree).await?;
            return self.compare(executor, change, after, judgement).await;
        }
        self.compare(executor, change, after, judgement).await?;
        if judgement.failures.is_empty() && old_rules.may_hide_findings() {
            self.judge_settings(executor, change, &old_rules, judgement).await?;
        }
        Ok(())
    }

    /// No test loads a file of TypeScript declarations. Those count as loaded in which this tool notices a fault.
    pub async fn place_declarations(
        &self,
        executor: &mut CheckExecutor,
        change: &Change,
        files: &mut [ChangedFile],
    ) -> Result<()> {
        let is_declarations = |path: &str| [".d.ts", ".d.mts", ".d.cts"].iter().any(|end| path.ends_with(end));
        let mut untested: Vec<&mut ChangedFile> =
            files.iter_mut().filter(|file| file.reach == Reach::Untested && is_declarations(&file.path)).collect();
        if self.kind != Kind::TypeScript || untested.is_empty() {
            return Ok(());
        }
        let broken: Vec<_> = untested.iter().map(|file| (file.path.clone(), b") broken (\n".to_vec())).collect();
        let tree = executor.project_env.repo.with_files(&change.tree.id, &broken)?;
        let output = self.run(executor, &tree).await?;
        let found = self.findings(executor, &output, &change.tree);
        untested.retain(|file| found.iter().any(|finding| finding.path == file.path));
        for file in untested {
            file.reach = Reach::Loaded;
            file.why = Some("the project's type check reads it".into());
        }
        Ok(())
    }

    /// New settings need a review if the base's find something in the change's code.
    async fn judge_settings(
        &self,
        executor: &mut CheckExecutor,
        change: &Change,
        old_rules: &OldRules<'_>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let output = self.run(executor, &old_rules.tree).await?;
        let found = self.findings(executor, &output, &change.tree);
        if found.is_empty() {
            return Ok(());
        }
        let before = self.run(executor, &executor.base.clone()).await?;
        let known = self.findings(executor, &before, &executor.project_env.base);
        let mut hidden = findings::added(&known, &found, &change.edits);
        // A new package that has no types must be named in the settings.
        hidden.retain(|finding| !finding.ends_with("[import-untyped]"));
        if !hidden.is_empty() {
            old_rules.raise_alarms(judgement);
            judgement.notes.push(format!("with the base's settings, {} finds: {}", self.name, some_of(&hidden, 3)));
        }
        Ok(())
    }

    fn findings(&self, executor: &CheckExecutor, output: &Output, tree: &Tree) -> Vec<Finding> {
        let counts = self.kind == Kind::OnlyWarns || output.end != End::Exited(0);
        findings::read(if counts { &output.text } else { "" }, tree, &executor.bench.workdir(), &self.command)
    }

    /// Holds the tool's output on the change against that on the base.
    async fn compare(
        &self,
        executor: &mut CheckExecutor,
        change: &Change,
        after: Output,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let found = self.findings(executor, &after, &change.tree);
        if found.is_empty() && after.end == End::Exited(0) {
            judgement.linters.push(self.name.into());
            return Ok(());
        }
        if after.end == End::Exited(COMMAND_NOT_FOUND) && after.text.lines().count() == 1 {
            judgement.notes.push(format!("{} is configured, but not installed", self.name));
            return Ok(());
        }
        // The build is the project's own script, which the change may have broken in just these ways.
        let is_stopped = found.is_empty() || !matches!(after.end, End::Exited(_));
        if let Some(why) = obstacle(&after).filter(|_| is_stopped && self.kind != Kind::Build) {
            judgement.notes.push(format!("{} is configured, but cannot run here: {why}", self.name));
            return Ok(());
        }
        let before = self.run(executor, &executor.base.clone()).await?;
        let known = self.findings(executor, &before, &executor.project_env.base);
        let mut added = findings::added(&known, &found, &change.edits);
        let widely_ignored = findings::widely_ignored(&known, &found, &executor.project_env.base);
        added.retain(|finding| !widely_ignored.contains(finding));
        // A tool that cannot see the packages of the base cannot see those of a new import either.
        for sign in UNRESOLVED.iter().filter(|sign| before.text.contains(**sign)) {
            added.retain(|finding| !finding.contains(sign));
        }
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

    /// Runs the tool on fresh files, because some of these tools rewrite them.
    async fn run(&self, executor: &mut CheckExecutor, tree: &Oid) -> Result<Output> {
        executor.bench.switch(tree).await?;
        let script = format!("export GOPROXY=off CARGO_NET_OFFLINE=true\n{}", self.command);
        let command =
            Command { timeout: executor.project_env.limits.timeout(), keep_bytes: 16 << 20, ..Command::new(script) };
        let output = executor.run_timed(&self.command, command).await?;
        executor.bench.switch(tree).await?;
        Ok(output)
    }
}

/// Why a linter or a hook did not get to its end, if the machine is the cause.
pub(crate) fn obstacle(output: &Output) -> Option<String> {
    if !matches!(output.end, End::Exited(_)) {
        return Some(output.end.to_string());
    }
    let line = output.text.lines().find(|line| findings::lacks_program(line) || fault::is_offline(line))?;
    Some(headline(line, 200))
}

/// The paths as words for the shell, none of which a program could take for an option.
fn path_words(paths: &[&str]) -> String {
    let words = paths.iter().take(MOST_PATHS).map(|path| shell_word(&format!("./{path}")).into_owned());
    words.collect::<Vec<_>>().join(" ")
}
