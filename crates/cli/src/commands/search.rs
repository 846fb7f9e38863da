//! `search`. It needs no repository and writes only the index, so Ctrl-C may end it at any point.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::Observer;
use index::{Found, Index, MAX_QUERY_BYTES};
use indicatif::{ProgressBar, ProgressStyle};
use protocol::text::{decode, some_of};
use protocol::{Environment, Problem};
use serde_json::{Map, json};

use crate::console::{BOLD, CYAN, Console, PLAIN, Page};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::Models;
use crate::render::Progress;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Search {
    /// Words, a symbol, a traceback or a whole bug report, of up to 64 KiB; - reads standard input
    #[arg(required = true, value_name = "QUERY")]
    words: Vec<String>,
    /// The most files to print
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: usize,
    /// Rank by meaning too, with the embedding model
    #[arg(long)]
    semantic: bool,
}

impl Search {
    pub async fn run(&self, flags: &Flags, env: &Environment, console: Console) -> Result<Exit, Problem> {
        let query = self.query()?;
        let home = super::home(env)?;
        let (index, is_news) = open_index(&home, &index::root_of(&flags.folder), env)?;
        let found = if self.semantic {
            let embedder = Models { flags, settings: &Settings::load(env)?, env, home: &home }.embedder()?;
            let progress = Progress::new(console);
            let bar = Bar::new("embedding");
            let notices = |notice| progress.notice(notice);
            let advance = |done, total| bar.advance(done, total);
            let meant = index.search_by_meaning(&query, self.limit, &*embedder, &notices, &advance).await?;
            meant.note.iter().for_each(|it| Console::note(it));
            meant.found
        } else {
            index.search(&query, self.limit)
        };
        if is_news || found.is_empty() {
            index.notes().iter().for_each(|it| Console::note(it));
        }
        for place in &found {
            print(place, console);
        }
        if found.is_empty() && self.limit > 0 {
            let nearest = some_of(&index.nearest(&query), 5);
            let hint = if nearest.is_empty() { nearest } else { format!(" The nearest names: {nearest}") };
            Console::progress(Page::default().line(PLAIN, format!("Nothing matches that.{hint}")));
        }
        Ok(Exit::Done)
    }

    fn query(&self) -> Result<String, Problem> {
        let mut bytes = self.words.join(" ").into_bytes();
        if self.words == ["-"] {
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
}

/// With a bar while files are read. The flag says whether any were.
pub(super) fn open_index(home: &Path, root: &Path, env: &Environment) -> Result<(Index, bool), Problem> {
    let bar = Bar::new("indexing");
    let has_read = AtomicBool::new(false);
    let index = Index::open(&engine::index_folder(home), root, env, &|done, total| {
        has_read.store(true, Ordering::Relaxed);
        bar.advance(done, total);
    })?;
    Ok((index, has_read.into_inner()))
}

/// It is drawn only on a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn new(what: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{what} {{wide_bar}} {{pos}}/{{len}}"));
        Self(ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    fn advance(&self, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
        if done >= total {
            self.0.finish_and_clear();
        }
    }
}

fn print(Found { path, line, score, symbol, snippet, signals }: &Found, console: Console) {
    let rounded = |value: f32| (f64::from(value) * 1000.0).round() / 1000.0;
    let signals: Map<_, _> = signals.iter().map(|(name, value)| ((*name).into(), json!(rounded(*value)))).collect();
    let json = json!({"path": path, "line": line, "score": rounded(*score), "symbol": symbol, "snippet": snippet,
                      "signals": signals});
    let mut page = Page::default();
    page.put(BOLD, format!("{}:{line}", path.replace('\n', "\\n")));
    page.line(CYAN, symbol.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
    console.result(page.line(PLAIN, format!("    {snippet}")), &json);
}
