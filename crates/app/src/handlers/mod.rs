//! The rules of each request. A handler is a function of a [`Context`] and the request's own fields.

pub(crate) mod attach;
pub(crate) mod commands;
pub(crate) mod delivery;
mod detach;
pub(crate) mod drive;
pub(crate) mod edit;
pub(crate) mod explain;
pub(crate) mod inspect;
pub(crate) mod judge;
pub(crate) mod memories;
pub(crate) mod pulls;
pub(crate) mod start;
mod terms;
mod workers;

use engine::{AgentServices, Engine};
use protocol::{ModelChoice, Options, Problem};

use self::attach::PendingAttachments;
pub use self::workers::require_temporal;
use crate::config::Config;
use crate::frontend::Frontend;
use crate::interrupt::Interrupt;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub engine: &'a Engine,
    pub config: &'a Config,
    pub frontend: &'a dyn Frontend,
    pub interrupt: &'a Interrupt,
    pub attachments: &'a PendingAttachments,
}

impl<'a> Context<'a> {
    /// The options that this invocation gave. A run that has begun has its own.
    fn options(self) -> &'a Options {
        &self.config.invocation.options
    }

    fn agent_services(self, model: &ModelChoice) -> Result<AgentServices<'a>, Problem> {
        self.config.agent_services(model, self.engine.root())
    }

    fn notes<'n>(self, notes: impl IntoIterator<Item = &'n String>) {
        for note in notes {
            self.frontend.note(note);
        }
    }
}
