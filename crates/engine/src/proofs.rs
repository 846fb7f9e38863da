//! Issues proofs, keeps them in git notes, and checks them.

use std::time::SystemTime;

use gate::Terms;
use gate::proof::{Envelope, Evidence, Keys, Proof, Signer, Statement};
use protocol::text::some_of;
use protocol::{Approval, Commitments, Fit, Judgement, Oid, Options, Problem, ProblemKind, RunId, Verdict};

use crate::runs::Engine;

pub(crate) struct Sealed {
    pub note: Vec<u8>,
    pub digest: String,
    pub warning: Option<String>,
}

/// Whose proof is wanted.
pub enum Subject<'a> {
    Revision(&'a str),
    Run(RunId),
    /// The branch of the run that was proven last if that is not yet applied, and otherwise the working files.
    Latest,
}

/// A proof whose signature is sound, and what it is being held against.
pub struct Opened {
    pub statement: Statement,
    pub digest: String,
    pub signer: Signer,
    /// In words.
    pub subject: String,
    /// The subject's tree, as it is now.
    pub tree: Oid,
}

impl Engine {
    pub(crate) fn draft(
        &self,
        base: &Oid,
        options: Options,
        judgement: Judgement,
        checks: Vec<Evidence>,
    ) -> Result<Proof, Problem> {
        Ok(Proof {
            verdict: judgement.verdict(),
            base_commit: base.clone(),
            base_tree: self.repo.tree_of(base)?,
            run: None,
            goal: None,
            approved_by: None,
            options,
            judgement,
            checks,
            devagent: env!("CARGO_PKG_VERSION").into(),
            issued_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        })
    }

    pub(crate) fn seal(&self, tree: &Oid, proof: Proof) -> Result<Sealed, Problem> {
        let proof = crate::masking::masked(self.repo.secrets(), proof)?;
        let (envelope, digest, warning) = Envelope::seal(&Statement::new(tree.clone(), proof), &self.keys())?;
        let note = serde_json::to_string(&envelope).map_err(Problem::fault)? + "\n";
        Ok(Sealed { note: note.into_bytes(), digest, warning })
    }

    pub fn proof(&self, subject: Subject<'_>) -> Result<Opened, Problem> {
        let latest = self.repo.latest_note()?;
        let open = |note: &[u8]| Envelope::open(note, &self.keys());
        let subject = match subject {
            Subject::Latest => {
                let run = latest.as_deref().and_then(|note| open(note).ok()?.0.predicate.run);
                let is_waiting = |id: &RunId| {
                    self.replay(id).is_ok_and(|run| run.applied.as_ref() != run.checkpoint())
                        && self.repo.resolve(&id.branch()).is_ok_and(|it| it.is_some())
                };
                run.filter(is_waiting).map_or(Subject::Latest, Subject::Run)
            }
            other => other,
        };
        let commit =
            |rev: &str| self.repo.resolve(rev)?.ok_or_else(|| repo::RepoError::UnknownRevision(rev.to_owned()));
        // The proof of a run of several steps is on its tree, and its last commit has that step's.
        let mut is_of_tree = false;
        // Where the subject has no proof of its own, the one that it had shows what has changed since.
        let (name, commit, earlier) = match subject {
            Subject::Revision(rev) => (rev.to_owned(), commit(rev)?, None),
            Subject::Run(id) => {
                let run = self.replay(&id)?;
                is_of_tree = run.whole.is_some();
                let earlier = run.checkpoint().map(|it| self.repo.note(it)).transpose()?.flatten();
                (id.branch(), commit(&id.branch())?, earlier)
            }
            Subject::Latest => ("your files".to_owned(), self.repo.snapshot()?.commit, latest),
        };
        let tree = self.repo.tree_of(&commit)?;
        let [first, second] = if is_of_tree { [&tree, &commit] } else { [&commit, &tree] };
        let note = self.repo.note(first)?.or(self.repo.note(second)?).or(earlier).ok_or_else(|| {
            Problem::new(ProblemKind::Refused, format!("there is no proof of {name}")).with_remedy(
                "`devagent verify` issues one. To get other people's: `git fetch origin refs/notes/devagent:refs/notes/devagent`.",
            )
        })?;
        let (statement, digest, signer) = open(&note)?;
        Ok(Opened { statement, digest, signer, subject: name, tree })
    }

