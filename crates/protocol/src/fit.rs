//! Which kinds of task a diff fits.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::StepKind;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fit {
    /// The kinds that the diff does not fit, each with the reason. Any diff may be a fix or a feature.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub misfits: BTreeMap<StepKind, String>,
    /// The first few changed files that are neither code nor tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<String>,
    /// The files of the tests' side in which the diff does more than add tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub altered_tests: Vec<String>,
}

impl Fit {
    pub fn fits(&self, kind: StepKind) -> bool {
        !self.misfits.contains_key(&kind)
    }
}
