//! Gives commands the Node, Ruby or Java that the project pins, if it is installed and is not the one on `PATH`.
//!
//! A pin only chooses among the toolchains that are found in the version managers' own folders. No text of the
//! repository's ever becomes a path, so it cannot make the sandbox show anything else.

mod declared;
mod installed;

use std::path::{Path, PathBuf};

use protocol::text::headline;
use protocol::{Environment, SandboxKind};
use semver::Version;

use self::declared::Pin;
use crate::error::Result;
use crate::machine::MachineConfig;
use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Node,
    Ruby,
    Java,
}

impl Tool {
    fn program(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Ruby => "ruby",
            Self::Java => "java",
        }
    }
}

/// Changes the variables from which the sandbox works out what to show. Returns notes for the user.
pub(crate) fn apply(base: &Tree, checkout: &Path, machine: &mut MachineConfig) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    // An image brings its own toolchains.
    if matches!(machine.sandbox, SandboxKind::Docker | SandboxKind::Podman) {
        return Ok(notes);
    }
    for pin in declared::pins(base)? {
        let current = installed::in_use(pin.tool, &machine.env, checkout);
        let unmet = current.iter().find(|version| !pin.is_met_by(version));
        if !current.is_empty() && unmet.is_none() {
            continue;
        }
        let mut choices = installed::all(pin.tool, &machine.env, checkout);
        choices.retain(|choice| pin.is_met_by(&choice.version));
        match choices.into_iter().max_by_key(|choice| (pin.names(&choice.version), choice.version.clone())) {
            Some(chosen) => machine.env = with_toolchain(&machine.env, pin.tool, &chosen.top),
            None => notes.extend(unmet.map(|version| unmet_note(&pin, version))),
        }
    }
    Ok(notes)
}

fn unmet_note(pin: &Pin, current: &Version) -> String {
    let program = pin.tool.program();
    let wanted = headline(&pin.written, 60);
    let file = headline(&pin.file, 200);
    format!("{file} asks for {program} {wanted}, which is not installed, so the checks run with {program} {current}")
}

fn with_toolchain(env: &Environment, tool: Tool, top: &Path) -> Environment {
    let mut programs = vec![top.join("bin")];
    let mut env = env.clone();
    if tool == Tool::Java {
        env = env.with("JAVA_HOME", top);
    }
    if tool == Tool::Ruby {
        // rvm and chruby have set these for the other Ruby, whose extensions this one cannot load.
        let is_for_other =
            |name: &str| ["GEM_HOME", "GEM_PATH", "GEM_ROOT", "MY_RUBY_HOME", "RUBY_ROOT"].contains(&name);
        env = env.iter().filter(|(name, _)| !is_for_other(&name.to_string_lossy())).collect();
        let gems = installed::gem_folders(top, &env);
        if let Some(first) = gems.first() {
            programs.splice(0..0, gems.iter().map(|folder| folder.join("bin")));
            // An empty entry at the end stands for Ruby's own folders.
            env = env.with("GEM_HOME", first).with("GEM_PATH", search_path(&gems, ""));
        }
    }
    let path = search_path(&programs, env.get("PATH").unwrap_or("/usr/bin:/bin"));
    env.with("PATH", path)
}

fn search_path(first: &[PathBuf], rest: &str) -> String {
    let first: Vec<_> = first.iter().map(|folder| folder.to_string_lossy()).collect();
    format!("{}:{rest}", first.join(":"))
}

/// The numbers that start the first word with a digit in it, as in `v20.1.0`, `ruby-3.2.2p53` and `temurin-17.0.9+9`.
fn numbers(tool: Tool, text: &str) -> Vec<u64> {
    // GraalVM has a number of its own before Java's, and the 64 of jenv's `openjdk64-17` is no version.
    let text = text.split_once("+java").map_or(text, |(_, after)| after);
    let text = text.trim_start_matches(char::is_alphabetic).trim_start_matches("64-");
    let from_digit = text.trim_start_matches(|character: char| !character.is_ascii_digit());
    let dotted =
        from_digit.split(|character: char| !character.is_ascii_digit() && character != '.').next().unwrap_or_default();
    let mut numbers: Vec<u64> = dotted.split('.').map_while(|part| part.parse().ok()).collect();
    // Java 8 calls itself 1.8.
    if tool == Tool::Java && numbers.len() > 1 && numbers[0] == 1 {
        numbers.remove(0);
    }
    numbers.truncate(3);
    numbers
}

fn version_in(tool: Tool, text: &str) -> Option<Version> {
    let numbers = numbers(tool, text);
    let number = |at: usize| numbers.get(at).copied().unwrap_or(0);
    (!numbers.is_empty()).then(|| Version::new(number(0), number(1), number(2)))
}
