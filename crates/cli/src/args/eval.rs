//! The commands under `eval`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum, value_parser};

#[derive(Subcommand)]
pub enum EvalCommand {
    /// Have an agent try each task, and grade it by the hidden tests. The same command takes up an interrupted run
    Run(Run),
    /// Check that each task fails as given and passes with its reference
    Validate {
        #[command(flatten)]
        tasks: Tasks,
        #[command(flatten)]
        test_options: TestOptions,
    },
    /// Make one page of a run's results, with charts, targets and each task's diff
    Report(Report),
    /// Show what changed between two results
    Compare {
        /// The earlier results
        a: PathBuf,
        /// The later ones
        b: PathBuf,
    },
    /// Rate the agent's patches and the references without knowing which is which; or show the ratings
    Review(Review),
    /// Make tasks of this repository's commits that the gate finds proven
    Mine(Mine),
    /// Make a task of a run that failed
    Save(Save),
    /// Write an agent's predictions for SWE-bench instances, for that benchmark's harness to grade
    Predict(Predict),
    /// Show the figures of this repository's real runs
    Stats {
        /// Do not ask the forge what became of pull requests
        #[arg(long)]
        offline: bool,
    },
    /// Say how you liked a run. It is kept on this machine
    Rate {
        /// From 1 to 5
        #[arg(value_parser = value_parser!(u8).range(1..=5))]
        rating: u8,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub tasks: Tasks,
    /// Where the results go, after each task
    #[arg(long, short, default_value = "results.json", value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub agent_options: AgentOptions,
    #[command(flatten)]
    pub test_options: TestOptions,
}

#[derive(Args)]
pub struct Report {
    /// What `eval run` wrote
    #[arg(default_value = "results.json")]
    pub results: PathBuf,
    /// The kind of page [default: html for an output that is named so, else md]
    #[arg(long)]
    pub format: Option<Format>,
    /// Where the page goes [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Take the figure for satisfaction from your ratings of real runs
    #[arg(long)]
    pub satisfaction: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Html,
    #[value(alias = "markdown")]
    Md,
}

#[derive(Args)]
pub struct Review {
    /// What `eval run` wrote. Ratings go to a folder beside it
    #[arg(default_value = "results.json")]
    pub results: PathBuf,
    /// Who is rating. Without it, the ratings so far are shown
    #[arg(long, value_name = "NAME")]
    pub reviewer: Option<String>,
    /// The tasks, for their references [default: those that were run]
    #[arg(long, value_name = "PATH", requires = "reviewer")]
    pub dataset: Option<PathBuf>,
}

#[derive(Args)]
pub struct Mine {
    /// A revision, or a range such as v1..HEAD
    #[arg(default_value = "HEAD")]
    pub range: String,
    /// The folder that the tasks go to
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// Only commits that close an issue with this label. Repeat it for any of several
    #[arg(long = "label", value_name = "LABEL")]
    pub labels: Vec<String>,
    /// Stop at this many tasks
    #[arg(long, default_value_t = 20, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
    /// Look at no more commits than this
    #[arg(long, default_value_t = 500, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub commits: u32,
    /// Do not ask the forge for issues; commit messages describe the tasks
    #[arg(long, conflicts_with = "labels")]
    pub offline: bool,
    #[command(flatten)]
    pub test_options: TestOptions,
}

#[derive(Args)]
pub struct Save {
    /// The folder that the task goes to
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// A commit that solves it. Its tests become the hidden ones, and its code the reference
    #[arg(long, value_name = "REV")]
    pub solution: Option<String>,
    #[command(flatten)]
    pub test_options: TestOptions,
}

#[derive(Args)]
pub struct Predict {
    /// The instances, as JSON or JSON Lines
    #[arg(long, alias = "dataset", value_name = "FILE")]
    pub instances: PathBuf,
    /// Only this instance. Repeat it for more
    #[arg(long = "instance", value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<String>,
    /// Where the predictions go, after each instance
    #[arg(long, short, default_value = "predictions.jsonl", value_name = "FILE")]
    pub output: PathBuf,
    /// A folder of clones, each at OWNER/NAME or with two underscores for the slash [default: one among devagent's data]
    #[arg(long, value_name = "DIR")]
    pub repos: Option<PathBuf>,
    /// Where a missing repository is cloned from
    #[arg(long, default_value = "https://github.com", value_name = "URL")]
    pub clone_from: String,
    #[command(flatten)]
    pub agent_options: AgentOptions,
    #[command(flatten)]
    pub test_options: TestOptions,
}

#[derive(Args)]
pub struct Tasks {
    /// A folder of tasks, or one task's file
    #[arg(long, value_name = "PATH")]
    pub dataset: PathBuf,
    /// Only the tasks of this level. Repeat it for more
    #[arg(long = "level", value_name = "N", value_delimiter = ',', value_parser = value_parser!(u8).range(1..=3))]
    pub levels: Vec<u8>,
    /// Only this task. Repeat it for more
    #[arg(long = "task", value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<String>,
}

#[derive(Args)]
pub struct AgentOptions {
    /// `devagent`, or a command line, which gets the request on standard input and for `{prompt}` or `{prompt_file}`
    #[arg(long, default_value = "devagent", value_name = "COMMAND")]
    pub agent: String,
    /// What reports call the agent
    #[arg(long)]
    pub name: Option<String>,
    /// How long the agent has for each task
    #[arg(long, default_value_t = 1800, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// A variable that the agent gets although it looks like a secret. Repeat it for more
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub agent_env: Vec<String>,
    /// A port on loopback that the agent may reach. Repeat it for more
    #[arg(long, value_name = "PORT", value_delimiter = ',', value_parser = value_parser!(u16).range(1024..))]
    pub agent_port: Vec<u16>,
    /// A file or folder that the agent may read, also in /tmp or among your credentials. Repeat it for more
    #[arg(long, value_name = "PATH")]
    pub agent_read: Vec<PathBuf>,
    /// Replace the output instead of adding to it
    #[arg(long)]
    pub fresh: bool,
}

#[derive(Args)]
pub struct TestOptions {
    /// A Python environment to use, in place of installing the dataset's requirements.txt
    #[arg(long, env = "DEVAGENT_EVAL_VENV", value_name = "DIR")]
    pub venv: Option<PathBuf>,
    /// How long one run of a task's tests may take
    #[arg(long, default_value_t = 600, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub test_timeout: u32,
    /// How much an agent or a test may add to the disk
    #[arg(long, default_value_t = 4096, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    pub max_disk: u32,
}
