//! Forks, pull requests and merges.

use forge::{Error, MergeMethod, Outcome, Proposal};
use serde_json::json;
use testkit::Reply;

use super::{PULL, bodies, ok, pull, refusal, start};
use crate::{fails, proposal};

const LIST: &str = "GET /repos/o/app/pulls";
const OPEN: &str = "POST /repos/o/app/pulls";
const EDIT: &str = "PATCH /repos/o/app/pulls/1";
const MERGE: &str = "PUT /repos/o/app/pulls/1/merge";

fn invalid(message: &str) -> Reply {
    Reply::json(422, json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}))
}

#[tokio::test]
async fn a_fork_is_waited_for_and_proposed_from() {
    let (github, forge) = start();
    let rights = json!({"pull": true, "push": false});
    let repository =
        |owner| json!({"name": "app", "owner": {"login": owner}, "default_branch": "main", "permissions": rights});
    github.on("GET /repos/o/app", [ok(repository("o"))]);
    github.on("POST /repos/o/app/forks", [Reply::json(202, repository("me"))]);
    github.on("GET /repos/me/app/branches/main", [refusal(404, "Not Found")]);
    assert_eq!(forge.repository().await.unwrap().may_push, Some(false));
    fails!(forge.fork().await, Error::ForkPending { .. });
    github.on("GET /repos/me/app/branches/main", [refusal(404, "Not Found"), ok(json!({"commit": {"sha": "abc"}}))]);
    assert_eq!(forge.fork().await.unwrap().name.to_string(), "me/app");

    github.on(LIST, [ok(json!([]))]);
    github.on(OPEN, [Reply::json(201, pull(json!({"draft": true})))]);
    let (pull, outcome) = forge.propose(&Proposal { draft: true, ..proposal("me", "run/a+b") }).await.unwrap();
    assert!(pull.draft && outcome == Outcome::Opened);
    assert_eq!(github.requests(LIST)[0].query, "state=all&head=me%3Arun%2Fa%2Bb&per_page=100");
    let sent = json!({"title": "Add it", "body": "Because.", "head": "me:run/a+b", "base": "main", "draft": true});
    assert_eq!(bodies(&github, OPEN), [sent]);
}

#[tokio::test]
async fn neither_a_lost_answer_nor_a_race_makes_a_second_pull_request() {
    for reply in [Reply::lost(), refusal(502, "Bad Gateway"), invalid("A pull request already exists for o:work.")] {
        let (github, forge) = start();
        github.on(LIST, [ok(json!([])), ok(json!([pull(json!({}))]))]);
        github.on(OPEN, [reply]);
        assert_eq!(forge.propose(&proposal("o", "work")).await.unwrap().0.number, 1);
        assert_eq!(github.requests(OPEN).len(), 1);
    }
}

#[tokio::test]
async fn a_draft_becomes_a_prefix_where_the_plan_has_none() {
    let (github, forge) = start();
    github.on(LIST, [ok(json!([]))]);
    let opened = Reply::json(201, pull(json!({"title": "WIP: Add it"})));
    github.on(OPEN, [invalid("Draft pull requests are not supported in this repository."), opened]);
    assert!(forge.propose(&Proposal { draft: true, ..proposal("o", "work") }).await.unwrap().0.draft);
    assert_eq!(
        bodies(&github, OPEN)[1],
        json!({"title": "WIP: Add it", "body": "Because.", "head": "work", "base": "main"})
    );
}

#[tokio::test]
async fn an_update_changes_the_text_the_base_and_the_draft_state() {
    let (github, forge) = start();
    github.on(LIST, [ok(json!([pull(json!({"number": 2, "state": "closed"})), pull(json!({"draft": true}))]))]);
    github.on("POST ^/api/graphql", [ok(json!({"data": {}}))]);
    github.on(EDIT, [ok(pull(json!({})))]);
    let changed = Proposal { base: "next".into(), body: "Hi @ann".into(), ..proposal("o", "work") };
    assert_eq!(forge.propose(&changed).await.unwrap().1, Outcome::Updated);
    assert_eq!(bodies(&github, EDIT), [json!({"title": "Add it", "body": "Hi @\u{200b}ann", "base": "next"})]);
    let mutation = &bodies(&github, "POST ^/api/graphql")[0];
    assert!(
        mutation["query"].to_string().contains("markPullRequestReadyForReview")
            && mutation["variables"]["id"] == "PR_1"
    );
}

#[tokio::test]
async fn what_cannot_be_proposed_is_explained() {
    let (github, forge) = start();
    github.on(LIST, [ok(json!([]))]);
    let bad_base =
        Reply::json(422, json!({"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}]}));
    github.on(OPEN, [invalid("No commits between main and work"), bad_base, refusal(403, "Resource not accessible")]);
    github.on("GET /repos/o/app/branches/main", [refusal(404, "Branch not found")]);
    let work = proposal("o", "work");
    fails!(forge.propose(&work).await, Error::NoCommits { .. });
    fails!(forge.propose(&work).await, Error::NoBranch { .. });
    assert!(fails!(forge.propose(&work).await, Error::Forbidden { .. }).contains("Resource not accessible"));
    github.on(LIST, [ok(json!([pull(json!({"state": "closed"}))]))]);
    fails!(forge.propose(&work).await, Error::ClosedByHand { .. });
    assert_eq!(github.requests(OPEN).len(), 3);
}

#[tokio::test]
async fn a_merge_names_its_head_and_is_judged_by_what_happened() {
    let (github, forge) = start();
    let merge = async |reply, after| {
        github.on(PULL, [ok(pull(json!({}))), ok(pull(after))]);
        github.on(MERGE, [reply]);
        forge.merge(1, "abc", MergeMethod::Squash).await
    };
    let merged = json!({"state": "closed", "merged_at": "2025-01-01T00:00:00Z", "merge_commit_sha": "def"});
    assert_eq!(merge(ok(json!({"merged": true})), merged.clone()).await.unwrap(), "def");
    assert_eq!(bodies(&github, MERGE), [json!({"merge_method": "squash", "sha": "abc"})]);
    assert_eq!(merge(Reply::lost(), merged).await.unwrap(), "def");
    fails!(
        merge(refusal(409, "Head branch was modified."), json!({"head": {"sha": "new"}})).await,
        Error::HeadMoved { .. }
    );
    fails!(
        merge(refusal(405, "At least 1 approving review is required"), json!({})).await,
        Error::ProtectedBase { .. }
    );
    fails!(merge(refusal(405, "Pull Request is not mergeable"), json!({})).await, Error::NotMergeable { .. });
    fails!(
        merge(refusal(405, "Squash merges are not allowed on this repository."), json!({})).await,
        Error::Refused { .. }
    );
}
