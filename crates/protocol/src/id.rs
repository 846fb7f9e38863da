//! Names of runs, git objects and blobs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

identifier! {
    /// A run's name: letters, digits and `-`, and below the root `_` and `.`, so that it can be part of a branch or folder name.
    RunId
}
identifier! {
    /// A git commit or tree, in full hexadecimal.
    Oid
}
identifier! {
    /// The SHA-256 of a payload that is stored beside the events.
    BlobId
}

/// The commands that act on the run that `--run` names, and else on the latest.
const RUN_COMMANDS: [&str; 12] =
    ["answer", "apply", "approve", "cancel", "edit", "pr", "resume", "rewind", "show", "status", "steer", "undo"];

impl RunId {
    /// The branches of runs are below this name.
    pub const BRANCH_FOLDER: &str = "devagent";
    /// Git allows no branch below one that exists. Where the user has one called `devagent`, a run's name starts with
    /// this, and is its branch too.
    pub const FLAT_PREFIX: &str = "devagent-";

    /// The branch that holds what the gate let through.
    pub fn branch(&self) -> String {
        if self.0.starts_with(Self::FLAT_PREFIX) { self.0.clone() } else { format!("{}/{self}", Self::BRANCH_FOLDER) }
    }

    /// The run that would have that branch.
    pub fn of_branch(branch: &str) -> Option<Self> {
        let run = Self::new(branch.rsplit('/').next()?);
        (run.branch() == branch).then_some(run)
    }

    /// The advice with `--run` added to each of its commands that would otherwise act on the latest run.
    /// A tree is driven as a whole, so a node gives the name of its root.
    pub fn named_in(&self, advice: &str) -> String {
        let root = self.0.split('.').next().unwrap_or(&self.0);
        let named = advice.split('`').map(|part| {
            let words: Vec<&str> = part.split(' ').collect();
            let is_about_run = matches!(words[..], ["devagent", command, ..] if RUN_COMMANDS.contains(&command));
            if is_about_run && !words.contains(&"--run") && !words.contains(&"--all") {
                format!("{part} --run {root}")
            } else {
                part.to_owned()
            }
        });
        named.collect::<Vec<_>>().join("`")
    }

    pub fn child(&self, name: &str) -> Self {
        Self(format!("{self}.{name}"))
    }

    /// What people are shown for a node below the root. Nothing is decided by it.
    pub fn node_label(&self) -> Option<&str> {
        Some(self.0.split_once('.')?.1)
    }
}

impl Oid {
    /// The abbreviation shown to people.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::RunId;

    #[test]
    fn advice_names_the_run_only_where_a_command_takes_one() {
        let run = RunId::new("fix-1.ants");
        let named = run.named_in("Try `devagent steer TEXT`, or `devagent apply`.");
        assert_eq!(named, "Try `devagent steer TEXT --run fix-1`, or `devagent apply --run fix-1`.");
        for advice in [&named, "`devagent status --all`", "`devagent clean`", "`git apply`", "devagent"] {
            assert_eq!(run.named_in(advice), advice);
        }
    }

    #[test]
    fn a_branch_leads_back_to_its_run() {
        for (run, branch) in [("fix-1", "devagent/fix-1"), ("devagent-fix-1.ants", "devagent-fix-1.ants")] {
            assert_eq!(RunId::new(run).branch(), branch);
            assert_eq!(RunId::of_branch(branch), Some(RunId::new(run)));
        }
        assert_eq!(["main", "devagent", "mine/fix-1"].map(RunId::of_branch), [None, None, None]);
    }
}
