//! The interface of every embedding model.

use async_trait::async_trait;
use protocol::Usd;

use crate::{ModelError, Notices};

#[async_trait]
pub trait Embed: Send + Sync {
    /// Vectors are comparable only if they were made under the same name.
    fn name(&self) -> &str;

    /// The most that embedding these texts can cost, with every retry.
    fn most_cost(&self, _texts: &[String]) -> Usd {
        Usd::default()
    }

    /// One vector for each text, in order, all of one length. Dropping the future stops the work.
    async fn embed(&self, texts: &[String], notices: Notices<'_>) -> Result<Vec<Vec<f32>>, ModelError>;
}
