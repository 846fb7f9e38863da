//! The tools.
//!
//! To add one, name and describe it in `catalog`, say when it is offered in `offer`, and run it in `toolbox`. Then list
//! it in the roles that may use it.

mod browse;
mod catalog;
mod check;
mod context;
mod edit;
mod gate_check;
mod offer;
mod read;
pub(crate) mod research;
mod search;
mod shell;
mod sub_agents;
mod toolbox;

pub(crate) use catalog::Tool;
pub(crate) use context::ToolContext;
pub use context::ToolSettings;
pub(crate) use offer::ToolPolicy;
pub use research::Research;
pub(crate) use toolbox::Toolbox;
use workspace::Workbench;

/// Models copy absolute paths from tracebacks.
fn relative<'a>(path: &'a str, bench: &Workbench) -> &'a str {
    let inside = std::path::Path::new(path).strip_prefix(bench.workdir()).ok();
    inside.and_then(|path| path.to_str()).unwrap_or(path)
}
