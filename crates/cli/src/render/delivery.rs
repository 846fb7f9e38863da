//! What `apply`, `undo` and `clean` did.

use app::clean::Cleaned;
use app::deliver::{Delivery, Direction};
use indicatif::HumanBytes;
use protocol::RunId;
use protocol::text::{count, some_of};

use crate::console::{Console, PLAIN, Page, YELLOW};

pub fn delivered(run: &RunId, direction: Direction, delivery: &Delivery) -> Page {
    let Delivery { paths, marked, skipped, installs, .. } = delivery;
    let (verb, way_back) = match direction {
        Direction::Apply => ("Applied", "`devagent undo` takes it back."),
        Direction::Undo => ("Undid", "`devagent apply` brings it back."),
    };
    let way_back = if delivery.is_reversible { Console::advice(way_back) } else { String::new() };
    let mut page = Page::default();
    if paths.is_empty() {
        page.line(PLAIN, format!("{verb} {run}: your files were already that way."));
    } else {
        let extent = if delivery.has_conflicts() { " in part" } else { "" };
        page.line(PLAIN, format!("{verb} {run}{extent}: {}. {way_back}", some_of(paths, 8)).trim_end());
    }
    if !marked.is_empty() {
        page.line(YELLOW, format!("There are conflicts for you to resolve in {}.", some_of(marked, usize::MAX)));
    }
    if !skipped.is_empty() {
        let files = some_of(skipped, usize::MAX);
        page.line(YELLOW, format!("These conflict in a way that markers cannot show, and were not changed: {files}."));
    }
    for command in installs {
        page.line(
            YELLOW,
            format!("Your own packages are as they were. To get those that the checks ran with: {command}"),
        );
    }
    page
}

pub fn cleaned(cleaned: &Cleaned, kept: &[RunId]) -> Page {
    let workspaces = count(cleaned.workspaces, "workspace");
    let refs = count(cleaned.refs, "ref");
    let branches = format!("{} branch{}", cleaned.branches, if cleaned.branches == 1 { "" } else { "es" });
    let mut page = Page::default();
    page.line(PLAIN, format!("Removed {workspaces}, {refs} and {branches}."));
    if cleaned.transcript_bytes > 0 {
        page.line(PLAIN, format!("Pruned {} of finished runs' transcripts.", HumanBytes(cleaned.transcript_bytes)));
    }
    for run in kept {
        page.line(
            YELLOW,
            format!("Kept {}, whose change is neither wholly in your files nor published.", run.branch()),
        );
    }
    if !kept.is_empty() {
        page.line(PLAIN, Console::for_shell("`devagent clean --all --yes` deletes such branches too."));
    }
    page
}
