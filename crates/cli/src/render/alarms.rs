//! Alarms in the terminal: every test and edit that an approval would cover, before and after.

use protocol::text::inert;
use protocol::{Alarm, AlarmItem, Excerpt, Stretch};

use crate::console::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};

const COLUMN: usize = 56;

pub fn show(page: &mut Page, alarms: &[Alarm]) {
    for item in AlarmItem::list(alarms) {
        let accepted = item.alarm.waiver.as_ref().map(|waiver| format!(" (accepted by {})", waiver.by));
        let heading = one_line(&(item.heading + &accepted.unwrap_or_default()));
        page.line(PLAIN, "").line(YELLOW, format!("  {heading}"));
        for tests in &item.tests {
            page.line(PLAIN, format!("    {}", one_line(tests)));
        }
        for excerpt in &item.excerpts {
            side_by_side(page, excerpt);
        }
        for title in &item.shown_above {
            page.line(DIM, format!("    the edit to {} is shown above", one_line(title)));
        }
    }
}

/// A line that does not fit its column gets the whole width, since a cut could fall within the change.
fn side_by_side(page: &mut Page, excerpt: &Excerpt) {
    page.line(BOLD, format!("    {}", one_line(&excerpt.title())));
    page.line(DIM, format!("      {:<COLUMN$} |   after", "before"));
    for stretch in excerpt.stretches() {
        match stretch {
            Stretch::Place(place) => {
                page.line(DIM, format!("    @ {place}"));
            }
            Stretch::Same(line) => {
                let line = one_line(&line);
                let row = if fits(&line) { format!("{line:<COLUMN$} |   {line}") } else { line };
                page.line(PLAIN, format!("      {row}").trim_end());
            }
            Stretch::Changed { before, after } => changed(page, &before, &after),
        }
    }
}

fn changed(page: &mut Page, before: &[String], after: &[String]) {
    let before: Vec<String> = before.iter().map(|line| one_line(line)).collect();
    let after: Vec<String> = after.iter().map(|line| one_line(line)).collect();
    if !before.iter().chain(&after).all(|line| fits(line)) {
        for line in before {
            page.line(RED, format!("    - {line}"));
        }
        for line in after {
            page.line(GREEN, format!("    + {line}"));
        }
        return;
    }
    for at in 0..before.len().max(after.len()) {
        let (sign, old) = before.get(at).map_or((' ', ""), |line| ('-', line));
        let new = after.get(at).map(|line| format!(" + {line}")).unwrap_or_default();
        page.put(RED, format!("    {sign} {old:<COLUMN$}")).put(DIM, " |").line(GREEN, new);
    }
}

fn fits(line: &str) -> bool {
    line.chars().count() <= COLUMN
}

/// Makes the text as wide as it will be printed, and unable to start a line of its own.
fn one_line(text: &str) -> String {
    inert(text).replace('\t', "    ").replace('\n', " ")
}
