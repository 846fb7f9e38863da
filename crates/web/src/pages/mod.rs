//! The pages. Each is a function of the ledger, so a live update is the same page, rendered again.

mod alarms;
mod browser;
mod chat;
mod diff;
mod evidence;
mod graph;
mod history;
mod home;
mod layout;
mod machine;
mod memory;
mod parts;
mod plan;
mod prompt;
mod run;
mod run_page;
mod spec;
mod step;
mod timeline;
mod tree;

use std::sync::Arc;

use axum::Router;
use axum::http::Uri;
use axum::routing::get;

use self::layout::ErrorPage;
use crate::failure::Failure;
use crate::state::ServerState;

pub fn routes() -> Router<Arc<ServerState>> {
    Router::new()
        .route("/", get(home::page))
        .route("/repositories/{repository}", get(chat::first))
        .route("/runs/{run}", get(run::page))
        .route("/runs/{run}/terminal", get(machine::terminal))
        .route("/history", get(history::page))
        .route("/memory", get(memory::page))
        .fallback(|uri: Uri| async move { ErrorPage::from(Failure::missing("page", uri.path())) })
}
