//! `status` and `show`, which only read the ledger.

use protocol::Problem;

use super::Session;
use crate::console::{PLAIN, Page};
use crate::exit::Exit;
use crate::render;

impl Session {
    pub(super) fn status(&self, all: bool) -> Result<Exit, Problem> {
        let runs = self.engine.runs()?;
        if runs.is_empty() && self.flags.run.is_none() {
            self.console.text(Page::default().line(PLAIN, "This repository has no runs yet."));
        } else if all {
            for id in runs {
                render::listed(self.console, &self.engine.view(&id)?);
            }
        } else {
            render::status(self.console, &self.engine.view(&self.chosen_run()?)?);
        }
        Ok(Exit::Done)
    }

    pub(super) fn show(&self) -> Result<Exit, Problem> {
        let view = self.engine.view(&self.chosen_run()?)?;
        render::whole(self.console, &view, &self.engine.diff(&view.run)?);
        Ok(Exit::Done)
    }
}
