//! The gate's and the builder's workbenches for one step, and the terms that it is judged by.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use gate::{Gate, GatePolicy};
use protocol::{Goal, Grants, Oid, Options, Problem};
use schedule::Run;
use workspace::{ProjectEnv, Workbench};

use super::Task;
use crate::journal::Journal;
use crate::tree::Lease;

/// What is judged.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Step(Task<'a>),
    Whole(&'a Run),
}

pub(super) struct StepWorkspaces {
    pub site: Arc<ProjectEnv>,
    pub gate: Gate,
    pub builder: Workbench,
    step: Option<usize>,
    /// The helpers' work that was merged when the gate got its terms.
    folded: Option<Oid>,
    grants: Grants,
    /// It comes last, so that nothing runs in its folder once that is free.
    _lease: Lease,
}

impl<'a> Scope<'a> {
    fn run(self) -> &'a Run {
        match self {
            Self::Step(Task { run, .. }) | Self::Whole(run) => run,
        }
    }

    fn task(self) -> Option<Task<'a>> {
        if let Self::Step(task) = self { Some(task) } else { None }
    }

    fn base(self) -> &'a Oid {
        self.task().map_or(&self.run().spec.base.snapshot, Task::base)
    }

    pub fn goal(self) -> Goal {
        self.task().map_or(&self.run().spec.goal, |task| &task.step.goal).clone()
    }

    pub fn terms(self, person: String, recall: bool) -> GatePolicy {
        let run = self.run();
        let commitments = match self.task() {
            Some(task) => run.commitments_of_step(task.step),
            None => run.commitments_of_whole(),
        };
        let options = Options { must_pass: commitments.tests(), ..self.options() };
        GatePolicy { goal: Some(self.goal()), options, commitments, person, recall }
    }

    /// Once the plan's steps are done, the checks of all of them hold.
    fn options(self) -> Options {
        let run = self.run();
        let mut options = run.spec.options.clone();
        match self.task().filter(|task| !task.step.follows_up) {
            Some(task) => {
                options.more_checks.clone_from(&task.step.checks);
                options.accept_tests.extend(task.step.details.accept_tests.iter().cloned());
            }
            None => options.more_checks.extend(run.checks_so_far()),
        }
        if let Some(mend) = self.task().and_then(|task| task.step.mend.as_ref()) {
            options.more_checks.extend(mend.checks.iter().cloned());
        }
        options
    }
}

impl StepWorkspaces {
    pub fn open(journal: &Journal<'_>, scope: Scope<'_>) -> Result<Self, Problem> {
        let run = scope.run();
        let site = journal.site_at(run, scope.base())?;
        let lease = journal.lease();
        // A run's first survey must show the machine as it is now.
        let is_surveyed = journal.commons.is_surveyed.load(Ordering::Relaxed);
        let recall = is_surveyed || run.attempts > 0 || scope.task().is_some_and(|task| task.work.survey.is_some());
        let terms = scope.terms(journal.engine.person(), recall);
        let folder = &lease.folder;
        let files = scope.task().map(|task| &task.work.files);
        let (gate, builder) = repo::in_parallel(
            || Gate::open(&site, &folder.join("gate"), terms).and_then(|mut it| it.check_out_base().map(|()| it)),
            || {
                let mut bench = Workbench::open(&site, &folder.join("builder"))?;
                files.into_iter().try_for_each(|files| bench.check_out(files)).map(|()| bench)
            },
        );
        Ok(Self {
            gate: gate?,
            builder: builder?,
            site,
            step: scope.task().map(|it| it.index),
            folded: scope.task().and_then(|task| task.work.folded.clone()),
            grants: run.grants.clone(),
            _lease: lease,
        })
    }

    pub fn serve(&self, scope: Scope<'_>) -> bool {
        self.step == scope.task().map(|task| task.index)
            && self.folded.as_ref() == scope.task().and_then(|task| task.work.folded.as_ref())
            && self.site.serves(scope.base(), &scope.run().spec.options)
            && self.grants == scope.run().grants
    }
}
