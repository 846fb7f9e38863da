//! How often a reworded defect finds its earlier fix with the real model, beside recall by keyword alone.
//!
//! `cargo run -p devagent-inference --example recall -- SET [--fix-only] [--verbose]`
//!
//! In `steps_tuning` and `steps_test`, memories and queries have the form that a run gives them. In `tuning` and
//! `held_out`, a memory is the defect as it was first reported, with its fix, and `--fix-only` leaves out the report.
#![expect(clippy::print_stdout, reason = "it prints its figures")]

mod cases;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use inference::{DEFAULT_EMBEDDER, Embedder};
use memory::{Entry, Kind, Memory, Query, Scope, StoreKind};
use model::Embed;
use protocol::Environment;

use cases::Set;

const REPOSITORY: &str = "/project";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let verbose = std::env::args().any(|argument| argument == "--verbose");
    let fix_only = std::env::args().any(|argument| argument == "--fix-only");
    let set = std::env::args().nth(1).and_then(|name| Set::named(&name, fix_only));
    let Set { queries, others } = set.ok_or("name a set of cases: steps_tuning, steps_test, tuning or held_out")?;
    let fixes: Vec<_> = queries.iter().filter_map(|(_, fix)| fix.as_ref()).collect();
    let texts = fixes.iter().copied().chain(&others);
    let entries: Vec<_> = texts.map(|text| Entry::new(Scope::Repository(REPOSITORY.into()), Kind::Fix, text)).collect();

    let environment: Environment = std::env::vars_os().collect();
    let models = Path::new(environment.get("HOME").ok_or("HOME is not set")?).join(".cache/devagent-tests/models");
    let embedder: Arc<dyn Embed> = Arc::new(Embedder::new(DEFAULT_EMBEDDER, models, &environment));
    for what in ["loading the model and embedding a query", "embedding a query"] {
        let started = Instant::now();
        embedder.embed(&[queries[0].0.clone()], &|_| ()).await?;
        println!("{what}: {:.1?}", started.elapsed());
    }
    let home = tempfile::tempdir()?;
    let hybrid = Memory::open(home.path(), StoreKind::Sqlite, Some(embedder))?;
    hybrid.add_all(&entries).await?;
    let (started, query) = (Instant::now(), |text| Query { limit: 3, ..Query::new(Path::new(REPOSITORY), text) });
    while let Some(note) = hybrid.recall(query("anything"), &|_| ()).await?.note {
        if !note.contains("not embedded yet") {
            return Err(note.into());
        }
    }
    println!("embedding {} memories: {:.1?}", entries.len(), started.elapsed());

    for (name, memory) in [("hybrid", hybrid), ("keyword only", Memory::open(home.path(), StoreKind::Sqlite, None)?)] {
        let (mut found, mut first, mut others, mut answered) = (0, 0, 0, 0);
        for (text, fix) in &queries {
            let (text, fix) = (text.as_str(), fix.as_deref());
            let hits = memory.recall(query(text), &|_| ()).await?.hits;
            let place = hits.iter().position(|hit| Some(hit.entry.text.as_str()) == fix);
            found += usize::from(place.is_some());
            first += usize::from(place == Some(0));
            others += fix.map_or(0, |_| hits.len() - usize::from(place.is_some()));
            answered += usize::from(fix.is_none() && !hits.is_empty());
            if verbose {
                let scores: Vec<_> =
                    hits.iter().map(|hit| format!("{:.2} {:.40}", hit.score, hit.entry.text)).collect();
                println!("  {place:?} {text:.50}: {scores:?}");
            }
        }
        println!("{name}: {found} of {} fixes in the top three, {first} first, with {others} other hits", fixes.len());
        println!("{name}: {answered} of {} unrelated queries returned something", queries.len() - fixes.len());
    }
    Ok(())
}
