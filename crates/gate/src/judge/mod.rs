//! The gate: decides which runs a change needs, and gathers what they show into a judgement.

mod checks;
mod crossed;
mod evidence;
mod format;
mod health;
mod obligations;
mod own;
mod parts;
mod supply;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use protocol::text::clip;
use protocol::{Failure, FailureKind, Judgement, Oid, Survey};
use sandbox::Command;
use workspace::install::Need;
use workspace::{Fault, Hook, ProjectEnv, Tree, Workbench};

use self::evidence::Pending;
pub use self::format::Formatted;
use crate::check::Check;
use crate::edits::Edits;
use crate::error::Result;
use crate::lint::{self, Linter};
use crate::proof::Evidence;
use crate::reach::Changes;
use crate::results::{Outcome, Results};
use crate::sides::{Known, Sides};
use crate::terms::GatePolicy;
use crate::trials::Trials;
use crate::{compare, crash, fit, inputs, notice, related, waiver};

/// Up to this, running all of a suite once more is not worth avoiding.
pub(crate) const FAST_SUITE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    Full,
    /// For choosing among candidates: the tests alone, with no reruns.
    TestsOnly,
}

pub struct Gate {
    site: Arc<ProjectEnv>,
    terms: GatePolicy,
    checks: Vec<Check>,
    /// How many layers of packages the base had when the checks were found.
    layers_seen: usize,
    trials: Trials,
    /// The runs that the last judgement rests on.
    runs: Vec<(Check, Vec<Arc<Results>>)>,
    is_base_supplied: bool,
    /// What the base lacks, and why it could not be installed.
    failed_installs: Vec<(Need, Fault)>,
    /// The hook's last run, if it passed and rewrote nothing. It need not run again to judge the same tree.
    passed_hook: Option<lint::Rewrite>,
    on_step: Box<dyn Fn(&str) + Send + Sync>,
}

/// A candidate, and how it differs from the base.
pub(crate) struct Change {
    pub tree: Tree,
    pub edits: Edits,
    thoroughness: Thoroughness,
}

impl Gate {
    /// The gate keeps its own files in `folder`, where no builder can reach them.
    pub fn open(site: &Arc<ProjectEnv>, folder: &Path, terms: GatePolicy) -> Result<Self> {
        let trials = Trials::new(site, Workbench::open(site, folder)?)?;
        let layers_seen = site.layers().len();
        let checks = checks::of_base(site, &terms);
        Ok(Self {
            site: Arc::clone(site),
            terms,
            checks,
            layers_seen,
            trials,
            runs: Vec::new(),
            is_base_supplied: false,
            failed_installs: Vec::new(),
            passed_hook: None,
            on_step: Box::new(|_| ()),
        })
    }

    /// Does now what the first run on the base would have to.
    pub fn check_out_base(&mut self) -> Result<()> {
        self.trials.bench.check_out(&self.trials.base)?;
        Ok(self.trials.bench.lend_git()?)
    }

    /// `listener` hears of each step of a judgement as it begins.
    pub fn on_step(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.on_step = Box::new(listener);
    }

    /// Of the checks that have run since this was last asked.
    pub fn take_timings(&mut self) -> Vec<crate::Timing> {
        std::mem::take(&mut self.trials.timings)
    }

    /// Runs the checks on the base.
    pub async fn survey(&mut self) -> Result<Survey> {
        self.prepare_base().await?;
        self.refresh_checks();
        let survey = self.survey_base().await;
        self.with_early_offer(survey).await
    }

    /// Lets other gates on this base do without running it again.
    pub fn share_survey(&self) {
        self.checks.iter().for_each(|check| self.trials.store(&self.trials.base, check));
    }

