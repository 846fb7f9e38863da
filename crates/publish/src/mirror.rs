//! Under `--pr-per-step` the forge has each node's branch commit for commit, and its merges become the tree's own.

use forge::{Head, MergeMethod, PullState, RepoName, Review};
use protocol::{Event, Oid, Options, Problem, PullRequest, RunId};
use repo::Snapshot;
use tokio::sync::Mutex;

use crate::connection::{ForgeConnection, PushTarget};
use crate::feedback::answer_feedback;
use crate::prose::merge_approval;
use crate::publisher::Publisher;
use crate::run_log::RunLog;
use crate::settings::ForgeConfig;
use crate::transfer::blocking;

/// The repository on the forge that all the nodes of a tree push to.
pub struct Mirror {
    connection: ForgeConnection,
    name: RepoName,
    default_branch: String,
    /// Siblings share their parent's branch and the notes, so each fetch and the push that rests on it hold this lock.
    transfers: Mutex<()>,
}

/// A child's pull request that its parent's gate has passed.
pub struct ChildMerge<'a> {
    pub child: &'a str,
    pub pull: &'a PullRequest,
    /// The child's last commit.
    pub head: &'a Oid,
    /// The parent's last commit.
    pub onto: &'a Oid,
    /// The forge's merge must have the files of this commit.
    pub gated: &'a Oid,
}

impl Mirror {
    pub async fn open(config: ForgeConfig<'_>) -> Result<Self, Problem> {
        let connection = ForgeConnection::open(config, None).await?;
        connection.forge().require_token()?;
        let repository = connection.forge().repository().await?;
        if repository.may_push == Some(false) {
            return Err(Problem::usage(format!("--pr-per-step needs permission to push to {}", repository.name))
                .with_remedy("Use --pr, which goes through a fork."));
        }
        let default_branch = repository.default_branch;
        Ok(Self { connection, name: repository.name, default_branch, transfers: Mutex::default() })
    }

    pub fn connection(&self) -> &ForgeConnection {
        &self.connection
    }

    /// Commits are pushed as they are, so nothing of the user's that is not on the forge may be under them.
    /// `private_refs` is the prefix of the refs of the run that is about to start.
    pub async fn refuse_private_base(
        config: ForgeConfig<'_>,
        private_refs: &str,
        snapshot: &Snapshot,
        options: &Options,
    ) -> Result<(), Problem> {
        let refusal = |what: &str, remedy: &str| {
            Err(Problem::usage(format!("--pr-per-step {what}")).with_remedy(format!("{remedy}, or use --pr.")))
        };
        if options.depth_limit() == 0 {
            return refusal("needs a level below the root", "Raise --max-depth");
        }
        let Self { connection, default_branch, .. } = Self::open(config).await?;
        if snapshot.head.as_ref() != Some(&snapshot.commit) {
            return refusal("would publish your uncommitted work", "Commit and push it, or stash it");
        }
        for branch in snapshot.branch.iter().chain([&default_branch]) {
            let remote = connection.git_remote(connection.url());
            let Some(tip) = remote.fetch(branch, format!("{private_refs}remote-base"), &|| false).await? else {
                continue;
            };
            config.repo.delete_refs(private_refs)?;
            if config.repo.is_ancestor(&snapshot.commit, &tip)? {
                return Ok(());
            }
            break;
        }
        refusal("would publish your unpushed commits", "Push them first")
    }

    /// The tip of the node's branch on the forge.
    pub async fn remote_tip(&self, node: &dyn RunLog) -> Result<Option<Oid>, Problem> {
        let _turn = self.transfers.lock().await;
        self.fetch(node).await
    }

    /// Opens a finished child's pull request against its parent's branch, or brings it up to date. The result is `None`
    /// if a person has closed the pull request.
    pub async fn publish_child(&self, parent: &dyn RunLog, child: &dyn RunLog) -> Result<Option<PullRequest>, Problem> {
        let publisher = Publisher::new(&self.connection, child);
        let run = child.state();
        let target = self.target(child.id());
        if let Some(found) = self.connection.forge().find_pull(&target.head).await? {
            match found.state {
                PullState::Closed => return Ok(None),
                PullState::Merged { .. } if found.head_commit != run.branch_tip().as_str() => {
                    return Err(Problem::refused(format!("{} is merged, and its step has gone on since", found.url))
                        .with_remedy("`devagent cancel NAME` gives that node up."));
                }
                _ => {}
            }
        }

        let turn = self.transfers.lock().await;
        let base = &run.spec.base.snapshot;
        match self.fetch(parent).await? {
            Some(tip) if self.connection.repo().is_ancestor(base, &tip)? => {}
            tip => self.push(parent, tip.as_ref(), base).await?,
        }
        self.push(child, self.fetch(child).await?.as_ref(), run.branch_tip()).await?;
        let replay = publisher.unmoved_replay()?;
        let proof_at = publisher.push_proof(&target, &replay).await?;
        drop(turn);

        let pull = Box::pin(publisher.propose(target, parent.id().branch(), &replay, proof_at)).await?.pull;
        answer_feedback(&self.connection, child, &pull).await?;
        Ok(Some(pull))
    }

