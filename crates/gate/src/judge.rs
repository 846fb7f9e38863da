//! The gate: decides which runs a change needs, and gathers what they show into a judgement.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use index::Language;
use protocol::text::{clip, some_of, words};
use protocol::{Alarm, AlarmKind, Failure, FailureKind, Goal, Intent, Judgement, Oid, Survey, Verdict};

use crate::check::Check;
use crate::compare::{self, Own, Runs};
use crate::edits::Edits;
use crate::error::{GateError, Result};
use crate::hook::Hook;
use crate::results::{self, Outcome, Results};
use crate::sides::{Known, Sides};
use crate::tree::{Tree, file_name};
use crate::trials::Trials;
use crate::workbench::{Site, Workbench};
use crate::{environment, python, settings, waiver};

/// What a change is held to.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub goal: Option<Goal>,
    /// Commands that replace the discovered checks.
    pub checks: Vec<String>,
    /// Patterns of the tests that may change, and who said so.
    pub accept_tests: Vec<String>,
    pub person: String,
    pub run_hooks: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rigour {
    Full,
    /// For choosing among candidates: no reruns and no hook.
    Glance,
}

pub struct Gate {
    site: Arc<Site>,
    terms: Terms,
    /// The base's tree.
    base: Oid,
    checks: Vec<Check>,
    trials: Trials,
}

/// A candidate, and how it differs from the base.
struct Change {
    tree: Tree,
    edits: Edits,
    rigour: Rigour,
}

impl Terms {
    fn needs_all(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.intent == Intent::FixTests)
    }

    fn is_goal(&self, id: &str) -> bool {
        let names = |text: &str| {
            let is_about_its_file = text.contains(file_name(results::place(id))) && text.contains("fail");
            is_about_its_file || text.contains(id) || words(text).any(|word| word == results::name(id))
        };
        self.needs_all() || self.goal.as_ref().is_some_and(|goal| names(&goal.text))
    }
}

impl Gate {
    /// The gate keeps its own files in `folder`, where no builder can reach them.
    pub fn open(site: &Arc<Site>, folder: &Path, terms: Terms) -> Result<Self> {
        let trials = Trials::new(Workbench::open(site, folder)?, site.settings.timeout());
        let checks = Check::all(site, &site.base, &terms.checks);
        Ok(Self { site: Arc::clone(site), terms, base: site.repo.tree_of(&site.base.id)?, checks, trials })
    }

    /// Runs the checks on the base.
    pub async fn survey(&mut self) -> Result<Survey> {
        let mut survey = Survey::default();
        if self.checks.is_empty() {
            // No command would show, before a model is paid, that the sandbox does not work.
            self.site.backend.probe()?;
        }
        for check in self.checks.clone() {
            let results = self.on_base(&check).await?;
            let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
            if red.is_empty() && (results.incomplete.is_some() || results.fails_beside_tests()) {
                let why = results.incomplete.as_deref().unwrap_or("it failed");
                survey.output += &format!("--- {}: {why}\n{}\n", check.command, clip(&results.output, 6000));
                survey.failing.push(check.command.clone());
            } else if !red.is_empty() {
                survey.output += &(compare::excerpt(&results, &red) + "\n");
                survey.failing.extend(red);
            }
            survey.passed += results.count(Outcome::Passed);
            survey.commands.push(check.command);
        }
        Ok(survey)
    }

