//! A judgement as Markdown, for a CI summary. Whatever came from the repository is in a code span or block.

use protocol::Judgement;
use protocol::text::{clip, fenced, inert};

use super::evidence::{self, MOST_CAUSES};

pub fn report(judgement: &Judgement, facts: &[(&'static str, String)]) -> String {
    let mut text = format!("## devagent: {}\n\n{}\n\n", judgement.verdict(), span(&judgement.reason()));
    for (label, value) in facts.iter().chain(&evidence::facts(judgement)) {
        text.extend(value.lines().map(|line| format!("- **{label}** {}\n", span(line))));
    }
    for failure in judgement.failures.iter().filter(|failure| !failure.output.is_empty()).take(MOST_CAUSES) {
        text += &format!("\n### {}\n\n{}\n", span(&failure.to_string()), block("", &clip(&failure.output, 3000)));
    }
    for alarm in judgement.open_alarms().take(MOST_CAUSES) {
        text += &format!("\n### {}\n", span(&alarm.to_string()));
        if alarm.before.is_some() || alarm.after.is_some() {
            let [before, after] =
                [&alarm.before, &alarm.after].map(|it| block("", it.as_deref().unwrap_or("(nothing)")));
            text += &format!(
                "\n<table><tr><th>before</th><th>after</th></tr><tr><td>\n\n{before}\n\n</td><td>\n\n{after}\n\n</td></tr></table>\n"
            );
        }
    }
    for hunk in judgement.unnoticed().iter().take(MOST_CAUSES) {
        let place = span(&format!("{}:{}", hunk.path, hunk.line));
        text += &format!("\n### No test misses {place}\n\n{}\n", block("diff", &hunk.diff));
    }
    text
}

fn block(language: &str, text: &str) -> String {
    fenced(language, &inert(text))
}

/// One line, between more backticks than it holds.
fn span(text: &str) -> String {
    let ticks = protocol::text::backticks_around(text, 1);
    format!("{ticks} {} {ticks}", inert(text).replace('\n', " "))
}
