//! `memory`.

use memory::{Entry, Ingested, Kind, Scope};
use protocol::Problem;
use protocol::text::{clip, count, headline};
use serde_json::{Value, json};

use super::Session;
use crate::args::MemoryCommand;
use crate::console::{BOLD, Console, DIM, PLAIN, Page};
use crate::exit::Exit;

impl Session {
    pub(super) async fn memory(&self, command: Option<MemoryCommand>) -> Result<Exit, Problem> {
        let memory = self.models().memory()?;
        let root = self.engine.root();
        match command.unwrap_or(MemoryCommand::List { limit: 1000 }) {
            MemoryCommand::Search { words, limit } => {
                let recalled = self.engine.recall(&memory, &words.join(" "), &[], limit, None, None).await?;
                recalled.note.iter().for_each(|note| Console::note(note));
                for hit in &recalled.hits {
                    let mut json = described(&hit.entry);
                    json["score"] = json!(hit.score);
                    json["stale"] = json!(hit.stale);
                    let mut page = page(&hit.entry, if hit.stale { "; its code has changed since" } else { "" });
                    self.console.result(page.row("", clip(&hit.entry.text, 1200)), &json);
                }
                self.say_if(recalled.hits.is_empty(), "Nothing that is remembered bears on that.");
            }
            MemoryCommand::List { limit } => {
                let entries = memory.list(root, limit).await?;
                for entry in &entries {
                    self.console.result(page(entry, "").row("", headline(&entry.text, 200)), &described(entry));
                }
                self.say_if(entries.is_empty(), "Nothing is remembered yet.");
            }
            MemoryCommand::Add { words, user, organisation } => {
                let (scope, kind) = if organisation {
                    let alone = Problem::usage("this repository is in no organisation")
                        .with_remedy("Put it in one on the home page of `devagent serve`.");
                    (memory.organisation_of(root)?.ok_or(alone)?, Kind::Preference)
                } else if user {
                    (Scope::User, Kind::Preference)
                } else {
                    (self.engine.memory_scope(), Kind::Note)
                };
                let text = self.engine.secrets().masked(&words.join(" ")).into_owned();
                let entry = Entry { role: Some("person".into()), ..Entry::new(scope, kind, text.trim()) };
                let verb = if memory.add(&entry).await? { "Remembered" } else { "That is already remembered," };
                self.console
                    .result(Page::default().line(PLAIN, format!("{verb} as {}.", entry.id)), &described(&entry));
            }
            MemoryCommand::Ingest { source } => {
                let research = self.settings.research(&self.env, root)?;
                let (Ingested { added, unchanged, removed }, notes) =
                    app::ingest::ingest(&self.engine, &memory, &research, &self.flags.folder, &source).await?;
                for note in &notes {
                    Console::note(note);
                }
                let stored = count(added + unchanged, "passage");
                let text = format!("Stored {stored} of {source}: {added} new, and {removed} outdated ones removed.");
                let json = json!({"type": "ingested", "source": source, "added": added, "unchanged": unchanged, "removed": removed});
                self.console.result(Page::default().line(PLAIN, text), &json);
            }
            MemoryCommand::Forget { id } => {
                let entry = memory.forget(&id).await?;
                let text = format!("Forgot {}: {}", entry.id, headline(&entry.text, 100));
                self.console.result(Page::default().line(PLAIN, text), &json!({"type": "forgotten", "id": entry.id}));
            }
        }
        Ok(Exit::Done)
    }

    /// The new text is stored before the old is forgotten, so that a refusal loses nothing.
    pub(super) async fn correct(&self, id: &str, text: &str) -> Result<Exit, Problem> {
        let memory = self.models().memory()?;
        let old = memory.list(self.engine.root(), usize::MAX).await?.into_iter().find(|it| it.id == id);
        let old = old.ok_or_else(|| memory::MemoryError::NotFound(headline(id, 200)))?;
        let new = Entry::new(old.scope, old.kind, self.engine.secrets().masked(text).trim());
        let new = Entry { role: Some("person".into()), run: old.run, files: old.files, ..new };
        memory.add(&new).await?;
        if new.id != old.id {
            memory.forget(&old.id).await?;
        }
        self.console.data(&described(&new));
        Ok(Exit::Done)
    }

    fn say_if(&self, is_so: bool, text: &str) {
        if is_so {
            self.console.text(Page::default().line(PLAIN, text));
        }
    }
}

fn page(entry: &Entry, remark: &str) -> Page {
    let tags =
        [entry.role.clone(), entry.verdict.map(|it| it.to_string()), entry.commit.as_ref().map(|it| it.short().into())];
    let tags = tags.into_iter().flatten().fold(entry.kind.to_string(), |all, tag| format!("{all}, {tag}"));
    let mut page = Page::default();
    page.put(BOLD, &entry.id).line(DIM, format!("  {tags}{remark}"));
    page
}

fn described(entry: &Entry) -> Value {
    let Entry { id, scope, kind, text, role, verdict, commit, run, files, at } = entry;
    let scope = match scope {
        Scope::Repository(_) => "repository",
        Scope::Organisation(_) => "organisation",
        Scope::User => "user",
    };
    let files: Vec<_> = files.iter().map(|(path, _)| path).collect();
    json!({"type": "memory", "id": id, "scope": scope, "kind": kind, "text": text, "role": role, "verdict": verdict,
           "commit": commit, "run": run, "files": files, "at": at})
}
