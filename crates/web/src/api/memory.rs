//! Searches and changes memory. A child process does it, since a search loads the embedding model.

use std::sync::Arc;

use app::{MemoryRequest, MemoryScope, Request};
use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Parameters, Shared};
use crate::child::Call;
use crate::failure::Result;
use crate::state::ServerState;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Search {
    /// With none, the newest 200 entries are listed.
    pub q: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Note {
    text: String,
    #[serde(default)]
    scope: MemoryScope,
}

#[derive(Deserialize, JsonSchema)]
pub struct Correction {
    text: String,
}

async fn ask(server: &Arc<ServerState>, repository: String, request: MemoryRequest) -> Result<Vec<Value>> {
    let repository = server.read(move |server| server.repositories.get(&repository)).await?.path;
    Ok(server.children.send(Call { repository, run: None, request: Request::Memory(request) }).await?.lines)
}

async fn change(server: &Arc<ServerState>, repository: String, request: MemoryRequest) -> Result<Json<Value>> {
    Ok(Json(ask(server, repository, request).await?.pop().unwrap_or_default()))
}

pub async fn recall(server: &Arc<ServerState>, repository: String, words: String) -> Result<Vec<Value>> {
    let request = if words.trim().is_empty() {
        MemoryRequest::List { limit: 200 }
    } else {
        MemoryRequest::Search { query: words, limit: 30 }
    };
    ask(server, repository, request).await
}

pub async fn list(
    State(server): Shared,
    Path(id): Path<String>,
    search: Parameters<Search>,
) -> Result<Json<Vec<Value>>> {
    let Query(Search { q }) = search?;
    recall(&server, id, q).await.map(Json)
}

pub async fn add(State(server): Shared, Path(id): Path<String>, body: Body<Note>) -> Result<Json<Value>> {
    let Json(Note { text, scope }) = body?;
    change(&server, id, MemoryRequest::Add { text, scope }).await
}

pub async fn correct(
    State(server): Shared,
    Path((repository, id)): Path<(String, String)>,
    body: Body<Correction>,
) -> Result<Json<Value>> {
    let Json(Correction { text }) = body?;
    change(&server, repository, MemoryRequest::Correct { id, text }).await
}

pub async fn forget(State(server): Shared, Path((repository, id)): Path<(String, String)>) -> Result<Json<Value>> {
    change(&server, repository, MemoryRequest::Forget { id }).await
}
