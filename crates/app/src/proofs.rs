//! Finds the proof of a revision, a run or the working files, and checks it.

use engine::Engine;
use gate::GatePolicy;
use gate::proof::{Envelope, Signer, Statement};
use protocol::text::some_of;
use protocol::{Approval, Commitments, Oid, Options, Problem, ProblemKind, RunId, Verdict};
use repo::RepoError;

use crate::verify::judge_tree;

/// The thing whose proof is wanted.
pub enum Subject<'a> {
    Revision(&'a str),
    Run(RunId),
    /// The branch of the run that was proven last if that is not yet applied, and otherwise the working files.
    Latest,
}

/// A proof whose signature is sound, and the subject that it is compared with.
pub struct OpenedProof {
    pub statement: Statement,
    pub digest: String,
    pub signer: Signer,
    /// The subject, in words.
    pub subject: String,
    /// The subject's tree, as it is now.
    pub tree: Oid,
}

pub fn find(engine: &Engine, subject: Subject<'_>) -> Result<OpenedProof, Problem> {
    let repo = &engine.repo;
    let latest = repo.latest_note()?;
    let subject = match subject {
        Subject::Latest => unapplied_run(engine, latest.as_deref()).map_or(Subject::Latest, Subject::Run),
        other => other,
    };
    let resolve = |rev: &str| repo.resolve(rev)?.ok_or_else(|| RepoError::UnknownRevision(rev.to_owned()));
    // The proof of a run of several steps is on its tree, and its last commit has the last step's proof.
    let mut is_of_tree = false;
    // Where the subject has no proof of its own, its earlier proof shows what has changed since.
    let (name, commit, earlier) = match subject {
        Subject::Revision(rev) => (rev.to_owned(), resolve(rev)?, None),
        Subject::Run(id) => {
            let run = engine.replay(&id)?;
            is_of_tree = run.final_gate.check().is_some();
            let earlier = run.checkpoint().map(|checkpoint| repo.note(checkpoint)).transpose()?.flatten();
            (id.branch(), resolve(&id.branch())?, earlier)
        }
        Subject::Latest => ("your files".to_owned(), repo.snapshot()?.commit, latest),
    };
    let tree = repo.tree_of(&commit)?;
    let [first, second] = if is_of_tree { [&tree, &commit] } else { [&commit, &tree] };
    let note = repo.note(first)?.or(repo.note(second)?).or(earlier).ok_or_else(|| {
        Problem::refused(format!("there is no proof of {name}")).with_remedy(
            "`devagent verify` issues one. To get other people's: `git fetch origin refs/notes/devagent:refs/notes/devagent`.",
        )
    })?;
    let (statement, digest, signer) = Envelope::open(&note, &engine::proofs::keys(engine))?;
    Ok(OpenedProof { statement, digest, signer, subject: name, tree })
}

/// The run that this note is the proof of, if the run still has its branch and is not applied.
fn unapplied_run(engine: &Engine, note: Option<&[u8]>) -> Option<RunId> {
    let (statement, ..) = Envelope::open(note?, &engine::proofs::keys(engine)).ok()?;
    statement.predicate.run.filter(|id| {
        engine.replay(id).is_ok_and(|run| run.applied.as_ref() != run.checkpoint())
            && engine.repo.resolve(&id.branch()).is_ok_and(|tip| tip.is_some())
    })
}

/// Fails unless the proof is of exactly its subject, and has a verdict that will do. With `rerun`, the gate judges the
/// change afresh in that sandbox, and it then does not matter who signed.
pub async fn check(engine: &Engine, opened: &OpenedProof, rerun: Option<Options>) -> Result<(), Problem> {
    let proof = &opened.statement.predicate;
    let proven = opened.statement.tree();
    if *proven != opened.tree {
        let changes = engine.repo.changes(proven, &opened.tree).into_iter().flatten();
        let paths: Vec<String> = changes.map(|change| change.path).collect();
        let changed = some_of(&paths, 8);
        return refuse(format!("the proof is not of {} as they are now; changed since: {changed}", opened.subject));
    }
    if engine.repo.tree_of(&proof.base_commit).is_ok_and(|tree| tree != proof.base_tree) {
        return refuse("the proof's base commit does not have the tree that the proof says".into());
    }
    let least = proof.options.accept.unwrap_or(Verdict::Passed).max(Verdict::Unverified);
    let needs_no_check =
        proof.run.is_some() && proof.verdict == Verdict::Unverified && proof.judgement.needs_no_check();
    if proof.verdict < least && proof.approved_by.is_none() && !needs_no_check {
        return refuse(format!("the proof's verdict is {}: {}", proof.verdict, proof.judgement.reason()));
    }
    match rerun {
        Some(options) => judge_again(engine, &opened.statement, options).await,
        None => require_trust(&opened.signer),
    }
}

fn require_trust(signer: &Signer) -> Result<(), Problem> {
    if signer.name.is_some() {
        return Ok(());
    }
    let message = format!("the proof is signed by {}, a key that you have not said you trust", signer.fingerprint);
    Err(Problem::new(ProblemKind::Waiting, message).with_remedy(format!(
        "Pass --rerun to judge the change here. Or add a name and this key to the file that git's \
         gpg.ssh.allowedSignersFile names: {}",
        signer.key
    )))
}

async fn judge_again(engine: &Engine, statement: &Statement, own: Options) -> Result<(), Problem> {
    let repo = &engine.repo;
    let proof = &statement.predicate;
    let proven = statement.tree();
    let base = match repo.resolve(proof.base_commit.as_str())?.filter(|commit| repo.tree_of(commit).is_ok()) {
        Some(commit) => commit,
        None => repo.commit(&repo.tree_of(&proof.base_tree)?, None, "Base of a proof")?,
    };
    // A proof never chooses how its own commands are isolated, nor what they may reach.
    let Options { sandbox, sandbox_image, allow, .. } = own;
    let options = Options { sandbox, sandbox_image, allow, mutate: false, ..proof.options.clone() };
    let approvals = proof.judgement.alarms.iter().map(|alarm| Approval::of(alarm, &base, proven)).collect();
    let commitments = Commitments { approvals, ..Commitments::default() };
    let terms = GatePolicy {
        goal: proof.goal.clone(),
        options,
        commitments,
        person: engine.person(),
        recall: false,
        may_select: false,
    };
    let (judgement, evidence) = judge_tree(engine, &base, proven, terms).await?;

    let verdict = judgement.verdict();
    if verdict < proof.verdict {
        return refuse(format!("the proof says {}, but now it is {verdict}: {}", proof.verdict, judgement.reason()));
    }
    let lost: Vec<&str> = proof.checks.iter().flat_map(|check| check.not_repeated_in(&evidence)).collect();
    if !lost.is_empty() {
        return refuse(format!("the proof has tests that passed, and now do not: {}", some_of(&lost, 8)));
    }
    Ok(())
}

fn refuse(message: String) -> Result<(), Problem> {
    Err(Problem::refused(message).with_remedy("`devagent verify` judges the change as it is now."))
}
