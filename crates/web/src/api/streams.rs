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
/// Pages are refreshed this often anyway, since a driver that is killed changes nothing that could be watched.
const HEARTBEAT: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Start {
    /// The `seq` of the last event that is not wanted.
    after: u64,
}

pub async fn changes(State(server): Shared) -> Response {
    let changes = stream::unfold((server.live.subscribe(), None, server), |(mut touched, known, server)| async move {
        let began = Instant::now();
        loop {
            let version = server.store.polled_ledger().version().ok();
            let is_new = version != known || began.elapsed() > HEARTBEAT;
            if is_new || tokio::time::timeout(POLL, touched.changed()).await.is_ok() {
                let event = Event::default().data("changed").retry(Duration::from_millis(500));
                return Some((Ok::<_, Infallible>(event), (touched, version, server)));
            }
        }
    });
    Sse::new(changes).into_response()
}

pub async fn events(
    State(server): Shared,
    Path(name): Path<String>,
    headers: HeaderMap,
    start: Parameters<Start>,
) -> Result<Response> {
    let Query(Start { after }) = start?;
    let after = headers.get("last-event-id").and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(after);
    let (_, id) = server.read(move |server| server.runs.find(&name)).await?;
    let pages = stream::unfold(after, move |seq| {
        let server = Arc::clone(&server);
        let id = id.clone();
        async move {
            while server.store.polled_ledger().last_seq(&id).ok()? <= seq {
                tokio::time::sleep(POLL).await;
            }
            let records = server.read(move |server| Ok(server.store.ledger().events_after(&id, seq)?)).await.ok()?;
            let last = records.last()?.seq;
            Some((stream::iter(records), last))
        }
    });
    let event = |record: Record| Event::default().id(record.seq.to_string()).json_data(record);
    Ok(Sse::new(pages.flatten().map(event)).keep_alive(KeepAlive::default()).into_response())
}
