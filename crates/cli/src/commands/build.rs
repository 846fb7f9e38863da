//! The commands that start a run or take one up: `fix`, `add`, `run`, `plan` and `resume`.

use std::path::{Path, PathBuf};

use engine::Order;
use protocol::text::headline;
use protocol::{FreeRequest, Goal, Intent, Options, Plan, Problem, RequestKind, Status};
use serde_json::json;

use super::{Session, Signals, Work};
use crate::console::{PLAIN, Page};
use crate::exit::Exit;
use crate::models::without_secrets;
use crate::{files, images};

pub(super) struct Request {
    goal: Goal,
    plan: Option<Plan>,
    wish: Option<FreeRequest>,
    pub issue: Option<publish::IssueGoal>,
}

impl Request {
    pub fn of(intent: Intent, words: &[String]) -> Result<Self, Problem> {
        let text = words.join(" ").trim().to_owned();
        let goal = match (intent, text.to_lowercase().as_str()) {
            (_, "") => return Err(Problem::usage("the request is empty").with_remedy("Say what to fix or add.")),
            (Intent::Fix, "tests" | "the tests" | "failing tests" | "the failing tests") => {
                Goal { intent: Intent::FixTests, text: "Make the failing tests pass.".into() }
            }
            _ => Goal { intent, text },
        };
        Ok(Self { goal, plan: None, wish: None, issue: None })
    }

    pub fn wish(words: &[String], wish: FreeRequest) -> Result<Self, Problem> {
        Ok(Self { wish: Some(wish), ..Self::of(Intent::Change, words)? })
    }

    pub fn plan(words: &[String], out: Option<PathBuf>) -> Result<Self, Problem> {
        let out = out.map(std::path::absolute).transpose().map_err(Problem::usage)?;
        if let Some(path) = out.as_ref().filter(|it| it.is_dir() || !it.parent().is_some_and(Path::is_dir)) {
            let problem = Problem::usage(format!("the plan could not be saved as {}", path.display()));
            return Err(problem.with_remedy("Give --out a file in a folder that exists. Nothing was started."));
        }
        Self::wish(words, FreeRequest { way: Some(RequestKind::Goal), plan_only: true, out })
    }
}

pub(super) fn read_plan(path: &Path) -> Result<Plan, Problem> {
    let unusable = |why: String| {
        Problem::usage(format!("{} cannot be used: {why}", path.display()))
            .with_remedy("Give a Markdown list of steps, or JSON with a goal and steps. Nothing was started.")
    };
    let bytes = files::read(path, plan::MAX_BYTES).map_err(|error| unusable(error.to_string()))?;
    plan::read(&bytes).map_err(|flaw| unusable(format!("line {}: {}", flaw.line, headline(&flaw.what, 500))))
}

impl Session {
    pub(super) async fn carry_out(&self, plan: Plan, signals: &mut Signals) -> Result<Exit, Problem> {
        if plan.steps.is_empty() {
            let message = "every step is ticked, so there is nothing to do";
            let json = json!({"type": "result", "status": Status::Done, "verdict": null, "run": null, "branch": null, "message": message});
            self.console.result(Page::default().line(PLAIN, format!("done: {message}")), &json);
            return Ok(Exit::Done);
        }
        let goal = Goal { intent: Intent::Change, text: plan.goal.clone() };
        self.start(Request { goal, plan: Some(plan), wish: None, issue: None }, signals).await
    }

    pub(super) fn start<'a>(&'a self, request: Request, signals: &'a mut Signals) -> Work<'a> {
        Box::pin(self.begin(request, signals))
    }

