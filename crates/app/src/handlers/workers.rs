//! `--temporal`: which workers a run has, and the driver's link to them.

use engine::{AgentServices, Driver};
use protocol::{Options, Pool, Problem, Stop};

use super::Context;
use crate::config::WorkerOptions;
use crate::interrupt::Abort;

/// Fails if this build has no workers.
pub fn require_temporal() -> Result<(), Problem> {
    if cfg!(feature = "temporal") {
        return Ok(());
    }
    Err(Problem::usage("this devagent was built without the feature `temporal`, which workers need").with_remedy(
        "Take the release archive, or run `cargo install --locked --path crates/cli --features temporal`. \
         `devagent resume --temporal none` has a run go on without workers.",
    ))
}

/// The pool that a run that has begun goes on with.
pub(super) async fn choose_again(cx: Context<'_>, driver: &Driver<'_>) -> Result<Option<Pool>, Abort> {
    let earlier = driver.run().pooling.pool.clone();
    let options = driver.run().spec.options.clone();
    choose(cx, earlier.as_ref(), &options).await
}

/// Lays the invocation over the run's pool so far. The server and the remote of the result have answered.
pub(super) async fn choose(cx: Context<'_>, earlier: Option<&Pool>, options: &Options) -> Result<Option<Pool>, Abort> {
    cx.interrupt.guard(Box::pin(reach_pool(cx, earlier, options))).await
}

async fn reach_pool(cx: Context<'_>, earlier: Option<&Pool>, options: &Options) -> Result<Option<Pool>, Problem> {
    let given = &cx.config.invocation.workers;
    let env = &cx.config.platform.env;
    let temporal = given.temporal.as_ref().or(earlier.map(|pool| &pool.temporal));
    let Some(temporal) = temporal.map(|address| address.trim()).filter(|address| *address != WorkerOptions::NONE)
    else {
        if given.temporal.is_none() && given.remote.is_some() {
            return Err(Problem::usage("--remote is for a run on workers").with_remedy("Give --temporal too."));
        }
        return Ok(None);
    };
    require_temporal()?;
    remote::refuse_unportable(cx.engine, options)?;
    let remote = given.remote.as_ref().or(earlier.map(|pool| &pool.remote)).filter(|remote| !remote.trim().is_empty());
    let remote = remote.ok_or_else(|| {
        Problem::usage("--temporal needs --remote")
            .with_remedy("Name a git repository that this machine and the workers can all push to, such as origin.")
    })?;
    let namespace = given.namespace(env, earlier.map(|pool| pool.namespace.as_str()));
    #[cfg(feature = "temporal")]
    remote::temporal::Server::new(temporal, &namespace, env)?.check().await?;
    Ok(Some(Pool {
        temporal: temporal.to_owned(),
        namespace,
        remote: remote::reach_remote(cx.engine, remote.trim()).await?,
        listen: given.listen.map(|address| address.to_string()).or_else(|| earlier?.listen.clone()),
        advertise: given.advertise.clone().or_else(|| earlier?.advertise.clone()),
    }))
}

/// Has the engine drive the run until it stops, with the run's workers if it has any.
pub(super) async fn run_until_stop(
    cx: Context<'_>,
    driver: &Driver<'_>,
    services: &AgentServices<'_>,
) -> Result<Stop, Problem> {
    let pool = {
        let run = driver.run();
        run.pooling.pool.clone().filter(|_| run.stop.is_none())
    };
    if pool.is_some() {
        require_temporal()?;
    }
    #[cfg(feature = "temporal")]
    if let Some(pool) = pool {
        return remote::temporal::drive(driver, &pool, services, cx.interrupt.wait()).await;
    }
    Ok(driver.drive(services, None, cx.interrupt.wait()).await)
}
