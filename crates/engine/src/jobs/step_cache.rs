//! The gate's and the builder's worktrees for one step, which a node keeps from one of its own jobs to the next.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use gate::Gate;
use protocol::{Grants, Oid, Problem};
use repo::Repo;
use schedule::Run;
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard};
use workspace::{ProjectEnv, Workbench};

use super::commit_subject::Style;
use super::resources::TreeResources;
use super::scope::Scope;
use crate::store::RunStore;
use crate::sync::blocking;
use crate::telemetry::Telemetry;
use crate::worktrees::Lease;

/// How many commits show the repository's style.
const STYLE_HISTORY: usize = 30;

#[derive(Default)]
pub struct StepCache {
    workspaces: Arc<Mutex<Option<StepWorkspaces>>>,
    style: OnceLock<Style>,
}

pub(super) struct StepWorkspaces {
    pub project: Arc<ProjectEnv>,
    pub gate: Gate,
    pub builder: Workbench,
    step: Option<usize>,
    /// The helpers' work that was merged when the gate got its policy.
    helpers_commit: Option<Oid>,
    grants: Grants,
    /// The lease is dropped last, so that nothing runs in its folder once that is free.
    _lease: Lease,
}

/// One job's use of the workspaces. Work on the blocking pool takes this along, and so keeps their folder leased even if
/// the job is dropped.
pub(super) struct WorkspacesGuard(OwnedMappedMutexGuard<Option<StepWorkspaces>, StepWorkspaces>);

impl StepCache {
    /// The workspaces of the last job if they still fit, and else new ones.
    pub(super) async fn workspaces(
        &self,
        repo: &Repo,
        store: &dyn RunStore,
        resources: &TreeResources,
        scope: Scope<'_>,
    ) -> Result<WorkspacesGuard, Problem> {
        let mut cached = Arc::clone(&self.workspaces).lock_owned().await;
        let workspaces = match cached.take().filter(|workspaces| workspaces.fit(scope)) {
            Some(workspaces) => workspaces,
            None => StepWorkspaces::open(repo, store, resources, scope).await?,
        };
        Ok(WorkspacesGuard(OwnedMutexGuard::map(cached, |cached| cached.insert(workspaces))))
    }

    /// The style of the repository's own commit messages.
    pub(super) fn style(&self, repo: &Repo, run: &Run) -> Result<Style, Problem> {
        if let Some(style) = self.style.get() {
            return Ok(*style);
        }
        let subjects = run.spec.base.head.as_ref().map(|head| repo.subjects(head, STYLE_HISTORY)).transpose()?;
        Ok(*self.style.get_or_init(|| Style::of(&subjects.unwrap_or_default())))
    }

    /// Ends whatever a job has left running, and exports the spans of its checks.
    pub(crate) async fn close_sandboxes(&self, telemetry: &Telemetry) {
        if let Some(workspaces) = &mut *self.workspaces.lock().await {
            tokio::join!(workspaces.gate.rest(), workspaces.builder.close());
            telemetry.checks(workspaces.gate.take_timings());
        }
    }

    /// Frees the workspaces' folder, unless a job is using it.
    pub(crate) fn clear(&self) {
        if let Ok(mut cached) = self.workspaces.try_lock() {
            *cached = None;
        }
    }
}

impl StepWorkspaces {
    async fn open(
        repo: &Repo,
        store: &dyn RunStore,
        resources: &TreeResources,
        scope: Scope<'_>,
    ) -> Result<Self, Problem> {
        let run = scope.run();
        let project = resources.project_for_checks(repo, store, run, scope.base()).await?;
        let lease = resources.worktrees().lease();
        let work = scope.task().map(|task| task.work);
        // A run's first survey must show the machine as it is now.
        let recall =
            resources.is_survey_shared() || run.steps.attempts() > 0 || work.is_some_and(|work| work.survey.is_some());
        let policy = scope.policy(store.person(), recall);
        let step = scope.task().map(|task| task.index);
        let files = work.map(|work| work.files.clone());
        let helpers_commit = work.and_then(|work| work.merged_helpers.clone());
        let grants = run.grants.clone();
        blocking(move || {
            let open_gate = || -> Result<Gate, Problem> {
                let mut gate = Gate::open(&project, &lease.folder().join("gate"), policy)?;
                gate.check_out_base()?;
                Ok(gate)
            };
            let open_builder = || -> Result<Workbench, Problem> {
                let mut builder = Workbench::open(&project, &lease.folder().join("builder"))?;
                if let Some(files) = &files {
                    builder.check_out(files)?;
                }
                Ok(builder)
            };
            let (gate, builder) = repo::in_parallel(open_gate, open_builder);
            Ok(Self { gate: gate?, builder: builder?, project, step, helpers_commit, grants, _lease: lease })
        })
        .await
    }

    fn fit(&self, scope: Scope<'_>) -> bool {
        self.step == scope.task().map(|task| task.index)
            && self.helpers_commit.as_ref() == scope.task().and_then(|task| task.work.merged_helpers.as_ref())
            && self.project.serves(scope.base(), &scope.run().spec.options)
            && self.grants == scope.run().grants
    }
}

impl WorkspacesGuard {
    /// Gives the builder's worktree exactly those files.
    pub async fn with_builder_on(mut self, files: &Oid) -> Result<Self, Problem> {
        if self.builder.is_on(files) {
            return Ok(self);
        }
        self.builder.close().await;
        let files = files.clone();
        blocking(move || {
            self.builder.check_out(&files)?;
            Ok(self)
        })
        .await
    }

    /// Takes a snapshot of the builder's files, and gives its tree.
    pub async fn snapshot_builder(mut self) -> Result<(Self, Oid), Problem> {
        blocking(move || {
            let tree = self.builder.snapshot_blocking()?;
            Ok((self, tree))
        })
        .await
    }
}

impl Deref for WorkspacesGuard {
    type Target = StepWorkspaces;

    fn deref(&self) -> &StepWorkspaces {
        &self.0
    }
}

impl DerefMut for WorkspacesGuard {
    fn deref_mut(&mut self) -> &mut StepWorkspaces {
        &mut self.0
    }
}
