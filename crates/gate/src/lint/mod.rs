//! The project's own build, linters, formatters and type checkers. Only what a change adds counts against it.

mod cache;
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

use self::cache::LintCache;
use self::findings::Finding;
pub(crate) use self::formatters::{formatters, is_formattable};
pub(crate) use self::rewriter::{Rewrite, Rewriter, modified};
pub(crate) use self::tools::{configured, pre_commit};
use crate::change::Change;
use crate::error::Result;
use crate::execution::{CheckExecutor, LinterRun};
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
    /// mypy, for whose cache the files get other dates.
    Mypy,
    /// A tool that reports findings even when it exits with 0.
    OnlyWarns,
    Plain,
}

pub(crate) struct Linter {
    pub name: &'static str,
    command: String,
    /// The same command with a cache, if the tool has one that goes by content.
    cached_command: Option<String>,
    kind: Kind,
    settings: &'static [SettingsLocations],
}

impl Linter {
    pub async fn judge(&self, executor: &CheckExecutor, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let hook = (self.kind == Kind::PreCommit).then_some("");
        let old_rules = OldRules::of(&executor.project_env, change, self.settings, hook)?;
        let after = self.run(executor, &change.tree.id).await?;
        let Some(old_rules) = old_rules else { return self.compare(executor, change, after, judgement).await };
        if after.output.end != End::Exited(0) && fault::is_offline(&after.output.text) {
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
        executor: &CheckExecutor,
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
        let found = self.findings(&output, &change.tree);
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
        executor: &CheckExecutor,
        change: &Change,
        old_rules: &OldRules<'_>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let output = self.run(executor, &old_rules.tree).await?;
        let found = self.findings(&output, &change.tree);
        if found.is_empty() {
            return Ok(());
        }
        let before = self.run(executor, &executor.base).await?;
        let known = self.findings(&before, &executor.project_env.base);
        let mut hidden = findings::added(&known, &found, &change.edits);
        // A new package that has no types must be named in the settings.
        hidden.retain(|finding| !finding.ends_with("[import-untyped]"));
        if !hidden.is_empty() {
            old_rules.raise_alarms(judgement);
            judgement.notes.push(format!("with the base's settings, {} finds: {}", self.name, some_of(&hidden, 3)));
        }
        Ok(())
    }

    fn findings(&self, run: &LinterRun, tree: &Tree) -> Vec<Finding> {
        let output = &run.output;
        let counts = self.kind == Kind::OnlyWarns || output.end != End::Exited(0);
        findings::read(if counts { &output.text } else { "" }, tree, &run.workdir, &self.command)
    }

    /// Holds the tool's output on the change against that on the base.
    async fn compare(
        &self,
        executor: &CheckExecutor,
        change: &Change,
        after: LinterRun,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let found = self.findings(&after, &change.tree);
        let after = after.output;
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
        let before = self.run(executor, &executor.base).await?;
        let known = self.findings(&before, &executor.project_env.base);
        let before = before.output;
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

    /// Makes the runs that [`Self::judge`] is likely to need.
    pub async fn run_ahead(&self, executor: &CheckExecutor, change: &Change) -> Result<()> {
        let after = self.run(executor, &change.tree.id).await?;
        if !self.findings(&after, &change.tree).is_empty() {
            self.run(executor, &executor.base).await?;
        }
        Ok(())
    }

    /// Runs the tool on fresh files, unless it has run on that tree.
    async fn run(&self, executor: &CheckExecutor, tree: &Oid) -> Result<LinterRun> {
        let run = async {
            let mut bench = executor.benches.fresh(tree).await?;
            let _phase = executor.progress.begin(format!("{} {}", self.name, executor.name_of(tree)));
            bench.begin_work();
            let exchange = bench.exchange().await?;
            let cache =
                self.cached_command.as_ref().map(|command| (LintCache::open(&executor.project_env, command), command));
            let script =
                cache.as_ref().map_or(self.command.clone(), |(cache, command)| cache.around(&exchange, command));
            let script = format!("export GOPROXY=off CARGO_NET_OFFLINE=true\n{script}");
            let timeout = executor.project_env.limits.timeout();
            let command = Command { timeout, keep_bytes: 16 << 20, ..Command::new(script) };
            let output = executor.launcher.run_timed(&mut bench, &self.command, command).await?;
            if let Some((cache, _)) = cache.filter(|_| matches!(output.end, End::Exited(_))) {
                cache.keep(&exchange);
            }
            // The other tools write nothing that a later command could be misled by, so that needs no new build.
            if !matches!(self.kind, Kind::Build | Kind::PreCommit | Kind::Mypy) {
                bench.end_work();
            }
            Ok(LinterRun { output, workdir: bench.workdir() })
        };
        executor.linter_runs.get_or((tree.clone(), self.command.clone()), Box::pin(run)).await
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
