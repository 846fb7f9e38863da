//! Makes the commits that are pushed: the run's own, replayed on the real base. All of this is blocking git work.

use protocol::text::{inert, some_of};
use protocol::{Oid, Problem, Replay, RunId};
use repo::{Replayed, Repo};
use schedule::Run;

use crate::redact::Redactor;

/// How the two branches of a pull request stand on the forge.
#[derive(Debug, Clone)]
pub struct RemoteBranches {
    /// The name of the branch to merge into.
    pub base: String,
    pub base_tip: Oid,
    /// The tip of the run's branch, if that has been pushed.
    pub pushed: Option<Oid>,
    /// Whether the run has pushed that tip as it is, or has had the forge make it.
    pub is_mirrored: bool,
}

/// The run's commits as they are to be pushed.
#[derive(Debug, Clone)]
pub struct Rebased {
    pub head: Oid,
    /// The commit that the new ones were put on.
    pub onto: Oid,
    /// The commit of the base branch that the change is gated against.
    pub base: Oid,
    /// Whether the branch also holds somebody else's commits.
    pub is_shared: bool,
}

/// The run's commits after `from` go onto `onto`.
struct Route {
    from: Oid,
    onto: Oid,
    base: Oid,
    is_shared: bool,
}

/// Owns its inputs, so that it can move to the blocking pool.
pub struct Replayer {
    pub repo: Repo,
    pub id: RunId,
    pub run: Run,
    pub remote: RemoteBranches,
    pub redactor: Redactor,
}

/// The run's last commit. A step that waits for approval has none yet, and gets one here, without its attempts.
pub(crate) fn source_commit(repo: &Repo, id: &RunId, run: &Run) -> Result<Oid, Problem> {
    let mut tip = run.branch_tip().clone();
    for step in run.steps.settled()[run.steps.on_branch().len()..].iter().map(|step| &run.steps[*step]) {
        let Some(outcome) = step.work.as_ref().and_then(|work| work.approvable()?.outcome.as_ref()) else { break };
        let subject = &outcome.baton.commit_suggestion;
        let mut commit = repo.read_commit(&outcome.candidate)?;
        commit.message = inert(&format!("{subject}\n\nGoal: {}\n\nDevagent-Run: {id}", step.goal.text));
        commit.parents = vec![tip];
        tip = repo.write_commit(&commit)?;
    }
    if tip == run.spec.base.snapshot {
        return Err(Problem::refused(format!("run {id} has no change that could be proposed"))
            .with_remedy("`devagent show` says why."));
    }
    Ok(tip)
}

impl Replayer {
    /// Replays the commits up to `source`. With `appends`, they are added to what is pushed even if the base has moved.
    pub fn replay(&self, source: &Oid, appends: bool) -> Result<Rebased, Problem> {
        let Route { from, onto, base, is_shared } = self.route(source, appends)?;
        let reword = |message: &str, moves: bool| match moves {
            true => self.redactor.moved_commit_message(message),
            false => self.redactor.commit_message(message),
        };
        match self.repo.replay(&from, source, &onto, reword)? {
            Replayed::Clean(head) => Ok(Rebased { head, onto, base, is_shared }),
            Replayed::Conflict(paths) => {
                let what = format!("the run's commits conflict with {} in {}", self.remote.base, some_of(&paths, 8));
                Err(self.with_likely_causes(&base, is_shared, &what, Some(&paths))?)
            }
        }
    }

    /// Refuses commits that change nothing on the base, or that hold a secret.
    pub fn check(&self, rebased: &Rebased) -> Result<(), Problem> {
        if self.repo.tree_of(&rebased.head)? == self.repo.tree_of(&rebased.base)? {
            return Err(Problem::refused(format!("{} has the run's change already", self.remote.base)));
        }
        self.redactor.refuse_secrets(&self.repo.patches(&rebased.onto, &rebased.head)?)
    }

    /// The problem to report when the gate has rejected the replayed commits.
    pub(crate) fn rejection(&self, rebased: &Rebased, reason: &str) -> Result<Problem, Problem> {
        let what = format!("on {}, the gate rejects the run's commits: {reason}", self.remote.base);
        self.with_likely_causes(&rebased.base, rebased.is_shared, &what, None)
    }

