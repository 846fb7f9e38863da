//! Tests of how the client reads what servers send.

use model::{Request, Until};
use protocol::{Ending, Usage};
use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::harness::{DONE, client, content, delta, event, finish, play, prefill, request, send, stream, user};

#[tokio::test]
async fn text_and_calls_arrive_with_their_usage() {
    let server = ScriptedModel::start([Turn::text("Voilà").and(Turn::shell("ls")).and(Turn::write("a", "é"))]);
    let done = send(&*client(&server), &request(&[user("hi")])).await;
    let calls: Vec<_> = done.reply.calls.iter().map(|call| (&*call.name, &*call.arguments)).collect();
    assert_eq!(calls, [("shell", r#"{"command":"ls"}"#), ("write", r#"{"path":"a","content":"é"}"#)]);
    assert_eq!((&*done.reply.text, done.reply.ending), ("Voilà", Ending::Complete));
    let input_tokens = server.requests()[0].to_string().len() as u64 / 4;
    assert_eq!(done.usage, Usage { input_tokens, output_tokens: 20, cached_tokens: 0, cache_write_tokens: 0 });
}

#[tokio::test]
async fn calls_are_assembled_however_they_are_numbered() {
    /// Each piece is `[index, id, name, arguments]`; each expected call is "id name arguments".
    async fn check(pieces: Value, expected: &[&str]) {
        let entry = |p: &Value| json!({"index": p[0], "id": p[1], "function": {"name": p[2], "arguments": p[3]}});
        let entries: Vec<_> = pieces.as_array().unwrap().iter().map(entry).collect();
        let apart = stream(entries.iter().map(|entry| json!({"tool_calls": [entry]})));
        for turn in [apart, stream([json!({"tool_calls": entries})])] {
            let calls = play(turn).await.reply.calls;
            let calls: Vec<_> = calls.iter().map(|c| format!("{} {} {}", c.id, c.name, c.arguments)).collect();
            assert_eq!(calls, expected, "{pieces}");
        }
    }
    let both = ["a ls {}", "b cat {}"];
    check(json!([[0, "a", "ls", "{"], [1, "b", "cat", "{"], [0, null, null, "}"], [1, "", "", "}"]]), &both).await;
    check(json!([[0, "a", "ls", "{}"], [0, "b", "cat", "{"], [0, null, null, "}"]]), &both).await;
    check(json!([[null, "a", "ls", "{"], [null, "b", "cat", "{}"], [null, "a", null, "}"]]), &both).await;
    check(json!([[0, "a", "ls", "{"], [0, "a", "ls", "}"], [0, "a", "ls", ""]]), &["a ls {}"]).await;
    check(json!([[0, "a", null, "{}"], [0, null, "ls", null], [1, null, null, ""]]), &["a ls {}"]).await;
    check(json!([[0, "a", "ls", {"n": 1}], [1, "b", "cat", ""]]), &[r#"a ls {"n":1}"#, "b cat {}"]).await;
    check(json!([[0, "a", "ls", "{}"], [1, "a", "ls", "{}"]]), &["a ls {}", "call_t1_1 ls {}"]).await;
    check(json!([[0, "a", "ls", "{oops"]]), &["a ls {oops"]).await;
    let invented = ["call_t1_0 ls {}", "call_t1_1 ls {}"];
    check(json!([[null, null, "ls", "{"], [null, null, null, "}"], [null, null, "ls", "{}"]]), &invented).await;
    check(json!([[0, "", "ls", "{}"], [0, "", "ls", "{}"]]), &invented).await;
}

#[tokio::test]
async fn odd_but_whole_replies_are_read() {
    let plain = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]});
    let bodies = [
        plain.to_string(),
        format!("\u{feff}\n{plain:#}\n"),
        json!({"choices": [{"message": {"content": [{"type": "text", "text": "ok"}]}}]}).to_string(),
        content("ok") + &finish("stop"),
        content("ok") + DONE,
        content("ok") + finish("eos").trim_end(),
        content("ok") + &finish("stop") + "data: {\"usa",
        (content("ok") + DONE).replace('\n', "\r").replace("data: ", "data:"),
        format!(": ping\n\ndata:\n\ndata: ping\n\nnew: field\nevent: chunk\nid: 1\n{}{DONE}", content("ok")),
        event(&json!({"error": null, "choices": [{"delta": {"content": "ok"}, "finish_reason": ""}]})) + DONE,
    ];
    for body in bodies {
        let reply = play(Turn::raw([body.clone()])).await.reply;
        assert_eq!((&*reply.text, reply.ending), ("ok", Ending::Complete), "{body}");
    }
}

#[tokio::test]
async fn a_plain_json_reply_keeps_its_calls_and_usage() {
    let call = json!({"id": "a", "function": {"name": "ls", "arguments": "{}"}});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 7}});
    let body = json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "stop"}], "usage": usage});
    let done = play(Turn::raw([body.to_string()])).await;
    assert_eq!(done.reply.calls[0].name, "ls");
    assert_eq!(done.usage, Usage { input_tokens: 9, output_tokens: 3, cached_tokens: 7, cache_write_tokens: 0 });
}

