//! Names of runs, git objects and blobs.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

impl RunId {
    /// The branch that holds what the gate let through.
    pub fn branch(&self) -> String {
        format!("devagent/{self}")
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
