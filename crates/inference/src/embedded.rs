//! The chat trait, over a model that is fetched and loaded when it is first asked.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use model::{Chat, Completion, ModelError, Notices, Profile, Request};
use protocol::Environment;
use tokio::sync::Mutex;

use crate::error::Result;
use crate::job::Job;
use crate::session::{Session, Turn};
use crate::store::Store;

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

pub struct Embedded {
    name: String,
    store: Store,
    /// Replies take turns, since one already uses every core.
    session: Arc<Mutex<Option<Session>>>,
    context: OnceLock<u64>,
}

impl Embedded {
    /// Does no I/O and starts no thread: weights are fetched and loaded at the first reply.
    ///
    /// `name` is a Hugging Face repository (`OWNER/REPO`, and for GGUF also `OWNER/REPO:QUANT` or
    /// `OWNER/REPO/FILE.gguf`), or a local folder or GGUF file. `cache` is devagent's own folder of models.
    pub fn new(name: &str, cache: PathBuf, env: &Environment) -> Self {
        Self { name: name.to_owned(), store: Store::new(cache, env), session: Arc::default(), context: OnceLock::new() }
    }

    async fn complete(&self, turn: Turn, notices: Notices<'_>) -> Result<Completion> {
        let mut slot = Arc::clone(&self.session).lock_owned().await;
        if slot.is_none() {
            let file = self.store.obtain(&self.name, notices).await?;
            let what = format!("loading {}", self.name);
            let load = move |job: &Job| job.announce(what).and_then(|()| Session::load(&file, job));
            let session = slot.insert(Job::run(notices, load).await?);
            self.context.get_or_init(|| session.context() as u64);
        }
        Job::run(notices, move |job| slot.as_mut().expect("it was loaded above").reply(turn, job)).await
    }
}

#[async_trait]
impl Chat for Embedded {
    async fn profile(&self) -> Profile {
        Profile { tools: Some(false), prefill: true, context: self.context.get().copied(), how_to_enlarge: None }
    }

    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError> {
        if !request.tools.is_empty() {
            return Err(ModelError::NoTools(format!("{} is embedded, and only writes text", self.name)));
        }
        let completion = self.complete(Turn::new(request), notices).await;
        completion.map_err(|error| error.report(&self.name, self.store.location(&self.name).display()))
    }
}
