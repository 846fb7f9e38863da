//! What a person chose for one start of the program, by flag or by variable.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use protocol::{Environment, Options, Problem, SandboxKind};
use serde::{Deserialize, Serialize};

/// Whatever is not given here comes from the run, if it has begun, and else from the settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Invocation {
    /// A folder in the checkout. Paths in a person's words are taken from it.
    pub folder: PathBuf,
    /// The name of the run to act on, or either end of it.
    pub run: Option<String>,
    pub models: ModelOptions,
    pub options: Options,
    /// The sandbox, if one was named. `options` has the default in that place.
    pub sandbox: Option<SandboxKind>,
    pub workers: WorkerOptions,
    pub core_file: Option<PathBuf>,
    pub images: Vec<PathBuf>,
    /// The files and links that go with the first message.
    pub attach: Vec<String>,
    pub notify: Option<String>,
    pub detach: bool,
    pub no_model: bool,
    /// The terms, such as `max_cost`, that have a variable but were given by their flag.
    pub by_flag: BTreeSet<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModelOptions {
    pub model: Option<String>,
    pub stronger: Option<String>,
    pub reviewer: Option<String>,
    pub planner: Option<String>,
    pub base_url: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WorkerOptions {
    /// The address of Temporal's server, or [`WorkerOptions::NONE`].
    pub temporal: Option<String>,
    pub namespace: Option<String>,
    /// The git remote through which code reaches the workers. `pr` takes it as the remote to push to.
    pub remote: Option<String>,
    pub listen: Option<SocketAddr>,
    pub advertise: Option<String>,
}

impl Invocation {
    /// The invocation as it counts for a run that has begun: no variable replaces what a flag chose for that run.
    /// [`Models::choose`](super::Models::choose) does the same for the address.
    pub(crate) fn yielding_to(&self, run: &Options) -> Self {
        let yields = |term: &str| run.is_chosen_by_flag(term) && !self.by_flag.contains(term);
        let mut invocation = self.clone();
        let Self { models, options, sandbox, .. } = &mut invocation;
        // Another provider's model would leave the chosen address behind.
        if !self.by_flag.contains("model") && (yields("model") || yields("base_url")) {
            models.model = None;
        }
        models.stronger.take_if(|_| yields("stronger_model"));
        models.reviewer.take_if(|_| yields("reviewer_model"));
        models.planner.take_if(|_| yields("planner_model"));
        options.max_tokens.take_if(|_| yields("max_tokens"));
        options.max_cost.take_if(|_| yields("max_cost"));
        options.sprint_seconds.take_if(|_| yields("sprint_seconds"));
        options.jobs.take_if(|_| yields("jobs"));
        options.max_depth.take_if(|_| yields("max_depth"));
        options.max_agents.take_if(|_| yields("max_agents"));
        options.sandbox_image.take_if(|_| yields("sandbox_image"));
        sandbox.take_if(|_| yields("sandbox"));
        invocation
    }

    /// The invocation with that budget, as if flags had given it.
    pub(crate) fn with_budget(&self, dollars: Option<f64>, tokens: Option<u64>) -> Result<Self, Problem> {
        let mut invocation = self.clone();
        if let Some(dollars) = dollars {
            invocation.options.max_cost = Some(dollars.try_into().map_err(Problem::usage)?);
            invocation.by_flag.insert("max_cost".into());
        }
        if let Some(tokens) = tokens {
            invocation.options.max_tokens = Some(tokens);
            invocation.by_flag.insert("max_tokens".into());
        }
        Ok(invocation)
    }
}

impl WorkerOptions {
    /// The address with which a run goes on without workers.
    pub const NONE: &str = "none";

    /// The address of Temporal's server, if workers are asked for.
    pub fn server(&self) -> Option<&str> {
        self.temporal.as_deref().filter(|address| *address != Self::NONE)
    }

    /// Temporal's namespace. `earlier` is the one that the run had so far.
    pub fn namespace(&self, env: &Environment, earlier: Option<&str>) -> String {
        self.namespace.as_deref().or(earlier).or(env.get("TEMPORAL_NAMESPACE")).unwrap_or("default").trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use protocol::Usd;

    use super::*;

    #[test]
    fn only_a_flag_replaces_the_cap_that_a_flag_chose() {
        let run = Options { chosen_by_flag: Some(["max_cost".to_owned()].into()), ..Options::default() };
        let options = Options { max_cost: Some(Usd(50)), max_tokens: Some(9), ..Options::default() };
        let by_variable = Invocation { options, ..Invocation::default() };
        let given = by_variable.yielding_to(&run).options;
        assert_eq!((given.max_cost, given.max_tokens), (None, Some(9)));

        let by_flag = by_variable.with_budget(Some(2.0), None).unwrap();
        assert_eq!(by_flag.yielding_to(&run).options.max_cost.map(f64::from), Some(2.0));
    }
}
