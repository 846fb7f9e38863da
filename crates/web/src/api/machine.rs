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
use crate::machine::preview;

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

pub async fn start(State(server): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    // The work has a task of its own, so that a tab that is closed meanwhile leaves no machine half started.
    let started = tokio::spawn(async move {
        let (engine, id) = server.read(move |server| server.runs.find(&name)).await?;
        Ok(server.machines.open(engine.root().to_owned(), &id).await?)
    });
    started.await.map_err(protocol::Problem::fault)?.map(|()| Json(json!({"open": true})))
}

pub async fn stop(State(server): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    server.machines.close(&RunId::new(name)).await?;
    Ok(Json(json!({"open": false})))
}

pub async fn discard(State(server): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    let (engine, id) = server.read(move |server| server.runs.find(&name)).await?;
    server.machines.close(&id).await?;
    server.read(move |_| Ok(engine::Edits::discard(&engine, &id)?)).await?;
    server.live.refresh_pages();
    Ok(Json(json!({"open": false})))
}

pub async fn type_in(State(server): Shared, Path(name): Path<String>, body: Body<Typed>) -> Result<Json<Value>> {
    let Json(Typed { keys, size }) = body?;
    let sandbox = server.machines.get(&RunId::new(name))?;
    if let Some((columns, rows)) = size {
        sandbox.resize(columns, rows).await?;
    }
    if !keys.is_empty() {
        sandbox.type_in(keys.as_bytes()).await?;
    }
    Ok(Json(json!({})))
}

pub async fn screen(State(server): Shared, Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let screen = server.machines.get(&RunId::new(name))?.terminal.screen.subscribe();
    let place = headers.get("last-event-id").and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
    let chunks = stream::unfold((screen, place), |(mut screen, place)| async move {
        let (text, end) = {
            let seen = screen.wait_for(|screen| screen.end() > place).await.ok()?;
            (base64::prelude::BASE64_STANDARD.encode(seen.after(place)), seen.end())
        };
        Some((Ok::<_, Infallible>(Event::default().id(end.to_string()).data(text)), (screen, end)))
    });
    Ok(Sse::new(chunks).keep_alive(KeepAlive::default()).into_response())
}

pub async fn preview(State(server): Shared, Path(name): Path<String>, body: Body<Port>) -> Result<Json<Value>> {
    let Json(Port { port }) = body?;
    let url = preview::open(&server.machines.get(&RunId::new(name))?, port.get()).await?;
    server.live.refresh_pages();
    Ok(Json(json!({"url": url})))
}
