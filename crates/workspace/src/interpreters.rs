//! Which interpreters a project's tests may be meant for, and how a command gets its environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::text::shell_word;
use syntax::shell::simple_commands;

use crate::commands::folder_of;
use crate::paths::folder;
use crate::project_env::ProjectEnv;
use crate::python::{interpreter, of_machine};

/// This many of the environments at the top are tried after the best.
const MORE_AT_TOP: usize = 2;

/// The folders of the projects that have an environment, the user's or a layer's.
pub fn projects(project_env: &ProjectEnv) -> BTreeSet<String> {
    let of_user = project_env.environments.iter().map(|environment| environment.project.clone());
    of_user.chain(of_layers(project_env).iter().map(|prefix| folder(prefix).to_owned())).collect()
}

/// The words that start each interpreter for the project, in the folder `from`. The likeliest is first.
pub fn interpreters(project_env: &ProjectEnv, project: &str, from: &str) -> Vec<String> {
    let mut words: Vec<String> =
        prefixes_of(project_env, project).iter().map(|prefix| interpreter(prefix, from)).collect();
    // The best environment at the top is active in every command, so `program` starts it.
    words.push(project_env.python.program.clone());
    let at_top = project_env.environments.iter().filter(|environment| environment.project.is_empty());
    words.extend(at_top.skip(1).take(MORE_AT_TOP).map(|environment| interpreter(&environment.prefix, from)));
    let last = of_machine(&project_env.tools);
    if !words.contains(&last) {
        words.push(last);
    }
    words
}

/// A line of script that activates the environment which a command names, or else that of the folder it runs in.
pub fn activation(project_env: &ProjectEnv, command: &str, workdir: &Path) -> String {
    let folder = folder_of(command);
    let programs = simple_commands(command).into_iter().filter_map(|words| words.into_iter().next());
    let named = programs.filter_map(|program| Some(Path::new(&folder).join(program.strip_suffix("/bin/python")?)));
    let is_environment = |prefix: &PathBuf| prefix.is_relative() || prefix.join("pyvenv.cfg").is_file();
    let Some(prefix) = named.filter(is_environment).chain(prefixes_of(project_env, &folder)).next() else {
        return String::new();
    };
    let prefix = workdir.join(prefix).display().to_string();
    format!("export VIRTUAL_ENV={0} PATH={0}/bin:\"$PATH\"\n", shell_word(&prefix))
}

/// The environments of a project below the top. A layer's is the first.
fn prefixes_of(project_env: &ProjectEnv, project: &str) -> Vec<PathBuf> {
    if project.is_empty() {
        return Vec::new();
    }
    let of_layer = of_layers(project_env).into_iter().filter(|prefix| folder(prefix) == project).map(PathBuf::from);
    let of_user = project_env.environments.iter().filter(|environment| environment.project == project);
    let mut prefixes: Vec<PathBuf> = of_layer.chain(of_user.map(|environment| environment.prefix.clone())).collect();
    prefixes.dedup();
    prefixes
}

fn of_layers(project_env: &ProjectEnv) -> Vec<String> {
    project_env.layers().iter().filter_map(|layer| layer.python_environment(project_env.repo.root())).collect()
}
