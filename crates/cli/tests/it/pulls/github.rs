//! Against the mock of GitHub, which is held to its OpenAPI description. Git is led to bare repositories on disk.

use serde_json::{Value, json};
use testkit::{GitHub, Project, Reply, Turn};

use super::assert_has;
use crate::support::driver::{Driver, Ran, claiming, said, wait_until};
use crate::support::samples::{edit, mend, red};

const LIST: &str = "GET /repos/o/app/pulls";
const OPEN: &str = "POST /repos/o/app/pulls";
const PULL: &str = "GET /repos/o/app/pulls/1";
const ASK_BOT: &str = "POST /repos/o/app/pulls/1/requested_reviewers";
const COPILOT: &str = "copilot-pull-request-reviewer[bot]";

/// The repository `o/app`, as the user `me`, whose token is with `gh`.
struct Hub {
    project: Project,
    github: GitHub,
}

impl Driver for Hub {
    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.project.command(args);
        let env = self.project.env();
        command.env("PATH", format!("{}:{}", self.project.scratch().display(), env.get("PATH").unwrap()));
        command.env("GH_ENTERPRISE_TOKEN", "for-another-host");
        command
    }

    fn configure(&self, settings: &str) {
        self.project.configure(settings);
    }
}

impl Hub {
    fn start(may_push: bool) -> Self {
        let project = red();
        let github = GitHub::start();
        let url = github.url();
        let host = github.url().replace("http://", "");
        project.sh(&format!(
            r#"cd ../scratch; git clone -q --bare ../project o/app.git; git clone -q --bare ../project me/app.git
            echo '#!/bin/sh
            [ "$*" = "auth token --hostname {host}" ] && echo "${{GH_ENTERPRISE_TOKEN:-token-of-gh}}"' > gh; chmod +x gh
            git -C ../project config "url.$PWD/.insteadOf" {url}/; git -C ../project remote add origin {url}/o/app.git"#
        ));
        let rights = json!({"pull": true, "push": may_push});
        let repository =
            |owner| json!({"name": "app", "owner": {"login": owner}, "default_branch": "main", "permissions": rights});
        github.on("GET ^/api/v1/version", [Reply::text(404, "").header("x-github-enterprise-version", "3.17.0")]);
        github.on("GET /user", [ok(json!({"login": "me"}))]);
        github.on("GET /repos/o/app", [ok(repository("o"))]);
        github.on("POST /repos/o/app/forks", [Reply::json(202, repository("me"))]);
        github.on("GET /repos/me/app/branches/main", [ok(json!({"commit": {"sha": "abc"}}))]);
        for list in ["pulls", "pulls/1/reviews", "pulls/1/comments", "issues/1/comments"] {
            github.on(&format!("GET /repos/o/app/{list}"), [ok(json!([]))]);
        }
        Self { project, github }
    }

    fn tip(&self, owner: &str, branch: &str) -> String {
        self.project.git(&["-C", &format!("../scratch/{owner}/app.git"), "rev-parse", branch])
    }

    fn sent(&self, route: &str) -> Vec<Value> {
        self.github.requests(route).into_iter().map(|request| request.body).collect()
    }
}

fn ok(body: Value) -> Reply {
    Reply::json(200, body)
}

fn pull(owner: &str, branch: &str, commit: &str) -> Value {
    json!({"number": 1, "html_url": "https://a.test/o/app/pull/1", "state": "open", "base": {"ref": "main"},
           "head": {"ref": branch, "sha": commit, "repo": {"owner": {"login": owner}}}})
}

#[test]
fn a_rate_limit_or_a_lost_answer_makes_no_second_pull_request() {
    let hub = Hub::start(false);
    hub.project.write(".github/pull_request_template.md", "A question?\n".repeat(9000));
    hub.project.commit("Add a template");
    hub.project.git(&["push", "-q", "origin", "main"]);
    let limit = Reply::json(403, json!({"message": "API rate limit exceeded"})).header("retry-after", "1800");
    hub.github.on(OPEN, [limit, Reply::lost()]);
    let report = json!({"status": "success", "summary": "Make add add", "risks": "Floats may round"});
    let goal = format!("add subtracts\n{}", "@a ".repeat(20_000));
    let ran = hub.play([mend(), Turn::call("finish", report)], &["fix", &goal, "--pr"]).exits(4);
    let branch = ran.says("try again in 30 minutes").says("The work is kept on").branch();

    let found = pull("me", &branch, &hub.tip("me", &branch));
    hub.github.on(LIST, [ok(json!([])), ok(json!([])), ok(json!([found]))]);
    hub.github.on("PATCH /repos/o/app/pulls/1", [ok(found.clone())]);
    hub.github.on(PULL, [ok(found)]);
    let patch = "@@ -2,2 +2,2 @@\n x\n-    return a - b\n+    return a + b";
    hub.github.on("GET /repos/o/app/pulls/1/files", [ok(json!([{"filename": "calc.py", "patch": patch}]))]);
    hub.github.on("POST /repos/o/app/pulls/1/reviews", [ok(json!({}))]);
    assert!(hub.devagent(&["pr", "--json"]).ends(0, "proven").events("replayed").is_empty());

    let opened = hub.github.requests(OPEN);
    assert_eq!((opened.len(), opened[1].authorization.as_deref()), (2, Some("Bearer token-of-gh")));
    assert_eq!(opened[1].body["head"], format!("me:{branch}"));
    let body = opened[1].body["body"].as_str().unwrap();
    assert!(body.len() <= 60_000 && !body.contains("@a") && body.contains("cut to fit") && body.contains("Run log"));
    let mark = &hub.sent("POST /repos/o/app/pulls/1/reviews")[0]["comments"][0];
    assert_eq!((&mark["path"], &mark["line"], &mark["side"]), (&json!("calc.py"), &json!(3), &json!("RIGHT")));
}

