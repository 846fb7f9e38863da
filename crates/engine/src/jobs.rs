//! Each kind of job. It ends by recording the event that the scheduler waits for.

use std::sync::Arc;

use agent::{Brief, Halt, Host, Sprint};
use gate::proof::Proof;
use gate::{Gate, Rigour, Site, Terms, Workbench};
use model::Profile;
use protocol::text::{headline, inert};
use protocol::{Event, Message, Mode, Oid, Problem, Verdict};
use schedule::{Job, Run, SprintJob};

use crate::drive::Chats;
use crate::journal::Journal;
use crate::proofs::Sealed;

pub(crate) struct Worker<'a> {
    journal: &'a Journal<'a>,
    chats: Option<&'a Chats>,
    /// Made by the first job that needs them.
    rooms: Option<Rooms>,
}

struct Rooms {
    site: Arc<Site>,
    gate: Gate,
    builder: Workbench,
    /// What the builder's files are, until its first sprint.
    untouched: Option<Oid>,
}

impl Rooms {
    fn open(journal: &Journal<'_>) -> Result<Self, Problem> {
        let (engine, spec) = (journal.engine, journal.run().spec.clone());
        let site = match &journal.site {
            Some(site) => Arc::clone(site),
            None => engine.site(&spec.base.snapshot, spec.options.sandbox)?,
        };
        // The survey must show the machine as it is now, and a resumed run has had its survey.
        let recall = journal.run().survey.is_some();
        let terms = Terms { goal: Some(spec.goal), options: spec.options, person: engine.person(), recall };
        let (folder, work) = (engine.workspace(&journal.id), journal.run().work().clone());
        let (gate, builder) = repo::together(
            || Gate::open(&site, &folder.join("gate"), terms).and_then(|mut it| it.check_out_base().map(|()| it)),
            || Workbench::open(&site, &folder.join("builder")).and_then(|mut it| it.check_out(&work).map(|()| it)),
        );
        Ok(Self { gate: gate?, builder: builder?, untouched: Some(work), site })
    }
}

impl<'a> Worker<'a> {
    pub fn new(journal: &'a Journal<'a>, chats: Option<&'a Chats>) -> Self {
        Self { journal, chats, rooms: None }
    }

    pub async fn carry_out(&mut self, job: Job) -> Result<(), Halt> {
        let event = match job {
            Job::Survey => Event::Surveyed(self.rooms()?.gate.survey().await?),
            Job::Sprint(job) => self.sprint(job).await?,
            Job::Verify { sprint, candidate } => self.verify(sprint, &candidate).await?,
            Job::Checkpoint { candidate, .. } => self.checkpoint(&candidate)?,
        };
        self.journal.record(event)?;
        if let Some(rooms) = &mut self.rooms {
            tokio::join!(rooms.gate.rest(), rooms.builder.close());
        }
        Ok(())
    }

    fn rooms(&mut self) -> Result<&mut Rooms, Problem> {
        let rooms = self.rooms.take().map_or_else(|| Rooms::open(self.journal), Ok)?;
        Ok(self.rooms.insert(rooms))
    }

    async fn sprint(&mut self, job: SprintJob) -> Result<Event, Halt> {
        let (journal, chats, run) = (self.journal, self.chats, self.journal.run().clone());
        let chats = chats.ok_or_else(|| Problem::fault("this step needs a model"))?;
        let chat = chats.stronger.as_deref().filter(|_| *run.model() != run.spec.model).unwrap_or(&*chats.first);
        let images = run
            .spec
            .images
            .as_ref()
            .map(|blob| journal.engine.ledger().blob(blob))
            .transpose()
            .map_err(Problem::from)?;
        let images: Vec<Message> =
            images.map_or(Ok(Vec::new()), |it| serde_json::from_slice(&it)).map_err(Problem::fault)?;
        let (repo, base) = (&journal.engine.repo, &run.spec.base.snapshot);
        let Rooms { site, gate, builder, untouched } = self.rooms()?;
        if untouched.take().as_ref() != Some(&job.from) {
            builder.switch(&job.from).await?;
        }
        let profile = chat.profile().await;
        let mode = job.mode.unwrap_or(if profile.tools == Some(false) { Mode::Direct } else { Mode::Tools });
        let past = if run.sprints.last().is_some_and(|sprint| sprint.number == job.sprint) {
            journal.past()?
        } else {
            for text in warnings(&run, profile, mode).into_iter().filter(|text| !run.notes.contains(text)) {
                journal.record(Event::Noted { text })?;
            }
            journal.record(Event::SprintStarted { sprint: job.sprint, attempt: job.attempt, mode })?;
            Vec::new()
        };
        let diff = |to: &Oid| if to == base { Ok(String::new()) } else { repo.diff(base, to).map_err(Problem::from) };
        let brief = Brief {
            goal: &run.spec.goal,
            images: &images,
            attempt: job.attempt,
            survey: &run.survey.clone().unwrap_or_default(),
            files: site.files(),
            diff: &diff(&job.from)?,
            defect: job.defect.as_ref(),
        };
        let sprint = Sprint { chat, profile, host: journal, bench: builder, brief: &brief, past: &past };
        let end = match mode {
            Mode::Tools => sprint.with_tools().await?,
            Mode::Direct => sprint.directly(gate).await?,
        };
        // Nothing that the builder left running can change the files after this.
        builder.close().await;
        let candidate = journal.keep(&builder.peek()?, &format!("sprint-{}", job.sprint))?;
        let diff = journal.store(diff(&candidate)?.as_bytes())?;
        Ok(Event::SprintEnded { sprint: job.sprint, end, candidate, diff })
    }

