//! Against the mock of GitHub, which fails a test whose requests or replies depart from the OpenAPI description.

mod pulls;
mod requests;
mod reviews;

use std::time::Duration;

use forge::{COPILOT, Forge, Kind, Options, Remote, Timeouts, Token};
use serde_json::{Value, json};
use testkit::{GitHub, Reply};

const TOKEN: &str = "the-token";
const PULL: &str = "GET /repos/o/app/pulls/1";

/// The repository `o/app`, as the user `me`.
fn start() -> (GitHub, Forge) {
    let github = GitHub::start();
    github.on("GET /user", [ok(json!({"login": "me"}))]);
    let second = Duration::from_secs(1);
    let pause = Duration::from_millis(5);
    let timeouts = Timeouts { rate_limit: 2 * second, fork: second, push: second, pause, ..Timeouts::default() };
    let options = Options { review_bot: Some(COPILOT.into()), timeouts, proxy: None };
    let remote = Remote::parse(&format!("{}/o/app.git", github.url())).unwrap();
    let forge = Forge::new(&remote, Kind::GitHub, Some(Token::new(&remote.site, TOKEN)), &options).unwrap();
    (github, forge)
}

fn ok(body: Value) -> Reply {
    Reply::json(200, body)
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message}))
}

/// The open pull request of `o:work` at the commit `abc`, but for `changes`.
fn pull(changes: Value) -> Value {
    let mut pull = json!({
        "number": 1, "node_id": "PR_1", "html_url": "https://a.test/o/app/pull/1", "state": "open", "title": "Add it",
        "body": "Because.", "base": {"ref": "main"}, "head": {"ref": "work", "sha": "abc", "repo": {"owner": {"login": "o"}}},
    });
    let Value::Object(changes) = changes else { panic!("the changes are an object") };
    pull.as_object_mut().unwrap().extend(changes);
    pull
}

fn bodies(github: &GitHub, route: &str) -> Vec<Value> {
    github.requests(route).into_iter().map(|request| request.body).collect()
}
