//! `--detach`: hands a run to a driver that outlives this process and its terminal.

use std::fs::File;
use std::time::Duration;

use engine::Driver;
use protocol::{ModelChoice, Problem};

use super::Context;
use crate::exit::Exit;
use crate::frontend::BackgroundDriver;
use crate::update::Report;

/// Returns once the new driver has the run.
pub(super) async fn detach(cx: Context<'_>, driver: Driver<'_>, model: &ModelChoice) -> Result<Exit, Problem> {
    let engine = cx.engine;
    let id = driver.id().clone();
    let failed = |why: &dyn std::fmt::Display| {
        Problem::fault(format!("run {id} could not be left running: {why}"))
            .with_remedy("`devagent resume` goes on with it here.")
    };
    let folder = cx.config.platform.home.join("logs");
    let path = folder.join(format!("{id}.log"));
    let log = std::fs::create_dir_all(folder).and_then(|()| File::options().create(true).append(true).open(&path));
    let background = BackgroundDriver {
        run: &id,
        checkout: engine.root(),
        log: log.map_err(|error| failed(&error))?,
        apply: cx.options().apply,
        pr: cx.options().pr,
        base_url: model.base_url.as_deref(),
        notify: cx.config.hook(),
    };

    // The new driver needs the run's lock.
    drop(driver);
    let mut process = cx.frontend.spawn_driver(background).map_err(|error| failed(&error))?;
    while !engine.is_driven(&id) && process.try_wait().map_err(|error| failed(&error))?.is_none() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let view = engine.view(&id)?;
    // The run is read again, since it may have ended between the two looks.
    if view.run.stop.is_none() && !engine.is_driven(&id) && engine.view(&id)?.run.stop.is_none() {
        return Err(failed(&format!("see {}", path.display())));
    }
    cx.frontend.report(Report::Detached(view));
    Ok(Exit::Done)
}
