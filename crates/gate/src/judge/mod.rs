//! Decides which runs a change needs, and gathers what they show into a judgement.
//!
//! [`Gate`] holds the state, and `stages` has the order of the stages. Each stage is in a module of its own.

mod components;
mod cores;
mod earlier_steps;
mod evidence;
mod installs;
mod lazy_base;
mod linting;
mod mixed_plan;
mod mixed_runs;
mod narrowing;
mod overlap;
mod own_run;
mod prose;
mod runs;
mod selection;
mod settings;
mod stages;
mod survey;
mod waivers;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use protocol::{Failure, FailureKind, GateProgress, Judgement, Oid, Survey};
use sandbox::Command;
use workspace::ProjectEnv;

use self::cores::CoreShare;
use self::installs::Installs;
pub use self::linting::Formatted;
use self::linting::Linting;
use self::runs::CheckRuns;
use self::selection::Selection;
use self::stages::{Judged, Stages};
use crate::change::differences::Differences;
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::error::Result;
use crate::execution::{CheckExecutor, Timing};
use crate::policy::GatePolicy;
use crate::proof::Evidence;
use crate::results::Outcome;
use crate::runner::Repeat;

/// Judges changes to one base.
pub struct Gate {
    policy: GatePolicy,
    /// The executor is large, and every future that holds a gate would hold it too.
    executor: Box<CheckExecutor>,
    /// The base's checks.
    checks: Vec<Check>,
    /// How many layers of packages the base had when the checks were found.
    layers_seen: usize,
    installs: Installs,
    linting: Linting,
    /// The runs that the last judgement rests on.
    runs: Vec<CheckRuns>,
    /// What each check's tools say of their versions, by its command.
    tool_versions: HashMap<String, String>,
    preview: Option<Box<Preview>>,
}

/// A tree that was formatted and judged before it was handed in.
struct Preview {
    unformatted: Oid,
    formatted: Formatted,
    judged: Judged,
}

impl Gate {
    /// The gate keeps its own files in `folder`, where no builder can reach them.
    pub fn open(project_env: &Arc<ProjectEnv>, folder: &Path, policy: GatePolicy) -> Result<Self> {
        let mut executor = Box::new(CheckExecutor::new(project_env, folder)?);
        executor.uses_cache = policy.recall;
        executor.uses_carried = policy.may_select;
        let layers_seen = project_env.layers().len();
        Ok(Self {
            checks: selection::of_base(project_env, &policy),
            linting: Linting::new(project_env, &policy.options),
            policy,
            executor,
            layers_seen,
            installs: Installs::default(),
            runs: Vec::new(),
            tool_versions: HashMap::new(),
            preview: None,
        })
    }

    /// Does now what the first run on the base would have to. This blocks the thread.
    pub fn check_out_base(&mut self) -> Result<()> {
        let base = self.executor.base.clone();
        for bench in self.executor.benches.opened().take(1) {
            bench.check_out(&base)?;
            bench.add_scratch_git()?;
        }
        Ok(())
    }

    /// `listener` hears each second how far the gate has come, and once more when it has finished.
    pub fn on_progress(&mut self, listener: impl Fn(GateProgress) + Send + Sync + 'static) {
        self.executor.progress.listener = Some(Arc::new(listener));
    }

    /// Takes the timings of the checks that have run since this was last asked.
    pub fn take_timings(&mut self) -> Vec<Timing> {
        self.executor.launcher.take_timings()
    }

    /// Installs what the checkout lacks, if a person has allowed that. Only the first call does anything.
    pub async fn prepare_base(&mut self) -> Result<()> {
        // What is installed for a change is on the first workbench alone.
        self.executor.benches.set_width(1);
        self.installs.prepare_base(&self.executor).await
    }

    /// Runs the checks on the base.
    pub async fn survey(&mut self) -> Result<Survey> {
        let _ticker = self.executor.progress.start_ticker();
        self.prepare_base().await?;
        self.refresh_checks();
        let survey = self.survey_base().await;
        self.installs.with_early_install_offer(&self.executor, &self.checks, survey).await
    }

