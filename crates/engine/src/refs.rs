//! The names of a run's refs, and the one way in which its branch moves.

use protocol::{Oid, Problem, RunId, RunSpec};
use repo::Repo;
use schedule::Run;

/// The prefix of the refs that keep a run's unfinished and refused commits.
pub fn private_refs(id: &RunId) -> String {
    format!("refs/devagent/{id}/")
}

/// The message of the commit on the private ref with that name.
pub fn private_message(id: &RunId, name: &str) -> String {
    format!("{} of run {id}", name.replace('-', " "))
}

/// Commits the tree, and keeps the commit on the run's private ref with that name.
pub(crate) fn commit_privately(
    repo: &Repo,
    id: &RunId,
    tree: &Oid,
    parents: &[&Oid],
    name: &str,
) -> Result<Oid, Problem> {
    let commit = repo.commit_on(tree, parents, &private_message(id, name))?;
    repo.set_ref(&(private_refs(id) + name), &commit)?;
    Ok(commit)
}

/// This ref keeps a merge or a pushed commit, and shows that it is the run's own if a crash comes before its event.
pub(crate) fn merge_ref(id: &RunId, commit: &Oid) -> String {
    format!("{}merge-{commit}", private_refs(id))
}

/// The ref of the run's last checkpoint. It is a branch, except for a helper that works in place.
pub fn tip_ref(id: &RunId, spec: &RunSpec) -> String {
    let has_branch = spec.lineage.as_ref().is_none_or(|lineage| lineage.assignment.has_branch);
    if has_branch { format!("refs/heads/{}", id.branch()) } else { private_refs(id) + "tip" }
}

/// Removes the locks that a killed git has left on the run's refs.
pub(crate) fn remove_stale_locks(repo: &Repo, id: &RunId) {
    repo.free_refs(&[&private_refs(id), &format!("refs/heads/{}", id.branch())]);
}

/// Moves the run's branch, but never over a person's commits. After a crash, the branch may be on a checkpoint that
/// was never recorded.
pub(crate) fn move_branch(repo: &Repo, id: &RunId, run: &Run, to: &Oid) -> Result<(), Problem> {
    let name = tip_ref(id, &run.spec);
    let known = run.branch_tip();
    if let Some(tip) = repo.resolve(&name)?.filter(|tip| tip != known)
        && !has_files_of_run(repo, run, &tip, to)?
        && repo.resolve(&merge_ref(id, &tip))?.is_none()
    {
        let branch = id.branch();
        let remedy =
            format!("Give them a branch of their own, and put this one back: git branch -f {branch} {}", known.short());
        return Err(Problem::refused(format!("{branch} has commits that are not the run's, and they would be lost"))
            .with_remedy(remedy));
    }
    Ok(repo.set_ref(&name, to)?)
}

/// Whether `tip` has the files of `to`, or those of one of the run's candidates.
fn has_files_of_run(repo: &Repo, run: &Run, tip: &Oid, to: &Oid) -> Result<bool, Problem> {
    let works = run.steps.iter().filter_map(|step| step.work.as_ref());
    let candidates = works.filter_map(|work| Some(&work.approvable()?.outcome.as_ref()?.candidate));
    let tree = repo.tree_of(tip)?;
    Ok([to].into_iter().chain(candidates).any(|own| repo.tree_of(own).is_ok_and(|own| own == tree)))
}
