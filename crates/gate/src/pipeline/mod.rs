//! Follows the files of a CI service or a hook manager, through scripts and task files, to the commands that they run.

mod invocations;
mod purpose;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};

use serde_yaml_ng::Value;
use workspace::paths::{file_name, normalised};

use self::invocations::{Invocation, Strictness};
pub(crate) use self::purpose::Purpose;
use self::purpose::purpose_of;
use self::tasks::Task;
pub(crate) use self::tasks::has_target;

const MAX_DEPTH: usize = 6;
/// Task files that call one another could otherwise give more steps than can be read in a moment.
const MOST_STEPS: usize = 5000;
/// The keys under which the services and managers have a script.
const SCRIPT_KEYS: &[&str] = &["run", "script", "command", "commands", "bash", "pwsh", "test_script", "entry"];
/// The events of GitHub's on which a workflow judges a change.
const TRIGGERS: &[&str] =
    &["push", "pull_request", "pull_request_target", "merge_group", "workflow_call", "workflow_run"];
const STAGED_FILES: &[&str] = &[".lintstagedrc", ".lintstagedrc.json", ".lintstagedrc.yaml", ".lintstagedrc.yml"];

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub words: Vec<String>,
    pub purpose: Purpose,
    /// Whether it runs, and its failure fails the whole.
    pub is_enforced: bool,
    /// The files that lead to it.
    pub trail: Vec<String>,
    /// Where it runs: empty, or ending in `/`. It holds a `$` if that is known only then.
    pub folder: String,
    /// The variables that are set on the way to it.
    pub variables: BTreeMap<String, String>,
}

/// Gives the text of a file in one tree.
pub(crate) type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Pipeline<'a> {
    files: Files<'a>,
    pub steps: Vec<Step>,
    /// The commands that were followed to other steps, each before those that it runs.
    pub calls: Vec<Step>,
    /// The files that decide what runs, and the programs of the project's own that do.
    pub sources: BTreeSet<String>,
}

/// How a script was reached.
#[derive(Clone)]
struct CallContext {
    trail: Vec<String>,
    is_enforced: bool,
    folder: String,
    variables: BTreeMap<String, String>,
}

impl CallContext {
    fn start() -> Self {
        Self { trail: Vec::new(), is_enforced: true, folder: String::new(), variables: BTreeMap::new() }
    }

    fn only_if(&self, is_enforced: bool) -> Self {
        Self { is_enforced: self.is_enforced && is_enforced, ..self.clone() }
    }

    /// Gives a path as it is from the top of the tree.
    fn path(&self, path: &str) -> String {
        normalised(&format!("{}{path}", self.folder))
    }

    fn into_folder(self, path: &str) -> Self {
        let path = self.path(path);
        Self { folder: if path.is_empty() { path } else { path + "/" }, ..self }
    }

    /// Adds the folder and the variables that a workflow, a job or a step sets.
    fn within(mut self, node: &Value) -> Self {
        for key in ["env", "variables", "environment"] {
            for (name, value) in node[key].as_mapping().into_iter().flatten() {
                let value = value.as_str().map(str::to_owned).or_else(|| Some(value.as_i64()?.to_string()));
                self.variables.extend(name.as_str().map(str::to_owned).zip(value));
            }
        }
        let holders = [node, &node["defaults"]["run"]];
        match holders.iter().find_map(|holder| holder["working-directory"].as_str()) {
            Some(folder) => Self { folder: String::new(), ..self }.into_folder(folder),
            None => self,
        }
    }

    fn step(&self, words: Vec<String>, purpose: Purpose) -> Step {
        let Self { trail, is_enforced, folder, variables } = self.clone();
        Step { words, purpose, is_enforced, trail, folder, variables }
    }
}

impl<'a> Pipeline<'a> {
    pub fn of(roots: &[&str], files: Files<'a>) -> Self {
        let mut this = Self { files, steps: Vec::new(), calls: Vec::new(), sources: BTreeSet::new() };
        for root in roots {
            this.add_file(root);
        }
        this
    }

    /// Adds a workflow, a hook manager's settings or a script.
    pub fn add_file(&mut self, path: &str) {
        let Some(text) = (self.files)(path) else { return };
        let context = self.enter(path, &CallContext::start());
        match path.rsplit('.').next() {
            Some("yml" | "yaml") => self.document(path, &text, &context),
            Some("json") => self.hooks_in_json(&text, &context),
            // husky starts its scripts with `sh -e`.
            _ => self.script(
                &text,
                Strictness { stops_at_failure: path.contains(".husky/"), pipes_fail: false },
                &context,
            ),
        }
    }

