//! What the user's hook is told of an event. Its `run` and `seq` are the key of a piece of news.

use protocol::{Event, Question, RunId};
use schedule::Run;
use serde_json::{Value, json};

use crate::engine::Engine;
use crate::view::{RunSummary, SummaryKind};

/// `run` is the state before the event.
pub(super) fn of(engine: &Engine, id: &RunId, run: &Run, event: &Event) -> Option<Value> {
    let step = |number: u32| run.steps.get((number as usize).wrapping_sub(1));
    // What a helper does is for its lead.
    let of_child = |name: &str| run.step_of(name).filter(|step| run.delegate(*step).is_some()).map(schedule::number);
    let mut news = match event {
        Event::Checkpointed { step: number, name, commit } => {
            let sprint = step(*number)?.work.as_ref()?.approvable()?;
            let mut baton = sprint.outcome.as_ref()?.baton.clone();
            baton.open_issues.extend(sprint.open_issues());
            json!({"type": "checkpoint", "step": number, "name": name, "commit": commit, "verdict": sprint.verdict(),
                   "next_input": baton.next_input, "baton": baton})
        }
        Event::Merged { child, commit } => {
            let number = of_child(child)?;
            let result = run.child(child)?.result.as_ref()?;
            json!({"type": "checkpoint", "step": number, "name": step(number)?.name, "commit": commit,
                   "verdict": result.verdict, "next_input": result.baton.next_input, "baton": result.baton})
        }
        Event::Asked { step, name, question } => question_news((*step).into(), name, question),
        Event::ChildStopped { child, report } => {
            question_news(of_child(child)?, &run.child(child)?.step, report.question.as_ref()?)
        }
        Event::Provisional { step, name, reason: Some(reason) } => {
            json!({"type": "question", "step": step, "name": name, "cause": "approval", "text": reason, "request": null, "trail": []})
        }
        Event::Stopped(stop) => {
            let mut run = run.clone();
            run.stop = Some(stop.clone());
            json!(RunSummary::new(&engine.view_of(id, run, stop.status()), SummaryKind::Result))
        }
        _ => return None,
    };
    news["run"] = json!(id);
    news["branch"] = json!(id.branch());
    Some(news)
}

fn question_news(step: u32, name: &str, question: &Question) -> Value {
    json!({"type": "question", "step": step, "name": name, "cause": question.cause, "text": question.text,
           "request": question.request, "trail": question.trail, "suggestion": question.suggestion,
           "choices": question.choices})
}
