//! A judgement as Markdown, for a CI summary. Whatever came from the repository is in a code span or block.

use protocol::text::{clip, fenced, inert};
use protocol::{AlarmItem, Judgement};

use super::evidence::{self, MOST_CAUSES};

pub fn report(judgement: &Judgement, facts: &[(&'static str, String)]) -> String {
    let mut text = format!("## devagent: {}\n\n{}\n\n", judgement.verdict(), span(&judgement.reason()));
    for (label, value) in facts.iter().chain(&evidence::facts(judgement)) {
        text.extend(value.lines().map(|line| format!("- **{label}** {}\n", span(line))));
    }
    for failure in judgement.failures.iter().filter(|failure| !failure.output.is_empty()).take(MOST_CAUSES) {
        text += &format!("\n### {}\n\n{}\n", span(&failure.to_string()), block("", &clip(&failure.output, 3000)));
    }
    text.extend(AlarmItem::list(&judgement.alarms).iter().map(alarm));
    for hunk in judgement.unnoticed().iter().take(MOST_CAUSES) {
        let place = span(&format!("{}:{}", hunk.path, hunk.line));
        text += &format!("\n### No test misses {place}\n\n{}\n", block("diff", &hunk.diff));
    }
    text
}

fn alarm(item: &AlarmItem<'_>) -> String {
    let mut text = format!("\n### {}\n\n", span(&item.heading));
    text.extend(item.alarm.waiver.iter().map(|waiver| format!("Accepted by {}.\n\n", span(&waiver.by))));
    text.extend(item.tests.iter().map(|tests| format!("- {}\n", span(tests))));
    for excerpt in &item.excerpts {
        let [before, after] = excerpt.sides().map(|side| block("diff", side.as_deref().unwrap_or("(nothing)")));
        text += &format!(
            "\n{}\n\n<table><tr><th>before</th><th>after</th></tr><tr><td>\n\n{before}\n\n</td><td>\n\n{after}\n\n</td></tr></table>\n",
            span(&excerpt.title())
        );
    }
    text.extend(item.shown_above.iter().map(|title| format!("\nThe edit to {} is shown above.\n", span(title))));
    text
}

fn block(language: &str, text: &str) -> String {
    fenced(language, &inert(text))
}

/// Makes a code span of one line, between more backticks than the text holds.
fn span(text: &str) -> String {
    let ticks = protocol::text::backticks_around(text, 1);
    format!("{ticks} {} {ticks}", inert(text).replace('\n', " "))
}

#[cfg(test)]
mod tests {
    use protocol::{ChangedFile, Reach};

    use super::*;

    #[test]
    fn the_reason_comes_first_and_then_what_ran_worst_first() {
        let file =
            |path: &str, reach| ChangedFile { is_opaque: false, is_test: false, path: path.into(), reach, why: None };
        let files = vec![file("a.py", Reach::Run), file("`b`.py", Reach::Untested), file("c.py", Reach::Run)];
        let judgement = Judgement { files, ..Judgement::default() };
        let report = report(&judgement, &[]);
        let lines: Vec<&str> = report.lines().filter(|line| !line.is_empty()).skip(1).collect();
        let reason = span(&judgement.reason());
        assert_eq!(lines, [reason.as_str(), "- **files** `` untested: `b`.py ``", "- **files** ` run: a.py, c.py `"]);
    }
}
