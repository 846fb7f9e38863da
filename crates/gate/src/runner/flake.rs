//! `nix flake check`, with each of the flake's checks as a test.

use components::{Component, Graph};
use protocol::text::{clip, shell_word};
use sandbox::Command;
use syntax::shell::simple_commands;

use super::{Abilities, Launch, Runner};
use crate::results::{Outcome, Results};

pub(crate) const COMMAND: &str = "nix flake check";
const REPORT: &str = "flake";
/// There is one for each way that leads to an input, and inputs can form a cycle.
const MOST_OVERRIDES: usize = 200;

pub(super) struct Flake;

impl Runner for Flake {
    fn recognises(&self, command: &str) -> bool {
        let is_in_folder =
            |lead: &str| lead.starts_with("cd ") && lead.ends_with("&& ") && simple_commands(command).len() == 2;
        command.strip_suffix(COMMAND).is_some_and(|lead| lead.is_empty() || is_in_folder(lead))
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let graph = workspace::graph::read(launch.tree).unwrap_or_default();
        let folder = launch.folder();
        let flake = graph.components.iter().find(|component| component.prefix() == folder);
        let inputs = flake.into_iter().flat_map(|flake_part| overrides(&graph, flake_part));
        let inputs = inputs.flat_map(|(name, input)| [name, in_address(&input.prefix())]);
        let words = [launch.path(REPORT), in_address(&folder)].into_iter().chain(inputs);
        let words: Vec<String> = words.map(|word| shell_word(&word).into_owned()).collect();
        Command::new(format!("bash -c {} flake {}", shell_word(include_str!("flake.sh")), words.join(" ")))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        results.by_test = true;
        let Ok(report) = launch.read_report(REPORT) else {
            results.incomplete = Some("the flake's checks cannot be listed".into());
            return;
        };
        let report = String::from_utf8_lossy(&report);
        for (number, (status, name)) in report.lines().filter_map(|line| line.split_once(' ')).enumerate() {
            let id = format!("{}flake.nix::{name}", launch.folder());
            if status == "0" {
                results.add(id, Outcome::Passed, String::new());
            } else {
                let log = launch.read_report(&format!("{REPORT}.{number}")).unwrap_or_default();
                results.add(id, Outcome::Failed, clip(&String::from_utf8_lossy(&log), 4000).into_owned());
            }
        }
    }

    fn versions(&self, _: &str) -> String {
        "nix --version".into()
    }

    fn abilities(&self) -> Abilities {
        Abilities { runs_to_the_end: true, has_own_sandbox: true, ..Abilities::default() }
    }
}

/// The local inputs at any depth, by the names that Nix gives them: `app/lib`.
fn overrides<'a>(graph: &'a Graph, flake: &'a Component) -> Vec<(String, &'a Component)> {
    let mut all = vec![(String::new(), flake)];
    let mut at = 0;
    while let Some((lead, user)) = all.get(at).cloned().filter(|_| all.len() < MOST_OVERRIDES) {
        let inputs = user.flake.iter().flat_map(|flake| &flake.inputs);
        let inputs = inputs.filter_map(|(name, path)| {
            Some((name, graph.components.iter().find(|component| component.path == *path)?))
        });
        all.extend(inputs.map(|(name, input)| (if at == 0 { name.clone() } else { format!("{lead}/{name}") }, input)));
        at += 1;
    }
    all.split_off(1)
}

/// A folder as a part of a flake's address.
fn in_address(folder: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte);
    let bytes = folder.trim_end_matches('/').bytes();
    bytes.map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") }).collect()
}
