//! Repositories, forks, pull requests and merges.

use forge::{BODY_LIMIT, Error, IssueRef, Kind, MergeMethod, Options, Outcome, Proposal, PullState};
use serde_json::{Value, json};
use testkit::Gitea;

use super::{World, eventually, open};
use crate::{fails, proposal};

#[tokio::test]
async fn the_forge_and_the_repository_are_read_and_refusals_say_what_to_do() {
    let world = World::new();
    let options = Options::default();
    assert_eq!(forge::detect(&world.remote.site, &options).await.unwrap(), Kind::Gitea);
    let repository = world.forge.repository().await.unwrap();
    assert_eq!((&*repository.default_branch, repository.may_push), ("main", Some(true)));

    let anonymous = open(&world.remote, None, &options);
    assert_eq!(anonymous.repository().await.unwrap().may_push, Some(false));
    let message = fails!(anonymous.propose(&proposal("o", "b")).await, Error::NoToken { .. });
    assert!(message.contains("DEVAGENT_TOKEN_127_0_0_1_"), "{message}");
    fails!(open(&world.remote, Some("wrong"), &options).repository().await, Error::BadToken { .. });
    fails!(world.forge.pull(9).await, Error::NotFound { .. });

    let message = fails!(world.forge.propose(&proposal(&world.owner.name, "unpushed")).await, Error::NoBranch { .. });
    assert!(message.contains("`unpushed`"), "{message}");
    world.pull("work").await;
    let retitled = Proposal { title: "Mine now".into(), ..proposal(&world.owner.name, "work") };
    fails!(world.as_user(&world.collaborator("read")).propose(&retitled).await, Error::Forbidden { .. });
}

#[tokio::test]
async fn a_branch_has_one_pull_request_from_draft_to_merge() {
    let world = World::new();
    let head = world.push("origin", "devagent/run.a", "b.txt", "new");
    let draft = Proposal { draft: true, body: "log\n".repeat(50_000), ..proposal(&world.owner.name, "devagent/run.a") };
    let (pull, outcome) = world.forge.propose(&draft).await.unwrap();
    assert_eq!((outcome, &pull.head_commit, &world.get("/pulls/1")["draft"]), (Outcome::Opened, &head, &json!(true)));
    assert!(pull.body.len() <= BODY_LIMIT && pull.body.ends_with("*(cut to fit)*"));
    assert_eq!(world.forge.propose(&draft).await.unwrap().1, Outcome::Unchanged);
    fails!(world.forge.merge(1, &head, MergeMethod::Merge).await, Error::Draft { .. });

    let ready = proposal(&world.owner.name, "devagent/run.a");
    let (pull, outcome) = world.forge.propose(&ready).await.unwrap();
    assert_eq!((pull.number, outcome, pull.draft, &*pull.body), (1, Outcome::Updated, false, "Because."));
    fails!(world.impatient().merge(1, &"0".repeat(40), MergeMethod::Merge).await, Error::HeadMoved { .. });
    let commit = world.forge.merge(1, &head, MergeMethod::Merge).await.unwrap();
    assert!(world.project.git(&["ls-remote", "origin", "main"]).starts_with(&commit));
    assert_eq!(world.forge.merge(1, &head, MergeMethod::Merge).await.unwrap(), commit);

    world.call("DELETE", "/branches/devagent/run.a", Value::Null);
    let (pull, outcome) = world.forge.propose(&ready).await.unwrap();
    assert_eq!((pull.state, outcome), (PullState::Merged { commit }, Outcome::AlreadyMerged));
}

#[tokio::test]
async fn a_pull_request_is_found_among_many_follows_its_base_and_stays_closed() {
    let world = World::new();
    let first = world.pull("run/first").await;
    for branch in ["run/b", "run/c", "run/d"] {
        world.pull(branch).await;
    }
    let moved = Proposal { base: "run/d".into(), ..proposal(&world.owner.name, "run/first") };
    let (pull, _) = world.forge.propose(&moved).await.unwrap();
    assert_eq!((pull.number, &*pull.base), (first.number, "run/d"));
    assert_eq!(world.forge.branch("run/first").await.unwrap().unwrap().commit, first.head_commit);

    world.call("PATCH", "/pulls/1", json!({"state": "closed"}));
    assert!(fails!(world.forge.propose(&moved).await, Error::ClosedByHand { .. }).contains(&first.url));
    fails!(world.forge.merge(1, &first.head_commit, MergeMethod::Merge).await, Error::ClosedByHand { .. });
    fails!(world.forge.pull(5).await, Error::NotFound { .. });
}

#[tokio::test]
async fn a_conflict_is_told_from_a_protected_base() {
    let world = World::new();
    let one = world.pull("one").await;
    let other = world.pull("other").await;
    world.call("POST", "/branch_protections", json!({"rule_name": "main", "required_approvals": 1}));
    assert!(world.forge.branch("main").await.unwrap().unwrap().protected);
    fails!(world.forge.merge(1, &one.head_commit, MergeMethod::Squash).await, Error::ProtectedBase { .. });
    world.call("DELETE", "/branch_protections/main", Value::Null);
    world.forge.merge(1, &one.head_commit, MergeMethod::Squash).await.unwrap();
    fails!(world.impatient().merge(2, &other.head_commit, MergeMethod::Merge).await, Error::NotMergeable { .. });
}

#[tokio::test]
async fn a_stranger_proposes_from_a_fork() {
    let world = World::new();
    let stranger = Gitea::shared().user("stranger");
    let forge = world.as_user(&stranger);
    assert_eq!(forge.repository().await.unwrap().may_push, Some(false));
    let fork = forge.fork().await.unwrap();
    assert_eq!((fork.name.owner(), &forge.fork().await.unwrap().name), (&*stranger.name, &fork.name));
    let namesake = world.pull("work").await;
    let head = world.push(&stranger.remote(&fork.name.to_string()), "work", "b.txt", "new");
    let (pull, outcome) = forge.propose(&proposal(&stranger.name, "work")).await.unwrap();
    assert_eq!((pull.number, outcome, &pull.head_commit), (namesake.number + 1, Outcome::Opened, &head));
    assert_eq!(forge.propose(&proposal(&stranger.name, "work")).await.unwrap().1, Outcome::Unchanged);
}

#[tokio::test]
async fn a_merge_closes_only_the_issue_that_was_named() {
    let world = World::new();
    for key in ["bystander", "goal"] {
        world.forge.file_issue(key, key, "").await.unwrap();
    }
    let head = world.push("origin", "work", "b.txt", "new");
    let closing = Proposal {
        title: "Fixes #1".into(),
        body: "This also closes #1.\n```".into(),
        closes: vec![IssueRef::parse("#2", Some(&world.remote)).unwrap()],
        ..proposal(&world.owner.name, "work")
    };
    let (pull, _) = world.forge.propose(&closing).await.unwrap();
    world.forge.merge(pull.number, &head, MergeMethod::Merge).await.unwrap();
    eventually(|| (world.get("/issues/2")["state"] == "closed").then_some(()));
    assert!(world.forge.issue(1).await.unwrap().is_open);
    let timeline = world.get("/issues/1/timeline");
    assert!(timeline.as_array().unwrap().iter().all(|event| event["ref_action"] == "none"), "{timeline}");
}
