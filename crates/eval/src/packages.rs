//! Installs a dataset's Python packages, once, in a sandbox.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::Problem;
use protocol::text::clip;

use crate::harness::Harness;
use crate::room::{Access, Room};
use crate::{Result, files};

const INSTALL: &str = "python3 -m venv --clear venv && \
                       venv/bin/pip install -q --disable-pip-version-check --only-binary :all: -r requirements.txt";

/// The environment's folder.
pub(crate) async fn install(harness: &Harness, requirements: &Path) -> Result<PathBuf> {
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
    let room = Room::around(harness, harness.scratch()?, folder, None, &access).await?;
    let ran = room.run(INSTALL, &[], Duration::from_mins(20)).await?;
    room.close().await;
    if !ran.succeeded() {
        let why = format!("the dataset's packages cannot be installed ({}):\n{}", ran.end, clip(&ran.output, 2000));
        return Err(Problem::fault(why).with_remedy(
            "That needs Python 3.11 or later with its venv module, and the network. Or install them yourself, and pass --venv.",
        ));
    }
    files::write_whole(&stamp, "")?;
    Ok(venv)
}
