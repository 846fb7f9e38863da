//! Frees the disk space and the refs that runs no longer need. The ledger keeps every run's report and diff.

use std::time::{Duration, SystemTime};

use engine::{Driver, Engine, private_refs};
use ledger::LedgerError;
use protocol::{Oid, Problem, RunId};
use repo::Checkout;
use schedule::Run;

use crate::deliver::receipt;
use crate::runs::look_at_files;

/// How long a finished run keeps its transcripts.
const TRANSCRIPT_LIFE: Duration = Duration::from_hours(30 * 24);

#[derive(Debug, Default)]
pub struct Cleaned {
    pub workspaces: usize,
    pub refs: usize,
    pub branches: usize,
    pub locks: usize,
    pub transcript_bytes: u64,
    /// Whether the disk was still too full for the ledger to be pruned.
    pub lacked_room: bool,
    /// Why refs are left on a remote. The next `clean` tries again.
    pub left: Option<Problem>,
}

fn is_over(run: &Run) -> bool {
    run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) && run.awaits().is_none()
}

/// Whether `steer` would take a failed run up again, from commits that only its private refs keep.
fn has_work_to_continue(run: &Run) -> bool {
    let has_failed = run.stop.as_ref().is_some_and(|stop| stop.status() == protocol::Status::Failed);
    has_failed && (run.questions().next().is_some() || run.unapproved().next().is_some())
}

/// The finished runs whose change is only on their own branch: it is not wholly in the files, published or merged.
pub fn undelivered(engine: &Engine) -> Result<Vec<RunId>, Problem> {
    let mut found = Vec::new();
    for id in engine.runs()? {
        if is_undelivered(engine, &id)? {
            found.push(id);
        }
    }
    Ok(found)
}

fn is_undelivered(engine: &Engine, id: &RunId) -> Result<bool, Problem> {
    // A run that cannot be read is not cleaned either.
    let Ok(mut view) = engine.view(id) else { return Ok(false) };
    let Some(checkpoint) = view.run.checkpoint().cloned() else { return Ok(false) };
    if !is_over(&view.run) || view.is_published() {
        return Ok(false);
    }
    if engine.repo.resolve(&format!("refs/heads/{}", id.branch()))?.is_none() {
        return Ok(false);
    }
    if look_at_files(engine, &mut view).is_ok() && view.is_applied() {
        return Ok(false);
    }
    match engine.repo.resolve("HEAD")? {
        Some(head) => Ok(!engine.repo.is_ancestor(&checkpoint, &head)?),
        None => Ok(true),
    }
}

/// Runs that are being driven are left alone, and those that can go on keep their commits. A branch goes if it
/// holds nothing of its run's, or with `all`, if the run is over. It stays if a person has committed to it, or if
/// the run is [`undelivered`] and not among those that the person has `given_up`.
pub fn clean(engine: &Engine, all: bool, given_up: &[RunId]) -> Result<Cleaned, Problem> {
    // Files go first, since git and the ledger need some room even to delete.
    let mut cleaned = Cleaned { workspaces: remove_files(engine, all)?, ..Cleaned::default() };
    let mut closed = Vec::new();
    for id in engine.runs()? {
        let Ok(driver) = Driver::take(engine, &id) else { continue };
        if !is_over(&driver.run()) {
            continue;
        }
        let is_closed = all && (given_up.contains(&id) || !is_undelivered(engine, &id)?);
        remove_refs(engine, &driver, is_closed, &mut cleaned)?;
        if is_closed {
            closed.push(id);
        }
    }
    closed.extend(old_runs(engine)?);
    for id in &closed {
        // Only a run that was detached has a log.
        let _ = fs_err::remove_file(engine.home.join("logs").join(format!("{id}.log")));
    }
    cleaned.locks = engine.ledger().prune_locks()?;
    let pruned = engine.ledger().prune_transcripts(&closed);
    cleaned.lacked_room = pruned.as_ref().is_err_and(LedgerError::is_full_disk);
    if !cleaned.lacked_room {
        cleaned.transcript_bytes = pruned?;
    }
    Ok(cleaned)
}

