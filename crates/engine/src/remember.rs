//! What a run puts into memory, and what its agents get out of it. A memory that fails never stops a run.

use std::cell::LazyCell;

use agent::Host;
use memory::{Entry, Hit, Kind, Memory, MemoryError, Query, Recalled, Scope};
use protocol::text::{clip, headline, some_of};
use protocol::{Cause, Oid, Problem, Role, RunId};
use schedule::{Exchange, Run, Sprint};

use crate::drive::AgentServices;
use crate::jobs::Task;
use crate::journal::Journal;
use crate::pool::Call;
use crate::runs::Engine;

const MOST_RECALLED: usize = 3;
const MOST_PASSAGES: usize = 4;
const TEXT_BYTES: usize = 4000;

pub(crate) fn synopsis_id(run: &RunId, step: &str) -> String {
    Entry::id_for(&format!("{run} {step} synopsis"))
}

impl Engine {
    /// The scope for what is remembered about this checkout.
    pub fn memory_scope(&self) -> Scope {
        memory::scope_of(&self.home, self.root())
    }

    /// Entries about files that are not as they are in `files` rank lower. Without one, the checkout is meant.
    /// The payer's budget, if there is one, pays for the embeddings.
    pub async fn recall(
        &self,
        memory: &Memory,
        text: &str,
        kinds: &[Kind],
        limit: usize,
        files: Option<&Oid>,
        payer: Option<&dyn Host>,
    ) -> Result<Recalled, MemoryError> {
        let tree = || files.cloned().or_else(|| Some(self.repo.snapshot().ok()?.commit));
        let blobs = LazyCell::new(|| tree().and_then(|tree| self.repo.blobs(&tree).ok()).unwrap_or_default());
        let is_current = |path: &str, blob: &str| blobs.get(path).is_some_and(|it| it.as_str() == blob);
        let prepay = |cost| payer.is_none_or(|host| host.prepay_embeddings(cost));
        let query = Query { limit, kinds, is_current: &is_current, prepay: &prepay, ..Query::new(self.root(), text) };
        memory.recall(query, &|notice| self.observer.notice(notice)).await
    }

    /// Of the documentation that has been ingested.
    pub(crate) async fn passages(
        &self,
        crew: &AgentServices<'_>,
        text: &str,
        payer: &dyn Host,
    ) -> Result<Vec<String>, Problem> {
        if let Some(uplink) = &self.uplink {
            return uplink.ask(Call::Passages(text.into()));
        }
        let Some(memory) = &crew.memory else { return Ok(Vec::new()) };
        let found = self.recall(memory, text, &[Kind::Documentation], MOST_PASSAGES, None, Some(payer)).await;
        Ok(found.unwrap_or_default().hits.into_iter().map(|hit| hit.entry.text).collect())
    }
}

