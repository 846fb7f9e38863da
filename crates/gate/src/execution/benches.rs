//! The gate's workbenches. Each has its own files and loopback, so commands on several cannot disturb one another.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use protocol::Oid;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, Semaphore, SemaphorePermit};
use workspace::{ProjectEnv, Workbench};

use super::progress::Progress;
use crate::check::Check;
use crate::error::Result;

/// A judgement seldom has more runs than this that are independent of one another.
pub(crate) const MOST_AT_ONCE: usize = 4;

pub(crate) struct Benches {
    project_env: Arc<ProjectEnv>,
    folder: PathBuf,
    progress: Progress,
    /// A workbench is opened when it is first needed. The last is for [`Self::add_spare`].
    slots: [Mutex<Option<Slot>>; MOST_AT_ONCE + 1],
    /// How many workbenches may be in use at once. With one, that is always the first.
    width: usize,
    permits: Semaphore,
}

struct Slot {
    bench: Workbench,
    /// The checks that have run since the last switch, whose products are still there.
    checks: Vec<Check>,
    /// Whether work was begun and not seen to end, as when it was no longer needed. It may have left anything behind.
    is_in_mid_work: bool,
}

/// The use of one workbench. Whoever holds one must not wait for a second.
pub(crate) struct Bench<'a> {
    slot: MappedMutexGuard<'a, Slot>,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Benches {
    pub fn open(project_env: &Arc<ProjectEnv>, folder: &Path, progress: Progress) -> Result<Self> {
        let mut slots: [Mutex<Option<Slot>>; MOST_AT_ONCE + 1] = Default::default();
        *slots[0].get_mut() = Some(Slot::open(project_env, folder)?);
        let project_env = Arc::clone(project_env);
        Ok(Self { project_env, folder: folder.to_owned(), progress, slots, width: 1, permits: Semaphore::new(1) })
    }

    pub fn set_width(&mut self, width: usize) {
        self.width = width;
        self.permits = Semaphore::new(width);
    }

    pub fn is_wide(&self) -> bool {
        self.width > 1
    }

    /// Lets one more command start, for when all the workbenches may be held by commands that hang.
    pub fn add_spare(&self) {
        self.permits.add_permits(1);
    }

    /// The workbenches that have been opened, the first one first.
    pub fn opened(&mut self) -> impl Iterator<Item = &mut Workbench> {
        self.slots.iter_mut().filter_map(|slot| Some(&mut slot.get_mut().as_mut()?.bench))
    }

    pub async fn close(&mut self) {
        let closing: Vec<_> = self.opened().map(Workbench::close).collect();
        join_all(closing).await;
    }

    /// Gives a workbench with whatever files it has, and if possible one whose sandbox is open.
    pub async fn any(&self) -> Result<Bench<'_>> {
        self.take(|slot| slot.bench.is_running()).await
    }

    /// Gives a workbench on that tree. What earlier commands on the tree left behind may still be there.
    pub async fn on(&self, tree: &Oid) -> Result<Bench<'_>> {
        self.switched_unless(tree, |_| true).await
    }

    /// Gives a workbench on that tree, on which no check has left anything behind.
    pub async fn fresh(&self, tree: &Oid) -> Result<Bench<'_>> {
        self.switched_unless(tree, |slot| slot.checks.is_empty()).await
    }

    /// Gives a workbench as [`Self::on`] does. What another guess for the same suite built must not serve this one.
    pub async fn for_check(&self, tree: &Oid, check: &Check) -> Result<Bench<'_>> {
        let is_rival = |other: &Check| other.is_like(check) && other.command != check.command;
        self.switched_unless(tree, |slot| !slot.checks.iter().any(is_rival)).await
    }

    async fn switched_unless(&self, tree: &Oid, is_usable: impl Fn(&Slot) -> bool) -> Result<Bench<'_>> {
        let fits = |slot: &Slot| slot.bench.is_on(tree) && !slot.is_in_mid_work && is_usable(slot);
        let mut bench = self.take(&fits).await?;
        if !fits(&bench.slot) {
            bench.slot.checks.clear();
            bench.slot.is_in_mid_work = false;
            let _phase = self.progress.begin("checking out files");
            bench.switch(tree).await?;
        }
        Ok(bench)
    }

    /// Callers are served in the order in which they ask.
    async fn take(&self, is_preferred: impl Fn(&Slot) -> bool) -> Result<Bench<'_>> {
        let permit = self.permits.acquire().await.ok();
        let usable = if self.is_wide() { &self.slots[..] } else { &self.slots[..1] };
        let free = usable.iter().enumerate().filter_map(|(number, slot)| Some((number, slot.try_lock().ok()?)));
        let best = free.min_by_key(|(_, slot)| (!slot.as_ref().is_some_and(&is_preferred), slot.is_none()));
        let (number, mut guard) = match best {
            Some(best) => best,
            None => (0, self.slots[0].lock().await),
        };
        let slot = match guard.take() {
            Some(slot) => slot,
            None => Slot::open(&self.project_env, &self.folder.join(format!("side-{number}")))?,
        };
        Ok(Bench { slot: MutexGuard::map(guard, |empty| empty.insert(slot)), _permit: permit })
    }
}

impl Slot {
    fn open(project_env: &Arc<ProjectEnv>, folder: &Path) -> Result<Self> {
        let mut bench = Workbench::open(project_env, folder)?;
        bench.build_on_demand();
        Ok(Self { bench, checks: Vec::new(), is_in_mid_work: false })
    }
}

impl Bench<'_> {
    /// Unless [`Self::end_work`] follows, the next user gets fresh files.
    pub fn begin_work(&mut self) {
        self.slot.is_in_mid_work = true;
    }

    pub fn end_work(&mut self) {
        self.slot.is_in_mid_work = false;
    }

    pub fn record_use_by(&mut self, check: &Check) {
        self.slot.checks.push(check.clone());
    }
}

impl Deref for Bench<'_> {
    type Target = Workbench;

    fn deref(&self) -> &Workbench {
        &self.slot.bench
    }
}

impl DerefMut for Bench<'_> {
    fn deref_mut(&mut self) -> &mut Workbench {
        &mut self.slot.bench
    }
}
