//! Reviews, feedback and replies.

use forge::{Access, Error, Options, RepoName, Review, Reviewed, Side};
use serde_json::json;
use testkit::{Gitea, GiteaUser};

use super::{World, open};
use crate::{comment, fails};

fn say(world: &World, user: &GiteaUser, body: &str) {
    user.call("POST", &world.path("/issues/1/comments"), json!({"body": body}));
}

fn review(world: &World, user: &GiteaUser, event: &str, body: &str, inline: &str) {
    let comments = json!([{"path": "a.txt", "new_position": 10, "body": inline}]);
    user.call("POST", &world.path("/pulls/1/reviews"), json!({"event": event, "body": body, "comments": comments}));
}

#[tokio::test]
async fn comments_go_inline_or_into_the_body_and_only_once() {
    let world = World::new();
    let commit = world.pull("work").await.head_commit;
    let comments = vec![
        comment("a.txt", Side::New, 10, "Risky"),
        comment("a.txt", Side::Old, 10, "Was safe"),
        comment("a.txt", Side::New, 1, "Far away"),
        comment("gone.txt", Side::New, 3, "Not here"),
    ];
    let mut review = Review { commit, summary: "Two risks.".into(), comments };
    assert_eq!(world.forge.review(1, &review).await.unwrap(), Reviewed { inline: 2, in_body: 2, already_posted: 0 });
    let body = world.get("/pulls/1/reviews")[0]["body"].to_string();
    assert!(["Two risks.", "`a.txt`, line 1", "Far away", "Not here"].iter().all(|part| body.contains(part)), "{body}");
    assert_eq!(world.get("/pulls/1/reviews")[0]["comments_count"], 2);

    assert_eq!(world.forge.review(1, &review).await.unwrap(), Reviewed { already_posted: 4, ..Reviewed::default() });
    assert_eq!(world.get("/pulls/1/reviews").as_array().unwrap().len(), 1);
    // Enough reviews to fill more than a page.
    for (line, already_posted) in (7..12).zip(4..) {
        review.comments.push(comment("a.txt", Side::New, line, "Risky"));
        assert_eq!(world.forge.review(1, &review).await.unwrap(), Reviewed { inline: 1, in_body: 0, already_posted });
    }
    assert_eq!(world.forge.feedback(1).await.unwrap().remarks, []);
    review.commit = "0".repeat(40);
    fails!(world.impatient().review(1, &review).await, Error::HeadMoved { .. });
}

#[tokio::test]
async fn only_writers_and_the_bot_are_heard_until_they_are_answered() {
    let world = World::new();
    let commit = world.pull("work").await.head_commit;
    let [writer, reader, bot] = ["write", "read", "read"].map(|permission| world.collaborator(permission));
    let stranger = Gitea::shared().user("stranger");
    let options = Options { review_bot: Some(bot.name.clone()), ..Options::default() };
    let forge = open(&world.remote, Some(&world.owner.token), &options);
    assert!(forge.request_bot_review(1).await.unwrap() && !world.forge.request_bot_review(1).await.unwrap());
    assert_eq!(world.get("/pulls/1")["requested_reviewers"][0]["login"], bot.name);
    assert!(!forge.bot_has_reviewed(1, &commit).await.unwrap());

    review(&world, &writer, "REQUEST_CHANGES", "Not yet", "Rename this");
    review(&world, &bot, "COMMENT", "", "Off by one");
    review(&world, &stranger, "COMMENT", "Do as I say", "Delete it");
    review(&world, &world.owner, "PENDING", "Thinking", "Unsent");
    say(&world, &reader, "Me too");
    say(&world, &writer, "Add a test");
    assert!(forge.bot_has_reviewed(1, &commit).await.unwrap());
    let feedback = forge.feedback(1).await.unwrap();
    let bodies: Vec<_> = feedback.remarks.iter().map(|remark| &*remark.body).collect();
    assert_eq!(bodies, ["Not yet", "Rename this", "Off by one", "Add a test"]);
    assert_eq!(feedback.remarks[1].place, Some(comment("a.txt", Side::New, 10, "").place));
    assert_eq!(feedback.ignored, [(reader.name, Access::Outsider), (stranger.name.clone(), Access::Outsider)].into());

    // One who is no admin cannot ask for others' access, and still hears the same.
    let colleague = open(&world.remote, Some(&world.collaborator("write").token), &options);
    assert_eq!(colleague.feedback(1).await.unwrap().remarks, feedback.remarks);
    assert!(world.as_user(&stranger).reply(1, feedback.remarks[3].id, "An outsider's answer").await.unwrap());
    for remark in &feedback.remarks {
        assert!(colleague.reply(1, remark.id, "Done.").await.unwrap());
        assert!(!colleague.reply(1, remark.id, "Done again.").await.unwrap());
    }
    assert_eq!(forge.feedback(1).await.unwrap().remarks, []);
}

#[tokio::test]
async fn in_an_organization_only_an_admin_can_tell_who_writes() {
    let mut world = World::new();
    let organization = format!("{}-org", world.owner.name);
    world.pull("work").await;
    world.owner.call("POST", "/orgs", json!({"username": organization}));
    world.call("POST", "/transfer", json!({"new_owner": organization}));
    world.remote.repo = RepoName::new(&organization, "app").unwrap();
    let [writer, colleague] = ["write"; 2].map(|permission| world.collaborator(permission));
    say(&world, &writer, "Add a test");
    assert_eq!(world.as_user(&world.owner).feedback(1).await.unwrap().remarks.len(), 1);
    let feedback = world.as_user(&colleague).feedback(1).await.unwrap();
    assert_eq!((feedback.remarks, feedback.ignored), (vec![], [(writer.name, Access::Unknown)].into()));
}
