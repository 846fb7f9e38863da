//! Binds the port, and puts the guard in front of every route.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::serve::ListenerExt;
use protocol::Problem;
use tokio::net::TcpListener;

use crate::guard::{self, Guard};
use crate::state::{Config, ServerState};
use crate::{api, assets, pages};

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    state: Arc<ServerState>,
}

impl Server {
    pub async fn bind(config: Config) -> Result<Self, Problem> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, config.port)).await.map_err(|error| {
            Problem::usage(format!("port {} cannot be opened: {error}", config.port))
                .with_remedy("Give another with --port; 0 takes any that is free.")
        })?;
        let guard = Guard::new(listener.local_addr().map_err(Problem::fault)?.port())?;
        Ok(Self { listener, guard: Arc::new(guard), state: Arc::new(ServerState::open(config)?) })
    }

    /// The app's address, with the token.
    pub fn address(&self) -> String {
        self.guard.address()
    }

    /// An address that works once, for where others can read it: the arguments of a browser.
    pub fn ticket(&self) -> Result<String, Problem> {
        self.guard.ticket()
    }

    /// Serves until `stop`, and then closes the machines, whose edits are kept.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let routes = Router::new().merge(pages::routes()).merge(api::routes()).merge(assets::routes());
        let routes = routes.with_state(Arc::clone(&self.state)).layer(from_fn_with_state(self.guard, guard::admit));
        // Events are small, and must not wait for more.
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let ended = tokio::select! {
            () = stop => Ok(()),
            ended = axum::serve(listener, routes) => ended.map_err(Problem::fault),
        };
        ended.and(self.state.machines.close_all().await)
    }
}
