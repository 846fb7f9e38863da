//! The inputs of one agent's tools, besides its workbench.

use std::path::PathBuf;

use super::research::Research;
use crate::access::Access;
use crate::brief::Brief;
use crate::host::Host;
use crate::rules::Rules;

/// No result is larger than this, nor takes more than about a sixth of the context.
const RESULT_BYTES: usize = 26_000;

/// The user's settings for the tools.
pub struct ToolSettings {
    pub rules: Rules,
    pub servers: Vec<mcp::Server>,
    pub skill_folders: Vec<PathBuf>,
    /// The folder of the index.
    pub index: PathBuf,
    pub research: Research,
}

#[derive(Clone, Copy)]
pub(crate) struct ToolContext<'a> {
    pub host: &'a dyn Host,
    pub settings: &'a ToolSettings,
    pub brief: &'a Brief<'a>,
    pub access: Access<'a>,
    /// The size of the model's context.
    pub context_tokens: u64,
}

impl ToolContext<'_> {
    /// How many bytes one result may have.
    pub fn result_bytes(&self) -> usize {
        usize::try_from(self.context_tokens / 2).unwrap_or(usize::MAX).min(RESULT_BYTES)
    }
}
