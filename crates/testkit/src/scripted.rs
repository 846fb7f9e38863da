//! A model that says what a test tells it to, over real HTTP, in streaming Chat Completions. Raw turns
//! can speak the other formats.

pub(crate) mod http;
mod turn;

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

pub use turn::Turn;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(2);

type Policy = Box<dyn FnMut(&Value) -> Turn + Send>;

/// A server on a loopback port. It stops when dropped.
pub struct ScriptedModel {
    address: SocketAddr,
    server: Arc<Server>,
    acceptor: Option<JoinHandle<()>>,
}

struct Server {
    /// Apart from the state, so that a policy can block while its test looks at the requests.
    policy: Mutex<Policy>,
    state: Mutex<State>,
    request_arrived: Condvar,
}

#[derive(Default)]
struct State {
    posts: Vec<(http::Head, Value)>,
    documents: HashMap<String, Value>,
    /// How many more requests are refused because the model is not yet loaded.
    loading: usize,
    connections: Vec<Weak<TcpStream>>,
    stopped: bool,
}

impl ScriptedModel {
    /// Plays the turns in order, then repeats the last one for ever.
    pub fn start(script: impl IntoIterator<Item = Turn>) -> Self {
        let mut earlier: Vec<Turn> = script.into_iter().collect();
        let last = earlier.pop().expect("a script needs at least one turn");
        let mut earlier = earlier.into_iter();
        Self::with(move |_| earlier.next().unwrap_or_else(|| last.clone()))
    }

    /// Answers each request with the turn that `policy` makes of its body.
    pub fn with(policy: impl FnMut(&Value) -> Turn + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let server = Arc::new(Server {
            policy: Mutex::new(Box::new(policy)),
            state: Mutex::default(),
            request_arrived: Condvar::new(),
        });
        let acceptor = thread::spawn({
            let server = Arc::clone(&server);
            move || server.accept(&listener)
        });
        Self { address, server, acceptor: Some(acceptor) }
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The bodies of the POSTs so far.
    pub fn requests(&self) -> Vec<Value> {
        self.server.state().posts.iter().map(|(_, body)| body.clone()).collect()
    }

    /// The value of a header in the latest POST.
    pub fn last_header(&self, name: &str) -> Option<String> {
        self.server.state().posts.last()?.0.header(name).map(str::to_owned)
    }

    /// How many connections clients have opened so far.
    pub fn connections(&self) -> usize {
        self.server.state().connections.len()
    }

    /// Blocks until at least `count` POSTs have arrived.
    pub fn wait_for_requests(&self, count: usize) {
        let arrived = &self.server.request_arrived;
        let waited = arrived.wait_timeout_while(self.server.state(), PATIENCE, |state| state.posts.len() < count);
        let seen = waited.unwrap_or_else(PoisonError::into_inner).0.posts.len();
        assert!(seen >= count, "the model got {seen} requests, not {count}");
    }

    /// Answers `GET /props` with this, as llama.cpp does, in place of 404.
    pub fn props(&self, props: Value) {
        self.serve("/props", props);
    }

    /// Refuses that many requests, as llama.cpp does while it starts.
    pub fn load_for(&self, requests: usize) {
        self.server.state().loading = requests;
    }

    /// Answers any request for that path with this.
    pub fn serve(&self, path: &str, document: Value) {
        self.server.state().documents.insert(path.to_owned(), document);
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let mut state = self.server.state();
        state.stopped = true;
        for connection in state.connections.iter().filter_map(Weak::upgrade) {
            let _ = connection.shutdown(Shutdown::Both);
        }
        drop(state);
        // Only a connection wakes a thread that is blocked in `accept`.
        if TcpStream::connect(self.address).is_ok()
            && let Some(acceptor) = self.acceptor.take()
        {
            let _ = acceptor.join();
        }
    }
}

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for connection in listener.incoming().flatten().map(Arc::new) {
            let mut state = self.state();
            if state.stopped {
                return;
            }
            state.connections.push(Arc::downgrade(&connection));
            let server = Arc::clone(&self);
            // An error means that the client went away, which is its right.
            thread::spawn(move || server.serve(&connection).ok());
        }
    }

    fn serve(&self, connection: &TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut reader = BufReader::new(connection);
        while let Some((head, body)) = http::read_request(&mut reader)? {
            let closing = head.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"));
            if self.answer(head, &body).send(connection)?.is_break() || closing {
                break;
            }
        }
        Ok(())
    }

    fn answer(&self, head: http::Head, body: &[u8]) -> http::Response {
        let mut state = self.state();
        if let Some(left) = state.loading.checked_sub(1) {
            state.loading = left;
            return refusal(503, "Loading model");
        }
        drop(state);
        match (head.method.as_str(), head.path.as_str()) {
            ("POST", "/v1/chat/completions" | "/v1/messages" | "/v1/responses") => self.complete(head, body),
            (_, path) if let Some(document) = self.state().documents.get(path) => {
                http::Response::whole(200, document.to_string())
            }
            _ => refusal(404, "File Not Found"),
        }
    }

    fn complete(&self, head: http::Head, body: &[u8]) -> http::Response {
        let Ok(request) = serde_json::from_slice::<Value>(body) else {
            return refusal(400, "the body is not JSON");
        };
        let number = {
            let mut state = self.state();
            state.posts.push((head, request.clone()));
            state.posts.len()
        };
        self.request_arrived.notify_all();
        if let Some(id) = unanswered_call(&request) {
            return refusal(400, &format!("the tool call {id} is not followed by its result"));
        }
        let turn = self.policy.lock().unwrap_or_else(PoisonError::into_inner)(&request);
        turn.into_response(number, body.len())
    }
}

fn refusal(status: u16, message: &str) -> http::Response {
    http::Response::whole(status, json!({"error": {"message": message, "type": "invalid_request_error"}}).to_string())
}

/// The id of a call whose result is not among the tool messages right after it.
fn unanswered_call(request: &Value) -> Option<&Value> {
    let messages = request["messages"].as_array()?;
    messages.iter().enumerate().find_map(|(position, message)| {
        let results = || messages[position + 1..].iter().take_while(|later| later["role"] == "tool");
        let mut ids = message["tool_calls"].as_array()?.iter().map(|call| &call["id"]);
        ids.find(|id| !results().any(|result| result["tool_call_id"] == **id))
    })
}
