//! Blind review by people. A rating names its patch by a hash, so no reviewer's file says who wrote what.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use protocol::Problem;
use serde::Serialize;

use crate::dataset::Dataset;
use crate::figures::Figure;
use crate::outcome::Share;
use crate::results::Results;
use crate::statistics::{agreement, mean};
use crate::{Result, files, patch};

pub const CRITERIA: [&str; 4] = ["readability", "correctness", "maintainability", "security"];
const LARGEST_MIB: u64 = 16;

/// The scores of each patch, in the order of the criteria.
type Ratings = BTreeMap<String, [u8; 4]>;

/// One person's review session.
pub struct Reviewer {
    file: PathBuf,
    ratings: Ratings,
}

pub struct BlindPatch {
    pub request: String,
    pub patch: String,
    key: String,
}

#[derive(Serialize)]
pub struct Reviews {
    pub reviewers: Vec<String>,
    /// The agent's patches that two or more have rated.
    pub rated: Share,
    pub criteria: Vec<Criterion>,
}

#[derive(Serialize)]
pub struct Criterion {
    pub name: &'static str,
    pub agent: Option<f64>,
    pub reference: Option<f64>,
    pub agreement: Option<f64>,
}

/// `None` if the patch has nothing to read.
pub(crate) fn key(task: &str, diff: &str) -> Option<String> {
    let shown = patch::anonymous(diff);
    (!shown.is_empty()).then(|| files::digest(&format!("{task}\n{shown}")))
}

/// The folder of ratings, which lies beside the results.
pub fn folder_for(results: &Path) -> PathBuf {
    results.with_extension("reviews")
}

impl Reviewer {
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        if name.is_empty()
            || name.len() > 64
            || !name.chars().all(|character| character.is_alphanumeric() || "-_".contains(character))
        {
            let remedy = "Give --reviewer up to 64 letters, digits, - and _.";
            return Err(Problem::usage("that is no name for a reviewer").with_remedy(remedy));
        }
        let file = folder.join(format!("{}.json", name.to_lowercase()));
        Ok(Self { ratings: if files::has_content(&file)? { read(&file)? } else { Ratings::new() }, file })
    }

    /// The patches that are still to be rated: each of the agent's and its task's reference, in an order of this
    /// reviewer's own.
    pub fn due(&self, results: &Results, dataset: &Dataset) -> Vec<BlindPatch> {
        let mut due = BTreeMap::new();
        for outcome in results.tasks.iter().filter(|task| key(&task.id, &task.record.diff).is_some()) {
            let reference =
                dataset.tasks.iter().find(|task| task.id == outcome.id).and_then(|task| task.reference.as_ref());
            for diff in reference.into_iter().chain([&outcome.record.diff]) {
                let Some(key) = key(&outcome.id, diff).filter(|key| !self.ratings.contains_key(key)) else { continue };
                let place = files::digest(&format!("{}{key}", self.file.file_name().unwrap_or_default().display()));
                due.insert(
                    place,
                    BlindPatch { request: outcome.record.description.clone(), patch: patch::anonymous(diff), key },
                );
            }
        }
        due.into_values().collect()
    }

    /// Four digits from 1 to 5, with or without spaces or commas.
    pub fn scores(typed: &str) -> Option<[u8; 4]> {
        let digits = typed.bytes().filter(|byte| !b" \t,".contains(byte));
        let scores = digits.map(|digit| (b'1'..=b'5').contains(&digit).then(|| digit - b'0'));
        scores.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub fn rate(&mut self, specimen: &BlindPatch, scores: [u8; 4]) -> Result<()> {
        self.ratings.insert(specimen.key.clone(), scores);
        files::write_whole(&self.file, &format!("{}\n", serde_json::json!(self.ratings)))
    }
}

impl Reviews {
    /// Reads all ratings. A folder that does not exist has none.
    pub fn load(folder: &Path, results: &Results) -> Result<Self> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut all = BTreeMap::new();
        for file in entries.filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if !name.starts_with('.') {
                all.insert(name, read(&file)?);
            }
        }
        let keys = results
            .tasks
            .iter()
            .filter_map(|task| Some((key(&task.id, &task.record.diff)?, &task.record.reference_key)));
        let (of_agent, of_reference): (Vec<_>, Vec<_>) = keys.unzip();
        let of_reference: Vec<_> = of_reference.into_iter().flatten().cloned().collect();
        let each_once: std::collections::BTreeSet<_> = of_agent.iter().chain(&of_reference).cloned().collect();
        let scores = |keys: &mut dyn Iterator<Item = &String>, at: usize| -> Vec<Vec<f64>> {
            let of_patch =
                |key| all.values().filter_map(|scores| Some(f64::from(scores.get(key)?[at]))).collect::<Vec<_>>();
            keys.map(of_patch).filter(|ratings| ratings.len() > 1).collect()
        };
        let average = |keys: &[String], at| mean(scores(&mut keys.iter(), at).into_iter().filter_map(mean));
        let criterion = |(at, name)| Criterion {
            name,
            agent: average(&of_agent, at),
            reference: average(&of_reference, at),
            agreement: agreement(&scores(&mut each_once.iter(), at)),
        };
        Ok(Self {
            rated: Share { count: scores(&mut of_agent.iter(), 0).len(), of: of_agent.len() },
            criteria: CRITERIA.into_iter().enumerate().map(criterion).collect(),
            reviewers: all.into_keys().collect(),
        })
    }

    pub(crate) fn figure(&self) -> Figure {
        let value = mean(self.criteria.iter().filter_map(|criterion| criterion.agent));
        let figure = Figure::new("reviews", "Reviews", value, |value| format!("{value:.2}"));
        let basis = value.map(|_| format!(", on {} of {} patches", self.rated.count, self.rated.of));
        Figure { text: figure.text.clone() + &basis.unwrap_or_default(), ..figure }
    }
}

fn read(file: &Path) -> Result<Ratings> {
    let unusable = |why: String| {
        Problem::usage(format!("{} cannot be used: {why}", file.display())).with_remedy("Mend or remove that file.")
    };
    let text = files::read_text(file, LARGEST_MIB).map_err(|error| unusable(error.to_string()))?;
    let ratings: Ratings = serde_json::from_str(&text).map_err(|error| unusable(error.to_string()))?;
    match ratings.iter().find(|(_, scores)| !scores.iter().all(|score| (1..=5).contains(score))) {
        Some((key, _)) => Err(unusable(format!("the ratings of {key} are not all from 1 to 5"))),
        None => Ok(ratings),
    }
}
