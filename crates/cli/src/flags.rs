//! The flags that all commands share. People script against them, so none is ever renamed or removed.
//! `args/help.rs` says which commands show each in their help.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use app::config::{Invocation, ModelOptions, WorkerOptions};
use clap::ValueEnum;
use protocol::{Options, Permission, SandboxKind, Usd, Verdict};

#[derive(Clone, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Flags {
    /// Work in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".", hide_default_value = true)]
    pub folder: PathBuf,
    /// The run to act on [default: the repository's latest]
    #[arg(long, global = true, value_name = "ID")]
    pub run: Option<String>,
    /// From anthropic, openai, openrouter, lmstudio, ollama, compat or embedded [default: by your keys, else a local
    /// server, else a small embedded model]
    #[arg(long, global = true, env = "DEVAGENT_MODEL", value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// The model that takes over after two attempts have failed
    #[arg(long, global = true, env = "DEVAGENT_STRONGER_MODEL", value_name = "PROVIDER/NAME")]
    pub stronger_model: Option<String>,
    /// The model that reviews each change [default: that of --model]
    #[arg(long, global = true, env = "DEVAGENT_REVIEWER_MODEL", value_name = "PROVIDER/NAME")]
    pub reviewer_model: Option<String>,
    /// The model that writes specs and plans [default: the stronger model, else that of --model]
    #[arg(long, global = true, env = "DEVAGENT_PLANNER_MODEL", value_name = "PROVIDER/NAME")]
    pub planner_model: Option<String>,
    /// A core file that goes with the request. gdb reads its backtrace
    #[arg(long, global = true, value_name = "FILE")]
    pub core: Option<PathBuf>,
    /// A picture that goes with the request. Repeat it for more
    #[arg(long = "image", global = true, value_name = "FILE")]
    pub images: Vec<PathBuf>,
    /// A document, a picture or a link that goes with your words. Repeat it for more
    #[arg(long, global = true, value_name = "FILE|URL")]
    pub attach: Vec<String>,
    /// The server's address, such as `http://localhost:8080/v1`. Its key is read from `DEVAGENT_API_KEY`
    #[arg(long, global = true, env = "DEVAGENT_BASE_URL", hide_env_values = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// A command that must pass. Repeat it for more; they replace the discovered checks
    #[arg(long = "check", global = true, value_name = "CMD", value_parser = not_blank)]
    pub checks: Vec<String>,
    /// Settle for a verdict below proven
    #[arg(long, global = true, value_name = "VERDICT")]
    accept: Option<Accept>,
    /// Let the tests that match be changed or removed. Repeat it for more
    #[arg(long, global = true, value_name = "PATTERN", value_parser = not_blank)]
    pub accept_tests: Vec<String>,
    /// Stop when the whole run has used this many tokens
    #[arg(long, global = true, env = "DEVAGENT_MAX_TOKENS", value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Wait before the whole run could cost more than this [default: 5, unless every model is free]
    #[arg(long, global = true, env = "DEVAGENT_MAX_COST", value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<Usd>,
    /// How long a builder works before it hands over to a fresh one [default: 1200]
    #[arg(long, global = true, env = "DEVAGENT_SPRINT_SECONDS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sprint_seconds: Option<u32>,
    /// Run up to this many agents at once, on steps that do not wait for each other [default: one step after another]
    #[arg(short, long, global = true, env = "DEVAGENT_JOBS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    jobs: Option<u32>,
    /// How many levels of agents there may be below the root [default: 2]
    #[arg(long, global = true, env = "DEVAGENT_MAX_DEPTH", value_name = "N", value_parser = clap::value_parser!(u32).range(..=8))]
    max_depth: Option<u32>,
    /// How many agents the leads may spawn, all together [default: 32]
    #[arg(long, global = true, env = "DEVAGENT_MAX_AGENTS", value_name = "N")]
    max_agents: Option<u32>,
    /// Give a permission beforehand. Repeat it for both
    #[arg(long, global = true, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Allow>,
    /// Go on in the background. `status --watch` follows the run
    #[arg(long, global = true)]
    pub detach: bool,
    /// A command or a webhook's address that gets each checkpoint, question and result as JSON
    #[arg(long, global = true, env = "DEVAGENT_NOTIFY", hide_env_values = true, value_name = "CMD|URL")]
    pub notify: Option<String>,
    /// The container's image [default: the dev container's]
    #[arg(long, global = true, env = "DEVAGENT_SANDBOX_IMAGE", value_name = "IMAGE", value_parser = not_blank)]
    pub sandbox_image: Option<String>,
    /// How commands are isolated [default: bubblewrap; seatbelt on macOS]
    #[arg(long, global = true, env = "DEVAGENT_SANDBOX", value_name = "KIND")]
    sandbox: Option<Sandbox>,
    /// Apply the change to your files once it is done
    #[arg(long, global = true)]
    pub apply: bool,
    /// Open a pull request once the change is done
    #[arg(long, global = true)]
    pub pr: bool,
    /// As --pr, and each step of a plan gets a pull request against its parent's branch
    #[arg(long, global = true)]
    pub pr_per_step: bool,
    /// Assume instead of asking, and approve plans. This never lifts a verdict
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// In explore, explain and ask, print only the facts
    #[arg(long, global = true)]
    pub no_model: bool,
    /// Let the gate alone judge
    #[arg(long, global = true)]
    no_review: bool,
    /// Leave the repository's pre-commit hook out of the checks
    #[arg(long, global = true)]
    no_hooks: bool,
    /// Leave the project's build, linters and type checkers out of the checks
    #[arg(long, global = true)]
    no_lint: bool,
    /// Run only the tests that are related to the change
    #[arg(long, global = true)]
    quick: bool,
    /// Measure the coverage of the changed lines [default: in verify, if the suite takes under 10 s]
    #[arg(long, global = true)]
    coverage: bool,
    /// Do not measure it
    #[arg(long, global = true, conflicts_with_all = ["coverage", "min_coverage"])]
    no_coverage: bool,
    /// Reject a change if the tests run less of its lines than this
    #[arg(long, global = true, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    min_coverage: Option<u8>,
    /// Undo each changed hunk in turn, and list those that no test misses
    #[arg(long, global = true)]
    mutate: bool,
    /// Send the run's jobs to workers through this Temporal server. `none` has a run go on without them
    #[arg(long, global = true, value_name = "ADDRESS", value_parser = not_blank)]
    pub temporal: Option<String>,
    /// Temporal's namespace [default: `TEMPORAL_NAMESPACE`, else default]
    #[arg(long, global = true, alias = "temporal-namespace", value_name = "NAME", value_parser = not_blank)]
    pub namespace: Option<String>,
    /// With --temporal, the git remote through which code reaches the workers. For `pr`, the one to push to [default
    /// there: origin]
    #[arg(long, global = true, value_name = "NAME|URL")]
    pub remote: Option<String>,
    /// With --temporal, where the driver listens for its workers [default: any port, on its address towards Temporal]
    #[arg(long, global = true, value_name = "IP:PORT")]
    pub listen: Option<std::net::SocketAddr>,
    /// With --temporal, the URL at which workers reach that, if a proxy or a tunnel is between them
    #[arg(long, global = true, value_name = "URL", value_parser = web_address)]
    pub advertise: Option<String>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Write a diagnostic log to standard error. Repeat it for more detail. `DEVAGENT_LOG=debug` does the same
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The terms, such as `max_cost`, that have a variable and were given by their flag.
    #[arg(skip)]
    pub by_flag: BTreeSet<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Accept {
    Passed,
    Unverified,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sandbox {
    #[value(alias = "bwrap")]
    Bubblewrap,
    Docker,
    Podman,
    Seatbelt,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Allow {
    Network,
    Install,
}

impl Flags {
    /// Each term that a variable can set, with that variable.
    pub fn variables() -> Vec<(String, OsString)> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("flags"));
        command.get_arguments().filter_map(|arg| Some((arg.get_id().to_string(), arg.get_env()?.to_owned()))).collect()
    }

    fn accept(&self) -> Option<Verdict> {
        self.accept.map(|accept| match accept {
            Accept::Passed => Verdict::Passed,
            Accept::Unverified => Verdict::Unverified,
        })
    }

    fn sandbox(&self) -> Option<SandboxKind> {
        self.sandbox.map(|sandbox| match sandbox {
            Sandbox::Bubblewrap => SandboxKind::Bubblewrap,
            Sandbox::Docker => SandboxKind::Docker,
            Sandbox::Podman => SandboxKind::Podman,
            Sandbox::Seatbelt => SandboxKind::Seatbelt,
            Sandbox::None => SandboxKind::None,
        })
    }

    /// The flags that say how a run is judged and limited, as arguments for another `devagent`.
    pub fn terms(&self) -> Vec<String> {
        let switches = [
            ("--no-review", self.no_review),
            ("--no-hooks", self.no_hooks),
            ("--no-lint", self.no_lint),
            ("--quick", self.quick),
            ("--mutate", self.mutate),
        ];
        let mut terms: Vec<_> = switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).into()).collect();
        terms.extend(self.accept().map(|verdict| format!("--accept={verdict}")));
        terms.extend(self.checks.iter().map(|check| format!("--check={check}")));
        terms.extend(self.accept_tests.iter().map(|pattern| format!("--accept-tests={pattern}")));
        terms.extend(self.max_tokens.map(|tokens| format!("--max-tokens={tokens}")));
        terms.extend(self.sprint_seconds.map(|seconds| format!("--sprint-seconds={seconds}")));
        terms.extend(self.min_coverage.map(|percent| format!("--min-coverage={percent}")));
        terms.extend(self.max_depth.map(|depth| format!("--max-depth={depth}")));
        terms.extend(self.max_agents.map(|agents| format!("--max-agents={agents}")));
        terms.extend(
            self.allow
                .iter()
                .filter_map(ValueEnum::to_possible_value)
                .map(|value| format!("--allow={}", value.get_name())),
        );
        terms
    }

    pub fn invocation(&self) -> Invocation {
        Invocation {
            folder: self.folder.clone(),
            run: self.run.clone(),
            models: ModelOptions {
                model: self.model.clone(),
                stronger: self.stronger_model.clone(),
                reviewer: self.reviewer_model.clone(),
                planner: self.planner_model.clone(),
                base_url: self.base_url.clone(),
            },
            options: self.options(),
            sandbox: self.sandbox(),
            workers: WorkerOptions {
                temporal: self.temporal.clone(),
                namespace: self.namespace.clone(),
                remote: self.remote.clone(),
                listen: self.listen,
                advertise: self.advertise.clone(),
            },
            core_file: self.core.clone(),
            images: self.images.clone(),
            attach: self.attach.clone(),
            notify: self.notify.clone(),
            detach: self.detach,
            no_model: self.no_model,
            by_flag: self.by_flag.clone(),
        }
    }

    fn options(&self) -> Options {
        let permission = |allow: &Allow| match allow {
            Allow::Network => Permission::Network,
            Allow::Install => Permission::Install,
        };
        Options {
            sprint_seconds: self.sprint_seconds,
            sandbox_image: self.sandbox_image.clone(),
            allow: self.allow.iter().map(permission).collect(),
            checks: self.checks.clone(),
            accept: self.accept(),
            accept_tests: self.accept_tests.clone(),
            max_tokens: self.max_tokens,
            max_cost: self.max_cost,
            sandbox: self.sandbox().unwrap_or_default(),
            apply: self.apply,
            pr: self.pr || self.pr_per_step,
            pr_per_step: self.pr_per_step,
            issue: None,
            no_review: self.no_review,
            no_hooks: self.no_hooks,
            no_lint: self.no_lint,
            quick: self.quick,
            coverage: (self.coverage || self.no_coverage).then_some(self.coverage),
            min_coverage: self.min_coverage,
            mutate: self.mutate,
            yes: self.yes,
            jobs: self.jobs,
            max_depth: self.max_depth,
            max_agents: self.max_agents,
            ..Options::default()
        }
    }
}

pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn dollars(text: &str) -> Result<Usd, &'static str> {
    text.trim().trim_start_matches('$').parse().unwrap_or(f64::NAN).try_into()
}

fn web_address(text: &str) -> Result<String, &'static str> {
    let is_plain =
        |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.query().is_none();
    url::Url::parse(text.trim())
        .ok()
        .filter(is_plain)
        .map(Into::into)
        .ok_or("it is no URL such as https://driver.example.com")
}
