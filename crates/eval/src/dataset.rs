//! A folder of tasks, or one task's file.

use std::path::{Path, PathBuf};

use protocol::Problem;
use protocol::text::{clip, some_of};

use crate::task::Task;
use crate::{Result, files};

pub(crate) const LARGEST_TASK_MIB: u64 = 4;
const FLAWS_SHOWN: usize = 20;

pub struct Dataset {
    /// The dataset's canonical path.
    pub path: PathBuf,
    /// The tasks, by level and then by name.
    pub tasks: Vec<Task>,
}

/// An empty filter selects all tasks.
#[derive(Default)]
pub struct Selection {
    pub levels: Vec<u8>,
    pub ids: Vec<String>,
}

impl Dataset {
    /// One malformed task refuses them all, since figures over the rest would mislead.
    pub fn load(given: &Path) -> Result<Self> {
        let unusable = |why: String| {
            Problem::usage(format!("the dataset {} cannot be used: {why}", given.display()))
                .with_remedy("Give --dataset a task's YAML file, or a folder of them.")
        };
        let path = given.canonicalize().map_err(|error| unusable(error.to_string()))?;
        let mut tasks = Vec::<Task>::new();
        let mut flaws = Vec::new();
        for file in task_files(&path).map_err(|error| unusable(error.to_string()))? {
            match read(&file) {
                Ok(task) if tasks.iter().any(|other| other.id == task.id) => {
                    flaws.push(format!("{}: another task has that name", file.display()));
                }
                Ok(task) => tasks.push(task),
                Err(first_problem) => flaws.push(format!("{}: {}", file.display(), clip(&first_problem, 600))),
            }
        }
        if !flaws.is_empty() {
            flaws.truncate(FLAWS_SHOWN);
            return Err(Problem::usage(flaws.join("\n")).with_remedy("Mend that. Nothing was run."));
        }
        if tasks.is_empty() {
            return Err(unusable("it has no .yaml file".into()));
        }
        tasks.sort_by_key(|task| task.level);
        Ok(Self { path, tasks })
    }

    pub fn select(&self, Selection { levels, ids }: &Selection) -> Result<Vec<&Task>> {
        let known: Vec<_> = self.tasks.iter().map(|task| &task.id).collect();
        if let Some(id) = ids.iter().find(|id| !known.contains(id)) {
            let remedy = format!("It has {}.", some_of(&known, 8));
            return Err(Problem::usage(format!("the dataset has no task called {id}")).with_remedy(remedy));
        }
        let is_chosen = |task: &&Task| {
            (levels.is_empty() || levels.contains(&task.level)) && (ids.is_empty() || ids.contains(&task.id))
        };
        let chosen: Vec<_> = self.tasks.iter().filter(is_chosen).collect();
        match chosen.is_empty() {
            true => Err(Problem::usage("no task is of that level").with_remedy("Leave --level out, or name another.")),
            false => Ok(chosen),
        }
    }

    /// The Python packages that the tasks need, if it names any.
    pub(crate) fn requirements(&self) -> Option<PathBuf> {
        let folder = if self.path.is_dir() { &self.path } else { files::folder_of(&self.path) };
        Some(folder.join("requirements.txt")).filter(|path| path.is_file())
    }
}

fn task_files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = fs_err::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    found.retain(|file| {
        let name = file.file_name().unwrap_or_default();
        file.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml"))
            && !name.as_encoded_bytes().starts_with(b".")
    });
    found.sort();
    Ok(found)
}

fn read(file: &Path) -> Result<Task, String> {
    let task = Task::parse(&files::read_text(file, LARGEST_TASK_MIB).map_err(|error| error.to_string())?)?;
    let repo = files::folder_of(file).join(&task.repo).canonicalize().ok().filter(|folder| folder.is_dir());
    let repo = repo.ok_or_else(|| format!("repo: {} is not a folder", task.repo.display()))?;
    Ok(Task { id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), repo, ..task })
}
