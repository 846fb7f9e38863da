//! What the tools show, and what is stored of them.

use protocol::Event;
use serde_json::json;

use crate::harness::{Fixture, assert_claimed, call, finish, read, script};

#[tokio::test]
async fn search_sees_the_files_as_they_are_now_in_every_mode() {
    let search = |mode, pattern| call("search", &json!({"mode": mode, "pattern": pattern}));
    let chat = script([
        search("definition", "add"),
        call("write", &json!({"path": "shop.py", "content": "def total(a, b):\n    return add(a, b)\n"})),
        search("references", "add"),
        search("outline", "shop.py"),
        search("regex", "^def t"),
        search("ranked", "total"),
        finish("success"),
    ]);
    assert_claimed(&Fixture::new().await.build(&chat).await);
    let [first, .., last] = chat.requests::<7>();
    assert!(first.opening().contains("## Code that may matter\ncalc.py, from line 1:"), "{}", first.opening());
    insta::assert_snapshot!(last.transcript(), @"
    model calls search
    tool: calc.py:1: def add(a, b): / [Matched by name alone.]
    model calls write
    tool: Created shop.py.
    model calls search
    tool: shop.py:2: return add(a, b) / [Matched by name alone.]
    model calls search
    tool: 1-2: def total(a, b):
    model calls search
    tool: shop.py:1: def total(a, b):
    model calls search
    tool: shop.py:1: def total(a, b):
    ");
}

#[tokio::test]
async fn the_files_are_saved_after_each_call_that_changes_them() {
    let mut fixture = Fixture::new().await;
    let shell = |command| call("shell", &json!({"command": command}));
    let chat = script([read("notes.txt"), shell("echo more >> notes.txt"), shell("cat notes.txt"), finish("success")]);
    assert_claimed(&fixture.build(&chat).await);
    let saved = |event: &Event| if let Event::ToolFinished { work, .. } = event { Some(work.is_some()) } else { None };
    assert_eq!(fixture.host.state().events.iter().filter_map(saved).collect::<Vec<_>>(), [false, true, false]);
}
