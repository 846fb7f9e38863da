//! Installs a dataset's Python packages, once, in a sandbox.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::Problem;
use protocol::text::clip;

use crate::access::Access;
use crate::dataset::Dataset;
use crate::harness::Harness;
use crate::task_sandbox::TaskSandbox;
use crate::{Result, files};

const INSTALL: &str = "python3 -m venv --clear venv && \
                       venv/bin/pip install -q --disable-pip-version-check --only-binary :all: -r requirements.txt";

/// Returns the folder of the Python environment.
async fn install(harness: &Harness, requirements: &Path) -> Result<PathBuf> {
    let wanted = files::read_text(requirements, 1)
        .map_err(|error| Problem::usage(format!("{} cannot be used: {error}", requirements.display())))?;
    let folder = harness.config.home.join("eval/packages").join(files::digest(&wanted));
    fs_err::create_dir_all(&folder).map_err(Problem::fault)?;
    let lock = File::open(&folder).map_err(Problem::fault)?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let venv = folder.join("venv");
    let stamp = folder.join("installed");
    if stamp.exists() && venv.join("bin/python").exists() {
        return Ok(venv);
    }
    (harness.config.on_note)(&format!("installing {} into {}", requirements.display(), venv.display()));
    files::write_whole(&folder.join("requirements.txt"), &wanted)?;
    let access = Access { network: true, ..Access::default() };
    let sandbox = TaskSandbox::around(harness, harness.scratch()?, folder, None, &access).await?;
    let ran = sandbox.run(INSTALL, &[], Duration::from_mins(20)).await?;
    sandbox.close().await;
    if !ran.succeeded() {
        let why = format!("the dataset's packages cannot be installed ({}):\n{}", ran.end, clip(&ran.output, 2000));
        return Err(Problem::fault(why).with_remedy(
            "That needs Python 3.11 or later with its venv module, and the network. Or install them yourself, and pass --venv.",
        ));
    }
    files::write_whole(&stamp, "")?;
    Ok(venv)
}

/// Installs a dataset's packages, and hides everything that could give an answer away.
pub async fn prepare(harness: &mut Harness, dataset: &Dataset) -> Result<()> {
    if let Some(requirements) = dataset.requirements().filter(|_| harness.config.venv.is_none()) {
        harness.config.venv = Some(install(harness, &requirements).await?);
    }
    let repos: BTreeSet<_> = dataset.tasks.iter().map(|task| task.repo.as_path()).collect();
    repos.into_iter().chain([dataset.path.as_path()]).for_each(|path| harness.hide(path));
    Ok(())
}
