//! `edit`: the spec or the plan that waits, in the person's own editor.

use engine::Journal;
use protocol::{Cause, Command, Plan, Problem};

use super::{Session, Signals};
use crate::console::Console;
use crate::editor::Draft;
use crate::exit::Exit;

/// Whether an answer asks for the editor.
pub(super) fn is_wanted(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "e" | "edit")
}

impl Session {
    pub(super) async fn edit(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        self.edit_in(&journal)?;
        self.drive_on(journal, signals).await
    }

    pub(super) fn edit_in(&self, journal: &Journal<'_>) -> Result<(), Problem> {
        let run = journal.run().clone();
        let by = self.engine.person();
        let (kind, before) = match (run.awaits(), run.preparation.spec, run.preparation.plan) {
            (Some(Cause::Detail | Cause::Spec), Some(spec), _) => ("md", spec),
            (Some(Cause::Plan), _, Some(plan)) => {
                ("json", serde_json::to_string_pretty(&Plan { spec: None, ..plan }).map_err(Problem::fault)? + "\n")
            }
            // The run says why not.
            _ => return journal.obey(Command::Edit { text: String::new(), by }),
        };
        let draft = Draft::open(&self.home, &format!("{}-{}.{kind}", journal.id, run.round), &before)?;
        let text = draft.edit(&self.env)?;
        if text == before {
            Console::note("nothing was changed");
        } else {
            let remedy = "Your edit is kept, and `devagent edit` opens it again.";
            journal.obey(Command::Edit { text, by }).map_err(|problem| problem.with_remedy(remedy))?;
        }
        draft.discard();
        Ok(())
    }
}
