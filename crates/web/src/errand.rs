//! What the server asks of a `devagent` process, and what that reports back.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use protocol::{Problem, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub const MOST_FILES: usize = 8;
/// Of a message's files together.
pub const MAX_UPLOAD_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub repository: PathBuf,
    pub run: Option<RunId>,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// A message in the run's conversation, or the first of a new one.
    Say {
        text: String,
        files: Vec<Upload>,
    },
    Order(Order),
    /// `explore`, and `memory ingest` of the repository's own documents.
    Explore,
    /// Which model a new run would get.
    Model,
    /// `memory search`, or with no words `memory list`.
    Recall {
        words: String,
    },
    Remember {
        text: String,
        reach: Reach,
    },
    Correct {
        id: String,
        text: String,
    },
    Forget {
        id: String,
    },
}

/// But for `hand_in`, each is the terminal's command of that name.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Order {
    /// Accepts what waits: a suggested answer, a spec, a plan, or a change despite its verdict.
    Approve { step: Option<String> },
    /// Answers a question, or comments on a spec or a plan.
    Answer { text: String, step: Option<String> },
    /// Redirects a running run, or adds to a finished one.
    Steer {
        text: String,
        /// What the text is a comment on, such as `calc.py:12`.
        about: Option<String>,
    },
    /// Replaces the spec (Markdown) or the plan (JSON) that waits.
    Edit { text: String },
    /// Gives the edits made in the run's machine to the gate. The text says what they are.
    HandIn { text: String },
    /// Goes back to a step's checkpoint; `0` is the start.
    Rewind { step: String },
    /// Goes on with a run that stopped, maybe with a larger budget.
    Resume { max_cost: Option<f64>, max_tokens: Option<u64> },
    /// Ends a run for good, or only that node of its tree.
    Cancel { node: Option<String> },
    /// Opens a pull request, or brings it up to date.
    Pr,
    /// Merges the change into the checkout.
    Apply {
        #[serde(default)]
        markers: bool,
    },
    /// Takes the change out of the checkout.
    Undo {
        #[serde(default)]
        markers: bool,
    },
}

/// Where a memory is recalled.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    Repository,
    Organisation,
    User,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub name: String,
    pub base64: String,
}

/// A line of an errand's output. Any other line is JSON as the terminal's `--json` prints it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "report", rename_all = "snake_case")]
pub enum Report {
    /// An event of this run is in the ledger. What follows is about that run.
    Stored { run: RunId },
    /// What is going on, until the next event.
    Doing { text: String },
    /// A line of an answer that is being written.
    Prose { line: String },
}

impl Task {
    /// Whether it may go on to drive a run, so that nobody waits for its end.
    pub(crate) fn drives(&self) -> bool {
        use Order::{Answer, Approve, Edit, HandIn, Resume, Steer};
        matches!(
            self,
            Self::Say { .. }
                | Self::Order(
                    Approve { .. } | Answer { .. } | Steer { .. } | Edit { .. } | HandIn { .. } | Resume { .. }
                )
        )
    }
}

pub(crate) fn too_large() -> Problem {
    Problem::usage(format!("a message can have {MOST_FILES} files, of {} MiB together", MAX_UPLOAD_BYTES >> 20))
        .with_remedy("Send fewer, or name a file on this machine as @PATH.")
}

impl Upload {
    /// Writes them below `home`, which only its owner reads, for as long as the folder is kept.
    pub fn save(files: &[Self], home: &Path) -> Result<(TempDir, Vec<String>), Problem> {
        let uploads = home.join("uploads");
        let folder =
            fs_err::create_dir_all(&uploads).and_then(|()| TempDir::new_in(uploads)).map_err(Problem::fault)?;
        let save = |(at, file): (usize, &Self)| {
            let bytes = base64::prelude::BASE64_STANDARD.decode(&file.base64);
            let bytes = bytes.map_err(|error| Problem::usage(format!("a file is not in base64: {error}")))?;
            let name = Path::new(&file.name).file_name().filter(|it| it.len() <= 200 && !file.name.contains('\0'));
            let own = folder.path().join(at.to_string());
            let path = own.join(name.unwrap_or("file".as_ref()));
            fs_err::create_dir(own).and_then(|()| fs_err::write(&path, bytes)).map_err(Problem::fault)?;
            Ok(path.display().to_string())
        };
        let paths = files.iter().enumerate().map(save).collect::<Result<_, Problem>>()?;
        Ok((folder, paths))
    }
}
