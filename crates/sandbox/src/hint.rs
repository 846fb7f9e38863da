//! Explains a failure that comes from a path which the user has and commands cannot see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::visibility::{Visibility, real_path_of};

const BEFORE_PATH: &str = "[The sandbox hides ";
const AFTER_PATH: &str = ", which exists on this machine. ";
/// How the user lets commands see a hidden path.
pub const HOW_TO_SHOW: &str = "To let commands read it, name it in ~/.config/devagent/config.toml, as `paths = \
                               ['THE PATH']` under `[services.'PATH OF THE REPOSITORY']`.";
/// The phrases, in lower case, with which programs report a missing path.
const COMPLAINTS: &str = "no such,not found,enoent,not exist,cannot,can't,could not,couldn't,unable to,failed to,\
                          not permitted";
const MAX_PATHS_TRIED: usize = 200;
const MAX_HINTS: usize = 3;

pub(crate) struct Hints {
    pub(crate) visibility: Visibility,
    pub(crate) checkout: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// Without mounts, the user's folders and the private ones that commands are sent to.
    pub(crate) moved: Vec<(PathBuf, PathBuf)>,
    /// Whether commands are kept from the user's files at their own paths too.
    pub(crate) is_confined: bool,
}

impl Hints {
    /// Adds a line to a failed command's output for each hidden path that it complains of.
    pub(crate) fn add_to(&self, output: &mut String) {
        let complaints = output.lines().filter(|line| line.contains('/') && is_complaint(line));
        let words = complaints.flat_map(|line| {
            let quoted = line.split(['\'', '"', '`']);
            quoted.chain(line.split([' ', '\'', '"', '`', ':', '(', ')', ',']))
        });
        let paths = words.filter(|word| word.contains('/')).take(MAX_PATHS_TRIED);
        let hidden: BTreeSet<PathBuf> = paths.filter_map(|word| self.hidden(word)).collect();
        for path in hidden.iter().take(MAX_HINTS) {
            if !output.ends_with('\n') {
                output.push('\n');
            }
            *output += &format!("{BEFORE_PATH}{}{AFTER_PATH}{HOW_TO_SHOW}]\n", path.display());
        }
    }

    fn hidden(&self, word: &str) -> Option<PathBuf> {
        let path = match word.strip_prefix("~/") {
            Some(below) => self.home.as_ref()?.join(below),
            None => self.checkout.join(word),
        };
        let users = self.moved.iter().find_map(|(users, private)| Some(users.join(path.strip_prefix(private).ok()?)));
        let real = real_path_of(&users.or(self.is_confined.then_some(path))?)?;
        // The user's own runs of the tests leave files of the same names there.
        let is_temporary = ["/tmp", "/var/tmp", "/run", "/dev/shm"].iter().any(|folder| real.starts_with(folder))
            && word.starts_with('/')
            && !self.home.as_ref().is_some_and(|home| real.starts_with(home));
        let is_readable = real.is_file() || real.is_dir();
        (is_readable && !is_temporary && self.visibility.lacks(&real)).then_some(real)
    }
}

fn is_complaint(line: &str) -> bool {
    let line = line.to_lowercase();
    COMPLAINTS.split(',').any(|error_output| line.contains(error_output))
}

/// The paths that a command failed to find because the sandbox hides them, read back from its output.
pub fn hidden_paths(output: &str) -> impl Iterator<Item = &Path> {
    output.lines().filter_map(|line| Some(Path::new(line.strip_prefix(BEFORE_PATH)?.split_once(AFTER_PATH)?.0)))
}
