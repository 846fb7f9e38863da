//! The inline comments that show a reviewer the risky hunks.

use forge::{InlineComment, Place, Side};
use protocol::Problem;
use repo::Repo;

use super::body::{Account, Story};
use super::text::{quote, span};

const MOST_MARKS: usize = 20;

/// A file, maybe a line in it, and what is said of that.
type Mark = (String, Option<u32>, String);

impl Account<'_> {
    /// Worst first: bent tests, the reviewer's doubts, the builders' own, and then code that no test guards.
    pub fn marks(&self, repo: &Repo) -> Result<Vec<InlineComment>, Problem> {
        let mut marks: Vec<Mark> = Vec::new();
        for alarm in &self.judgement.alarms {
            let state = if alarm.waiver.is_some() { "A person accepted this" } else { "This needs a person's review" };
            marks.push((alarm.path.clone(), None, format!("{state}: {}", span(&alarm.to_string()))));
        }
        let files = repo.files(&self.replay.head)?;
        for issue in self.view.open_issues() {
            let place = issue.split_whitespace().map(place).find(|(path, _)| files.contains(path));
            marks.extend(
                place.map(|(path, line)| (path, line, format!("The reviewer notes:\n\n{}", quote(&issue, 1000)))),
            );
        }
        for commit in self.commits {
            let Some((risks, parent)) = Story::of(commit).risks.zip(commit.parents.first()) else { continue };
            let paths = repo.changes(parent, &commit.id)?.into_iter().map(|change| change.path);
            let path = paths.min_by_key(|path| (!risks.contains(path), path.contains("test") || path.contains("spec")));
            marks.extend(path.map(|path| (path, None, format!("The builder sees a risk:\n\n{}", quote(risks, 1000)))));
        }
        for hunk in self.judgement.unnoticed() {
            marks.push((hunk.path.clone(), hunk.line.try_into().ok(), "No test fails if this hunk is undone.".into()));
        }
        for (path, line) in self.judgement.coverage.iter().flat_map(|it| &it.missed).map(|it| place(it)) {
            marks.push((path, line, "No test runs this.".into()));
        }
        marks.retain(|(path, ..)| !path.is_empty());
        marks.into_iter().take(MOST_MARKS).map(|mark| self.anchor(repo, mark)).collect()
    }

    /// A mark with no line goes where the file first differs.
    fn anchor(&self, repo: &Repo, (path, line, body): Mark) -> Result<InlineComment, Problem> {
        let old = repo.read(&self.replay.base, &path)?;
        let new = repo.read(&self.replay.head, &path)?;
        let (side, line) = match (line, new) {
            (Some(line), _) => (Side::New, line),
            (None, None) => (Side::Old, 1),
            (None, Some(new)) => (Side::New, first_difference(&old.unwrap_or_default(), &new)),
        };
        Ok(InlineComment { place: Place { path, side, line }, body })
    }
}

/// Reads `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`.
fn place(text: &str) -> (String, Option<u32>) {
    let mut parts = text.trim_matches(['`', ',', '(', ')']).split(':');
    let path = parts.next().unwrap_or_default().to_owned();
    (path, parts.next().and_then(|lines| lines.split('-').next()?.parse().ok()).filter(|line| *line > 0))
}

/// A line that the new text has, counted from 1.
fn first_difference(old: &[u8], new: &[u8]) -> u32 {
    let [old, new] = [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n'));
    let same = old.zip(new.clone()).take_while(|(old, new)| old == new).count();
    u32::try_from((same + 1).min(new.count()).max(1)).unwrap_or(1)
}
