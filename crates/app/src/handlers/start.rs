//! Starts a run: `fix`, `add`, `run` and `plan`.

use std::path::{Path, PathBuf};

use engine::Order;
use protocol::{Command, FreeRequest, Goal, Intent, ModelChoice, Options, Plan, Problem, RequestKind};
use publish::IssueGoal;

use super::{Context, attach, drive, pulls, workers};
use crate::config::{Config, without_secrets};
use crate::exit::Exit;
use crate::interrupt::Abort;
use crate::request::NewRun;
use crate::selection::Selection;
use crate::update::Report;
use crate::{conversations, core_file, files};

/// What the run is to do, as opposed to the terms on which it does that.
struct Task {
    goal: Goal,
    plan: Option<Plan>,
    free_request: Option<FreeRequest>,
    issue: Option<IssueGoal>,
}

impl Task {
    fn new(intent: Intent, text: &str) -> Result<Self, Problem> {
        let text = text.trim().to_owned();
        let goal = match (intent, text.to_lowercase().as_str()) {
            (_, "") => return Err(Problem::usage("the request is empty").with_remedy("Say what to fix or add.")),
            (Intent::Fix, "tests" | "the tests" | "failing tests" | "the failing tests") => {
                Goal { intent: Intent::FixTests, text: "Make the failing tests pass.".into() }
            }
            _ => Goal { intent, text },
        };
        Ok(Self { goal, plan: None, free_request: None, issue: None })
    }

    fn free(text: &str, request: FreeRequest) -> Result<Self, Problem> {
        Ok(Self { free_request: Some(request), ..Self::new(Intent::Change, text)? })
    }

    fn plan_only(text: &str, out: Option<PathBuf>) -> Result<Self, Problem> {
        let out = out.map(std::path::absolute).transpose().map_err(Problem::usage)?;
        if let Some(path) = out.as_ref().filter(|path| path.is_dir() || !path.parent().is_some_and(Path::is_dir)) {
            let problem = Problem::usage(format!("the plan could not be saved as {}", path.display()));
            return Err(problem.with_remedy("Give --out a file in a folder that exists. Nothing was started."));
        }
        Self::free(text, FreeRequest { kind: Some(RequestKind::Goal), plan_only: true, out })
    }

    fn from_plan(plan: Plan) -> Self {
        let goal = Goal { intent: Intent::Change, text: plan.goal.clone() };
        Self { goal, plan: Some(plan), free_request: None, issue: None }
    }
}

pub(crate) async fn start(cx: Context<'_>, selection: &Selection, new_run: NewRun) -> Result<Exit, Abort> {
    let task = match new_run {
        NewRun::Fix { text, issue } => with_issue(cx, Intent::Fix, &text, issue.as_deref()).await?,
        NewRun::Add { text, issue } => with_issue(cx, Intent::Feature, &text, issue.as_deref()).await?,
        NewRun::Run { text } | NewRun::Message { text } => Task::free(&text, FreeRequest::default())?,
        NewRun::Plan { text, out } => Task::plan_only(&text, out)?,
        NewRun::FromPlan(plan) if plan.steps.is_empty() => {
            cx.frontend.report(Report::NothingToDo);
            return Ok(Exit::Done);
        }
        NewRun::FromPlan(plan) => Task::from_plan(*plan),
    };
    Box::pin(begin(cx, selection, task)).await
}

/// Starts a run that only answers the question.
pub(crate) async fn question(cx: Context<'_>, selection: &Selection, text: &str) -> Result<Exit, Abort> {
    let task = Task::free(text, FreeRequest { kind: Some(RequestKind::Question), ..FreeRequest::default() })?;
    Box::pin(begin(cx, selection, task)).await
}

async fn with_issue(cx: Context<'_>, intent: Intent, text: &str, issue: Option<&str>) -> Result<Task, Abort> {
    let Some(issue) = issue else { return Ok(Task::new(intent, text)?) };
    let issue = cx.interrupt.guard(Box::pin(cx.engine.read_issue(issue))).await?;
    if !issue.is_open {
        cx.frontend.note(format!("{} is closed already", issue.url));
    }
    let task = Task::new(intent, &format!("{}\n\n{text}", issue.goal))?;
    Ok(Task { issue: Some(issue), ..task })
}

async fn begin(cx: Context<'_>, selection: &Selection, task: Task) -> Result<Exit, Abort> {
    let Task { goal, plan, free_request, issue } = task;
    let invocation = &cx.config.invocation;
    pulls::warn_if_unpublishable(cx).await?;
    let images = files::read_images(&invocation.images)?;

    let chooser = cx.config.models();
    let first = chooser.choose(None).await?;
    let model = without_secrets(&first);
    let stronger_model = chooser.stronger(&first).await?;
    let models = chooser.by_role(&first).await?;
    let all_models: Vec<&ModelChoice> = [&model].into_iter().chain(&stronger_model).chain(models.values()).collect();
    let services = cx.agent_services(&first)?;
    let pool = workers::choose(cx, None, cx.options()).await?;
    // A missing key shows now, and not in the middle of the night. Workers have their own keys.
    if pool.is_none() {
        for model in &all_models {
            services.chats.get(model)?;
        }
    }

    let options = Options { issue: issue.as_ref().map(|issue| issue.url.clone()), ..options(cx.config, all_models) };
    let conversation = selection.conversation().map(|runs| conversations::summarise(cx.engine, &runs)).transpose()?;
    // In a bug report, an address is often no link to read. An issue's author may name no file of the user's.
    let may_name_sources = issue.is_none() && (free_request.is_some() || conversation.is_some());
    let words = if may_name_sources { goal.text.clone() } else { String::new() };
    let backtrace = match &invocation.core_file {
        Some(file) => Some(cx.interrupt.guard(core_file::backtrace(file, &cx.config.platform.env)).await?),
        None => None,
    };
    let order = Order {
        goal,
        plan,
        request: free_request,
        conversation,
        images,
        backtrace,
        model,
        stronger_model,
        models,
        options,
    };

    let driver = cx.interrupt.guard(engine::Driver::start(cx.engine, order)).await?;
    driver.move_to(pool)?;
    selection.add(driver.id());
    if let Some(comments) = issue.and_then(|issue| issue.comments) {
        driver.obey(Command::Attach { attachments: vec![comments] })?;
    }
    attach::to_run(cx, &driver, &words).await?;
    Box::pin(drive::drive(cx, driver, &first, &services)).await
}

/// A new run's options: those of the invocation, and where that has none, those of the settings.
fn options(config: &Config, models: Vec<&ModelChoice>) -> Options {
    let Config { invocation, settings, .. } = config;
    let given = invocation.options.clone();
    Options {
        max_cost: config.models().cap(models),
        approve_plans: settings.approve_plans,
        jobs: given.jobs.or(settings.jobs.map(|jobs| jobs.get().into())),
        max_depth: given.max_depth.or(settings.max_depth),
        max_agents: given.max_agents.or(settings.max_agents),
        chosen_by_flag: Some(invocation.by_flag.clone()),
        ..given
    }
}
