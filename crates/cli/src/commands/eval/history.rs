//! `eval mine`, `save`, `stats` and `rate`: the commands about this repository's own past.

use std::path::Path;

use engine::Engine;
use eval::{Issues, Yield, ratings, report};
use protocol::text::{count, headline};
use protocol::{Problem, RunId};
use serde_json::json;

use super::Eval;
use super::args::{Mine, Save};
use crate::console::{Console, DIM, GREEN, PLAIN, Page};
use crate::exit::Exit;
use crate::keyboard;
use crate::settings::Settings;

impl Eval<'_> {
    pub(super) async fn mine(self, mine: Mine) -> Result<Exit, Problem> {
        let Mine { range, output, labels, limit, commits, offline, bench } = mine;
        let engine = self.engine(bench.venv.as_deref())?;
        let mut lab = self.lab(bench)?;
        lab.hide(engine.root());
        let mine = eval::Mine::open(&lab, &engine, &output)?;
        let mut issues = Issues::new(&lab, &engine, &labels, offline);
        let options = self.flags.options();
        let mut made = 0;
        let mut seen = 0;
        for commit in mine.commits(&range, commits as usize)? {
            let name = format!("{} {}", commit.id.short(), headline(&commit.subject, 60));
            seen += 1;
            match Box::pin(mine.dig(&commit, &mut issues, &options)).await? {
                Yield::Task(file) => {
                    made += 1;
                    let json = json!({"type": "task", "commit": commit.id, "file": file});
                    self.console.result(Page::default().put(GREEN, "task     ").line(PLAIN, name), &json);
                }
                Yield::Nothing(why) => {
                    Console::progress(Page::default().line(DIM, format!("skipped  {name}: {why}")));
                    self.console.data(&json!({"type": "skipped", "commit": commit.id, "reason": why}));
                }
            }
            if made == limit as usize {
                break;
            }
        }
        let line = format!("{} in {}, from {}.", count(made, "task"), output.display(), count(seen, "commit"));
        self.console
            .result(Page::default().line(PLAIN, line), &json!({"type": "mined", "tasks": made, "commits": seen}));
        Ok(if made > 0 { Exit::Done } else { Exit::Failed })
    }

    pub(super) async fn save(self, Save { output, solution, bench }: Save) -> Result<Exit, Problem> {
        let engine = self.engine(None)?;
        let view = engine.view(&app::runs::find(&engine, self.flags.run.as_deref())?)?;
        let mut lab = self.lab(bench)?;
        lab.hide(engine.root());
        let file =
            eval::Mine::open(&lab, &engine, &output)?.save_run(&view, solution.as_deref(), &self.flags.checks).await?;
        let line = format!("Saved run {} as {}.", view.id, file.display());
        self.console.result(Page::default().line(PLAIN, line), &json!({"type": "task", "run": view.id, "file": file}));
        Ok(Exit::Done)
    }

    pub(super) async fn stats(self, is_offline: bool) -> Result<Exit, Problem> {
        let engine = self.engine(None)?;
        let stats = eval::stats(&engine, self.home, self.env, is_offline).await?;
        stats.notes.iter().for_each(|text| Console::note(text));
        let title = format!("{} in {}", count(stats.runs, "run"), engine.root().display());
        let text = report::of_figures(title, &stats.figures, "Commonest failures", &stats.failures).plain();
        let failures: Vec<_> =
            stats.failures.iter().map(|(what, times)| json!({"what": what, "times": times})).collect();
        let json =
            json!({"type": "stats", "runs": stats.runs, "figures": eval::by_key(&stats.figures), "failures": failures});
        self.console.result(Page::default().put(PLAIN, text), &json);
        Ok(Exit::Done)
    }

    pub(super) fn rate(self, rating: u8) -> Result<Exit, Problem> {
        let run = app::runs::find(&self.engine(None)?, self.flags.run.as_deref())?;
        ratings::rate(self.home, &run, rating)?;
        let json = json!({"type": "rated", "run": run, "rating": rating});
        self.console.result(Page::default().line(PLAIN, format!("Rated run {run} {rating} of 5.")), &json);
        Ok(Exit::Done)
    }

    /// At the end of a run, with one key. Any other key gives no rating.
    pub async fn ask_rating(self, run: &RunId) -> Result<(), Problem> {
        let key = keyboard::one_key("How was this run, from 1 to 5? Any other key skips.").await;
        key.filter(|it| (b'1'..=b'5').contains(it)).map_or(Ok(()), |key| ratings::rate(self.home, run, key - b'0'))
    }

    /// Its gate finds the programs of that Python environment first.
    fn engine(self, venv: Option<&Path>) -> Result<Engine, Problem> {
        let mut env = self.env.clone();
        if let Some(venv) = venv.and_then(|it| it.canonicalize().ok()) {
            let path = format!("{}/bin:{}", venv.display(), self.env.get("PATH").unwrap_or_default());
            env = env.with("PATH", path).with("VIRTUAL_ENV", venv);
        }
        crate::commands::open(self.flags, &Settings::load(&env)?, &env, self.home, self.console)
    }
}