    /// Gives the survey, unless one of the project's suites did not run.
    pub async fn survey_strictly(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        let error = survey::any_suite_not_run(&self.executor, &self.checks).await?;
        self.with_install_offer(error.map_or(Ok(survey), Err)).await
    }

    /// Gives the survey, unless every suite lacks something that no change to the code could give it.
    pub async fn survey_for_builder(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        let error = survey::all_suites_blocked(&self.executor, &self.checks).await?;
        self.with_install_offer(error.map_or(Ok(survey), Err)).await
    }

    /// Lets other gates on this base do without running it again.
    pub fn share_survey(&self) {
        self.checks.iter().for_each(|check| self.executor.store(&self.executor.base, check));
    }

    /// Gives the tree with what the base's formatters and hooks make of its changed files. No other file is touched,
    /// and a tool that cannot run changes nothing.
    pub async fn format(&mut self, tree: &Oid) -> Result<Formatted> {
        if let Some(preview) = self.preview.as_ref().filter(|preview| preview.unformatted == *tree) {
            return Ok(preview.formatted.clone());
        }
        let _ticker = self.executor.progress.start_ticker();
        let change = Change::read(&self.executor.project_env, tree, Thoroughness::Full).await?;
        let plan = self.linting.plan_format(change)?;
        if !plan.is_empty() {
            self.prepare_base().await?;
        }
        self.linting.format(&self.executor, plan).await
    }

    /// Formats and judges a tree as will be done when it is handed in, which then costs nothing more.
    pub async fn preview(&mut self, tree: &Oid) -> Result<Judgement> {
        let formatted = self.format(tree).await?;
        let judgement = self.judge(&formatted.tree, Thoroughness::Full).await?;
        self.read_tool_versions().await?;
        let judged = Judged { judgement: judgement.clone(), runs: self.runs.clone() };
        self.preview = Some(Box::new(Preview { unformatted: tree.clone(), formatted, judged }));
        Ok(judgement)
    }

