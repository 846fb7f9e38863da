//! What a run's agents get out of memory. A memory that fails never stops a run.

use std::cell::LazyCell;

use memory::{Entry, Hit, Kind, Memory, MemoryError, Prepay, Query, Recalled, Scope};
use protocol::text::{clip, some_of};
use protocol::{Oid, Problem};

use super::RunStore;
use crate::engine::Engine;
use crate::task::Task;

const MAX_RECALLED: usize = 3;
const MAX_PASSAGES: usize = 4;
const MAX_PREFERENCES: usize = 5;

/// Entries about files that are not as they are in `files` rank lower. Without `files`, the checkout is meant.
pub async fn recall(
    engine: &Engine,
    memory: &Memory,
    text: &str,
    kinds: &[Kind],
    limit: usize,
    files: Option<&Oid>,
    prepay: Prepay<'_>,
) -> Result<Recalled, MemoryError> {
    let repo = &engine.repo;
    let tree = || files.cloned().or_else(|| Some(repo.snapshot().ok()?.commit));
    let blobs = LazyCell::new(|| tree().and_then(|tree| repo.blobs(&tree).ok()).unwrap_or_default());
    let is_current = |path: &str, blob: &str| blobs.get(path).is_some_and(|current| current.as_str() == blob);
    let query = Query { limit, kinds, is_current: &is_current, prepay, ..Query::new(engine.root(), text) };
    memory.recall(query, &|notice| engine.observer.notice(notice)).await
}

/// The passages of ingested documentation that bear on the text.
pub(crate) async fn passages(engine: &Engine, memory: Option<&Memory>, text: &str, prepay: Prepay<'_>) -> Vec<String> {
    let Some(memory) = memory else { return Vec::new() };
    let found = recall(engine, memory, text, &[Kind::Documentation], MAX_PASSAGES, None, prepay).await;
    found.unwrap_or_default().hits.into_iter().map(|hit| hit.entry.text).collect()
}

/// The few entries that bear on the step under way, and on its defect if it has one.
pub(super) async fn for_step(
    engine: &Engine,
    store: &dyn RunStore,
    memory: Option<&Memory>,
) -> Result<Vec<String>, Problem> {
    let run = store.run().clone();
    let task = Task::current(&run)?;
    let defects = task.work.defects();
    let trouble = match defects.first() {
        Some(defect) => clip(&defect.root_cause_analysis, 1000).into(),
        None => task.work.survey.as_ref().map(|survey| some_of(&survey.failing, 3)).unwrap_or_default(),
    };
    let text = format!("{}\n{trouble}", clip(&task.step.goal.text, 1000));
    // The baton already says what the last step's synopsis does.
    let last_synopsis = run.steps.baton().map(|baton| &baton.project_status_vector_id);
    // A plan's steps resemble one another, and their synopses would crowd out all else.
    let mut has_sibling = false;
    let is_wanted = |Hit { entry, .. }: &Hit| match entry.kind {
        _ if entry.run.as_ref() != Some(store.id()) => true,
        Kind::Synopsis => Some(&entry.id) != last_synopsis && !std::mem::replace(&mut has_sibling, true),
        Kind::Fix => !defects.is_empty(),
        _ => true,
    };
    search(engine, store, memory, &text, &task.work.base, is_wanted).await
}

/// The person's preferences, the experience that bears on the text, and a passage of documentation if one does.
pub(crate) async fn search(
    engine: &Engine,
    store: &dyn RunStore,
    memory: Option<&Memory>,
    text: &str,
    files: &Oid,
    is_wanted: impl FnMut(&Hit) -> bool,
) -> Result<Vec<String>, Problem> {
    let Some(memory) = memory else { return Ok(Vec::new()) };
    let prepay = |cost| store.prepay_embeddings(cost);
    let recall = |kinds, limit| recall(engine, memory, text, kinds, limit, Some(files), &prepay);
    let Recalled { mut hits, note } = match recall(&Kind::EXPERIENCE, MAX_RECALLED * 4).await {
        Ok(recalled) => recalled,
        Err(error) => {
            store.note(format!("memory cannot be read: {error}"))?;
            return Ok(Vec::new());
        }
    };
    if let Some(note) = note {
        store.note(note)?;
    }
    let preferences = latest_preferences(engine, memory).await;
    hits.retain(|hit| preferences.iter().all(|preference| preference.id != hit.entry.id));
    let passages = recall(&[Kind::Documentation], 1).await.unwrap_or_default().hits;
    let mut lines: Vec<String> = preferences.iter().map(|entry| format!("({}) {}", entry.kind, entry.text)).collect();
    for Hit { entry, stale, .. } in hits.into_iter().filter(is_wanted).take(MAX_RECALLED).chain(passages) {
        let caveat = if stale { ", of code that has changed" } else { "" };
        lines.push(format!("({}{caveat}) {}", entry.kind, entry.text));
    }
    Ok(lines)
}

/// These are shown whatever the step is about. A preference that was stated in another repository, outside its
/// organisation, has to be recalled by its meaning.
async fn latest_preferences(engine: &Engine, memory: &Memory) -> Vec<Entry> {
    let mut entries = memory.list_of(engine.root(), &[Kind::Preference], 100).await.unwrap_or_default();
    let runs = if entries.is_empty() { Vec::new() } else { engine.runs().unwrap_or_default() };
    let is_shared = |entry: &Entry| matches!(entry.scope, Scope::Organisation(_));
    entries.retain(|entry| is_shared(entry) || entry.run.as_ref().is_none_or(|run| runs.contains(run)));
    entries.truncate(MAX_PREFERENCES);
    entries
}
