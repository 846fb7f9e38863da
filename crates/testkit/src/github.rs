//! A scripted GitHub Enterprise Server. Its requests and its replies are held to GitHub's OpenAPI description, and
//! whatever departs from that fails the test when the mock is dropped.

mod description;
mod schema;

use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use serde_json::Value;

use crate::scripted::http::{self, Head, Response, Then};
use description::Description;

const API: &str = "/api/v3";

pub struct GitHub {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    routes: Vec<(String, VecDeque<Reply>)>,
    requests: Vec<Request>,
    faults: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// As given to [`GitHub::on`].
    pub route: String,
    pub query: String,
    pub authorization: Option<String>,
    pub body: Value,
}

#[derive(Debug, Clone)]
pub struct Reply {
    json: Option<Value>,
    response: Response,
}

impl Reply {
    /// Give the fields that matter. The other required ones are filled in from the description.
    pub fn json(status: u16, body: Value) -> Self {
        Self { json: Some(body), ..Self::text(status, "") }
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self { json: None, response: Response::whole(status, body.to_owned()) }
    }

    /// Closes the connection without an answer.
    pub fn lost() -> Self {
        Self { json: None, response: Response { status: None, then: Then::Disconnect, ..Response::stream(Vec::new()) } }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.response.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

impl GitHub {
    pub fn start() -> Self {
        Description::all();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let mock = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&mock.state);
        thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| state.strong_count() > 0) {
                let state = state.clone();
                thread::spawn(move || serve(&connection, &state).ok());
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Gives these replies in turn, and the last for ever. The route is `METHOD /PATH` below the REST API's root.
    /// `METHOD ^/PATH` is from the server's root, outside the description.
    pub fn on(&self, route: &str, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.state).routes.insert(0, (route.to_owned(), replies.into_iter().collect()));
    }

    /// Those to this route so far.
    pub fn requests(&self, route: &str) -> Vec<Request> {
        lock(&self.state).requests.iter().filter(|request| request.route == route).cloned().collect()
    }

    /// What has departed from the description or the script. It no longer fails the test.
    pub fn take_faults(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).faults)
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let state = std::mem::take(&mut self.state);
        let faults = std::mem::take(&mut lock(&state).faults);
        drop(state);
        // Only a connection wakes a thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
        assert!(faults.is_empty() || thread::panicking(), "{}", faults.join("\n"));
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(connection: &TcpStream, state: &Weak<Mutex<State>>) -> io::Result<()> {
    let mut reader = BufReader::new(connection);
    while let Some((head, body)) = http::read_request(&mut reader)?
        && let Some(response) = state.upgrade().map(|state| lock(&state).answer(&head, &body))
        && response.send(connection)?.is_continue()
    {}
    Ok(())
}

impl State {
    fn answer(&mut self, head: &Head, body: &[u8]) -> Response {
        let path = head.path.strip_prefix(API);
        let route = format!("{} {}", head.method, path.map_or_else(|| format!("^{}", head.path), str::to_owned));
        let body = serde_json::from_slice(body).unwrap_or_default();
        let replies = self.routes.iter_mut().find(|(known, _)| *known == route).map(|(_, replies)| replies);
        let reply = replies.and_then(|all| if all.len() > 1 { all.pop_front() } else { all.front().cloned() });
        let mut faults = Vec::new();
        let Reply { mut json, mut response } = reply.unwrap_or_else(|| {
            faults.push("it is not in the script".to_owned());
            Reply::text(418, r#"{"message": "not in the script"}"#)
        });
        if let Some(path) = path {
            let [cloud, server] = Description::all();
            faults.extend([cloud, server].iter().flat_map(|description| description.check_request(head, path, &body)));
            faults.extend(
                response.status.into_iter().flat_map(|status| cloud.complete_reply(head, path, status, &mut json)),
            );
        }
        if let Some(json) = json {
            response.chunks = vec![json.to_string().into_bytes()];
        }
        self.faults.extend(faults.iter().map(|fault| format!("{route}: {fault}")));
        let authorization = head.header("authorization").map(str::to_owned);
        self.requests.push(Request { route, query: head.query.clone(), authorization, body });
        response
    }
}
