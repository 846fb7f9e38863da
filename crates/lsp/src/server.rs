//! One running server: what it has been told of the files, and how each question is put to it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use protocol::text::words;
use sandbox::ProcessGuard;
use serde_json::{Value, json};
use tokio::time::Instant;
use workspace::Workbench;

use crate::answer::{self, Diagnostic, Location, uri_of};
use crate::connection::{Connection, Response};
use crate::language::Language;
use crate::sources::Sources;
use crate::state::ServerState;
use crate::unavailable::{Fault, Unavailable};

/// With more files open than this, a server is better started anew.
const MOST_OPEN: usize = 500;
/// At most this many files are opened because they mention a name.
const MOST_MENTIONS: usize = 200;

pub(crate) struct Server {
    language: Language,
    pub leash: ProcessGuard,
    connection: Connection,
    /// The project, as the server sees it.
    root: PathBuf,
    sources: Sources,
    /// The files whose text the server has from us, and no longer from the disk.
    open: HashMap<String, String>,
    version: u32,
    deadline: Instant,
    /// Whether a wait for its loading has run out. There is no second one.
    is_overdue: bool,
    pub has_answered: bool,
}

impl Server {
    pub async fn start(
        language: Language,
        bench: &mut Workbench,
        sources: Sources,
        time_limit: Duration,
    ) -> Result<Self, Unavailable> {
        let command = language.command(bench, time_limit).await?;
        let (piped, leash) = bench.spawn(command).await?;
        let connection = Connection::new(piped);
        let root = bench.workdir();
        let deadline = Instant::now() + time_limit;
        let params = language.initialize_params(&root, sources.outermost("Cargo.toml"));
        match connection.ask("initialize", &params, deadline).await {
            Ok(Response::Result(_)) => {}
            Ok(Response::Error(why)) => return Err(language.failed(Fault::InitializeFailed(why))),
            Err(fault) => return Err(language.failed(fault)),
        }
        connection.notify("initialized", &json!({}));
        let open = HashMap::new();
        Ok(Self {
            language,
            leash,
            connection,
            root,
            sources,
            open,
            version: 0,
            deadline,
            is_overdue: false,
            has_answered: false,
        })
    }

    /// Begins another question, and sends the edits since the last. Returns false if that will not do: servers take in
    /// new files, lost files and new settings in their own time, and give no sign of having done so.
    pub fn catch_up(&mut self, sources: &Sources, time_limit: Duration) -> bool {
        let Some(mut edited) = sources.edited_since(&self.sources) else { return false };
        if edited.len() + self.open.len() > MOST_OPEN || edited.iter().any(|path| self.language.is_configured_by(path))
        {
            return false;
        }
        self.sources = sources.clone();
        self.deadline = Instant::now() + time_limit;
        self.connection.state.send_modify(|state| state.bytes = 0);
        // Two quick writes can leave the same time stamp.
        let open: Vec<_> = self.open.keys().cloned().collect();
        edited.extend(open.iter().map(String::as_str));
        edited.into_iter().all(|path| sources.read(path).map(|text| self.sync_file(path, text)).is_ok())
    }

    /// Opens the file on the server with that text, or sends the text as a change.
    pub fn sync_file(&mut self, path: &str, text: String) {
        self.version += 1;
        let uri = self.uri(path);
        let version = self.version;
        match self.open.get(path) {
            Some(known) if *known == text => return,
            Some(_) => {
                let change =
                    json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
                self.connection.notify("textDocument/didChange", &change);
            }
            None => {
                let dialect = Language::of(path).map(|(_, dialect)| dialect);
                let document = json!({"uri": uri, "version": version, "languageId": dialect, "text": text});
                self.connection.notify("textDocument/didOpen", &json!({"textDocument": document}));
            }
        }
        self.open.insert(path.to_owned(), text);
    }

    /// tsserver searches only the projects of open files. Without a `tsconfig.json`, that is just what they import.
    pub fn open_mentions(&mut self, name: &str) {
        let Some(word) = words(name).last().filter(|_| self.language == Language::TypeScript) else { return };
        let unseen = self.sources.paths().filter(|path| Language::of(path).is_some() && !self.open.contains_key(*path));
        let texts = unseen.filter_map(|path| Some((path.to_owned(), self.sources.read(path).ok()?)));
        let mentions = texts.filter(|(_, text)| text.contains(word) && words(text).any(|other| other == word));
        for (path, text) in mentions.take(MOST_MENTIONS).collect::<Vec<_>>() {
            self.sync_file(&path, text);
        }
    }

