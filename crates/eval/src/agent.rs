//! Sets an agent to work on one task, in a sandbox that has only the project.

use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::text::{headline, shell_word};
use protocol::{Oid, Problem};
use secrets::is_secret_variable;

use crate::Result;
use crate::access::Access;
use crate::effort::Tally;
use crate::harness::Harness;
use crate::outcome::Effort;
use crate::results::Identity;
use crate::task::Task;
use crate::task_sandbox::{End, TaskSandbox};
use crate::trees::Trees;

const LARGEST_CHANGE_MIB: u64 = 32;
/// A shorter value would be masked all over the output.
const SHORTEST_SECRET: usize = 8;
const FAULTED: i32 = 4;
/// An exit status above this stands for a signal.
const SIGNALLED: i32 = 128;
const SPENT: &str = "spent.json";

pub struct Agent {
    pub identity: Identity,
    script: String,
    access: Access,
    /// The agent's `config.toml`, if the agent is devagent.
    settings: Option<String>,
}

/// How devagent itself is started.
pub struct DevagentConfig {
    pub model: String,
    pub flags: Vec<String>,
    pub settings: String,
    /// The folder of embedded models.
    pub models: PathBuf,
}

pub(crate) struct Attempt {
    pub end: End,
    pub output: String,
    pub effort: Effort,
    /// The files that the agent left, or why they cannot be taken.
    pub tree: Result<Oid, String>,
}

impl Attempt {
    /// The files that the agent left, unless it hung or crashed.
    pub fn finished(&self) -> Result<&Oid, String> {
        match self.end.exit() {
            Some(..=SIGNALLED) => self.tree.as_ref().map_err(Clone::clone),
            Some(_) => Err(format!("it crashed, with {}", self.end)),
            None => Err(self.end.to_string()),
        }
    }
}

impl Agent {
    /// An agent that is started by a line of shell. The prompt never becomes part of the line.
    pub fn command(line: &str, mut access: Access, timeout: Duration, harness: &Harness) -> Result<Self> {
        harness.refuse_to_show(&access)?;
        let mut script = line.trim().to_owned();
        if script.is_empty() {
            return Err(Problem::usage("the agent is empty").with_remedy("Give --agent `devagent`, or a command line."));
        }
        // The line runs in the task's project, but was typed in another folder.
        if script.starts_with("./") || script.starts_with("../") {
            let here = std::path::absolute(".").map_err(Problem::fault)?;
            script = format!("{}/{script}", shell_word(&here.to_string_lossy()));
        }
        let words = shlex::split(&script).unwrap_or_default();
        access
            .shared
            .extend(words.iter().filter_map(|word| needed_for(Path::new(word))).filter(|path| !harness.hides(path)));
        for (placeholder, variable) in [("{prompt}", "DEVAGENT_PROMPT"), ("{prompt_file}", "DEVAGENT_PROMPT_FILE")] {
            for quote in ["\"", "'", ""] {
                script = script.replace(&format!("{quote}{placeholder}{quote}"), &format!("\"${variable}\""));
            }
        }
        let command = without_keys(line.trim());
        let identity =
            Identity { name: headline(&command, 60), command, model: None, timeout_seconds: timeout.as_secs() };
        Ok(Self { identity, script: format!("exec <\"$DEVAGENT_PROMPT_FILE\"\n{script}"), access, settings: None })
    }

    /// devagent itself as the agent. Sandboxes do not nest, so its commands run in the sandbox that it is in.
    pub fn devagent(own: DevagentConfig, mut access: Access, timeout: Duration, harness: &Harness) -> Result<Self> {
        harness.refuse_to_show(&access)?;
        fs_err::create_dir_all(&own.models).map_err(Problem::fault)?;
        let models = fs_err::canonicalize(&own.models).map_err(Problem::fault)?;
        let flags = own.flags.iter().fold(String::new(), |all, flag| format!("{all} {}", shell_word(flag)));
        let script = format!(
            "export DEVAGENT_HOME=${{DEVAGENT_SPENT%/*}}/home XDG_CONFIG_HOME=${{DEVAGENT_SPENT%/*}} HF_HUB_OFFLINE=1\n\
             mkdir \"$DEVAGENT_HOME\" && ln -s {} \"$DEVAGENT_HOME/models\"\n\
             {} run --yes --apply --json --sandbox none{flags} -- \"$DEVAGENT_PROMPT\" >\"$DEVAGENT_SPENT\"",
            shell_word(&models.to_string_lossy()),
            shell_word(&access.relay.to_string_lossy()),
        );
        access.shared.extend([access.relay.clone(), models]);
        let identity = Identity {
            name: "devagent".into(),
            command: format!("devagent run --yes --apply{flags}"),
            model: Some(own.model),
            timeout_seconds: timeout.as_secs(),
        };
        Ok(Self { identity, script, access, settings: Some(own.settings) })
    }

