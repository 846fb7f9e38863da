//! Searches: with the real searx, and with stand-ins for the hosted providers.

use research::{ChosenBy, Hit, Provider, Settings, Web};
use serde_json::{Value, json};
use testkit::{Searx, Site};

use crate::fixture::{closed_port, fails, web};

fn hit(url: &str, title: &str, snippet: &str) -> Hit {
    Hit { url: url.into(), title: title.into(), snippet: snippet.into() }
}

fn provider(provider: Provider, key: &str, reply: &Value) -> (Site, Web) {
    let site = Site::start();
    site.page("/search", "application/json", reply.to_string());
    let settings = Settings { provider, search_url: Some(site.url("/search")), ..Settings::default() };
    (site, Web::new(&settings, Some(key.into())).unwrap())
}

#[tokio::test]
async fn searx_finds_pages_and_its_hits_stay_guarded() {
    let site = Site::start();
    let first = site.url("/timeouts");
    let second = site.url("/faq");
    let searx = Searx::start(&[(&first, "Timeouts", "Set a\n timeout."), (&second, "Häufige Fragen", "")]);
    for ending in ["", "/", "/search", "/search/"] {
        let web = web(&format!("search_url = '{}{ending}'", searx.url()));
        assert!(web.can_search());
        let hits = web.search("c++ & \"größe\" #1").await.unwrap();
        assert_eq!(hits, [hit(&first, "Timeouts", "Set a timeout."), hit(&second, "Häufige Fragen", "")]);
        fails(web.fetch(&hits[0].url, ChosenBy::Model).await, "not a public address");
        fails(web.fetch(&searx.url(), ChosenBy::Model).await, "not a public address");
    }
    fails(web(&format!("search_url = '{}/wrong'", searx.url())).search("x").await, "answered 404; check `search_url`");
}

#[tokio::test]
async fn brave_gets_its_key_in_a_header() {
    let results = json!([{"url": "https://docs.test/a", "title": "A", "description": "About a"}]);
    let (site, web) = provider(Provider::Brave, "key-1\n", &json!({"type": "search", "web": {"results": results}}));
    assert_eq!(web.search("a & b").await.unwrap(), [hit("https://docs.test/a", "A", "About a")]);
    let request = site.last_request();
    assert!(request.starts_with("GET /search?q=a+%26+b&count=10&text_decorations=false "), "{request}");
    assert!(request.contains("x-subscription-token: key-1\r\n"), "{request}");

    site.page("/search", "application/json", r#"{"type": "search"}"#);
    assert_eq!(web.search("nothing").await.unwrap(), []);
    site.page("/page", "text/plain", "text");
    web.fetch(&site.url("/page"), ChosenBy::Person).await.unwrap();
    assert!(!site.last_request().contains("key-1"));
}

#[tokio::test]
async fn tavily_gets_a_post_with_a_query_of_bounded_length() {
    let reply = json!({"results": [{"url": "https://docs.test/a", "title": "A", "content": "About a"}]});
    let (site, web) = provider(Provider::Tavily, "key-2", &reply);
    assert_eq!(web.search(&"é".repeat(300)).await.unwrap(), [hit("https://docs.test/a", "A", "About a")]);
    let request = site.last_request();
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("POST /search ") && head.contains("authorization: Bearer key-2"), "{head}");
    assert_eq!(serde_json::from_str::<Value>(body).unwrap(), json!({"query": "é".repeat(200), "max_results": 10}));
}

#[tokio::test]
async fn hits_are_clean_distinct_and_few() {
    let mut results = vec![
        json!({"url": "javascript:go()"}),
        json!({"title": "No address"}),
        json!({"url": "https://docs.test/0#top", "title": "\u{1b}[31mRed\u{202e}", "content": null}),
    ];
    results.extend((0..20).map(|number| json!({"url": format!("https://docs.test/{number}")})));
    let (_site, web) = provider(Provider::Searxng, "", &json!({"results": results}));
    let hits = web.search("x").await.unwrap();
    assert_eq!(hits[..2], [hit("https://docs.test/0", "Red", ""), hit("https://docs.test/1", "", "")]);
    assert_eq!(hits.len(), 10);
}

#[tokio::test]
async fn a_refusal_comes_with_its_remedy() {
    let elsewhere = Site::start();
    let down = r#"{"results": [], "unresponsive_engines": [["local", "timeout"]]}"#;
    for (kind, status, body, words) in [
        (Provider::Searxng, 403, "", "formats: [html, json]"),
        (Provider::Searxng, 429, "", "server.limiter"),
        (Provider::Searxng, 200, "<html>", "not SearXNG's JSON"),
        (Provider::Searxng, 200, down, r#"engines failed: [["local","timeout"]]"#),
        (Provider::Brave, 422, "", "check the key in BRAVE_API_KEY"),
        (Provider::Brave, 302, "", "follows no redirect"),
        (Provider::Tavily, 401, "", "check the key in TAVILY_API_KEY"),
        (Provider::Tavily, 432, "", "quota is used up"),
    ] {
        let (site, web) = provider(kind, "key", &Value::Null);
        site.answer("/search", status, &[("Location", &elsewhere.url("/"))], body);
        fails(web.search("x").await, words);
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_search_that_cannot_start_says_what_is_missing() {
    assert!(!web("").can_search());
    fails(web("").search("x").await, "no search engine is set");
    let (site, keyless) = provider(Provider::Brave, " ", &Value::Null);
    assert!(!keyless.can_search());
    fails(keyless.search("x").await, "put it in BRAVE_API_KEY");
    fails(web(&format!("search_url = '{}'", site.url(""))).search(" \n").await, "the query is empty");
    assert!(site.requests().is_empty());

    let (closed, _socket) = closed_port();
    let down = web(&format!("search_url = '{}'", closed.replace("//", "//me:hunter2@")));
    let message = down.search("x").await.unwrap_err().to_string();
    assert!(message.contains("start the engine") && !message.contains("hunter2"), "{message}");
}

#[tokio::test]
async fn an_engine_that_stalls_or_never_ends_is_given_up() {
    let site = Site::start();
    site.stall("/search", "");
    let engine = |seconds| web(&format!("search_url = '{}'\ntimeout_seconds = {seconds}", site.url("")));
    fails(engine(1).search("x").await, "did not arrive within 1 s");
    site.endless("/search", "[".repeat(10_000));
    fails(engine(600).search("x").await, "not SearXNG's JSON");
}