    async fn verify(&mut self, sprint: u32, candidate: &Oid) -> Result<Event, Problem> {
        let (journal, gate) = (self.journal, &mut self.rooms()?.gate);
        let judgement = gate.judge(candidate, Rigour::Full).await?;
        let (verdict, mut evidence) = (judgement.verdict(), None);
        if verdict > Verdict::Rejected {
            evidence = Some(journal.store(&serde_json::to_vec(&gate.evidence().await?).map_err(Problem::fault)?)?);
        }
        Ok(Event::Judged { sprint, verdict, judgement: Box::new(judgement), evidence })
    }

    fn prove(&self, run: &Run, tree: &Oid) -> Result<Sealed, Problem> {
        let (engine, sprint) = (self.journal.engine, run.result());
        let evidence = sprint.and_then(|it| it.evidence.as_ref()).map(|it| engine.ledger().blob(it)).transpose()?;
        let evidence = evidence.map(|it| serde_json::from_slice(&it)).transpose().map_err(Problem::fault)?;
        let judgement = sprint.and_then(|sprint| sprint.judgement.clone()).unwrap_or_default();
        let draft =
            engine.draft(&run.spec.base.snapshot, run.spec.options.clone(), judgement, evidence.unwrap_or_default())?;
        let approved_by = run.approval.as_ref().map(|(_, by)| by.clone());
        engine.seal(
            tree,
            Proof { run: Some(self.journal.id.clone()), goal: Some(run.spec.goal.clone()), approved_by, ..draft },
        )
    }

    fn checkpoint(&self, candidate: &Oid) -> Result<Event, Problem> {
        let (repo, id, run) = (&self.journal.engine.repo, &self.journal.id, self.journal.run().clone());
        let tree = repo.tree_of(candidate)?;
        let Sealed { note, digest, warning } = self.prove(&run, &tree)?;
        let report = run.result().and_then(|sprint| sprint.report()).cloned().unwrap_or_default();
        let subject = if report.summary.is_empty() { &run.spec.goal.text } else { &report.summary };
        let goal = format!("Goal: {}", run.spec.goal.text);
        let risks = if report.risks.is_empty() { String::new() } else { format!("Risks: {}", report.risks) };
        let verdict = run.verdict().map(|verdict| verdict.to_string()).unwrap_or_default();
        let approval = run.approval.as_ref().map(|(_, by)| format!("\nDevagent-Approved-By: {by}")).unwrap_or_default();
        let trailers = format!("Devagent-Run: {id}\nDevagent-Verdict: {verdict}{approval}\nDevagent-Proof: {digest}");
        let mut paragraphs = vec![headline(subject, 72), goal, report.rationale, risks, trailers];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        let message = inert(&paragraphs.join("\n\n"));
        let commit = repo.commit(&tree, Some(&run.spec.base.snapshot), &message)?;
        repo.annotate(&[&commit, &tree], &note)?;
        warning.into_iter().try_for_each(|text| self.journal.record(Event::Noted { text }))?;
        repo.set_ref(&format!("refs/heads/{}", id.branch()), &commit)?;
        Ok(Event::Checkpointed { commit })
    }
}

/// What a person should know of the model that is about to work.
fn warnings(run: &Run, profile: Profile, mode: Mode) -> Vec<String> {
    let name = &run.model().name;
    let small = profile.context.zip(profile.advice()).filter(|_| mode == Mode::Tools);
    let warnings = [
        (*run.model() != run.spec.model).then(|| format!("the step keeps failing, so {name} takes over")),
        small.map(|(tokens, how)| {
            format!("{name} is loaded with only {tokens} tokens of context, so prompts are cut short. {how}")
        }),
        (mode == Mode::Direct && run.spec.images.is_some())
            .then(|| "direct mode does not show the model your images".into()),
    ];
    warnings.into_iter().flatten().collect()
}
