//! The commands under `eval`.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};

#[derive(Subcommand)]
pub enum EvalCommand {
    /// Check that each task fails as given and passes with its reference
    Validate {
        #[command(flatten)]
        tasks: Tasks,
        #[command(flatten)]
        bench: Bench,
    },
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
pub struct Bench {
    /// How many tasks run side by side [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub jobs: Option<u32>,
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
