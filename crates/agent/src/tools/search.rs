//! `search`: by regular expression, through the index, and through a language server where there is one.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use index::Index;
use lsp::{Location, Servers};
use protocol::text::{count, headline, some_of};
use serde::Deserialize;
use syntax::Symbol;
use wildmatch::WildMatch;
use workspace::Workbench;

use super::relative;
use crate::arguments::parse;
use crate::blocking::blocking;
use crate::fence::Fence;
use crate::tool_result::{ToolError, ToolOutput};

pub(super) const MODES: [&str; 6] = ["regex", "ranked", "definition", "references", "outline", "diagnostics"];
const MOST_HITS: usize = 80;
const MOST_RANKED: usize = 12;
const MOST_SYMBOLS: usize = 300;

#[derive(Deserialize)]
struct Search {
    #[serde(alias = "query", alias = "regex", alias = "name")]
    pattern: Option<String>,
    path: Option<String>,
    glob: Option<String>,
    line: Option<usize>,
    mode: Option<Mode>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Regex,
    Ranked,
    #[serde(alias = "definitions")]
    Definition,
    References,
    Outline,
    Diagnostics,
}

/// A query owns its inputs, so that it can run on the blocking pool.
struct Query {
    root: PathBuf,
    index_folder: PathBuf,
    fence: Option<Fence>,
    mode: Mode,
    pattern: String,
    path: String,
    glob: Option<WildMatch>,
    line: Option<usize>,
}

#[derive(Default)]
struct Found {
    hits: Vec<String>,
    /// Remarks tell the model how far to trust the hits.
    remarks: Vec<String>,
}

impl From<Vec<String>> for Found {
    fn from(hits: Vec<String>) -> Self {
        Self { hits, remarks: Vec::new() }
    }
}

pub(super) async fn search(
    arguments: &str,
    bench: &mut Workbench,
    servers: &mut Servers,
    index_folder: &Path,
    fence: Option<&Fence>,
) -> Result<ToolOutput, ToolError> {
    let query = Query::parse(arguments, bench, index_folder, fence)?;
    let (Found { mut hits, mut remarks }, most) = match query.mode {
        Mode::Regex => (blocking(move || query.regex()).await??, MOST_HITS),
        Mode::Ranked => (blocking(move || query.ranked()).await??.into(), MOST_RANKED),
        Mode::Definition | Mode::References => (places(query, bench, servers).await?, MOST_HITS),
        Mode::Outline => (blocking(move || query.outline()).await??.into(), MOST_SYMBOLS),
        Mode::Diagnostics => (diagnostics(&query.path, bench, servers).await?.into(), MOST_HITS),
    };
    if hits.len() > most {
        remarks.push("There are more. Narrow the pattern or the path.".into());
        hits.truncate(most);
    }
    let summary = count(hits.len(), "hit");
    hits.extend(remarks.iter().map(|remark| format!("[{remark}]")));
    Ok(ToolOutput::new(true, summary, if hits.is_empty() { "There are none.".into() } else { hits.join("\n") }))
}

/// A language server answers for a use at a given line. The index answers otherwise, by name alone.
async fn places(query: Query, bench: &mut Workbench, servers: &mut Servers) -> Result<Found, ToolError> {
    let query = Arc::new(query);
    let index = blocking({
        let query = Arc::clone(&query);
        move || query.open_index()
    })
    .await??;
    let name = query.pattern.rsplit(['.', ':']).next().unwrap_or_default();
    let exact = match query.line_of_use(&index) {
        Some(line) if query.mode == Mode::Definition => servers.definitions(bench, &query.path, line, name).await,
        Some(line) => servers.references(bench, &query.path, line, name).await,
        None => Ok(Vec::new()),
    };
    Ok(blocking(move || query.places(&index, exact)).await?)
}

async fn diagnostics(file: &str, bench: &mut Workbench, servers: &mut Servers) -> Result<Vec<String>, ToolError> {
    if secrets::is_secret_file(file) {
        return Err(ToolError::failed("That file holds secrets."));
    }
    let found = servers.diagnostics(bench, file).await.map_err(ToolError::failed)?;
    Ok(found.iter().map(|found| hit(file, found.line, &format!("{}: {}", found.severity, found.message))).collect())
}

fn hit(path: &str, line: impl Display, text: &str) -> String {
    format!("{path}:{line}: {}", headline(text, 240))
}

impl Query {
    fn parse(arguments: &str, bench: &Workbench, index_folder: &Path, fence: Option<&Fence>) -> Result<Self, String> {
        let Search { pattern, path, glob, line, mode } =
            parse(arguments, r#"{"pattern": "def parse", "path": "src"}"#)?;
        let mode = mode.unwrap_or(Mode::Regex);
        let pattern = pattern.unwrap_or_default();
        let path = path.unwrap_or_default();
        // Some models give the file as the pattern, which they must fill in.
        let is_of_file = matches!(mode, Mode::Outline | Mode::Diagnostics);
        let path = if is_of_file && path.is_empty() { &pattern } else { &path };
        let path = relative(path, bench).trim_start_matches("./").trim_end_matches('/');
        let path = match fence {
            Some(fence) if !matches!(path, "" | ".") => fence.resolve(bench.path(), path)?,
            _ => path.to_owned(),
        };
        // Here `*` crosses folders, which leaves nothing for `**/` to do.
        let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| WildMatch::new(&glob.replace("**/", "*")));
        let root = bench.path().to_owned();
        Ok(Self { root, index_folder: index_folder.to_owned(), fence: fence.cloned(), mode, pattern, path, glob, line })
    }

