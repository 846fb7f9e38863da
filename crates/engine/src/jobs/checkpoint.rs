//! Puts a step that holds on the run's branch: one commit, with its proof.

use gate::proof::Proof;
use protocol::text::inert;
use protocol::{BlobId, Event, Judgement, Oid, Problem};
use schedule::Run;

use super::message::Style;
use super::rooms::Scope;
use super::{Task, Worker};
use crate::proofs::Sealed;

/// How many commits show the repository's style.
const HISTORY: usize = 30;

impl Worker<'_> {
    pub(super) async fn checkpoint(&self, task: Task<'_>) -> Result<Event, Problem> {
        let journal = self.journal;
        let Task { run, step, work, .. } = task;
        let repo = &journal.engine.repo;
        let id = &journal.id;
        let snapshot = &run.spec.base.snapshot;
        let held =
            work.approvable().and_then(|it| Some((it, it.outcome.as_ref()?, it.judgement.as_ref()?, it.report()?)));
        let (sprint, outcome, judgement, report) =
            held.ok_or_else(|| Problem::fault("the step has no change that holds"))?;
        let tree = repo.tree_of(&outcome.candidate)?;
        let parent = run.branch_tip();
        let base = if step.mend.is_some() { snapshot } else { parent };
        let proof = self.proof(Scope::Step(task), base, judgement, sprint.evidence.as_ref())?;
        let Sealed { note, digest, warning } =
            journal.engine.seal(&tree, Proof { approved_by: work.approved_by.clone(), ..proof })?;
        let trailers = [
            ("Run", Some(id.to_string())),
            ("Step", (run.steps.len() > 1).then(|| step.name.clone())),
            ("Verdict", Some(judgement.verdict().to_string())),
            ("Approved-By", work.approved_by.clone()),
            ("Proof", Some(digest)),
        ];
        let trailers: Vec<_> =
            trailers.into_iter().filter_map(|(key, value)| Some(format!("Devagent-{key}: {}", value?))).collect();
        let risks = if report.risks.is_empty() { String::new() } else { format!("Risks: {}", report.risks) };
        let goal = format!("Goal: {}", step.goal.text);
        let mut paragraphs =
            vec![outcome.baton.commit_suggestion.clone(), goal, report.rationale.clone(), risks, trailers.join("\n")];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        // The helpers' commits, and those of the branch that it was mended on, are part of its history.
        let folded = match &work.folded {
            Some(line) if repo.is_ancestor(line, &outcome.candidate)? && repo.is_ancestor(parent, line)? => Some(line),
            _ => None,
        };
        let mended = if step.mend.is_some() && !repo.is_ancestor(snapshot, parent)? { Some(snapshot) } else { None };
        let parents: Vec<&Oid> = [parent].into_iter().chain(folded).chain(mended).collect();
        let mut message = inert(&paragraphs.join("\n\n"));
        if let Some(mirror) = journal.mirror().await? {
            message = mirror.connection().redactor().commit_message(&message);
        }
        let commit = repo.commit_on(&tree, &parents, &message)?;
        repo.annotate(&[&commit, &tree], &note)?;
        warning.into_iter().try_for_each(|text| journal.note(text))?;
        journal.move_branch(&commit)?;
        journal.remember_step(self.crew, task, sprint, &commit).await?;
        Ok(Event::Checkpointed { step: schedule::number(task.index), name: step.name.clone(), commit })
    }

    /// The last commit keeps its step's proof, and its tree gets that of the whole.
    pub(super) fn prove_run(&self, run: &Run, tip: &Oid) -> Result<Event, Problem> {
        let engine = self.journal.engine;
        let whole = run.whole.as_ref().ok_or_else(|| Problem::fault("the run has not been judged"))?;
        let proof =
            self.proof(Scope::Whole(run), &run.spec.base.snapshot, &whole.judgement, whole.evidence.as_ref())?;
        let of_steps = || run.steps.iter().find_map(|step| step.checkpoint.as_ref()?.approved_by.clone());
        let tree = engine.repo.tree_of(tip)?;
        let sealed = engine.seal(&tree, Proof { approved_by: whole.approved_by.clone().or_else(of_steps), ..proof })?;
        engine.repo.annotate(&[&tree], &sealed.note)?;
        Ok(Event::RunProven { digest: sealed.digest })
    }

    pub(super) fn style(&mut self, run: &Run) -> Result<Style, Problem> {
        if let Some(style) = self.style {
            return Ok(style);
        }
        let subjects = run.spec.base.head.as_ref().map(|head| self.journal.engine.repo.subjects(head, HISTORY));
        Ok(*self.style.insert(Style::of(&subjects.transpose()?.unwrap_or_default())))
    }

    fn proof(
        &self,
        scope: Scope<'_>,
        base: &Oid,
        judgement: &Judgement,
        evidence: Option<&BlobId>,
    ) -> Result<Proof, Problem> {
        let engine = self.journal.engine;
        let evidence = evidence.map(|blob| engine.json(blob)).transpose()?.unwrap_or_default();
        let options = scope.terms(engine.person(), false).options;
        let draft = engine.draft(base, options, judgement.clone(), evidence)?;
        Ok(Proof { run: Some(self.journal.id.clone()), goal: Some(scope.goal()), ..draft })
    }
}
