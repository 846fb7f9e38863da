//! Reads SWE-bench's instances, and writes predictions for its own harness to grade.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forge::RepoName;
use futures_util::{StreamExt, stream};
use protocol::Problem;
use protocol::text::{clip, headline};
use repo::Git;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::harness::Harness;
use crate::task::Task;
use crate::trees::Trees;
use crate::{Result, files};

const LARGEST_MIB: u64 = 1024;
/// This size is within what devagent takes as a request.
const STATEMENT_BYTES: usize = 60_000;

/// One task of SWE-bench. Its other fields, which hold the answer, are never read.
#[derive(Deserialize)]
pub struct Instance {
    #[serde(rename = "instance_id")]
    pub id: String,
    repo: String,
    base_commit: String,
    problem_statement: String,
}

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub instance_id: String,
    pub model_name_or_path: String,
    pub model_patch: String,
}

/// The folder of the instances' repositories, and the source from which missing ones are cloned.
pub struct Clones {
    pub folder: PathBuf,
    pub source: String,
}

pub struct Predictions {
    pub done: Vec<Prediction>,
    path: PathBuf,
    name: String,
    _lock: std::fs::File,
}

impl Instance {
    /// Reads the instances, or with `ids` only those.
    pub fn load(path: &Path, ids: &[String]) -> Result<Vec<Self>> {
        let unusable = |why: String| {
            Problem::usage(format!("{} cannot be used: {why}", path.display())).with_remedy(
                "Give JSON or JSON Lines, with instance_id, repo, base_commit and problem_statement for each instance.",
            )
        };
        let mut all = records::<Self>(path).map_err(unusable)?;
        let mut seen = BTreeSet::new();
        for instance in &all {
            let flaws = [
                (!seen.insert(&instance.id), "instance_id: it is there twice"),
                (instance.name().is_none(), "repo: it is not OWNER/NAME"),
                (
                    instance.base_commit.is_empty() || instance.base_commit.starts_with('-'),
                    "base_commit: it is no commit",
                ),
                (instance.problem_statement.trim().is_empty(), "problem_statement: it is empty"),
            ];
            if let Some((_, first_problem)) = flaws.iter().find(|(is_so, _)| *is_so) {
                return Err(unusable(format!("{}: {first_problem}", headline(&instance.id, 100))));
            }
        }
        if let Some(id) = ids.iter().find(|id| !seen.contains(id)) {
            return Err(unusable(format!("it has no instance called {id}")));
        }
        all.retain(|instance| ids.is_empty() || ids.contains(&instance.id));
        if all.is_empty() { Err(unusable("it has no instance".into())) } else { Ok(all) }
    }

    fn name(&self) -> Option<RepoName> {
        self.repo.split_once('/').and_then(|(owner, name)| RepoName::new(owner, name))
    }

    /// Clones the instance's repository if need be, and hides the clone, since its history has the answer.
    pub fn task(&self, harness: &mut Harness, clones: &Clones) -> Result<Task> {
        let flat = clones.folder.join(self.repo.replace('/', "__"));
        let repo = [clones.folder.join(&self.repo), flat.clone()].into_iter().find(|clone| clone.join(".git").exists());
        if repo.is_none() {
            let url = format!("{}/{}.git", clones.source.trim_end_matches('/'), self.repo);
            (harness.config.on_note)(&format!("cloning {} into {}", self.repo, flat.display()));
            fs_err::create_dir_all(&clones.folder).map_err(Problem::fault)?;
            let git = Git::new(Path::new("."), &harness.config.env)?;
            git.run(&["clone", "--quiet", "--", &url, &flat.to_string_lossy()]).map_err(|error| {
                Problem::fault(format!("{} cannot be cloned: {error}", self.repo))
                    .with_remedy(format!("Clone it to {} yourself, or correct --clone-from.", flat.display()))
            })?;
        }
        let repo = fs_err::canonicalize(repo.unwrap_or(flat)).map_err(Problem::fault)?;
        if !harness.hidden.contains(&repo) {
            harness.hide(&repo);
        }
        let description = clip(&self.problem_statement, STATEMENT_BYTES).replace('\0', "");
        Ok(Task { id: self.id.clone(), description, repo, base: Some(self.base_commit.clone()), ..Task::default() })
    }
}

impl Predictions {
    /// Continues the predictions at that path, unless they are to start afresh.
    pub fn open(harness: &Harness, path: &Path, agent: &Agent, is_fresh: bool) -> Result<Self> {
        let refused = |why: String| {
            Problem::usage(format!("{} cannot be added to: {why}", path.display()))
                .with_remedy("Give --output another file, or pass --fresh to replace this one.")
        };
        // SWE-bench uses the name for a folder and a container.
        let name = agent
            .identity
            .to_string()
            .replace(|character: char| !character.is_ascii_alphanumeric() && !"._".contains(character), "-");
        let lock = harness.reserve(path)?;
        let done = (files::has_content(path)? && !is_fresh).then(|| records::<Prediction>(path));
        let done = done.transpose().map_err(refused)?.unwrap_or_default();
        if let Some(other) = done.iter().find(|prediction| prediction.model_name_or_path != name) {
            return Err(refused(format!("its predictions are those of {}", other.model_name_or_path)));
        }
        let predictions = Self { done, path: path.to_owned(), name, _lock: lock };
        predictions.save().map(|()| predictions)
    }

    /// Reports each instance once it is saved, with how its agent ended. An agent that hung or crashed predicts no
    /// change.
    pub async fn fill(
        &mut self,
        harness: &Harness,
        agent: &Agent,
        tasks: &[Task],
        mut on_task: impl FnMut(&Task, Result<String>),
    ) -> Result<()> {
        let mut ends = stream::iter(tasks)
            .map(async |task| (task, Box::pin(predict(harness, agent, task)).await))
            .buffer_unordered(harness.config.jobs);
        while let Some((task, end)) = ends.next().await {
            if let Ok((model_patch, _)) = &end {
                let instance_id = task.id.clone();
                let model_patch = model_patch.clone();
                self.done.push(Prediction { instance_id, model_name_or_path: self.name.clone(), model_patch });
                self.save()?;
            }
            on_task(task, end.map(|(_, how)| how));
        }
        Ok(())
    }

    /// SWE-bench chooses the format by the file's extension.
    fn save(&self) -> Result<()> {
        let text = match self.path.extension().is_some_and(|extension| extension == "json") {
            true => format!("{:#}\n", serde_json::json!(self.done)),
            false => self
                .done
                .iter()
                .fold(String::new(), |all, prediction| format!("{all}{}\n", serde_json::json!(prediction))),
        };
        files::write_whole(&self.path, &text)
    }
}

async fn predict(harness: &Harness, agent: &Agent, task: &Task) -> Result<(String, String)> {
    let trees = Trees::of(harness, task)?;
    let attempt = agent.attempt(harness, task, &trees).await?;
    match attempt.finished() {
        Ok(tree) => {
            let changed = protocol::text::count(trees.changes(tree)?.len(), "file");
            Ok((agent.mask(&trees.patch(tree)?), format!("{}, {changed} changed", attempt.end)))
        }
        Err(why) => Ok((String::new(), why)),
    }
}

/// A JSON array, or one value after another.
fn records<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, String> {
    let text = files::read_text(path, LARGEST_MIB).map_err(|error| error.to_string())?;
    let all = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text),
        false => serde_json::Deserializer::from_str(&text).into_iter().collect(),
    };
    all.map_err(|error| clip(&error.to_string(), 400).into_owned())
}