    /// The index is opened anew for each search, since any command may have changed files. Only those are read again.
    fn open_index(&self) -> Result<Index, String> {
        Index::open_folder(&self.index_folder, &self.root, None, &|_, _| ()).map_err(|problem| problem.message)
    }

    fn may_see(&self, path: &str) -> bool {
        self.fence.as_ref().is_none_or(|fence| fence.shows(&self.root, path))
    }

    fn fits_glob(&self, path: &str) -> bool {
        let from_home = self.fence.as_ref().and_then(|fence| path.strip_prefix(fence.home()));
        let ends = [Some(path), path.rsplit('/').next(), from_home];
        self.glob.as_ref().is_none_or(|glob| ends.into_iter().flatten().any(|end| glob.matches(end)))
            && self.may_see(path)
    }

    fn is_wanted(&self, path: &str) -> bool {
        (matches!(&*self.path, "" | ".") || Path::new(path).starts_with(&self.path)) && self.fits_glob(path)
    }

    fn regex(&self) -> Result<Found, String> {
        if self.pattern.is_empty() {
            let index = self.open_index()?;
            let paths = index.files().iter().map(|file| file.path.clone());
            return Ok(paths.filter(|path| self.is_wanted(path)).collect::<Vec<_>>().into());
        }
        let lines =
            index::search_among(&self.root, &self.path, &self.pattern, MOST_HITS + 1, |path| self.fits_glob(path));
        if !lines.is_empty() {
            return Ok(lines.iter().map(|found| hit(&found.path, found.line, &found.text)).collect::<Vec<_>>().into());
        }
        // Models often put a description where a pattern is due.
        let hits = if self.pattern.split_whitespace().count() > 2 { self.ranked()? } else { Vec::new() };
        let instead = if hits.is_empty() { "" } else { " These places fit its words best." };
        Ok(Found { hits, remarks: vec![format!("No line matches. Files that git ignores are not searched.{instead}")] })
    }

    fn ranked(&self) -> Result<Vec<String>, String> {
        let is_narrowed = self.fence.is_some() || self.glob.is_some() || !self.path.is_empty();
        let ranked = self.open_index()?.search(&self.pattern, if is_narrowed { 2000 } else { 100 });
        let wanted = ranked.iter().filter(|found| self.is_wanted(&found.path)).take(MOST_RANKED);
        Ok(wanted.map(|found| hit(&found.path, found.line, &found.snippet)).collect())
    }

    /// The line counts only if the path is that of a file.
    fn line_of_use(&self, index: &Index) -> Option<usize> {
        self.line.filter(|_| index.file(&self.path).is_some())
    }

    /// `exact` is the language server's answer.
    fn places(&self, index: &Index, exact: Result<Vec<Location>, lsp::Unavailable>) -> Found {
        let mut remarks = Vec::new();
        let mut places = exact.unwrap_or_else(|why| {
            remarks.push(why.to_string());
            Vec::new()
        });
        if places.is_empty() {
            places = self.places_by_name(index);
            remarks.push(match places.is_empty() {
                true => self.not_found(index, &self.pattern),
                false => "Matched by name alone.".into(),
            });
        } else if !places.iter().all(|place| self.may_see(&place.path)) {
            places.retain(|place| self.may_see(&place.path));
            remarks.push("Places outside your component are left out.".into());
        }
        let text =
            |place: &Location| Some(index.text(&place.path)?.lines().nth(place.line.checked_sub(1)?)?.to_owned());
        let shown = places.iter().take(MOST_HITS + 1);
        Found {
            hits: shown.map(|place| hit(&place.path, place.line, &text(place).unwrap_or_default())).collect(),
            remarks,
        }
    }

    fn places_by_name(&self, index: &Index) -> Vec<Location> {
        let mut places: Vec<Location> = if self.mode == Mode::Definition {
            let symbols = index.definitions(&self.pattern).into_iter();
            symbols.map(|symbol| Location { path: symbol.path, line: symbol.first_line }).collect()
        } else {
            let uses = index.references(&self.pattern).into_iter();
            uses.map(|found| Location { path: found.path, line: found.line }).collect()
        };
        // The path of a use says where the name stands, and does not narrow the search.
        match self.line_of_use(index) {
            Some(_) => places.retain(|place| self.may_see(&place.path)),
            None => places.retain(|place| self.is_wanted(&place.path)),
        }
        places
    }

    fn outline(&self) -> Result<Vec<String>, String> {
        let index = self.open_index()?;
        index.file(&self.path).ok_or_else(|| self.not_found(&index, &self.path))?;
        let entry = |symbol: &Symbol| {
            let indent = "  ".repeat(symbol.qualified.matches('.').count());
            format!("{}-{}: {indent}{}", symbol.first_line, symbol.last_line, headline(&symbol.signature, 160))
        };
        Ok(index.outline(&self.path).iter().map(entry).collect())
    }

    fn not_found(&self, index: &Index, wanted: &str) -> String {
        // Behind a fence, the nearest names may be another component's.
        match some_of(&index.nearest(wanted), 5) {
            near if near.is_empty() || self.fence.is_some() => "Nothing of that name was found.".into(),
            near => format!("Nothing of that name was found. The nearest: {near}"),
        }
    }
}
