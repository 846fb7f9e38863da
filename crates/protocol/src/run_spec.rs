//! How a run starts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Base, BlobId, Conversation, FreeRequest, Goal, Lineage, ModelChoice, Options, Plan, Role};

/// Everything that is fixed before a model runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub goal: Goal,
    pub repository: PathBuf,
    pub base: Base,
    pub model: ModelChoice,
    /// This model takes over a step that keeps failing.
    #[serde(default)]
    pub stronger_model: Option<ModelChoice>,
    /// The blob is a list of messages.
    #[serde(default)]
    pub images: Option<BlobId>,
    pub options: Options,
    /// The roles that do not use `model`.
    #[serde(default)]
    pub models: BTreeMap<Role, ModelChoice>,
    /// Without a plan, the goal is the only step.
    #[serde(default)]
    pub plan: Option<Plan>,
    /// The backtrace from the core file that came with the request.
    #[serde(default)]
    pub backtrace: Option<String>,
    /// With a request, the steps are still to be worked out.
    #[serde(rename = "wish", default, skip_serializing_if = "Option::is_none")]
    pub request: Option<FreeRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Conversation>,
    /// With a lineage, the run is a node below another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Box<Lineage>>,
}
