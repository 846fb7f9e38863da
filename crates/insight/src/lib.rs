//! The facts behind `explore`, `explain` and `ask`. Code works them out from the index, and checks what a model cites.

mod calls;
mod citations;
mod entry_points;
mod explanation;
mod findings;
mod modules;
mod overview;
mod route;
mod smells;

pub use citations::{Checked, Citation, check_citations};
pub use explanation::explanation;
pub use findings::{Fact, Findings, Section, about_question};
pub use overview::overview;
pub use route::{Route, route_by_name, route_by_search};
pub use smells::{Smell, SmellKind, smells};
