//! The embedding trait, over a model that is fetched and loaded when it is first asked.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use model::{Embed, ModelError, Notices};
use protocol::Environment;
use tokio::sync::OnceCell;

use crate::encoder::Encoder;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::Store;

pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub struct Embedder {
    name: String,
    store: Store,
    encoder: OnceCell<Arc<Encoder>>,
}

impl Embedder {
    /// Does no I/O and starts no thread: weights are fetched and loaded at the first `embed`.
    ///
    /// `name` is a Hugging Face repository (`OWNER/REPO`) or a local folder, with a BERT model in safetensors.
    /// `cache` is devagent's own folder of models.
    pub fn new(name: &str, cache: PathBuf, env: &Environment) -> Self {
        Self { name: name.to_owned(), store: Store::new(cache, env), encoder: OnceCell::new() }
    }

    async fn load(&self, notices: Notices<'_>) -> Result<Arc<Encoder>> {
        let folder = self.store.obtain_encoder(&self.name, notices).await?;
        Job::run(notices, move |job| Encoder::load(&folder, job).map(Arc::new)).await
    }

    async fn encode(&self, texts: Vec<String>, notices: Notices<'_>) -> Result<Vec<Vec<f32>>> {
        let encoder = Arc::clone(self.encoder.get_or_try_init(|| self.load(notices)).await?);
        Job::run(notices, move |job| encoder.encode(&texts, job)).await
    }
}

#[async_trait]
impl Embed for Embedder {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String], notices: Notices<'_>) -> Result<Vec<Vec<f32>>, ModelError> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        self.encode(texts.to_vec(), notices).await.map_err(|error| {
            let error = match error {
                // Its usual remedy names chat models.
                Error::Unsupported(_) => Error::unavailable(
                    error.to_string(),
                    "Choose a BERT sentence-transformers model, or serve this one with LM Studio or Ollama.",
                ),
                other => other,
            };
            error.report(&self.name, self.store.encoder_location(&self.name).display())
        })
    }
}