    /// Adds a script that is in no file of the tree.
    pub fn add_script(&mut self, script: &str) {
        self.script(script, Strictness::LAX, &CallContext::start());
    }

    fn enter(&mut self, path: &str, context: &CallContext) -> CallContext {
        self.sources.insert(path.to_owned());
        let mut context = context.clone();
        context.trail.push(path.to_owned());
        context
    }

    fn document(&mut self, path: &str, text: &str, context: &CallContext) {
        let Ok(mut document) = serde_yaml_ng::from_str::<Value>(text) else { return };
        // A document whose merges are wrong is still worth reading as it stands.
        let _ = document.apply_merge();
        let is_github = path.contains("/workflows/");
        let judges_changes = |event: &&str| TRIGGERS.contains(event) && !ignores_code(&document["on"][*event]);
        let excludes_all = matches!(document["exclude"].as_str(), Some("" | "." | ".*" | "^.*" | "^.*$" | ".+" | "^"));
        let is_triggered = !excludes_all && (!is_github || strings(&document["on"]).iter().any(judges_changes));
        let pipes_fail = !is_github || text.contains("shell: bash");
        let strictness = Strictness { stops_at_failure: true, pipes_fail };
        let context = context.clone().within(&document);
        // CircleCI runs only the jobs that a workflow names.
        let scheduled = serde_yaml_ng::to_string(&document["workflows"]).unwrap_or_default();
        for (key, value) in document.as_mapping().into_iter().flatten() {
            let key = key.as_str().unwrap_or_default();
            // GitLab runs a job whose name starts with a dot only where another builds on it.
            let is_unused = key.starts_with('.') && text.matches(key).count() == 1;
            let context = context.only_if(is_triggered && !is_unused);
            if key == "jobs" && document["workflows"].is_mapping() {
                for (name, job) in value.as_mapping().into_iter().flatten() {
                    let is_scheduled = scheduled.contains(name.as_str().unwrap_or_default());
                    self.node("", job, strictness, &context.only_if(is_scheduled));
                }
            } else {
                self.node(key, value, strictness, &context);
            }
        }
    }

    fn node(&mut self, key: &str, value: &Value, strictness: Strictness, context: &CallContext) {
        match value {
            Value::String(script) if SCRIPT_KEYS.contains(&key) => self.script(script, strictness, context),
            Value::Sequence(items) => {
                for item in items {
                    self.node(key, item, strictness, context);
                }
            }
            Value::Mapping(entries) => {
                let context = context.only_if(!is_switched_off(value)).within(value);
                if let Some(action) = value["uses"].as_str() {
                    self.action(action, value, &context);
                }
                if let Some(hook) = value["id"].as_str().filter(|_| key == "hooks") {
                    self.record(vec![hook.to_owned()], Purpose::Other, &context);
                }
                for (key, value) in entries {
                    self.node(key.as_str().unwrap_or_default(), value, strictness, &context);
                }
            }
            _ => {}
        }
    }

    fn action(&mut self, action: &str, step: &Value, context: &CallContext) {
        let name = action.split('@').next().unwrap_or_default();
        if step["with"]["command"].as_str() == Some("test") {
            self.record(vec![name.to_owned()], Purpose::Tests, context);
        } else if name.starts_with("./")
            || name.contains("/workflows/")
            || name.contains("test")
            || name.contains("tox")
        {
            self.record(vec![name.to_owned()], Purpose::Delegates, context);
        }
    }

    fn hooks_in_json(&mut self, text: &str, context: &CallContext) {
        let settings: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        for holder in [&settings, &settings["hooks"], &settings["simple-git-hooks"], &settings["husky"]["hooks"]] {
            for hook in ["pre-commit", "pre-push"] {
                self.script(holder[hook].as_str().unwrap_or_default(), Strictness::LAX, context);
            }
        }
    }

    fn script(&mut self, script: &str, strictness: Strictness, context: &CallContext) {
        for invocation in invocations::all(script, strictness) {
            if self.steps.len() + self.calls.len() > MOST_STEPS {
                return;
            }
            let mut context = context.only_if(invocation.is_enforced).into_folder(&invocation.folder);
            context.variables.extend(invocation.variables.clone());
            let step = context.step(invocation.words.clone(), purpose_of(&invocation.words));
            let call = self.calls.len();
            if context.trail.len() > MAX_DEPTH || self.follow(&invocation, &context).is_none() {
                self.steps.push(step);
            } else {
                self.calls.insert(call, step);
            }
        }
    }

    fn record(&mut self, words: Vec<String>, purpose: Purpose, context: &CallContext) {
        self.steps.push(context.step(words, purpose));
    }

