//! Lists repositories, adds them, and groups them.

use axum::Json;
use axum::extract::{Path, State};
use memory::Organisations;
use protocol::Problem;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Body, Shared};
use crate::failure::Result;
use crate::repositories::Repository;
use crate::state::{App, lock};

#[derive(Deserialize, JsonSchema)]
pub struct Addition {
    /// A full path, or an address to clone.
    source: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Membership {
    /// With none, the repository is in no organisation.
    organisation: Option<String>,
}

pub async fn list(State(app): Shared) -> Result<Json<Vec<Repository>>> {
    app.read(App::repositories).await.map(Json)
}

pub async fn add(State(app): Shared, body: Body<Addition>) -> Result<Json<Repository>> {
    let Json(Addition { source }) = body?;
    let repository = app.read(move |app| app.add_repository(&source)).await?;
    app.explore(repository.path.clone());
    app.changes.send_replace(());
    Ok(Json(repository))
}

pub async fn assign(State(app): Shared, Path(id): Path<String>, body: Body<Membership>) -> Result<Json<Repository>> {
    let Json(Membership { organisation }) = body?;
    let assign = move |app: &App| {
        let path = app.repository(&id)?.path;
        let _held = lock(&app.shelf);
        Organisations::assign(&app.config.home, &path, organisation.as_deref()).map_err(Problem::from)?;
        app.changes.send_replace(());
        app.repository(&id)
    };
    app.read(assign).await.map(Json)
}
