//! What all the jobs of a tree share on one machine: worktrees, what is known of a base, and the link to the forge.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use protocol::{Grants, Oid, Problem};
use publish::Mirror;
use repo::Repo;
use schedule::Run;
use tokio::sync::OnceCell;
use workspace::ProjectEnv;

use crate::engine::Engine;
use crate::store::RunStore;
use crate::sync::{blocking, locked};
use crate::worktrees::WorktreePool;

pub struct TreeResources {
    worktrees: WorktreePool,
    sharing: Sharing,
    /// The project as it was last read, with the grants that it was read under.
    latest_project: Mutex<Option<(Arc<ProjectEnv>, Grants)>>,
    /// Children that start together read their base one at a time, so that all but the first find it known.
    project_turn: tokio::sync::Mutex<()>,
    survey_turn: tokio::sync::Mutex<()>,
    is_survey_shared: AtomicBool,
    mirror: OnceCell<Mirror>,
}

/// When what one job finds out about a base is kept for other jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sharing {
    /// A run with no other nodes keeps its step's workspaces, and needs nothing more.
    AmongNodes,
    /// On a worker, each job has workspaces of its own.
    Always,
}

impl TreeResources {
    pub(crate) fn on_driver(folder: PathBuf) -> Self {
        Self::new(folder, Sharing::AmongNodes)
    }

    pub fn on_worker(folder: PathBuf) -> Self {
        Self::new(folder, Sharing::Always)
    }

    fn new(folder: PathBuf, sharing: Sharing) -> Self {
        Self {
            worktrees: WorktreePool::new(folder),
            sharing,
            latest_project: Mutex::default(),
            project_turn: tokio::sync::Mutex::default(),
            survey_turn: tokio::sync::Mutex::default(),
            is_survey_shared: false.into(),
            mirror: OnceCell::new(),
        }
    }

    pub(crate) fn worktrees(&self) -> &WorktreePool {
        &self.worktrees
    }

    pub fn latest_project(&self) -> Option<Arc<ProjectEnv>> {
        locked(&self.latest_project).as_ref().map(|(project, _)| Arc::clone(project))
    }

    /// Spares the next job the reading of a project that has been read already.
    pub(crate) fn offer_project(&self, project: Arc<ProjectEnv>, grants: Grants) {
        *locked(&self.latest_project) = Some((project, grants));
    }

    /// The project at `base`, for a job that runs checks there.
    pub(super) async fn project_for_checks(
        &self,
        repo: &Repo,
        store: &dyn RunStore,
        run: &Run,
        base: &Oid,
    ) -> Result<Arc<ProjectEnv>, Problem> {
        let _turn = self.project_turn.lock().await;
        let project = self.project_for_reading(repo, store, run, base).await?;
        let has_other_nodes = run.spec.lineage.is_some() || !run.children.is_empty();
        let is_shared = self.sharing == Sharing::Always || has_other_nodes;
        *locked(&self.latest_project) = is_shared.then(|| (Arc::clone(&project), run.grants.clone()));
        Ok(project)
    }

    /// The project at `base`. What is kept for other jobs stays as it is.
    pub(super) async fn project_for_reading(
        &self,
        repo: &Repo,
        store: &dyn RunStore,
        run: &Run,
        base: &Oid,
    ) -> Result<Arc<ProjectEnv>, Problem> {
        let latest = locked(&self.latest_project).clone();
        if let Some((project, grants)) = latest
            && project.serves(base, &run.spec.options)
            && grants == run.grants
        {
            return Ok(project);
        }
        let config = store.machine_config(run)?;
        let repo = repo.clone();
        let base = base.clone();
        Ok(blocking(move || ProjectEnv::new(&repo, &base, config)).await?)
    }

    /// The first child runs the checks on its base, while the others wait here to use its results.
    pub(super) async fn survey_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.survey_turn.lock().await
    }

    pub(super) fn is_survey_shared(&self) -> bool {
        self.is_survey_shared.load(Ordering::Relaxed)
    }

    /// Says whether a survey that has just ended is to be kept for other jobs, and notes that it is.
    pub(super) fn claim_shared_survey(&self, may_have_other_nodes: bool) -> bool {
        let is_wanted = self.sharing == Sharing::Always || (may_have_other_nodes && !self.is_survey_shared());
        self.is_survey_shared.fetch_or(is_wanted, Ordering::Relaxed);
        is_wanted
    }

    /// The repository on the forge that has each node's branch.
    pub(crate) async fn mirror(&self, engine: &Engine) -> Result<&Mirror, Problem> {
        self.mirror.get_or_try_init(|| Box::pin(Mirror::open(engine.forge_config()))).await
    }

    /// A run has a mirror only under `--pr-per-step`.
    pub(crate) async fn mirror_of(&self, engine: &Engine, run: &Run) -> Result<Option<&Mirror>, Problem> {
        if run.spec.options.pr_per_step { self.mirror(engine).await.map(Some) } else { Ok(None) }
    }
}
