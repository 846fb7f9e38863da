//! A call that cannot be used goes back to the model with what is wrong.

use protocol::{Ending, SprintEnd};
use serde_json::json;

use crate::harness::{Fixture, assert_claimed, call, ending, finish, raw_call, read, script};

#[tokio::test]
async fn each_bad_call_is_explained_and_the_builder_goes_on() {
    let chat = script([
        call("open", &json!({})),
        call("read", &json!({})),
        read("notes.txt"),
        call("finish", &json!({"summary": "Did it"})),
        finish("success"),
    ]);
    assert_claimed(&Fixture::new().await.build(&chat).await);
    let [.., last] = chat.requests::<5>();
    insta::assert_snapshot!(last.transcript(), @r#"
    model calls open
    tool: There is no tool of that name. The tools are: read, search, edit, write, shell, finish.
    model calls read
    tool: The arguments cannot be used: missing field `path`. They must look like {"path": "src/a.py"}
    model calls read
    tool: Some notes.
    model calls finish
    tool: The arguments cannot be used: missing field `status`. They must look like {"status": "success", "summary": "..."}
    "#);
}

#[tokio::test]
async fn arguments_that_are_encoded_twice_or_named_otherwise_are_understood() {
    let mut fixture = Fixture::new().await;
    let edit = json!({"file_path": "calc.py", "old_string": "a - b", "new_string": "a + b"});
    assert_claimed(&fixture.build(&script([call("edit", &edit.to_string().into()), finish("success")])).await);
    assert_eq!(fixture.file("calc.py").unwrap(), "def add(a, b):\n    return a + b\n");
}

#[tokio::test]
async fn a_call_in_a_reply_that_was_cut_off_does_nothing() {
    let mut fixture = Fixture::new().await;
    let write = call("write", &json!({"path": "half.txt", "content": "half"}));
    let chat = script([ending(Ending::Truncated, write), finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    assert_eq!(fixture.file("half.txt"), None);
    let [_, last] = chat.requests();
    insta::assert_snapshot!(last.transcript(), @"
    model calls write
    tool: This call was cut off, so nothing was done.
    harness: Your reply was cut off at the output limit. Think less, and edit in smaller parts.
    ");
}

#[tokio::test]
async fn four_malformed_calls_in_a_row_mean_that_the_model_has_no_tools() {
    let chat = script(["{", "[", "path", ""].map(|arguments| raw_call("read", arguments)));
    let end = Fixture::new().await.build(&chat).await;
    assert_eq!(end, SprintEnd::NoTools { reason: "its tool calls keep coming out malformed".into() });
    chat.requests::<4>();
}
