//! The client for `/v1/embeddings`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use model::{Embed, Embeddings, RetryPolicy};
use net::Proxies;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::harness::{brisk, told};

type Seen = Arc<Mutex<Vec<(String, Value)>>>;

/// Gives its origin, and the head and body of each request. `answer` also gets the request's number, from 0.
async fn serve(answer: impl Fn(usize, &Value) -> (u16, String) + Send + 'static) -> (String, Seen) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let seen = Seen::default();
    let log = Arc::clone(&seen);
    tokio::spawn(async move {
        for number in 0.. {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).await.unwrap();
            let request = serde_json::from_slice(&body).unwrap();
            let (status, body) = answer(number, &request);
            log.lock().unwrap().push((head, request));
            let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            stream.write_all((head + &body).as_bytes()).await.ok();
        }
    });
    (origin, seen)
}

/// Each text is a number, and that is its vector. The last comes first.
fn backwards(request: &Value) -> (u16, String) {
    let texts = request["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().parse::<u8>().unwrap());
    let data: Value = texts.enumerate().rev().map(|(at, number)| json!({"index": at, "embedding": [number]})).collect();
    (200, json!({"data": data}).to_string())
}

async fn embed(client: &Embeddings, count: u8) -> Result<Vec<Vec<f32>>, String> {
    let texts: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    client.embed(&texts, &|_| ()).await.map_err(told)
}

#[tokio::test]
async fn vectors_come_in_the_order_of_the_texts_from_any_spelling_of_the_url() {
    for path in ["", "/v1/", "/v1/embeddings"] {
        let (origin, seen) = serve(|_, request| backwards(request)).await;
        let client =
            Embeddings::new(&format!("{origin}{path}"), "qwen3", Some("sk-secret".into()), &Proxies::default())
                .unwrap();
        assert!(embed(&client, 0).await.unwrap().is_empty());
        let expected: Vec<_> = (0..40_u8).map(|number| vec![f32::from(number)]).collect();
        assert_eq!(embed(&client, 40).await.unwrap(), expected);
        let [(head, request), _] = &seen.lock().unwrap()[..] else { panic!("not two batches") };
        assert!(head.starts_with("POST /v1/embeddings ") && head.contains("Bearer sk-secret"), "{head}");
        assert_eq!(request["model"], "qwen3");
    }
}

#[tokio::test]
async fn a_reply_that_makes_no_sense_is_refused_without_a_retry() {
    for (body, complaint) in [
        (r#"{"data":[{"embedding":[1]}]}"#, "1 vectors for 2 texts"),
        (r#"{"data":[{"index":1,"embedding":[1]},{"index":1,"embedding":[2]}]}"#, "indices"),
        (r#"{"data":[{"index":0,"embedding":[1]},{"index":2,"embedding":[2]}]}"#, "indices"),
        (r#"{"data":[{"embedding":[1]},{"embedding":[1,2]}]}"#, "differ in length"),
        (r#"{"data":[{"embedding":[]},{"embedding":[]}]}"#, "empty"),
        (r#"{"data":[{"embedding":[1]},{"embedding":[1e99]}]}"#, "not finite"),
        (r#"{"data":[{"embedding":[1]},{"embedding":[null]}]}"#, "no vectors of numbers"),
        (r#"{"data":[{"embedding":[1]},{"embedding":[NaN]}]}"#, "not valid JSON"),
        (r#"{"error":{"message":"no such model","code":"model_not_found"}}"#, "no such model"),
    ] {
        let (origin, seen) = serve(move |_, _| (200, body.to_owned())).await;
        let error = embed(&Embeddings::new(&origin, "m", None, &Proxies::default()).unwrap(), 2).await.unwrap_err();
        assert!(error.contains(complaint) && !error.contains("--model"), "{error}");
        assert_eq!(seen.lock().unwrap().len(), 1, "{body}");
    }
}

#[tokio::test]
async fn the_length_of_vectors_may_not_change_between_batches() {
    let longer = || (200, json!({"data": [{"embedding": [1, 2]}]}).to_string());
    let (origin, _) = serve(move |number, request| if number == 0 { backwards(request) } else { longer() }).await;
    let error = embed(&Embeddings::new(&origin, "m", None, &Proxies::default()).unwrap(), 33).await.unwrap_err();
    assert!(error.contains("differ in length"), "{error}");
}

#[tokio::test]
async fn a_busy_server_is_tried_once_more() {
    let (origin, seen) =
        serve(|number, request| if number == 1 { backwards(request) } else { (503, "loading".into()) }).await;
    let client = Embeddings::new(&origin, "m", None, &Proxies::default()).unwrap();
    assert_eq!(embed(&client, 1).await.unwrap(), [[0.0]]);
    assert!(embed(&client, 1).await.unwrap_err().contains("loading"));
    assert_eq!(seen.lock().unwrap().len(), 4);
}

#[tokio::test]
async fn the_key_never_shows() {
    let (origin, _) = serve(|_, _| (401, r#"{"error":"sk-secret is wrong"}"#.into())).await;
    let error = embed(&Embeddings::new(&origin, "m", Some("sk-secret".into()), &Proxies::default()).unwrap(), 1)
        .await
        .unwrap_err();
    assert!(error.contains("*** is wrong") && !error.contains("sk-secret"), "{error}");
}

#[tokio::test]
async fn a_server_that_is_silent_or_down_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client =
        Embeddings::new(&format!("http://{}", listener.local_addr().unwrap()), "m", None, &Proxies::default()).unwrap();
    let client = client.with_policy(RetryPolicy { idle: Duration::from_millis(200), retries: 0, ..brisk() });
    assert!(embed(&client, 1).await.unwrap_err().contains("silent"));
    drop(listener);
    assert!(embed(&client, 1).await.unwrap_err().contains("start the embedding server"));
}
