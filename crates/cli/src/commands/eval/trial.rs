//! `eval validate`, `run` and `predict`: the commands that go through tasks.

use app::Exit;
use eval::{Clones, Dataset, Instance, Predictions, ResultsFile, Selection, report};
use protocol::Problem;
use protocol::text::{clip, count, headline};
use serde_json::json;

use super::{Context, agent, open_harness, typed};
use crate::args::eval::{Predict, Run, Tasks, TestOptions};
use crate::console::{Console, DIM, GREEN, PLAIN, Page, RED, YELLOW};

pub(super) async fn validate(
    cx: &Context,
    Tasks { dataset, levels, ids }: Tasks,
    test_options: TestOptions,
) -> Result<Exit, Problem> {
    let dataset = Dataset::load(&dataset)?;
    let tasks = dataset.select(&Selection { levels, ids })?;
    let mut harness = open_harness(cx, test_options)?;
    let mut invalid = 0;
    eval::prepare(&mut harness, &dataset).await?;
    eval::validate(&harness, &tasks, |validation| {
        let mut page = Page::default();
        match &validation.reason {
            None => page.put(GREEN, "valid    ").line(PLAIN, &validation.id),
            Some(reason) => page.put(RED, "invalid  ").line(PLAIN, format!("{}: {reason}", validation.id)),
        };
        invalid += usize::from(!validation.valid);
        cx.console.result(detail(&mut page, validation.detail.as_deref()), &typed("task", &validation));
    })
    .await;
    let line = format!("{} of {} valid", tasks.len() - invalid, count(tasks.len(), "task"));
    let json = json!({"type": "validated", "tasks": tasks.len(), "invalid": invalid});
    cx.console.result(Page::default().line(PLAIN, line), &json);
    Ok(if invalid == 0 { Exit::Done } else { Exit::Failed })
}

/// An unsolved task is a result, and no failure of the command.
pub(super) async fn run(
    cx: &Context,
    Run { tasks, output, agent_options, test_options }: Run,
) -> Result<Exit, Problem> {
    let dataset = Dataset::load(&tasks.dataset)?;
    let tasks = dataset.select(&Selection { levels: tasks.levels, ids: tasks.ids })?;
    let mut harness = open_harness(cx, test_options)?;
    let mut exit = Exit::Done;
    eval::prepare(&mut harness, &dataset).await?;
    let agent = agent::choose(cx, &agent_options, &mut harness).await?;
    let mut results_file = ResultsFile::open(&harness, &output, &dataset, &agent, agent_options.fresh)?;
    let due = results_file.start_pending(&harness, &tasks)?;
    harness.hide_file(&output);
    let number = count(due.len(), "task");
    let kept = tasks.len() - due.len();
    let kept = if kept > 0 { format!("; {} has the other {kept}", output.display()) } else { String::new() };
    Console::progress(Page::default().line(DIM, format!("{number} for {}{kept}", agent.identity)));
    let filled = results_file.fill(&harness, &agent, &due, |task, end| match end {
        Ok(outcome) => {
            let style = if outcome.solved {
                GREEN
            } else if outcome.false_done {
                RED
            } else {
                YELLOW
            };
            let reason = outcome.record.reason.as_ref().map(|reason| format!(": {}", headline(reason, 200)));
            let mut page = Page::default();
            page.put(style, format!("{:12}", report::standing(outcome)));
            page.line(PLAIN, format!("{}{}", task.id, reason.unwrap_or_default()));
            // The shell could not start it.
            if matches!(outcome.record.exit, Some(126 | 127)) {
                detail(&mut page, Some(&outcome.record.agent_output));
            }
            Console::progress(&page);
            cx.console.data(&typed("task", outcome));
        }
        Err(problem) => exit = ungraded(cx, &task.id, problem),
    });
    filled.await?;
    let results = &results_file.results;
    let mut page = Page::default();
    page.put(PLAIN, format!("\n{}", report::summary(results).plain()));
    page.line(DIM, format!("\n`devagent eval report {}` makes a page of it.", output.display()));
    let json = json!({"type": "evaluated", "output": output, "tasks": results.tasks.len(),
                      "ungraded": results.ungraded, "summary": results.summary()});
    cx.console.result(&page, &json);
    Ok(exit)
}

pub(super) async fn predict(cx: &Context, predict: Predict) -> Result<Exit, Problem> {
    let Predict { instances: file, ids, output, repos, clone_from, agent_options, test_options } = predict;
    let instances = Instance::load(&file, &ids)?;
    let mut harness = open_harness(cx, test_options)?;
    let mut exit = Exit::Done;
    harness.hide_file(&file);
    let agent = agent::choose(cx, &agent_options, &mut harness).await?;
    let mut predictions = Predictions::open(&harness, &output, &agent, agent_options.fresh)?;
    let clones = Clones { folder: repos.unwrap_or_else(|| cx.platform.home.join("eval/repos")), source: clone_from };
    let due = instances.iter().filter(|instance| predictions.done.iter().all(|done| done.instance_id != instance.id));
    let tasks = due.map(|instance| instance.task(&mut harness, &clones)).collect::<Result<Vec<_>, _>>()?;
    let filled = predictions.fill(&harness, &agent, &tasks, |task, end| match end {
        Ok(how) => {
            Console::progress(Page::default().put(GREEN, "predicted   ").line(PLAIN, format!("{}: {how}", task.id)));
            cx.console.data(&json!({"type": "prediction", "id": task.id, "end": how}));
        }
        Err(problem) => exit = ungraded(cx, &task.id, &problem),
    });
    filled.await?;
    let all = predictions.done.len();
    let empty = predictions.done.iter().filter(|prediction| prediction.model_patch.is_empty()).count();
    let line = format!("{} has {}, {empty} of them empty.", output.display(), count(all, "prediction"));
    let json = json!({"type": "predicted", "output": output, "predictions": all, "empty": empty});
    cx.console.result(Page::default().line(PLAIN, line), &json);
    Ok(exit)
}

fn ungraded(cx: &Context, id: &str, problem: &Problem) -> Exit {
    let mut page = Page::default();
    page.put(RED, "left out    ").line(PLAIN, format!("{id}: {}", problem.message));
    Console::progress(detail(&mut page, problem.remedy.as_deref()));
    cx.console.data(&json!({"type": "ungraded", "id": id, "reason": problem.message}));
    Exit::Faulted
}

fn detail<'p>(page: &'p mut Page, text: Option<&str>) -> &'p mut Page {
    for line in clip(text.unwrap_or_default(), 2000).lines() {
        page.line(DIM, format!("    {line}"));
    }
    page
}
