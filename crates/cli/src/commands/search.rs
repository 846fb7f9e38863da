//! `search`. It needs no repository and writes only the index, so Ctrl-C may end it at any point.

use std::io::Read;

use app::Exit;
use app::indexing::{self, OpenedIndex};
use index::{Found, MAX_QUERY_BYTES};
use protocol::Problem;
use protocol::text::{decode, some_of};
use serde_json::{Map, json};

use super::context::Context;
use crate::args::Search;
use crate::console::{BOLD, CYAN, Console, PLAIN, Page};
use crate::render::Bar;

pub(super) async fn run(cx: &Context, search: &Search) -> Result<Exit, Problem> {
    let query = query(&search.words)?;
    let frontend = cx.frontend();
    let root = index::root_of(&cx.invocation.folder);
    let OpenedIndex { index, has_changed } = indexing::open(&cx.platform, &root, &*frontend)?;
    let found = if search.semantic {
        let embedder = cx.config()?.models().embedder()?;
        let bar = Bar::new("embedding");
        let on_notice = |notice| frontend.notice(notice);
        let on_progress = |done, total| bar.advance(done, total);
        let by_meaning = index.search_by_meaning(&query, search.limit, &*embedder, &on_notice, &on_progress).await?;
        if let Some(note) = &by_meaning.note {
            Console::note(note);
        }
        by_meaning.found
    } else {
        index.search(&query, search.limit)
    };
    if has_changed || found.is_empty() {
        for note in index.notes() {
            Console::note(note);
        }
    }
    for place in &found {
        print(place, cx.console);
    }
    if found.is_empty() && search.limit > 0 {
        let nearest = some_of(&index.nearest(&query), 5);
        let hint = if nearest.is_empty() { nearest } else { format!(" The nearest names: {nearest}") };
        Console::progress(Page::default().line(PLAIN, format!("Nothing matches that.{hint}")));
    }
    Ok(Exit::Done)
}

fn query(words: &[String]) -> Result<String, Problem> {
    let mut bytes = words.join(" ").into_bytes();
    if words == ["-"] {
        bytes.clear();
        std::io::stdin()
            .take(MAX_QUERY_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Problem::usage(format!("standard input cannot be read: {error}")))?;
    }
    let query = decode(&bytes);
    if bytes.len() > MAX_QUERY_BYTES {
        let problem = Problem::usage(format!("the query is longer than {} KiB", MAX_QUERY_BYTES >> 10));
        Err(problem.with_remedy("Give the part that matters, such as the last lines of a log."))
    } else if query.trim().is_empty() {
        Err(Problem::usage("the query is empty").with_remedy("Give some words, a symbol or a bug report."))
    } else {
        Ok(query)
    }
}

fn print(Found { path, line, score, symbol, snippet, signals }: &Found, console: Console) {
    let rounded = |value: f32| (f64::from(value) * 1000.0).round() / 1000.0;
    let signals: Map<_, _> = signals.iter().map(|(name, value)| ((*name).into(), json!(rounded(*value)))).collect();
    let json = json!({"path": path, "line": line, "score": rounded(*score), "symbol": symbol, "snippet": snippet,
                      "signals": signals});
    let mut page = Page::default();
    page.put(BOLD, format!("{}:{line}", path.replace('\n', "\\n")));
    page.line(CYAN, symbol.as_ref().map(|symbol| format!("  {symbol}")).unwrap_or_default());
    console.result(page.line(PLAIN, format!("    {snippet}")), &json);
}
