//! Which commands judge a tree, and what can be told from a command's words.

use protocol::text::shell_word;

use crate::parts::{self, Part};
use crate::runner::{self, Runner};
use crate::settings::Settings;
use crate::site::Site;
use crate::tree::{Tree, folder, normalised};

#[derive(Clone)]
pub(crate) struct Check {
    pub command: String,
    pub runner: &'static dyn Runner,
    /// Whether nobody named it.
    pub discovered: bool,
    pub part: Option<Part>,
}

impl Check {
    pub fn new(command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), discovered: false, part: None }
    }

    /// The checks that the person gave, else those that the tree's settings name, else those that can be found.
    pub fn all(site: &Site, tree: &Tree, given: &[String]) -> Vec<Self> {
        let named = if given.is_empty() { Settings::of(tree).unwrap_or_default().checks } else { given.to_vec() };
        let discovered = named.is_empty();
        let commands = if discovered { crate::setup::discover(site, tree) } else { named };
        let checks = commands.iter().map(|command| Self { discovered, ..Self::new(command) }).collect();
        if given.is_empty() { parts::with_components(site, tree, checks) } else { checks }
    }
}

/// The words of each command in a list or pipeline, without the assignments and wrappers before the program.
pub(crate) fn simple_commands(script: &str) -> Vec<Vec<String>> {
    pipelines(script).concat()
}

/// The same, grouped by pipeline.
pub(crate) fn pipelines(script: &str) -> Vec<Vec<Vec<String>>> {
    let spaced = script.replace(['\n', ';'], " ; ").replace("&&", " && ").replace("||", " || ");
    let words = shlex::split(&spaced).unwrap_or_default();
    let is_lead = |word: &&String| {
        matches!(
            word.as_str(),
            "env" | "exec" | "time" | "timeout" | "uv" | "poetry" | "pdm" | "pipenv" | "run" | "npx"
        ) || word.contains('=')
            || word.starts_with(|it: char| it.is_ascii_digit() || it == '-')
    };
    let command = |words: &[String]| words.iter().skip_while(is_lead).cloned().collect();
    let pipelines = words.split(|word| matches!(word.as_str(), ";" | "&&" | "||" | "&"));
    pipelines.map(|words| words.split(|word| word == "|").map(command).collect()).collect()
}

/// The command with more options for its last part, if that part fits and nothing could take them another way.
pub(crate) fn appended(command: &str, fits: impl Fn(&[String]) -> bool, options: &str) -> Option<String> {
    let is_simple = !command.contains(['#', '<', '>', '(', '`']) && !command.contains(" -- ");
    let ends_so = simple_commands(command.trim_end()).last().is_some_and(|words| fits(words));
    (is_simple && ends_so).then(|| format!("{} {}", command.trim_end(), options.trim_start()))
}

/// The command, run beside that file.
pub(crate) fn in_folder_of(path: &str, command: &str) -> String {
    match folder(path).trim_end_matches('/') {
        "" => command.to_owned(),
        folder => format!("cd {} && {command}", shell_word(&format!("./{folder}"))),
    }
}

/// The folder that a command starts by changing to: empty, or ending in `/`.
pub(crate) fn folder_of(command: &str) -> String {
    match simple_commands(command).first().map(Vec::as_slice) {
        Some([cd, path]) if cd == "cd" && !normalised(path).is_empty() => normalised(path) + "/",
        _ => String::new(),
    }
}
