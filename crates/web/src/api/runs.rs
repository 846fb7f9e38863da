//! Reads runs, and passes messages and commands on to them.

use std::sync::Arc;

use app::{Request, RunCommand, Upload};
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
use crate::child::{Call, Reply};
use crate::failure::{Failure, Result};
use crate::runs::{Filter, Listing, screenshot};
use crate::state::ServerState;
use crate::uploads;

/// The types of picture that are served. SVG is not among them, since it can hold scripts.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Said")]
pub struct MessageBody {
    text: String,
    /// At most 8, of 16 MiB together.
    #[serde(default)]
    files: Vec<Upload>,
    /// The `seq` that the run had when it was read. If it has asked or been told anything since, the answer is 409.
    seen: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Commanded")]
pub struct CommandBody {
    #[serde(flatten)]
    command: RunCommand,
    /// The `seq` that the run had when it was read. If it has asked or been told anything since, the answer is 409.
    seen: Option<u64>,
}

/// The ledger or the run's inbox has it. The work that follows goes on in the background.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Taken")]
pub struct Accepted {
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

impl MessageBody {
    fn into_request(self) -> Result<Request> {
        if !uploads::fit(&self.files) {
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, uploads::too_large()));
        }
        Ok(Request::Say { text: self.text, files: self.files })
    }
}

fn accepted(Reply { run, lines }: Reply) -> Json<Accepted> {
    Json(Accepted { run: run.map(|run| run.to_string()), output: lines })
}

pub async fn begin(State(server): Shared, Path(id): Path<String>, body: Body<MessageBody>) -> Result<Json<Accepted>> {
    let request = body?.0.into_request()?;
    let repository = server.read(move |server| server.repositories.get(&id)).await?.path;
    Ok(accepted(server.children.send(Call { repository, run: None, request }).await?))
}

pub async fn say(State(server): Shared, Path(name): Path<String>, body: Body<MessageBody>) -> Result<Json<Accepted>> {
    let Json(message) = body?;
    pass_on(server, name, message.seen, message.into_request()?).await
}

pub async fn command(
    State(server): Shared,
    Path(name): Path<String>,
    body: Body<CommandBody>,
) -> Result<Json<Accepted>> {
    let Json(CommandBody { command, seen }) = body?;
    pass_on(server, name, seen, Request::Command(command)).await
}

async fn pass_on(
    server: Arc<ServerState>,
    name: String,
    seen: Option<u64>,
    request: Request,
) -> Result<Json<Accepted>> {
    // The work has a task of its own, so that a tab that is closed meanwhile does not release the run's lock early.
    let work = tokio::spawn(async move {
        let (engine, id) = server.read(move |server| server.runs.find(&name)).await?;
        let _lock = server.lock_commands(&id).await;
        let checked = id.clone();
        server.read(move |server| server.runs.refuse_if_moved_on(&checked, seen)).await?;
        let is_hand_in = matches!(request, Request::Command(RunCommand::HandIn { .. }));
        let call = Call { repository: engine.root().to_owned(), run: Some(id.clone()), request };
        let reply = if is_hand_in {
            server.machines.hand_in(&id, &server.children, call).await?
        } else {
            server.children.send(call).await?
        };
        Ok(accepted(reply))
    });
    work.await.map_err(Problem::fault)?
}

pub async fn list(State(server): Shared, filter: Parameters<Filter>) -> Result<Json<Page>> {
    let Query(filter) = filter?;
    let (runs, has_more) = server.read(move |server| server.runs.history(&filter)).await?;
    Ok(Json(Page { runs, has_more }))
}

pub async fn status(State(server): Shared, Path(name): Path<String>) -> Result<Json<Value>> {
    let read = move |server: &ServerState| {
        let (engine, id) = server.runs.find(&name)?;
        let seq = engine.last_seq(&id)?;
        let mut json =
            serde_json::json!(engine::RunSummary::new(&app::runs::full_view(&engine, &id)?, engine::SummaryKind::Run));
        json["seq"] = seq.into();
        Ok(Json(json))
    };
    server.read(read).await
}

pub async fn diff(State(server): Shared, Path(name): Path<String>) -> Result<String> {
    let read = move |server: &ServerState| {
        let (engine, id) = server.runs.find(&name)?;
        Ok(app::runs::diff(&engine, &engine.view(&id)?.run)?)
    };
    server.read(read).await
}

pub async fn spec(State(server): Shared, Path(name): Path<String>) -> Result<String> {
    let read = move |server: &ServerState| {
        let (engine, id) = server.runs.find(&name)?;
        engine.view(&id)?.run.preparation.spec.ok_or_else(|| Failure::missing("spec of a run", &name))
    };
    server.read(read).await
}

pub async fn attachment(State(server): Shared, Path((name, blob)): Path<(String, String)>) -> Result<Response> {
    let read = move |server: &ServerState| {
        let (engine, id) = server.runs.find(&name)?;
        let missing = || Failure::missing("attachment", &blob);
        let attachments = engine.view(&id)?.run.attachments;
        let is_shown = server.runs.milestones(&id)?.iter().any(|record| screenshot(&record.event) == Some(&blob));
        if !is_shown && attachments.iter().all(|attachment| attachment.content.as_str() != blob) {
            return Err(missing());
        }
        match serde_json::from_slice(&server.store.ledger().blob(&BlobId::new(&blob))?).map_err(Problem::fault)? {
            Message::User { text } => Ok(text.into_response()),
            Message::Image { media_type, base64 } if PICTURES.contains(&media_type.as_str()) => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(base64).map_err(Problem::fault)?;
                Ok(([(CONTENT_TYPE, media_type)], bytes).into_response())
            }
            _ => Err(missing()),
        }
    };
    server.read(read).await
}