    /// `candidate` is a commit or a tree.
    pub async fn judge(&mut self, candidate: &Oid, rigour: Rigour) -> Result<Judgement> {
        let site = Arc::clone(&self.site);
        let tree = Tree::open(&site.repo, &site.repo.tree_of(candidate)?)?;
        let change = Change { edits: Edits::between(&site.repo, &site.base, &tree)?, tree, rigour };
        let mut judgement = Judgement::default();
        if change.edits.0.is_empty() && self.terms.goal.is_some() {
            let (kind, command, output) = (FailureKind::NoChange, String::new(), String::new());
            judgement.failures.push(Failure { kind, command, tests: Vec::new(), output });
            return Ok(judgement);
        }
        judgement.unverified = self.lacks_dependencies(&change).await?;
        if judgement.unverified.is_some() {
            return Ok(judgement);
        }
        let checks = self.checks_of(&change, &mut judgement).await?;
        for check in &checks {
            self.judge_own_run(check, &change, &mut judgement).await?;
        }
        if !judgement.failures.is_empty() {
            return Ok(judgement);
        }
        for check in &checks {
            self.judge_crossed_runs(check, &change, &mut judgement).await?;
        }
        if rigour == Rigour::Full {
            self.make_sure(&checks, &change, &mut judgement).await?;
        }
        judgement.alarms = waiver::apply(judgement.alarms, &self.terms.accept_tests, &self.terms.person);
        judgement.notes.extend_from_slice(self.trials.bench.notes());
        Ok(judgement)
    }

    /// Ends the processes of the last run.
    pub async fn rest(&mut self) {
        self.trials.bench.close().await;
    }

    async fn on_base(&mut self, check: &Check) -> Result<Arc<Results>> {
        let results = self.trials.results(&self.base, check).await?;
        environment::diagnose(&self.site, &mut self.trials.bench, check, &results, self.terms.needs_all()).await?;
        Ok(results)
    }

    async fn lacks_dependencies(&mut self, change: &Change) -> Result<Option<String>> {
        if !change.edits.0.keys().any(|path| python::is_manifest(path)) {
            return Ok(None);
        }
        let added = &python::requirements(&change.tree)? - &python::requirements(&self.site.base)?;
        self.trials.bench.switch(&change.tree.id).await?;
        let missing = self.site.python.missing(&mut self.trials.bench, &added).await?;
        Ok((!missing.is_empty()).then(|| format!("the change needs {}, which is not installed", some_of(&missing, 8))))
    }

    /// The base's checks, and those that the change adds. It cannot remove one.
    async fn checks_of(&mut self, change: &Change, judgement: &mut Judgement) -> Result<Vec<Check>> {
        let mut checks = self.checks.clone();
        for check in &checks {
            self.on_base(check).await?;
        }
        for check in Check::all(&self.site, &change.tree, &self.terms.checks) {
            if checks.iter().all(|known| known.command != check.command) {
                match self.on_base(&check).await {
                    Ok(_) => checks.push(check),
                    Err(GateError::Environment { cause, .. }) => judgement.unverified = Some(cause),
                    Err(error) => return Err(error),
                }
            }
        }
        if checks.is_empty() {
            judgement.unverified.get_or_insert_with(|| "there are no tests, and no check was named".into());
        }
        if let Some(edit) = change.edits.0.get(settings::FILE) {
            let kept = settings::Settings::of(&change.tree).unwrap_or_default().checks;
            if self.site.settings.checks.iter().any(|check| !kept.contains(check)) {
                let (kind, path) = (AlarmKind::CheckChanged, settings::FILE.to_owned());
                let (before, after) = (edit.before.text.clone(), edit.after.text.clone());
                judgement.alarms.push(Alarm { kind, tests: vec![path.clone()], path, before, after, waiver: None });
            }
        }
        Ok(checks)
    }

    async fn judge_own_run(&mut self, check: &Check, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let is_goal = |id: &str| self.terms.is_goal(id);
        let base = self.trials.results(&self.base, check).await?;
        let mut candidate = self.trials.results(&change.tree.id, check).await?;
        if change.rigour == Rigour::Full {
            let own = Own { command: &check.command, base: &base, candidate: &candidate, is_goal: &is_goal };
            let blamed = candidate.with(Outcome::is_red).filter(|id| own.blame(id).is_some());
            candidate =
                self.trials.settle(&change.tree.id, check, &blamed.map(str::to_owned).collect::<Vec<_>>()).await?;
        }
        Own { command: &check.command, base: &base, candidate: &candidate, is_goal: &is_goal }.judge(judgement);
        Ok(())
    }

