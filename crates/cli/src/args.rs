//! The commands and their flags. People script against them, so none is ever renamed or removed.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use protocol::{Options, SandboxKind, Usd, Verdict};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 a person is needed, \
                          4 the provider or the machine failed, 130 interrupted.";

/// An AI software developer whose "done" is evidence
#[derive(Parser)]
#[command(name = "devagent", version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the failing tests pass (`fix tests`), or fix a bug that you describe
    Fix {
        #[arg(required = true, value_name = "tests | BUG")]
        words: Vec<String>,
    },
    /// Add a feature, with a test that shows it
    Add {
        #[arg(required = true, value_name = "FEATURE")]
        words: Vec<String>,
    },
    /// Judge anybody's change, uncommitted work included. No model is used
    Verify {
        /// Compare with where HEAD left this revision [default: the default branch]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
        /// Print the report as Markdown, for a CI summary
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Show or check the signed record of a verdict
    Proof {
        #[command(subcommand)]
        command: Option<ProofCommand>,
    },
    /// Say where a run stands
    Status {
        /// List all of this repository's runs
        #[arg(long)]
        all: bool,
    },
    /// Show a run's verdict, its evidence and its diff
    Show,
    /// Go on with a run that was interrupted, hit a fault, was blocked or spent its budget
    Resume,
    /// Take a change that is waiting for a person, despite its verdict
    Approve,
    /// Merge a run's change into your files, keeping your own edits
    Apply {
        /// On a conflict, write markers instead of changing nothing
        #[arg(long)]
        markers: bool,
    },
    /// Take a run's change out of your files, keeping later edits
    Undo {
        /// On a conflict, write markers instead of changing nothing
        #[arg(long)]
        markers: bool,
    },
    /// Try git, the sandbox, the disk, the model and the project's checks, and give the remedies
    Doctor,
    /// Internal: carries ports out of a sandbox
    #[command(hide = true)]
    Relay { ports: Vec<u16> },
    /// Remove the worktrees, refs and empty branches that runs left behind
    Clean {
        /// Also delete the branches of runs that are done, and the cached results
        #[arg(long)]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum ProofCommand {
    /// Print what was run and found, and who signed it
    Show {
        /// A commit or branch [default: the last run's branch until it is applied, else your files]
        revision: Option<String>,
    },
    /// Fail unless the proof is signed by a trusted key, and is of exactly these files
    Check {
        /// A commit or branch [default: the last run's branch until it is applied, else your files]
        revision: Option<String>,
        /// Run the gate again instead of trusting the signer
        #[arg(long)]
        rerun: bool,
    },
}

#[derive(clap::Args)]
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
    /// A picture that goes with the request. Repeat it for more
    #[arg(long = "image", global = true, value_name = "FILE")]
    pub images: Vec<PathBuf>,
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
    /// Wait before the whole run could cost more than this [default: 5 for a paid provider]
    #[arg(long, global = true, env = "DEVAGENT_MAX_COST", value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<Usd>,
    /// How commands are isolated [default: bubblewrap]
    #[arg(long, global = true, env = "DEVAGENT_SANDBOX", value_name = "KIND")]
    sandbox: Option<Sandbox>,
    /// Apply the change to your files once it is done
    #[arg(long, global = true)]
    pub apply: bool,
    /// Ask no questions. This never lifts a verdict
    #[arg(short, long, global = true)]
    pub yes: bool,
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
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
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
    None,
}

impl Command {
    /// Whether its JSON ends with a result.
    pub fn has_result(&self) -> bool {
        matches!(self, Self::Fix { .. } | Self::Add { .. } | Self::Verify { .. } | Self::Resume | Self::Approve)
    }
}

impl Flags {
    pub fn accept(&self) -> Option<Verdict> {
        self.accept.map(|accept| match accept {
            Accept::Passed => Verdict::Passed,
            Accept::Unverified => Verdict::Unverified,
        })
    }

    pub fn sandbox(&self) -> Option<SandboxKind> {
        self.sandbox.map(|sandbox| match sandbox {
            Sandbox::Bubblewrap => SandboxKind::Bubblewrap,
            Sandbox::None => SandboxKind::None,
        })
    }

    pub fn options(&self) -> Options {
        Options {
            checks: self.checks.clone(),
            accept: self.accept(),
            accept_tests: self.accept_tests.clone(),
            max_tokens: self.max_tokens,
            max_cost: self.max_cost,
            sandbox: self.sandbox().unwrap_or_default(),
            apply: self.apply,
            no_review: self.no_review,
            no_hooks: self.no_hooks,
            no_lint: self.no_lint,
            quick: self.quick,
            coverage: (self.coverage || self.no_coverage).then_some(self.coverage),
            min_coverage: self.min_coverage,
            mutate: self.mutate,
        }
    }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn dollars(text: &str) -> Result<Usd, &'static str> {
    text.trim().trim_start_matches('$').parse().unwrap_or(f64::NAN).try_into()
}