    /// The answer for the first of the positions that has one.
    pub async fn locations(
        &mut self,
        method: &str,
        path: &str,
        positions: &[Value],
    ) -> Result<Vec<Location>, Unavailable> {
        self.wait_until_loaded().await?;
        for position in positions {
            let document = json!({"uri": self.uri(path)});
            let context = json!({"includeDeclaration": false});
            let result =
                self.ask(method, json!({"textDocument": document, "position": position, "context": context})).await?;
            let found = answer::locations(&result, &self.root).map_err(|fault| self.language.failed(fault))?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    /// Diagnostics are asked for, because those that come unasked give no sign of being complete or current.
    pub async fn diagnostics(&mut self, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        self.wait_until_loaded().await?;
        match self.language {
            Language::Python => self.pull_diagnostics(path).await,
            Language::Rust => self.cargo_check(path).await,
            Language::TypeScript => self.ask_tsserver(path).await,
        }
    }

    async fn pull_diagnostics(&self, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        let report = self.ask("textDocument/diagnostic", json!({"textDocument": {"uri": self.uri(path)}})).await?;
        answer::diagnostics(&report["items"]).map_err(|fault| self.language.failed(fault))
    }

    /// rust-analyzer by itself misses most errors, so it is asked to run `cargo check`. Its own findings are for a file
    /// that the compiler did not get to.
    async fn cargo_check(&self, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        const WORK: &str = "running `cargo check`";
        let server = self.language.server();
        let state = &self.connection.state;
        if let Some(why) = state.borrow().load_error.clone() {
            return Err(Unavailable::Refused { server, why });
        }
        self.wait(|state| !state.is_checking, Instant::now(), WORK).await?;
        state.send_modify(|state| state.is_checking = true);
        self.connection.notify("rust-analyzer/runFlycheck", &json!({"textDocument": null}));
        self.wait(|state| !state.is_checking, self.deadline, WORK).await?;
        // This answer also comes after the last of the check's findings.
        let own = self.pull_diagnostics(path).await?;
        if let Some(why) = state.borrow().check_error.clone() {
            return Err(Unavailable::Refused { server, why });
        }
        let compilers =
            answer::diagnostics(state.borrow().published.get(&self.root.join(path)).unwrap_or(&Value::Null));
        compilers.map(|found| if found.is_empty() { own } else { found }).map_err(|fault| self.language.failed(fault))
    }

    async fn ask_tsserver(&self, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        let mut found = Vec::new();
        for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let command =
                json!({"command": "typescript.tsserverRequest", "arguments": [kind, {"file": self.uri(path)}]});
            let response = self.ask("workspace/executeCommand", command).await?;
            // No list at all is what comes once tsserver has died behind the server.
            let list = response.get("body").ok_or(Fault::Died("its tsserver is gone".into()));
            found.extend(list.and_then(answer::tsserver_diagnostics).map_err(|fault| self.language.failed(fault))?);
        }
        Ok(found)
    }

    async fn wait_until_loaded(&mut self) -> Result<(), Unavailable> {
        if self.language == Language::TypeScript {
            return Ok(());
        }
        let deadline = if self.is_overdue { Instant::now() } else { self.deadline };
        let outcome = self.wait(|state| state.is_loaded, deadline, "loading the project").await;
        self.is_overdue = outcome.is_err();
        outcome
    }

    /// Waits for work that can rightly take longer than a question may. A server that is late with it is kept.
    async fn wait(
        &self,
        is_done: fn(&ServerState) -> bool,
        deadline: Instant,
        work: &'static str,
    ) -> Result<(), Unavailable> {
        self.connection.wait_until(is_done, deadline).await.map_err(|fault| match fault {
            Fault::Timeout => Unavailable::Busy { server: self.language.server(), work },
            fault => self.language.failed(fault),
        })
    }

    async fn ask(&self, method: &str, params: Value) -> Result<Value, Unavailable> {
        match self.connection.ask(method, &params, self.deadline).await {
            Ok(Response::Result(result)) => Ok(result),
            Ok(Response::Error(why)) => Err(Unavailable::Refused { server: self.language.server(), why }),
            Err(fault) => Err(self.language.failed(fault)),
        }
    }

    fn uri(&self, path: &str) -> String {
        uri_of(&self.root.join(path))
    }
}
