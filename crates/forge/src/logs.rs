//! The logs of failed jobs, cut down to the part that tells why.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::Forge;
use crate::answer::cause;
use crate::api::escape;
use crate::ci::{Ci, CiState};
use crate::error::{Error, Result};
use crate::site::Kind;

/// The most bytes that are kept of each job's log.
pub const LOG_LIMIT: usize = 16_000;
const MAX_JOBS: usize = 10;
/// How much of a log's end is held while it arrives.
const WINDOW: usize = 1 << 20;

/// Time stamps, colours and control characters.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\x{feff}?[0-9]{4}-[0-9-]{5}T[0-9:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")
        .expect("valid")
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedJob {
    pub name: String,
    pub url: Option<String>,
    /// The log, or the check's own summary where the forge has no log or will not give it.
    pub log: String,
}

/// A run or a job of Gitea Actions.
#[derive(Deserialize)]
struct ActionsJob {
    id: u64,
    name: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
}

impl Forge {
    /// The first ten failed jobs. A check's own URL is never fetched, since it may lead anywhere.
    pub async fn failed_jobs(&self, ci: &Ci) -> Result<Vec<FailedJob>> {
        let action = format!("read the CI logs of {} in {}", ci.commit, self.repo);
        let jobs = match self.kind() {
            Kind::Gitea if ci.state() == CiState::Failed => if_given(self.gitea_jobs(&ci.commit, &action).await)?,
            _ => Vec::new(),
        };
        let mut failed = Vec::new();
        for check in ci.checks.iter().filter(|check| check.state == CiState::Failed).take(MAX_JOBS) {
            // Gitea names a job's status `WORKFLOW / JOB (EVENT)`.
            let is_named = |job: &&ActionsJob| {
                job.name.as_ref().is_some_and(|job_name| check.name.contains(&format!(" / {job_name} (")))
            };
            let named = jobs.iter().filter(is_named).max_by_key(|job| (job.html_url == check.url, job.id));
            let log = match check.job.or(named.map(|job| job.id)) {
                Some(job) => if_given(self.log(job, &action).await)?,
                None => String::new(),
            };
            let log = excerpt(if log.is_empty() { &check.summary } else { &log });
            failed.push(FailedJob { name: check.name.clone(), url: check.url.clone(), log });
        }
        Ok(failed)
    }

    async fn gitea_jobs(&self, commit: &str, action: &str) -> Result<Vec<ActionsJob>> {
        let path = self.path(&format!("/actions/runs?head_sha={}", escape(commit)));
        let mut jobs: Vec<ActionsJob> = Vec::new();
        for run in self.api.pages::<ActionsJob>(&path, "/workflow_runs", 1, action).await? {
            jobs.extend(
                self.api.pages(&self.path(&format!("/actions/runs/{}/jobs", run.id)), "/jobs", 5, action).await?,
            );
        }
        jobs.retain(|job| job.conclusion.as_deref() == Some("failure"));
        Ok(jobs)
    }

    async fn log(&self, job: u64, action: &str) -> Result<String> {
        let mut response = self.api.open(&self.path(&format!("/actions/jobs/{job}/logs")), action).await?;
        let mut end = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.api.unavailable(action, cause(error)))? {
            end.extend(chunk);
            if end.len() > 2 * WINDOW {
                end.drain(..end.len() - WINDOW);
            }
        }
        Ok(String::from_utf8_lossy(&end).into_owned())
    }
}

/// Logs expire, need rights of their own, and are not in the API of an older Gitea.
fn if_given<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is_transient() || matches!(error, Error::BadToken { .. }) => Err(error),
        other => Ok(other.unwrap_or_default()),
    }
}

/// The end of a log, without the cleaning up that follows the last error.
fn excerpt(log: &str) -> String {
    const CUT: &str = "[earlier lines cut]\n";
    let log = NOISE.replace_all(log, "");
    let error = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?));
    let log = log[..error.unwrap_or(log.len())].trim_end();
    if log.len() <= LOG_LIMIT {
        return log.to_owned();
    }
    let end = &log[log.ceil_char_boundary(log.len() - (LOG_LIMIT - CUT.len()))..];
    CUT.to_owned() + end.split_once('\n').filter(|(part, _)| part.len() < 500).map_or(end, |(_, lines)| lines)
}
