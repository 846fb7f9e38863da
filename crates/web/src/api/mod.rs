//! The HTTP API. One table gives both its routes and its OpenAPI document, so the two cannot disagree.

mod browser;
mod machine;
mod memory;
mod openapi;
mod repositories;
mod runs;
mod streams;

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::Method;
use axum::routing::get;
use axum::{Json, Router};
use chromium::window::Gesture;
use serde_json::Value;

use self::memory::Search;
pub use self::memory::recall;
use self::openapi::Route;
use crate::repositories::Repository;
use crate::runs::Filter;
use crate::state::ServerState;
use crate::uploads::MAX_UPLOAD_BYTES;

pub type Shared = State<Arc<ServerState>>;
pub type Parameters<T> = Result<Query<T>, QueryRejection>;
type Body<T> = Result<Json<T>, JsonRejection>;

const EVENTS: &str = "text/event-stream";

fn main_table() -> Vec<Route> {
    let get = &Method::GET;
    let post = &Method::POST;
    let put = &Method::PUT;
    let delete = &Method::DELETE;
    vec![
        Route::new(get, "/api/repositories", repositories::list, "List the repositories").gives::<Vec<Repository>>(),
        Route::new(post, "/api/repositories", repositories::add, "Add a repository by path or address, and explore it")
            .takes::<repositories::Addition>()
            .gives::<Repository>(),
        Route::new(
            put,
            "/api/repositories/{repository}/organisation",
            repositories::assign,
            "Move a repository into an organisation, or out",
        )
        .takes::<repositories::Membership>()
        .gives::<Repository>(),
        Route::new(post, "/api/repositories/{repository}/messages", runs::begin, "Start a conversation")
            .takes::<runs::MessageBody>()
            .gives::<runs::Accepted>(),
        Route::new(
            get,
            "/api/repositories/{repository}/memory",
            memory::list,
            "List or search memory, as `memory --json` prints it",
        )
        .asks::<Search>()
        .gives::<Vec<Value>>(),
        Route::new(post, "/api/repositories/{repository}/memory", memory::add, "Remember a text")
            .takes::<memory::Note>(),
        Route::new(
            put,
            "/api/repositories/{repository}/memory/{entry}",
            memory::correct,
            "Replace the text of a memory",
        )
        .takes::<memory::Correction>(),
        Route::new(delete, "/api/repositories/{repository}/memory/{entry}", memory::forget, "Forget a memory"),
        Route::new(get, "/api/runs", runs::list, "List runs, latest first").asks::<Filter>().gives::<runs::Page>(),
        Route::new(get, "/api/runs/{run}", runs::status, "Where a run stands: the JSON of `status`, with `seq`"),
        Route::new(
            post,
            "/api/runs/{run}/messages",
            runs::say,
            "Say something in the run's conversation, as in the terminal's chat",
        )
        .takes::<runs::MessageBody>()
        .gives::<runs::Accepted>(),
        Route::new(post, "/api/runs/{run}/commands", runs::command, "Give a run a command")
            .takes::<runs::CommandBody>()
            .gives::<runs::Accepted>(),
        Route::new(
            get,
            "/api/runs/{run}/events",
            streams::events,
            "Follow a run's events, as `--json` prints them. Each has its `seq` as its id, so Last-Event-ID resumes",
        )
        .asks::<streams::Start>()
        .gives_raw(EVENTS),
        Route::new(get, "/api/runs/{run}/diff", runs::diff, "The run's change, as a patch").gives_raw("text/plain"),
        Route::new(get, "/api/runs/{run}/spec", runs::spec, "The run's spec, in Markdown").gives_raw("text/plain"),
        Route::new(get, "/api/runs/{run}/attachments/{blob}", runs::attachment, "An attachment's text or picture")
            .gives_raw("*/*"),
        Route::new(
            get,
            "/api/changes",
            streams::changes,
            "An event whenever anything has changed, and at least every 5 seconds",
        )
        .gives_raw(EVENTS),
    ]
}

fn machine_table() -> Vec<Route> {
    let get = &Method::GET;
    let post = &Method::POST;
    let delete = &Method::DELETE;
    let machine = "/api/runs/{run}/machine";
    let terminal = "/api/runs/{run}/machine/terminal";
    vec![
        Route::new(post, machine, machine::start, "Start a sandbox on the run's files"),
        Route::new(delete, machine, machine::stop, "Stop it. The edits made there are kept"),
        Route::new(delete, "/api/runs/{run}/machine/edits", machine::discard, "Stop it, and discard the edits"),
        Route::new(get, terminal, machine::screen, "Follow its terminal's output, in base64").gives_raw(EVENTS),
        Route::new(post, terminal, machine::type_in, "Type in its terminal, or resize that").takes::<machine::Typed>(),
        Route::new(post, "/api/runs/{run}/machine/previews", machine::preview, "Get a `url` for a server in it")
            .takes::<machine::Port>(),
        Route::new(
            get,
            "/api/runs/{run}/browser",
            browser::screen,
            "What its builder's browser shows. X-Address says where it is",
        )
        .gives_raw("image/jpeg"),
        Route::new(post, "/api/runs/{run}/browser", browser::act, "Take that browser over, use it, or hand it back")
            .takes::<Gesture>(),
    ]
}

fn table() -> Vec<Route> {
    main_table().into_iter().chain(machine_table()).collect()
}

pub fn routes() -> Router<Arc<ServerState>> {
    let described = Router::new().route("/api/openapi.json", get(|| async { Json(openapi::document(&table())) }));
    let routes = table().into_iter().fold(described, |routes, route| routes.route(route.path, route.handler));
    // Base64 takes four bytes for three, and the text comes on top.
    routes.layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES / 3 * 4 + (1 << 20)))
}
