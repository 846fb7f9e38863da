//! A role is data: what the model is told, what it may use, and how it reports.

use std::time::Duration;

use model::ToolSpec;
use protocol::SprintEnd;

use crate::tools::Tool;

pub(crate) const UNKNOWN: &str = "There is no tool of that name.";

pub(crate) struct Role {
    pub prompt: &'static str,
    pub tools: &'static [Tool],
    /// The `finish` tool, whose parameters are the role's result.
    pub finish: fn() -> ToolSpec,
    /// Reads those parameters. An error is for the model.
    pub result: fn(&str) -> Result<SprintEnd, String>,
    pub time: Duration,
    pub turns: usize,
}

impl Role {
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec()).chain([(self.finish)()]).collect()
    }

    /// The permission check that every call passes. An error is for the model.
    pub fn permit(&self, name: &str) -> Result<Tool, String> {
        self.tools.iter().copied().find(|tool| tool.name() == name).ok_or_else(|| {
            let names: Vec<&str> = self.tools.iter().map(|tool| tool.name()).collect();
            format!("{UNKNOWN} The tools are: {}, finish.", names.join(", "))
        })
    }
}
