//! Detection, rate limits, retries, pages, redirects and CI.

use std::time::{Duration, Instant};

use forge::{CiState, Error, Kind, LOG_LIMIT, Options, Site};
use serde_json::json;
use testkit::{GitHub, Reply};

use super::{PULL, TOKEN, ok, pull, refusal, start};
use crate::fails;

const STATUS: &str = "GET /repos/o/app/commits/abc/status";
const RUNS: &str = "GET /repos/o/app/commits/abc/check-runs";

#[tokio::test]
async fn the_mock_objects_to_what_the_description_lacks() {
    let (github, forge) = start();
    github.on(PULL, [ok(pull(json!({"state": "shut", "is_draft": true})))]);
    forge.pull(1).await.unwrap();
    let faults = ["reply.state cannot be \"shut\"", "reply.is_draft is not described"];
    assert_eq!(github.take_faults(), faults.map(|fault| format!("{PULL}: {fault}")));

    let url = format!("{}/api/v3/repos/o/app/pulls?limit=1", github.url());
    let client = net::builder().tls_certs_only([]).build().unwrap();
    client.post(url).body(r#"{"head": 1, "Do": "merge"}"#).send().await.unwrap();
    let faults = github.take_faults().join("\n");
    for fault in
        ["header accept", "parameter limit", "request lacks base", "request.head cannot be 1", "request.Do is not"]
    {
        assert!(faults.contains(fault), "{faults}");
    }
}

#[tokio::test]
async fn an_enterprise_server_is_known_even_by_its_refusal() {
    let github = GitHub::start();
    let options = Options::default();
    let site = Site::parse(&github.url()).unwrap();
    github.on("GET ^/api/v1/version", [Reply::text(404, "<html>")]);
    let private = refusal(401, "Must authenticate").header("X-GitHub-Enterprise-Version", "3.17.0");
    github.on("GET /meta", [ok(json!({})), private, refusal(403, "Go away")]);
    assert_eq!(forge::detect(&site, &options).await.unwrap(), Kind::GitHub);
    assert_eq!(forge::detect(&site, &options).await.unwrap(), Kind::GitHub);
    fails!(forge::detect(&site, &options).await, Error::UnknownForge { .. });
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out_and_a_long_one_is_reported() {
    let (github, forge) = start();
    let short = refusal(403, "You have exceeded a secondary rate limit").header("retry-after", "1");
    github.on(PULL, [short.clone(), ok(pull(json!({})))]);
    let began = Instant::now();
    forge.pull(1).await.unwrap();
    assert!(began.elapsed() >= Duration::from_secs(1));

    github.on(PULL, [short]);
    fails!(forge.pull(1).await, Error::RateLimited { .. });
    assert_eq!(github.requests(PULL).len(), 4);
    github.on(PULL, [refusal(429, "API rate limit exceeded").header("retry-after", "1800")]);
    assert!(fails!(forge.pull(1).await, Error::RateLimited { .. }).ends_with("try again in 30 minutes"));
    assert_eq!(github.requests(PULL).len(), 5);
}

#[tokio::test]
async fn a_read_is_retried_twice_and_no_message_shows_the_token() {
    let (github, forge) = start();
    github.on(PULL, [Reply::lost(), refusal(502, "Bad Gateway"), ok(pull(json!({})))]);
    forge.pull(1).await.unwrap();
    github.on(PULL, [refusal(500, &format!("Choked on {TOKEN}"))]);
    assert!(fails!(forge.pull(1).await, Error::Unavailable { .. }).contains("Choked on [token]"));
    assert_eq!(github.requests(PULL).len(), 6);
    github.on(PULL, [refusal(401, "Bad credentials")]);
    assert!(fails!(forge.pull(1).await, Error::BadToken { .. }).contains("gh auth login --hostname"));
}

#[tokio::test]
async fn a_renamed_repository_is_followed_with_the_token() {
    let (github, forge) = start();
    github.on("GET /repos/o/app", [refusal(301, "Moved Permanently").header("location", "/api/v3/repos/o/new")]);
    github.on("GET /repos/o/new", [ok(json!({"name": "new", "owner": {"login": "o"}}))]);
    let repository = forge.repository().await.unwrap();
    assert_eq!((repository.name.name(), repository.may_push), ("new", None));
    assert_eq!(github.requests("GET /repos/o/new")[0].authorization, Some(format!("Bearer {TOKEN}")));
}

#[tokio::test]
async fn both_ci_systems_count_and_the_token_stays_on_its_host() {
    let (github, forge) = start();
    let store = GitHub::start();
    github.on(STATUS, [ok(json!({"state": "pending", "statuses": []}))]);
    github.on(RUNS, [ok(json!({"check_runs": []})), ok(json!({"check_runs": [{"status": "queued"}]}))]);
    assert_eq!(forge.ci("abc").await.unwrap().state(), CiState::Absent);
    assert_eq!(forge.ci("abc").await.unwrap().state(), CiState::Pending);

    let run = |id: u64, conclusion: &str, app: &str| json!({"id": id, "status": "completed", "conclusion": conclusion, "app": {"slug": app}, "output": {"title": app}});
    github.on(STATUS, [ok(json!({"statuses": [{"context": "deploy", "state": "error", "description": "No disk"}]}))]);
    let next = format!("<{}/elsewhere?per_page=100&page=2>; rel=\"next\"", store.url());
    let first = json!({"check_runs": [run(1, "skipped", "github-actions"), run(2, "failure", "github-actions")]});
    let second = json!({"check_runs": [run(3, "timed_out", "github-actions"), run(4, "failure", "linter")]});
    github.on(RUNS, [ok(first).header("link", &next), ok(second)]);
    let moved = Reply::text(302, "").header("location", &format!("{}/log", store.url()));
    github.on("GET /repos/o/app/actions/jobs/2/logs", [moved]);
    github.on("GET /repos/o/app/actions/jobs/3/logs", [refusal(410, "Gone")]);
    let log = "2025-01-01T00:00:00.0000000Z naïve\r\n".repeat(70_000) + "##[error]Exit code 1.\r\nCleaning up\r\n";
    store.on("GET ^/log", [Reply::text(200, &log)]);

    let ci = forge.ci("abc").await.unwrap();
    assert_eq!((ci.state(), &*github.requests(RUNS)[3].query), (CiState::Failed, "per_page=100&page=2"));
    let mut logs: Vec<_> = forge.failed_jobs(&ci).await.unwrap().into_iter().map(|job| job.log).collect();
    let log = logs.remove(1);
    assert!(
        log.len() <= LOG_LIMIT
            && log.starts_with("[earlier lines cut]\nnaïve\n")
            && log.ends_with("naïve\n##[error]Exit code 1.")
    );
    assert_eq!(logs, ["No disk", "github-actions", "linter"]);
    assert_eq!(store.requests("GET ^/log")[0].authorization, None);
}
