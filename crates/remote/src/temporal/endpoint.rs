//! The driver's endpoint, which hands each call of a worker that has joined the run to the server of the job that it names.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Answer, Incoming, Members, Rendezvous};
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::routing::post;
use axum::{Json, Router};
use protocol::{Pool, Problem};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::server::Server;
use super::tls::{Identity, TlsListener};

const MAX_BODY_BYTES: usize = 256 << 20;
/// A restarted driver needs a moment to come to each of its jobs again.
const WARMING_UP: Duration = Duration::from_secs(30);

/// A restarted driver takes the same key and address, so that the tickets that are out stay good.
#[derive(Serialize, Deserialize)]
struct SavedEndpoint {
    #[serde(default)]
    private_key: String,
    port: u16,
    url: String,
}

pub(crate) struct Endpoint {
    pub url: String,
    pub public_key: String,
    /// Whether earlier tickets name another address or another key.
    pub has_moved: bool,
    members: Members,
    opened: Instant,
    job_servers: Mutex<HashMap<String, mpsc::Sender<Incoming>>>,
}

#[derive(Deserialize)]
struct JobQuery {
    job: String,
}

impl Endpoint {
    pub async fn bind(
        pool: &Pool,
        server: &Server,
        members: Members,
        file: &Path,
    ) -> Result<(Arc<Self>, TlsListener), Problem> {
        let saved: Option<SavedEndpoint> =
            fs_err::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let towards_server = address_towards(server);
        let wanted =
            pool.listen.as_ref().and_then(|address| address.parse().ok()).unwrap_or(SocketAddr::new(towards_server, 0));
        let as_before =
            saved.as_ref().filter(|_| wanted.port() == 0).map(|saved| SocketAddr::new(wanted.ip(), saved.port));
        let listener = TcpListener::bind(&as_before.into_iter().chain([wanted]).collect::<Vec<_>>()[..]).await;
        let (bound, listener) =
            listener.and_then(|listener| Ok((listener.local_addr()?, listener))).map_err(|error| {
                Problem::fault(format!("the endpoint for workers cannot listen on {wanted}: {error}"))
                    .with_remedy("Give another address with --listen.")
            })?;
        let host = if bound.ip().is_unspecified() { towards_server } else { bound.ip() };
        let url = match &pool.advertise {
            Some(advertised) => with_tls(advertised)?,
            None => format!("https://{}", SocketAddr::new(host, bound.port())),
        };
        let identity = match saved.as_ref().and_then(|saved| Identity::restore(&saved.private_key)) {
            Some(identity) => identity,
            None => Identity::generate()?,
        };
        let current = SavedEndpoint { private_key: identity.private_key(), port: bound.port(), url };
        let has_moved = saved.is_some_and(|saved| saved.url != current.url || saved.private_key != current.private_key);
        save(file, &current).map_err(Problem::fault)?;
        let endpoint = Self {
            url: current.url,
            public_key: identity.public_key(),
            has_moved,
            members,
            opened: Instant::now(),
            job_servers: Mutex::default(),
        };
        Ok((Arc::new(endpoint), TlsListener::new(listener, &identity)?))
    }

    pub async fn serve(self: Arc<Self>, listener: TlsListener, until: impl Future<Output = ()> + Send + 'static) {
        let router = Router::new().route("/rendezvous", post(rendezvous)).route("/call", post(call)).with_state(self);
        let _ = axum::serve(listener, router).with_graceful_shutdown(until).await;
    }

    pub fn register_job(&self, job: &str, job_server: mpsc::Sender<Incoming>) {
        let mut job_servers = self.job_servers();
        job_servers.retain(|_, server| !server.is_closed());
        job_servers.insert(job.into(), job_server);
    }

    fn job_servers(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Incoming>>> {
        self.job_servers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn job_server(&self, job: &str) -> Option<mpsc::Sender<Incoming>> {
        loop {
            let job_server = self.job_servers().get(job).cloned();
            if job_server.is_some() || self.opened.elapsed() > WARMING_UP {
                return job_server;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn rendezvous(State(endpoint): State<Arc<Endpoint>>) -> Json<Rendezvous> {
    Json(endpoint.members.rendezvous().clone())
}

/// The body is read only once the token is known to be good.
async fn call(
    State(endpoint): State<Arc<Endpoint>>,
    Query(JobQuery { job }): Query<JobQuery>,
    request: Request,
) -> Result<Json<Answer>, StatusCode> {
    let (head, body) = request.into_parts();
    let header = head.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    let token = header.and_then(|header| header.strip_prefix("Bearer ")).ok_or(StatusCode::UNAUTHORIZED)?;
    match endpoint.members.admits(&endpoint.public_key, token).await {
        Ok(true) => {}
        Ok(false) => return Err(StatusCode::UNAUTHORIZED),
        Err(_) => return Err(StatusCode::SERVICE_UNAVAILABLE),
    }
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let envelope = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let job_server = endpoint.job_server(&job).await.ok_or(StatusCode::GONE)?;
    let (reply, answer) = oneshot::channel();
    job_server.send(Incoming::Call(envelope, reply)).await.map_err(|_| StatusCode::GONE)?;
    answer.await.map(Json).map_err(|_| StatusCode::GONE)
}

/// An `http://` address says only where a tunnel begins. What goes through it is TLS all the same.
fn with_tls(advertised: &str) -> Result<String, Problem> {
    let upgrade = || {
        let mut url = Url::parse(advertised).ok()?;
        let port = url.port_or_known_default();
        url.set_scheme("https").ok()?;
        url.set_port(port).ok()?;
        // No proxy can see a path inside TLS, and so none could take it off again.
        Some(url.origin().ascii_serialization())
    };
    upgrade().ok_or_else(|| Problem::usage("--advertise is no URL").with_remedy("Give it as https://HOST:PORT."))
}

/// Workers that reach the server are likely to reach this machine where the server would. Nothing is sent.
fn address_towards(server: &Server) -> IpAddr {
    let own = |theirs: SocketAddr| {
        let socket = UdpSocket::bind(if theirs.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
        socket.connect(theirs).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
    };
    let mut theirs = server.url.socket_addrs(|| None).unwrap_or_default();
    theirs.sort_by_key(SocketAddr::is_ipv6);
    theirs.into_iter().find_map(own).unwrap_or(Ipv4Addr::LOCALHOST.into())
}

/// Only its owner can read a temporary file.
fn save(file: &Path, saved: &SavedEndpoint) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs_err::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    serde_json::to_writer(&mut new, saved)?;
    new.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advertised_address_keeps_its_host_and_port_and_is_always_tls() {
        for (advertised, expected) in [
            ("http://tunnel.test:8000/", "https://tunnel.test:8000"),
            ("http://tunnel.test/", "https://tunnel.test:80"),
            ("https://tunnel.test/driver", "https://tunnel.test"),
            ("http://[::1]:443/", "https://[::1]"),
        ] {
            assert_eq!(with_tls(advertised).unwrap(), expected);
        }
    }
}