    /// A branch that holds only devagent's commits may be built anew. A branch with anybody else's is only added to.
    fn route(&self, source: &Oid, appends: bool) -> Result<Route, Problem> {
        let repo = &self.repo;
        let tip = &self.remote.base_tip;
        let from = self.run.spec.base.snapshot.clone();
        let anew = Route { from, onto: tip.clone(), base: tip.clone(), is_shared: false };
        let Some(pushed) = &self.remote.pushed else { return Ok(anew) };
        let base = repo.merge_base(pushed, tip)?.unwrap_or_else(|| tip.clone());
        if base == *pushed {
            return Ok(anew);
        }
        let added_to =
            |from: &Oid, is_shared| Route { from: from.clone(), onto: pushed.clone(), base: base.clone(), is_shared };
        let last = self.last_replay_in(pushed);
        let is_shared = self.is_shared(pushed, last);
        match last {
            _ if is_shared && self.has_whole_change(pushed, source, &base)? => Ok(added_to(source, true)),
            Some(last) if (is_shared || appends) && repo.is_ancestor(&last.source, source)? => {
                Ok(added_to(&last.source, is_shared))
            }
            _ if is_shared => Err(Problem::refused(format!(
                "the remote's {} has commits that devagent did not make, up to {}, and a push would lose them",
                self.id.branch(),
                pushed.short()
            ))
            .with_remedy("Merge the two by hand, or move those commits to another branch.")),
            _ => Ok(anew),
        }
    }

    /// The latest replay that is the pushed commit, or else the latest in its history.
    fn last_replay_in(&self, pushed: &Oid) -> Option<&Replay> {
        let replays = || self.run.publication.replays().iter().rev();
        let is_below = |replay: &&Replay| self.repo.is_ancestor(&replay.head, pushed).unwrap_or(false);
        replays().find(|replay| replay.head == *pushed).or_else(|| replays().find(is_below))
    }

    fn is_shared(&self, pushed: &Oid, last: Option<&Replay>) -> bool {
        let mut checkpoints = self.run.steps.iter().filter_map(|step| step.checkpoint.as_ref());
        match last {
            _ if self.remote.is_mirrored => false,
            Some(last) => last.is_shared || last.head != *pushed,
            // A person may have pushed the local branch as it is.
            None => checkpoints.all(|checkpoint| checkpoint.commit != *pushed),
        }
    }

    /// The branch can have the change in other commits, as when they were squashed by hand or merged one by one.
    fn has_whole_change(&self, pushed: &Oid, source: &Oid, base: &Oid) -> Result<bool, Problem> {
        match self.repo.replay(&self.run.spec.base.snapshot, source, base, |message, _| message.to_owned())? {
            Replayed::Clean(head) => Ok(self.repo.tree_of(&head)? == self.repo.tree_of(pushed)?),
            Replayed::Conflict(_) => Ok(false),
        }
    }

    /// Adds the likely cause to a failure: what the run had under it that the real base lacks, or what the base has gained.
    fn with_likely_causes(
        &self,
        base: &Oid,
        is_shared: bool,
        failure: &str,
        only_paths: Option<&[String]>,
    ) -> Result<Problem, Problem> {
        let repo = &self.repo;
        let protocol::Base { snapshot, head, .. } = &self.run.spec.base;
        let changed = |from: &Oid, to: &Oid| -> Result<Vec<String>, Problem> {
            Ok(repo.changes(from, to)?.into_iter().map(|change| change.path).collect())
        };
        let head = head.clone().map_or_else(|| repo.empty_commit(), Ok)?;
        let common = repo.merge_base(&head, base)?.unwrap_or_else(|| head.clone());
        let differing = changed(snapshot, base)?;
        let matters = |path: &String| differing.contains(path) && only_paths.is_none_or(|paths| paths.contains(path));
        let mut causes = Vec::new();
        let mut first_remedy = None;
        for (from, to, cause, remedy) in [
            (&head, snapshot, "they depend on your uncommitted work in", "Commit and push that work first."),
            (
                &common,
                &head,
                "they depend on your unpushed commits to",
                "Push those first, or name their branch with --base.",
            ),
            (&common, base, "the base has moved, with changes to", "Pull it, and start the run again on that."),
        ] {
            let paths: Vec<String> = changed(from, to)?.into_iter().filter(matters).collect();
            if !paths.is_empty() {
                causes.push(format!("{cause} {}", some_of(&paths, 8)));
                first_remedy.get_or_insert(remedy);
            }
        }
        if is_shared {
            causes.push("they clash with what somebody else has pushed to the branch".into());
        }
        let causes = if causes.is_empty() { String::new() } else { format!("; {}", causes.join(", or ")) };
        Ok(Problem::refused(format!("{failure}{causes}"))
            .with_remedy(first_remedy.unwrap_or("`devagent steer TEXT` can fix that.")))
    }
}
