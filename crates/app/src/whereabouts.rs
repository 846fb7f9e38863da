//! What has become of a run's change. The ledger knows what `apply` and `undo` did, and only the files know the rest.

use std::collections::BTreeMap;

use engine::{Engine, Whereabouts};
use protocol::{Event, Problem, RunId};
use repo::{Presence, Receipt, RepoError};
use schedule::Run;

/// Where the change is, and which of the recorded conflicts are still open.
pub(crate) fn locate(engine: &Engine, id: &RunId, run: &Run) -> Result<(Whereabouts, Vec<String>), Problem> {
    let repo = &engine.repo;
    let Some(applied) = &run.applied else {
        return Ok((of_unapplied(engine, id, run)?, open_conflicts(engine, id, run, &BTreeMap::new())?));
    };
    let files = match Presence::of_change(repo, &run.spec.base.snapshot, applied) {
        Err(RepoError::UnknownRevision(_)) => Receipt::load(repo, id)?.unwrap_or_default().presence(repo)?,
        files => files?,
    };
    let conflicts = open_conflicts(engine, id, run, &files)?;
    let those = |wanted: &[Presence]| -> Vec<String> {
        let found = files.iter().filter(|(path, presence)| wanted.contains(presence) && !conflicts.contains(path));
        found.map(|(path, _)| path.clone()).collect()
    };
    let lacking = those(&[Presence::Absent, Presence::Lacking]);
    let overwritten = those(&[Presence::Overwritten]);
    let whereabouts = if !files.is_empty() && files.values().all(|presence| *presence == Presence::Absent) {
        Whereabouts::Reverted
    } else if !lacking.is_empty() {
        Whereabouts::Lacking(lacking)
    } else if !overwritten.is_empty() {
        Whereabouts::Overwritten(overwritten)
    } else {
        Whereabouts::AsRecorded
    };
    Ok((whereabouts, conflicts))
}

fn of_unapplied(engine: &Engine, id: &RunId, run: &Run) -> Result<Whereabouts, Problem> {
    let Some(checkpoint) = run.checkpoint() else { return Ok(Whereabouts::AsRecorded) };
    let returned = Receipt::returned(&engine.repo, id)?;
    Ok(if !returned.is_empty() {
        Whereabouts::Returned(returned.paths())
    } else if matches!(engine.repo.tree_of(checkpoint), Err(RepoError::UnknownRevision(_))) {
        Whereabouts::Gone
    } else {
        Whereabouts::AsRecorded
    })
}

/// A conflict with markers is over once they are gone. A conflict without them is over once the file has the change.
fn open_conflicts(
    engine: &Engine,
    id: &RunId,
    run: &Run,
    files: &BTreeMap<String, Presence>,
) -> Result<Vec<String>, Problem> {
    if run.conflicts.is_empty() {
        return Ok(Vec::new());
    }
    let mut got_markers = BTreeMap::new();
    let events = engine.ledger().events_since(id, |_| false)?;
    for event in events {
        if let Event::Applied { paths, conflicts } | Event::Undone { paths, conflicts } = event {
            got_markers.extend(conflicts.iter().map(|path| (path.clone(), paths.contains(path))));
        }
    }
    let mut open = Vec::new();
    for path in &run.conflicts {
        let is_open = if got_markers.get(path) == Some(&true) {
            repo::has_markers(&engine.repo, path)?
        } else {
            files.get(path) != Some(&Presence::Whole)
        };
        if is_open {
            open.push(path.clone());
        }
    }
    Ok(open)
}
