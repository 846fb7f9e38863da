//! The results of CI for a commit. GitHub has two systems, statuses and check runs, and both count.

use serde::Deserialize;
use serde_json::Value;

use crate::Forge;
use crate::api::{MAX_PAGES, escape};
use crate::error::Result;
use crate::site::Kind;

/// A later state outweighs an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CiState {
    /// Nothing has reported. That is also so for some seconds after a push.
    Absent,
    Passed,
    Pending,
    Failed,
}

#[derive(Debug, Clone)]
pub struct Ci {
    pub commit: String,
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub state: CiState,
    pub url: Option<String>,
    /// The check's own summary.
    pub summary: String,
    /// The check's job in GitHub Actions.
    pub(crate) job: Option<u64>,
}

impl Ci {
    pub fn state(&self) -> CiState {
        self.checks.iter().map(|check| check.state).max().unwrap_or(CiState::Absent)
    }
}

#[derive(Deserialize)]
struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Value,
    app: Value,
}

/// A word that is not known is no pass.
fn state(word: Option<&str>) -> CiState {
    match word {
        Some("success" | "neutral" | "skipped") => CiState::Passed,
        Some("pending") | None => CiState::Pending,
        Some(_) => CiState::Failed,
    }
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context,
            state: state(Some(&status.state)),
            url: status.target_url.filter(|url| !url.is_empty()),
            summary: status.description.unwrap_or_default(),
            job: None,
        }
    }
}

impl From<Run> for Check {
    fn from(run: Run) -> Self {
        let parts: Vec<&str> =
            ["title", "summary", "text"].iter().filter_map(|&field| run.output[field].as_str()).collect();
        Self {
            summary: parts.join("\n"),
            name: run.name,
            state: state(run.conclusion.as_deref()),
            url: run.html_url,
            job: (run.app["slug"] == "github-actions").then_some(run.id),
        }
    }
}

impl Forge {
    /// The forge's own summary is not used: it says `pending` also where there is no CI.
    pub async fn ci(&self, commit: &str) -> Result<Ci> {
        let action = format!("read the CI results of {commit} in {}", self.repo);
        let path = |list: &str| self.path(&format!("/commits/{}/{list}", escape(commit)));
        let statuses: Vec<Status> = self.api.pages(&path("status"), "/statuses", MAX_PAGES, &action).await?;
        let mut checks: Vec<Check> = statuses.into_iter().map(Check::from).collect();
        if self.kind() == Kind::GitHub {
            let runs: Vec<Run> = self.api.pages(&path("check-runs"), "/check_runs", MAX_PAGES, &action).await?;
            checks.extend(runs.into_iter().map(Check::from));
        }
        Ok(Ci { commit: commit.to_owned(), checks })
    }
}
