//! The ledger files runs under their checkout's path. This takes them along when the checkout is renamed or moved,
//! and its memory with them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use engine::{Engine, Owners, mark_as_ours};
use gate::learned::SetUpFile;
use protocol::{Problem, RunId};
use repo::{KnownRuns, Repo, RepoError};

/// Claims the runs that were started in this checkout while it was elsewhere. A copy of a checkout claims none,
/// as long as the original has them, and the original takes back those that a copy claimed while it was away.
pub(crate) fn follow_move(engine: &Engine) -> Result<(), Problem> {
    let last_place = note_place(engine);
    let known: HashSet<RunId> = engine.runs()?.into_iter().collect();
    let marked = KnownRuns::marks(&engine.repo);
    review_unmarked(engine, known.iter().filter(|run| !marked.contains(*run)).collect())?;
    let mut strays: Vec<RunId> = marked.iter().filter(|run| !known.contains(*run)).cloned().collect();
    if known.is_empty() && marked.is_empty() && !engine.ledger().repositories()?.is_empty() {
        // Earlier versions left no marks.
        strays.extend(KnownRuns::of(&engine.repo)?.with_refs);
    }
    let mut old_roots = BTreeSet::new();
    for run in &strays {
        old_roots.extend(engine.ledger().repository_of(run)?);
    }
    let mut left = None;
    for old_root in old_roots {
        if claim_from(engine, &old_root)? {
            left = Some(old_root);
        }
    }
    // A move to another disk makes a new git folder, and then only the runs tell where the checkout was.
    if let Some(old_root) = last_place.or(left) {
        // A full disk must not keep `status` from working.
        let _ = memory::follow_move(&engine.home, &old_root, engine.root());
    }
    Ok(())
}

/// Notes where this very checkout is, and gives its last place if that was another. A checkout may have memories and
/// no run, so its runs do not always tell.
fn note_place(engine: &Engine) -> Option<PathBuf> {
    let identity = KnownRuns::lasting_identity(&engine.repo)?;
    let folder = engine.home.join("places");
    let file = folder.join(identity);
    let last = fs_err::read(&file).ok().map(|bytes| PathBuf::from(OsString::from_vec(bytes)));
    if last.as_deref() == Some(engine.root()) {
        return None;
    }
    fs_err::create_dir_all(folder).ok()?;
    fs_err::write(file, engine.root().as_os_str().as_bytes()).ok()?;
    // A checkout that is mounted at two paths has left neither.
    let is_still_there = |place: &PathBuf| {
        Repo::discover(place, &engine.env).is_ok_and(|repo| {
            repo.root() == place && KnownRuns::lasting_identity(&repo) == KnownRuns::lasting_identity(&engine.repo)
        })
    };
    last.filter(|place| place.is_absolute() && !is_still_there(place))
}

/// These runs are filed under this path, but have no mark here. An earlier version started them, or another checkout
/// that was at this path did. The latter are set aside, for their own checkout to claim.
fn review_unmarked(engine: &Engine, runs: Vec<&RunId>) -> Result<(), Problem> {
    if runs.is_empty() {
        return Ok(());
    }
    let ours = KnownRuns::of(&engine.repo)?;
    let mut replaced = engine.root().as_os_str().to_owned();
    replaced.push(" (replaced)");
    for run in runs {
        let owners = Owners::of(&engine.home, run);
        if ours.with_refs.contains(run) || owners.contains(&ours.identity) {
            mark_as_ours(engine, run);
        } else if !owners.is_empty() && !ours.marked.contains(run) {
            engine.ledger().move_run(run, Path::new(&replaced))?;
        }
    }
    Ok(())
}

/// Takes over the runs that are filed under `old_root` and belong to this checkout. Says whether this is the very
/// checkout that was there.
fn claim_from(engine: &Engine, old_root: &Path) -> Result<bool, Problem> {
    let theirs = match Repo::discover(old_root, &engine.env) {
        Ok(repo) if repo.root() == old_root => Some(KnownRuns::of(&repo)?),
        Ok(_) | Err(RepoError::NotARepository(_)) => None,
        // There is a checkout that cannot be read, so the runs may well be its own.
        Err(_) => return Ok(false),
    };
    let ours = KnownRuns::of(&engine.repo)?;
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
        return Ok(false);
    }
    engine.ledger().atomically(|ledger| runs.iter().try_for_each(|run| ledger.move_run(run, engine.root())))?;
    // Refs alone do not show that this is the checkout that was trusted, since all worktrees share them.
    let is_same_checkout = runs.len() == filed.len() && runs.iter().any(|run| ours.marked.contains(run));
    if is_same_checkout {
        // If they cannot be moved, the person is asked again.
        let _ = engine::grants::take_over(&engine.home, old_root, engine.root());
        let _ = engine.set_up_file().take_over(&SetUpFile::of(&engine.home, old_root));
    }
    for run in &runs {
        mark_as_ours(engine, run);
    }
    Ok(is_same_checkout)
}