    /// Has the forge merge a child's pull request, and returns the forge's commit.
    pub async fn merge_child(&self, parent: &dyn RunLog, merge: &ChildMerge<'_>) -> Result<Oid, Problem> {
        let repo = self.connection.repo();
        let parents = [merge.onto.clone(), merge.head.clone()];
        let turn = self.transfers.lock().await;
        let commit = match self.fetch(parent).await? {
            Some(tip) if repo.read_commit(&tip)?.parents == parents => tip,
            tip => {
                self.push(parent, tip.as_ref(), merge.onto).await?;
                drop(turn);
                let commit = self.approve_and_merge(parent, merge).await?;
                self.remote_tip(parent).await?;
                commit
            }
        };
        let made = repo.read_commit(&commit)?;
        let tree = repo.tree_of(merge.gated)?;
        if made.tree != tree || made.parents != parents {
            let branch = parent.id().branch();
            return Err(Problem::refused(format!("{} was not merged as it was gated", merge.pull.url))
                .with_remedy(format!("The local {branch} has not moved. Start a new run from it, with --pr.")));
        }
        // A child that had the parent's tip was not gated again, and the proof of all of it is with its tree.
        if let Some(note) = repo.note(&tree)? {
            repo.annotate(&[&commit], &note)?;
        }
        Ok(commit)
    }

    async fn approve_and_merge(&self, parent: &dyn RunLog, merge: &ChildMerge<'_>) -> Result<Oid, Problem> {
        let mut opinion = None;
        parent.visit_events(&mut |event| match event {
            Event::ChildReviewed { child, review } if child == merge.child => opinion = Some(review.opinion),
            _ => {}
        })?;
        let run = parent.state();
        let approved_by = run.child(merge.child).and_then(|child| child.result.as_ref()?.approved_by.as_deref());
        let summary = merge_approval(&parent.id().branch(), merge.onto, approved_by, opinion);
        let forge = self.connection.forge();
        forge
            .review(merge.pull.number, &Review { commit: merge.head.to_string(), summary, comments: Vec::new() })
            .await?;
        Ok(Oid::new(forge.merge(merge.pull.number, merge.head.as_str(), MergeMethod::Merge).await?))
    }

    fn target(&self, id: &RunId) -> PushTarget {
        PushTarget {
            head: Head { repo: self.name.clone(), branch: id.branch() },
            url: self.connection.url().to_owned(),
        }
    }

    async fn fetch(&self, node: &dyn RunLog) -> Result<Option<Oid>, Problem> {
        self.connection.fetch_own_branch(node, self.connection.url()).await
    }

    /// Moves the node's branch on the forge from `tip` to that commit.
    async fn push(&self, node: &dyn RunLog, tip: Option<&Oid>, commit: &Oid) -> Result<(), Problem> {
        if tip == Some(commit) {
            return Ok(());
        }
        let repo = self.connection.repo();
        let run = node.state();
        let was_replayed =
            |tip: &Oid| run.publication.replays().iter().any(|replay| replay.head == *tip && !replay.is_shared);
        if let Some(tip) = tip
            && !(repo.is_ancestor(tip, commit)? || repo.resolve(&node.merge_ref(tip))?.is_some() || was_replayed(tip))
        {
            return Err(self.foreign_commits(&node.id().branch(), tip, commit));
        }
        blocking({
            let repo = repo.clone();
            let redactor = self.connection.redactor();
            let base = run.spec.base.snapshot.clone();
            let commit = commit.clone();
            move || redactor.refuse_secrets(&repo.patches(&base, &commit)?)
        })
        .await?;
        repo.set_ref(&node.merge_ref(commit), commit)?;
        self.connection.push(node, &self.target(node.id()), commit, tip).await
    }

    fn foreign_commits(&self, branch: &str, theirs: &Oid, own: &Oid) -> Problem {
        Problem::refused(format!(
            "the remote's {branch} has commits that devagent did not make, up to {}, so it was left alone",
            theirs.short()
        ))
        .with_remedy(format!(
            "Give them a branch of their own, put this one back with `git push -f {} {}:refs/heads/{branch}`, and resume.",
            self.connection.remote_name(),
            own.short()
        ))
    }
}
