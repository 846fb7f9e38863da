//! Who gave an answer or an approval.

use std::fmt;

use serde::{Deserialize, Serialize};

const YES_FLAG: &str = "--yes";
const APPROVE_PLANS_SETTING: &str = "approve_plans";

/// An actor is stored, and shown, as a name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Actor {
    Person(String),
    /// A person who steered. That command does not say who gave it.
    Unnamed,
    YesFlag,
    ApprovePlansSetting,
}

impl Actor {
    pub fn name(&self) -> &str {
        match self {
            Self::Person(name) => name,
            Self::Unnamed => "",
            Self::YesFlag => YES_FLAG,
            Self::ApprovePlansSetting => APPROVE_PLANS_SETTING,
        }
    }
}

impl From<String> for Actor {
    fn from(name: String) -> Self {
        match name.as_str() {
            "" => Self::Unnamed,
            YES_FLAG => Self::YesFlag,
            APPROVE_PLANS_SETTING => Self::ApprovePlansSetting,
            _ => Self::Person(name),
        }
    }
}

impl From<Actor> for String {
    fn from(actor: Actor) -> Self {
        actor.name().to_owned()
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
