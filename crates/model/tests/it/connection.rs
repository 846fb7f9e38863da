//! Finding the server, learning about it, and staying connected to it.

use std::process::Command;
use std::time::Duration;

use model::{Profile, Provider, RetryPolicy};
use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::harness::{ask, brisk, client, connect, content, finish, play, told};

#[tokio::test]
async fn a_url_works_as_people_paste_it() {
    let server = ScriptedModel::start([Turn::text("ok")]);
    for tail in ["", "/", "/chat/completions", "/chat/completions/ \n", "/?api-version=1"] {
        let client = connect(Provider::Compat, &(server.url() + tail), None, RetryPolicy::default()).unwrap();
        assert_eq!(ask(&*client).await.0.unwrap().reply.text, "ok", "{tail}");
    }
}

#[tokio::test]
async fn the_key_is_sent_or_else_the_urls_credentials() {
    let server = ScriptedModel::start([Turn::text("ok")]);
    for (start, key, header) in [
        ("//", Some(""), None),
        ("//", Some("key\r\n"), Some("Bearer key")),
        ("//me:pw@", None, Some("Basic bWU6cHc=")),
        ("//me:pw@", Some("key"), Some("Bearer key")),
    ] {
        let client =
            connect(Provider::Compat, &server.url().replace("//", start), key, RetryPolicy::default()).unwrap();
        ask(&*client).await.0.unwrap();
        assert_eq!(server.last_header("authorization").as_deref(), header);
    }
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_credentials() {
    // Bound but not listening, so the port stays ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    for scheme in ["http", "https"] {
        let client =
            connect(Provider::Compat, &format!("{scheme}://me:hunter@{address}/v1?key=hunter"), None, brisk()).unwrap();
        assert_eq!(client.profile().await, Profile::default());
        let told = told(ask(&*client).await.0.unwrap_err());
        assert!(told.starts_with(&format!("cannot reach the model server at {scheme}://{address}/v1: ")), "{told}");
        assert!(told.contains("--base-url") && !told.contains("hunter"), "{told}");
    }
}

#[tokio::test]
async fn turns_share_a_connection() {
    let server = ScriptedModel::start([Turn::text("ok")]);
    let client = client(&server);
    for _ in 0..20 {
        ask(&*client).await.0.unwrap();
    }
    // A busy machine may lose one now and then.
    assert!(server.connections() <= 5, "{} connections", server.connections());
}

#[tokio::test]
async fn a_whole_reply_is_returned_whatever_becomes_of_its_stream() {
    let without_done = Turn::raw([content("ok"), finish("stop")]);
    for turn in [Turn::text("ok").then_hang(), without_done.clone().then_disconnect(), without_done.then_hang()] {
        assert_eq!(play(turn).await.reply.text, "ok");
    }
}

#[test]
fn dropping_the_scripted_server_ends_a_hanging_request() {
    let server = ScriptedModel::start([Turn::hang()]);
    let client = connect(Provider::Compat, &server.url(), None, RetryPolicy { retries: 0, ..brisk() }).unwrap();
    let asker = std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(ask(&*client)).0);
    server.wait_for_requests(1);
    drop(server);
    assert!(told(asker.join().unwrap().unwrap_err()).contains("gave no whole reply"));
}

/// The environment belongs to the process, so another test is run in one of its own.
#[test]
fn loopback_needs_neither_the_proxy_nor_certificates() {
    let proxy = ScriptedModel::start([Turn::error(502, "")]);
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "connection::a_url_works_as_people_paste_it"])
        .env_clear()
        .env("http_proxy", proxy.url().trim_end_matches("/v1"))
        .envs([("SSL_CERT_FILE", "/nonexistent"), ("SSL_CERT_DIR", "/nonexistent")])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    assert_eq!(proxy.connections(), 0);
}

#[tokio::test]
async fn the_profile_is_read_once_from_llama_cpps_props() {
    let llama = |tools, context: Option<u64>| {
        let how_to_enlarge = context.map(|_| "Start llama-server with `-c 32768 -np 1`.");
        Profile { tools, prefill: true, context, how_to_enlarge }
    };
    let props = |caps, context| json!({"chat_template_caps": caps, "default_generation_settings": {"n_ctx": context}});
    for (props, profile) in [
        (
            Some(props(json!({"supports_tools": true, "supports_tool_calls": true}), 8192)),
            llama(Some(true), Some(8192)),
        ),
        (
            Some(props(json!({"supports_tools": false, "supports_tool_calls": true}), 512)),
            llama(Some(false), Some(512)),
        ),
        (Some(props(json!(null), 0)), llama(None, None)),
        (Some(json!({"error": "Unexpected endpoint"})), Profile::default()),
        (None, Profile::default()),
    ] {
        let server = ScriptedModel::start([Turn::finish()]);
        if let Some(props) = props {
            server.props(props);
        }
        let client = client(&server);
        assert_eq!(client.profile().await, profile);
        server.props(json!({"default_generation_settings": {"n_ctx": 1}}));
        assert_eq!(client.profile().await, profile);
        assert!(server.requests().is_empty());
    }
}

#[tokio::test]
async fn a_server_that_is_still_loading_is_waited_for_but_not_for_ever() {
    let server = ScriptedModel::start([Turn::finish()]);
    server.props(json!({"chat_template_caps": {"supports_tools": false}}));
    server.load_for(10);
    assert_eq!(client(&server).profile().await.tools, Some(false));

    server.load_for(usize::MAX);
    let client =
        connect(Provider::Compat, &server.url(), None, RetryPolicy { max_wait: Duration::from_millis(20), ..brisk() })
            .unwrap();
    assert_eq!(client.profile().await, Profile::default());
    assert!(told(ask(&*client).await.0.unwrap_err()).contains("Loading model"));
}
