//! Decides which runs a change needs, and gathers what they show into a judgement.
//!
//! [`Gate`] holds the state and the order of the stages. Each stage is in a module of its own.

mod components;
mod earlier_steps;
mod evidence;
mod installs;
mod linting;
mod mixed_runs;
mod own_run;
mod runs;
mod selection;
mod settings;
mod survey;
mod waivers;

use std::path::Path;
use std::sync::Arc;

use protocol::{Failure, FailureKind, Judgement, Oid, Survey};
use sandbox::Command;
use workspace::{ProjectEnv, Workbench};

use self::earlier_steps::EarlierSteps;
use self::evidence::Pending;
use self::installs::Installs;
pub use self::linting::Formatted;
use self::linting::Linting;
use self::mixed_runs::MixedRuns;
use self::own_run::OwnRun;
use self::runs::CheckRuns;
use self::selection::Selection;
use crate::change::differences::Differences;
use crate::change::{Change, Thoroughness, fit};
use crate::check::Check;
use crate::error::Result;
use crate::evidence::reach::ReachGap;
use crate::execution::{CheckExecutor, Timing};
use crate::policy::GatePolicy;
use crate::proof::Evidence;
use crate::{compare, tampering};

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
}

impl Gate {
    /// The gate keeps its own files in `folder`, where no builder can reach them.
    pub fn open(project_env: &Arc<ProjectEnv>, folder: &Path, policy: GatePolicy) -> Result<Self> {
        let mut executor = Box::new(CheckExecutor::new(project_env, Workbench::open(project_env, folder)?)?);
        executor.uses_cache = policy.recall;
        let layers_seen = project_env.layers().len();
        let checks = selection::of_base(project_env, &policy);
        let linting = Linting::new(project_env, &policy.options);
        Ok(Self { policy, executor, checks, layers_seen, installs: Installs::default(), linting, runs: Vec::new() })
    }

    /// Does now what the first run on the base would have to. This blocks the thread.
    pub fn check_out_base(&mut self) -> Result<()> {
        self.executor.bench.check_out(&self.executor.base)?;
        Ok(self.executor.bench.add_scratch_git()?)
    }

    /// `listener` hears of each step of a judgement as it begins.
    pub fn on_step(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.executor.on_step = Box::new(listener);
    }

    /// Takes the timings of the checks that have run since this was last asked.
    pub fn take_timings(&mut self) -> Vec<Timing> {
        std::mem::take(&mut self.executor.timings)
    }

    /// Installs what the checkout lacks, if a person has allowed that. Only the first call does anything.
    pub async fn prepare_base(&mut self) -> Result<()> {
        self.installs.prepare_base(&mut self.executor).await
    }

    /// Runs the checks on the base.
    pub async fn survey(&mut self) -> Result<Survey> {
        self.prepare_base().await?;
        self.refresh_checks();
        let survey = self.survey_base().await;
        self.installs.with_early_install_offer(&mut self.executor, &self.checks, survey).await
    }

    /// Gives the survey, unless one of the project's suites did not run.
    pub async fn survey_strictly(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        let error = survey::any_suite_not_run(&mut self.executor, &self.checks).await?;
        self.with_install_offer(error.map_or(Ok(survey), Err)).await
    }

    /// Gives the survey, unless every suite lacks something that no change to the code could give it.
    pub async fn survey_for_builder(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        let error = survey::all_suites_blocked(&mut self.executor, &self.checks).await?;
        self.with_install_offer(error.map_or(Ok(survey), Err)).await
    }

    /// Lets other gates on this base do without running it again.
    pub fn share_survey(&self) {
        self.checks.iter().for_each(|check| self.executor.store(&self.executor.base, check));
    }

    /// Gives the tree with what the base's formatters and hooks make of its changed files. No other file is touched,
    /// and a tool that cannot run changes nothing.
    pub async fn format(&mut self, tree: &Oid) -> Result<Formatted> {
        let change = Change::read(&self.executor.project_env, tree, Thoroughness::Full).await?;
        let plan = self.linting.plan_format(change)?;
        if !plan.is_empty() {
            self.prepare_base().await?;
        }
        self.linting.format(&mut self.executor, plan).await
    }

    /// `candidate` is a commit or a tree.
    pub async fn judge(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judgement> {
        self.prepare_base().await?;
        self.refresh_checks();
        let judgement = Box::pin(self.judge_change(candidate, thoroughness)).await;
        self.with_install_offer(judgement).await
    }

    /// Gives the results by test behind the last judgement, and the tools that gave them.
    pub async fn evidence(&mut self) -> Result<Vec<Evidence>> {
        let mut evidence = Vec::new();
        for runs in &self.runs {
            let check = &runs.check;
            let script = format!("({}) 2>/dev/null", check.runner.versions(&check.command));
            let tools = self.executor.bench.run(Command::new(script)).await?.text;
            evidence.push(Evidence::new(&check.command, &tools, &runs.all()));
        }
        Ok(evidence)
    }

    /// Ends the processes of the last run.
    pub async fn rest(&mut self) {
        self.executor.bench.close().await;
    }

    /// Finds the checks again if packages were installed since, for those may bring environments with them.
    fn refresh_checks(&mut self) {
        let layers = self.executor.project_env.layers().len();
        if std::mem::replace(&mut self.layers_seen, layers) != layers {
            self.checks = selection::of_base(&self.executor.project_env, &self.policy);
        }
    }

    fn selection(&mut self) -> Selection<'_> {
        Selection { executor: &mut self.executor, policy: &self.policy, checks: &mut self.checks }
    }

