//! The user's pre-commit hook, as a check that runs in the sandbox with the change staged.

use protocol::text::{clip, headline, shell_word};
use protocol::{AlarmKind, Failure, FailureKind, Judgement, Oid};
use repo::Repo;
use sandbox::{Command, End, Output};
use serde::{Deserialize, Serialize};

use crate::edits::Edits;
use crate::error::Result;
use crate::workbench::Workbench;

const NAME: &str = "the pre-commit hook";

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
            (None, Ok(text)) => format!(
                "h=.git/hooks/pre-commit && mkdir -p .git/hooks && printf %s {} >$h && chmod +x $h && $h",
                shell_word(&text)
            ),
            (None, Err(_)) => shell_word(&file.display().to_string()).into_owned(),
        };
        Ok(Some(Self { script: format!("git add -A && {start}"), path }))
    }

    pub(crate) async fn judge(
        &self,
        bench: &mut Workbench,
        [base, candidate]: [&Oid; 2],
        edits: &Edits,
        judgement: &mut Judgement,
    ) -> Result<()> {
        if let Some(edit) = self.path.as_ref().and_then(|path| edits.0.get(path)) {
            judgement.alarms.push(edit.alarm(AlarmKind::CheckChanged));
        }
        let output = self.run(bench, candidate).await?;
        if output.end == End::Exited(0) {
            judgement.notes.push(format!("{NAME} passes"));
        } else if self.run(bench, base).await?.end == End::Exited(0) {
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

    async fn run(&self, bench: &mut Workbench, tree: &Oid) -> Result<Output> {
        bench.switch(tree).await?;
        let command = Command { timeout: std::time::Duration::from_mins(10), ..Command::new(&self.script) };
        let output = bench.run_check(NAME, command).await?;
        // Hooks often reformat the files.
        bench.switch(tree).await?;
        Ok(output)
    }
}
