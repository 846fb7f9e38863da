//! Reads runs, and passes messages and commands on to them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use protocol::{BlobId, Message, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Body, Parameters, Shared};
use crate::courier::Receipt;
use crate::errand::{Errand, MAX_UPLOAD_BYTES, MOST_FILES, Order, Task, Upload, too_large};
use crate::failure::{Failure, Result};
use crate::runs::{Filter, Listing, screenshot};
use crate::state::{App, lock};

/// No SVG, which can hold scripts.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Deserialize, JsonSchema)]
pub struct Said {
    text: String,
    /// At most 8, of 16 MiB together.
    #[serde(default)]
    files: Vec<Upload>,
    /// The `seq` that the run had when it was read. If it has asked or been told anything since, the answer is 409.
    seen: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Commanded {
    #[serde(flatten)]
    order: Order,
    /// The `seq` that the run had when it was read. If it has asked or been told anything since, the answer is 409.
    seen: Option<u64>,
}

/// The ledger or the run's inbox has it. The work that follows goes on in the background.
#[derive(Serialize, JsonSchema)]
pub struct Taken {
    /// The run that it went to, or started.
    run: Option<String>,
    /// What a command that has ended printed, as with `--json`.
    output: Vec<Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    runs: Vec<Listing>,
    has_more: bool,
}

impl Said {
    fn into_task(self) -> Result<Task> {
        let bytes: usize = self.files.iter().map(|it| it.base64.trim_end_matches('=').len() * 3 / 4).sum();
        if self.files.len() > MOST_FILES || bytes > MAX_UPLOAD_BYTES {
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, too_large()));
        }
        Ok(Task::Say { text: self.text, files: self.files })
    }
}

fn taken(Receipt { run, lines }: Receipt) -> Json<Taken> {
    Json(Taken { run: run.map(|it| it.to_string()), output: lines })
}

pub async fn begin(State(app): Shared, Path(id): Path<String>, body: Body<Said>) -> Result<Json<Taken>> {
    let task = body?.0.into_task()?;
    let repository = app.read(move |app| app.repository(&id)).await?.path;
    Ok(taken(app.send(Errand { repository, run: None, task }).await?))
}

pub async fn say(State(app): Shared, Path(name): Path<String>, body: Body<Said>) -> Result<Json<Taken>> {
    let Json(said) = body?;
    pass_on(app, name, said.seen, said.into_task()?).await
}

pub async fn command(State(app): Shared, Path(name): Path<String>, body: Body<Commanded>) -> Result<Json<Taken>> {
    let Json(Commanded { order, seen }) = body?;
    pass_on(app, name, seen, Task::Order(order)).await
}

async fn pass_on(app: Arc<App>, name: String, seen: Option<u64>, task: Task) -> Result<Json<Taken>> {
    // A task of its own, so that a tab that is closed meanwhile does not give up the run's turn early.
    let work = tokio::spawn(async move {
        let (engine, id) = app.read(move |app| app.find(&name)).await?;
        let turn = Arc::clone(lock(&app.turns).entry(id.clone()).or_default());
        let _held = turn.lock().await;
        let run = Some(id.clone());
        let checked = id.clone();
        app.read(move |app| app.refuse_if_moved_on(&checked, seen)).await?;
        let is_hand_in = matches!(task, Task::Order(Order::HandIn { .. }));
        let errand = Errand { repository: engine.root().to_owned(), run, task };
        let receipt = if is_hand_in { app.hand_in(&id, errand).await? } else { app.send(errand).await? };
        Ok(taken(receipt))
    });
    work.await.map_err(Problem::fault)?
}

pub async fn list(State(app): Shared, filter: Parameters<Filter>) -> Result<Json<Page>> {
    let Query(filter) = filter?;
    let (runs, has_more) = app.read(move |app| app.history(&filter)).await?;
    Ok(Json(Page { runs, has_more }))
}

pub async fn status(State(app): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    let read = move |app: &App| {
        let (engine, id) = app.find(&name)?;
        let seq = engine.last_seq(&id)?;
        let mut json =
            serde_json::json!(engine::RunSummary::new(&app::runs::full_view(&engine, &id)?, engine::SummaryKind::Run));
        json["seq"] = seq.into();
        Ok(Json(json))
    };
    app.read(read).await
}

pub async fn diff(State(app): Shared, Path(name): Path<String>) -> Result<String> {
    let read = move |app: &App| {
        let (engine, id) = app.find(&name)?;
        Ok(app::runs::diff(&engine, &engine.view(&id)?.run)?)
    };
    app.read(read).await
}

pub async fn spec(State(app): Shared, Path(name): Path<String>) -> Result<String> {
    let read = move |app: &App| {
        let (engine, id) = app.find(&name)?;
        engine.view(&id)?.run.preparation.spec.ok_or_else(|| Failure::missing("spec of a run", &name))
    };
    app.read(read).await
}

pub async fn attachment(State(app): Shared, Path((name, blob)): Path<(String, String)>) -> Result<Response> {
    let read = move |app: &App| {
        let (engine, id) = app.find(&name)?;
        let missing = || Failure::missing("attachment", &blob);
        let attachments = engine.view(&id)?.run.attachments;
        let is_shown = app.story(&id)?.iter().any(|it| screenshot(&it.event) == Some(&blob));
        if !is_shown && attachments.iter().all(|it| it.content.as_str() != blob) {
            return Err(missing());
        }
        match serde_json::from_slice(&app.ledger().blob(&BlobId::new(&blob))?).map_err(Problem::fault)? {
            Message::User { text } => Ok(text.into_response()),
            Message::Image { media_type, base64 } if PICTURES.contains(&media_type.as_str()) => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(base64).map_err(Problem::fault)?;
                Ok(([(CONTENT_TYPE, media_type)], bytes).into_response())
            }
            _ => Err(missing()),
        }
    };
    app.read(read).await
}
