//! A formatter or a hook, which may rewrite files, and how much of its work a change takes over.

use std::time::Duration;

use protocol::Oid;
use repo::{ChangeKind, Repo};
use sandbox::{Command, End, Output};
use similar::TextDiff;

use super::{hunks, path_words};
use crate::change::edits::Edits;
use crate::error::Result;
use crate::execution::CheckExecutor;

const TIME_LIMIT: Duration = Duration::from_mins(10);
/// A hook may stop at the first of its tools that rewrites a file.
const MOST_ROUNDS: usize = 3;
/// A new file that has this much in common with a deleted one was moved.
const MOVE_LIKENESS: f32 = 0.5;

pub(crate) struct Rewriter {
    pub name: String,
    pub script: String,
    /// Whether the script is the user's pre-commit hook.
    pub is_hook: bool,
}

/// The result of running a rewriter on a tree.
#[derive(Clone)]
pub(crate) struct Rewrite {
    pub output: Output,
    /// The tree with the new contents of its files. Files that were added or deleted are as they were.
    pub tree: Oid,
}

impl Rewrite {
    pub fn has_passed(&self) -> bool {
        self.output.end == End::Exited(0)
    }
}

impl Rewriter {
    pub async fn run(&self, executor: &CheckExecutor, tree: &Oid) -> Result<Rewrite> {
        let mut bench = executor.benches.fresh(tree).await?;
        let _phase = executor.progress.begin(&self.name);
        let command = Command { timeout: TIME_LIMIT, is_check: true, ..Command::new(&self.script) };
        let mut output = executor.launcher.run_timed(&mut bench, &self.name, command).await?;
        bench.secrets().hide(&mut output.text);
        bench.close().await;
        // A tool that was killed may have written half a file.
        let left = if matches!(output.end, End::Exited(_)) { bench.snapshot().await? } else { tree.clone() };
        bench.take_left_out();
        bench.forget_files();
        let repo = &executor.project_env.repo;
        Ok(Rewrite { output, tree: repo.graft(tree, &left, &modified(repo, tree, &left)?)? })
    }

    /// Runs it again on its own work, for as long as it both fails and rewrites something.
    pub async fn finish(&self, executor: &CheckExecutor, tree: &Oid, first: Rewrite) -> Result<Rewrite> {
        let mut input = tree.clone();
        let mut rewrite = first;
        for _ in 1..MOST_ROUNDS {
            if rewrite.has_passed() || rewrite.tree == input {
                break;
            }
            input = rewrite.tree;
            rewrite = self.run(executor, &input).await?;
        }
        Ok(rewrite)
    }

    async fn run_to_the_end(&self, executor: &CheckExecutor, tree: &Oid) -> Result<Rewrite> {
        let first = self.run(executor, tree).await?;
        self.finish(executor, tree, first).await
    }

    /// Selects the paths whose files the tool rewrites on the base too.
    pub async fn unformatted_on_base(&self, executor: &CheckExecutor, paths: &[String]) -> Result<Vec<String>> {
        let old: Vec<&str> =
            paths.iter().map(String::as_str).filter(|path| executor.project_env.base.has(path)).collect();
        if old.is_empty() {
            return Ok(Vec::new());
        }
        // Many hooks look only at staged files, so these are taken out of the last commit and are staged as new.
        let script = format!(
            "git --literal-pathspecs rm -q --cached -- {} && \
             git update-ref HEAD \"$(git commit-tree -m base \"$(git write-tree)\")\"\n{}",
            path_words(&old),
            self.script
        );
        let base = executor.base.clone();
        let rewrite =
            Self { name: self.name.clone(), script, is_hook: self.is_hook }.run_to_the_end(executor, &base).await?;
        let mut unformatted = modified(&executor.project_env.repo, &base, &rewrite.tree)?;
        unformatted.retain(|path| paths.contains(path));
        Ok(unformatted)
    }

    /// `tree`, with what `rewrite` did to those `files`. In one that was not formatted on the base, only the change's
    /// own lines are formatted, so that a small change stays small.
    pub async fn take(
        &self,
        executor: &CheckExecutor,
        tree: &Oid,
        rewrite: &Rewrite,
        files: &[String],
        edits: &Edits,
    ) -> Result<Oid> {
        let repo = executor.project_env.repo.clone();
        let mut paths = modified(&repo, tree, &rewrite.tree)?;
        paths.retain(|path| files.contains(path));
        let unformatted = self.unformatted_on_base(executor, &paths).await?;

        let mut whole = Vec::new();
        let mut partly = Vec::new();
        for path in paths {
            let origin = if unformatted.contains(&path) { Some(path.as_str()) } else { moved_from(edits, &path) };
            let Some(origin) = origin else {
                whole.push(path);
                continue;
            };
            let text = |tree: &Oid, path: &str| -> Result<Option<String>> {
                Ok(repo.read(tree, path)?.and_then(|bytes| String::from_utf8(bytes).ok()))
            };
            let versions = [text(&executor.base, origin)?, text(tree, &path)?, text(&rewrite.tree, &path)?];
            if let [Some(base), Some(changed), Some(formatted)] = versions {
                let text = hunks::format_own_lines(&base, &changed, &formatted);
                if text != changed {
                    partly.push((path, text.into_bytes()));
                }
            }
        }
        let taken = repo.graft(tree, &rewrite.tree, &whole)?;
        if partly.is_empty() {
            return Ok(taken);
        }
        // Half of a moved import or of a new indentation would change what the code does. The tool shows that it
        // does not, by making the same of the file as before.
        let trial = repo.with_files(&taken, &partly)?;
        let again = self.run_to_the_end(executor, &trial).await?;
        let damaged = modified(&repo, &rewrite.tree, &again.tree)?;
        partly.retain(|(path, _)| !damaged.contains(path));
        Ok(repo.with_files(&taken, &partly)?)
    }
}

/// The files that both trees have, with other contents.
pub(crate) fn modified(repo: &Repo, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    let changes = repo.changes(from, to)?.into_iter();
    Ok(changes.filter(|change| change.kind == ChangeKind::Modified).map(|change| change.path).collect())
}

fn moved_from<'a>(edits: &'a Edits, path: &str) -> Option<&'a str> {
    let edit = edits.0.get(path).filter(|edit| edit.before.text.is_none())?;
    let text = edit.after.text.as_deref()?;
    let is_alike = |old: &str| TextDiff::from_lines(old, text).ratio() >= MOVE_LIKENESS;
    let mut deleted = edits.0.iter().filter(|(_, other)| other.after.text.is_none());
    deleted.find(|(_, other)| other.before.text.as_deref().is_some_and(is_alike)).map(|(path, _)| path.as_str())
}
