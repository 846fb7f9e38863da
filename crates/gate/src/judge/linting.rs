//! Formats a builder's change, so that its layout costs no attempt, and runs the linters and the hook on it.

use std::sync::Arc;

use protocol::text::some_of;
use protocol::{Judgement, Oid, Options, Survey};
use workspace::{Hook, ProjectEnv};

use crate::change::Change;
use crate::change::edits::Edits;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::lint::{self, Linter, Rewriter, hook};

#[derive(Clone)]
pub struct Formatted {
    pub tree: Oid,
    /// Which tool rewrote which files.
    pub notes: Vec<String>,
}

/// The formatters, the linters and the hook that apply to changes on one base.
pub(super) struct Linting {
    project_env: Arc<ProjectEnv>,
    runs_linters: bool,
    runs_hook: bool,
    /// The hook's last run, if it passed and rewrote nothing. The hook need not run again to judge the same tree.
    passed_hook: Option<lint::Rewrite>,
}

/// A tree, with the tools that would rewrite its changed files.
pub(super) struct FormatPlan {
    tree: Oid,
    edits: Edits,
    /// Each rewriter comes with the files that it may rewrite.
    rewriters: Vec<(Rewriter, Vec<String>)>,
}

impl FormatPlan {
    pub fn is_empty(&self) -> bool {
        self.rewriters.is_empty()
    }
}

impl Linting {
    pub fn new(project_env: &Arc<ProjectEnv>, options: &Options) -> Self {
        let runs_linters = !options.no_lint && project_env.settings.lint != Some(false);
        Self { project_env: Arc::clone(project_env), runs_linters, runs_hook: !options.no_hooks, passed_hook: None }
    }

    pub fn plan_format(&self, Change { tree, edits, .. }: Change) -> Result<FormatPlan> {
        let repo = &self.project_env.repo;
        let tree = tree.id;
        let mut files = edits.kept_paths();
        // A formatter of Markdown would turn the markers of a conflict into headings and quotations.
        let conflicted = repo.with_markers(&tree, &edits.0.keys().cloned().collect::<Vec<_>>())?;
        files.retain(|path| conflicted.iter().all(|other| other != path));
        let rewriters = if files.is_empty() { Vec::new() } else { self.rewriters(&files)? };
        Ok(FormatPlan { tree, edits, rewriters })
    }

    pub async fn format(&mut self, executor: &CheckExecutor, plan: FormatPlan) -> Result<Formatted> {
        let FormatPlan { tree, edits, rewriters } = plan;
        let mut formatted = Formatted { tree, notes: Vec::new() };
        for (rewriter, files) in rewriters {
            let before = formatted.tree.clone();
            let first = rewriter.run(executor, &before).await?;
            if rewriter.is_hook && first.has_passed() && first.tree == before {
                self.passed_hook = Some(first.clone());
            }
            let rewrite = rewriter.finish(executor, &before, first).await?;
            formatted.tree = rewriter.take(executor, &before, &rewrite, &files, &edits).await?;
            let rewritten = lint::modified(&self.project_env.repo, &before, &formatted.tree)?;
            if !rewritten.is_empty() {
                formatted.notes.push(format!("formatted {} with {}", some_of(&rewritten, 5), rewriter.name));
            }
        }
        Ok(formatted)
    }

    /// Lists the rewriters, each with the files that it may rewrite. The hook has the last word, as it has in a commit.
    fn rewriters(&self, files: &[&str]) -> Result<Vec<(Rewriter, Vec<String>)>> {
        let owned = |files: &[&str]| files.iter().map(|path| (*path).to_owned()).collect::<Vec<_>>();
        let mut rewriters = Vec::new();
        if self.runs_linters {
            let formattable: Vec<&str> = files.iter().copied().filter(|path| lint::is_formattable(path)).collect();
            let formatters = lint::formatters(&self.project_env, &formattable);
            if !formatters.is_empty() {
                let name = distinct(formatters.iter().map(|formatter| formatter.name)).join(", ");
                // A single script runs all the formatters, since each start of a sandbox may have to build the project.
                let commands: Vec<String> =
                    formatters.iter().map(|formatter| format!("({})", formatter.command)).collect();
                let script = format!("export CARGO_NET_OFFLINE=true\n{}\nexit 0", commands.join("\n"));
                rewriters.push((Rewriter { name, script, is_hook: false }, owned(&formattable)));
            }
            if let Some(script) = lint::pre_commit(&self.project_env, files) {
                rewriters.push((Rewriter { name: "pre-commit".into(), script, is_hook: false }, owned(files)));
            }
        }
        rewriters.extend(self.hook()?.map(|hook| (hook::rewriter(&hook), owned(files))));
        Ok(rewriters)
    }

    /// Names the tools that would format and judge a change to any of the base's files.
    pub fn survey(&self, survey: &mut Survey) -> Result<()> {
        if self.runs_linters {
            let files: Vec<&str> = self.project_env.base.files.iter().map(String::as_str).collect();
            survey.formatters =
                distinct(lint::formatters(&self.project_env, &files).iter().map(|formatter| formatter.name));
            survey.linters =
                distinct(lint::configured(&self.project_env, &files, &files).iter().map(|linter| linter.name));
        }
        if self.hook()?.is_some() {
            survey.linters.push(hook::NAME.into());
        }
        Ok(())
    }

    /// Runs the project's linters and the user's hook on a candidate whose tests are green.
    pub async fn run(
        &self,
        executor: &CheckExecutor,
        linters: &[Linter],
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<()> {
        for linter in linters {
            linter.judge(executor, change, judgement).await?;
        }
        if let Some(hook) = self.hook()? {
            let known = self.passed_hook.clone().filter(|run| run.tree == change.tree.id);
            hook::judge(&hook, executor, change, known, judgement).await?;
        }
        Ok(())
    }

    pub fn linters(&self, change: &Change) -> Vec<Linter> {
        if !self.runs_linters {
            return Vec::new();
        }
        let touched: Vec<&str> = change.edits.0.keys().map(String::as_str).collect();
        lint::configured(&self.project_env, &touched, &change.edits.kept_paths())
    }

    fn hook(&self) -> Result<Option<Hook>> {
        match &self.project_env.machine.hook {
            _ if !self.runs_hook => Ok(None),
            Some(hook) => Ok(Some(hook.clone())),
            None => Ok(Hook::find(&self.project_env.repo)?),
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names {
        if distinct.iter().all(|known| known != name) {
            distinct.push(name.to_owned());
        }
    }
    distinct
}
