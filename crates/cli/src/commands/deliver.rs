//! `apply`, `undo` and `clean`.

use engine::{Delivery, OnConflict};
use protocol::text::{count, some_of};
use protocol::{Problem, Status};
use serde_json::json;

use super::{Session, Signals};
use crate::console::{PLAIN, Page, YELLOW};
use crate::exit::Exit;

impl Session {
    pub(super) async fn apply(&self, on_conflict: OnConflict, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        if self.accept(&journal)? {
            let (model, _) = self.terms(&journal).await?;
            let stop = self.drive_pooled(&journal, &self.crew(&model)?, signals).await?;
            match stop.status() {
                Status::Interrupted => return Ok(Exit::Interrupted),
                Status::Faulted => return Err(Problem { remedy: stop.remedy, ..Problem::fault(stop.message) }),
                _ => {}
            }
        }
        let applying = Box::pin(journal.apply(on_conflict, &self.flags.accept_tests));
        let Some(delivery) = signals.or(applying).await? else { return Ok(Exit::Interrupted) };
        Ok(self.report(&format!("Applied {}", journal.id), &delivery, "`devagent undo` takes it back."))
    }

    pub(super) fn undo(&self, on_conflict: OnConflict) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let delivery = journal.undo(on_conflict)?;
        Ok(self.report(&format!("Undid {}", journal.id), &delivery, "`devagent apply` brings it back."))
    }

    pub(super) fn clean(&self, all: bool) -> Result<Exit, Problem> {
        let engine::Cleaned { workspaces, refs, branches, left } = self.engine.clean(all)?;
        let branch_count = format!("{branches} branch{}", if branches == 1 { "" } else { "es" });
        let text = format!("Removed {}, {} and {branch_count}.", count(workspaces, "workspace"), count(refs, "ref"));
        let json = json!({"type": "cleaned", "workspaces": workspaces, "refs": refs, "branches": branches});
        self.console.result(Page::default().line(PLAIN, text), &json);
        left.map_or(Ok(Exit::Done), Err)
    }

    /// With `--json`, the event has said it all.
    fn report(&self, what: &str, Delivery { paths, conflicts, installs }: &Delivery, way_back: &str) -> Exit {
        let mut page = Page::default();
        if paths.is_empty() && conflicts.is_empty() {
            page.line(PLAIN, format!("{what}: your files were already that way."));
        } else if conflicts.is_empty() {
            page.line(PLAIN, format!("{what}: {}. {way_back}", some_of(paths, 8)));
        } else {
            page.line(YELLOW, format!("{what}, with conflicts for you to resolve in {}.", some_of(conflicts, 8)));
        }
        for command in installs {
            page.line(
                YELLOW,
                format!("Your own packages are as they were. To get those that the checks ran with: {command}"),
            );
            self.console.data(&json!({"type": "install", "command": command}));
        }
        self.console.text(&page);
        if conflicts.is_empty() { Exit::Done } else { Exit::Waiting }
    }
}
