//! How a person liked their runs, from 1 to 5. It never leaves the machine.

use std::path::{Path, PathBuf};

use protocol::{Problem, RunId};

use crate::figures::Figure;
use crate::statistics::mean;
use crate::{Result, files};

/// A file for each run, so that two commands never write the same one.
fn folder(home: &Path) -> PathBuf {
    home.join("eval/ratings")
}

pub fn rate(home: &Path, run: &RunId, rating: u8) -> Result<()> {
    if !(1..=5).contains(&rating) {
        return Err(Problem::usage("a rating is from 1 to 5"));
    }
    files::write_whole(&folder(home).join(run.as_str()), &format!("{rating}\n"))
}

/// The mean rating of those runs, or with `None` of all runs.
pub fn satisfaction(home: &Path, runs: Option<&[RunId]>) -> Figure {
    let entries = std::fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let wanted =
        entries.filter(|entry| runs.is_none_or(|runs| runs.iter().any(|run| entry.file_name() == run.as_str())));
    let ratings = wanted.filter_map(|entry| files::read_text(&entry.path(), 1).ok()?.trim().parse::<u8>().ok());
    let ratings: Vec<_> = ratings.filter(|rating| (1..=5).contains(rating)).map(f64::from).collect();
    let figure =
        Figure::new("satisfaction", "Satisfaction, of 5", mean(ratings.clone()), |rating| format!("{rating:.2}"));
    let basis = figure.value.map(|_| format!(", from {}", protocol::text::count(ratings.len(), "rating")));
    Figure { text: figure.text.clone() + &basis.unwrap_or_default(), ..figure }
}
