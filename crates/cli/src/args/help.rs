//! Which of the shared flags each command's help, manual page and reference show.
//!
//! Every shared flag is accepted by every command, before or after its name, so that no script breaks. A command only
//! hides those that it does not use.

use clap::{Arg, Command};

type Ids = &'static [&'static str];

const RUN: Ids = &["run"];
const MODEL: Ids = &["model", "base_url"];
const ROLE_MODELS: Ids = &["stronger_model", "reviewer_model", "planner_model"];
const ATTACHMENTS: Ids = &["attach", "core", "images"];
/// How the checks are chosen and run. No run can change these once it has begun.
const CHECKS: Ids =
    &["checks", "accept_tests", "no_hooks", "no_lint", "quick", "coverage", "no_coverage", "min_coverage", "mutate"];
const JUDGING: Ids = &["accept", "no_review"];
const BUDGET: Ids = &["max_tokens", "max_cost"];
const AGENTS: Ids = &["sprint_seconds", "jobs", "max_agents"];
const SANDBOX: Ids = &["sandbox", "sandbox_image", "allow"];
const UNATTENDED: Ids = &["yes", "notify", "apply", "pr"];
const WORKERS: Ids = &["temporal", "namespace", "remote", "listen", "advertise"];

/// The shared flags that only some commands use, under their headings. All commands use those that are not here.
pub const SECTIONS: [(&str, &[Ids]); 8] = [
    ("Choice of run", &[RUN]),
    ("Models", &[MODEL, ROLE_MODELS, &["no_model"]]),
    ("Attachments", &[ATTACHMENTS]),
    ("Judging", &[CHECKS, JUDGING]),
    ("Limits", &[BUDGET, AGENTS, &["max_depth"]]),
    ("Sandbox", &[SANDBOX]),
    ("Unattended work", &[UNATTENDED, &["detach", "pr_per_step"]]),
    ("Workers", &[WORKERS]),
];

/// The shared flags that the command uses. `path` has the names that follow `devagent`.
fn used_by(path: &[&str]) -> Vec<Ids> {
    let changeable = [MODEL, ROLE_MODELS, JUDGING, BUDGET, AGENTS, UNATTENDED, WORKERS, &["allow"]];
    let of_new_run = [&changeable[..], &[CHECKS, SANDBOX, &["max_depth", "pr_per_step"]]].concat();
    match path {
        ["fix" | "add" | "run" | "plan"] => [&of_new_run[..], &[ATTACHMENTS, &["detach"]]].concat(),
        ["serve"] => of_new_run,
        ["resume" | "edit" | "drive"] => [&changeable[..], &[RUN, &["detach"]]].concat(),
        ["approve" | "answer" | "steer"] => [&changeable[..], &[RUN, &["detach", "attach"]]].concat(),
        ["explore"] => vec![MODEL, BUDGET, SANDBOX, &["no_model", "checks"]],
        ["explain" | "ask"] => vec![MODEL, BUDGET, SANDBOX, &["no_model"]],
        ["verify"] => vec![CHECKS, SANDBOX, &["accept"]],
        ["components"] => vec![&["checks"]],
        ["status" | "show" | "rewind" | "undo" | "proof"] | ["proof", "show"] | ["eval", "rate"] => vec![RUN],
        ["proof", "check"] => vec![RUN, SANDBOX],
        ["cancel"] => vec![RUN, &["notify"]],
        ["apply"] => vec![RUN, &["accept", "accept_tests"]],
        ["pr"] => vec![RUN, MODEL, ROLE_MODELS, BUDGET, &["remote", "notify", "allow"]],
        ["doctor"] => vec![MODEL, SANDBOX, &["checks"]],
        ["worker"] => vec![MODEL, &["temporal", "namespace", "remote", "jobs", "sandbox"]],
        ["clean"] => vec![&["yes"]],
        ["eval", "run" | "predict"] => vec![
            MODEL,
            ROLE_MODELS,
            JUDGING,
            BUDGET,
            AGENTS,
            &["checks", "accept_tests", "no_hooks", "no_lint", "quick", "min_coverage", "mutate"],
            &["max_depth", "sandbox", "allow"],
        ],
        ["eval", "validate"] => vec![&["sandbox", "jobs"]],
        ["eval", "mine"] => vec![CHECKS, SANDBOX, &["jobs"]],
        ["eval", "save"] => vec![RUN, &["checks", "sandbox", "jobs"]],
        _ => Vec::new(),
    }
}

