//! Keeps secrets out of the texts and the commits that are published.

use std::collections::BTreeMap;

use protocol::Problem;
use secrets::PRIVATE_KEY;

const PROOF_TRAILER: &str = "Devagent-Proof: ";
/// A shorter token would turn up in a text by chance.
const SHORTEST_TOKEN: usize = 8;
const MOST_LEAKS: usize = 5;

/// Knows the usual shapes of secrets, and the user's token for the forge.
#[derive(Clone)]
pub struct Redactor {
    token: Option<String>,
}

impl Redactor {
    pub fn new(token: Option<&str>) -> Self {
        Self { token: token.filter(|token| token.len() >= SHORTEST_TOKEN).map(str::to_owned) }
    }

    /// The text without the lines that seem to hold a secret.
    pub fn redact(&self, text: &str) -> String {
        without(text, &self.secret_lines(text))
    }

    /// A commit's message as it is pushed, for a commit that keeps its parents.
    pub fn commit_message(&self, message: &str) -> String {
        forge::defuse_plain(&self.redact(&message.lines().collect::<Vec<_>>().join("\n")))
    }

    /// The same for a commit that gets other parents. The proof that its trailer names no longer applies.
    pub(crate) fn moved_commit_message(&self, message: &str) -> String {
        let lines: Vec<&str> = message.lines().filter(|line| !line.starts_with(PROOF_TRAILER)).collect();
        forge::defuse_plain(&self.redact(&lines.join("\n")))
    }

    /// Whether a JSON text is free of secrets. Its strings are searched line by line.
    pub(crate) fn is_clean_json(&self, json: &str) -> bool {
        self.secret_lines(&json.replace("\\n", "\n")).is_empty()
    }

    /// `patches` must have every commit, since a commit that a later one undoes is pushed too.
    pub(crate) fn refuse_secrets(&self, patches: &str) -> Result<(), Problem> {
        let mut leaks: Vec<String> = forge::scan_diff(patches).iter().map(ToString::to_string).collect();
        if self.holds_token(patches) {
            leaks.push("a commit holds your token for the forge".into());
        }
        if leaks.is_empty() {
            return Ok(());
        }
        leaks.sort();
        leaks.dedup();
        leaks.truncate(MOST_LEAKS);
        Err(Problem::refused(format!("nothing was pushed: {}", leaks.join("\n"))).with_remedy(
            "It must leave the history too: `devagent rewind STEP` to before it, then `devagent steer TEXT`.",
        ))
    }

    fn holds_token(&self, text: &str) -> bool {
        self.token.as_ref().is_some_and(|token| text.contains(token))
    }

    /// The kind of secret on each line that has one, counted from 1.
    fn secret_lines(&self, text: &str) -> BTreeMap<u32, &'static str> {
        let own = (1..).zip(text.lines()).filter(|(_, line)| self.holds_token(line)).map(|(at, _)| (at, "a token"));
        own.chain(forge::scan_text("", text).into_iter().map(|leak| (leak.line, leak.kind))).collect()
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
}
