//! Judges anybody's change. It is no run: there is no model, no branch, and nothing in the ledger.

use gate::proof::Evidence;
use gate::{Gate, Rigour, Terms};
use protocol::{Failure, FailureKind, Judgement, Oid, Options, Problem, RunId};

use crate::runs::Engine;

pub(crate) const WORKSPACE_PREFIX: &str = "verify.";

pub struct Verification {
    pub base: Oid,
    /// How the base was chosen, in words.
    pub origin: String,
    /// The tree that was judged.
    pub tree: Oid,
    pub diff: String,
    pub judgement: Judgement,
    /// The digest of the proof.
    pub proof: Option<String>,
}

impl Engine {
    /// The checkout as it is, against where it left `base`, or else the default branch.
    pub async fn verify(&self, base: Option<&str>, options: Options) -> Result<Verification, Problem> {
        let (snapshot, leaks) = self.repo.snapshot_without_leaks()?;
        let (base, origin) = match (base, &snapshot.head) {
            (Some("HEAD"), Some(head)) => (head.clone(), "HEAD".into()),
            (Some(rev), _) => (self.repo.fork_point(rev)?, format!("where HEAD left {rev}")),
            (None, None) => (self.repo.empty_commit()?, "nothing, as there is no commit yet".into()),
            (None, Some(head)) => match self.repo.default_branch()? {
                Some(branch) => (self.repo.fork_point(&branch)?, format!("where HEAD left {branch}")),
                None => (head.clone(), "HEAD, as there is no default branch".into()),
            },
        };
        self.observer.step(&format!("base: {}, {origin}", base.short()));
        if !leaks.is_empty() {
            // The tree lacks those files, so no check is run on it and no proof is kept.
            let failures = leaks.iter().map(|leak| Failure::new(FailureKind::Secret, "", leak.to_string())).collect();
            let judgement = Judgement { failures, notes: snapshot.notes, ..Judgement::default() };
            let diff = self.repo.diff(&base, &snapshot.tree)?;
            return Ok(Verification { base, origin, tree: snapshot.tree, diff, judgement, proof: None });
        }
        let options = self.with_set_up(&base, options)?;
        let terms =
            Terms { goal: None, options: options.clone(), person: self.person(), recall: true, ..Terms::default() };
        let (mut judgement, evidence) = self.judge_alone(&base, &snapshot.tree, terms).await?;
        let diff = self.repo.diff(&base, &snapshot.tree)?;
        judgement.notes.extend(snapshot.notes);
        if diff.is_empty() {
            judgement.notes.push("nothing differs from the base; to judge the last commit, pass --base HEAD~1".into());
        }
        let proof = self.draft(&base, options, judgement.clone(), evidence)?;
        let commit = snapshot.head.filter(|head| *head == snapshot.commit);
        // The verdict stands without a proof, as it must in a checkout that cannot be written.
        let issued = self.seal(&snapshot.tree, proof).and_then(|sealed| {
            self.repo.annotate(&commit.iter().chain([&snapshot.tree]).collect::<Vec<_>>(), &sealed.note)?;
            Ok(sealed)
        });
        let proof = issued.map_or_else(
            |problem| (None, Some(format!("no proof was kept: {}", problem.message))),
            |sealed| (Some(sealed.digest), sealed.warning),
        );
        judgement.notes.extend(proof.1);
        Ok(Verification { base, origin, tree: snapshot.tree, diff, judgement, proof: proof.0 })
    }

    /// A commit of the past against its parent. No proof is kept.
    pub async fn judge_commit(&self, parent: &Oid, commit: &Oid, options: Options) -> Result<Judgement, Problem> {
        let options = self.with_set_up(parent, options)?;
        let terms = Terms { goal: None, options, person: self.person(), recall: true, ..Terms::default() };
        Ok(self.judge_alone(parent, &self.repo.tree_of(commit)?, terms).await?.0)
    }

    /// In a workspace that is gone afterwards, also if this is cancelled.
    pub(crate) async fn judge_alone(
        &self,
        base: &Oid,
        tree: &Oid,
        terms: Terms,
    ) -> Result<(Judgement, Vec<Evidence>), Problem> {
        self.judge_at(&self.site(base, &terms.options, None)?, tree, terms).await
    }

    pub(crate) async fn judge_at(
        &self,
        site: &std::sync::Arc<gate::ProjectEnv>,
        tree: &Oid,
        terms: Terms,
    ) -> Result<(Judgement, Vec<Evidence>), Problem> {
        let workspace = self.scratch_workspace()?;
        let mut gate = Gate::open(site, &workspace.0, terms)?;
        let observer = std::sync::Arc::clone(&self.observer);
        gate.on_step(move |step| observer.step(step));
        let trace = RunId::new(format!("{WORKSPACE_PREFIX}{:016x}", fastrand::u64(..)));
        let mut span = self.span(&trace, None, "verify", "verify".into());
        let judgement = gate.judge(tree, Rigour::Full).await?;
        let evidence = gate.evidence().await?;
        gate.rest().await;
        self.trace_checks(&trace, span.id(), gate.take_timings());
        span.set(serde_json::json!({"devagent.verdict": judgement.verdict()}));
        span.end(None);
        Ok((crate::masking::masked(self.repo.secrets(), judgement)?, evidence))
    }

    pub(crate) fn scratch_workspace(&self) -> Result<Workspace, Problem> {
        let id = RunId::new(format!("{WORKSPACE_PREFIX}{:08x}", fastrand::u32(..)));
        Ok(Workspace(self.workspace(&id), self.ledger().lock(&id)?))
    }
}

pub(crate) struct Workspace(pub std::path::PathBuf, ledger::DriverLock);

impl Drop for Workspace {
    fn drop(&mut self) {
        // `clean` takes what this leaves.
        let _ = sandbox::remove_tree(&self.0);
        self.1.discard();
    }
}
