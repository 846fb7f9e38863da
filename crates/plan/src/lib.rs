//! Reads a plan from JSON or from a Markdown roadmap, checks it, and flattens it into the steps that are built.
//! [`spec`] does the same for the spec that a plan is made from. No I/O happens here.

mod check;
mod flatten;
mod join;
mod json;
mod outline;
mod roadmap;
pub mod spec;

use std::collections::HashSet;

use protocol::Plan;
use protocol::text::{decode, line_at};

pub use self::check::{RepoFacts, find_errors, is_plain_path, requirement_error, sort_steps};
pub use self::flatten::{
    FlatStep, Granularity, add_final_checks, flatten, has_concurrency, leaves, without_accepted_tests,
};
pub use self::join::{join, sequence};
pub use self::outline::outline;

pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_GOAL_BYTES: usize = 64 << 10;
const MAX_STEPS: usize = 10_000;
const MAX_DEPTH: usize = 8;

/// Why a plan's file is refused.
#[derive(Debug, PartialEq, Eq)]
pub struct ReadError {
    /// Lines are counted from 1.
    pub line: usize,
    pub what: String,
}

/// Reads either format. The plan may have no steps, because every item of a roadmap can be ticked.
pub fn read(bytes: &[u8]) -> Result<Plan, ReadError> {
    if bytes.len() > MAX_BYTES {
        return Err(ReadError { line: 1, what: "it is over 16 MiB".into() });
    }
    let text = decode(bytes);
    let is_garbled = || !matches!(bytes, [0xFE | 0xFF, ..]) && str::from_utf8(bytes).is_err();
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_garbled()) {
        return Err(ReadError { line: line_at(&text, at), what: "it is not text in UTF-8; save it as that".into() });
    }
    if let Some(at) = text.find(['\0', '\x1b']) {
        return Err(ReadError {
            line: line_at(&text, at),
            what: "it has a NUL or a colour code; save it as plain UTF-8".into(),
        });
    }
    if text.trim_start().starts_with('{') { json::read(&text) } else { roadmap::read(&text) }
}

/// Checks the limits for the `count`th step of a plan. The outermost steps have a `depth` of 1.
fn step_size_error(count: usize, depth: usize, goal: &str) -> Option<String> {
    if count > MAX_STEPS {
        Some("there are more than 10,000 steps".into())
    } else if depth > MAX_DEPTH {
        Some("steps are nested more than 8 deep".into())
    } else {
        goal_size_error(goal)
    }
}

fn goal_size_error(goal: &str) -> Option<String> {
    (goal.len() > MAX_GOAL_BYTES).then(|| "the goal is over 64 KiB".into())
}

/// Takes `name`, or if that is taken, the first free name with a number after it.
#[expect(clippy::implicit_hasher, reason = "every caller has the default hasher")]
pub fn unique_name(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..=u32::MAX).map(|number| format!("{name}-{number}"));
    [name.to_owned()].into_iter().chain(numbered).find(|candidate| taken.insert(candidate.clone())).unwrap_or_default()
}