impl Journal<'_> {
    /// The few entries that bear on the step, and on its defect if it has one.
    pub(crate) async fn recall(&self, crew: &AgentServices<'_>, task: Task<'_>) -> Result<Vec<String>, Problem> {
        if let Some(uplink) = &self.engine.uplink {
            return uplink.call(self, Call::Recall);
        }
        let defects = task.work.defects();
        let failing = task.work.survey.as_ref().map(|survey| some_of(&survey.failing, 3)).unwrap_or_default();
        let defect = defects.first().map_or(failing, |defect| clip(&defect.root_cause_analysis, 1000).into());
        let text = format!("{}\n{defect}", clip(&task.step.goal.text, 1000));
        // The baton says that already.
        let last = task.run.baton.as_ref().map(|baton| &baton.project_status_vector_id);
        // A plan's steps resemble one another, and would crowd out all else.
        let mut has_sibling = false;
        let is_wanted = |Hit { entry, .. }: &Hit| match entry.kind {
            _ if entry.run.as_ref() != Some(&self.id) => true,
            Kind::Synopsis => Some(&entry.id) != last && !std::mem::replace(&mut has_sibling, true),
            Kind::Fix => !defects.is_empty(),
            _ => true,
        };
        self.recollect(crew, &text, &task.work.base, is_wanted).await
    }

    /// The person's preferences, the experience that bears on the text, and a passage of documentation if one does.
    pub(crate) async fn recollect(
        &self,
        crew: &AgentServices<'_>,
        text: &str,
        files: &Oid,
        is_wanted: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<String>, Problem> {
        let Some(memory) = &crew.memory else { return Ok(Vec::new()) };
        let recall = |kinds, limit| self.engine.recall(memory, text, kinds, limit, Some(files), Some(self));
        let Recalled { mut hits, note } = match recall(&Kind::EXPERIENCE, MOST_RECALLED * 4).await {
            Ok(recalled) => recalled,
            Err(error) => return self.note(format!("memory cannot be read: {error}")).map(|()| Vec::new()),
        };
        note.into_iter().try_for_each(|text| self.note(text))?;
        let standing = self.engine.standing_preferences(memory).await;
        hits.retain(|hit| standing.iter().all(|it| it.id != hit.entry.id));
        let passages = recall(&[Kind::Documentation], 1).await.unwrap_or_default().hits;
        let hits = hits.into_iter().filter(is_wanted).take(MOST_RECALLED).chain(passages);
        let line = |(entry, is_stale): (Entry, bool)| {
            format!("({}{}) {}", entry.kind, if is_stale { ", of code that has changed" } else { "" }, entry.text)
        };
        Ok(standing.into_iter().map(|it| (it, false)).chain(hits.map(|hit| (hit.entry, hit.stale))).map(line).collect())
    }

    /// What a person answered about the spec, so that nobody asks it again.
    pub(crate) async fn remember_answers(&self, crew: &AgentServices<'_>, run: &Run) -> Result<(), Problem> {
        let entry = |Exchange { question, answer, .. }: &Exchange| {
            let about = headline(&run.spec.goal.text, 200);
            let text = format!("{}\nA person decided: {}\nAbout: {about}", question.text, clip(answer, 2000));
            let entry = Entry::new(self.engine.memory_scope(), Kind::Decision, text);
            Entry { role: Some("person".into()), run: Some(self.id.clone()), ..entry }
        };
        let answers = run.preparation.said_about(Cause::Detail).filter(|it| !it.is_assumed);
        self.remember(crew, &answers.map(entry).collect::<Vec<_>>()).await
    }

    /// Its synopsis, the defect that it overcame, and what a person decided about it.
    pub(crate) async fn remember_step(
        &self,
        crew: &AgentServices<'_>,
        task: Task<'_>,
        sprint: &Sprint,
        commit: &Oid,
    ) -> Result<(), Problem> {
        let (Some(_), Some(outcome), Some(report)) = (&crew.memory, &sprint.outcome, sprint.report()) else {
            return Ok(());
        };
        let synopsis = &outcome.baton.state_synopsis;
        let goal = clip(&task.step.goal.text, 500);
        let blobs = self.engine.repo.blobs(commit)?;
        let files: Vec<_> =
            synopsis.key_files.iter().filter_map(|it| Some((it.clone(), blobs.get(it)?.to_string()))).collect();
        let entry = |kind, role: &str, text: String| Entry {
            verdict: sprint.verdict(),
            commit: Some(commit.clone()),
            files: files.clone(),
            ..self.entry(task, kind, role, &text)
        };
        let done = format!("{goal}\nDone: {}\nIn: {}", synopsis.achieved, some_of(&synopsis.key_files, 10));
        let mut entries = vec![entry(Kind::Synopsis, Role::Builder.name(), done)];
        let earlier = task.work.sprints.iter().rev().filter(|it| it.number < sprint.number);
        if let Some(defect) = earlier.flat_map(Sprint::defects).next() {
            let cause = clip(&defect.root_cause_analysis, 400);
            let text = format!(
                "Defect: {cause}\nIn: {}\nThe fix that worked: {} {}",
                headline(&goal, 150),
                synopsis.achieved,
                report.rationale
            );
            entries.push(entry(Kind::Fix, Role::Builder.name(), text));
        }
        if !task.work.answers.is_empty() {
            let text = format!("A person decided: {}\nAbout: {goal}", task.work.answers.join("\n"));
            entries.push(entry(Kind::Decision, "person", text));
        }
        self.remember(crew, &entries).await
    }

    /// Code writes it from the trail, so that it holds only what happened and costs no call.
    pub(crate) async fn post_mortem(
        &self,
        crew: &AgentServices<'_>,
        task: Task<'_>,
        why: &str,
    ) -> Result<String, Problem> {
        let mut text = format!("Goal: {}\nIt failed: {}", headline(&task.step.goal.text, 200), clip(why, 600));
        if let Some((_, reflection)) = &task.work.reflection {
            let parts = [
                ("Lesson", &reflection.lesson),
                ("Suspected cause", &reflection.cause),
                ("Tried in vain", &reflection.approach),
            ];
            text.extend(
                parts
                    .iter()
                    .filter(|(_, it)| !it.is_empty())
                    .map(|(label, it)| format!("\n{label}: {}", clip(it, 400))),
            );
        }
        text += &format!("\n{}", task.work.trail().join("\n"));
        let role = if task.work.reflection.is_some() { Role::Planner } else { Role::Builder };
        let verdict = task.work.sprints.iter().rev().find_map(Sprint::verdict);
        let entry = Entry {
            verdict,
            commit: Some(task.work.base.clone()),
            ..self.entry(task, Kind::PostMortem, role.name(), &text)
        };
        self.remember(crew, &[entry]).await?;
        Ok(text)
    }

    fn entry(&self, task: Task<'_>, kind: Kind, role: &str, text: &str) -> Entry {
        let id = Entry::id_for(&format!("{} {} {kind}", self.id, task.step.name));
        let entry = Entry::new(self.engine.memory_scope(), kind, clip(text.trim(), TEXT_BYTES));
        Entry { id, role: Some(role.to_owned()), run: Some(self.id.clone()), ..entry }
    }

    /// In place of those that the step left before a rewind or a crash.
    async fn remember(&self, crew: &AgentServices<'_>, entries: &[Entry]) -> Result<(), Problem> {
        let Some(memory) = &crew.memory else { return Ok(()) };
        for entry in entries {
            let _ = memory.forget(&entry.id).await;
        }
        memory.add_all(entries).await.map(drop).or_else(|error| self.note(format!("memory cannot be written: {error}")))
    }
}
