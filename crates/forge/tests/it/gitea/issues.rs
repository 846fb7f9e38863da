//! Reading and filing issues.

use forge::{Access, Error, Filed, Options};
use serde_json::json;
use testkit::Gitea;

use super::{World, open};
use crate::fails;

#[tokio::test]
async fn an_issue_is_read_with_all_its_comments() {
    let world = World::new();
    let reporter = Gitea::shared().user("reporter");
    reporter.call("POST", &world.path("/issues"), json!({"title": "It crashes", "body": "On start."}));
    for (number, user) in [&reporter, &reporter, &reporter, &world.owner].into_iter().enumerate() {
        user.call("POST", &world.path("/issues/1/comments"), json!({"body": number.to_string()}));
    }
    let issue = world.forge.issue(1).await.unwrap();
    assert_eq!((&*issue.title, &*issue.body, &issue.author), ("It crashes", "On start.", &reporter.name));
    let comments: Vec<_> = issue.comments.iter().map(|comment| (&*comment.body, comment.access)).collect();
    assert_eq!(
        comments,
        [("0", Access::Outsider), ("1", Access::Outsider), ("2", Access::Outsider), ("3", Access::Write)]
    );
    assert_eq!(
        open(&world.remote, None, &Options::default()).issue(1).await.unwrap().comments[0].access,
        Access::Unknown
    );
    fails!(world.forge.issue(world.pull("work").await.number).await, Error::NotAnIssue { .. });
}

#[tokio::test]
async fn an_issue_is_filed_once_for_its_key() {
    let world = World::new();
    let first = world.forge.file_issue("run/a", "Stuck", "Ask @ann").await.unwrap();
    assert!(first.is_new && world.forge.issue(1).await.unwrap().body.ends_with("Ask @\u{200b}ann"));
    world.call("PATCH", "/issues/1", json!({"state": "closed"}));
    for key in ["run/b", "run/c", "run/d"] {
        assert!(world.forge.file_issue(key, "Stuck", "").await.unwrap().is_new);
    }
    assert_eq!(world.forge.file_issue("run/a", "Still stuck", "").await.unwrap(), Filed { is_new: false, ..first });
}
