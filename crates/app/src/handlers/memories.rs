//! `memory`: searches, lists, adds to and prunes what is remembered.

use memory::{Entry, Kind, Memory, MemoryError, Scope};
use protocol::Problem;
use protocol::text::headline;

use super::Context;
use crate::exit::Exit;
use crate::ingest;
use crate::interrupt::Abort;
use crate::request::{MemoryRequest, MemoryScope};
use crate::update::Report;

const OWN_DOCUMENTS: [&str; 6] = ["README.md", "README.rst", "README", "CONTRIBUTING.md", "docs", "doc"];

pub(crate) async fn handle(cx: Context<'_>, request: MemoryRequest) -> Result<Exit, Problem> {
    let memory = cx.config.models().memory()?;
    let root = cx.engine.root();
    let report = match request {
        MemoryRequest::Search { query, limit } => {
            let recalled = engine::recall(cx.engine, &memory, &query, &[], limit, None, &|_| true).await?;
            cx.notes(&recalled.note);
            Report::Recalled(recalled.hits)
        }
        MemoryRequest::List { limit } => Report::Memories(memory.list(root, limit).await?),
        MemoryRequest::Add { text, scope } => add(cx, &memory, &text, scope).await?,
        MemoryRequest::Ingest { source } => {
            let research = cx.config.settings.research(&cx.config.platform.env, root)?;
            let folder = &cx.config.invocation.folder;
            let (passages, notes) = ingest::ingest(cx.engine, &memory, &research, folder, &source).await?;
            cx.notes(&notes);
            Report::Ingested { source, passages }
        }
        MemoryRequest::Correct { id, text } => Report::Corrected(correct(cx, &memory, &id, &text).await?),
        MemoryRequest::Forget { id } => Report::Forgotten(memory.forget(&id).await?),
    };
    cx.frontend.report(report);
    Ok(Exit::Done)
}

pub(crate) async fn ingest_own_documents(cx: Context<'_>) -> Result<(), Abort> {
    for source in OWN_DOCUMENTS.into_iter().filter(|name| cx.engine.root().join(name).exists()) {
        let ingesting = Box::pin(handle(cx, MemoryRequest::Ingest { source: source.into() }));
        // A document with no text is no reason to leave out the others.
        if let Err(Abort::Interrupted) = cx.interrupt.guard(ingesting).await {
            return Err(Abort::Interrupted);
        }
    }
    Ok(())
}

async fn add(cx: Context<'_>, memory: &Memory, text: &str, scope: MemoryScope) -> Result<Report, Problem> {
    let (scope, kind) = match scope {
        MemoryScope::Repository => (cx.engine.memory_scope(), Kind::Note),
        MemoryScope::User => (Scope::User, Kind::Preference),
        MemoryScope::Organisation => {
            let organisation = memory.organisation_of(cx.engine.root())?.ok_or_else(|| {
                Problem::usage("this repository is in no organisation")
                    .with_remedy("Put it in one on the home page of `devagent serve`.")
            })?;
            (organisation, Kind::Preference)
        }
    };
    let entry = entry_by_person(cx, scope, kind, text);
    let is_new = memory.add(&entry).await?;
    Ok(Report::Remembered { entry, is_new })
}

/// The new text is stored before the old is forgotten, so that a refusal loses nothing.
async fn correct(cx: Context<'_>, memory: &Memory, id: &str, text: &str) -> Result<Entry, Problem> {
    let old = memory.list(cx.engine.root(), usize::MAX).await?.into_iter().find(|entry| entry.id == id);
    let old = old.ok_or_else(|| MemoryError::NotFound(headline(id, 200)))?;
    let new = Entry { run: old.run, files: old.files, ..entry_by_person(cx, old.scope, old.kind, text) };
    memory.add(&new).await?;
    if new.id != old.id {
        memory.forget(&old.id).await?;
    }
    Ok(new)
}

fn entry_by_person(cx: Context<'_>, scope: Scope, kind: Kind, text: &str) -> Entry {
    Entry { role: Some("person".into()), ..Entry::new(scope, kind, cx.engine.secrets().masked(text).trim()) }
}
