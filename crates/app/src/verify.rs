//! Judges anybody's change. This is no run: there is no model, no branch, and nothing in the ledger.

use engine::Engine;
use gate::GatePolicy;
use gate::proof::Evidence;
use protocol::{Failure, FailureKind, Judgement, Oid, Options, Problem};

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

/// Judges the checkout as it is, against where it left `base`, or else the default branch.
pub async fn verify(engine: &Engine, base: Option<&str>, options: Options) -> Result<Verification, Problem> {
    let repo = &engine.repo;
    let (snapshot, leaks) = repo.snapshot_without_leaks()?;
    let (base, origin) = match (base, &snapshot.head) {
        (Some("HEAD"), Some(head)) => (head.clone(), "HEAD".into()),
        (Some(rev), _) => (repo.fork_point(rev)?, format!("where HEAD left {rev}")),
        (None, None) => (repo.empty_commit()?, "nothing, as there is no commit yet".into()),
        (None, Some(head)) => match repo.default_branch()? {
            Some(branch) => (repo.fork_point(&branch)?, format!("where HEAD left {branch}")),
            None => (head.clone(), "HEAD, as there is no default branch".into()),
        },
    };
    engine.observer.step(&format!("base: {}, {origin}", base.short()));
    if !leaks.is_empty() {
        // The tree lacks the files with secrets, so no check is run on it and no proof is kept.
        let failures = leaks.iter().map(|leak| Failure::new(FailureKind::Secret, "", leak.to_string())).collect();
        let judgement = Judgement { failures, notes: snapshot.notes, ..Judgement::default() };
        let diff = repo.diff(&base, &snapshot.tree)?;
        return Ok(Verification { base, origin, tree: snapshot.tree, diff, judgement, proof: None });
    }

    let options = engine.with_set_up(&base, options)?;
    let terms = terms_without_goal(engine, options.clone());
    let (mut judgement, evidence) = judge_tree(engine, &base, &snapshot.tree, terms).await?;
    let diff = repo.diff(&base, &snapshot.tree)?;
    judgement.notes.extend(snapshot.notes);
    if diff.is_empty() {
        judgement.notes.push("nothing differs from the base; to judge the last commit, pass --base HEAD~1".into());
    }

    let draft = engine::proofs::draft(engine, &base, options, judgement.clone(), evidence)?;
    let commit = snapshot.head.filter(|head| *head == snapshot.commit);
    let issued = engine::proofs::seal(engine, &snapshot.tree, draft).and_then(|sealed| {
        repo.annotate(&commit.iter().chain([&snapshot.tree]).collect::<Vec<_>>(), &sealed.note)?;
        Ok(sealed)
    });
    let proof = match issued {
        Ok(sealed) => {
            judgement.notes.extend(sealed.warning);
            Some(sealed.digest)
        }
        // The verdict stands without a proof, as it must in a checkout that cannot be written.
        Err(problem) => {
            judgement.notes.push(format!("no proof was kept: {}", problem.message));
            None
        }
    };
    Ok(Verification { base, origin, tree: snapshot.tree, diff, judgement, proof })
}

/// Judges a commit of the past against its parent. No proof is kept.
pub async fn judge_commit(engine: &Engine, parent: &Oid, commit: &Oid, options: Options) -> Result<Judgement, Problem> {
    let terms = terms_without_goal(engine, engine.with_set_up(parent, options)?);
    let (judgement, _) = judge_tree(engine, parent, &engine.repo.tree_of(commit)?, terms).await?;
    Ok(judgement)
}

/// Judges a tree outside any run, with only the permissions that the terms give.
pub(crate) async fn judge_tree(
    engine: &Engine,
    base: &Oid,
    tree: &Oid,
    terms: GatePolicy,
) -> Result<(Judgement, Vec<Evidence>), Problem> {
    engine::judge_in_scratch(engine, &engine.project(base, &terms.options, None)?, tree, terms).await
}

fn terms_without_goal(engine: &Engine, options: Options) -> GatePolicy {
    GatePolicy { goal: None, options, person: engine.person(), recall: true, ..GatePolicy::default() }
}
