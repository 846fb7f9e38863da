//! `apply`, `undo` and `clean`.

use app::deliver::Delivery;
use app::deliver::OnConflict;
use indicatif::HumanBytes;
use protocol::text::{count, some_of};
use protocol::{Problem, RunId, Status};
use serde_json::json;

use super::{Session, Signals};
use crate::console::{Console, PLAIN, Page, YELLOW};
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
        let applying = Box::pin(app::deliver::apply(&self.engine, &journal, on_conflict, &self.flags.accept_tests));
        let Some(delivery) = signals.or(applying).await? else { return Ok(Exit::Interrupted) };
        Ok(self.report(&format!("Applied {}", journal.id), &delivery, "`devagent undo` takes it back."))
    }

    pub(super) fn undo(&self, on_conflict: OnConflict) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let delivery = app::deliver::undo(&self.engine, &journal, on_conflict)?;
        Ok(self.report(&format!("Undid {}", journal.id), &delivery, "`devagent apply` brings it back."))
    }

    /// Settles an `apply` or `undo` that was cut short, so that no command sees half of one.
    pub(super) fn recover(&self) -> Result<(), Problem> {
        for note in app::recovery::recover(&self.engine)? {
            Console::note(&note);
        }
        Ok(())
    }

    pub(super) async fn clean(&self, all: bool) -> Result<Exit, Problem> {
        let undelivered = if all { app::clean::undelivered(&self.engine)? } else { Vec::new() };
        let is_given_up = self.confirm_giving_up(&undelivered).await;
        let (given_up, kept) = if is_given_up { (undelivered, Vec::new()) } else { (Vec::new(), undelivered) };
        let app::clean::Cleaned { workspaces, refs, branches, locks, transcript_bytes, lacked_room, left } =
            app::clean::clean(&self.engine, all, &given_up)?;

        let mut page = Page::default();
        let branch_count = format!("{branches} branch{}", if branches == 1 { "" } else { "es" });
        page.line(
            PLAIN,
            format!("Removed {}, {} and {branch_count}.", count(workspaces, "workspace"), count(refs, "ref")),
        );
        if transcript_bytes > 0 {
            page.line(PLAIN, format!("Pruned {} of finished runs' transcripts.", HumanBytes(transcript_bytes)));
        }
        for run in &kept {
            page.line(
                YELLOW,
                format!("Kept {}, whose change is neither wholly in your files nor published.", run.branch()),
            );
        }
        if !kept.is_empty() {
            page.line(PLAIN, Console::naming_run("`devagent clean --all --yes` deletes such branches too."));
        }
        let json = json!({"type": "cleaned", "workspaces": workspaces, "refs": refs, "branches": branches,
                          "locks": locks, "transcript_bytes": transcript_bytes, "kept": kept});
        self.console.result(&page, &json);
        if lacked_room {
            Console::note("the disk is still too full for the ledger to be pruned");
        }
        self.recover()?;
        left.map_or(Ok(Exit::Done), Err)
    }

    /// A chat's `--yes` was given for its runs, long before, and so confirms nothing here.
    async fn confirm_giving_up(&self, runs: &[RunId]) -> bool {
        if self.flags.yes && !Console::is_chat() {
            return true;
        }
        if runs.is_empty() || !self.console.can_ask() {
            return false;
        }
        let mut page = Page::default();
        page.line(PLAIN, "These branches hold changes that are neither wholly in your files nor published:");
        for run in runs {
            page.line(PLAIN, format!("  {}", run.branch()));
        }
        Console::progress(&page);
        let answer = Console::ask("Delete them too? [y/N]").await;
        answer.is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
    }

    /// With `--json`, the event takes the place of the text.
    fn report(&self, what: &str, delivery: &Delivery, way_back: &str) -> Exit {
        let Delivery { paths, marked, skipped, installs, .. } = delivery;
        let way_back = if delivery.is_reversible { Console::advice(way_back) } else { String::new() };
        let mut page = Page::default();
        if paths.is_empty() {
            page.line(PLAIN, format!("{what}: your files were already that way."));
        } else {
            let extent = if delivery.has_conflicts() { " in part" } else { "" };
            page.line(PLAIN, format!("{what}{extent}: {}. {way_back}", some_of(paths, 8)).trim_end());
        }
        if !marked.is_empty() {
            page.line(YELLOW, format!("There are conflicts for you to resolve in {}.", some_of(marked, usize::MAX)));
        }
        if !skipped.is_empty() {
            let files = some_of(skipped, usize::MAX);
            page.line(
                YELLOW,
                format!("These conflict in a way that markers cannot show, and were not changed: {files}."),
            );
        }
        for command in installs {
            page.line(
                YELLOW,
                format!("Your own packages are as they were. To get those that the checks ran with: {command}"),
            );
            self.console.data(&json!({"type": "install", "command": command}));
        }
        self.console.text(&page);
        announce(delivery);
        if delivery.has_conflicts() { Exit::Waiting } else { Exit::Done }
    }
}

/// Says what no one may miss, also with `--json` or `--apply`.
pub(super) fn announce(delivery: &Delivery) {
    if !delivery.deleted.is_empty() {
        Console::note(&format!("deleted {}", some_of(&delivery.deleted, 8)));
    }
    for note in &delivery.notes {
        Console::note(&Console::naming_run(note));
    }
}