/// Puts the shared flags under their headings, and hides from each command those that it does not use. The root shows
/// them all, since it opens a chat, where any command can be given.
pub fn scope_flags(root: Command) -> Command {
    let root = root.mut_args(|flag| match heading_of(&flag) {
        Some(heading) => flag.help_heading(heading),
        None => flag,
    });
    let shared: Vec<Arg> = root.get_arguments().filter(|flag| heading_of(flag).is_some()).cloned().collect();
    scope_below(root, &[], &shared)
}

fn scope_below(parent: Command, parent_path: &[&str], shared: &[Arg]) -> Command {
    parent.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let path = [parent_path, &[&name]].concat();
        let used = used_by(&path);
        // A command that has its own copy of a global flag does not inherit the root's.
        let copies = shared.iter().map(|flag| flag.clone().hide(!is_among(flag, &used)));
        scope_below(command.args(copies), &path, shared)
    })
}

fn heading_of(flag: &Arg) -> Option<&'static str> {
    SECTIONS.iter().find(|(_, groups)| is_among(flag, groups)).map(|(heading, _)| *heading)
}

fn is_among(flag: &Arg, groups: &[Ids]) -> bool {
    groups.iter().any(|ids| ids.contains(&flag.get_id().as_str()))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::args::Args;

    fn help(path: &[&str]) -> String {
        let words = [&["devagent"], path, &["--help"]].concat();
        Args::documented().try_get_matches_from(words).unwrap_err().to_string()
    }

    #[test]
    fn a_command_shows_only_the_flags_that_it_uses() {
        let undo = help(&["undo"]);
        let flags: Vec<&str> = undo.split_whitespace().filter(|word| word.starts_with("--")).collect();
        for flag in ["--markers", "--run", "--json"] {
            assert!(flags.contains(&flag), "{undo}");
        }
        for flag in ["--temporal", "--model", "--mutate", "--yes"] {
            assert!(!flags.contains(&flag), "{undo}");
        }
        assert!(help(&["fix"]).contains("--temporal <"));
        assert!(help(&["proof", "check"]).contains("--sandbox <"));
        assert!(!help(&["proof", "show"]).contains("--sandbox"));
    }

    #[test]
    fn a_hidden_flag_is_still_accepted_before_and_after_the_command() {
        let args = Args::try_parse_from(["devagent", "--model", "a/b", "undo", "--mutate", "--run", "x"]).unwrap();
        let invocation = args.flags.invocation();
        assert_eq!(invocation.models.model.as_deref(), Some("a/b"));
        assert_eq!(invocation.run.as_deref(), Some("x"));
        assert!(invocation.options.mutate);
    }

    #[test]
    fn the_tables_name_only_flags_that_exist() {
        fn check(command: &Command, path: &[&str], known: &[&str]) {
            for id in used_by(path).concat() {
                assert!(known.contains(&id), "{path:?} names {id}");
            }
            for below in command.get_subcommands() {
                check(below, &[path, &[below.get_name()]].concat(), known);
            }
        }
        let root = Args::documented();
        root.clone().debug_assert();
        let scoped = root.get_arguments().filter(|flag| flag.get_help_heading().is_some());
        let known: Vec<&str> = scoped.map(|flag| flag.get_id().as_str()).collect();
        assert_eq!(known.len(), SECTIONS.iter().map(|(_, groups)| groups.concat().len()).sum::<usize>());
        check(&root, &[], &known);
    }
}
