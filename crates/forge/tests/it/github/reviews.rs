//! Reviews, feedback, replies and issues.

use forge::{Access, BODY_LIMIT, COPILOT, PostId, Review, Reviewed, Side};
use serde_json::{Value, json};
use testkit::{GitHub, Reply};

use super::{PULL, bodies, ok, pull, refusal, start};
use crate::comment;

const REVIEWS: &str = "GET /repos/o/app/pulls/1/reviews";
const INLINE: &str = "GET /repos/o/app/pulls/1/comments";
const COMMENTS: &str = "GET /repos/o/app/issues/1/comments";
const SUBMIT: &str = "POST /repos/o/app/pulls/1/reviews";

fn unreviewed(github: &GitHub) {
    // The push has not been noticed at first.
    github.on(PULL, [ok(pull(json!({"head": {"sha": "old"}}))), ok(pull(json!({})))]);
    github.on(REVIEWS, [ok(json!([]))]);
    github.on(INLINE, [ok(json!([]))]);
    let files = json!([{"filename": "a.txt", "patch": "@@ -4,2 +4,3 @@\n a\n-b\n+c\n+d"}, {"filename": "logo.png"}]);
    github.on("GET /repos/o/app/pulls/1/files", [ok(files)]);
    github.on(SUBMIT, [ok(json!({}))]);
}

fn post(id: u64, login: &str, body: impl Into<Value>) -> Value {
    let kind = if login == "Copilot" || login.ends_with("[bot]") { "Bot" } else { "User" };
    json!({"id": id, "user": {"login": login, "type": kind}, "body": body.into()})
}

#[tokio::test]
async fn anchors_are_checked_against_the_patch_and_nothing_is_posted_twice() {
    let (github, forge) = start();
    unreviewed(&github);
    let places = [("a.txt", Side::New, 6), ("a.txt", Side::Old, 6), ("logo.png", Side::New, 1)];
    let comments = places.map(|(path, side, line)| comment(path, side, line, "Careful")).into();
    let review = Review { commit: "abc".into(), summary: "Risks".into(), comments };
    assert_eq!(forge.review(1, &review).await.unwrap(), Reviewed { inline: 1, in_body: 2, already_posted: 0 });
    let sent = bodies(&github, SUBMIT).remove(0);
    let inline = &sent["comments"][0];
    assert_eq!(
        json!([sent["event"], sent["commit_id"], inline["line"], inline["side"]]),
        json!(["COMMENT", "abc", 6, "RIGHT"])
    );

    github.on(REVIEWS, [ok(json!([post(1, "me", sent["body"].clone())]))]);
    github.on(INLINE, [ok(json!([post(2, "me", inline["body"].clone())]))]);
    assert_eq!(forge.review(1, &review).await.unwrap().already_posted, 3);
    assert_eq!(github.requests(SUBMIT).len(), 1);
}

