//! A worker's own terms, and what it prints.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cluster::{News, Server, Terms};
use engine::{Crew, Engine, Outfit, VERSION, Workshop};
use protocol::text::{count, headline};
use protocol::{Environment, ModelChoice, Problem, SandboxKind};
use serde_json::json;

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

impl Outfit for Own {
    fn equip(&self, engine: &mut Engine, remote: &str) -> Result<(), Problem> {
        (engine.services, engine.limits) = (self.settings.services_of_remote(remote, &self.env)?, self.settings.limits);
        Ok(())
    }

    /// The run names the model. The worker has the key, and may know the server by another address.
    fn crew(&self, first: &ModelChoice, checkout: &Path) -> Result<Crew<'_>, Problem> {
        let Self { flags, settings, env, home } = self;
        let models = Models { flags, settings, env, home };
        let first = ModelChoice { base_url: models.own_address(first).or(first.base_url.clone()), ..first.clone() };
        Ok(Crew { chats: models.chats(first), kit: settings.kit(env, home, checkout)?, memory: None })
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
        let (home, settings, mut signals) = (home(&env)?, Settings::load(&env)?, Signals::catch()?);
        let own = Box::new(Own { flags, settings, env: env.clone(), home: home.clone() });
        let workshop = Workshop::new(name, home, env, Arc::new(Progress::new(console)), own);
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
