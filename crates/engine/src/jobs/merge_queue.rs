//! Merges finished children, and gates the merged tree before any branch moves.

use agent::Halt;
use gate::proof::{Evidence, Proof};
use gate::{Gate, GatePolicy, Thoroughness};
use protocol::text::{headline, inert, some_of};
use protocol::{ChildResult, Commitments, Event, Judgement, Oid, Options, Problem, Verdict};
use repo::Combined;
use schedule::{Batch, Child, Run};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::journal::Journal;
use crate::pool::{Outcome, RemoteJob};
use crate::proofs::Sealed;
use crate::runs::private_refs;

/// Merged files, and what they are held to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub onto: Oid,
    pub files: Oid,
    /// That of `files`. Unlike the commit, it is the same when the merge is made again.
    pub tree: Oid,
    options: Options,
    pub commitments: Commitments,
    due: Verdict,
}

impl Journal<'_> {
    /// It ends only in a fault. Children that finish while a batch is gated make up the next.
    pub(crate) async fn merge_queue(&self) -> Result<(), Problem> {
        loop {
            let batch = self.run().batch();
            match batch {
                Some(batch) => Box::pin(self.fold_in(batch)).await?,
                None => self.commons.bell.notified().await,
            }
        }
    }

    async fn fold_in(&self, mut batch: Batch) -> Result<(), Problem> {
        let repo = &self.engine.repo;
        let run = self.run().clone();
        // One that the forge has merged, just before a crash or at a person's click, comes first.
        if let Some(mirror) = self.mirror().await?
            && let Some(tip) = mirror.remote_tip(self).await?
        {
            batch = run.batch_behind(&repo.read_commit(&tip)?.parents).unwrap_or(batch);
        }
        // Its own gate has judged these very files, by all the same checks.
        if let [(_, only)] = &batch.children[..]
            && batch.checks.iter().all(|check| only.checks.contains(check))
            && repo.is_ancestor(&batch.onto, &only.commit)?
        {
            return self.land(&batch, only.commit.clone()).await;
        }
        let (files, conflicts) = self.combine(&mut batch)?;
        if !conflicts.is_empty() {
            return self.turn_away(&batch, files, Err(conflicts));
        }
        let commitments = batch.commitments();
        let options = Options { must_pass: commitments.tests(), ..options_of(&run, &batch) };
        let trial = Trial {
            onto: batch.onto.clone(),
            files: files.clone(),
            tree: repo.tree_of(&files)?,
            options: options.clone(),
            commitments,
            due: batch.due(),
        };
        let mut span = self.trace_lane("merge");
        let gated = match self.workers() {
            Some(_) => Box::pin(self.delegate(&RemoteJob::Merge(Box::new(trial)), None, span.id())).await,
            None => self
                .try_merge(&trial, span.id())
                .await
                .map(|(it, evidence)| Outcome::Gated(it.into(), evidence))
                .map_err(Halt::from),
        };
        if let Ok(Outcome::Gated(judgement, _)) = &gated {
            span.set(json!({"devagent.verdict": judgement.verdict()}));
        }
        span.end_with(&gated);
        let (judgement, evidence) = match gated {
            Ok(Outcome::Gated(judgement, evidence)) => (*judgement, evidence),
            Err(Halt::Problem(problem)) => return Err(problem),
            _ => return Err(Problem::fault("the merge was not judged")),
        };
        // A person may have cancelled one meanwhile.
        if !batch.children.iter().all(|(name, _)| self.run().child(name).is_some_and(Child::is_busy)) {
            return Ok(());
        }
        let Some(evidence) = evidence else { return self.turn_away(&batch, files, Ok(&judgement)) };
        let proof =
            Proof { run: Some(self.id.clone()), ..self.engine.draft(&batch.onto, options, judgement, evidence)? };
        self.land(&batch, self.commit_merge(&run, &batch, &repo.tree_of(&files)?, proof)?).await
    }

    /// There is evidence only if the merged files hold.
    pub(crate) async fn try_merge(
        &self,
        trial: &Trial,
        span: Option<u64>,
    ) -> Result<(Judgement, Option<Vec<Evidence>>), Problem> {
        let run = self.run().clone();
        let lease = self.lease();
        let site = self.site_at(&run, &trial.onto)?;
        let terms = GatePolicy {
            goal: None,
            options: trial.options.clone(),
            commitments: trial.commitments.clone(),
            person: self.engine.person(),
            recall: true,
        };
        let mut gate = Gate::open(&site, &lease.folder.join("gate"), terms)?;
        let judgement = gate.judge(&trial.files, Thoroughness::Full).await?;
        let evidence = if judgement.verdict() >= trial.due { Some(gate.evidence().await?) } else { None };
        gate.rest().await;
        self.engine.trace_checks(&self.trace_id(), span, gate.take_timings());
        Ok((judgement, evidence))
    }

    /// One that conflicts with another of the batch is left for the next, when it is known which of them is merged.
    fn combine(&self, batch: &mut Batch) -> Result<(Oid, Vec<String>), Problem> {
        let repo = &self.engine.repo;
        let mut files = batch.onto.clone();
        for (name, harvest) in std::mem::take(&mut batch.children) {
            let Combined { tree, conflicts } = repo.combine(&files, &harvest.commit)?;
            if conflicts.is_empty() || batch.children.is_empty() {
                files = repo.commit_on(&tree, &[&harvest.commit, &files], &format!("Trial merge of {name}"))?;
                batch.children.push((name, harvest));
                if !conflicts.is_empty() {
                    return Ok((files, conflicts));
                }
            }
        }
        Ok((files, Vec::new()))
    }

    fn turn_away(&self, batch: &Batch, files: Oid, found: Result<&Judgement, Vec<String>>) -> Result<(), Problem> {
        let mut children: Vec<String> = batch.children.iter().map(|(name, _)| name.clone()).collect();
        if let (Ok(judgement), 2..) = (&found, children.len()) {
            return self.record(Event::BatchFailed { children, reason: judgement.reason() });
        }
        self.engine.repo.set_ref(&format!("{}refused-{files}", private_refs(&self.id)), &files)?;
        let mend = self.run().mend(batch, files, found);
        let (child, mend) = children.pop().zip(mend).ok_or_else(|| Problem::fault("the batch is empty"))?;
        self.record(Event::Clashed { child, mend: Box::new(mend) })
    }

    fn commit_merge(&self, run: &Run, batch: &Batch, tree: &Oid, proof: Proof) -> Result<Oid, Problem> {
        let repo = &self.engine.repo;
        let verdict = proof.verdict;
        let Sealed { note, digest, .. } = self.engine.seal(tree, proof)?;
        let names: Vec<&String> = batch.children.iter().map(|(name, _)| name).collect();
        let goal =
            |name: &&String| Some(format!("- {name}: {}", headline(&run.child(name)?.assignment.goal.text, 200)));
        let message = format!(
            "{}\n\n{}\n\nDevagent-Run: {}\nDevagent-Verdict: {verdict}\nDevagent-Proof: {digest}",
            headline(&format!("Merge {}", some_of(&names, 4)), 72),
            names.iter().filter_map(goal).collect::<Vec<_>>().join("\n"),
            self.id
        );
        let parents: Vec<&Oid> =
            [&batch.onto].into_iter().chain(batch.children.iter().map(|(_, it)| &it.commit)).collect();
        let commit = repo.commit_on(tree, &parents, &inert(&message))?;
        repo.annotate(&[&commit, tree], &note)?;
        Ok(commit)
    }

    async fn land(&self, batch: &Batch, gated: Oid) -> Result<(), Problem> {
        let commit = &match self.mirror().await? {
            Some(mirror) => Box::pin(self.merge_on_forge(mirror, batch, &gated)).await?,
            None => gated,
        };
        self.engine.repo.set_ref(&self.merge_ref(commit), commit)?;
        if batch.is_for_branch {
            self.move_branch(commit)?;
        }
        let merged =
            |(child, _): &(String, ChildResult)| Event::Merged { child: child.clone(), commit: commit.clone() };
        self.record_all(batch.children.iter().map(merged).collect(), None)
    }

    /// It keeps a merge or a pushed commit, and shows that it is the run's own if a crash comes before it is recorded.
    pub(crate) fn merge_ref(&self, commit: &Oid) -> String {
        format!("{}merge-{commit}", private_refs(&self.id))
    }
}

/// What looks at the changed lines alone has been done for each child.
fn options_of(run: &Run, batch: &Batch) -> Options {
    let of_children = batch.children.iter().flat_map(|(_, harvest)| &harvest.checks);
    let more_checks = batch.checks.iter().chain(of_children).cloned().collect();
    Options { more_checks, coverage: Some(false), mutate: false, ..run.spec.options.clone() }
}
