//! Small pieces that several pages have.

use std::time::SystemTime;

use maud::{Markup, html};
use protocol::text::inert;
use protocol::{PullRequest, Status, Usd, Verdict};

use crate::runs::Listing;
use crate::text::markdown::is_web;

pub fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Proven | Verdict::Passed => "good",
        Verdict::NeedsReview | Verdict::Unverified => "warn",
        Verdict::Rejected => "bad",
    }
}

pub fn verdict(verdict: Verdict) -> Markup {
    html! { span.pill.(tone(verdict)) { (words(&verdict.to_string())) } }
}

pub fn status(status: Status) -> Markup {
    let tone = match status {
        Status::Running => "busy",
        Status::Done => "good",
        Status::Waiting | Status::Interrupted => "warn",
        Status::Failed | Status::Faulted => "bad",
        Status::Cancelled => "plain",
    };
    html! { span.state.(tone) { (words(status.name())) } }
}

/// `needs_review` as "Needs review".
pub fn words(name: &str) -> String {
    sentence(&name.replace('_', " "))
}

/// Starts the text with a capital, unless it starts with a name from the code.
pub fn sentence(text: &str) -> String {
    let mut text = inert(text);
    if text.split(' ').next().is_some_and(|word| word.trim_end_matches([',', ':']).chars().all(char::is_alphabetic))
        && let Some(first) = text.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    text
}

/// Our own advice, whose commands stand in backticks.
pub fn advice(text: &str) -> Markup {
    html! { @for (at, piece) in sentence(text).split('`').enumerate() { @if at % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

pub fn duration(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

pub fn ago(millis: u64) -> String {
    match SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().saturating_sub(millis / 1000) {
        ..120 => "just now".into(),
        seconds => format!("{} ago", duration(seconds)),
    }
}

/// Words what was spent, in money if the cost is known, and else in tokens.
pub fn spending(cost: Option<Usd>, tokens: u64) -> String {
    match (cost.filter(|cost| cost.0 > 0), tokens) {
        (Some(cost), _) => cost.to_string(),
        (None, ..10_000) => format!("{tokens} tokens"),
        (None, _) => format!("{}k tokens", tokens / 1000),
    }
}

/// The end of a line about a step or a node.
pub fn spent(millis: u64, cost: Option<Usd>, tokens: u64) -> String {
    let time = (millis > 0).then(|| duration(millis.div_ceil(1000)));
    let parts = time.into_iter().chain((tokens > 0).then(|| spending(cost, tokens)));
    parts.fold(String::new(), |all, part| all + " · " + &part)
}

/// Links to a pull request. The address comes from the forge, and so is not trusted.
pub fn pull(class: &str, pull: &PullRequest) -> Markup {
    html! {
        a class=(class) href=[is_web(&pull.url).then_some(&pull.url)] target="_blank" rel="noreferrer" {
            @if pull.draft { "Draft pull request #" } @else { "Pull request #" } (pull.number)
        }
    }
}

pub fn empty(title: &str, text: &str) -> Markup {
    html! { .empty { h2 { (title) } p { (text) } } }
}

pub fn output(text: &str) -> Markup {
    html! { pre tabindex="0" { (inert(text.trim_end())) } }
}

pub fn runs<'a>(runs: impl IntoIterator<Item = &'a Listing>) -> Markup {
    html! {
        ul.rows {
            @for listing in runs {
                li { a.row href={ "/runs/" (listing.run) } {
                    (status(listing.status))
                    span.what {
                        strong { (inert(&listing.goal)) }
                        small {
                            (listing.repository_name) " · " (ago(listing.at))
                            @if let Some(cost) = listing.cost.filter(|cost| cost.0 > 0) { " · " (cost) }
                            @if listing.applied { " · applied" }
                            @if let Some(message) = listing.message.as_ref().filter(|_| listing.status != Status::Done) { " · " (sentence(message)) }
                        }
                    }
                    @if let Some(found) = listing.verdict { (verdict(found)) }
                } }
            }
        }
    }
}

/// A list to choose from. Each choice is its value and its label.
pub fn select(name: &str, label: &str, chosen: &str, choices: impl IntoIterator<Item = (String, String)>) -> Markup {
    html! {
        label.field { span { (label) }
            select name=(name) { @for (value, text) in choices { option value=(value) selected[value == chosen] { (text) } } }
        }
    }
}