    async fn judge_crossed_runs(&mut self, check: &Check, change: &Change, judgement: &mut Judgement) -> Result<()> {
        let (base, candidate, drivers) = (self.base.clone(), change.tree.id.clone(), check.drivers());
        let own = [self.trials.results(&base, check).await?, self.trials.results(&candidate, check).await?];
        let places: BTreeSet<&str> = own.iter().flat_map(|run| run.cases.keys()).map(|id| results::place(id)).collect();
        let known = Known { drivers: &drivers, places: own[1].by_test.then_some(&places) };
        let sides = Sides::of(&change.edits, [&self.site.base, &change.tree], &known);
        let [old_tests, mut new_tests] = if sides.touches_tests() {
            sides.cross(&self.site.repo, &change.edits, &base, &candidate)?
        } else {
            [candidate.clone(), base.clone()]
        };
        if !own[1].by_test {
            new_tests = base.clone();
        }
        let trees = [base, candidate, old_tests, new_tests];
        let is_goal = |id: &str| self.terms.is_goal(id);
        let compare = |all: &[Arc<Results>; 4], judgement: &mut Judgement| {
            let own = Own { command: &check.command, base: &all[0], candidate: &all[1], is_goal: &is_goal };
            let (edits, sides, drivers) = (&change.edits, &sides, &drivers[..]);
            Runs { own, old_tests: &all[2], new_tests: &all[3], edits, sides, drivers }.judge(judgement);
        };
        if change.rigour == Rigour::Full {
            let mut draft = Judgement::default();
            compare(&self.trials.all(&trees, check).await?, &mut draft);
            let witnesses: Vec<String> = draft.witnesses.into_iter().map(|witness| witness.test).collect();
            let rewritten = draft.alarms.into_iter().filter(|alarm| alarm.kind == AlarmKind::Rewritten);
            self.trials.settle(&trees[3], check, &witnesses).await?;
            self.trials.settle(&trees[1], check, &witnesses).await?;
            self.trials.settle(&trees[2], check, &rewritten.flat_map(|alarm| alarm.tests).collect::<Vec<_>>()).await?;
        }
        compare(&self.trials.all(&trees, check).await?, judgement);
        Ok(())
    }

    /// What is left to ask of a candidate that is green.
    async fn make_sure(&mut self, checks: &[Check], change: &Change, judgement: &mut Judgement) -> Result<()> {
        if !self.site.backend.mounts()
            && judgement.verdict() == Verdict::Passed
            && !self.is_seen(checks, change).await?
        {
            judgement.unverified = Some(
                "the checks stay green when the changed files are broken on purpose, so without a sandbox they may \
                 be running another copy of the code"
                    .into(),
            );
        }
        if self.terms.run_hooks
            && let Some(hook) = Hook::find(&self.site.repo)?
        {
            hook.judge(&mut self.trials.bench, [&self.base, &change.tree.id], &change.edits, judgement).await?;
        }
        Ok(())
    }

    /// Whether some check notices when the changed source files are ruined.
    async fn is_seen(&mut self, checks: &[Check], change: &Change) -> Result<bool> {
        let sources =
            change.edits.0.iter().filter(|(path, edit)| edit.after.text.is_some() && Language::of(path).is_some());
        let mut sources: Vec<&String> = sources.map(|(path, _)| path).collect();
        if sources.iter().any(|path| !crate::is_test_file(path)) {
            sources.retain(|path| !crate::is_test_file(path));
        }
        let ruined: Vec<_> = sources.into_iter().map(|path| (path.clone(), b"(((\n".to_vec())).collect();
        if ruined.is_empty() {
            return Ok(true);
        }
        let tree = self.site.repo.with_files(&change.tree.id, &ruined)?;
        for check in checks {
            let whole = self.trials.results(&change.tree.id, check).await?.count(Outcome::Passed);
            if self.trials.results(&tree, check).await?.count(Outcome::Passed) < whole {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