    async fn with_install_offer<T>(&mut self, result: Result<T>) -> Result<T> {
        self.installs.with_install_offer(&mut self.executor, &self.checks, result).await
    }

    async fn survey_base(&mut self) -> Result<Survey> {
        if self.checks.is_empty() {
            // No command would show, before a model is paid, that the sandbox does not work.
            self.executor.project_env.backend.probe()?;
        }
        let working = self.selection().working_checks().await?;
        let mut survey = survey::summarise(&mut self.executor, &self.policy, working).await?;
        self.linting.survey(&mut survey)?;
        Ok(survey)
    }

    async fn judge_change(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judgement> {
        let project_env = Arc::clone(&self.executor.project_env);
        let change = Change::read(&project_env, candidate, thoroughness).await?;
        let mut judgement = Judgement::default();
        self.runs.clear();
        if change.edits.0.is_empty() && self.policy.goal.is_some() {
            judgement.failures.push(Failure::new(FailureKind::NoChange, "", ""));
            return Ok(judgement);
        }
        let leaks = project_env
            .leaks_in(change.edits.0.iter().map(|(path, edit)| (path.as_str(), edit.after.text.as_deref())))?;
        judgement.failures.extend(leaks.iter().map(|leak| Failure::new(FailureKind::Secret, "", leak.to_string())));
        if !leaks.is_empty()
            || !self.installs.install_for(&mut self.executor, &self.policy, &change, &mut judgement).await?
        {
            return Ok(judgement);
        }

        let changes = Differences::of(&change.edits);
        let mut checks = self.selection().checks_of(&change, &mut judgement).await?;
        let gaps = self.selection().add_extra_checks(&mut checks, &change, &changes, &mut judgement).await?;
        let mut own_run = OwnRun { executor: &mut self.executor, policy: &self.policy, checks: &self.checks };
        for check in &checks {
            self.runs.extend(own_run.judge(check, &change, &mut judgement).await?);
        }
        settings::judge(&project_env, &self.policy, &self.runs, &change, &mut judgement);
        // A check that could not run on the candidate leaves nothing to compare the further runs with.
        let have_all_run = self.runs.len() == checks.len();
        if judgement.failures.is_empty() && have_all_run {
            earlier_steps::require_earlier_proofs(&self.policy, &self.runs, &mut judgement);
        }
        if judgement.failures.is_empty() && have_all_run {
            self.judge_green_change(&checks, &change, &changes, gaps, &mut judgement).await?;
        }

        judgement.excused.sort();
        judgement.excused.dedup();
        tampering::judge(&project_env, &change, &mut judgement);
        judgement.fit = Some(fit::of(&project_env.base, &change));
        judgement.alarms = compare::group(judgement.alarms, &change.edits);
        let mut earlier_steps = EarlierSteps { executor: &mut self.executor, policy: &self.policy, runs: &self.runs };
        earlier_steps.judge(&checks, &change, &mut judgement).await?;
        judgement.alarms = waivers::apply(judgement.alarms, &self.policy);
        judgement.alarms = judgement.alarms.into_iter().map(protocol::Alarm::narrowed).collect();
        judgement.notes.extend_from_slice(self.executor.bench.notes());
        judgement.notes.extend_from_slice(&project_env.pin_notes);
        judgement.notes.extend(self.executor.notes_on_builds());
        Ok(judgement)
    }

    /// Makes the further runs for a change under which no check has failed.
    async fn judge_green_change(
        &mut self,
        checks: &[Check],
        change: &Change,
        changes: &Differences<'_>,
        gaps: Vec<ReachGap>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let Self { policy, executor, linting, runs, .. } = self;
        let mut all_candidates = Vec::new();
        for runs in runs.iter_mut() {
            all_candidates.push(MixedRuns { executor, policy }.judge(runs, change, judgement).await?);
        }
        if change.thoroughness == Thoroughness::TestsOnly {
            judgement.witnesses.extend(all_candidates.into_iter().flat_map(|candidates| candidates.witnesses));
            return Ok(());
        }
        let linters = linting.linters(change);
        linting.run(executor, &linters, change, judgement).await?;
        if judgement.failures.is_empty() {
            Box::pin(evidence::weigh(
                executor,
                policy,
                runs,
                change,
                changes,
                Pending { all_candidates, gaps },
                judgement,
            ))
            .await?;
            for linter in &linters {
                linter.place_declarations(executor, change, &mut judgement.files).await?;
            }
        }
        evidence::measure(executor, policy, runs, checks, change, judgement).await
    }
}