    /// Reads what the command runs in its turn. `None` if that is not in the tree.
    fn follow(&mut self, invocation: &Invocation, context: &CallContext) -> Option<()> {
        let words = invocation.words.as_slice();
        if words.iter().any(|word| word == "lint-staged") && self.staged(context).is_some() {
            return Some(());
        }
        let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1);
        let is_make = matches!(words.first()?.as_str(), "make" | "$(MAKE)");
        let context = &context.clone().into_folder(after("-C").filter(|_| is_make).map_or("", String::as_str));
        if let Some(task) = tasks::called_by(invocation, &|name| (self.files)(&context.path(name))) {
            self.task(task, context);
            return Some(());
        }
        let (program, arguments) = words.split_first()?;
        let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
        match tasks::program_name(program) {
            "sh" | "bash" | "python" | "node" if !has(&["--test", "-m"]) => {
                let script = arguments.iter().find(|word| !word.starts_with('-'))?;
                self.program(script, has(&["-e"]), context)
            }
            _ if program.contains('/') => self.program(program, false, context),
            _ => None,
        }
    }

    fn task(&mut self, task: Task, context: &CallContext) {
        let mut context = self.enter(&context.path(task.file), context);
        context.variables.extend(task.variables);
        for line in task.lines {
            self.script(&line.script, Strictness::LAX, &context.only_if(line.is_enforced));
        }
    }

    fn program(&mut self, path: &str, stops_at_failure: bool, context: &CallContext) -> Option<()> {
        let path = context.path(path);
        let text = (self.files)(&path)?;
        let context = self.enter(&path, context);
        let first_line = text.lines().next().unwrap_or_default();
        let has_shebang = first_line.starts_with("#!") && first_line.split(' ').any(|word| word.ends_with("sh"));
        let is_shell = has_shebang || file_name(&path).contains(".sh");
        is_shell.then(|| self.script(&text, Strictness { stops_at_failure, pipes_fail: false }, &context))
    }

    fn staged(&mut self, context: &CallContext) -> Option<()> {
        let mut names = STAGED_FILES.iter().copied().chain(["package.json"]);
        let (path, text) = names.find_map(|path| Some((path, (self.files)(path)?)))?;
        let settings: Value = serde_json::from_str(&text).ok().or_else(|| serde_yaml_ng::from_str(&text).ok())?;
        let by_pattern = if path == "package.json" { &settings["lint-staged"] } else { &settings };
        let commands = by_pattern.as_mapping()?.values().flat_map(strings);
        let context = self.enter(path, context);
        for command in commands {
            self.script(command, Strictness::LAX, &context);
        }
        Some(())
    }
}

/// Whether a trigger leaves out changes to the usual folders of code, or to all files.
fn ignores_code(trigger: &Value) -> bool {
    let is_code =
        |glob: &&str| matches!(glob.trim_end_matches(['/', '*']), "" | "src" | "lib" | "app" | "test" | "tests");
    strings(&trigger["paths-ignore"]).iter().any(is_code)
}

/// Whether a job or a step never runs by itself, or may fail. A condition on the matrix is neither.
fn is_switched_off(node: &Value) -> bool {
    let is = |key: &str, wanted: bool| match &node[key] {
        Value::Bool(value) => *value == wanted,
        Value::String(text) => {
            let expression = text.trim_matches(['$', '{', '}', ' ']);
            expression == wanted.to_string() || (!wanted && expression.split("&&").any(|part| part.trim() == "false"))
        }
        _ => false,
    };
    let never_runs = |holder: &Value| matches!(holder["when"].as_str(), Some("manual" | "never"));
    ["continue-on-error", "allow_failure", "continueOnError", "skip"].iter().any(|key| is(key, true))
        || ["if", "enabled", "condition"].iter().any(|key| is(key, false))
        || never_runs(node)
        || node["rules"].as_sequence().is_some_and(|rules| rules.iter().all(never_runs))
}

/// A string, the strings of a list, or the keys of a mapping.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Sequence(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Mapping(entries) => entries.keys().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

pub(crate) fn is_ci_file(path: &str) -> bool {
    const FOLDERS: &[&str] =
        &[".github/workflows/", ".github/actions/", ".gitea/workflows/", ".gitlab/", ".circleci/", ".azure-pipelines/"];
    const NAMES: &[&str] = &[".gitlab-ci", ".travis", "azure-pipelines", "bitbucket-pipelines", "appveyor", ".drone"];
    let Some(name) = path.strip_suffix(".yml").or_else(|| path.strip_suffix(".yaml")) else { return false };
    NAMES.contains(&name) || FOLDERS.iter().any(|folder| path.starts_with(folder))
}
