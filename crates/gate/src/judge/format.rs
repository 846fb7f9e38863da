//! Formats a builder's change before it is judged, so that its layout costs no attempt.

use protocol::text::some_of;
use protocol::{Oid, Survey};
use workspace::Tree;

use super::{Gate, kept_paths};
use crate::edits::Edits;
use crate::error::Result;
use crate::hook;
use crate::lint::{self, Rewriter};

pub struct Formatted {
    pub tree: Oid,
    /// Which tool rewrote which files.
    pub notes: Vec<String>,
}

impl Gate {
    /// The tree with what the base's formatters and hooks make of its changed files. No other file is touched, and a
    /// tool that cannot run changes nothing.
    pub async fn format(&mut self, tree: &Oid) -> Result<Formatted> {
        let repo = self.site.repo.clone();
        let mut formatted = Formatted { tree: repo.tree_of(tree)?, notes: Vec::new() };
        let edits = Edits::between(&repo, &self.site.base, &Tree::open(&repo, &formatted.tree)?)?;
        let mut files = kept_paths(&edits);
        // A formatter of Markdown would turn the markers of a conflict into headings and quotations.
        let conflicted = repo.with_markers(&formatted.tree, &edits.0.keys().cloned().collect::<Vec<_>>())?;
        files.retain(|path| conflicted.iter().all(|other| other != path));
        if files.is_empty() {
            return Ok(formatted);
        }
        for (rewriter, files) in self.rewriters(&files)? {
            self.prepare_base().await?;
            (self.on_step)(&format!("running {} on the changed files", rewriter.name));
            let before = formatted.tree.clone();
            let first = rewriter.run(&mut self.trials, &before).await?;
            if rewriter.name == hook::NAME && first.has_passed() && first.tree == before {
                self.passed_hook = Some(first.clone());
            }
            let rewrite = rewriter.finish(&mut self.trials, &before, first).await?;
            formatted.tree = rewriter.take(&mut self.trials, &before, &rewrite, &files, &edits).await?;
            let rewritten = lint::modified(&repo, &before, &formatted.tree)?;
            if !rewritten.is_empty() {
                formatted.notes.push(format!("formatted {} with {}", some_of(&rewritten, 5), rewriter.name));
            }
        }
        Ok(formatted)
    }

    /// Each with the files that it may rewrite. The hook has the last word, as it has in a commit.
    fn rewriters<'a>(&self, files: &[&'a str]) -> Result<Vec<(Rewriter, Vec<&'a str>)>> {
        let mut rewriters = Vec::new();
        if self.runs_linters() {
            let formattable: Vec<&str> = files.iter().copied().filter(|path| lint::is_formattable(path)).collect();
            let formatters = lint::formatters(&self.site, &formattable);
            if !formatters.is_empty() {
                let name = distinct(formatters.iter().map(|formatter| formatter.name)).join(", ");
                // One script runs them all, since each start of a sandbox may have to build the project.
                let commands: Vec<String> = formatters.iter().map(|it| format!("({})", it.command)).collect();
                let script = format!("export CARGO_NET_OFFLINE=true\n{}\nexit 0", commands.join("\n"));
                rewriters.push((Rewriter { name, script }, formattable));
            }
            if let Some(script) = lint::pre_commit(&self.site, files) {
                rewriters.push((Rewriter { name: "pre-commit".into(), script }, files.to_vec()));
            }
        }
        rewriters.extend(self.hook()?.map(|hook| (hook::rewriter(&hook), files.to_vec())));
        Ok(rewriters)
    }

    /// Names the tools that would format and judge a change to any of the base's files.
    pub(super) fn survey_linters(&self, survey: &mut Survey) -> Result<()> {
        if self.runs_linters() {
            let files: Vec<&str> = self.site.base.files.iter().map(String::as_str).collect();
            survey.formatters = distinct(lint::formatters(&self.site, &files).iter().map(|formatter| formatter.name));
            survey.linters = distinct(lint::configured(&self.site, &files, &files).iter().map(|linter| linter.name));
        }
        if self.hook()?.is_some() {
            survey.linters.push(hook::NAME.into());
        }
        Ok(())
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
