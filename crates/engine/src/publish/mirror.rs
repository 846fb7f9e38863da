//! Under `--pr-per-step` the forge has each node's branch commit for commit, and its merges become the tree's own.

use forge::{Head, MergeMethod, RepoName, Review};
use protocol::{ChildResult, Oid, Options, Problem, RunId};
use repo::Snapshot;
use schedule::Batch;

use super::link::{Link, Outlet};
use super::replay::refuse_secrets;
use crate::journal::Journal;
use crate::runs::{Engine, private_refs};

/// The repository on the forge that all the nodes of a tree push to.
pub(crate) struct Mirror {
    pub link: Link,
    repo: RepoName,
    default_branch: String,
}

impl Mirror {
    pub(super) fn outlet(&self, id: &RunId) -> Outlet {
        Outlet { head: Head { repo: self.repo.clone(), branch: id.branch() }, url: self.link.url.clone() }
    }
}

impl Engine {
    async fn mirror(&self) -> Result<Mirror, Problem> {
        let link = self.link(None).await?;
        link.forge.require_token()?;
        let repository = link.forge.repository().await?;
        if repository.may_push == Some(false) {
            return Err(Problem::usage(format!("--pr-per-step needs leave to push to {}", repository.name))
                .with_remedy("Use --pr, which goes through a fork."));
        }
        Ok(Mirror { link, repo: repository.name, default_branch: repository.default_branch })
    }

    /// Commits are pushed as they are, so nothing of the user's that is not on the forge may be under them.
    pub(crate) async fn refuse_private_base(
        &self,
        id: &RunId,
        snapshot: &Snapshot,
        options: &Options,
    ) -> Result<(), Problem> {
        let refusal = |what: &str, cure: &str| {
            Err(Problem::usage(format!("--pr-per-step {what}")).with_remedy(format!("{cure}, or use --pr.")))
        };
        if options.deepest() == 0 {
            return refusal("needs a level below the root", "Raise --max-depth");
        }
        let Mirror { link, default_branch, .. } = self.mirror().await?;
        if snapshot.head.as_ref() != Some(&snapshot.commit) {
            return refusal("would publish your uncommitted work", "Commit and push it, or stash it");
        }
        let peer = link.peer(&self.repo, &link.url);
        let probe = private_refs(id) + "remote-base";
        for branch in snapshot.branch.iter().chain([&default_branch]) {
            let Some(tip) = peer.fetch(&format!("refs/heads/{branch}"), &probe)? else { continue };
            self.repo.delete_refs(&private_refs(id))?;
            if self.repo.is_ancestor(&snapshot.commit, &tip)? {
                return Ok(());
            }
            break;
        }
        refusal("would publish your unpushed commits", "Push them first")
    }
}

impl Journal<'_> {
    /// `None` unless the run has `--pr-per-step`.
    pub(crate) async fn mirror(&self) -> Result<Option<&Mirror>, Problem> {
        if !self.run().spec.options.pr_per_step {
            return Ok(None);
        }
        self.commons.mirror.get_or_try_init(|| Box::pin(self.engine.mirror())).await.map(Some)
    }

    pub(crate) fn remote_tip(&self, mirror: &Mirror) -> Result<Option<Oid>, Problem> {
        self.fetch(&mirror.link, &mirror.link.url, &self.id.branch(), "pushed")
    }

    /// Whether the node has pushed that commit as it is, or has had the forge make it.
    pub(super) fn has_mirrored(&self, commit: &Oid) -> Result<bool, Problem> {
        Ok(self.engine.repo.resolve(&self.merge_ref(commit))?.is_some())
    }

    /// Moves the node's branch on the forge from `tip` to that commit.
    pub(super) fn push_as_is(&self, mirror: &Mirror, tip: Option<&Oid>, commit: &Oid) -> Result<(), Problem> {
        if tip == Some(commit) {
            return Ok(());
        }
        let repo = &self.engine.repo;
        let branch = self.id.branch();
        let was_replayed = |tip: &Oid| self.run().publication.replays.iter().any(|it| it.head == *tip && !it.is_shared);
        if let Some(tip) = tip
            && !(repo.is_ancestor(tip, commit)? || self.has_mirrored(tip)? || was_replayed(tip))
        {
            let theirs = tip.short();
            let own = commit.short();
            return Err(Problem::refused(format!(
                "the remote's {branch} has commits that devagent did not make, up to {theirs}, so it was left alone"
            ))
            .with_remedy(format!(
                "Give them a branch of their own, put this one back with `git push -f {} {own}:refs/heads/{branch}`, and resume.",
                mirror.link.name
            )));
        }
        let base = self.run().spec.base.snapshot.clone();
        refuse_secrets(&mirror.link, &repo.patches(&base, commit)?)?;
        repo.set_ref(&self.merge_ref(commit), commit)?;
        mirror.link.push(self, &mirror.outlet(&self.id), commit, tip)
    }

    /// Has the forge merge the child's pull request. The result is its commit, which has the files of `gated`.
    pub(crate) async fn merge_on_forge(&self, mirror: &Mirror, batch: &Batch, gated: &Oid) -> Result<Oid, Problem> {
        let repo = &self.engine.repo;
        let forge = &mirror.link.forge;
        let [(name, ChildResult { commit: head, .. })] = &batch.children[..] else {
            return Err(Problem::fault("a pull request is merged by itself"));
        };
        let pull = self.engine.replay(&self.id.child(name))?.publication.pull;
        let pull = pull.ok_or_else(|| Problem::fault(format!("{name} has no pull request")))?;
        let tip = self.remote_tip(mirror)?;
        let parents = [batch.onto.clone(), head.clone()];
        let merge = match tip {
            Some(tip) if repo.read_commit(&tip)?.parents == parents => tip,
            tip => {
                self.push_as_is(mirror, tip.as_ref(), &batch.onto)?;
                let summary = self.approval(name, &batch.onto)?;
                forge.review(pull.number, &Review { commit: head.to_string(), summary, comments: Vec::new() }).await?;
                let merge = Oid::new(forge.merge(pull.number, head.as_str(), MergeMethod::Merge).await?);
                self.remote_tip(mirror)?;
                merge
            }
        };
        let made = repo.read_commit(&merge)?;
        let tree = repo.tree_of(gated)?;
        if made.tree != tree || made.parents != parents {
            return Err(Problem::refused(format!("{} was not merged as it was gated", pull.url)).with_remedy(format!(
                "The local {} has not moved. Start a new run from it, with --pr.",
                self.id.branch()
            )));
        }
        // A child that had the tip was not gated again, and the proof of all of it is with its tree.
        if let Some(note) = repo.note(&tree)? {
            repo.annotate(&[&merge], &note)?;
        }
        Ok(merge)
    }

    fn approval(&self, name: &str, onto: &Oid) -> Result<String, Problem> {
        let was_reviewed = super::body::was_reviewed(self.engine, &self.id, name)?;
        let run = self.run();
        let reviewed = match run.child(name).and_then(|it| it.harvest.as_ref()?.approved_by.as_ref()) {
            Some(_) => "A person has approved this. ",
            None if was_reviewed => "The reviewer does not object. ",
            None => "",
        };
        Ok(format!("{reviewed}Merged into `{}` at {}, it holds at the gate.", self.id.branch(), onto.short()))
    }
}
