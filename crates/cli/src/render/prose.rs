//! Markdown for a terminal, a line at a time, so that it can be shown as it is written. Where there is no colour, the
//! text is exactly as it came.

use anstyle::Style;

use super::diff;
use crate::console::{BOLD, CYAN, DIM, PLAIN, Page};

#[derive(Default)]
pub struct Prose {
    /// The fence of the open code block, and whether that is a diff.
    block: Option<(String, bool)>,
}

impl Prose {
    pub fn whole(page: &mut Page, text: &str) {
        let mut prose = Self::default();
        text.lines().for_each(|line| prose.line(page, line));
    }

    pub fn line(&mut self, page: &mut Page, line: &str) {
        let words = line.trim_start();
        let fence = &words[..words.len() - words.trim_start_matches('`').len()];
        match &self.block {
            Some((open, _)) if fence.len() >= open.len() && words.trim_end() == fence => {
                self.block = None;
                page.line(DIM, line);
            }
            Some((_, true)) => diff::unified(page, &format!("{line}\n")),
            Some(_) => _ = page.line(CYAN, line),
            None if fence.len() >= 3 => {
                self.block = Some((fence.into(), words[fence.len()..].trim() == "diff"));
                page.line(DIM, line);
            }
            None if words.starts_with('#') && words.trim_start_matches('#').starts_with(' ') => {
                _ = page.line(BOLD, line);
            }
            None => spans(page, line, if words.starts_with('>') { DIM } else { PLAIN }),
        }
    }
}

fn spans(page: &mut Page, mut rest: &str, around: Style) {
    loop {
        let span = |(mark, style): (&'static str, Style)| {
            let start = rest.find(mark)?;
            Some((start, start + mark.len() + rest[start + mark.len()..].find(mark)?, mark, style))
        };
        let Some((start, end, mark, style)) =
            [("`", CYAN), ("**", BOLD)].into_iter().filter_map(span).min_by_key(|found| found.0)
        else {
            page.line(around, rest);
            return;
        };
        page.put(around, &rest[..start]).put(DIM, mark).put(style, &rest[start + mark.len()..end]).put(DIM, mark);
        rest = &rest[end + mark.len()..];
    }
}
