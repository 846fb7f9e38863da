//! The driver's HTTP endpoint. It hands each call to the desk of the job whose token the call has.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use engine::{Answer, Incoming};
use hmac::{Hmac, KeyInit, Mac};
use protocol::{Pool, Problem};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::server::Server;

const MOST_BYTES: usize = 256 << 20;
/// A restarted driver needs a moment to come to each of its jobs again.
const WARMING_UP: Duration = Duration::from_secs(30);

/// With these, the tickets that are out stay good for a restarted driver.
#[derive(Serialize, Deserialize)]
struct Kept {
    secret: String,
    port: u16,
    url: String,
}

pub(crate) struct Endpoint {
    pub url: String,
    /// Whether earlier tickets name another address.
    pub has_moved: bool,
    secret: String,
    opened: Instant,
    desks: Mutex<HashMap<String, mpsc::Sender<Incoming>>>,
}

#[derive(Deserialize)]
struct Whose {
    job: String,
}

impl Endpoint {
    pub async fn bind(pool: &Pool, server: &Server, file: &Path) -> Result<(Arc<Self>, TcpListener), Problem> {
        let kept: Option<Kept> = fs_err::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let towards_server = address_towards(server);
        let wanted = pool.listen.as_ref().and_then(|it| it.parse().ok()).unwrap_or(SocketAddr::new(towards_server, 0));
        let as_before = kept.as_ref().filter(|_| wanted.port() == 0).map(|it| SocketAddr::new(wanted.ip(), it.port));
        let listener = TcpListener::bind(&as_before.into_iter().chain([wanted]).collect::<Vec<_>>()[..]).await;
        let (bound, listener) = listener.and_then(|it| Ok((it.local_addr()?, it))).map_err(|error| {
            Problem::fault(format!("the endpoint for workers cannot listen on {wanted}: {error}"))
                .with_remedy("Give another address with --listen.")
        })?;
        let host = if bound.ip().is_unspecified() { towards_server } else { bound.ip() };
        let url = pool.advertise.clone().unwrap_or_else(|| format!("http://{}", SocketAddr::new(host, bound.port())));
        let has_moved = kept.as_ref().is_some_and(|it| it.url != url);
        let secret = kept.map_or_else(new_secret, |it| Ok(it.secret))?;
        save(file, &Kept { secret: secret.clone(), port: bound.port(), url: url.clone() }).map_err(Problem::fault)?;
        Ok((Arc::new(Self { url, has_moved, secret, opened: Instant::now(), desks: Mutex::default() }), listener))
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener, until: impl Future<Output = ()> + Send + 'static) {
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let router = Router::new().route("/call", post(call)).with_state(self);
        let _ = axum::serve(listener, router).with_graceful_shutdown(until).await;
    }

    pub fn token(&self, job: &str) -> String {
        hex::encode(self.mac(job).finalize().into_bytes())
    }

    fn mac(&self, job: &str) -> Hmac<sha2::Sha256> {
        Hmac::new_from_slice(self.secret.as_bytes()).expect("HMAC takes a key of any length").chain_update(job)
    }

    pub fn open_desk(&self, job: &str, desk: mpsc::Sender<Incoming>) {
        let mut desks = self.desks();
        desks.retain(|_, it| !it.is_closed());
        desks.insert(job.into(), desk);
    }

    fn desks(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Incoming>>> {
        self.desks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn desk(&self, job: &str) -> Option<mpsc::Sender<Incoming>> {
        loop {
            let desk = self.desks().get(job).cloned();
            if desk.is_some() || self.opened.elapsed() > WARMING_UP {
                return desk;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// The body is read only once the token is known to be good.
async fn call(
    State(endpoint): State<Arc<Endpoint>>,
    Query(Whose { job }): Query<Whose>,
    request: Request,
) -> Result<Json<Answer>, StatusCode> {
    let header = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    let token = header.and_then(|it| hex::decode(it.strip_prefix("Bearer ")?).ok()).unwrap_or_default();
    endpoint.mac(&job).verify_slice(&token).map_err(|_| StatusCode::UNAUTHORIZED)?;
    let body =
        axum::body::to_bytes(request.into_body(), MOST_BYTES).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let envelope = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let (desk, (reply, answer)) = (endpoint.desk(&job).await.ok_or(StatusCode::GONE)?, oneshot::channel());
    desk.send(Incoming::Call(envelope, reply)).await.map_err(|_| StatusCode::GONE)?;
    answer.await.map(Json).map_err(|_| StatusCode::GONE)
}

/// Workers that reach the server are likely to reach this machine where the server would. Nothing is sent.
fn address_towards(server: &Server) -> IpAddr {
    let own = |theirs: SocketAddr| {
        let socket = UdpSocket::bind(if theirs.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
        socket.connect(theirs).and_then(|()| socket.local_addr()).ok().map(|it| it.ip())
    };
    let mut theirs = server.url.socket_addrs(|| None).unwrap_or_default();
    theirs.sort_by_key(SocketAddr::is_ipv6);
    theirs.into_iter().find_map(own).unwrap_or(Ipv4Addr::LOCALHOST.into())
}

fn new_secret() -> Result<String, Problem> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Problem::fault)?;
    Ok(hex::encode(bytes))
}

/// Only its owner can read a temporary file.
fn save(file: &Path, kept: &Kept) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs_err::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    serde_json::to_writer(&mut new, kept)?;
    new.persist(file)?;
    Ok(())
}