    /// With the options of a sandbox to rerun in, the gate judges the change afresh, and then it does not matter who signed.
    pub async fn check_proof(&self, opened: &Opened, rerun: Option<Options>) -> Result<(), Problem> {
        let proof = &opened.statement.predicate;
        let proven = opened.statement.tree();
        let refuse = |message: String| {
            Err(Problem::new(ProblemKind::Refused, message)
                .with_remedy("`devagent verify` judges the change as it is now."))
        };
        if *proven != opened.tree {
            let paths: Vec<String> =
                self.repo.changes(proven, &opened.tree).into_iter().flatten().map(|it| it.path).collect();
            return refuse(format!(
                "the proof is not of {} as they are now; changed since: {}",
                opened.subject,
                some_of(&paths, 8)
            ));
        }
        if self.repo.tree_of(&proof.base_commit).is_ok_and(|tree| tree != proof.base_tree) {
            return refuse("the proof's base commit does not have the tree that the proof says".into());
        }
        let least = proof.options.accept.unwrap_or(Verdict::Passed).max(Verdict::Unverified);
        let needs_no_check =
            proof.run.is_some() && proof.verdict == Verdict::Unverified && Fit::needs_no_check(&proof.judgement);
        if proof.verdict < least && proof.approved_by.is_none() && !needs_no_check {
            return refuse(format!("the proof's verdict is {}: {}", proof.verdict, proof.judgement.reason()));
        }
        let Some(Options { sandbox, sandbox_image, allow, .. }) = rerun else {
            return opened.signer.name.as_ref().map(drop).ok_or_else(|| {
                let message = format!(
                    "the proof is signed by {}, a key that you have not said you trust",
                    opened.signer.fingerprint
                );
                Problem::new(ProblemKind::Waiting, message).with_remedy(format!(
                    "Pass --rerun to judge the change here. Or add a name and this key to the file that git's \
                     gpg.ssh.allowedSignersFile names: {}",
                    opened.signer.key
                ))
            });
        };
        let base = match self.repo.resolve(proof.base_commit.as_str())?.filter(|it| self.repo.tree_of(it).is_ok()) {
            Some(commit) => commit,
            None => self.repo.commit(&self.repo.tree_of(&proof.base_tree)?, None, "Base of a proof")?,
        };
        // A proof never chooses how its own commands are isolated, nor what they may reach.
        let options = Options { sandbox, sandbox_image, allow, mutate: false, ..proof.options.clone() };
        let approvals = proof.judgement.alarms.iter().map(|alarm| Approval::of(alarm, &base, proven)).collect();
        let commitments = Commitments { approvals, ..Commitments::default() };
        let terms = Terms { goal: proof.goal.clone(), options, commitments, person: self.person(), recall: false };
        let (judgement, evidence) = self.judge_alone(&base, proven, terms).await?;
        let lost: Vec<&str> = proof.checks.iter().flat_map(|check| check.not_repeated_in(&evidence)).collect();
        if judgement.verdict() < proof.verdict {
            refuse(format!(
                "the proof says {}, but now it is {}: {}",
                proof.verdict,
                judgement.verdict(),
                judgement.reason()
            ))
        } else if !lost.is_empty() {
            refuse(format!("the proof has tests that passed, and now do not: {}", some_of(&lost, 8)))
        } else {
            Ok(())
        }
    }

    fn keys(&self) -> Keys<'_> {
        Keys { repo: &self.repo, env: &self.env, home: &self.home }
    }
}
