//! The user's pre-commit hook, as a check that runs in the sandbox with the change staged.

use std::path::Path;

use protocol::text::{clip, headline, shell_word, some_of};
use protocol::{AlarmKind, Failure, FailureKind, Judgement, Oid};
use repo::Repo;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::inputs::rules::{self, OldRules};
use crate::judge::Change;
use crate::lint::{self, Rewrite, Rewriter};
use crate::trials::Trials;
use crate::{environment, inputs};

pub(crate) const NAME: &str = "the pre-commit hook";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hook {
    script: String,
    /// Where it is in the tree, if a change could edit it.
    path: Option<String>,
}

impl Hook {
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        let Some(file) = repo.pre_commit_hook()?.and_then(|file| file.canonicalize().ok()) else { return Ok(None) };
        let path = file.strip_prefix(repo.root()).ok().filter(|path| !path.starts_with(".git"));
        let path = path.map(|path| path.display().to_string());
        let start = match (&path, fs_err::read_to_string(&file)) {
            (Some(path), _) => shell_word(&format!("./{path}")).into_owned(),
            // The sandbox has a `.git` of its own, without the user's hooks.
            (None, Ok(text)) => {
                let files = with_neighbours(&file, text);
                let plant = |(name, text): &(String, String)| {
                    let path = shell_word(&format!(".git/hooks/{name}")).into_owned();
                    format!("printf %s {} >{path} && chmod +x {path} && ", shell_word(text))
                };
                format!("mkdir -p .git/hooks && {}.git/hooks/pre-commit", files.iter().map(plant).collect::<String>())
            }
            (None, Err(_)) => shell_word(&file.display().to_string()).into_owned(),
        };
        Ok(Some(Self { script: format!("git add -A && {start}"), path }))
    }

    pub(crate) fn rewriter(&self) -> Rewriter {
        Rewriter { name: NAME.into(), script: self.script.clone() }
    }

    /// `known` is its run on the candidate, if that has been made.
    pub(crate) async fn judge(
        &self,
        trials: &mut Trials,
        change: &Change,
        known: Option<Rewrite>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let base = trials.base.clone();
        let hook = self.rewriter();
        let own_edit = self.path.as_ref().and_then(|path| change.edits.0.get(path));
        if let Some(edit) = own_edit.filter(|edit| !edit.only_adds()) {
            inputs::raise(judgement, AlarmKind::CheckChanged, edit);
        }
        let mut tree = &change.tree.id;
        let mut run = match known {
            Some(run) => run,
            None => hook.run(trials, tree).await?,
        };
        let old_rules = OldRules::of(&trials.site, change, rules::ALL, Some(&self.commands()))?;
        if let Some(old) = &old_rules {
            if !run.has_passed() && environment::is_offline(&run.output.text) {
                judgement.notes.push(format!("{NAME} ran with the base's settings, as the new ones need a download"));
                tree = &old.tree;
                run = hook.run(trials, tree).await?;
            } else if run.has_passed()
                && old.may_hide_findings()
                && !hook.run(trials, &old.tree).await?.has_passed()
                && hook.run(trials, &base).await?.has_passed()
            {
                old.raise_alarms(judgement);
                judgement.notes.push(format!("{NAME}, as the base has it, refuses this change"));
                return Ok(());
            }
        }
        let output = &run.output;
        if run.has_passed() {
            judgement.notes.push(format!("{NAME} passes"));
        } else if let Some(files) = only_old_layout(&hook, trials, tree, &run).await? {
            let files = some_of(&files, 5);
            judgement.notes.push(format!("{NAME} passes once it has rewritten {files}, as it does on the base too"));
        } else if let Some(why) = lint::obstacle(output).filter(|_| old_rules.is_none() && own_edit.is_none()) {
            judgement.unverified = Some(format!("{NAME} cannot run here ({why}); --no-hooks leaves it out"));
        } else if hook.run(trials, &base).await?.has_passed() {
            judgement.failures.push(Failure::new(FailureKind::CheckFails, "pre-commit", clip(&output.text, 4000)));
        } else {
            // No builder can mend that, so it is for a person to decide.
            judgement.unverified = Some(format!(
                "{NAME} fails with and without the change ({}; --no-hooks leaves it out): {}",
                output.end,
                headline(&output.text, 200)
            ));
        }
        Ok(())
    }

    /// The hook's own commands. One that is outside the tree is a word of the script that installs it.
    fn commands(&self) -> String {
        let words = shlex::split(&self.script).unwrap_or_default();
        words.into_iter().find(|word| word.contains('\n')).unwrap_or_else(|| self.script.clone())
    }
}

/// The files that the hook rewrote, if it failed for that alone and none of them was formatted on the base either.
async fn only_old_layout(
    hook: &Rewriter,
    trials: &mut Trials,
    tree: &Oid,
    run: &Rewrite,
) -> Result<Option<Vec<String>>> {
    let last = hook.finish(trials, tree, run.clone()).await?;
    if !last.has_passed() {
        return Ok(None);
    }
    let files = lint::modified(&trials.site.repo, tree, &last.tree)?;
    let unformatted = hook.unformatted_on_base(trials, &files).await?;
    Ok((unformatted == files).then_some(files))
}

/// The names and texts of the hook and of the files beside it that it names, as husky's does `husky.sh`.
fn with_neighbours(hook: &Path, text: String) -> Vec<(String, String)> {
    let entries = hook.parent().and_then(|folder| fs_err::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut others: Vec<_> = entries.filter(|entry| entry.file_name() != "pre-commit").collect();
    let mut files = vec![("pre-commit".to_owned(), text)];
    loop {
        let is_named = |name: &str| files.iter().any(|(_, text)| text.contains(&format!("/{name}")));
        let Some(at) = others.iter().position(|entry| is_named(&entry.file_name().to_string_lossy())) else {
            return files;
        };
        let entry = others.swap_remove(at);
        let name = entry.file_name().to_string_lossy().into_owned();
        files.extend(fs_err::read_to_string(entry.path()).ok().map(|text| (name, text)));
    }
}
