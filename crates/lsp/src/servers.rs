//! The servers of a workbench: started when they are needed, and given up when they fail.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::text::clip;
use workspace::Workbench;

use crate::answer::{Diagnostic, Location};
use crate::language::Language;
use crate::position::{last_part, positions};
use crate::server::Server;
use crate::sources::Sources;
use crate::unavailable::{Fault, Unavailable};

const USUAL_TIMEOUT: Duration = Duration::from_mins(1);
/// How often a server that has worked is started again after dying. A command or a limit may have killed it.
const MOST_RESTARTS: usize = 2;
const MAX_TEXT_BYTES: usize = 1000;

/// The servers end when this is dropped. Any question can be cancelled by dropping its future.
pub struct Servers {
    /// How long one question may wait for a server, with its start.
    pub time_limit: Duration,
    supervisors: HashMap<Language, Supervisor>,
}

/// Starts one language's server, restarts it, and gives it up.
#[derive(Default)]
struct Supervisor {
    server: Option<Server>,
    restarts: usize,
    /// Why the server is not tried again.
    given_up: Option<Unavailable>,
}

impl Default for Servers {
    fn default() -> Self {
        Self { time_limit: USUAL_TIMEOUT, supervisors: HashMap::new() }
    }
}

impl Servers {
    /// Where `name`, as it is used on that line, is defined. Lines count from 1.
    pub async fn definitions(
        &mut self,
        bench: &mut Workbench,
        path: &str,
        line: usize,
        name: &str,
    ) -> Result<Vec<Location>, Unavailable> {
        self.locations(bench, path, line, name, LocationKind::Definitions).await
    }

    /// Where `name` is used, without its definition.
    pub async fn references(
        &mut self,
        bench: &mut Workbench,
        path: &str,
        line: usize,
        name: &str,
    ) -> Result<Vec<Location>, Unavailable> {
        self.locations(bench, path, line, name, LocationKind::References).await
    }

    /// The file's errors and warnings, sorted by line.
    pub async fn diagnostics(&mut self, bench: &mut Workbench, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        let file = QueriedFile::find(bench, path).await?;
        let time_limit = self.time_limit;
        let supervisor = self.supervisors.entry(file.language).or_default();
        let mut found = loop {
            let outcome =
                async { supervisor.ready(bench, &file, time_limit).await?.diagnostics(&file.path).await }.await;
            if let Some(outcome) = supervisor.handle_outcome(bench, outcome) {
                break outcome?;
            }
        };
        for diagnostic in &mut found {
            mask_and_clip(bench, &mut diagnostic.message);
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    async fn locations(
        &mut self,
        bench: &mut Workbench,
        path: &str,
        line: usize,
        name: &str,
        kind: LocationKind,
    ) -> Result<Vec<Location>, Unavailable> {
        let file = QueriedFile::find(bench, path).await?;
        let time_limit = self.time_limit;
        let positions = positions(&file.path, &file.text, line, name)?;
        let supervisor = self.supervisors.entry(file.language).or_default();
        loop {
            let attempt = async {
                let server = supervisor.ready(bench, &file, time_limit).await?;
                let method = match kind {
                    LocationKind::Definitions => "textDocument/definition",
                    LocationKind::References => {
                        server.open_mentions(last_part(name));
                        "textDocument/references"
                    }
                };
                server.locations(method, &file.path, &positions).await
            };
            let outcome = attempt.await;
            if let Some(outcome) = supervisor.handle_outcome(bench, outcome) {
                return outcome;
            }
        }
    }
}

#[derive(Clone, Copy)]
enum LocationKind {
    Definitions,
    References,
}

/// The file that a question is about.
struct QueriedFile {
    language: Language,
    path: String,
    text: String,
    sources: Sources,
}

impl QueriedFile {
    async fn find(bench: &mut Workbench, path: &str) -> Result<Self, Unavailable> {
        let (language, _) = Language::of(path).ok_or_else(|| Unavailable::NoServer(path.to_owned()))?;
        let given = Path::new(path);
        let relative = given.strip_prefix(bench.workdir()).or(given.strip_prefix(".")).unwrap_or(given);
        let path = relative.components().collect::<PathBuf>().to_string_lossy().into_owned();
        let folder = bench.path().to_owned();
        let scan = tokio::task::spawn_blocking(move || Sources::scan(&folder, language)).await;
        let sources = scan.map_err(|error| Unavailable::Sandbox(error.to_string()))?;
        if language == Language::Rust && sources.outermost("Cargo.toml").next().is_none() {
            return Err(Unavailable::Refused { server: language.server(), why: "there is no Cargo.toml".into() });
        }
        Ok(Self { language, text: sources.read(&path)?, path, sources })
    }
}

impl Supervisor {
    /// Returns a server that knows the files as they are now.
    async fn ready(
        &mut self,
        bench: &mut Workbench,
        file: &QueriedFile,
        time_limit: Duration,
    ) -> Result<&mut Server, Unavailable> {
        if let Some(why) = &self.given_up {
            return Err(why.clone());
        }
        self.server.take_if(|server| !(bench.holds(&server.leash) && server.catch_up(&file.sources, time_limit)));
        let server = match self.server.take() {
            Some(server) => server,
            None => Box::pin(Server::start(file.language, bench, file.sources.clone(), time_limit)).await?,
        };
        let server = self.server.insert(server);
        server.sync_file(&file.path, file.text.clone());
        Ok(server)
    }

    /// Stops a server that failed. `None` says to ask a new one.
    fn handle_outcome<T>(
        &mut self,
        bench: &Workbench,
        outcome: Result<T, Unavailable>,
    ) -> Option<Result<T, Unavailable>> {
        let Err(mut why) = outcome else {
            if let Some(server) = &mut self.server {
                server.has_answered = true;
            }
            return Some(outcome);
        };
        if self.given_up.is_none()
            && let Some(text) = why.server_text()
        {
            mask_and_clip(bench, text);
        }
        if let Unavailable::Failed { fault, .. } = &why {
            let has_worked = self.server.take().is_some_and(|server| server.has_answered);
            if has_worked && matches!(fault, Fault::Died(_)) && self.restarts < MOST_RESTARTS {
                self.restarts += 1;
                return None;
            }
            self.given_up = Some(why.clone());
        }
        Some(Err(why))
    }
}

/// Makes a server's words fit for a prompt.
fn mask_and_clip(bench: &Workbench, text: &mut String) {
    bench.secrets().hide(text);
    *text = clip(text, MAX_TEXT_BYTES).into_owned();
}
