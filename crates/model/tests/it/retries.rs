//! Failures that pass, and the waits between attempts.

use std::time::Duration;

use model::{Provider, RetryPolicy};
use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::harness::{DONE, ask, brisk, client, connect, content, delta, event, finish, request, told, user};

#[tokio::test]
async fn a_passing_failure_is_retried_and_leaves_no_trace() {
    let half_call = delta(&json!({"tool_calls": [{"id": "a", "function": {"name": "write", "arguments": "{\"pa"}}]}));
    let mut failures = vec![
        Turn::error(429, "Rate limit reached: reduce the length of the messages"),
        Turn::error(400, "").header("x-should-retry", "true"),
        Turn::raw([""]),
        Turn::raw(["da"]),
        Turn::raw([DONE]),
        Turn::raw([content("lost")]),
        Turn::raw([content("lost")]).then_disconnect(),
        Turn::hang().then_disconnect(),
        Turn::raw([half_call.clone()]),
        Turn::raw([&*half_call, DONE]),
        Turn::raw([half_call, finish("error"), DONE.to_owned()]),
        Turn::raw([content("lost"), "data: {\"choi\n\n".to_owned(), finish("stop")]),
        Turn::raw([content("lost"), event(&json!({"error": {"message": "Overloaded", "code": "server_error"}}))]),
        Turn::raw([r#"{"choices":[{"message":{"content":"lo"#]),
    ];
    failures.extend([408, 409, 500, 503, 529].map(|status| Turn::error(status, "")));
    for failure in failures {
        let server = ScriptedModel::start([failure.clone(), Turn::text("ok")]);
        let (outcome, retries) = ask(&*client(&server)).await;
        let reply = outcome.unwrap().reply;
        assert_eq!((&*reply.text, reply.calls.len(), retries.len()), ("ok", 0, 1), "{failure:?}");
    }
}

#[tokio::test]
async fn the_server_may_say_how_long_to_wait() {
    let busy = || Turn::error(429, "Please try again in 7ms.");
    for (turn, milliseconds) in [
        (busy().header("retry-after-ms", "3").header("Retry-After", "60"), 3),
        (busy().header("Retry-After", "0.005"), 5),
        (busy().header("Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT"), 0),
        (busy().header("Retry-After", "-1").header("retry-after-ms", "NaN"), 7),
        (Turn::error(429, "Try again in 0.002s"), 2),
    ] {
        let server = ScriptedModel::start([turn, Turn::text("ok")]);
        assert_eq!(ask(&*client(&server)).await.1[0].1, Duration::from_millis(milliseconds));
    }
}

#[tokio::test]
async fn waits_double_up_to_a_limit_until_the_retries_are_spent() {
    let server = ScriptedModel::start([Turn::error(503, "Loading model")]);
    let policy = RetryPolicy { retries: 4, max_backoff: Duration::from_millis(4), ..brisk() };
    let (outcome, retries) = ask(&*connect(Provider::Compat, &server.url(), None, policy).unwrap()).await;
    assert!(told(outcome.unwrap_err()).contains("(HTTP 503): Loading model"));
    assert_eq!((server.requests().len(), retries.len()), (5, 4));
    for ((cause, wait), full) in retries.iter().zip([1000, 2000, 4000, 4000]) {
        assert!(cause.contains("Loading model") && (full * 3 / 4..=full).contains(&wait.as_micros()), "{wait:?}");
    }
}

#[tokio::test]
async fn keep_alives_do_not_put_off_the_timeout() {
    for (provider, keep_alive) in [
        (Provider::OpenRouter, ": OPENROUTER PROCESSING\n\n".to_owned()),
        (Provider::Compat, content("")),
        (Provider::Compat, "data: ping\n\n".to_owned()),
        (Provider::Anthropic, event(&json!({"type": "ping"}))),
        (Provider::OpenAi, event(&json!({"type": "response.in_progress"}))),
    ] {
        let server = ScriptedModel::start([Turn::raw([""]).then_repeat(&keep_alive)]);
        let policy = RetryPolicy { idle: Duration::from_millis(50), retries: 0, ..brisk() };
        let chat = connect(provider, &server.url(), None, policy).unwrap();
        let error = chat.reply(&request(&[user("hi")]), &|_| ()).await.unwrap_err();
        assert!(told(error).contains("silent for 50ms"), "{keep_alive}");
    }
}

#[tokio::test]
async fn silence_is_given_up_on() {
    for turn in [Turn::hang(), Turn::raw([content("So")]).then_hang()] {
        let server = ScriptedModel::start([turn]);
        let policy = RetryPolicy { idle: Duration::from_millis(30), ..brisk() };
        let (outcome, retries) = ask(&*connect(Provider::Compat, &server.url(), None, policy).unwrap()).await;
        assert!(told(outcome.unwrap_err()).contains("silent for 30ms"));
        assert_eq!(retries.len(), 3);
    }
}
