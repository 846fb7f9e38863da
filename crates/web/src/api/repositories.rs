//! Lists repositories, adds them, and groups them.

use axum::Json;
use axum::extract::{Path, State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Body, Shared};
use crate::failure::Result;
use crate::repositories::Repository;

#[derive(Deserialize, JsonSchema)]
pub struct Addition {
    /// A full path, or an address to clone.
    source: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Membership {
    /// With none, the repository is in no organisation.
    organisation: Option<String>,
}

pub async fn list(State(server): Shared) -> Result<Json<Vec<Repository>>> {
    server.read(|server| server.repositories.list()).await.map(Json)
}

pub async fn add(State(server): Shared, body: Body<Addition>) -> Result<Json<Repository>> {
    let Json(Addition { source }) = body?;
    let repository = server.read(move |server| server.repositories.add(&source)).await?;
    server.repositories.explore(repository.path.clone(), server.children.clone());
    server.live.refresh_pages();
    Ok(Json(repository))
}

pub async fn assign(State(server): Shared, Path(id): Path<String>, body: Body<Membership>) -> Result<Json<Repository>> {
    let Json(Membership { organisation }) = body?;
    server.read(move |server| server.repositories.assign(&id, organisation.as_deref())).await.map(Json)
}
