//! Has the spec written, or brought up to date with the last answer.

use agent::roles::writer::{SpecDraft, write_spec};
use agent::{Halt, RoleOutcome};
use memory::{Hit, Kind};
use plan::spec::{self, Spec};
use protocol::text::clip;
use protocol::{Cause, Event, Role, Target};
use schedule::{Exchange, Run};

use super::context::PlanningContext;
use super::no_plan;
use crate::jobs::agent_context::AgentContext;
use crate::jobs::context::JobContext;
use crate::jobs::host::{AgentIdentity, NamedAgent};
use crate::jobs::inputs::PromptInputs;

pub(in crate::jobs) async fn specify(context: &JobContext<'_>, run: &Run, may_ask: bool) -> Result<Vec<Event>, Halt> {
    let repository = PlanningContext::read(context, run).await?;
    let mut memories = context.search_memories(&clip(&run.spec.goal.text, 2000), run.tip(), |_| true).await?;
    let mut written = write(context, run, &repository, may_ask, &memories, "").await?;
    // A person is not asked what memory may already say, until the writer has seen that.
    if let RoleOutcome::Done(SpecDraft { question: Some(question), .. }) = &written {
        let is_said = |hit: &Hit| matches!(hit.entry.kind, Kind::Decision | Kind::Preference | Kind::Note);
        let mut more = context.search_memories(&question.text, run.tip(), is_said).await?;
        more.retain(|memory| !memories.contains(memory));
        if !more.is_empty() {
            memories.extend(more);
            written = write(context, run, &repository, may_ask, &memories, "-again").await?;
        }
    }
    let mut written = match written {
        RoleOutcome::Done(written) => written,
        RoleOutcome::Failed(why) => return Ok(vec![no_plan("spec", &why)]),
    };
    let assumed = written
        .question
        .take_if(|_| !may_ask)
        .into_iter()
        .map(|question| (question.text, question.suggestion.unwrap_or_default()));
    written.assumptions.extend(assumed.map(|(question, answer)| assumption(&question, &answer)));
    let text = compose(&written).markdown();
    let diff = spec::diff(run.preparation.spec.as_deref().unwrap_or_default(), &text);
    let asked = written.question.map(|question| Event::Asked { step: Target::Run, name: String::new(), question });
    Ok([Event::SpecDrafted { text, diff, by: None }].into_iter().chain(asked).collect())
}

/// `suffix` tells a second conversation of the round from the first.
async fn write(
    context: &JobContext<'_>,
    run: &Run,
    repository: &PlanningContext,
    may_ask: bool,
    memories: &[String],
    suffix: &str,
) -> Result<RoleOutcome<SpecDraft>, Halt> {
    let preparation = &run.preparation;
    let identity = AgentIdentity::of_round(run, Role::Writer);
    let writer = NamedAgent::open(context, AgentIdentity { name: identity.name + suffix, ..identity })?;
    let mut inputs = PromptInputs::read(context.store)?;
    inputs.memories = memories.to_vec();
    let agent = AgentContext::of_named(context, &writer).await?;
    let brief = inputs.brief_of_run(run, repository.files());
    let mut leased = repository.open_bench(context).await?;
    let fence = repository.fence(&preparation.route);
    let validate = |written: SpecDraft| {
        let asked = written.question.as_ref().filter(|_| may_ask);
        let is_old =
            |exchange: &&Exchange| asked.is_some_and(|asked| asked.text.eq_ignore_ascii_case(&exchange.question.text));
        let errors = [
            compose(&written).error().filter(|_| asked.is_none() || !written.requirements.is_empty()),
            asked
                .filter(|question| question.suggestion.is_none())
                .map(|_| "a question needs a suggested answer".into()),
            preparation
                .exchanges
                .iter()
                .find(is_old)
                .map(|exchange| format!("that was asked already: {}", exchange.answer)),
        ];
        errors.into_iter().flatten().next().map_or(Ok(written), Err)
    };
    let mut session = agent.session(&mut leased.bench, &brief, true);
    session.access.fence = fence.as_ref();
    let written =
        write_spec(session, preparation.spec.as_deref(), &transcript(&preparation.exchanges), may_ask, &validate).await;
    leased.bench.close().await;
    written
}

fn compose(written: &SpecDraft) -> Spec {
    Spec::compose(&written.title, &written.overview, &written.requirements, &written.assumptions)
}

fn assumption(question: &str, answer: &str) -> String {
    if answer.is_empty() { format!("Left open: {question}") } else { format!("{question} Assumed: {answer}") }
}

fn transcript(exchanges: &[Exchange]) -> String {
    let line = |Exchange { question, answer, is_assumed }: &Exchange| match question.cause {
        Cause::Route => format!("The person, on which components it is about: {answer}"),
        Cause::Detail if *is_assumed => format!("Nobody was asked. {}", assumption(&question.text, answer)),
        Cause::Detail => format!("You asked: {}\nThe person: {answer}", question.text),
        _ => format!("The person, on the spec: {answer}"),
    };
    exchanges.iter().map(line).collect::<Vec<_>>().join("\n")
}
