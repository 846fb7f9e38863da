//! `completions` and `manual`, which are made from the same definitions as the command line itself.

use std::path::{Path, PathBuf};

use app::Exit;
use clap::{Arg, Command};
use clap_complete::Shell;
use protocol::Problem;
use serde_json::json;

use crate::args::{Args, SECTIONS};
use crate::console::{Console, PLAIN, Page};

/// Each key of `config.toml`, with an example and its meaning.
const SETTINGS: &str = include_str!("settings.toml");

pub(super) enum Manual {
    /// The script with which that shell completes the commands.
    Completions(Shell),
    /// The reference, as Markdown.
    Reference,
    /// The manual pages, written into that folder.
    Pages(PathBuf),
}

pub(super) fn run(manual: &Manual, console: Console) -> Result<Exit, Problem> {
    Ok(match manual {
        Manual::Completions(shell) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::documented(), "devagent", &mut script);
            print("completions", &String::from_utf8_lossy(&script), console)
        }
        Manual::Reference => print("manual", &markdown(), console),
        Manual::Pages(folder) => {
            write_pages(folder)?;
            print(
                "manual",
                &format!("Wrote devagent.1, and a page for each command, to {}.\n", folder.display()),
                console,
            )
        }
    })
}

fn write_pages(folder: &Path) -> Result<(), Problem> {
    let command = Args::documented().disable_help_subcommand(true);
    std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder)).map_err(|error| {
        Problem::fault(format!("the pages cannot be written to {}: {error}", folder.display()))
            .with_remedy("Name a folder that you may write, such as ~/.local/share/man/man1.")
    })
}

fn print(kind: &str, text: &str, console: Console) -> Exit {
    console.result(Page::default().put(PLAIN, text), &json!({"type": kind, "text": text}));
    Exit::Done
}

fn markdown() -> String {
    let mut root = Args::documented().disable_help_subcommand(true);
    root.build();
    let section =
        |heading| table(root.get_arguments().filter(|flag| flag.is_global_set() && flag.get_help_heading() == heading));
    let mut page = format!(
        "# Reference\n\nThis is the output of `devagent manual`. [Commands](commands.md) and [settings](settings.md) \
         explain more.\n\n## Flags of every command\n{}\n{}\n\n## Commands\n",
        section(None),
        root.get_after_help().unwrap_or_default(),
    );
    describe(&root, "devagent", &mut page);
    page += "\n## Shared flags\n\nEach command lists those that it uses. It accepts the others too. \
             They may come before or after the command's name.\n";
    for (heading, _) in SECTIONS {
        page += &format!("\n### {heading}\n{}", section(Some(heading)));
    }
    format!(
        "{page}\n## Settings\n\nEvery key of `~/.config/devagent/config.toml`. The values are examples.\n\n```toml\n{SETTINGS}```\n"
    )
}

fn describe(command: &Command, name: &str, page: &mut String) {
    *page += &format!("\n### `{name}`\n\n{}.\n", command.get_about().unwrap_or_default());
    *page += &table(command.get_arguments().filter(|argument| !argument.is_global_set()));
    let shared = command.get_arguments().filter(|flag| flag.get_help_heading().is_some() && !flag.is_hide_set());
    let shared: Vec<String> = shared.filter_map(Arg::get_long).map(|flag| format!("`--{flag}`")).collect();
    if !shared.is_empty() {
        *page += &format!("\n[Shared flags](#shared-flags): {}.\n", shared.join(", "));
    }
    for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
        describe(below, &format!("{name} {}", below.get_name()), page);
    }
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let shown = arguments
        .filter(|argument| !argument.is_hide_set() && !matches!(argument.get_id().as_str(), "help" | "version"));
    let rows: String = shown.map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| argument | meaning |\n| --- | --- |\n{rows}") }
}

fn row(argument: &Arg) -> String {
    let list = |label: &str, values: Vec<String>| match values.is_empty() || !argument.get_action().takes_values() {
        true => String::new(),
        false => format!(" [{label}: {}]", values.join(", ")),
    };
    let short = argument.get_short().filter(|_| argument.get_long().is_some()).map(|short| format!("-{short}, "));
    let meaning = [
        argument.get_help().map(ToString::to_string).unwrap_or_default(),
        list("one of", argument.get_possible_values().iter().map(|value| value.get_name().into()).collect()),
        list("default", argument.get_default_values().iter().map(|value| value.display().to_string()).collect()),
        list("variable", argument.get_env().iter().map(|variable| format!("`{}`", variable.display())).collect()),
    ];
    let cells = [format!("`{}{argument}`", short.unwrap_or_default()), meaning.concat()];
    format!("| {} |\n", cells.map(|cell| cell.trim().replace('|', "\\|")).join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use app::config::Settings;

    #[test]
    fn the_published_reference_is_that_of_the_program() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference.md");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, markdown()).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == markdown(), "UPDATE_SNAPSHOTS=1 accepts the change");
    }

    /// A table that is given an unknown key answers with all that it knows.
    #[test]
    fn every_setting_is_in_the_reference() {
        fn check(table: &toml::Table, path: &str, checked: &mut usize) {
            let refusal =
                toml::from_str::<Settings>(&format!("{path}unknown = 0")).err().map(|error| error.message().to_owned());
            if let Some(known) = refusal.as_ref().and_then(|message| message.strip_prefix("unknown field `unknown`")) {
                for key in known.split('`').skip(1).step_by(2) {
                    assert!(table.contains_key(key), "settings.toml lacks {path}{key}");
                    *checked += 1;
                }
            }
            for (key, below) in table.iter().filter_map(|(key, value)| Some((key, value.as_table()?))) {
                check(below, &format!("{path}{key:?}."), checked);
            }
        }
        assert_eq!(toml::from_str::<Settings>(SETTINGS).err(), None);
        let mut checked = 0;
        check(&toml::from_str(&SETTINGS.replace("\n# url", "\nurl")).unwrap(), "", &mut checked);
        assert!(checked > 50, "only {checked} keys were found");
    }
}
