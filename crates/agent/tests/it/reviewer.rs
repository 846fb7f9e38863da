//! The reviewer can only read, and reads all of a diff.

use agent::Halt;
use agent::roles::reviewer;
use protocol::{Judgement, Opinion, Reply, Review};
use serde_json::json;

use crate::harness::{Fixture, ScriptedChat, call, script, words};

fn diff_of(path: &str, lines: usize) -> String {
    let added: Vec<String> = (0..lines).map(|number| format!("+{path} line {number};\n")).collect();
    format!("diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{}", added.concat())
}

fn approve() -> Reply {
    call("finish", &json!({"verdict": "approve", "summary": "Fine."}))
}

fn reject(cause: &str) -> Reply {
    let defects = json!([{"defect_severity": "MAJOR", "root_cause_analysis": cause}]);
    call("finish", &json!({"verdict": "reject", "summary": "Not yet.", "defects": defects}))
}

async fn review(fixture: &mut Fixture, chat: &ScriptedChat) -> Result<Review, Halt> {
    fixture.run(chat, async |session| reviewer::review(session, 7, &Judgement::default()).await).await
}

/// A change that takes two passes.
async fn large_change() -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.diff = diff_of("a.py", 1800) + &diff_of("b.py", 1800);
    fixture
}

#[tokio::test]
async fn a_small_change_is_read_in_one_pass_with_tools_that_only_read() {
    let mut fixture = Fixture::new().await;
    fixture.diff = diff_of("a.py", 3);
    let chat = script([approve()]);
    assert_eq!(review(&mut fixture, &chat).await.unwrap().opinion, Opinion::NoObjection);
    let [asked] = chat.requests();
    assert_eq!(asked.tool_names(), ["read", "search", "finish"]);
    assert!(asked.opening().contains("## The change\n```diff\ndiff --git a/a.py"), "{}", asked.opening());
}

#[tokio::test]
async fn a_veto_in_any_pass_stands_and_a_finished_pass_is_not_asked_for_again() {
    let mut fixture = large_change().await;
    fixture.host.state().calls_left = Some(1);
    let chat = script([reject("a.py is wrong"), approve()]);
    assert!(matches!(review(&mut fixture, &chat).await, Err(Halt::BudgetSpent)));

    fixture.host.state().calls_left = None;
    fixture.resume();
    let review = review(&mut fixture, &chat).await.unwrap();
    assert_eq!(review.opinion, Opinion::Veto);
    assert_eq!(review.summary, "Not yet.");
    let defects: Vec<_> =
        review.defects.iter().map(|defect| [&defect.defect_id, &defect.root_cause_analysis]).collect();
    assert_eq!(defects, [["D7.1", "a.py is wrong"]]);
    let shown = |line: &str| chat.requests().map(|asked| asked.opening().contains(line));
    assert_eq!(shown("+a.py line 0;"), [true, false]);
    assert_eq!(shown("+b.py line 1799;"), [false, true]);
}

#[tokio::test]
async fn a_reviewer_that_gives_no_verdict_has_not_consented() {
    let chat = script(vec![words("Looks good to me!"); 3]);
    assert_eq!(review(&mut large_change().await, &chat).await.unwrap().opinion, Opinion::Unreadable);
    chat.requests::<3>();
}
