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

const PATIENCE: Duration = Duration::from_mins(1);
/// How often a server that has worked is started again after dying. A command or a limit may have killed it.
const MOST_REVIVALS: usize = 2;
const MAX_TEXT_BYTES: usize = 1000;

/// Dropping it ends them. Any question can be cancelled by dropping its future.
pub struct Servers {
    /// How long one question may wait for a server, with its start.
    pub patience: Duration,
    slots: HashMap<Language, Slot>,
}

#[derive(Default)]
struct Slot {
    server: Option<Server>,
    revivals: usize,
    /// Why it is not tried again.
    given_up: Option<Unavailable>,
}

impl Default for Servers {
    fn default() -> Self {
        Self { patience: PATIENCE, slots: HashMap::new() }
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
        self.locations(bench, path, line, name, Want::Definitions).await
    }

    /// Where it is used, without its definition.
    pub async fn references(
        &mut self,
        bench: &mut Workbench,
        path: &str,
        line: usize,
        name: &str,
    ) -> Result<Vec<Location>, Unavailable> {
        self.locations(bench, path, line, name, Want::References).await
    }

    /// What is wrong in that file, by line.
    pub async fn diagnostics(&mut self, bench: &mut Workbench, path: &str) -> Result<Vec<Diagnostic>, Unavailable> {
        let file = Subject::find(bench, path).await?;
        let patience = self.patience;
        let slot = self.slots.entry(file.language).or_default();
        let mut found = loop {
            let outcome = async { slot.ready(bench, &file, patience).await?.diagnostics(&file.path).await }.await;
            if let Some(outcome) = slot.settle(bench, outcome) {
                break outcome?;
            }
        };
        for diagnostic in &mut found {
            tame(bench, &mut diagnostic.message);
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
        want: Want,
    ) -> Result<Vec<Location>, Unavailable> {
        let file = Subject::find(bench, path).await?;
        let patience = self.patience;
        let positions = positions(&file.path, &file.text, line, name)?;
        let slot = self.slots.entry(file.language).or_default();
        loop {
            let attempt = async {
                let server = slot.ready(bench, &file, patience).await?;
                let method = match want {
                    Want::Definitions => "textDocument/definition",
                    Want::References => {
                        server.show_mentions(last_part(name));
                        "textDocument/references"
                    }
                };
                server.locations(method, &file.path, &positions).await
            };
            let outcome = attempt.await;
            if let Some(outcome) = slot.settle(bench, outcome) {
                return outcome;
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Want {
    Definitions,
    References,
}

/// The file that a question is about.
struct Subject {
    language: Language,
    path: String,
    text: String,
    sources: Sources,
}

impl Subject {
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

impl Slot {
    /// A server that knows the files as they are now.
    async fn ready(
        &mut self,
        bench: &mut Workbench,
        file: &Subject,
        patience: Duration,
    ) -> Result<&mut Server, Unavailable> {
        self.given_up.clone().map_or(Ok(()), Err)?;
        self.server.take_if(|server| !(bench.holds(&server.leash) && server.catch_up(&file.sources, patience)));
        let server = match self.server.take() {
            Some(server) => server,
            None => Box::pin(Server::start(file.language, bench, file.sources.clone(), patience)).await?,
        };
        let server = self.server.insert(server);
        server.show(&file.path, file.text.clone());
        Ok(server)
    }

    /// Stops a server that failed. `None` says to ask a new one.
    fn settle<T>(&mut self, bench: &Workbench, outcome: Result<T, Unavailable>) -> Option<Result<T, Unavailable>> {
        let Err(mut why) = outcome else {
            self.server.iter_mut().for_each(|server| server.has_answered = true);
            return Some(outcome);
        };
        if self.given_up.is_none() {
            why.quotation().into_iter().for_each(|text| tame(bench, text));
        }
        if let Unavailable::Failed { fault, .. } = &why {
            let has_worked = self.server.take().is_some_and(|server| server.has_answered);
            if has_worked && matches!(fault, Fault::Died(_)) && self.revivals < MOST_REVIVALS {
                self.revivals += 1;
                return None;
            }
            self.given_up = Some(why.clone());
        }
        Some(Err(why))
    }
}

/// Makes a server's words fit for a prompt.
fn tame(bench: &Workbench, text: &mut String) {
    bench.secrets().hide(text);
    *text = clip(text, MAX_TEXT_BYTES).into_owned();
}
