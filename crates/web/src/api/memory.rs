//! Searches and changes memory. An errand does it, since a search loads the embedding model.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Parameters, Shared};
use crate::errand::{Errand, Reach, Task};
use crate::failure::Result;
use crate::state::App;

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
    scope: Reach,
}

#[derive(Deserialize, JsonSchema)]
pub struct Correction {
    text: String,
}

async fn ask(app: &Arc<App>, repository: String, task: Task) -> Result<Vec<Value>> {
    let repository = app.read(move |app| app.repository(&repository)).await?.path;
    Ok(app.send(Errand { repository, run: None, task }).await?.lines)
}

async fn change(app: &Arc<App>, repository: String, task: Task) -> Result<Json<Value>> {
    Ok(Json(ask(app, repository, task).await?.pop().unwrap_or_default()))
}

pub async fn recall(app: &Arc<App>, repository: String, words: String) -> Result<Vec<Value>> {
    ask(app, repository, Task::Recall { words }).await
}

pub async fn list(State(app): Shared, Path(id): Path<String>, search: Parameters<Search>) -> Result<Json<Vec<Value>>> {
    let Query(Search { q }) = search?;
    recall(&app, id, q).await.map(Json)
}

pub async fn add(State(app): Shared, Path(id): Path<String>, body: Body<Note>) -> Result<Json<Value>> {
    let Json(Note { text, scope }) = body?;
    change(&app, id, Task::Remember { text, reach: scope }).await
}

pub async fn correct(
    State(app): Shared,
    Path((repository, id)): Path<(String, String)>,
    body: Body<Correction>,
) -> Result<Json<Value>> {
    let Json(Correction { text }) = body?;
    change(&app, repository, Task::Correct { id, text }).await
}

pub async fn forget(State(app): Shared, Path((repository, id)): Path<(String, String)>) -> Result<Json<Value>> {
    change(&app, repository, Task::Forget { id }).await
}
