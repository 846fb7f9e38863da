//! What the gate judges, one step or the whole run, and the policy that it judges that by.

use gate::GatePolicy;
use protocol::{Goal, Oid, Options};
use schedule::Run;

use crate::task::Task;

#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Step(Task<'a>),
    Run(&'a Run),
}

/// The policy for all of a run's steps together.
pub fn policy_of_run(run: &Run, person: String) -> GatePolicy {
    Scope::Run(run).policy(person, true)
}

impl<'a> Scope<'a> {
    pub fn run(self) -> &'a Run {
        match self {
            Self::Step(Task { run, .. }) | Self::Run(run) => run,
        }
    }

    pub fn task(self) -> Option<Task<'a>> {
        if let Self::Step(task) = self { Some(task) } else { None }
    }

    pub fn base(self) -> &'a Oid {
        self.task().map_or(&self.run().spec.base.snapshot, Task::base)
    }

    pub fn goal(self) -> Goal {
        self.task().map_or(&self.run().spec.goal, |task| &task.step.goal).clone()
    }

    /// With `recall`, the gate may use the results that it has stored for the base.
    pub fn policy(self, person: String, recall: bool) -> GatePolicy {
        let commitments = match self {
            Self::Step(task) => schedule::commitments::for_step(task.run, task.step),
            Self::Run(run) => schedule::commitments::for_whole(run),
        };
        let options = Options { must_pass: commitments.tests(), ..self.options() };
        let may_select = self.task().is_some_and(|task| task.run.is_inner_step(task.step));
        GatePolicy { goal: Some(self.goal()), options, commitments, person, recall, may_select }
    }

    /// Once the plan's steps are done, the checks of all of them must pass.
    fn options(self) -> Options {
        let run = self.run();
        let mut options = run.spec.options.clone();
        match self.task().filter(|task| !task.step.follows_up) {
            Some(task) => {
                options.more_checks.clone_from(&task.step.checks);
                options.accept_tests.extend(task.step.details.accept_tests.iter().cloned());
            }
            None => options.more_checks.extend(run.steps.checks_so_far()),
        }
        if let Some(rework) = self.task().and_then(|task| task.step.rework.as_ref()) {
            options.more_checks.extend(rework.checks.iter().cloned());
        }
        options
    }
}
