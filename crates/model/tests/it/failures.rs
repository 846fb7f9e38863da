//! Errors that trying again would not mend.

use model::{ModelError, Provider, RetryPolicy};
use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::harness::{ask, brisk, client, connect, content, event, told};

/// The error, which must have come from a single request.
async fn fail(turn: Turn) -> ModelError {
    let server = ScriptedModel::start([turn]);
    let error = ask(&*client(&server)).await.0.unwrap_err();
    assert_eq!(server.requests().len(), 1, "{error}");
    error
}

#[tokio::test]
async fn every_shape_of_error_is_read_wherever_it_comes() {
    let message = "The prompt is too long";
    let shapes = [
        json!({"error": {"message": message, "code": null}}),
        json!({"error": {"message": message, "code": 400}}),
        json!({"error": message}),
        json!({"error": "Bad Request", "message": message}),
        json!({"object": "error", "message": message, "code": "400"}),
        json!([{"error": {"message": message}}]),
    ];
    let mut turns = vec![
        Turn::error(400, message),
        Turn::error(422, &json!({"detail": message}).to_string()),
        Turn::raw([format!("event: error\n{}", event(&json!({"message": message})))]),
        Turn::raw([format!("error: {}\n\n", json!({"message": message}))]),
        Turn::raw([event(&json!({"choices": [{"error": {"message": message}, "finish_reason": "error"}]}))]),
    ];
    for shape in shapes {
        turns.extend([200, 400, 500].map(|status| Turn::error(status, &format!("{shape:#}"))));
        turns.extend([event(&shape), shape.to_string()].map(|last| Turn::raw([content("So"), last])));
    }
    for turn in turns {
        let error = fail(turn.clone()).await;
        assert!(matches!(&error, ModelError::Overflow(said) if said == message), "{error} from {turn:?}");
    }
}

#[tokio::test]
async fn overflow_is_known_in_each_servers_words() {
    let errors = [
        json!({"message": "Too much.", "code": "context_length_exceeded"}),
        json!({"message": "Too much.", "metadata": {"error_type": "context_length_exceeded"}}),
        json!({"message": "Too much.", "type": "exceed_context_size_error"}),
        json!({"message": "Provider returned error", "metadata": {"raw": "Input is too long for this model"}}),
        json!("This model's maximum context length is 4096 tokens; max_tokens is not allowed to exceed it"),
        json!("Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"),
        json!("no user query found in messages"),
        json!("The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    ];
    for error in errors {
        let outcome = fail(Turn::error(400, &json!({"error": error}).to_string())).await;
        assert!(matches!(outcome, ModelError::Overflow(_)), "{error}");
    }
}

#[tokio::test]
async fn a_refusal_of_images_is_told_from_other_errors_that_speak_of_content() {
    for (status, message, is_refusal) in [
        (400, "Invalid content type. image_url is only supported by certain models.", true),
        (500, "image input is not supported - hint: you may need to provide the mmproj", true),
        (500, "this model is missing data required for image input", true),
        (404, "No endpoints found that support image input", true),
        (400, "small/model is not a multimodal model", true),
        (400, "messages[2].content must be a string", true),
        (400, "Could not process image", true),
        (400, "The response was filtered due to the prompt triggering the content management policy.", false),
        (400, "Your input image may contain content that is not allowed by our safety system.", false),
        (400, "messages: text content blocks must be non-empty", false),
        (404, "The model `small-vision` does not exist", false),
    ] {
        let outcome = fail(Turn::error(status, &json!({"error": {"message": message}}).to_string())).await;
        assert_eq!(matches!(outcome, ModelError::NoImages { .. }), is_refusal, "{message}");
    }
}

#[tokio::test]
async fn a_refusal_of_tools_is_known_in_each_servers_words() {
    for (status, message) in [
        (400, "library/gemma:2b does not support tools"),
        (500, "tools param requires --jinja flag"),
        (400, "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"),
        (404, "No endpoints found that support tool use."),
    ] {
        let outcome = fail(Turn::error(status, &json!({"error": {"message": message}}).to_string())).await;
        assert!(matches!(outcome, ModelError::NoTools(_)), "{message}");
    }
}

#[tokio::test]
async fn a_lasting_failure_names_its_cause_and_remedy() {
    let quota = r#"{"error":{"message":"Pay up.","code":"insufficient_quota"}}"#;
    let page = "<html><title>Not Found</title><p>Sorry</p></html>";
    let cases = [
        (Turn::error(401, ""), "refused access (HTTP 401);", "DEVAGENT_API_KEY"),
        (Turn::error(403, "no\u{1b}[2J\nentry"), "no [2J entry", "DEVAGENT_API_KEY"),
        (Turn::error(400, r#"[{"error":{"message":"API key not valid."}}]"#), "refused access", "DEVAGENT_API_KEY"),
        (Turn::error(402, "{}"), "out of credit", "add credit"),
        (Turn::error(429, quota), "out of credit", "DEVAGENT_API_KEY"),
        (Turn::raw([format!("data: {quota}\n\n")]), "out of credit", "DEVAGENT_API_KEY"),
        (Turn::error(404, r#"{"error":"model 'tiny' not found"}"#), "'tiny' not found", "--model"),
        (Turn::error(404, page), "(HTTP 404): Not Found;", "--base-url"),
        (Turn::error(200, page), "does not answer as a model server", "--base-url"),
        (Turn::error(308, "").header("Location", "/v2"), "redirects to /v2", "--base-url"),
        (Turn::error(400, &"the name is too long ".repeat(999)), "...;", "--model"),
        (Turn::error(503, "gone").header("x-should-retry", "false"), "gone", "try again later"),
        (Turn::error(429, "wait").header("Retry-After", "3600"), "wait", "try again in 3600 s"),
        (Turn::raw([vec![b'x'; 17 << 20]]).then_hang(), "over 16 MiB", "--model"),
    ];
    for (turn, cause, remedy) in cases {
        let told = told(fail(turn).await);
        assert!(told.contains(cause) && told.contains(remedy) && told.len() < 500, "{told}");
    }
}

#[tokio::test]
async fn credentials_never_show() {
    let echo = format!("{} hunter-key hunter@word hunter-user hunter-query", "x".repeat(290));
    let server = ScriptedModel::start([Turn::error(500, &echo[270..]), Turn::error(401, &echo)]);
    let url = server.url().replace("//", "//hunter-user:hunter%40word@") + "?key=hunter-query";
    let client = connect(Provider::Compat, &url, Some("hunter-key"), brisk()).unwrap();
    let (outcome, retries) = ask(&*client).await;
    let shown = format!("{outcome:?} {retries:?}");
    assert!(shown.contains("*** *** *** ***") && !shown.contains("hunt"), "{shown}");
}

#[test]
fn bad_settings_are_refused_without_being_repeated() {
    for (url, key, remedy) in [
        ("", None, "--base-url"),
        ("localhost:8080/v1?key=hunter", None, "--base-url"),
        ("ftp://me:hunter@localhost/v1", None, "--base-url"),
        ("http://me:hunter@localhost:port/v1", None, "--base-url"),
        ("http://localhost/v1", Some("hunter\nkey"), "DEVAGENT_API_KEY"),
    ] {
        let told = told(connect(Provider::Compat, url, key, RetryPolicy::default()).err().unwrap());
        assert!(told.contains(remedy) && !told.contains("hunter"), "{told}");
    }
}
