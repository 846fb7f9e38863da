//! The file of results. People script against it, so fields are only ever added. `None` is "not measured".

use std::path::{Path, PathBuf};

use protocol::Problem;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::outcome::Outcome;
use crate::{Result, figures, files};

const LARGEST_MIB: u64 = 512;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// The version that measured.
    #[serde(default)]
    pub devagent: String,
    #[serde(default)]
    pub agent: Identity,
    #[serde(default)]
    pub dataset: PathBuf,
    /// These tasks are in no figure, and the same command tries them again.
    #[serde(default)]
    pub ungraded: Vec<Ungraded>,
    pub tasks: Vec<Outcome>,
}

/// Results are only added to by the same agent on the same terms.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub name: String,
    pub command: String,
    pub model: Option<String>,
    pub timeout_seconds: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ungraded {
    pub id: String,
    pub reason: String,
}

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let unusable = |why: String| {
            Problem::usage(format!("{} cannot be used: {why}", path.display()))
                .with_remedy("Name a file that `devagent eval run` wrote.")
        };
        let text = files::read_text(path, LARGEST_MIB).map_err(|error| unusable(error.to_string()))?;
        let results: Self = serde_json::from_str(&text).map_err(|error| unusable(error.to_string()))?;
        let mut seen = std::collections::BTreeSet::new();
        match results.tasks.iter().find(|task| !seen.insert(&task.id) || !(1..=3).contains(&task.level)) {
            Some(task) => Err(unusable(format!("the task {} is there twice, or its level is not 1, 2 or 3", task.id))),
            None => Ok(results),
        }
    }

    pub(crate) fn save(&mut self, path: &Path) -> Result<()> {
        self.tasks.sort_by(|a, b| (a.level, &a.id).cmp(&(b.level, &b.id)));
        let mut json = serde_json::to_value(&*self).map_err(Problem::fault)?;
        json["summary"] = self.summary();
        files::write_whole(path, &format!("{json:#}\n"))
    }

    /// The figures of all the tasks, and of each level.
    pub fn summary(&self) -> serde_json::Value {
        let columns = figures::columns(&self.tasks);
        columns.iter().map(|column| (column.key(), json!(figures::by_key(&column.figures)))).collect()
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.name.is_empty() { "an agent" } else { &self.name })?;
        self.model.iter().try_for_each(|model| write!(f, " with {model}"))
    }
}
