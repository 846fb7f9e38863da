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
                // Only the JSON says whether a run is applied, which takes a look at the files.
                let view =
                    if self.console.json { app::runs::full_view(&self.engine, &id)? } else { self.engine.view(&id)? };
                render::listed(self.console, &view);
            }
        } else {
            render::status(self.console, &app::runs::full_view(&self.engine, &self.chosen_run()?)?);
        }
        Ok(Exit::Done)
    }

    /// JSON gets every event from the first, and a person where the run stands and then what happens.
    pub(super) async fn watch(&self) -> Result<Exit, Problem> {
        let id = self.chosen_run()?;
        if !self.console.json && self.engine.is_driven(&id) {
            render::status(self.console, &app::runs::full_view(&self.engine, &id)?);
        }
        app::runs::follow(&self.engine, &id, self.console.json).await?;
        let view = self.engine.view(&id)?;
        render::conclusion(self.console, &view, &app::runs::diff(&self.engine, &view.run)?);
        Ok(view.status.into())
    }

    pub(super) fn show(&self) -> Result<Exit, Problem> {
        let view = app::runs::full_view(&self.engine, &self.chosen_run()?)?;
        render::whole(self.console, &view, &app::runs::diff(&self.engine, &view.run)?);
        Ok(Exit::Done)
    }
}
