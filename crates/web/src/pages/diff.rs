//! A highlighted diff, in which a line can be commented on, and those that no test runs are marked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use maud::{Markup, html};
use protocol::text::{clip, count, inert};
use repo::ChangeKind;
use repo::diff::{FileDiff, Line, LineKind};
use serde_json::json;

use super::run_page::RunPage;
use crate::text::highlight::{self, Language};

const MOST_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 4000;
/// The browser lays out only the blocks that are in view. The style sheet knows their height.
const BLOCK: usize = 100;

enum Row<'a> {
    HunkHeader(&'a str),
    Line(Line<'a>),
}

/// A page that `has` this very diff is not sent it again.
pub fn section(page: &RunPage<'_>, patch: &str, missed: &[String], has: &str) -> Markup {
    if patch.is_empty() {
        return html! {};
    }
    let mut hasher = DefaultHasher::new();
    (patch, missed).hash(&mut hasher);
    let key = format!("{:x}", hasher.finish());
    html! {
        #diff data-key=(key) { @if key != has { (files(page, &repo::diff::parse(patch), missed)) } }
        dialog #remark data-key=(page.view.id) aria-labelledby="remark-title" {
            form.stack data-send=(page.commands()) data-body=(json!({"type": "steer"})) {
                h2 #remark-title { "Comment for a builder" }
                label.field { span { "File and line" } input name="about" required; }
                label.field { span { "Comment" } textarea name="text" rows="4" required autofocus {} }
                .actions { button type="button" data-close { "Close" } button.primary { "Send the comment" } }
            }
        }
    }
}

fn files(page: &RunPage<'_>, files: &[FileDiff<'_>], missed: &[String]) -> Markup {
    let total = |kind| files.iter().map(|file| file.count(kind)).sum::<usize>();
    let mut room = MOST_LINES;
    let mut shown = Vec::new();
    for file in files {
        if room == 0 {
            break;
        }
        let rows: Vec<_> = rows(file).take(room).collect();
        room -= rows.len().max(1);
        shown.push((file, rows));
    }
    html! {
        .heading {
            h2 { (count(files.len(), "file")) " changed" (tally(total(LineKind::Added), total(LineKind::Removed))) }
            a.button href=(page.route("diff")) download={ (page.view.id) ".patch" } { "Download" }
        }
        @if room == 0 { p.note { "Only the first " (MOST_LINES) " lines are shown. The download has them all." } }
        @for (diff, rows) in shown { (file(diff, &rows, &spans(missed, &diff.path))) }
    }
}

fn rows<'a>(file: &'a FileDiff<'_>) -> impl Iterator<Item = Row<'a>> {
    file.hunks.iter().flat_map(|hunk| {
        let header = Row::HunkHeader(hunk.header.trim_end_matches(['\r', '\n']));
        std::iter::once(header).chain(hunk.lines.iter().copied().map(Row::Line))
    })
}

fn label(file: &FileDiff<'_>) -> Option<&'static str> {
    match file.kind {
        _ if file.is_binary => Some("binary"),
        ChangeKind::Added => Some("new"),
        ChangeKind::Deleted => Some("deleted"),
        ChangeKind::Modified => file.has_new_mode.then_some("mode changed"),
    }
}

fn tally(added: usize, removed: usize) -> Markup {
    html! { small.tally { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
}

/// The ranges of lines that the places, each `PATH:LINE` or `PATH:FIRST-LAST`, have in this file.
fn spans(missed: &[String], path: &str) -> Vec<RangeInclusive<u32>> {
    let span = |place: &String| {
        let lines = place.strip_prefix(path)?.strip_prefix(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    missed.iter().filter_map(span).collect()
}

fn file(file: &FileDiff<'_>, rows: &[Row<'_>], missed: &[RangeInclusive<u32>]) -> Markup {
    let language = Language::of(&file.path);
    let path = inert(&file.path);
    let class = |line: &Line<'_>| match line.kind {
        LineKind::Added if missed.iter().any(|span| span.contains(&line.number)) => "add missed",
        LineKind::Added => "add",
        LineKind::Removed => "del",
        LineKind::Context => "same",
    };
    html! {
        .file data-path=(path) {
            .heading {
                h3 { (path) (tally(file.count(LineKind::Added), file.count(LineKind::Removed))) @if let Some(label) = label(file) { small { (label) } } }
                button.quiet type="button" data-remark aria-label={ "Comment on " (path) } { "Comment" }
            }
            @for block in rows.chunks(BLOCK) {
                .lines.full[block.len() == BLOCK] {
                    @for row in block {
                        @match row {
                            Row::HunkHeader(text) => p.hunk { code { (inert(text)) } },
                            Row::Line(line) => p class=(class(line)) { i data-remark { (line.number) } code { (highlight::line(language, &clip(line.text, MAX_LINE_BYTES))) } },
                        }
                    }
                }
            }
        }
    }
}

/// A diff of prose.
pub fn plain(diff: &str) -> Markup {
    html! {
        pre tabindex="0" {
            @for line in inert(diff).lines() {
                @match line.as_bytes().first() { Some(b'+') => ins { (line) }, Some(b'-') => del { (line) }, _ => (line) }
                "\n"
            }
        }
    }
}
