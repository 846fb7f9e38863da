//! `eval mine`, `save`, `stats` and `rate`: the commands about this repository's own past.

use std::path::Path;

use app::Exit;
use app::config::{Config, Platform};
use engine::Engine;
use eval::{Issues, Mined, ratings, report};
use protocol::Problem;
use protocol::text::{count, headline};
use serde_json::json;

use super::{Context, open_harness};
use crate::args::eval::{Mine, Save};
use crate::console::{Console, DIM, GREEN, PLAIN, Page};

pub(super) async fn mine(cx: &Context, mine: Mine) -> Result<Exit, Problem> {
    let Mine { range, output, labels, limit, commits, offline, test_options } = mine;
    let engine = open_engine(cx, test_options.venv.as_deref())?;
    let mut harness = open_harness(cx, test_options)?;
    harness.hide(engine.root());
    let mine = eval::TaskMiner::open(&harness, &engine, &output)?;
    let mut issues = Issues::new(&harness, &engine, &labels, offline);
    let options = cx.invocation.options.clone();
    let mut made = 0;
    let mut seen = 0;
    for commit in mine.commits(&range, commits as usize)? {
        let name = format!("{} {}", commit.id.short(), headline(&commit.subject, 60));
        seen += 1;
        match Box::pin(mine.task_from_commit(&commit, &mut issues, &options)).await? {
            Mined::Task(file) => {
                made += 1;
                let json = json!({"type": "task", "commit": commit.id, "file": file});
                cx.console.result(Page::default().put(GREEN, "task     ").line(PLAIN, name), &json);
            }
            Mined::Nothing(why) => {
                Console::progress(Page::default().line(DIM, format!("skipped  {name}: {why}")));
                cx.console.data(&json!({"type": "skipped", "commit": commit.id, "reason": why}));
            }
        }
        if made == limit as usize {
            break;
        }
    }
    let line = format!("{} in {}, from {}.", count(made, "task"), output.display(), count(seen, "commit"));
    cx.console.result(Page::default().line(PLAIN, line), &json!({"type": "mined", "tasks": made, "commits": seen}));
    Ok(if made > 0 { Exit::Done } else { Exit::Failed })
}

pub(super) async fn save(cx: &Context, Save { output, solution, test_options }: Save) -> Result<Exit, Problem> {
    let engine = open_engine(cx, None)?;
    let view = engine.view(&app::runs::find(&engine, cx.flags.run.as_deref())?)?;
    let mut harness = open_harness(cx, test_options)?;
    harness.hide(engine.root());
    let file = eval::TaskMiner::open(&harness, &engine, &output)?
        .save_run(&view, solution.as_deref(), &cx.flags.checks)
        .await?;
    let line = format!("Saved run {} as {}.", view.id, file.display());
    cx.console.result(Page::default().line(PLAIN, line), &json!({"type": "task", "run": view.id, "file": file}));
    Ok(Exit::Done)
}

pub(super) async fn stats(cx: &Context, is_offline: bool) -> Result<Exit, Problem> {
    let engine = open_engine(cx, None)?;
    let stats = eval::stats(&engine, &cx.platform.home, &cx.platform.env, is_offline).await?;
    stats.notes.iter().for_each(|text| Console::note(text));
    let title = format!("{} in {}", count(stats.runs, "run"), engine.root().display());
    let text = report::of_figures(title, &stats.figures, "Commonest failures", &stats.failures).plain();
    let failures: Vec<_> = stats.failures.iter().map(|(what, times)| json!({"what": what, "times": times})).collect();
    let json =
        json!({"type": "stats", "runs": stats.runs, "figures": eval::by_key(&stats.figures), "failures": failures});
    cx.console.result(Page::default().put(PLAIN, text), &json);
    Ok(Exit::Done)
}

pub(super) fn rate(cx: &Context, rating: u8) -> Result<Exit, Problem> {
    let run = app::runs::find(&open_engine(cx, None)?, cx.flags.run.as_deref())?;
    ratings::rate(&cx.platform.home, &run, rating)?;
    let json = json!({"type": "rated", "run": run, "rating": rating});
    cx.console.result(Page::default().line(PLAIN, format!("Rated run {run} {rating} of 5.")), &json);
    Ok(Exit::Done)
}

/// Opens an engine whose gate finds the programs of that Python environment first.
fn open_engine(cx: &Context, venv: Option<&Path>) -> Result<Engine, Problem> {
    let mut env = cx.platform.env.clone();
    if let Some(venv) = venv.and_then(|venv| venv.canonicalize().ok()) {
        let path = format!("{}/bin:{}", venv.display(), cx.platform.env.get("PATH").unwrap_or_default());
        env = env.with("PATH", path).with("VIRTUAL_ENV", venv);
    }
    Config::load(cx.invocation.clone(), Platform { env, ..cx.platform.clone() })?
        .open_engine(app::observer(cx.frontend()))
}