#[test]
fn a_failed_jobs_log_and_copilots_comment_are_mended() {
    let hub = Hub::start(true);
    hub.configure("[forge]\nreview_bot = \"copilot\"\npoll_seconds = 1\n");
    let branch = hub.play([mend()], &["fix", "tests"]).ends(0, "proven").branch();
    let first = hub.project.git(&["rev-parse", &branch]);
    let github = &hub.github;
    let open = pull("o", &branch, &first);
    let mut merged = open.clone();
    merged["state"] = json!("closed");
    merged["merged_at"] = json!("2025-01-01T00:00:00Z");
    github.on(LIST, [ok(json!([])), ok(json!([])), ok(json!([open]))]);
    github.on(OPEN, [Reply::json(201, open.clone())]);
    github.on("PATCH /repos/o/app/pulls/1", [ok(open.clone())]);
    github.on(PULL, [ok(open), ok(merged)]);
    github.on(ASK_BOT, [Reply::json(201, json!({}))]);
    github.on(&format!("GET /repos/o/app/commits/{first}/status"), [ok(json!({"statuses": []}))]);
    let run = json!({"id": 5, "name": "unit", "status": "completed", "conclusion": "failure", "app": {"slug": "github-actions"}});
    github.on(&format!("GET /repos/o/app/commits/{first}/check-runs"), [ok(json!({"check_runs": [run]}))]);
    github.on(
        "GET /repos/o/app/actions/jobs/5/logs",
        [Reply::text(302, "").header("location", &format!("{}/log", github.url()))],
    );
    github.on("GET ^/log", [Reply::text(200, &format!("{}E501 the docstring is too long\n", "ok\n".repeat(9000)))]);
    let comment = json!({"id": 2, "user": {"login": "Copilot", "type": "Bot"}, "body": "Say numeric", "path": "calc.py", "line": 2});
    github.on("GET /repos/o/app/pulls/1/comments", [ok(json!([comment]))]);
    let reply = "POST /repos/o/app/pulls/1/comments/2/replies";
    github.on(reply, [Reply::json(201, json!({}))]);

    let model = claiming([edit("calc.py", "The sum of a and b", "A numeric sum")]);
    let ran = hub.with(&model, &["pr", "--watch", "--json"]).ends(0, "proven").says("is merged");
    assert_has(&json!(said(&model.requests()[0], "user")), &["E501 the docstring is too long", "Say numeric"]);
    assert_eq!(ran.result()["pull_request"]["head"], hub.tip("o", &branch));
    assert_eq!(hub.tip("o", &format!("{branch}~")), first);
    assert_has(&hub.sent(reply)[0]["body"], &["devagent pushed"]);
    assert_eq!((hub.sent(OPEN).len(), hub.sent(ASK_BOT)), (1, vec![json!({"reviewers": [COPILOT]}); 2]));
}

#[test]
fn words_that_come_while_a_run_is_published_are_not_left_unread() {
    let hub = Hub::start(true);
    let limit = Reply::json(403, json!({"message": "secondary rate limit"})).header("retry-after", "4");
    hub.github.on(OPEN, [limit, Reply::json(201, pull("o", "work", "abc"))]);
    let model = claiming([mend(), Turn::finish(), Turn::write("NOTES.md", "add adds\n")]);
    let driver = hub.command_with(&model, &["fix", "tests", "--pr", "--json"]).spawn().unwrap();
    wait_until("it waits out the limit", || !hub.sent(OPEN).is_empty());
    hub.with(&model, &["steer", "write notes"]).exits(0);
    let branch = Ran::after(driver).ends(0, "proven").branch();
    assert_eq!(
        hub.tip("o", &format!("{branch}:NOTES.md")),
        hub.project.git(&["rev-parse", &format!("{branch}:NOTES.md")])
    );
}
