//! `--temporal`: which workers a run has, and the driver's link to them.

use engine::{AgentServices, Journal};
use protocol::{Environment, Options, Pool, Problem, Stop};

use super::{Session, Signals};
use crate::flags::Flags;

pub(super) const NONE: &str = "none";

pub(super) fn refuse_if_absent(is_needed: bool) -> Result<(), Problem> {
    if !is_needed || cfg!(feature = "temporal") {
        return Ok(());
    }
    Err(Problem::usage("this devagent was built without the feature `temporal`, which workers need").with_remedy(
        "Take the release archive, or run `cargo install --locked --path crates/cli --features temporal`. \
         `devagent resume --temporal none` has a run go on without workers.",
    ))
}

pub(super) fn namespace(flags: &Flags, env: &Environment, earlier: Option<&str>) -> String {
    flags.namespace.as_deref().or(earlier).or(env.get("TEMPORAL_NAMESPACE")).unwrap_or("default").trim().to_owned()
}

pub(super) fn terms_of(journal: &Journal<'_>) -> (Option<Pool>, Options) {
    let run = journal.run();
    (run.pooling.pool.clone(), run.spec.options.clone())
}

impl Session {
    /// What the flags say, laid over the run's pool so far. Its server and its remote have answered.
    pub(super) async fn pool(&self, earlier: Option<Pool>, options: &Options) -> Result<Option<Pool>, Problem> {
        let flags = &self.flags;
        let earlier = earlier.as_ref();
        let temporal = flags.temporal.as_ref().or(earlier.map(|it| &it.temporal)).map(|it| it.trim().to_owned());
        let Some(temporal) = temporal.filter(|it| it != NONE) else {
            let is_in_vain = flags.temporal.is_none() && flags.remote.is_some();
            let refusal = Problem::usage("--remote is for a run on workers").with_remedy("Give --temporal too.");
            return if is_in_vain { Err(refusal) } else { Ok(None) };
        };
        refuse_if_absent(true)?;
        self.engine.refuse_unportable(options)?;
        let remote = flags.remote.as_ref().or(earlier.map(|it| &it.remote)).filter(|it| !it.trim().is_empty());
        let remote = remote.ok_or_else(|| {
            Problem::usage("--temporal needs --remote")
                .with_remedy("Name a git repository that this machine and the workers can all push to, such as origin.")
        })?;
        let namespace = namespace(flags, &self.env, earlier.map(|it| it.namespace.as_str()));
        #[cfg(feature = "temporal")]
        cluster::Server::new(&temporal, &namespace, &self.env)?.check().await?;
        Ok(Some(Pool {
            temporal,
            namespace,
            remote: self.engine.reach_remote(remote.trim()).await?,
            listen: flags.listen.map(|it| it.to_string()).or_else(|| earlier?.listen.clone()),
            advertise: flags.advertise.clone().or_else(|| earlier?.advertise.clone()),
        }))
    }

    /// Drives the run until it stops, with its workers if it has any.
    pub(super) async fn drive_pooled(
        &self,
        journal: &Journal<'_>,
        crew: &AgentServices<'_>,
        signals: &mut Signals,
    ) -> Result<Stop, Problem> {
        let pool = {
            let run = journal.run();
            run.pooling.pool.clone().filter(|_| run.stop.is_none())
        };
        refuse_if_absent(pool.is_some())?;
        #[cfg(feature = "temporal")]
        if let Some(pool) = pool {
            let server = cluster::Server::new(&pool.temporal, &pool.namespace, &self.env)?;
            let file = self.engine.pool_file(&journal.id);
            let dispatcher = cluster::Dispatcher::open(server, &pool, journal.members(&pool), &file).await?;
            let dispatcher = std::sync::Arc::new(dispatcher);
            journal.employ(Some(dispatcher.clone()));
            let stop = journal.drive(crew, signals.next()).await;
            journal.employ(None);
            dispatcher.close().await;
            return Ok(stop);
        }
        Ok(journal.drive(crew, signals.next()).await)
    }
}
