//! A run's machine: starting and stopping it, its terminal and its previews.

use std::convert::Infallible;
use std::num::NonZeroU16;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use base64::Engine as _;
use futures_util::stream;
use protocol::RunId;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Body, Shared};
use crate::failure::Result;

#[derive(Deserialize, JsonSchema)]
pub struct Typed {
    #[serde(default)]
    keys: String,
    /// Columns and rows.
    size: Option<(u16, u16)>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Port {
    /// In the machine.
    port: NonZeroU16,
}

pub async fn start(State(app): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    // A task of its own, so that a tab that is closed meanwhile leaves no machine half started.
    let started = tokio::spawn(async move { app.open_machine(name).await });
    started.await.map_err(protocol::Problem::fault)?.map(|()| Json(json!({"open": true})))
}

pub async fn stop(State(app): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    app.close_machine(&RunId::new(name)).await?;
    Ok(Json(json!({"open": false})))
}

pub async fn discard(State(app): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    let (engine, id) = app.read(move |app| app.find(&name)).await?;
    app.close_machine(&id).await?;
    app.read(move |_| Ok(engine.discard_edits(&id)?)).await?;
    app.changes.send_replace(());
    Ok(Json(json!({"open": false})))
}

pub async fn type_in(State(app): Shared, Path(name): Path<String>, body: Body<Typed>) -> Result<Json<Value>> {
    let Json(Typed { keys, size }) = body?;
    let seat = app.seat(&RunId::new(name))?;
    if let Some((columns, rows)) = size {
        seat.resize(columns, rows).await?;
    }
    if !keys.is_empty() {
        seat.type_in(keys.as_bytes()).await?;
    }
    Ok(Json(json!({})))
}

pub async fn screen(State(app): Shared, Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let screen = app.seat(&RunId::new(name))?.terminal.screen.subscribe();
    let place = headers.get("last-event-id").and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(0);
    let chunks = stream::unfold((screen, place), |(mut screen, place)| async move {
        let (text, end) = {
            let seen = screen.wait_for(|it| it.end() > place).await.ok()?;
            (base64::prelude::BASE64_STANDARD.encode(seen.after(place)), seen.end())
        };
        Some((Ok::<_, Infallible>(Event::default().id(end.to_string()).data(text)), (screen, end)))
    });
    Ok(Sse::new(chunks).keep_alive(KeepAlive::default()).into_response())
}

pub async fn preview(State(app): Shared, Path(name): Path<String>, body: Body<Port>) -> Result<Json<Value>> {
    let Json(Port { port }) = body?;
    let url = app.seat(&RunId::new(name))?.preview(port.get()).await?;
    app.changes.send_replace(());
    Ok(Json(json!({"url": url})))
}
