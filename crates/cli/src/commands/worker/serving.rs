//! A worker's own terms, and what it prints.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cluster::{News, Server, Terms};
use engine::{AgentServices, Chats, Engine, RemoteWorker, VERSION, WorkerConfig};
use protocol::text::{count, headline};
use protocol::{Environment, ModelChoice, Problem, SandboxKind};
use serde_json::json;

use super::keys::{Route, provider_of};
use super::{Queue, Worker};
use crate::commands::{Signals, home, pool};
use crate::console::{Console, DIM, PLAIN, Page, YELLOW};
use crate::exit::Exit;
use crate::flags::Flags;
use crate::models::Models;
use crate::render::Progress;
use crate::settings::Settings;

struct Own {
    flags: Flags,
    settings: Settings,
    env: Environment,
    home: PathBuf,
}

impl Own {
    fn models(&self) -> Models<'_> {
        Models { flags: &self.flags, settings: &self.settings, env: &self.env, home: &self.home }
    }
}

impl WorkerConfig for Own {
    fn serves(&self, remote: &str) -> bool {
        self.flags.remote.as_deref().is_none_or(|own| own.trim() == remote)
    }

    fn equip(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem> {
        engine.services = self.settings.services_of_remote(remote, &self.env)?;
        engine.limits = self.settings.limits;
        Ok(())
    }

    fn crew(&self, first: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem> {
        let models = self.models();
        let first = first.clone();
        let chats = Chats::new(move |choice| {
            let mut choice = choice.clone();
            // As on the driver, every model of the first one's provider is at the first one's address.
            if provider_of(&choice.name) == provider_of(&first.name) {
                choice.base_url.clone_from(&first.base_url);
            }
            Route::new(models, choice).connect(models)
        });
        Ok(AgentServices { chats, kit: self.settings.kit(&self.env, &self.home, checkout)?, memory: None })
    }

    fn key_advice(&self, model: &ModelChoice) -> Option<String> {
        Route::new(self.models(), model.clone()).advice()
    }

    fn sandbox(&self) -> Option<SandboxKind> {
        self.flags.sandbox()
    }
}

impl Worker {
    pub(in crate::commands) async fn run(
        &self,
        flags: Flags,
        env: Environment,
        console: Console,
    ) -> Result<Exit, Problem> {
        let address = flags.temporal.as_deref().filter(|it| *it != pool::NONE).or(env.get("TEMPORAL_ADDRESS"));
        let address = address.map(String::from).ok_or_else(|| {
            Problem::usage("a worker needs --temporal")
                .with_remedy("Give the server's address, such as localhost:7233.")
        })?;
        let server = Server::new(&address, &pool::namespace(&flags, &env, None), &env)?;
        let all = [(Queue::Build, engine::Queue::Build), (Queue::Verify, engine::Queue::Verify)];
        let queues = all.into_iter().filter(|(it, _)| self.queues.is_empty() || self.queues.contains(it));
        let slots = self.slots.map(usize::from).or(flags.options().jobs.map(|it| it as usize)).unwrap_or(2);
        let terms = Terms { queues: queues.map(|(_, it)| it).collect(), slots };
        let machine = || format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id());
        let name = self.name.as_ref().map_or_else(machine, |it| headline(it, 100));

        let queues: Vec<&str> = terms.queues.iter().map(|it| it.name()).collect();
        let ready = (
            format!(
                "Worker {name} takes {} at a time from {}, at {address}.",
                count(slots, "job"),
                queues.join(" and from ")
            ),
            json!({"type": "worker_ready", "worker": name, "queues": queues, "slots": slots, "version": *VERSION}),
        );
        let home = home(&env)?;
        let settings = Settings::load(&env)?;
        let mut signals = Signals::catch()?;
        let own = Box::new(Own { flags, settings, env: env.clone(), home: home.clone() });
        let workshop = RemoteWorker::new(name, home, env, Arc::new(Progress::new(console)), own);
        let tell = move |news: News<'_>| match news {
            News::Ready => console.result(Page::default().line(PLAIN, &ready.0), &ready.1),
            News::Began { job, attempt } => {
                let json = json!({"type": "job_started", "job": job, "attempt": attempt});
                console.result(Page::default().line(DIM, format!("{job}: attempt {attempt}")), &json);
            }
            News::Ended { job, took, problem } => {
                let why = problem.map(|it| it.message.as_str());
                let json = json!({"type": "job_ended", "job": job, "millis": took.as_millis(), "given_up": why});
                let (style, how) =
                    why.map_or((PLAIN, "handed in".into()), |why| (YELLOW, format!("given up, since {why},")));
                console.result(
                    Page::default().line(style, format!("{job}: {how} after {:.1} s", took.as_secs_f64())),
                    &json,
                );
            }
        };
        cluster::serve(&server, workshop, &terms, tell, signals.next()).await.map(|()| Exit::Done)
    }
}
