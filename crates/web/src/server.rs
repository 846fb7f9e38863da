//! Binds the port, and puts the guard in front of every route.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::serve::ListenerExt;
use engine::Engine;
use protocol::{Environment, Problem};
use tokio::net::TcpListener;

use crate::guard::{self, Guard};
use crate::state::{App, lock};
use crate::{api, assets, pages};

pub struct Config {
    /// 0 takes any that is free.
    pub port: u16,
    /// The folder of devagent's own data.
    pub home: PathBuf,
    /// If it is in a repository, that one is listed.
    pub folder: PathBuf,
    pub env: Environment,
    /// The program and arguments that read an [`crate::Errand`] from standard input, and print [`crate::Report`]s.
    pub runner: (PathBuf, Vec<OsString>),
    /// Opens a repository with the user's limits and services, which a sandbox needs.
    pub open: Box<Opener>,
}

type Opener = dyn Fn(&Path) -> Result<Engine, Problem> + Send + Sync;

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    app: Arc<App>,
}

impl Server {
    pub async fn bind(config: Config) -> Result<Self, Problem> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, config.port)).await.map_err(|error| {
            Problem::usage(format!("port {} cannot be opened: {error}", config.port))
                .with_remedy("Give another with --port; 0 takes any that is free.")
        })?;
        let guard = Guard::new(listener.local_addr().map_err(Problem::fault)?.port())?;
        Ok(Self { listener, guard: Arc::new(guard), app: Arc::new(App::open(config)?) })
    }

    /// With the token.
    pub fn address(&self) -> String {
        self.guard.address()
    }

    /// An address that works once, for where others can read it: the arguments of a browser.
    pub fn ticket(&self) -> Result<String, Problem> {
        self.guard.ticket()
    }

    /// Then it stops the machines, whose edits are kept.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let routes = Router::new().merge(pages::routes()).merge(api::routes()).merge(assets::routes());
        let routes = routes.with_state(Arc::clone(&self.app)).layer(from_fn_with_state(self.guard, guard::admit));
        // Events are small, and must not wait for more.
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let mut ended = tokio::select! {
            () = stop => Ok(()),
            ended = axum::serve(listener, routes) => ended.map_err(Problem::fault),
        };
        let open: Vec<_> = lock(&self.app.seats).keys().cloned().collect();
        for id in open {
            ended = ended.and(self.app.close_machine(&id).await);
        }
        ended
    }
}