    /// An error is never the agent's doing.
    pub(crate) async fn attempt(&self, harness: &Harness, task: &Task, trees: &Trees) -> Result<Attempt> {
        let sandbox = TaskSandbox::open(harness, trees, &trees.given, &self.access).await?;
        let prompt = task.prompt();
        if let Some(settings) = &self.settings {
            sandbox.write_input("devagent/config.toml", settings)?;
        }
        let file = sandbox.write_input("prompt.md", &prompt)?;
        let spent = sandbox.inside(SPENT);
        let variables = [("DEVAGENT_PROMPT", &*prompt), ("DEVAGENT_PROMPT_FILE", &file), ("DEVAGENT_SPENT", &spent)];
        let ran = sandbox.run(&self.script, &variables, Duration::from_secs(self.identity.timeout_seconds)).await?;
        let spent = String::from_utf8_lossy(&sandbox.read_output(SPENT).unwrap_or_default()).into_owned();
        let tally = self.settings.as_ref().map(|_| Tally::of_output(&spent));
        let output = self.mask(&format!("{}{}", ran.output, tally.as_ref().map_or("", |tally| &tally.stop_message)));
        let worktree = sandbox.worktree.clone();
        let _files = sandbox.close().await;
        let effort = match tally {
            Some(tally) if tally.replies == 0 && ran.end.exit() == Some(FAULTED) => {
                let why = output.lines().rfind(|line| line.starts_with("error") || line.starts_with("faulted"));
                let problem = Problem::fault(format!("the model never answered: {}", why.unwrap_or_default()));
                return Err(problem.with_remedy(output));
            }
            Some(tally) => tally.effort(),
            None => serde_json::from_str(&spent).unwrap_or_default(),
        };
        let tree = match ran.end {
            End::FilledDisk => Err(ran.end.to_string()),
            End::Own(_) => take(trees, &worktree),
        };
        Ok(Attempt {
            end: ran.end,
            output,
            effort: Effort { seconds: Some(ran.elapsed.as_secs_f64()), ..effort },
            tree,
        })
    }

    /// The text without the keys that the agent was given.
    pub(crate) fn mask(&self, text: &str) -> String {
        let secrets = secrets::Secrets::default();
        for (name, value) in &self.access.variables {
            if is_secret_variable(name, value) && value.len() >= SHORTEST_SECRET {
                secrets.learn_value(value);
            }
        }
        secrets.without_known(text, "***").into_owned()
    }
}

fn take(trees: &Trees, worktree: &Path) -> Result<Oid, String> {
    let unreadable = |problem: Problem| format!("its files cannot be read: {}", headline(&problem.message, 300));
    let tree = trees.capture(worktree).map_err(unreadable)?;
    match trees.growth(&tree).map_err(unreadable)? > LARGEST_CHANGE_MIB << 20 {
        true => Err(format!("its change is over {LARGEST_CHANGE_MIB} MiB")),
        false => Ok(tree),
    }
}

/// A file that a command line names, which may lie where a sandbox has folders of its own. For a program in a Python
/// environment, that environment.
fn needed_for(path: &Path) -> Option<PathBuf> {
    let venv = path.ancestors().nth(2).filter(|folder| folder.join("pyvenv.cfg").is_file());
    (path.is_absolute() && path.is_file()).then(|| venv.unwrap_or(path).canonicalize().ok())?
}

/// Takes the keys out of a command line, because the line is stored and published.
fn without_keys(line: &str) -> String {
    let mut words = Vec::new();
    let mut is_key = false;
    for word in line.split(' ') {
        words.push(match word.split_once('=') {
            _ if is_key => "***".to_owned(),
            Some((name, value)) if is_secret_variable(name, value) => format!("{name}=***"),
            _ => word.to_owned(),
        });
        is_key = word.starts_with("--") && (word.ends_with("-key") || word.ends_with("token"));
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_in_a_command_line_are_not_kept() {
        let line = super::without_keys("OPENAI_API_KEY=sk-1 MODE=fast tool --api-key sk-2 --token=sk-3 --model m");
        assert_eq!(line, "OPENAI_API_KEY=*** MODE=fast tool --api-key *** --token=*** --model m");
    }
}
