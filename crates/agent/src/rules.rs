//! The user's rules for shell commands. A rule is the first words of a command, and each word may hold `*`.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// These programs run the words that follow them, or a script that is one of those words.
const WRAPPERS: [&str; 20] = [
    "bash", "builtin", "command", "dash", "doas", "env", "eval", "exec", "find", "flock", "nice", "nohup", "setsid",
    "sh", "stdbuf", "sudo", "time", "timeout", "xargs", "zsh",
];
const DEEPEST_NESTING: usize = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Commands that may use the network without asking.
    allow: Vec<String>,
    /// Commands that are never run.
    deny: Vec<String>,
}

impl Rules {
    pub fn extend(&mut self, more: Self) {
        self.allow.extend(more.allow);
        self.deny.extend(more.deny);
    }

    /// Whether a rule covers every part of the script.
    pub(crate) fn allows(&self, script: &str) -> bool {
        let starts = |rule: &String, words: &[String]| {
            let mut words = words.iter();
            !rule.trim().is_empty()
                && rule.split_whitespace().all(|wanted| words.next().is_some_and(|word| fits(wanted, word)))
        };
        let script = syntax::shell::parse(script).filter(|script| script.is_plain && !script.commands.is_empty());
        script
            .is_some_and(|script| script.commands.iter().all(|words| self.allow.iter().any(|rule| starts(rule, words))))
    }

    /// Why the script may not run, in words for the model.
    pub(crate) fn refusal(&self, script: &str) -> Option<String> {
        if self.deny.is_empty() { None } else { self.refusal_at(script, 0) }
    }

    fn refusal_at(&self, script: &str, depth: usize) -> Option<String> {
        let Some(script) = syntax::shell::parse(script).filter(|_| depth < DEEPEST_NESTING) else {
            return Some(
                "The command cannot be parsed, so the user's rules cannot be checked. Write it more simply.".into(),
            );
        };
        script.commands.iter().find_map(|words| {
            let is_wrapper = words.first().is_some_and(|first| WRAPPERS.contains(&program(first)));
            let mut starts = 0..if is_wrapper { words.len() } else { words.len().min(1) };
            let rule = starts.find_map(|at| self.deny.iter().find(|rule| matches_deny_rule(rule, &words[at..])));
            let mut scripts =
                words.iter().skip(1).filter(|word| is_wrapper && word.contains([' ', ';', '|', '&', '\n']));
            rule.map(|rule| format!("The user's settings forbid `{rule}`, so nothing was run."))
                .or_else(|| scripts.find_map(|script| self.refusal_at(script, depth + 1)))
        })
    }
}

/// Options may stand between the words of a deny rule: `git -C sub push` is `git push`.
fn matches_deny_rule(rule: &str, words: &[String]) -> bool {
    let mut rule = rule.split_whitespace();
    let mut rest = words.iter().skip(1);
    rule.next().zip(words.first()).is_some_and(|(name, first)| fits(program(name), program(first)))
        && rule.all(|pattern| rest.any(|word| fits(pattern, word)))
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn fits(pattern: &str, word: &str) -> bool {
    WildMatch::new(pattern).matches(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules() -> Rules {
        Rules { allow: vec!["ls".into(), "curl http://localhost/*".into(), " ".into()], deny: vec!["git push".into()] }
    }

    #[test]
    fn an_allow_rule_must_cover_every_part() {
        for script in ["ls", "ls -l | ls", "curl 'http://localhost/a b' 2>&1"] {
            assert!(rules().allows(script), "{script}");
        }
        for script in [
            "",
            "lsof",
            "./ls",
            "ls && touch m",
            "ls $(touch m)",
            "ls `touch m`",
            "ls > m",
            "A=b ls",
            "ls 'a",
            "curl x",
        ] {
            assert!(!rules().allows(script), "{script}");
        }
    }

    #[test]
    fn a_deny_rule_is_found_wherever_it_stands() {
        let denied = [
            "cd sub && git push",
            "git -C sub push origin",
            "/usr/bin/git 'push'",
            "A=1 env B=2 git push",
            "echo $(git push)",
            "sh -c 'ls; git push'",
            "timeout 5 bash -c \"eval 'git push'\"",
            "if true; then git push; fi",
            "git pu\\\nsh",
            "ls 'a",
        ];
        for script in denied {
            assert!(rules().refusal(script).is_some(), "{script}");
        }
        for script in ["git status", "echo git push", "grep 'git push' README.md"] {
            assert_eq!(rules().refusal(script), None, "{script}");
        }
    }
}