    async fn survey_base(&mut self) -> Result<Survey> {
        let mut survey = Survey::default();
        if self.checks.is_empty() {
            // No command would show, before a model is paid, that the sandbox does not work.
            self.site.backend.probe()?;
        }
        for (check, results) in self.working_checks().await? {
            let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
            if red.is_empty() && (results.incomplete.is_some() || results.fails_beside_tests()) {
                let why = results.incomplete.as_deref().unwrap_or("it failed");
                survey.output += &format!("--- {}: {why}\n{}\n", check.command, clip(&results.output, 6000));
                survey.failing.push(check.command.clone());
            } else if !red.is_empty() {
                let telling: Vec<String> =
                    red.iter().filter(|id| red.len() <= 3 || self.terms.may_concern(id)).cloned().collect();
                if !telling.is_empty() {
                    survey.output.push_str(&(compare::excerpt(&results, &telling) + "\n"));
                }
                survey.failing.extend(red);
            }
            if let Some(backtrace) = crash::backtrace(&mut self.trials, None, &check, &results).await? {
                survey.output += &format!("gdb's backtrace:\n{backtrace}\n");
            }
            survey.passed += results.count(Outcome::Passed);
            survey.commands.push(check.command);
        }
        self.survey_linters(&mut survey)?;
        Ok(survey)
    }

