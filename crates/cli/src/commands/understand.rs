//! `explore`, `explain` and `ask`. Code gives the facts and a model the prose, and without a model the facts still stand.

use std::path::Path;

use components::Graph;
use index::Index;
use insight::{Checked, Findings};
use protocol::text::{count, headline, some_of};
use protocol::{Options, Problem};
use serde_json::json;

use super::{Session, Signals};
use crate::console::{Console, DIM, PLAIN, Page};
use crate::exit::Exit;
use crate::models::without_secrets;

const EXPLORE: &str = "Describe this project for a developer who is new to it: what it is for, how its parts fit together, and how \
                       data flows through it.";

impl Session {
    pub(super) async fn explore(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let index = self.index()?;
        let all = app::components::read(&self.engine, self.flags.options())?;
        all.graph.notes.iter().for_each(|text| Console::note(text));
        let commands = all.graph.components.iter().flat_map(|it| {
            let own = [&all.builds, &all.checks].into_iter().filter_map(|by_name| by_name.get(&it.name)).flatten();
            own.map(|command| (it.name.as_str(), command.as_str()))
        });
        let findings = insight::overview(&index, &all.graph, &commands.collect::<Vec<_>>());
        let (exit, prose) = self.present("overview", EXPLORE, &findings, &index, signals).await?;
        if let Some(memory) = self.memory_of_runs()?
            && let Err(problem) =
                app::guide::remember_overview(&self.engine, &memory, &findings, prose.as_deref()).await
        {
            Console::note(&format!("this is not remembered: {}", problem.message));
        }
        Ok(exit)
    }

    pub(super) async fn explain(&self, target: &str, signals: &mut Signals) -> Result<Exit, Problem> {
        let index = self.index()?;
        let files: Vec<String> = index.files().iter().map(|file| file.path.clone()).collect();
        let graph = Graph::read(&files, &|path| index.text(path));
        let findings = insight::explanation(&index, &graph, &self.within_repository(target))?;
        let task = format!("Explain {}: its purpose, how it works, and its place in the project.", findings.subject);
        Ok(self.present("explanation", &task, &findings, &index, signals).await?.0)
    }

    pub(super) async fn ask(&self, words: &[String], signals: &mut Signals) -> Result<Exit, Problem> {
        let question = self.engine.secrets().masked(&words.join(" ")).trim().to_owned();
        if question.is_empty() || question.len() > index::MAX_QUERY_BYTES {
            let limit = index::MAX_QUERY_BYTES >> 10;
            return Err(Problem::usage(format!("the question is empty, or over {limit} KiB"))
                .with_remedy("Ask it in a few words."));
        }
        let index = self.index()?;
        Ok(self.present("answer", &question, &insight::about_question(&index, &question), &index, signals).await?.0)
    }

    pub(super) fn smells(&self, limit: usize) -> Result<Exit, Problem> {
        let smells = insight::smells(&self.index()?);
        let mut page = Page::default();
        page.line(
            PLAIN,
            if smells.is_empty() { "No smells were found." } else { "# Refactor, and change no behaviour" },
        );
        for of_a_kind in smells.chunk_by(|a, b| a.kind == b.kind) {
            page.line(PLAIN, "");
            for smell in of_a_kind.iter().take(limit) {
                let mut json = json!(smell);
                json["type"] = json!("smell");
                self.console.data(&json);
                page.line(PLAIN, format!("- {}", smell.suggestion.replace('\n', "\\n")));
            }
            if of_a_kind.len() > limit {
                page.line(
                    PLAIN,
                    format!("\nThere are {} more of that kind; --limit shows them.", of_a_kind.len() - limit),
                );
            }
        }
        self.console.text(&page);
        Ok(Exit::Done)
    }

    fn index(&self) -> Result<Index, Problem> {
        let (index, is_news) = super::search::open_index(&self.home, self.engine.root(), &self.env)?;
        index.notes().iter().filter(|_| is_news).for_each(|text| Console::note(text));
        Ok(index)
    }

    /// A path as it is typed in a subfolder, or in full, is turned into one from the top.
    fn within_repository(&self, target: &str) -> String {
        let (path, symbol) = target.split_at(target.find(':').unwrap_or(target.len()));
        let full = self.flags.folder.join(path).canonicalize().ok().filter(|_| !path.is_empty());
        let inside = full.as_deref().and_then(|full| full.strip_prefix(self.engine.root()).ok()).and_then(Path::to_str);
        format!("{}{symbol}", inside.unwrap_or(path))
    }

    /// Prints the prose and the facts, and gives back the prose.
    async fn present(
        &self,
        kind: &str,
        task: &str,
        findings: &Findings,
        index: &Index,
        signals: &mut Signals,
    ) -> Result<(Exit, Option<String>), Problem> {
        let mut exit = Exit::Done;
        let mut failure = None;
        let mut checked = Checked::default();
        if !self.flags.no_model {
            match signals.or(Box::pin(self.prose(task, findings))).await {
                Ok(Some(prose)) => checked = insight::check_citations(index, &prose),
                Ok(None) => exit = Exit::Interrupted,
                Err(problem) => {
                    Console::note(&format!(
                        "only the facts are given, since {}. {}",
                        problem.message,
                        problem.remedy.unwrap_or_default()
                    ));
                    failure = Some(problem.message);
                }
            }
        }
        if !checked.removed.is_empty() {
            let places: Vec<_> = checked.removed.iter().map(|it| format!("line {} of {}", it.line, it.path)).collect();
            Console::note(&format!(
                "the model cited {} that the project does not have: {}",
                count(places.len(), "place"),
                some_of(&places, 5)
            ));
        }
        let prose = Some(checked.text).filter(|it| !it.is_empty());
        let mut page = Page::default();
        page.line(PLAIN, format!("# {}\n", headline(&findings.subject, 200)));
        if let Some(prose) = &prose {
            page.line(PLAIN, format!("{prose}\n\n*A model wrote that. Code worked out what follows.*\n"));
        }
        let json = json!({"type": kind, "subject": findings.subject, "prose": prose, "no_prose_because": failure,
                          "citations": checked.citations, "removed_citations": checked.removed,
                          "sections": findings.sections, "diagram": findings.diagram});
        self.console.result(page.put(PLAIN, findings.markdown()), &json);
        Ok((exit, prose))
    }

    async fn prose(&self, task: &str, findings: &Findings) -> Result<String, Problem> {
        let first = self.models().choose(None).await?;
        let model = without_secrets(&first);
        let max_cost = self.models().cap([&first]);
        let cap = max_cost.map(|cap| format!(", with a cap of {cap}")).unwrap_or_default();
        Console::progress(
            Page::default().line(DIM, format!("model: {}{cap}; --no-model gives only the facts", model.name)),
        );
        app::guide::write(
            &self.engine,
            &self.crew(&first)?,
            &model,
            &Options { max_cost, ..self.flags.options() },
            task,
            findings,
        )
        .await
    }
}