    async fn begin(&self, request: Request, signals: &mut Signals) -> Result<Exit, Problem> {
        let Request { goal, plan, wish, issue } = request;
        let Some(()) = signals.or(self.foresee_pull()).await? else { return Ok(Exit::Interrupted) };
        let chooser = self.models();
        let images = images::read(&self.flags.images)?;
        let first = chooser.choose(None).await?;
        let model = without_secrets(&first);
        let stronger_model = chooser.stronger(&first).await?;
        let models = chooser.by_role(&first).await?;
        let crew = self.crew(&first)?;
        let all = [&model].into_iter().chain(&stronger_model).chain(models.values());
        let Some(pool) = signals.or(self.pool(None, &self.flags.options())).await? else {
            return Ok(Exit::Interrupted);
        };
        // A missing key shows now, and not in the middle of the night. Workers have their own.
        all.clone().filter(|_| pool.is_none()).try_for_each(|model| crew.chats.get(model).map(drop))?;
        let given = self.flags.options();
        let settings = &self.settings;
        let options = Options {
            max_cost: chooser.cap(all),
            approve_plans: settings.approve_plans,
            jobs: given.jobs.or(settings.jobs.map(|it| it.get().into())),
            max_depth: given.max_depth.or(settings.max_depth),
            max_agents: given.max_agents.or(settings.max_agents),
            chosen_by_flag: Some(self.flags.typed.clone()),
            issue: issue.as_ref().map(|it| it.url.clone()),
            ..given
        };
        let conversation =
            self.talk.borrow().as_ref().map(|runs| app::conversations::summarise(&self.engine, runs)).transpose()?;
        // In a bug report, an address is often no link to read. An issue's author may name no file of the user's.
        let is_typed = issue.is_none() && (wish.is_some() || conversation.is_some());
        let words = if is_typed { goal.text.clone() } else { String::new() };
        let backtrace = match &self.flags.core {
            Some(file) => match signals.or(app::core_file::backtrace(file, &self.env)).await? {
                None => return Ok(Exit::Interrupted),
                found => found,
            },
            None => None,
        };
        let order = Order { goal, plan, wish, conversation, images, backtrace, model, stronger_model, models, options };
        let Some(journal) = signals.or(self.engine.start(order)).await? else { return Ok(Exit::Interrupted) };
        journal.move_to(pool)?;
        self.talk.borrow_mut().iter_mut().for_each(|runs| runs.push(journal.id.clone()));
        if let Some(comments) = issue.and_then(|it| it.comments) {
            journal.obey(protocol::Command::Attach { attachments: vec![comments] })?;
        }
        match signals.or(self.attachments(&words)).await? {
            Some(attached) => attached.into_iter().try_for_each(|command| journal.obey(command))?,
            None => return Ok(Exit::Interrupted),
        }
        self.drive(journal, &first, &crew, signals).await
    }

    pub(super) async fn resume(&self, signals: &mut Signals) -> Result<Exit, Problem> {
        let journal = self.engine.take(&self.chosen_run()?)?;
        let (model, events) = self.terms(&journal).await?;
        let crew = self.crew(&model)?;
        let (earlier, options) = super::pool::terms_of(&journal);
        let is_over = journal.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
        let pool = if is_over { Some(earlier) } else { signals.or(Box::pin(self.pool(earlier, &options))).await? };
        let Some(pool) = pool else { return Ok(Exit::Interrupted) };
        if pool.is_none() {
            crew.chats.get(&without_secrets(&model))?;
        }
        self.accept(&journal)?;
        journal.move_to(pool)?;
        journal.resume(events)?;
        self.drive(journal, &model, &crew, signals).await
    }

    /// What a run is judged by is fixed before a model runs.
    pub(super) fn refuse_new_terms(&self, fixed: &Options) -> Result<(), Problem> {
        let differs = |given: &Vec<String>, fixed| !given.is_empty() && given != fixed;
        let flags = self.flags.yielding_to(fixed);
        let given = flags.options();
        let changed = [
            ("--quick", given.quick && !fixed.quick),
            ("--mutate", given.mutate && !fixed.mutate),
            ("--no-lint", given.no_lint && !fixed.no_lint),
            ("--no-hooks", given.no_hooks && !fixed.no_hooks),
            ("--min-coverage", given.min_coverage.is_some() && given.min_coverage != fixed.min_coverage),
            ("--max-depth", given.max_depth.is_some_and(|it| it != fixed.deepest())),
            ("--pr-per-step", given.pr_per_step && !fixed.pr_per_step),
            ("--check", differs(&self.flags.checks, &fixed.checks)),
            ("--accept-tests", differs(&self.flags.accept_tests, &fixed.accept_tests)),
            ("--sandbox-image", given.sandbox_image.is_some() && given.sandbox_image != fixed.sandbox_image),
            ("--sandbox", flags.sandbox().is_some_and(|kind| kind != fixed.sandbox)),
        ];
        changed.iter().find(|(_, is_changed)| *is_changed).map_or(Ok(()), |(flag, _)| {
            Err(Problem::usage(format!("{flag} cannot change in the middle of a run"))
                .with_remedy("Resume without it, or start a new run with it."))
        })
    }
}
