//! The commands. People script against them, so none is ever renamed or removed.

pub mod eval;
mod help;

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub use self::eval::EvalCommand;
pub use self::help::SECTIONS;
use crate::flags::Flags;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 a person is needed, \
                          4 the provider or the machine failed, 130 interrupted.";

/// An AI software developer whose "done" is evidence. With no command, it opens a chat
#[derive(Parser)]
#[command(name = "devagent", version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Take up a chat again [default: the latest]
    #[arg(long = "continue", short = 'c', value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub continue_chat: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

impl Args {
    /// The command line as help and manuals show it, where each command has only the flags that it uses.
    pub fn documented() -> clap::Command {
        help::scope_flags(Self::command())
    }

    /// Parses the command line, and notes which terms came from a flag and not from its variable.
    pub fn read() -> Self {
        // Help and errors come from the second parse, which costs more to set up.
        let matches = Self::command().try_get_matches().unwrap_or_else(|_| Self::documented().get_matches());
        let mut args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let terms = Flags::variables().into_iter().map(|(term, _)| term);
        args.flags.by_flag =
            terms.filter(|term| matches.value_source(term) == Some(ValueSource::CommandLine)).collect();
        args
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the failing tests pass (`fix tests`), or fix a bug that you describe
    Fix {
        #[arg(required_unless_present = "issue", value_name = "tests | BUG")]
        words: Vec<String>,
        /// Take the request from this issue, which the pull request then closes
        #[arg(long, value_name = "NUMBER|URL")]
        issue: Option<String>,
    },
    /// Add a feature, with a test that shows it
    Add {
        #[arg(required_unless_present = "issue", value_name = "FEATURE")]
        words: Vec<String>,
        /// Take the request from this issue, which the pull request then closes
        #[arg(long, value_name = "NUMBER|URL")]
        issue: Option<String>,
    },
    /// Take a request down the shortest path; or carry out a plan or a roadmap
    Run {
        #[arg(value_name = "REQUEST", required_unless_present = "plan", conflicts_with = "plan")]
        words: Vec<String>,
        /// A JSON plan or a Markdown list; - reads standard input
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
    },
    /// Agree a spec and print a plan. Nothing is changed
    Plan {
        #[arg(required = true, value_name = "REQUEST")]
        words: Vec<String>,
        /// Save it for `run --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Describe the project: its parts, entry points and architecture, and how to test it
    Explore {
        /// List what could be refactored instead, as a roadmap for `run --plan`. No model is used
        #[arg(long)]
        smells: bool,
        /// How many smells of each kind
        #[arg(long, default_value_t = 10, value_name = "N", requires = "smells")]
        limit: usize,
    },
    /// Describe a folder, a file or a symbol: its purpose, dependencies, users and tests
    Explain {
        #[arg(value_name = "PATH[:SYMBOL]")]
        target: String,
    },
    /// Answer a question about the code. Nothing is changed
    Ask {
        #[arg(required = true, value_name = "QUESTION")]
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
    /// Show the repository's parts, what depends on what, and the checks of each. No model is used
    Components {
        /// Print the graph as a Mermaid flowchart
        #[arg(long, conflicts_with = "json")]
        mermaid: bool,
        /// Print only those that this request would be routed to
        #[arg(long, value_name = "REQUEST", conflicts_with = "mermaid")]
        route: Option<String>,
    },
    /// Find the places that bear on some words, a symbol, a traceback or a bug report. No chat model is used
    Search(Search),
    /// Measure an agent on tasks with hidden tests
    Eval {
        #[command(subcommand)]
        command: Box<EvalCommand>,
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
        /// Follow the run until it stops, and end with its exit code
        #[arg(long, conflicts_with = "all")]
        watch: bool,
    },
    /// Show a run's verdict, its evidence and its diff
    Show,
    /// Go on with a run that was interrupted, hit a fault, was blocked or spent its budget
    Resume,
    /// Accept what waits for you: a spec, a plan, a suggested answer, a change despite its verdict, or a permission once
    Approve {
        /// Its name or number [default: the first that waits]
        step: Option<String>,
    },
    /// Answer a run's question, or comment on its spec or plan. A permission takes once, run, always or no; `skip` gives up a step of a plan
    Answer {
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
        /// The step that asked [default: the first that waits]
        #[arg(long)]
        step: Option<String>,
    },
    /// Open the spec or the plan that waits for you in $EDITOR
    Edit,
    /// Redirect a running run, or add to a finished one
    Steer {
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
    },
    /// Go back to a step's checkpoint. The later work is kept on a ref
    Rewind {
        /// Its name or number; 0 is the start
        step: String,
    },
    /// End a run for good. Its checkpoints stay on its branch
    Cancel {
        /// Stop only this node of its tree, and all below it
        node: Option<String>,
    },
    /// Search, list, add to or prune what is remembered
    Memory {
        #[command(subcommand)]
        command: Option<MemoryCommand>,
    },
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
    /// Publish a run as a pull request, or bring its pull request up to date
    Pr(Pr),
    /// Try git, the sandbox, the disk, the model and the project's checks, and give the remedies
    Doctor,
    /// Open the browser app: chat, plan, evidence, memory and history
    Serve(Serve),
    /// Take jobs from the Temporal server that --temporal names, until Ctrl-C
    Worker(Worker),
    /// Print the script with which a shell completes these commands
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Print every command, flag and setting, as Markdown
    Manual {
        /// Write the manual pages into this folder instead
        #[arg(long, value_name = "DIR")]
        man: Option<PathBuf>,
    },
    /// Internal: the driver that --detach leaves behind
    #[command(hide = true)]
    Drive,
    /// Internal: carries ports out of a sandbox
    #[command(hide = true)]
    Relay { ports: Vec<u16> },
    /// Remove the worktrees, refs and empty branches that runs left behind
    Clean {
        /// Also delete the branches and transcripts of finished runs, the cached results and the installed packages. A change that is neither applied nor published stays unless you confirm
        #[arg(long)]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum MemoryCommand {
    /// Find the entries that bear on some words, by meaning and by keyword
    Search {
        #[arg(required = true, value_name = "QUERY")]
        words: Vec<String>,
        #[arg(long, default_value_t = 10, value_name = "N")]
        limit: usize,
    },
    /// Print this repository's entries and your own, newest first
    List {
        #[arg(long, default_value_t = 1000, value_name = "N")]
        limit: usize,
    },
    /// Remember a note about this repository
    Add {
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
        /// As a preference of yours, for every repository
        #[arg(long)]
        user: bool,
        /// As a convention of every repository in this one's organisation
        #[arg(long, conflicts_with = "user")]
        organisation: bool,
    },
    /// Store documentation, for the researcher and the other agents
    Ingest {
        #[arg(value_name = "URL|PATH|PACKAGE")]
        source: String,
    },
    /// Remove an entry
    Forget {
        /// Its id, or the start of it
        id: String,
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
pub struct Pr {
    /// The branch to merge into [default: the one that the run began on if the remote has it, else the default branch]
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<String>,
    /// Then fix what CI and reviewers find, push the fixes and reply, until it is merged or closed
    #[arg(long)]
    pub watch: bool,
    /// End the watch once CI has finished and nothing has happened for this long
    #[arg(long, default_value_t = 3600, value_name = "SECONDS", requires = "watch")]
    pub idle: u32,
}

#[derive(clap::Args)]
pub struct Search {
    /// Words, a symbol, a traceback or a whole bug report, of up to 64 KiB; - reads standard input
    #[arg(required = true, value_name = "QUERY")]
    pub words: Vec<String>,
    /// The most files to print
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub limit: usize,
    /// Rank by meaning too, with the embedding model
    #[arg(long)]
    pub semantic: bool,
}

#[derive(clap::Args)]
pub struct Serve {
    /// On 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 7433, value_name = "N")]
    pub port: u16,
    /// Only print the address
    #[arg(long)]
    pub no_open: bool,
}

#[derive(clap::Args)]
pub struct Worker {
    /// How many jobs it does at once from each queue [default: --jobs, else 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub slots: Option<u16>,
    /// Serve only this queue. Repeat it for more [default: both]
    #[arg(long = "queue", value_name = "QUEUE", value_delimiter = ',')]
    pub queues: Vec<Queue>,
    /// What events and proofs call it [default: this machine's name and the process's id]
    #[arg(long, value_name = "NAME", value_parser = crate::flags::not_blank)]
    pub name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Queue {
    /// Sprints and reviews, which call a model
    Build,
    /// The gate's checks, of steps and of merges
    Verify,
}

impl Command {
    /// Whether the command's JSON ends with a result.
    pub fn has_result(&self) -> bool {
        matches!(
            self,
            Self::Fix { .. }
                | Self::Add { .. }
                | Self::Run { .. }
                | Self::Plan { .. }
                | Self::Edit
                | Self::Pr(_)
                | Self::Verify { .. }
                | Self::Resume
                | Self::Approve { .. }
                | Self::Answer { .. }
                | Self::Steer { .. }
        )
    }
}
