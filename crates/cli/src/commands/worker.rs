//! `worker`: takes jobs from Temporal, on the worker's own terms, and prints what it does.

use std::path::Path;

use app::Exit;
use app::config::worker_keys::{Route, provider_of};
use app::config::{Config, Platform};
use engine::{AgentServices, Chats, Engine};
use protocol::text::{count, headline};
use protocol::{ModelChoice, Problem, SandboxKind};
use remote::temporal::{Capacity, Server, WorkerEvent};
use remote::{RemoteWorker, VERSION, WorkerConfig};
use serde_json::json;

use super::context::Context;
use crate::args::{Queue, Worker};
use crate::console::{DIM, PLAIN, Page, YELLOW};

/// The worker's own flags and settings, which count whatever a run says.
struct OwnConfig(Config);

impl WorkerConfig for OwnConfig {
    fn serves(&self, remote: &str) -> bool {
        self.0.invocation.workers.remote.as_deref().is_none_or(|own| own.trim() == remote)
    }

    fn configure(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem> {
        engine.services = self.0.settings.services_of_remote(remote, &self.0.platform.env, &self.0.platform.program)?;
        engine.limits = self.0.settings.limits;
        Ok(())
    }

    fn agent_services(&self, first: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem> {
        let models = self.0.models();
        let first = first.clone();
        let chats = Chats::new(move |choice| {
            let mut choice = choice.clone();
            // As on the driver, every model of the first one's provider is at the first one's address.
            if provider_of(&choice.name) == provider_of(&first.name) {
                choice.base_url.clone_from(&first.base_url);
            }
            Route::new(models, choice).connect(models)
        });
        Ok(AgentServices {
            chats,
            kit: self.0.settings.tools(&self.0.platform.env, &self.0.platform.home, checkout)?,
            memory: None,
        })
    }

    fn key_advice(&self, model: &ModelChoice) -> Option<String> {
        Route::new(self.0.models(), model.clone()).advice()
    }

    fn sandbox(&self) -> Option<SandboxKind> {
        self.0.invocation.sandbox
    }
}

pub(super) async fn run(cx: &Context, worker: &Worker) -> Result<Exit, Problem> {
    let Platform { env, home, .. } = cx.platform.clone();
    let console = cx.console;
    let address = cx.invocation.workers.server().or(env.get("TEMPORAL_ADDRESS"));
    let address = address.map(String::from).ok_or_else(|| {
        Problem::usage("a worker needs --temporal").with_remedy("Give the server's address, such as localhost:7233.")
    })?;
    let server = Server::new(&address, &cx.invocation.workers.namespace(&env, None), &env)?;
    let all = [(Queue::Build, remote::Queue::Build), (Queue::Verify, remote::Queue::Verify)];
    let queues =
        all.into_iter().filter(|(queue_name, _)| worker.queues.is_empty() || worker.queues.contains(queue_name));
    let slots = worker.slots.map(usize::from).or(cx.invocation.options.jobs.map(|jobs| jobs as usize)).unwrap_or(2);
    let terms = Capacity { queues: queues.map(|(_, queue)| queue).collect(), slots };
    let machine = || format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id());
    let name = worker.name.as_ref().map_or_else(machine, |name| headline(name, 100));

    let queues: Vec<&str> = terms.queues.iter().map(|queue| queue.name()).collect();
    let ready = (
        format!(
            "Worker {name} takes {} at a time from {}, at {address}.",
            count(slots, "job"),
            queues.join(" and from ")
        ),
        json!({"type": "worker_ready", "worker": name, "queues": queues, "slots": slots, "version": *VERSION}),
    );

    let signals = cx.signals()?;
    let own = Box::new(OwnConfig(cx.config()?));
    let workshop = RemoteWorker::new(name, home, env, app::observer(cx.frontend()), own);
    let on_news = move |news: WorkerEvent<'_>| match news {
        WorkerEvent::Ready => console.result(Page::default().line(PLAIN, &ready.0), &ready.1),
        WorkerEvent::Began { job, attempt } => {
            let json = json!({"type": "job_started", "job": job, "attempt": attempt});
            console.result(Page::default().line(DIM, format!("{job}: attempt {attempt}")), &json);
        }
        WorkerEvent::Ended { job, took, problem } => {
            let why = problem.map(|problem| problem.message.as_str());
            let json = json!({"type": "job_ended", "job": job, "millis": took.as_millis(), "given_up": why});
            let (style, how) =
                why.map_or((PLAIN, "handed in".into()), |why| (YELLOW, format!("given up, since {why},")));
            console
                .result(Page::default().line(style, format!("{job}: {how} after {:.1} s", took.as_secs_f64())), &json);
        }
    };
    remote::temporal::serve(&server, workshop, &terms, on_news, signals.interrupt.wait()).await.map(|()| Exit::Done)
}
