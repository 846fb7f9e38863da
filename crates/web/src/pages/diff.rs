//! A highlighted diff, in which a line can be commented on, and those that no test runs are marked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use maud::{Markup, html};
use protocol::text::{clip, count, inert};
use serde_json::json;

use super::run_page::RunPage;
use crate::text::highlight::{self, Language};
use crate::text::patch::{self, File, Kind, Line};

const MOST_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 4000;
/// The browser lays out only the blocks that are in view. The style sheet knows their height.
const BLOCK: usize = 100;

/// A page that `has` this very diff is not sent it again.
pub fn section(page: &RunPage<'_>, patch: &str, missed: &[String], has: &str) -> Markup {
    if patch.is_empty() {
        return html! {};
    }
    let mut hasher = DefaultHasher::new();
    (patch, missed).hash(&mut hasher);
    let key = format!("{:x}", hasher.finish());
    html! {
        #diff data-key=(key) { @if key != has { (files(page, &patch::read(patch), missed)) } }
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

fn files(page: &RunPage<'_>, files: &[File<'_>], missed: &[String]) -> Markup {
    let total = |kind| files.iter().map(|file| file.count(kind)).sum::<usize>();
    let mut room = MOST_LINES;
    let shown = files.iter().map_while(|it| {
        let lines = it.lines.len().min(Some(room).filter(|room| *room > 0)?);
        room -= lines.max(1);
        Some((it, lines))
    });
    let shown: Vec<_> = shown.collect();
    html! {
        .heading {
            h2 { (count(files.len(), "file")) " changed" (tally(total(Kind::Added), total(Kind::Removed))) }
            a.button href=(page.route("diff")) download={ (page.view.id) ".patch" } { "Download" }
        }
        @if room == 0 { p.note { "Only the first " (MOST_LINES) " lines are shown. The download has them all." } }
        @for (it, lines) in shown { (file(it, &it.lines[..lines], &spans(missed, &it.path))) }
    }
}

fn tally(added: usize, removed: usize) -> Markup {
    html! { small.tally { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
}

/// The ranges of lines that the places, each `PATH:LINE` or `PATH:FIRST-LAST`, have in this file.
fn spans(missed: &[String], path: &str) -> Vec<RangeInclusive<usize>> {
    let span = |place: &String| {
        let lines = place.strip_prefix(path)?.strip_prefix(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    missed.iter().filter_map(span).collect()
}

fn file(file: &File<'_>, lines: &[Line<'_>], missed: &[RangeInclusive<usize>]) -> Markup {
    let language = Language::of(&file.path);
    let path = inert(&file.path);
    let class = |line: &Line<'_>| match line.kind {
        Kind::Added if missed.iter().any(|span| span.contains(&line.number)) => "add missed",
        Kind::Added => "add",
        Kind::Removed => "del",
        Kind::Same | Kind::Hunk => "same",
    };
    html! {
        .file data-path=(path) {
            .heading {
                h3 { (path) (tally(file.count(Kind::Added), file.count(Kind::Removed))) @if let Some(it) = file.remark { small { (it) } } }
                button.quiet type="button" data-remark aria-label={ "Comment on " (path) } { "Comment" }
            }
            @for block in lines.chunks(BLOCK) {
                .lines.full[block.len() == BLOCK] {
                    @for line in block {
                        @if line.kind == Kind::Hunk { p.hunk { code { (inert(line.text)) } } } @else {
                            p class=(class(line)) { i data-remark { (line.number) } code { (highlight::line(language, &clip(line.text, MAX_LINE_BYTES))) } }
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
