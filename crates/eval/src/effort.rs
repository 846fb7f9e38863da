//! Adds up what a run of devagent spent, from its events.

use std::collections::BTreeSet;

use protocol::{Event, Record, RunId, Usage, Usd};
use serde::Deserialize;

use crate::outcome::{Effort, Share};

/// How direct mode opens the outcome of a rewrite that could not be put into its file.
const UNUSABLE: &str = "the reply ";

#[derive(Default)]
pub(crate) struct Tally {
    pub replies: usize,
    /// Why the run stopped, in its own words.
    pub stop_message: String,
    edits: Share,
    attempts: u32,
    usage: Usage,
    cost: Usd,
    has_unpriced_calls: bool,
    open_edits: BTreeSet<(RunId, String)>,
}

/// The last line of `--json`.
#[derive(Deserialize)]
struct Conclusion {
    attempts: u32,
    usage: Usage,
    cost: Option<Usd>,
}

impl Tally {
    /// A run that was killed has no conclusion, and a tree's conclusion also counts the nodes below it.
    pub fn of_output(json_lines: &str) -> Self {
        let mut tally = Self::default();
        json_lines.lines().filter_map(|line| serde_json::from_str(line).ok()).for_each(|line| tally.absorb(&line));
        match json_lines.lines().last().and_then(|line| serde_json::from_str(line).ok()) {
            Some(Conclusion { attempts, usage, cost }) => Self {
                attempts: attempts.max(tally.attempts),
                usage,
                cost: cost.unwrap_or_default(),
                has_unpriced_calls: cost.is_none(),
                ..tally
            },
            None => tally,
        }
    }

    pub fn absorb(&mut self, Record { event, run, .. }: &Record) {
        let applied = match event {
            Event::ToolStarted { call, tool, .. } if matches!(tool.as_str(), "edit" | "write") => {
                self.open_edits.insert((run.clone(), call.clone()));
                None
            }
            Event::ToolFinished { call, ok, .. } => self.open_edits.remove(&(run.clone(), call.clone())).then_some(*ok),
            Event::CandidateTried { outcome, .. } => Some(!outcome.starts_with(UNUSABLE)),
            Event::ModelReplied { usage, cost, .. } => {
                self.replies += 1;
                self.usage += *usage;
                self.cost.0 = self.cost.0.saturating_add(cost.unwrap_or_default().0);
                self.has_unpriced_calls |= cost.is_none();
                None
            }
            Event::Billed { usage, cost, .. } => {
                self.usage += *usage;
                self.cost.0 = self.cost.0.saturating_add(cost.0);
                None
            }
            Event::Judged { .. } => {
                self.attempts += 1;
                None
            }
            Event::Stopped(stop) => {
                self.stop_message = format!("{}: {}\n", stop.status().name(), stop.message);
                None
            }
            _ => None,
        };
        self.edits = [self.edits, Share::of(applied)].into_iter().sum();
    }

    pub fn effort(&self) -> Effort {
        Effort {
            seconds: None,
            attempts: Some(self.attempts),
            tokens: Some(self.usage.total()),
            cost: (!self.has_unpriced_calls).then_some(self.cost),
            edits_applied: self.edits.known(),
        }
    }
}
