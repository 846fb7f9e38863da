//! Entries of the memory.

use memory::{Entry, Hit, Ingested};
use protocol::text::{clip, count, headline};

use crate::console::{BOLD, DIM, PLAIN, Page};

pub fn hits(hits: &[Hit]) -> Page {
    let mut page = Page::default();
    for hit in hits {
        title(&mut page, &hit.entry, if hit.stale { "; its code has changed since" } else { "" });
        page.row("", clip(&hit.entry.text, 1200));
    }
    if hits.is_empty() {
        page.line(PLAIN, "Nothing that is remembered bears on that.");
    }
    page
}

pub fn list(entries: &[Entry]) -> Page {
    let mut page = Page::default();
    for entry in entries {
        title(&mut page, entry, "");
        page.row("", headline(&entry.text, 200));
    }
    if entries.is_empty() {
        page.line(PLAIN, "Nothing is remembered yet.");
    }
    page
}

pub fn forgotten(entry: &Entry) -> String {
    format!("Forgot {}: {}", entry.id, headline(&entry.text, 100))
}

pub fn ingested(source: &str, Ingested { added, unchanged, removed }: &Ingested) -> String {
    let stored = count(added + unchanged, "passage");
    format!("Stored {stored} of {source}: {added} new, and {removed} outdated ones removed.")
}

fn title(page: &mut Page, entry: &Entry, remark: &str) {
    let mut tags = vec![entry.kind.to_string()];
    tags.extend(entry.role.clone());
    tags.extend(entry.verdict.map(|verdict| verdict.to_string()));
    tags.extend(entry.commit.as_ref().map(|commit| commit.short().to_owned()));
    page.put(BOLD, &entry.id).line(DIM, format!("  {}{remark}", tags.join(", ")));
}
