//! Finds the issue that a commit closes, by its own words or by those of its pull request.

use engine::Engine;
use forge::Error;
use protocol::Problem;
use publish::ForgeConnection;

use crate::Result;
use crate::harness::Harness;

const CLOSING: [&str; 9] = ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
/// Looking up each number costs a request.
const MAX_NUMBERS: usize = 5;

pub struct Issues<'a> {
    harness: &'a Harness,
    engine: &'a Engine,
    /// An issue must have one of these labels, if there are any.
    labels: Vec<String>,
    link: Option<ForgeConnection>,
    is_offline: bool,
}

impl<'a> Issues<'a> {
    /// The forge is not contacted until a commit names a number.
    pub fn new(harness: &'a Harness, engine: &'a Engine, labels: &[String], is_offline: bool) -> Self {
        Self {
            harness,
            engine,
            labels: labels.iter().map(|label| label.trim().to_lowercase()).collect(),
            link: None,
            is_offline,
        }
    }

    pub(crate) fn has_filter(&self) -> bool {
        !self.labels.is_empty()
    }

    /// The title and text of the issue that is closed. With no filter, a forge that cannot be read costs only the
    /// descriptions.
    pub(crate) async fn closed_by(&mut self, messages: &str) -> Result<Option<String>> {
        if self.is_offline || (closed(messages).is_empty() && pull(messages).is_none()) {
            return Ok(None);
        }
        match self.find(messages).await {
            Err(problem) if !self.has_filter() => {
                (self.harness.config.on_note)(&format!("commit messages stand in for issues: {}", problem.message));
                self.is_offline = true;
                Ok(None)
            }
            found => found,
        }
    }

    async fn find(&mut self, messages: &str) -> Result<Option<String>> {
        let link = match self.link.take() {
            Some(link) => link,
            None => self.engine.connect_forge(None).await?,
        };
        let forge = self.link.insert(link).forge();
        let mut numbers = closed(messages);
        if let Some(number) = pull(messages) {
            numbers.extend(unless_absent(forge.pull(number).await)?.map(|pull| closed(&pull.body)).unwrap_or_default());
        }
        for number in numbers.into_iter().take(MAX_NUMBERS) {
            let Some(issue) = unless_absent(forge.issue(number).await)? else { continue };
            if self.labels.is_empty() || issue.labels.iter().any(|label| self.labels.contains(&label.to_lowercase())) {
                return Ok(Some(format!("{}\n\n{}", issue.title.trim(), issue.body.replace("\r\n", "\n").trim())));
            }
        }
        Ok(None)
    }
}

fn unless_absent<T>(answer: forge::Result<T>) -> Result<Option<T>, Problem> {
    match answer {
        Err(Error::NotFound { .. } | Error::NotAnIssue { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn number(word: &str) -> Option<u64> {
    word.trim_matches(|character: char| "().,;".contains(character)).strip_prefix('#')?.parse().ok()
}

fn closed(text: &str) -> Vec<u64> {
    let words: Vec<_> = text.split_whitespace().collect();
    let is_closing = |word: &str| CLOSING.contains(&word.trim_matches(['(', ':']).to_lowercase().as_str());
    words.windows(2).filter(|pair| is_closing(pair[0])).filter_map(|pair| number(pair[1])).collect()
}

/// The number of a pull request, as forges write it in the subject of a merge or a squash.
fn pull(messages: &str) -> Option<u64> {
    let subject = messages.lines().next()?;
    let mut words = subject.split_whitespace().rev();
    if subject.starts_with("Merge pull request") {
        words.find_map(number)
    } else {
        words.next().filter(|word| word.starts_with('(')).and_then(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_word_links_an_issue() {
        assert_eq!(closed("Mend it (fixes #3)\n\nSee #4. Resolves: #5, closes other/repo#6"), [3, 5]);
        let subjects = ["Merge pull request #7 from a/b", "Merge pull request 'Sum' (#8) from b", "Sum (#9)", "See #1"];
        assert_eq!(subjects.map(pull), [Some(7), Some(8), Some(9), None]);
    }
}
