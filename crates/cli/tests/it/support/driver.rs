//! Starts the real program in a test project, and reads what it printed.

use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use testkit::{Project, ScriptedModel, Turn};

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub trait Driver {
    fn command(&self, args: &[&str]) -> Command;

    fn devagent(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    fn verify(&self, args: &[&str]) -> Ran {
        self.devagent(&[&["verify", "--json"], args].concat())
    }

    fn command_with(&self, model: &ScriptedModel, args: &[&str]) -> Command {
        self.command(&[args, &["--model", "compat/scripted", "--base-url", &model.url(), "--no-review"]].concat())
    }

    /// With `--json`, and the reviewer on.
    fn reviewed(&self, model: &ScriptedModel, args: &[&str]) -> Ran {
        self.devagent(&[args, &["--model", "compat/scripted", "--base-url", &model.url(), "--json"]].concat())
    }

    fn configure(&self, settings: &str);

    fn with(&self, model: &ScriptedModel, args: &[&str]) -> Ran {
        Ran::of(&mut self.command_with(model, args))
    }

    /// With `--json`, and a model that plays those turns and then claims success for ever.
    fn play(&self, turns: impl IntoIterator<Item = Turn>, args: &[&str]) -> Ran {
        self.with(&claiming(turns), &[args, &["--json"]].concat())
    }
}

impl Driver for Project {
    fn configure(&self, settings: &str) {
        let folder = self.home().join(".config/devagent");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("config.toml"), settings).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_devagent"));
        command.args(args).current_dir(self.path()).env_clear().envs(self.env().iter());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub fn claiming(turns: impl IntoIterator<Item = Turn>) -> ScriptedModel {
    ScriptedModel::start(turns.into_iter().chain([Turn::finish()]))
}

/// The text of all the messages of one role in a request.
pub fn said(request: &Value, role: &str) -> String {
    let messages = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
    messages.filter_map(|message| message["content"].as_str()).collect::<Vec<_>>().join("\n")
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::after(command.spawn().unwrap())
    }

    pub fn after(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code().unwrap_or(-1), stdout, stderr }
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{self}"))).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["type"] == kind).collect()
    }

    pub fn result(&self) -> Value {
        self.lines().pop().unwrap_or_else(|| panic!("{self}"))
    }

    /// The gate's last findings.
    pub fn judgement(&self) -> Value {
        self.events("judged").pop().unwrap_or_else(|| self.result())["judgement"].take()
    }

    pub fn branch(&self) -> String {
        self.result()["branch"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn ends(self, code: i32, verdict: &str) -> Self {
        let result = self.result();
        assert_eq!(result["type"], "result", "{self}");
        assert_eq!((self.code, result["verdict"].as_str().unwrap_or_default()), (code, verdict), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self}");
        self
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit {}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let held = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        holds()
    });
    assert!(held, "waited in vain until {what}");
}
