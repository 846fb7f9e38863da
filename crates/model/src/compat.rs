//! A client for any server that speaks Chat Completions.

mod calls;
mod decode;
mod encode;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::decode::{Draft, Step};
use self::encode::Dialect;
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::transport::Transport;
use crate::{Chat, Completion, ModelError, Notices, Patience, Profile, Request};

const ROUTE: &str = "/chat/completions";
/// Once a reply is whole only its usage is due, and that can be estimated.
const USAGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Compat {
    transport: Transport,
    model: String,
    dialect: Mutex<Dialect>,
    profile: OnceCell<Profile>,
}

impl Compat {
    /// It does no I/O. The URL may end in a slash, or in `/chat/completions`.
    pub fn new(base_url: &str, model: &str, key: Option<String>) -> Result<Self, ModelError> {
        Ok(Self {
            transport: Transport::new(Endpoint::new(base_url, ROUTE, key)?),
            model: model.to_owned(),
            dialect: Mutex::default(),
            profile: OnceCell::new(),
        })
    }

    pub fn with_patience(mut self, patience: Patience) -> Self {
        self.transport.patience = patience;
        self
    }

    /// Asks again at once, and at no cost in retries, each time that the server refuses a field we can do without.
    async fn negotiate(&self, request: &Request<'_>) -> Result<Completion, Failure> {
        loop {
            let dialect = self.dialect().clone();
            let failure = match self.exchange(request, dialect.body(&self.model, request)).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => failure,
            };
            let Some(field) = dialect.dispensable(request).find(|field| failure.refuses(field)) else {
                return Err(failure);
            };
            self.dialect().avoid(field);
        }
    }

    async fn exchange(&self, request: &Request<'_>, body: String) -> Result<Completion, Failure> {
        let mut draft = Draft::new(request, body.len());
        let mut events = self.transport.post(ROUTE, body).await?;
        let idle = self.transport.patience.idle;
        loop {
            let event = if draft.is_whole() {
                events.next(idle.min(USAGE_TIMEOUT)).await.unwrap_or(None)
            } else {
                events.next(idle).await?
            };
            match event.map(|event| draft.add(event)).transpose()? {
                Some(Step::More) => {}
                Some(Step::Done) => {
                    events.release().await;
                    return draft.finish();
                }
                Some(Step::HangUp) | None => return draft.finish(),
            }
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Chat for Compat {
    async fn profile(&self) -> Profile {
        let probe = async || {
            let props = self.transport.probe(self.transport.endpoint.root_url("/props")).await;
            props.as_ref().and_then(llama_cpp_profile).unwrap_or_default()
        };
        *self.profile.get_or_init(probe).await
    }

    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError> {
        self.transport.patience.retry(&self.transport.endpoint, notices, || self.negotiate(request)).await
    }
}

fn llama_cpp_profile(props: &Value) -> Option<Profile> {
    let (settings, template) = (&props["default_generation_settings"], &props["chat_template_caps"]);
    // The template must both show the tools to the model and write its calls back into the history.
    let tools = ["supports_tools", "supports_tool_calls"].into_iter().filter_map(|ability| template[ability].as_bool());
    (settings.is_object() || template.is_object()).then(|| Profile {
        tools: tools.reduce(|shown, written| shown && written),
        prefill: true,
        context: settings["n_ctx"].as_u64().filter(|&tokens| tokens > 0),
    })
}
