//! Where a model is, and what that says about its price. Only scripted servers are contacted.

use model::{Provider, address_in_variable, find_model, prices};
use net::Proxies;
use protocol::{Price, Usage, Usd};
use serde_json::json;
use testkit::{ScriptedModel, Turn};

#[test]
fn a_variable_is_read_as_the_vendors_client_reads_it() {
    for (provider, value, url) in [
        (Provider::Anthropic, "https://gateway.test", "https://gateway.test/v1"),
        (Provider::Anthropic, "https://gateway.test/anthropic/", "https://gateway.test/anthropic/v1"),
        (Provider::Anthropic, "https://gateway.test/v1", "https://gateway.test/v1"),
        (Provider::OpenAi, "https://gateway.test/openai?key=k", "https://gateway.test/openai?key=k"),
        (Provider::OpenAi, "https://gateway.test", "https://gateway.test/responses"),
        (Provider::Ollama, "gpu-box", "http://gpu-box:11434/v1"),
        (Provider::Ollama, "gpu-box:80/llm/", "http://gpu-box/llm/v1"),
        (Provider::Ollama, ":5000", "http://127.0.0.1:5000/v1"),
        (Provider::Ollama, "[::1]", "http://[::1]:11434/v1"),
        (Provider::Ollama, "https://gpu-box", "https://gpu-box/v1"),
    ] {
        assert_eq!(address_in_variable(provider, value).unwrap(), url);
    }
    let error = address_in_variable(Provider::Anthropic, "me:hunter@gateway.test").unwrap_err().to_string();
    assert!(error.contains("ANTHROPIC_BASE_URL") && !error.contains("hunter"), "{error}");
}

#[tokio::test]
async fn only_a_keyless_server_on_the_users_own_network_is_free() {
    let price = async |host: &str, key| {
        prices::of_model(Provider::Compat, "m", &format!("http://{host}/v1"), key, &Proxies::default()).await
    };
    for host in ["localhost", "10.1.2.3", "192.168.1.9:8000", "100.100.1.1", "[fd00::1]", "gpu-box", "mac.local."] {
        assert_eq!(price(host, None).await, Some(Price::default()), "{host}");
        assert_eq!(price(host, Some("k")).await, None, "{host}");
    }
    for host in ["192.0.2.1", "100.128.0.1", "[2001:db8::1]", "models.test", "not.alocal", "me:pw@gpu-box", "box/?k=v"]
    {
        assert_eq!(price(host, None).await, None, "{host}");
    }
}

#[tokio::test]
async fn a_hosted_model_of_ollamas_is_neither_picked_nor_free() {
    let server = ScriptedModel::start([Turn::finish()]);
    let url = server.url();
    let mut models = vec![
        json!({"name": "big:120b-cloud"}),
        json!({"name": "big:CLOUD"}),
        json!({"name": "copy:latest", "remote_model": "big", "remote_host": "https://hosted.test"}),
    ];
    server.serve("/api/ps", json!({"models": []}));
    server.serve("/api/tags", json!({"models": models}));
    assert_eq!(find_model(Provider::Ollama, &url, &Proxies::default()).await, None);
    models.push(json!({"name": "wordcloud:latest"}));
    server.serve("/api/tags", json!({"models": models}));
    assert_eq!(find_model(Provider::Ollama, &url, &Proxies::default()).await.unwrap(), "wordcloud:latest");
    for (name, price) in [("big:120b-cloud", None), ("copy", None), ("wordcloud", Some(Price::default()))] {
        assert_eq!(prices::of_model(Provider::Ollama, name, &url, None, &Proxies::default()).await, price, "{name}");
    }
}

#[tokio::test]
async fn the_default_models_have_a_price_and_a_long_prompt_has_its_tier() {
    let price = async |provider, name| {
        prices::of_model(provider, name, "https://vendor.test", Some("k"), &Proxies::default()).await
    };
    for provider in [Provider::Anthropic, Provider::OpenAi] {
        assert!(price(provider, provider.default_model().unwrap()).await.is_some());
    }
    let haiku = price(Provider::Anthropic, "claude-haiku-5-5").await.unwrap();
    assert_eq!(price(Provider::OpenRouter, "anthropic/claude-haiku-5.5").await, Some(haiku));
    let cost = |input_tokens| haiku.of(Usage { input_tokens, ..Usage::default() });
    assert_eq!((cost(100_000), cost(200_000)), (Usd(10_000), Usd(100_000)));
}
