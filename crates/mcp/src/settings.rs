//! One server, as the user's settings name it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use protocol::{Decision, Role};
use serde::Deserialize;
use wildmatch::WildMatch;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) command: Option<String>,
    /// `{worktree}` stands for the folder with the files under work.
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// The user's variables that the server gets although they look like secrets.
    pub(crate) variables: Vec<String>,
    pub(crate) url: Option<String>,
    /// The variable with the server's bearer token.
    pub(crate) token_variable: Option<String>,
    roles: Option<Vec<Role>>,
    /// Patterns of the tools that need no asking, and of those that are never offered.
    allow: Vec<String>,
    deny: Vec<String>,
    timeout_seconds: Option<NonZeroU32>,
}

impl Settings {
    pub fn is_complete(&self) -> bool {
        self.command.is_some() != self.url.is_some()
    }

    pub fn serves(&self, role: Role) -> bool {
        self.roles.as_ref().map_or(role == Role::Builder, |roles| roles.contains(&role))
    }

    pub(crate) fn rule(&self, tool: &str) -> Decision {
        let names = |patterns: &[String]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(tool));
        match (names(&self.deny), names(&self.allow)) {
            (true, _) => Decision::No,
            (false, true) => Decision::Yes,
            (false, false) => Decision::Ask,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(120, NonZeroU32::get).into())
    }
}
