//! Explains a failure that comes from a variable which the user has and commands do not get.

use std::collections::BTreeMap;
use std::path::PathBuf;

use protocol::Environment;

use crate::layout::Layout;
use crate::shell::is_name;
use crate::{Services, tree, variables};

const BEFORE_NAME: &str = "[The sandbox withholds the variable ";
const AFTER_NAME: &str = ". ";
/// The phrases, in lower case, with which programs report a variable that is not set.
const COMPLAINTS: &str = "keyerror,not set,n't set,unset,missing,required,undefined,not defined,unbound,not found,\
                          notpresent,not present,not provided,must be,empty,set the,please set,improperlyconfigured";
/// Test runners quote the source around a failure, with complaints that were never made.
const SOURCE: [&str; 5] = ["raise ", "throw ", "assert ", "except ", "#"];
const FILE_BYTES: u64 = 64 << 10;
const MAX_HINTS: usize = 3;

/// Each variable's name, with the ignored file that defines it, or `None` if it is from the user's shell.
#[derive(Default)]
pub(crate) struct Withheld(BTreeMap<String, Option<PathBuf>>);

impl Withheld {
    pub(crate) fn find(layout: &Layout, env: &Environment) -> Self {
        let mut names = BTreeMap::new();
        let left_out = layout.ignored.iter().filter(|file| !layout.services.files.contains(file));
        for file in left_out.filter(|file| secrets::is_named_like_secret(&tree::name_of(file))) {
            for name in tree::read_start(&layout.checkout.join(file), FILE_BYTES).lines().filter_map(defined_name) {
                names.entry(name.to_owned()).or_insert_with(|| Some(file.clone()));
            }
        }
        names.extend(variables::secret_names(env).map(|name| (name.to_owned(), None)));
        let given = layout.services.variables(variables::for_commands(env, layout.network), env);
        names.retain(|name, _| given.get(name).is_none());
        Self(names)
    }

    /// Adds a line to a failed command's output for each of the variables that it complains of.
    pub(crate) fn add_to(&self, output: &mut String) {
        if self.0.is_empty() {
            return;
        }
        let complaints = complaints(output);
        let missed = self.0.iter().filter(|(name, _)| complaints.iter().any(|line| names_variable(line, name)));
        let hints: Vec<String> = missed.take(MAX_HINTS).map(|(name, file)| hint(name, file.as_ref())).collect();
        if !hints.is_empty() && !output.ends_with('\n') {
            output.push('\n');
        }
        output.extend(hints);
    }
}

/// Whether the user has this variable, and commands lack it because it is taken for a secret.
pub fn is_withheld(name: &str, env: &Environment, services: &Services) -> bool {
    env.get(name).is_some()
        && variables::secret_names(env).any(|secret| secret == name)
        && services.variables(variables::for_commands(env, true), env).get(name).is_none()
}

fn hint(name: &str, file: Option<&PathBuf>) -> String {
    let (why, setting) = match file {
        Some(file) => (
            format!("It is in {}, an ignored file that is named like a secret", file.display()),
            format!("files = ['{}']", file.display()),
        ),
        None => ("It looks like a secret".to_owned(), format!("variables = ['{name}']")),
    };
    format!(
        "{BEFORE_NAME}{name}{AFTER_NAME}{why}. To let commands have it, put `{setting}` under \
         `[services.'PATH OF THE REPOSITORY']` in ~/.config/devagent/config.toml.]\n"
    )
}

fn defined_name(line: &str) -> Option<&str> {
    let name = line.trim_start().trim_start_matches("export ").split_once('=')?.0.trim();
    (is_name(name) && !name.contains(char::is_lowercase)).then_some(name)
}

fn complaints(output: &str) -> Vec<String> {
    let mut complaints = Vec::new();
    let mut previous = "";
    for line in output.lines() {
        let code = line.trim_start_matches(['>', ' ']);
        let lower = code.to_lowercase();
        if lower.contains("field required") {
            // Pydantic names the setting on the line before, in lower case.
            complaints.push(format!("'{}'", previous.trim_start_matches("E ").trim().to_uppercase()));
        } else if COMPLAINTS.split(',').any(|complaint| lower.contains(complaint))
            && !SOURCE.iter().any(|opening| code.starts_with(opening))
        {
            complaints.push(line.to_owned());
        }
        previous = line;
    }
    complaints
}

fn names_variable(line: &str, name: &str) -> bool {
    let has_word =
        line.split(|character: char| !character.is_ascii_alphanumeric() && character != '_').any(|word| word == name);
    // A name such as `DEBUG` is also a word in many a log.
    has_word
        && (name.contains('_')
            || line.contains("variable")
            || line.split(['\'', '"', '`']).any(|quoted| quoted == name))
}

/// Each variable that a command missed because the sandbox withholds it, with the reason and the remedy, read back
/// from the command's output.
pub fn withheld_variables(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.lines().filter_map(|line| line.strip_prefix(BEFORE_NAME)?.strip_suffix(']')?.split_once(AFTER_NAME))
}