#[tokio::test]
async fn missing_usage_is_estimated() {
    let server = ScriptedModel::start([stream([json!({"content": "12345678", "reasoning": "1234"})])]);
    let usage = send(&*client(&server), &request(&[user("hi")])).await.usage;
    let input_tokens = server.requests()[0].to_string().len().div_ceil(4) as u64;
    assert_eq!(usage, Usage { input_tokens, output_tokens: 3, cached_tokens: 0, cache_write_tokens: 0 });
}

#[tokio::test]
async fn a_reply_that_did_not_end_well_says_why() {
    let looping = "I will now fix it. ";
    let pile = |delta: Value, count| Turn::raw(vec![self::delta(&delta); count]).then_hang();
    let huge = json!({"tool_calls": [{"id": "a", "function": {"name": "write", "arguments": "x".repeat(1 << 20)}}]});
    let cases = [
        (Turn::raw_call("write", r#"{"content":"fn ma"#).truncated(), Ending::Truncated),
        (Turn::raw([delta(&json!({"reasoning": "hm"})), finish("length"), finish("stop")]), Ending::Truncated),
        (Turn::raw([finish("content_filter")]), Ending::Refused),
        (stream([json!({"refusal": "No."})]), Ending::Refused),
        (Turn::endless(looping), Ending::Repeating),
        (pile(json!({"reasoning_content": looping}), 400), Ending::Repeating),
        (pile(huge, 5), Ending::Truncated),
        (pile(json!({"tool_calls": [{"function": {"name": "ls", "arguments": "{}"}}]}), 300), Ending::Truncated),
    ];
    for (number, (turn, ending)) in cases.into_iter().enumerate() {
        assert_eq!(play(turn).await.reply.ending, ending, "case {number}");
    }
}

#[tokio::test]
async fn a_repetitive_file_is_not_a_loop() {
    let zeros = "0, 0, 0, 0,\n".repeat(5000);
    let reply = play(Turn::write("table.csv", &zeros)).await.reply;
    assert_eq!(reply.ending, Ending::Complete);
    assert_eq!(serde_json::from_str::<Value>(&reply.calls[0].arguments).unwrap()["content"], zeros);
}

#[tokio::test]
async fn a_prefilled_block_is_returned_without_the_prefill_or_what_follows() {
    let messages = [user("hi"), prefill("```py\ndef f():")];
    let request = Request { until: Until::EndOfCodeBlock, ..request(&messages) };
    let cases: [(&[&str], &str); 5] = [
        (&[" pass\n", "``", "`\nNow, more"], " pass\n```"),
        (&["```py\ndef f(): pass\n```\nNow"], " pass\n```"),
        (&["```", "py\n", "def f():", " pass\n```"], " pass\n```"),
        (&["```", "\n", "Now"], "```"),
        (&["```p"], "```"),
    ];
    for (pieces, text) in cases {
        let server = ScriptedModel::start([stream(pieces.iter().map(|piece| json!({"content": piece})))]);
        let reply = send(&*client(&server), &request).await.reply;
        assert_eq!((&*reply.text, reply.ending), (text, Ending::Complete), "{pieces:?}");
    }
}

#[tokio::test]
async fn a_closed_block_ends_the_reply_and_drops_a_half_written_call() {
    let half = delta(&json!({"tool_calls": [{"id": "a", "function": {"name": "write", "arguments": "{"}}]}));
    let thought = delta(&json!({"reasoning": "```\ndraft\n```\n"}));
    let server = ScriptedModel::start([Turn::raw([thought, half, content("```\nx\n```")]).then_hang()]);
    let messages = [user("hi")];
    let reply = send(&*client(&server), &Request { until: Until::EndOfCodeBlock, ..request(&messages) }).await.reply;
    assert_eq!((&*reply.text, reply.calls.len(), reply.ending), ("```\nx\n```", 0, Ending::Complete));
}

#[tokio::test]
async fn any_split_of_a_stream_gives_the_same_reply() {
    let call =
        |id, name, arguments| json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]});
    let events = [
        "\u{feff}: ping\n\n".to_owned(),
        delta(&json!({"reasoning": "考える"})),
        "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"naïve 🦀\\n\"}}]}\n\n".to_owned(),
        delta(&call("a", "write", "{\"é\":")),
        delta(&call("", "", "\"ü\"}")),
        finish("tool_calls"),
        event(&json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 6}})),
        DONE.to_owned(),
    ];
    let whole = play(Turn::raw([events.concat()])).await;
    assert_eq!((&*whole.reply.text, &*whole.reply.calls[0].arguments), ("naïve 🦀\n", "{\"é\":\"ü\"}"));
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let body = events.concat().replace('\n', random.choice(["\n", "\r\n", "\r"]).unwrap());
        let one_in = random.choice([1, 2, 7, 60]).unwrap();
        let split = play(Turn::raw(body.as_bytes().chunk_by(|_, _| random.u8(..one_in) != 0))).await;
        assert_eq!((&split.reply, split.usage), (&whole.reply, whole.usage), "seed {seed}");
    }
}
