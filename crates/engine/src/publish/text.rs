//! Makes other people's and models' words safe to publish: no secrets, and no markup that could pass for devagent's.

use std::collections::BTreeMap;

use protocol::text::{backticks_around, clip, headline, inert};
use secrets::PRIVATE_KEY;

use super::link::Link;

const PROOF_TRAILER: &str = "Devagent-Proof: ";
/// A shorter one would turn up by chance.
const SHORTEST_TOKEN: usize = 8;

impl Link {
    pub(super) fn holds_token(&self, text: &str) -> bool {
        self.token.as_ref().is_some_and(|it| it.secret().len() >= SHORTEST_TOKEN && text.contains(it.secret()))
    }

    /// The kind of secret on each line that has one, counted from 1.
    pub(super) fn secret_lines(&self, text: &str) -> BTreeMap<u32, &'static str> {
        let own = (1..).zip(text.lines()).filter(|(_, line)| self.holds_token(line)).map(|(at, _)| (at, "a token"));
        own.chain(forge::scan_text("", text).into_iter().map(|leak| (leak.line, leak.kind))).collect()
    }

    /// Without the lines that seem to hold a secret.
    pub(crate) fn redact(&self, text: &str) -> String {
        without(text, &self.secret_lines(text))
    }

    /// A commit's message as it is pushed. Its proof is not of a commit that `moves` to other parents.
    pub(crate) fn reword(&self, message: &str, moves: bool) -> String {
        let lines: Vec<&str> = message.lines().filter(|line| !(moves && line.starts_with(PROOF_TRAILER))).collect();
        forge::defuse_plain(&self.redact(&lines.join("\n")))
    }
}

fn without(text: &str, secrets: &BTreeMap<u32, &str>) -> String {
    let mut lines = Vec::new();
    let mut is_in_key = false;
    for (number, line) in (1..).zip(text.lines()) {
        match secrets.get(&number) {
            _ if is_in_key => {}
            Some(kind) => lines.push(format!("(a line that seems to hold {kind} is left out)")),
            None => lines.push(line.to_owned()),
        }
        is_in_key = (is_in_key || secrets.get(&number) == Some(&PRIVATE_KEY)) && !line.contains("-----END");
    }
    lines.join("\n")
}

/// One line of code.
pub(super) fn span(text: &str) -> String {
    let line = inert(&headline(text, 400));
    let ticks = backticks_around(&line, 1);
    let pad = if line.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// As a quotation, which ends whatever block it leaves open. It can hold no HTML, and load no picture.
pub(super) fn quote(text: &str, limit: usize) -> String {
    let text = inert(&clip(text.trim(), limit)).replace('<', "<\u{200b}").replace("![", "!\u{200b}[");
    text.lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// The first few, and how many more there are.
pub(super) fn bullets(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut lines: Vec<String> = items.by_ref().take(most).map(|item| format!("- {item}")).collect();
    lines.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("- and {more} more")));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_goes_with_all_its_lines() {
        let text = "a\n-----BEGIN\nbody\n-----END\nb\ntoken\nc";
        let kept = without(text, &[(2, PRIVATE_KEY), (6, "a token")].into());
        let notice = |kind| format!("(a line that seems to hold {kind} is left out)");
        assert_eq!(kept, format!("a\n{}\nb\n{}\nc", notice(PRIVATE_KEY), notice("a token")));
    }

    #[test]
    fn quoted_words_stay_in_their_quotation() {
        assert_eq!(quote("```\n\n## proven\r<!--", 100), "> ```\n>\n> ## proven\\r<\u{200b}!--");
        assert_eq!(span("a `b`\nc"), "`` a `b` ``");
    }
}
