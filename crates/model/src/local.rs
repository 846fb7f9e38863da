//! Asks a local server which model it has loaded, and with how much context. A model's own maximum says nothing of
//! that.

use net::Proxies;
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::transport::Transport;
use crate::{Profile, Provider, RetryPolicy};

/// The chat model that the server has loaded, else the first that it could load. `None` if it is not that kind of server.
pub async fn find_model(provider: Provider, url: &str, proxies: &Proxies) -> Option<String> {
    let transport = Transport::new(Endpoint::new(provider, url, None, proxies).ok()?, RetryPolicy::default());
    let listed = async |route, list: &str| get(&transport, route).await?[list].as_array().cloned();
    let is_chat = |name: &&str| !name.contains("embed");
    let name = match provider {
        Provider::LmStudio => {
            let mut models = listed("/api/v1/models", "models").await?;
            models.retain(|model| model["type"] == "llm");
            let loaded = models.iter().find_map(|model| model["loaded_instances"][0]["id"].as_str());
            loaded.or_else(|| models.first()?["key"].as_str())?.to_owned()
        }
        // Every model there is a hosted one, whatever its name.
        Provider::Ollama if transport.endpoint.is_under("ollama.com") => return None,
        Provider::Ollama => {
            let mut models =
                [listed("/api/ps", "models").await?, listed("/api/tags", "models").await.unwrap_or_default()].concat();
            models.retain(|model| !is_hosted(model));
            models.iter().filter_map(|model| model["name"].as_str()).find(is_chat)?.to_owned()
        }
        _ => {
            llama_cpp(&transport).await?;
            listed("/v1/models", "data").await?.first()?["id"].as_str()?.to_owned()
        }
    };
    Some(name)
}

/// Ollama forwards `NAME:cloud` and `NAME:TAG-cloud` to its hosted service.
pub(crate) fn has_hosted_name(model: &str) -> bool {
    let model = model.trim().to_lowercase();
    model.rsplit_once(':').is_some_and(|(_, tag)| tag == "cloud" || tag.ends_with("-cloud"))
}

/// A copy of a hosted model can have any name, and then only Ollama's list shows what it is.
pub(crate) async fn is_hosted_by_ollama(endpoint: Endpoint, name: &str) -> bool {
    let listing = get(&Transport::new(endpoint, RetryPolicy::default()), "/api/tags").await.unwrap_or_default();
    listing["models"].as_array().into_iter().flatten().any(|model| is_named(model, name) && is_hosted(model))
}

fn is_hosted(model: &Value) -> bool {
    let text = |field: &str| model[field].as_str().unwrap_or_default();
    !text("remote_host").is_empty() || !text("remote_model").is_empty() || has_hosted_name(text("name"))
}

fn is_named(model: &Value, name: &str) -> bool {
    let listed = model["name"].as_str().unwrap_or_default();
    listed.eq_ignore_ascii_case(name) || listed.eq_ignore_ascii_case(&format!("{name}:latest"))
}

/// A model that is not loaded is loaded now, as the first request would do, since only then is its context known.
pub(crate) async fn profile(transport: &Transport, model: &str) -> Option<Profile> {
    let load =
        async |route| transport.post_and_wait(transport.endpoint.root_url(route), &json!({"model": model})).await;
    match transport.endpoint.provider {
        Provider::LmStudio => match lm_studio(transport, model).await? {
            Profile { context: None, .. } if load("/api/v1/models/load").await => lm_studio(transport, model).await,
            profile => Some(profile),
        },
        Provider::Ollama => match ollama(transport, model).await? {
            Profile { context: None, .. } if load("/api/generate").await => ollama(transport, model).await,
            profile => Some(profile),
        },
        Provider::Compat => match llama_cpp(transport).await {
            None => vllm(transport, model).await,
            profile => profile,
        },
        _ => None,
    }
}

pub(crate) async fn llama_cpp(transport: &Transport) -> Option<Profile> {
    let props = transport.probe_once_loaded(transport.endpoint.root_url("/props")).await?;
    let settings = &props["default_generation_settings"];
    let template = &props["chat_template_caps"];
    // The template must both show the tools to the model and write its calls back into the history.
    let tools = ["supports_tools", "supports_tool_calls"].into_iter().filter_map(|ability| template[ability].as_bool());
    (settings.is_object() || template.is_object()).then(|| Profile {
        tools: tools.reduce(|shown, written| shown && written),
        prefill: true,
        ..sized(&settings["n_ctx"], "Start llama-server with `-c 32768 -np 1`.")
    })
}

async fn lm_studio(transport: &Transport, name: &str) -> Option<Profile> {
    let listing = get(transport, "/api/v1/models").await?;
    let instance = listing["models"].as_array()?.iter().find_map(|model| {
        let instances = model["loaded_instances"].as_array()?;
        instances.iter().find(|instance| instance["id"] == name).or(instances.first().filter(|_| model["key"] == name))
    });
    let context = instance.map_or(&Value::Null, |instance| &instance["config"]["context_length"]);
    Some(sized(context, "Load it with `lms load MODEL --context-length 32768`, or raise Context Length in LM Studio."))
}

async fn ollama(transport: &Transport, name: &str) -> Option<Profile> {
    let listing = get(transport, "/api/ps").await?;
    let model = listing["models"].as_array()?.iter().find(|model| is_named(model, name));
    Some(sized(
        model.map_or(&Value::Null, |model| &model["context_length"]),
        "Restart Ollama with OLLAMA_CONTEXT_LENGTH=65536.",
    ))
}

async fn vllm(transport: &Transport, name: &str) -> Option<Profile> {
    let listing = transport.probe(transport.endpoint.url("/models")).await?;
    let model = listing["data"].as_array()?.iter().find(|model| model["id"] == name)?;
    Some(sized(&model["max_model_len"], "Start vLLM with a larger --max-model-len."))
}

fn sized(context: &Value, how_to_enlarge: &'static str) -> Profile {
    let context = context.as_u64().filter(|&tokens| tokens > 0);
    Profile { context, how_to_enlarge: context.map(|_| how_to_enlarge), ..Profile::default() }
}

async fn get(transport: &Transport, route: &str) -> Option<Value> {
    transport.probe(transport.endpoint.root_url(route)).await
}
