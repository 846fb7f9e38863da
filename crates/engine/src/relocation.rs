//! The ledger files runs under their checkout's path. This takes them along when the checkout is renamed or moved.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use gate::learned::SetUpFile;
use protocol::{Problem, RunId};
use repo::{Repo, RepoError, Traces};

use crate::owners::Owners;
use crate::runs::Engine;

/// Claims the runs that were started in this checkout while it was elsewhere. A copy of a checkout claims none,
/// as long as the original has them, and the original takes back those that a copy claimed while it was away.
pub(crate) fn follow_move(engine: &Engine) -> Result<(), Problem> {
    let known: HashSet<RunId> = engine.runs()?.into_iter().collect();
    let marked = Traces::marks(&engine.repo);
    review_unmarked(engine, known.iter().filter(|run| !marked.contains(*run)).collect())?;
    let mut strays: Vec<RunId> = marked.iter().filter(|run| !known.contains(*run)).cloned().collect();
    if known.is_empty() && marked.is_empty() && !engine.ledger().repositories()?.is_empty() {
        // Earlier versions left no marks.
        strays.extend(Traces::of(&engine.repo)?.with_refs);
    }
    let mut old_roots = BTreeSet::new();
    for run in &strays {
        old_roots.extend(engine.ledger().repository_of(run)?);
    }
    old_roots.iter().try_for_each(|old_root| claim_from(engine, old_root))
}

/// Notes in the checkout and in the data folder that the run is this checkout's. Without that, its refs still tell.
pub(crate) fn mark_as_ours(engine: &Engine, run: &RunId) {
    let _ = Traces::mark(&engine.repo, run);
    if let Ok(identity) = Traces::identity(&engine.repo) {
        let _ = Owners::of(&engine.home, run).add(&identity);
    }
}

/// These runs are filed under this path, but have no mark here. An earlier version started them, or another checkout
/// that was at this path did. The latter are set aside, for their own checkout to claim.
fn review_unmarked(engine: &Engine, runs: Vec<&RunId>) -> Result<(), Problem> {
    if runs.is_empty() {
        return Ok(());
    }
    let ours = Traces::of(&engine.repo)?;
    let mut aside = engine.root().as_os_str().to_owned();
    aside.push(" (replaced)");
    for run in runs {
        let owners = Owners::of(&engine.home, run);
        if ours.with_refs.contains(run) || owners.contains(&ours.identity) {
            mark_as_ours(engine, run);
        } else if !owners.is_empty() && !ours.marked.contains(run) {
            engine.ledger().move_run(run, Path::new(&aside))?;
        }
    }
    Ok(())
}

fn claim_from(engine: &Engine, old_root: &Path) -> Result<(), Problem> {
    let theirs = match Repo::discover(old_root, &engine.env) {
        Ok(repo) if repo.root() == old_root => Some(Traces::of(&repo)?),
        Ok(_) | Err(RepoError::NotARepository(_)) => None,
        // There is a checkout that cannot be read, so the runs may well be its own.
        Err(_) => return Ok(()),
    };
    let ours = Traces::of(&engine.repo)?;
    let is_ours = |run: &RunId| {
        let owners = Owners::of(&engine.home, run);
        let is_marked = ours.marked.contains(run);
        let has_refs = ours.with_refs.contains(run);
        match &theirs {
            None => is_marked || has_refs || owners.is_empty() || owners.contains(&ours.identity),
            Some(theirs) if (is_marked || has_refs) && owners.is_earlier(&ours.identity, &theirs.identity) => true,
            Some(theirs) if theirs.marked.contains(run) => false,
            Some(theirs) => is_marked || (has_refs && !theirs.with_refs.contains(run)),
        }
    };
    let filed = engine.ledger().runs(old_root)?;
    let runs: Vec<RunId> = filed.iter().filter(|run| is_ours(run)).cloned().collect();
    if runs.is_empty() {
        return Ok(());
    }
    engine.ledger().atomically(|ledger| runs.iter().try_for_each(|run| ledger.move_run(run, engine.root())))?;
    // Refs alone do not show that this is the checkout that was trusted, since all worktrees share them.
    if runs.len() == filed.len() && runs.iter().any(|run| ours.marked.contains(run)) {
        // If they cannot be moved, the person is asked again.
        let _ = engine.take_grants_from(old_root);
        let _ = engine.set_up_file().take_over(&SetUpFile::of(&engine.home, old_root));
    }
    for run in &runs {
        mark_as_ours(engine, run);
    }
    Ok(())
}
