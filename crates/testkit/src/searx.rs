//! The real searx on a loopback port. Its one engine is a local site, so it finds the same for every query.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Site;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(2);

/// It ends when dropped.
pub struct Searx {
    address: SocketAddr,
    _process: Process,
    _engine: Site,
    _folder: TempDir,
}

struct Process(Child);

impl Searx {
    /// Each result is a URL, a title and a snippet.
    pub fn start(results: &[(&str, &str, &str)]) -> Self {
        let results: Vec<Value> = results
            .iter()
            .map(|(url, title, content)| json!({"url": url, "title": title, "content": content}))
            .collect();
        let engine = Site::start();
        engine.page("/find", "application/json", json!({"results": results}).to_string());

        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("settings.yml");
        let log = folder.path().join("log");
        fs_err::write(&file, settings(&engine).to_string()).unwrap();
        let mut command = Command::new("searx-run");
        command.env_clear().env("PATH", std::env::var_os("PATH").expect("PATH is set"));
        command.env("SEARX_SETTINGS_PATH", &file).env("HOME", folder.path()).current_dir(folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs_err::File::create(&log).unwrap().into_file());
        let mut process = Process(command.spawn().unwrap_or_else(|error| {
            panic!("searx-run cannot be started ({error}); install it with `apt-get install searx`")
        }));

        let started = Instant::now();
        loop {
            let ended = process.0.try_wait().unwrap().is_some();
            let said = fs_err::read_to_string(&log).unwrap();
            if let Some(address) = listening_at(&said) {
                return Self { address, _process: process, _engine: engine, _folder: folder };
            }
            assert!(!ended && started.elapsed() < PATIENCE, "searx-run did not start:\n{said}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// What a user would give as `search_url`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn listening_at(log: &str) -> Option<SocketAddr> {
    let (address, _) = log.split_once("Running on http://")?.1.split_once(['/', '\n'])?;
    address.parse().ok()
}

/// JSON is YAML. They are whole, because images without /usr/share/doc lack the package's example.
fn settings(engine: &Site) -> Value {
    json!({
        "general": {"debug": false, "instance_name": "test"},
        "search": {"safe_search": 0, "autocomplete": "", "default_lang": "", "ban_time_on_fail": 0, "max_ban_time_on_fail": 0},
        // With port 0 the system picks one, which no other test can take in between.
        "server": {
            "port": 0, "bind_address": "127.0.0.1", "secret_key": "test", "base_url": false, "image_proxy": false,
            "http_protocol_version": "1.0", "method": "GET", "default_http_headers": {},
        },
        "ui": {
            "static_path": "/usr/share/python3-searx/static", "templates_path": "/usr/share/python3-searx/templates",
            "default_theme": "oscar", "default_locale": "",
        },
        "outgoing": {"request_timeout": 60.0, "useragent_suffix": ""},
        "engines": [{
            "name": "local", "shortcut": "l", "engine": "json_engine", "categories": "general", "enable_http": true,
            "search_url": engine.url("/find?q={query}"),
            "results_query": "results", "url_query": "url", "title_query": "title", "content_query": "content",
        }],
        "locales": {"en": "English"},
        "doi_resolvers": {"none": engine.url("/")},
        "default_doi_resolver": "none",
    })
}