    /// `candidate` is a commit or a tree.
    pub async fn judge(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judgement> {
        let _ticker = self.executor.progress.start_ticker();
        self.prepare_base().await?;
        self.refresh_checks();
        self.runs.clear();
        let judged = match self.previewed(candidate)? {
            Some(judged) => Ok(judged),
            None => Box::pin(self.judge_change(candidate, thoroughness)).await,
        };
        let Judged { judgement, runs } = self.with_install_offer(judged).await?;
        self.runs = runs;
        Ok(judgement)
    }

    /// Finds by bisection the first of those commits on which the failure's first test fails. It fails on the last.
    pub async fn first_to_fail(&mut self, failure: &Failure, commits: &[&Oid]) -> Result<Option<usize>> {
        let _ticker = self.executor.progress.start_ticker();
        let runs = self.runs.iter().find(|runs| runs.check.command == failure.command);
        let (Some(CheckRuns { check, .. }), Some(test)) = (runs, failure.tests.first()) else { return Ok(None) };
        let mut first_failing = None;
        let mut untried = 0..commits.len();
        while !untried.is_empty() {
            let middle = untried.start.midpoint(untried.end);
            let tree = self.executor.project_env.repo.tree_of(commits[middle])?;
            self.executor.name_tree(&tree, "on an earlier step");
            let results = self.executor.part(&tree, check, std::slice::from_ref(test), Repeat::Never).await?;
            if results.outcome(test).is_some_and(Outcome::is_red) {
                first_failing = Some(middle);
                untried.end = middle;
            } else {
                untried.start = middle + 1;
            }
        }
        Ok(first_failing)
    }

    /// Gives the results by test behind the last judgement, and the tools that gave them.
    pub async fn evidence(&mut self) -> Result<Vec<Evidence>> {
        self.read_tool_versions().await?;
        let evidence = |runs: &CheckRuns| {
            let command = &runs.check.command;
            Evidence::new(command, self.tool_versions.get(command).map_or("", String::as_str), &runs.all())
        };
        Ok(self.runs.iter().map(evidence).collect())
    }

    /// Ends the processes of the last runs.
    pub async fn rest(&mut self) {
        self.executor.benches.close().await;
    }

    fn previewed(&self, candidate: &Oid) -> Result<Option<Judged>> {
        let Some(preview) = &self.preview else { return Ok(None) };
        let is_same = self.executor.project_env.repo.tree_of(candidate)? == preview.formatted.tree;
        Ok(is_same.then(|| preview.judged.clone()))
    }

    async fn read_tool_versions(&mut self) -> Result<()> {
        for CheckRuns { check, .. } in &self.runs {
            if !self.tool_versions.contains_key(&check.command) {
                let script = format!("({}) 2>/dev/null", check.runner.versions(&check.command));
                let output = self.executor.benches.any().await?.run(Command::new(script)).await?;
                self.tool_versions.insert(check.command.clone(), output.text);
            }
        }
        Ok(())
    }

    /// Finds the checks again if packages were installed since, for those may bring environments with them.
    fn refresh_checks(&mut self) {
        let layers = self.executor.project_env.layers().len();
        if std::mem::replace(&mut self.layers_seen, layers) != layers {
            self.checks = selection::of_base(&self.executor.project_env, &self.policy);
            self.preview = None;
        }
    }

    async fn with_install_offer<T>(&mut self, result: Result<T>) -> Result<T> {
        self.installs.with_install_offer(&self.executor, &self.checks, result).await
    }

    async fn survey_base(&mut self) -> Result<Survey> {
        if self.checks.is_empty() {
            // No command would show, before a model is paid, that the sandbox does not work.
            self.executor.project_env.backend.probe()?;
        }
        let mut selection = Selection { executor: &self.executor, policy: &self.policy, checks: &mut self.checks };
        let working = selection.working_checks().await?;
        let mut survey = survey::summarise(&self.executor, &self.policy, working).await?;
        self.linting.survey(&mut survey)?;
        Ok(survey)
    }

    async fn judge_change(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judged> {
        let project_env = Arc::clone(&self.executor.project_env);
        let change = Change::read(&project_env, candidate, thoroughness).await?;
        self.executor.name_tree(&change.tree.id, "on the change");
        self.preview = None;
        self.tool_versions.clear();
        let mut judgement = Judgement::default();
        if change.edits.0.is_empty() && self.policy.goal.is_some() {
            judgement.failures.push(Failure::new(FailureKind::NoChange, "", ""));
            return Ok(Judged { judgement, runs: Vec::new() });
        }
        let leaks = project_env
            .leaks_in(change.edits.0.iter().map(|(path, edit)| (path.as_str(), edit.after.text.as_deref())))?;
        judgement.failures.extend(leaks.iter().map(|leak| Failure::new(FailureKind::Secret, "", leak.to_string())));
        if !leaks.is_empty()
            || !self.installs.install_for(&self.executor, &self.policy, &change, &mut judgement).await?
        {
            return Ok(Judged { judgement, runs: Vec::new() });
        }

        let cores = CoreShare::take();
        let benches = &mut self.executor.benches;
        if !benches.opened().any(|bench| bench.has_own_layers()) {
            benches.set_width(cores.width(&project_env, &self.checks));
        }
        let changes = Differences::of(&change.edits);
        let stages = Stages {
            executor: &self.executor,
            policy: &self.policy,
            linting: &self.linting,
            change: &change,
            changes: &changes,
        };
        let judged = stages.judge(&mut self.checks, judgement).await;
        self.executor.forget_trees();
        let mut judged = judged?;
        let sandbox_notes =
            self.executor.benches.opened().map(|bench| bench.notes().to_vec()).find(|notes| !notes.is_empty());
        let notes = &mut judged.judgement.notes;
        notes.extend(sandbox_notes.into_iter().flatten());
        notes.extend_from_slice(&project_env.pin_notes);
        notes.extend(self.executor.builds.notes());
        Ok(judged)
    }
}
