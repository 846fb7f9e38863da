//! A builder's browser, which its run's driver holds. Nothing that passes through here is stored.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use chromium::window::{Gesture, Window};
use protocol::Problem;
use serde_json::{Value, json};

use super::{Body, Shared};
use crate::failure::Result;
use crate::state::ServerState;

fn window(server: &ServerState, run: &str) -> Result<Window, Problem> {
    let closed = || Problem::refused("the run has no browser open").with_remedy("It ends with the builder's sprint.");
    Window::all(server.store.home()).into_iter().find(|window| window.status.run == run).ok_or_else(closed)
}

pub async fn screen(State(server): Shared, Path(run): Path<String>) -> Result<Response> {
    let window = server.read(move |server| Ok(window(server, &run)?)).await?;
    let frame = window.look().await.map_err(Problem::refused)?;
    let jpeg = base64::prelude::BASE64_STANDARD.decode(frame.base64).map_err(Problem::fault)?;
    let address: String = frame.address.chars().filter(char::is_ascii_graphic).take(2000).collect();
    let headers = [(CONTENT_TYPE, "image/jpeg".into()), (HeaderName::from_static("x-address"), address)];
    Ok((headers, jpeg).into_response())
}

pub async fn act(State(server): Shared, Path(run): Path<String>, body: Body<Gesture>) -> Result<Json<Value>> {
    let Json(gesture) = body?;
    let changes_hands = matches!(gesture, Gesture::TakeOver | Gesture::HandBack);
    server.read(move |server| Ok(window(server, &run)?)).await?.act(gesture).await.map_err(Problem::refused)?;
    if changes_hands {
        server.live.refresh_pages();
    }
    Ok(Json(json!({})))
}
