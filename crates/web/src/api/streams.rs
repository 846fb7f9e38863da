//! Server-sent events. Any process may write to the ledger, so it is polled, but only while somebody listens.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use protocol::Record;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Parameters, Shared};
use crate::failure::Result;

const POLL: Duration = Duration::from_millis(15);
/// A driver that is killed changes nothing that could be watched.
const HEARTBEAT: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Start {
    /// The `seq` of the last event that is not wanted.
    after: u64,
}

pub async fn changes(State(app): Shared) -> Response {
    let changes = stream::unfold((app.changes.subscribe(), None, app), |(mut touched, known, app)| async move {
        let began = Instant::now();
        loop {
            let version = app.pulse().version().ok();
            let is_new = version != known || began.elapsed() > HEARTBEAT;
            if is_new || tokio::time::timeout(POLL, touched.changed()).await.is_ok() {
                let event = Event::default().data("changed").retry(Duration::from_millis(500));
                return Some((Ok::<_, Infallible>(event), (touched, version, app)));
            }
        }
    });
    Sse::new(changes).into_response()
}

pub async fn events(
    State(app): Shared,
    Path(name): Path<String>,
    headers: HeaderMap,
    start: Parameters<Start>,
) -> Result<Response> {
    let Query(Start { after }) = start?;
    let after = headers.get("last-event-id").and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(after);
    let (_, id) = app.read(move |app| app.find(&name)).await?;
    let pages = stream::unfold(after, move |seq| {
        let app = Arc::clone(&app);
        let id = id.clone();
        async move {
            while app.pulse().last_seq(&id).ok()? <= seq {
                tokio::time::sleep(POLL).await;
            }
            let records = app.read(move |app| Ok(app.ledger().events_after(&id, seq)?)).await.ok()?;
            let last = records.last()?.seq;
            Some((stream::iter(records), last))
        }
    });
    let event = |record: Record| Event::default().id(record.seq.to_string()).json_data(record);
    Ok(Sse::new(pages.flatten().map(event)).keep_alive(KeepAlive::default()).into_response())
}
