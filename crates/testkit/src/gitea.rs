//! A real Gitea of the tests' own, on a loopback port. It ends, and its data goes, with the run of the tests.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::free_port;
use crate::shared_server::SharedServer;

/// The admin's name, and everybody's password.
const ADMIN: &str = "overseer";
/// `overseer:overseer`.
const AS_ADMIN: &str = "Basic b3ZlcnNlZXI6b3ZlcnNlZXI=";

pub struct Gitea {
    address: SocketAddr,
    users: AtomicUsize,
}

/// An ordinary user, with a token that may do all that the user may.
pub struct GiteaUser {
    pub name: String,
    pub token: String,
    gitea: &'static Gitea,
}

impl Gitea {
    /// Tests share it, and keep apart by having users of their own.
    pub fn shared() -> &'static Self {
        static GITEA: LazyLock<Result<Gitea, String>> = LazyLock::new(Gitea::start);
        GITEA.as_ref().unwrap_or_else(|why| panic!("{why}"))
    }

    fn start() -> Result<Self, String> {
        let home = std::env::var_os("HOME").expect("HOME is set");
        let program = Path::new(&home).join(".cache/devagent-tests/gitea/bin/gitea");
        if !program.exists() {
            return Err(format!("{} is missing; scripts/test installs it", program.display()));
        }
        let server = SharedServer::named("gitea");
        let port = server.start(include_str!("gitea.sh"), |script| {
            script.arg(&program).arg(server.folder()).args([&free_port().to_string(), ADMIN]).env("USER", "gitea");
        });
        let port: u16 = port.map_err(|log| format!("Gitea did not start: {log}"))?.parse().unwrap();
        let gitea = Self { address: (Ipv4Addr::LOCALHOST, port).into(), users: AtomicUsize::new(0) };
        let began = Instant::now();
        while began.elapsed() < Duration::from_mins(2) {
            if matches!(gitea.request(AS_ADMIN, "GET", "/api/v1/user", &Value::Null), Ok((200, _))) {
                return Ok(gitea);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Err(format!("Gitea did not answer: {:?}", fs_err::read_to_string(server.folder().join("web.log"))))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Makes a user whose name begins with `name`.
    pub fn user(&'static self, name: &str) -> GiteaUser {
        let name = format!("{name}{}x{}", std::process::id(), self.users.fetch_add(1, Ordering::Relaxed));
        let email = format!("{name}@example.invalid");
        let user = json!({"username": name, "email": email, "password": ADMIN, "must_change_password": false});
        self.call(AS_ADMIN, "POST", "/api/v1/admin/users", &user);
        let scopes = json!({"name": "tests", "scopes": ["all"]});
        let token = self.call(AS_ADMIN, "POST", &format!("/api/v1/users/{name}/tokens"), &scopes);
        GiteaUser { name, token: token["sha1"].as_str().unwrap().to_owned(), gitea: self }
    }

    /// Makes a call of the protocol that Gitea Actions speaks with its runners.
    pub fn as_runner(&self, runner: &Value, call: &str, body: &Value) -> Value {
        let [uuid, token] = ["uuid", "token"].map(|field| runner[field].as_str().unwrap_or_default());
        let headers = format!("none\r\nx-runner-uuid: {uuid}\r\nx-runner-token: {token}");
        self.call(&headers, "POST", &format!("/api/actions/runner.v1.RunnerService/{call}"), body)
    }

    fn call(&self, authorization: &str, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.request(authorization, method, path, body).unwrap();
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        serde_json::from_str(&answer).unwrap_or_default()
    }

    /// In HTTP/1.0, whose answer is simply all that comes.
    fn request(&self, authorization: &str, method: &str, path: &str, body: &Value) -> io::Result<(u16, String)> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {}\r\nAuthorization: {authorization}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        let mut connection = TcpStream::connect(self.address)?;
        let mut answer = String::new();
        connection.write_all(request.as_bytes())?;
        connection.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        Ok((head.split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or(0), body.to_owned()))
    }
}

impl GiteaUser {
    /// `path` is below `/api/v1`. Panics unless it succeeds.
    #[expect(clippy::needless_pass_by_value, reason = "callers write `json!` in place")]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.gitea.call(&format!("token {}", self.token), method, &format!("/api/v1{path}"), &body)
    }

    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null)
    }

    /// A git remote for `OWNER/NAME` that carries this user's token.
    pub fn remote(&self, repo: &str) -> String {
        format!("http://{}:{}@{}/{repo}.git", self.name, self.token, self.gitea.address)
    }
}