    /// `candidate` is a commit or a tree.
    pub async fn judge(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judgement> {
        self.prepare_base().await?;
        self.refresh_checks();
        let judgement = Box::pin(self.judge_change(candidate, thoroughness)).await;
        self.with_offer(judgement).await
    }

    async fn judge_change(&mut self, candidate: &Oid, thoroughness: Thoroughness) -> Result<Judgement> {
        let site = Arc::clone(&self.site);
        let tree = Tree::open(&site.repo, &site.repo.tree_of(candidate)?)?;
        let change = Change { edits: Edits::between(&site.repo, &site.base, &tree)?, tree, thoroughness };
        let mut judgement = Judgement::default();
        self.runs.clear();
        if change.edits.0.is_empty() && self.terms.goal.is_some() {
            judgement.failures.push(Failure::new(FailureKind::NoChange, "", ""));
            return Ok(judgement);
        }
        let leaks =
            site.leaks_in(change.edits.0.iter().map(|(path, edit)| (path.as_str(), edit.after.text.as_deref())))?;
        judgement.failures.extend(leaks.iter().map(|leak| Failure::new(FailureKind::Secret, "", leak.to_string())));
        if !leaks.is_empty() || !self.supply(&change, &mut judgement).await? {
            return Ok(judgement);
        }
        let changes = Changes::of(&change.edits);
        let mut checks = self.checks_of(&change, &mut judgement).await?;
        let gaps = self.add_extra_checks(&mut checks, &change, &changes, &mut judgement).await?;
        for check in &checks {
            self.judge_own_run(check, &change, &mut judgement).await?;
        }
        self.judge_settings(&change, &mut judgement);
        if judgement.failures.is_empty() && self.runs.len() == checks.len() {
            self.judge_obligations(&mut judgement);
        }
        // Where a check cannot run on the candidate, nothing can be crossed with it.
        if judgement.failures.is_empty() && self.runs.len() == checks.len() {
            let mut claims = Vec::new();
            for check in &checks {
                claims.push(self.judge_crossed_runs(check, &change, &mut judgement).await?);
            }
            if thoroughness == Thoroughness::Full {
                let linters = self.linters(&change);
                self.run_linters(&linters, &change, &mut judgement).await?;
                if judgement.failures.is_empty() {
                    Box::pin(self.weigh_evidence(&change, &changes, Pending { claims, gaps }, &mut judgement)).await?;
                    for linter in &linters {
                        linter.place_declarations(&mut self.trials, &change, &mut judgement.files).await?;
                    }
                }
                self.measure(&checks, &change, &mut judgement).await?;
            } else {
                judgement.witnesses.extend(claims.into_iter().flat_map(|claim| claim.witnesses));
            }
        }
        judgement.excused.sort();
        judgement.excused.dedup();
        inputs::judge(&site, &change, &mut judgement);
        judgement.fit = Some(fit::of(&site.base, &change, &judgement));
        judgement.alarms = compare::group(judgement.alarms, &change.edits);
        self.judge_commitments(&checks, &change, &mut judgement).await?;
        judgement.alarms = waiver::apply(judgement.alarms, &self.terms, &change);
        judgement.alarms = judgement.alarms.into_iter().map(protocol::Alarm::narrowed).collect();
        judgement.notes.extend_from_slice(self.trials.bench.notes());
        judgement.notes.extend_from_slice(&site.pin_notes);
        judgement.notes.extend(self.trials.notes_on_builds());
        Ok(judgement)
    }

    /// The results by test behind the last judgement, and the tools that gave them.
    pub async fn evidence(&mut self) -> Result<Vec<Evidence>> {
        let mut evidence = Vec::new();
        for (check, runs) in &self.runs {
            let script = format!("({}) 2>/dev/null", check.runner.versions(&check.command));
            let tools = self.trials.bench.run(Command::new(script)).await?.text;
            evidence.push(Evidence::new(&check.command, &tools, runs));
        }
        Ok(evidence)
    }

    /// Ends the processes of the last run.
    pub async fn rest(&mut self) {
        self.trials.bench.close().await;
    }

    /// Runs the project's linters and the user's hook on a candidate whose tests are green.
    async fn run_linters(&mut self, linters: &[Linter], change: &Change, judgement: &mut Judgement) -> Result<()> {
        for linter in linters {
            (self.on_step)(&format!("running {}", linter.name));
            linter.judge(&mut self.trials, change, judgement).await?;
        }
        if let Some(hook) = self.hook()? {
            let known = self.passed_hook.take().filter(|run| run.tree == change.tree.id);
            crate::hook::judge(&hook, &mut self.trials, change, known, judgement).await?;
        }
        Ok(())
    }

    fn linters(&self, change: &Change) -> Vec<Linter> {
        if !self.runs_linters() {
            return Vec::new();
        }
        let touched: Vec<&str> = change.edits.0.keys().map(String::as_str).collect();
        lint::configured(&self.site, &touched, &kept_paths(&change.edits))
    }

    fn runs_linters(&self) -> bool {
        !self.terms.options.no_lint && self.site.settings.lint != Some(false)
    }

    fn hook(&self) -> Result<Option<Hook>> {
        match &self.site.premises.hook {
            _ if self.terms.options.no_hooks => Ok(None),
            Some(hook) => Ok(Some(hook.clone())),
            None => Ok(Hook::find(&self.site.repo)?),
        }
    }

    /// Measures coverage and undoes hunks, where that is wanted.
    async fn measure(&mut self, checks: &[Check], change: &Change, judgement: &mut Judgement) -> Result<()> {
        let site = Arc::clone(&self.site);
        let options = self.terms.options.clone();
        let minimum = options.min_coverage.or(site.settings.min_coverage);
        let is_cheap = self.runs.iter().map(|(_, runs)| runs[1].elapsed).sum::<Duration>() <= FAST_SUITE;
        let wants_coverage = minimum.is_some() || options.coverage.unwrap_or(is_cheap && self.terms.goal.is_none());
        if (wants_coverage || options.mutate) && judgement.failures.is_empty() && judgement.unverified.is_none() {
            let sides = Sides::of(&change.edits, [&site.base, &change.tree], &Known::default());
            let code = notice::changed_code(&change.edits, &sides);
            if wants_coverage && !code.is_empty() {
                (self.on_step)("measuring the coverage of the changed lines");
                let is_asked = options.coverage.is_some();
                notice::cover(&mut self.trials, checks, change, &code, (minimum, is_asked), judgement).await?;
            }
            if options.mutate {
                (self.on_step)("undoing each changed hunk in turn");
                let related = related::test_files(&mut self.trials.bench, change).await?.unwrap_or_default();
                notice::mutate(&mut self.trials, checks, change, &code, &related, judgement).await?;
            }
        }
        Ok(())
    }
}

/// The changed files that are not deleted.
fn kept_paths(edits: &Edits) -> Vec<&str> {
    edits.0.iter().filter(|(_, edit)| edit.after.text.is_some()).map(|(path, _)| path.as_str()).collect()
}