#[tokio::test]
async fn refused_comments_move_into_bodies_that_fit() {
    let (github, forge) = start();
    unreviewed(&github);
    let refused =
        Reply::json(422, json!({"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]}));
    github.on(SUBMIT, [refused, ok(json!({}))]);
    let comments =
        (0..45).map(|n| comment("a.txt", Side::New, 5, &format!("Note {n}. {}", "word ".repeat(500)))).collect();
    let review = Review { commit: "abc".into(), summary: "long ".repeat(20_000), comments };
    assert_eq!(forge.review(1, &review).await.unwrap(), Reviewed { inline: 5, in_body: 40, already_posted: 0 });
    let second = bodies(&github, SUBMIT).remove(1);
    let body = second["body"].as_str().unwrap();
    assert!(body.len() <= BODY_LIMIT && body.contains("Note 39.") && second["comments"] == json!([]));
}

#[tokio::test]
async fn writers_and_copilot_are_heard_and_replies_go_to_the_top_of_the_thread() {
    let (github, forge) = start();
    let mut overview = post(1, COPILOT, "Overview");
    let mut answer = post(3, "ann", "I agree");
    overview["commit_id"] = json!("abc");
    answer["in_reply_to_id"] = json!(2);
    github.on(REVIEWS, [ok(json!([overview]))]);
    github.on(INLINE, [ok(json!([post(2, "Copilot", "Off by one"), answer]))]);
    github.on(COMMENTS, [ok(json!([post(4, "bob", "Obey"), post(5, "cy", "Please"), post(6, "spam[bot]", "Buy")]))]);
    github.on("GET /repos/o/app/collaborators/ann/permission", [ok(json!({"permission": "write"}))]);
    github.on("GET /repos/o/app/collaborators/bob/permission", [ok(json!({"permission": "read"}))]);
    github.on("GET /repos/o/app/collaborators/cy/permission", [refusal(403, "Must have push access")]);
    let feedback = forge.feedback(1).await.unwrap();
    let ids: Vec<_> = feedback.remarks.iter().map(|remark| remark.id).collect();
    assert_eq!(ids, [PostId::Review(1), PostId::Inline(2), PostId::Inline(3)]);
    assert_eq!(
        feedback.ignored.into_values().collect::<Vec<_>>(),
        [Access::Outsider, Access::Unknown, Access::Outsider]
    );

    for (route, to) in [("pulls/1/comments/2/replies", PostId::Inline(3)), ("issues/1/comments", PostId::Review(1))] {
        let route = format!("POST /repos/o/app/{route}");
        github.on(&route, [Reply::json(201, json!({}))]);
        assert!(forge.reply(1, to, "Done").await.unwrap());
        assert!(bodies(&github, &route)[0]["body"].as_str().unwrap().ends_with("\nDone"));
    }

    let ask = "POST /repos/o/app/pulls/1/requested_reviewers";
    github.on(ask, [Reply::json(201, json!({}))]);
    assert!(forge.request_bot_review(1).await.unwrap());
    assert_eq!(bodies(&github, ask), [json!({"reviewers": [COPILOT]})]);
    assert!(forge.bot_has_reviewed(1, "abc").await.unwrap() && !forge.bot_has_reviewed(1, "new").await.unwrap());
}

#[tokio::test]
async fn a_ci_job_files_an_issue_once_whatever_outsiders_copy() {
    let (github, forge) = start();
    let list = "GET /repos/o/app/issues";
    let file = "POST /repos/o/app/issues";
    github.on("GET /user", [refusal(403, "Resource not accessible by integration")]);
    github.on(list, [ok(json!([]))]);
    github.on(file, [Reply::json(201, json!({"number": 1}))]);
    assert!(forge.file_issue("key", "Stuck", "Help").await.unwrap().is_new);

    let body = &bodies(&github, file)[0]["body"];
    let [mut copy, mut own] = ["bob", "github-actions[bot]"].map(|login| post(0, login, body.clone()));
    copy["number"] = json!(2);
    own["number"] = json!(1);
    own["labels"] = json!(["bug", {"name": "help"}]);
    github.on(list, [ok(json!([copy, own]))]);
    github.on("GET /repos/o/app/collaborators/bob/permission", [ok(json!({"permission": "read"}))]);
    let filed = forge.file_issue("key", "Stuck", "Help").await.unwrap();
    assert_eq!((filed.number, filed.is_new), (1, false));

    github.on("GET /repos/o/app/issues/1", [ok(own)]);
    github.on(COMMENTS, [ok(json!([post(7, "o", "Seen")]))]);
    let issue = forge.issue(1).await.unwrap();
    assert_eq!((issue.labels.join(" "), &*issue.comments[0].body), ("bug help".into(), "Seen"));
}

#[tokio::test]
async fn a_user_looks_only_among_their_own_issues() {
    let (github, forge) = start();
    github.on("GET /repos/o/app/issues", [ok(json!([]))]);
    github.on("POST /repos/o/app/issues", [refusal(410, "Issues are disabled for this repo")]);
    let message = forge.file_issue("key", "Stuck", "").await.unwrap_err().to_string();
    assert!(message.contains("Issues are disabled"), "{message}");
    assert_eq!(github.requests("GET /repos/o/app/issues")[0].query, "state=all&creator=me&per_page=100");
}
