//! Asks the embedder for vectors, keeps the store's vectors up to date, and compares them.

use std::time::{Duration, Instant};

use model::{Embed, ModelError, Notice, Notices};

use crate::Prepay;
use crate::error::MemoryError;
use crate::store::{Filter, Model, Store};
use crate::vector::Vector;

/// How much of a text is embedded. That fits a server that takes 512 tokens, and is more than the default model reads.
const EMBEDDED_BYTES: usize = 1200;
const MAX_DIMENSIONS: usize = 8192;
const BATCH: usize = 16;
/// One recall embeds at most this many entries, and starts no batch after this long.
const BACKLOG: usize = 512;
const BACKLOG_TIME: Duration = Duration::from_secs(3);
/// A model that gives unrelated texts more than this cannot tell them apart.
const MAX_BASELINE: f32 = 0.98;

/// Models differ in how alike they find unrelated texts, from 0 to 0.8. These texts measure that baseline.
const UNRELATED: [&str; 6] = [
    "The login form loses its focus ring in dark mode.",
    "Compress rotated log files once a week.",
    "A null pointer crashes the audio decoder on short clips.",
    "Invoices round the tax for each line.",
    "Pin the compiler version in the release workflow.",
    "The map draws hiking trails beneath rivers.",
];

/// A query's vector, with the model that made it.
pub struct QueryVector<'a> {
    pub model: Model<'a>,
    pub vector: Vector,
    baseline: f32,
}

impl QueryVector<'_> {
    /// About 0 for unrelated texts and 1 for the same, whatever the model.
    pub fn similarity(&self, a: &Vector, b: &Vector) -> f32 {
        (a.cosine(b) - self.baseline) / (1.0 - self.baseline)
    }

    pub fn cosine_for(&self, similarity: f32) -> f32 {
        self.baseline + similarity * (1.0 - self.baseline)
    }
}

/// Why some vectors could not be made.
pub enum VectorError {
    /// The embedder failed, so the recall goes on by keyword.
    Embedder(String),
    /// The store failed, which ends the recall.
    Store(MemoryError),
}

impl From<MemoryError> for VectorError {
    fn from(error: MemoryError) -> Self {
        Self::Store(error)
    }
}

/// Whether every entry in scope has a vector.
#[derive(PartialEq, Eq)]
pub enum Backlog {
    Cleared,
    Remains,
}

pub struct Vectoriser<'a> {
    pub embedder: &'a dyn Embed,
    pub store: &'a dyn Store,
    pub notices: Notices<'a>,
    pub prepay: Prepay<'a>,
}

impl<'a> Vectoriser<'a> {
    pub async fn vectorise(&self, text: &str) -> Result<QueryVector<'a>, VectorError> {
        let vector = self.embed_query(text).await.map_err(VectorError::Embedder)?;
        // A server may put another model behind the same name, which its dimensions often betray.
        let model = Model { name: self.embedder.name(), dimensions: vector.0.len() };
        let baseline = match self.store.baseline(model).await? {
            Some(known) => known,
            None => {
                let measured = self.measure_baseline(model).await.map_err(VectorError::Embedder)?;
                self.store.register_model(model, measured).await?;
                measured
            }
        };
        Ok(QueryVector { model, vector, baseline })
    }

    /// Embeds the newest entries that have no vector from this model. Each batch is stored at once.
    pub async fn catch_up(&self, model: Model<'_>, filter: &Filter) -> Result<Backlog, VectorError> {
        let started = Instant::now();
        let pending = self.store.unembedded(filter, model, BACKLOG + 1).await?;
        if pending.len() > BATCH {
            (self.notices)(Notice::Preparing { what: format!("embedding memories with {}", model.name) });
        }
        for (number, batch) in pending.chunks(BATCH).enumerate() {
            if number * BATCH >= BACKLOG || started.elapsed() > BACKLOG_TIME {
                return Ok(Backlog::Remains);
            }
            let texts = batch.iter().map(|stored| stored.entry.text.as_str());
            let vectors = self.embed(texts, Some(model.dimensions)).await.map_err(VectorError::Embedder)?;
            self.store.put_vectors(model, batch, &vectors).await?;
        }
        Ok(Backlog::Cleared)
    }

    /// Embeds a query as the point halfway between the whole text and what follows its first line. A step's goal comes
    /// first, and by itself draws the vector to other work on that feature, whatever went wrong there.
    async fn embed_query(&self, text: &str) -> Result<Vector, String> {
        let body =
            text.trim().split_once('\n').map(|(_, body)| body).filter(|body| body.contains(char::is_alphanumeric));
        let mut vectors = self.embed([text].into_iter().chain(body), None).await?;
        let whole = vectors.swap_remove(0);
        Ok(vectors.first().and_then(|body| whole.halfway_to(body)).unwrap_or(whole))
    }

    #[expect(clippy::cast_precision_loss, reason = "there are few pairs")]
    async fn measure_baseline(&self, model: Model<'_>) -> Result<f32, String> {
        let vectors = self.embed(UNRELATED, Some(model.dimensions)).await?;
        let pairs = vectors.iter().enumerate().flat_map(|(at, a)| vectors[..at].iter().map(|b| a.cosine(b)));
        let cosines: Vec<_> = pairs.collect();
        let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
        if mean > MAX_BASELINE {
            return Err(format!("{} gives unrelated texts the same vector", model.name));
        }
        Ok(mean.max(0.0))
    }

    async fn embed(
        &self,
        texts: impl IntoIterator<Item = &str>,
        dimensions: Option<usize>,
    ) -> Result<Vec<Vector>, String> {
        let start = |text: &str| text[..text.floor_char_boundary(EMBEDDED_BYTES)].to_owned();
        let texts: Vec<_> = texts.into_iter().map(str::trim).map(start).collect();
        let cost = self.embedder.most_cost(&texts);
        if cost.0 > 0 && !(self.prepay)(cost) {
            return Err("the embeddings could cost more than is left of the budget".to_owned());
        }
        let vectors = self.embedder.embed(&texts, self.notices).await.map_err(|error| match error {
            ModelError::Failed { cause, remedy } => format!("{cause} ({remedy})"),
            other => other.to_string(),
        })?;
        let fits = |vector: &Vec<f32>| {
            vector.len() <= MAX_DIMENSIONS && dimensions.is_none_or(|wanted| wanted == vector.len())
        };
        let vectors: Option<Vec<_>> =
            vectors.into_iter().map(|vector| Some(vector).filter(fits).and_then(Vector::new)).collect();
        vectors.filter(|vectors| vectors.len() == texts.len()).ok_or_else(|| {
            format!("{} gave vectors that are missing, zero, not finite or of the wrong length", self.embedder.name())
        })
    }
}
