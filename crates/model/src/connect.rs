//! Chooses the wire format for a provider.

use crate::client::Client;
use crate::compat::Compat;
use crate::transport::Transport;
use crate::typed::Typed;
use crate::{Chat, Endpoint, Provider, RetryPolicy, messages, responses};

/// A client for one model of a server. Nothing is sent until the first request.
pub fn connect(endpoint: Endpoint, model: &str, policy: RetryPolicy) -> Box<dyn Chat> {
    let provider = endpoint.provider;
    let transport = Transport::new(endpoint, policy);
    match provider {
        Provider::Anthropic => Box::new(Client::new(Typed::<messages::PartialReply>::default(), transport, model)),
        Provider::OpenAi => Box::new(Client::new(Typed::<responses::PartialReply>::default(), transport, model)),
        Provider::OpenRouter | Provider::LmStudio | Provider::Ollama | Provider::Compat => {
            Box::new(Client::new(Compat::new(provider), transport, model))
        }
    }
}
