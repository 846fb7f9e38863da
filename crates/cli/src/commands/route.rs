//! `components --route`, which needs no model.

use insight::Route;
use protocol::Problem;
use serde_json::json;

use super::Session;
use crate::console::{BOLD, DIM, Page};
use crate::exit::Exit;

impl Session {
    /// It ends with exit 3 where a run would ask.
    pub(super) fn route(&self, request: &str) -> Result<Exit, Problem> {
        let graph = app::components::read(&self.engine, self.flags.options())?.graph;
        let (names, reason, exit) = match self.engine.route_on(&graph, request)? {
            Route::Found(names, reason) => (names, reason, Exit::Done),
            Route::Guessed(name, path) => (vec![name], format!("search finds {path}"), Exit::Done),
            Route::Ambiguous(names) => (names, "it is one of several candidates".into(), Exit::Waiting),
        };
        for component in names.iter().filter_map(|name| graph.named(name)) {
            let mut json = json!(component);
            json["reason"] = json!(reason);
            self.console.result(Page::default().put(BOLD, &component.name).line(DIM, format!("  {reason}")), &json);
        }
        Ok(exit)
    }
}
