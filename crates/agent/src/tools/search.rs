//! `search`: by regular expression, through the index, and through a language server where there is one.

use std::fmt::Display;
use std::path::Path;

use index::Index;
use lsp::{Location, Servers};
use protocol::text::{count, headline, some_of};
use serde::Deserialize;
use syntax::Symbol;
use wildmatch::WildMatch;
use workspace::Workbench;

use super::{Answer, parse, relative};
use crate::fence::Fence;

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

#[derive(Clone, Copy, Deserialize)]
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

struct Searcher<'a> {
    bench: &'a mut Workbench,
    servers: &'a mut Servers,
    cache: &'a Path,
    fence: Option<&'a Fence>,
    pattern: &'a str,
    path: &'a str,
    glob: Option<WildMatch>,
    /// What the model should know of the hits.
    remarks: Vec<String>,
}

pub(super) async fn search(
    arguments: &str,
    bench: &mut Workbench,
    servers: &mut Servers,
    cache: &Path,
    fence: Option<&Fence>,
) -> Result<Answer, String> {
    let Search { pattern, path, glob, line, mode } = parse(arguments, r#"{"pattern": "def parse", "path": "src"}"#)?;
    let pattern = pattern.unwrap_or_default();
    let path = path.unwrap_or_default();
    // Some models give the file as the pattern, which they must fill in.
    let is_of_file = matches!(mode, Some(Mode::Outline | Mode::Diagnostics));
    let path = if is_of_file && path.is_empty() { &pattern } else { &path };
    let path = relative(path, bench).trim_start_matches("./").trim_end_matches('/');
    let fenced = fence.filter(|_| !matches!(path, "" | "."));
    let path = &fenced.map_or_else(|| Ok(path.to_owned()), |fence| fence.resolve(bench.path(), path))?;
    // Here `*` crosses folders, which leaves nothing for `**/` to do.
    let glob = glob.filter(|it| !it.is_empty()).map(|it| WildMatch::new(&it.replace("**/", "*")));
    let mut searcher = Searcher { bench, servers, cache, fence, pattern: &pattern, path, glob, remarks: Vec::new() };
    let (mut hits, most) = match mode.unwrap_or(Mode::Regex) {
        Mode::Regex => (searcher.regex()?, MOST_HITS),
        Mode::Ranked => (searcher.ranked()?, MOST_RANKED),
        mode @ (Mode::Definition | Mode::References) => (searcher.places(mode, line).await?, MOST_HITS),
        Mode::Outline => (searcher.outline()?, MOST_SYMBOLS),
        Mode::Diagnostics => (searcher.diagnostics().await?, MOST_HITS),
    };
    if hits.len() > most {
        searcher.remarks.push("There are more. Narrow the pattern or the path.".into());
    }
    hits.truncate(most);
    let summary = count(hits.len(), "hit");
    hits.extend(searcher.remarks.iter().map(|remark| format!("[{remark}]")));
    Ok(Answer { ok: true, summary, text: if hits.is_empty() { "There are none.".into() } else { hits.join("\n") } })
}

fn hit(path: &str, line: impl Display, text: &str) -> String {
    format!("{path}:{line}: {}", headline(text, 240))
}

impl Searcher<'_> {
    /// It is opened anew, since any command may have changed the files. Only those are read again.
    fn index(&self) -> Result<Index, String> {
        Index::open_folder(self.cache, self.bench.path(), None, &|_, _| ()).map_err(|problem| problem.message)
    }

    fn may_see(&self, path: &str) -> bool {
        self.fence.is_none_or(|fence| fence.shows(self.bench.path(), path))
    }

    fn fits_glob(&self, path: &str) -> bool {
        let ends = [Some(path), path.rsplit('/').next(), self.fence.and_then(|it| path.strip_prefix(it.home()))];
        self.glob.as_ref().is_none_or(|glob| ends.into_iter().flatten().any(|it| glob.matches(it)))
            && self.may_see(path)
    }

    fn is_wanted(&self, path: &str) -> bool {
        (matches!(self.path, "" | ".") || Path::new(path).starts_with(self.path)) && self.fits_glob(path)
    }

    fn regex(&mut self) -> Result<Vec<String>, String> {
        if self.pattern.is_empty() {
            let index = self.index()?;
            return Ok(index.files().iter().map(|it| it.path.clone()).filter(|it| self.is_wanted(it)).collect());
        }
        let hits =
            index::search_among(self.bench.path(), self.path, self.pattern, MOST_HITS + 1, |it| self.fits_glob(it));
        if !hits.is_empty() {
            return Ok(hits.iter().map(|it| hit(&it.path, it.line, &it.text)).collect());
        }
        // Models often put a description where a pattern is due.
        let ranked = if self.pattern.split_whitespace().count() > 2 { self.ranked()? } else { Vec::new() };
        let instead = if ranked.is_empty() { "" } else { " These places fit its words best." };
        self.remarks.push(format!("No line matches. Files that git ignores are not searched.{instead}"));
        Ok(ranked)
    }

    fn ranked(&self) -> Result<Vec<String>, String> {
        let is_narrowed = self.fence.is_some() || self.glob.is_some() || !self.path.is_empty();
        let found = self.index()?.search(self.pattern, if is_narrowed { 2000 } else { 100 });
        Ok(found
            .iter()
            .filter(|it| self.is_wanted(&it.path))
            .take(MOST_RANKED)
            .map(|it| hit(&it.path, it.line, &it.snippet))
            .collect())
    }

    async fn places(&mut self, mode: Mode, line: Option<usize>) -> Result<Vec<String>, String> {
        let index = self.index()?;
        let is_definition = matches!(mode, Mode::Definition);
        let name = self.pattern.rsplit(['.', ':']).next().unwrap_or_default();
        let use_at = line.filter(|_| index.file(self.path).is_some());
        let exact = match use_at {
            Some(line) if is_definition => self.servers.definitions(self.bench, self.path, line, name).await,
            Some(line) => self.servers.references(self.bench, self.path, line, name).await,
            None => Ok(Vec::new()),
        };
        let mut places = exact.unwrap_or_else(|why| {
            self.remarks.push(why.to_string());
            Vec::new()
        });
        let known = places.len();
        places.retain(|it| self.may_see(&it.path));
        if places.len() < known {
            self.remarks.push("Places outside your component are left out.".into());
        }
        if known == 0 {
            places = match is_definition {
                true => index
                    .definitions(self.pattern)
                    .into_iter()
                    .map(|it| Location { path: it.path, line: it.first_line })
                    .collect(),
                false => index
                    .references(self.pattern)
                    .into_iter()
                    .map(|it| Location { path: it.path, line: it.line })
                    .collect(),
            };
            places.retain(|it| if use_at.is_some() { self.may_see(&it.path) } else { self.is_wanted(&it.path) });
            self.remarks.push(if places.is_empty() {
                self.nearest(&index, self.pattern)
            } else {
                "Matched by name alone.".into()
            });
        }
        let text = |it: &Location| Some(index.text(&it.path)?.lines().nth(it.line.checked_sub(1)?)?.to_owned());
        Ok(places.iter().take(MOST_HITS + 1).map(|it| hit(&it.path, it.line, &text(it).unwrap_or_default())).collect())
    }

    fn outline(&self) -> Result<Vec<String>, String> {
        let index = self.index()?;
        index.file(self.path).ok_or_else(|| self.nearest(&index, self.path))?;
        let entry = |it: &Symbol| {
            let indent = "  ".repeat(it.qualified.matches('.').count());
            format!("{}-{}: {indent}{}", it.first_line, it.last_line, headline(&it.signature, 160))
        };
        Ok(index.outline(self.path).iter().map(entry).collect())
    }

    async fn diagnostics(&mut self) -> Result<Vec<String>, String> {
        let file =
            Some(self.path.to_owned()).filter(|it| !secrets::is_secret_file(it)).ok_or("That file holds secrets.")?;
        let found = self.servers.diagnostics(self.bench, &file).await.map_err(|why| why.to_string())?;
        Ok(found.iter().map(|it| hit(&file, it.line, &format!("{}: {}", it.severity, it.message))).collect())
    }

    fn nearest(&self, index: &Index, wanted: &str) -> String {
        // Behind a fence, the nearest names may be another component's.
        match some_of(&index.nearest(wanted), 5) {
            near if near.is_empty() || self.fence.is_some() => "Nothing of that name was found.".into(),
            near => format!("Nothing of that name was found. The nearest: {near}"),
        }
    }
}
