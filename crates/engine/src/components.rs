//! The checkout's components, with what the gate would run for each.

use std::collections::HashMap;

use components::Graph;
use gate::Components;
use protocol::text::decode;
use protocol::{Options, Problem, SandboxKind};

use crate::runs::Engine;

impl Engine {
    /// Uncommitted work included. Nothing is run, and settings that the gate would refuse only cost a note.
    pub fn components(&self, options: Options) -> Result<Components, Problem> {
        let snapshot = self.repo.snapshot()?;
        let options = Options { sandbox: SandboxKind::None, ..options };
        let options = self.with_set_up(&snapshot.commit, options)?;
        let problem = match self.site(&snapshot.commit, &options, None) {
            Ok(site) => return Ok(site.components(&options.checks)?),
            Err(problem) => problem,
        };
        let read = |path: &str| Some(decode(&self.repo.read(&snapshot.tree, path).ok()??));
        let mut graph = Graph::read(&self.repo.files(&snapshot.tree)?, &read);
        graph.notes.push(format!("the checks are not known: {}", problem.message));
        Ok(Components { graph, checks: HashMap::new(), builds: HashMap::new() })
    }
}