/// Removes the workspaces that nothing uses, and with `all` the caches too. Returns the number of workspaces.
fn remove_files(engine: &Engine, all: bool) -> Result<usize, Problem> {
    let mut count = engine::sweep_scratch_workspaces(engine)?;
    for id in engine.runs()?.iter().filter(|id| engine.workspace(id).exists()) {
        let Ok(_lock) = engine.ledger().lock(id) else { continue };
        sandbox::remove_tree(&engine.workspace(id)).map_err(Problem::fault)?;
        count += 1;
    }
    if all {
        sandbox::remove_tree(&gate::cache_folder(&engine.home)).map_err(Problem::fault)?;
        // A run or a `verify` under way, in any repository, may have a layer mounted.
        if fs_err::read_dir(engine.home.join("work")).map_or(true, |mut entries| entries.next().is_none()) {
            sandbox::remove_tree(&workspace::layer_folder(&engine.home)).map_err(Problem::fault)?;
        }
    }
    Ok(count)
}

fn remove_refs(engine: &Engine, driver: &Driver<'_>, all: bool, cleaned: &mut Cleaned) -> Result<(), Problem> {
    let id = driver.id();
    let run = driver.run().clone();
    match remote::withdraw(engine, id, &run) {
        Ok(refs) => cleaned.refs += refs,
        Err(problem) => cleaned.left = Some(problem),
    }
    let kept = engine.repo.resolve(&id.branch())?.filter(|tip| tip == run.branch_tip());
    if all && kept.is_some() && run.applied.is_some() && repo::Receipt::load(&engine.repo, id)?.is_none() {
        // An earlier version applied it, and its receipt can be made only from the commits.
        Checkout::lock(&engine.repo)?.save_receipt(id, &receipt(engine, id, &run)?)?;
    }
    if all || !has_work_to_continue(&run) {
        clean_children(engine, id, &run, (all, kept.as_ref()), cleaned)?;
        cleaned.refs += engine.repo.delete_refs(&private_refs(id))?;
    }
    if all || run.checkpoint().is_none() {
        cleaned.branches += usize::from(engine.repo.delete_branch(&id.branch(), run.branch_tip())?);
    }
    Ok(())
}

/// The runs that ended long ago. The runs of every repository count, since a deleted repository is never cleaned.
fn old_runs(engine: &Engine) -> Result<Vec<RunId>, Problem> {
    let runs = engine.ledger().all_runs()?;
    let mut old = Vec::new();
    for (_, id) in runs {
        let last_seq = engine.last_seq(&id)?;
        let Ok(last) = engine.ledger().events_after(&id, last_seq.saturating_sub(1)) else { continue };
        let is_old = last.first().is_some_and(|record| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(record.at);
            time.elapsed().is_ok_and(|age| age > TRANSCRIPT_LIFE)
        });
        if is_old && engine.replay(&id).is_ok_and(|run| is_over(&run)) {
            old.push(id);
        }
    }
    Ok(old)
}

/// A child's branch also goes once all of it is on the root's, whose tip is `kept`.
fn clean_children(
    engine: &Engine,
    id: &RunId,
    run: &Run,
    (all, kept): (bool, Option<&Oid>),
    cleaned: &mut Cleaned,
) -> Result<(), Problem> {
    for id in run.children.iter().map(|child| id.child(child.name())) {
        cleaned.refs += engine.repo.delete_refs(&private_refs(&id))?;
        // A child that was spawned may never have started.
        let Ok(run) = engine.replay(&id) else { continue };
        clean_children(engine, &id, &run, (all, kept), cleaned)?;
        let is_merged = || kept.is_some_and(|tip| engine.repo.is_ancestor(run.branch_tip(), tip).unwrap_or(false));
        if all || run.checkpoint().is_none() || is_merged() {
            cleaned.branches += usize::from(engine.repo.delete_branch(&id.branch(), run.branch_tip())?);
        }
    }
    Ok(())
}
