//! Has the spec written, or brought up to date with the last answer.

use agent::{Halt, Written};
use memory::{Hit, Kind};
use plan::spec::{self, Spec};
use protocol::text::clip;
use protocol::{Cause, Event, Role, Stop, StopReason};
use schedule::{Exchange, Run};

use super::Worker;
use super::ground::PlanningContext;
use super::papers::PromptInputs;
use crate::aside::AgentIdentity;
use crate::seat::AgentContext;

impl Worker<'_> {
    pub(super) async fn specify(&self, run: &Run, may_ask: bool) -> Result<Vec<Event>, Halt> {
        let journal = self.journal;
        let ground = PlanningContext::of(self.journal, run)?;
        let mut memories = journal.recollect(self.crew, &clip(&run.spec.goal.text, 2000), run.tip(), |_| true).await?;
        let mut written = self.write(run, &ground, may_ask, &memories, "").await?;
        // A person is not asked what memory may already say, until the writer has seen that.
        if let Ok(Written { question: Some(question), .. }) = &written {
            let is_said = |hit: &Hit| matches!(hit.entry.kind, Kind::Decision | Kind::Preference | Kind::Note);
            let mut more = journal.recollect(self.crew, &question.text, run.tip(), is_said).await?;
            more.retain(|it| !memories.contains(it));
            if !more.is_empty() {
                memories.extend(more);
                written = self.write(run, &ground, may_ask, &memories, "-again").await?;
            }
        }
        let mut written = match written {
            Ok(written) => written,
            Err(why) => return Ok(vec![no_plan("spec", &why)]),
        };
        let assumed =
            written.question.take_if(|_| !may_ask).into_iter().map(|it| (it.text, it.suggestion.unwrap_or_default()));
        written.assumptions.extend(assumed.map(|(question, answer)| assumption(&question, &answer)));
        let text = compose(&written).markdown();
        let diff = spec::diff(run.preparation.spec.as_deref().unwrap_or_default(), &text);
        let asked = written.question.map(|question| Event::Asked { step: 0, name: String::new(), question });
        Ok([Event::SpecDrafted { text, diff, by: None }].into_iter().chain(asked).collect())
    }

    async fn write(
        &self,
        run: &Run,
        ground: &PlanningContext,
        may_ask: bool,
        memories: &[String],
        suffix: &str,
    ) -> Result<Result<Written, String>, Halt> {
        let journal = self.journal;
        let preparation = &run.preparation;
        let casting = self.journal.casting(Role::Writer);
        let aside = journal.aside(AgentIdentity { name: casting.name + suffix, ..casting })?;
        let mut papers = PromptInputs::of(journal)?;
        papers.memories = memories.to_vec();
        let seat = AgentContext::beside(journal, self.crew, &aside).await?;
        let brief = papers.of_run(run, ground.site.files());
        let bench = &mut ground.bench()?;
        let fence = ground.fence(&preparation.route);
        let vet = |written: Written| {
            let asked = written.question.as_ref().filter(|_| may_ask);
            let is_old = |it: &&Exchange| asked.is_some_and(|asked| asked.text.eq_ignore_ascii_case(&it.question.text));
            let flaws = [
                compose(&written).error().filter(|_| asked.is_none() || !written.requirements.is_empty()),
                asked.filter(|it| it.suggestion.is_none()).map(|_| "a question needs a suggested answer".into()),
                preparation.exchanges.iter().find(is_old).map(|it| format!("that was asked already: {}", it.answer)),
            ];
            flaws.into_iter().flatten().next().map_or(Ok(written), Err)
        };
        let mut sprint = seat.sprint(bench, &brief, true);
        sprint.reach.fence = fence.as_ref();
        let written =
            sprint.write_spec(preparation.spec.as_deref(), &talk(&preparation.exchanges), may_ask, &vet).await;
        bench.close().await;
        written
    }
}

fn compose(written: &Written) -> Spec {
    Spec::compose(&written.title, &written.overview, &written.requirements, &written.assumptions)
}

fn assumption(question: &str, answer: &str) -> String {
    if answer.is_empty() { format!("Left open: {question}") } else { format!("{question} Assumed: {answer}") }
}

fn talk(exchanges: &[Exchange]) -> String {
    let line = |Exchange { question, answer, is_assumed }: &Exchange| match question.cause {
        Cause::Route => format!("The person, on which components it is about: {answer}"),
        Cause::Detail if *is_assumed => format!("Nobody was asked. {}", assumption(&question.text, answer)),
        Cause::Detail => format!("You asked: {}\nThe person: {answer}", question.text),
        _ => format!("The person, on the spec: {answer}"),
    };
    exchanges.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn no_plan(what: &str, why: &str) -> Event {
    let message = format!("the model gave no {what} that can be used: {why}");
    let remedy = "Planning takes a model that can call tools. `devagent fix` and `devagent add` need no plan.";
    Event::Stopped(Stop { remedy: Some(remedy.into()), ..Stop::new(StopReason::NoPlan, message) })
}
