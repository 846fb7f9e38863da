//! Alarms on a page: every test and edit that an approval would cover, before and after.

use maud::{Markup, html};
use protocol::text::inert;
use protocol::{Alarm, AlarmItem, Excerpt};

use super::parts;
use crate::text::highlight::{self, Language};

pub fn cards(alarms: &[Alarm]) -> Markup {
    html! {
        @for item in AlarmItem::list(alarms) {
            .card.alarm {
                .heading {
                    h3 { (parts::sentence(&item.heading)) }
                    @if let Some(waiver) = &item.alarm.waiver { span.pill.good { "Accepted by " (inert(&waiver.by)) } }
                }
                @for tests in &item.tests { p.tests { (inert(tests)) } }
                @for excerpt in &item.excerpts { (sides(excerpt)) }
                @for title in &item.shown_above { p.muted { "The edit to " code { (inert(title)) } " is shown above." } }
            }
        }
    }
}

fn sides(excerpt: &Excerpt) -> Markup {
    let language = Language::of(&excerpt.path);
    html! {
        p { code { (inert(&excerpt.title())) } }
        .sides {
            @for (title, text) in ["Before", "After"].into_iter().zip(excerpt.sides()) {
                div {
                    h4 { (title) }
                    @if let Some(text) = text {
                        pre tabindex="0" { code { @for marked in text.lines() { (line(language, marked)) "\n" } } }
                    } @else { p.muted { "Not there" } }
                }
            }
        }
    }
}

/// The sign stays in the text, so that the mark does not rest on colour.
fn line(language: Option<Language>, marked: &str) -> Markup {
    html! {
        @match marked.split_at_checked(1) {
            Some(("-", code)) => del { "- " (highlight::line(language, code)) },
            Some(("+", code)) => ins { "+ " (highlight::line(language, code)) },
            Some((" ", code)) => { "  " (highlight::line(language, code)) }
            _ => span.muted { (inert(marked.trim_matches(['@', ' ']))) },
        }
    }
}

#[cfg(test)]
mod tests {
    use protocol::AlarmKind;

    use super::*;

    #[test]
    fn every_alarm_is_on_the_page_marked_and_as_text() {
        let alarm = |number: usize| {
            Alarm::about_file(AlarmKind::CheckChanged, &format!("<i>{number}"), Some("same\n<old>"), Some("same\nnew"))
        };
        let page = cards(&(0..60).map(alarm).collect::<Vec<_>>()).0;
        assert_eq!(page.matches("<del>- &lt;old&gt;</del>").count(), 60);
        assert_eq!(page.matches("<ins>+ new</ins>").count(), 60);
        assert!(!page.contains("<i>"));
    }
}
