//! The inline comments that show a reviewer the risky hunks.

use forge::{InlineComment, Place, Side};
use protocol::{Problem, Replay};
use repo::Repo;

use super::commit_message::CommitMessage;
use super::description::Description;
use super::markdown::{code_span, quote};

const MOST_COMMENTS: usize = 20;

/// A file, and maybe a line in it.
struct Location {
    path: String,
    line: Option<u32>,
}

impl Location {
    fn of_file(path: String) -> Self {
        Self { path, line: None }
    }

    /// Reads `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`.
    fn parse(text: &str) -> Self {
        let mut parts = text.trim_matches(['`', ',', '(', ')']).split(':');
        let path = parts.next().unwrap_or_default().to_owned();
        let line = parts.next().and_then(|lines| lines.split('-').next()?.parse().ok()).filter(|line| *line > 0);
        Self { path, line }
    }

    /// A comment with no line goes where the file first differs.
    fn in_diff(self, repo: &Repo, replay: &Replay) -> Result<Place, Problem> {
        let Self { path, line } = self;
        let old = repo.read(&replay.base, &path)?;
        let new = repo.read(&replay.head, &path)?;
        let (side, line) = match (line, new) {
            (Some(line), _) => (Side::New, line),
            (None, None) => (Side::Old, 1),
            (None, Some(new)) => (Side::New, first_difference(&old.unwrap_or_default(), &new)),
        };
        Ok(Place { path, side, line })
    }
}

/// The worst come first: changed tests, the reviewer's doubts, the builders' own, and then code that no test guards.
pub(crate) fn risky_hunks(description: &Description<'_>, repo: &Repo) -> Result<Vec<InlineComment>, Problem> {
    let Description { run, replay, judgement, commits, .. } = description;
    let mut comments: Vec<(Location, String)> = Vec::new();
    for alarm in &judgement.alarms {
        let state = if alarm.waiver.is_some() { "A person accepted this" } else { "This needs a person's review" };
        comments.push((Location::of_file(alarm.path.clone()), format!("{state}: {}", code_span(&alarm.to_string()))));
    }
    let files = repo.files(&replay.head)?;
    for issue in run.open_issues() {
        if let Some(location) = issue.split_whitespace().map(Location::parse).find(|named| files.contains(&named.path))
        {
            comments.push((location, format!("The reviewer notes:\n\n{}", quote(&issue, 1000))));
        }
    }
    for commit in *commits {
        let Some((risks, parent)) = CommitMessage::parse(commit).risks.zip(commit.parents.first()) else { continue };
        let paths = repo.changes(parent, &commit.id)?.into_iter().map(|change| change.path);
        let likeliest =
            paths.min_by_key(|path| (!risks.contains(path), path.contains("test") || path.contains("spec")));
        if let Some(path) = likeliest {
            comments.push((Location::of_file(path), format!("The builder sees a risk:\n\n{}", quote(risks, 1000))));
        }
    }
    for hunk in judgement.unnoticed() {
        let location = Location { path: hunk.path.clone(), line: hunk.line.try_into().ok() };
        comments.push((location, "No test fails if this hunk is undone.".into()));
    }
    for missed in judgement.coverage.iter().flat_map(|coverage| &coverage.missed) {
        comments.push((Location::parse(missed), "No test runs this.".into()));
    }
    comments.retain(|(location, _)| !location.path.is_empty());
    comments.truncate(MOST_COMMENTS);
    comments
        .into_iter()
        .map(|(location, body)| Ok(InlineComment { place: location.in_diff(repo, replay)?, body }))
        .collect()
}

/// The result is a line that the new text has, counted from 1.
fn first_difference(old: &[u8], new: &[u8]) -> u32 {
    let [old, new] = [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n'));
    let same = old.zip(new.clone()).take_while(|(old, new)| old == new).count();
    u32::try_from((same + 1).min(new.count()).max(1)).unwrap_or(1)
}
