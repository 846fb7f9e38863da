//! A document as one HTML file, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use protocol::text::inert;

use super::document::{Block, Document};
use crate::figures::Figure;

const STYLE: &str = include_str!("page.css");

impl Document {
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (inert(&self.title)) }
                    style { (PreEscaped(STYLE)) }
                }
                body { main { h1 { (inert(&self.title)) } @for part in &self.blocks { (block(part)) } } }
            }
        };
        page.into_string() + "\n"
    }
}

fn block(shown: &Block) -> Markup {
    html! {
        @match shown {
            Block::Heading(text) => { h2 { (inert(text)) } }
            Block::Text(text) => { p { (inert(text)) } }
            Block::Table(rows) => { (table(rows)) }
            Block::Chart(title, bars) => {
                figure { figcaption { (title) } @for (label, rate) in bars { (bar(label, rate)) } }
            }
            Block::Diff(diff) => {
                pre tabindex="0" { @for line in inert(diff).lines() { span class=[side(line)] { (line) "\n" } } }
            }
            Block::Output(title, text) => { p { (title) ":" } pre tabindex="0" { (inert(text)) } }
            Block::Section(title, blocks) => {
                details { summary { (inert(title)) } @for part in blocks { (block(part)) } }
            }
        }
    }
}

fn table(rows: &[Vec<String>]) -> Markup {
    let mood = |cell: &str| match cell {
        "met" | "solved" => Some("good"),
        "not met" | "false done" => Some("bad"),
        _ => None,
    };
    html! {
        div.wide tabindex="0" { table {
            thead { @for row in rows.iter().take(1) { tr { @for cell in row { th { (inert(cell)) } } } } }
            tbody { @for row in rows.iter().skip(1) { tr { @for cell in row { td class=[mood(cell)] { (inert(cell)) } } } } }
        } }
    }
}

/// A bar for a rate. The line across it is the confidence interval.
fn bar(label: &str, rate: &Figure) -> Markup {
    let at = |value: f64| format!("{:.1}%", value * 100.0);
    html! {
        div.bar {
            span { (label) }
            svg role="img" aria-label=(rate.text) height="18" {
                rect.track width="100%" height="18" {}
                rect class=(rate.key) width=(at(rate.value.unwrap_or_default())) height="18" {}
                @if let Some([low, high]) = rate.interval { line x1=(at(low)) x2=(at(high)) y1="9" y2="9" {} }
            }
            span { (rate.text) }
        }
    }
}

fn side(line: &str) -> Option<&'static str> {
    line.starts_with('+').then_some("good").or(line.starts_with('-').then_some("bad"))
}
