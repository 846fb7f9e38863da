//! The further commands that a change needs because the usual ones would not run all of it: Cargo features, Go build
//! tags, Python's extension modules, a project's own test launcher, and its commands that do more.

use std::collections::BTreeSet;

use protocol::text::shell_word;
use serde_json::Value;
use syntax::shell::simple_commands;
use syntax::{Language, Source};
use workspace::commands::{folder_of, in_folder_of};
use workspace::paths::{folder, stem};
use workspace::{ProjectEnv, Tree};

use super::{Declared, left_over};
use crate::change::differences::{Difference, Differences};
use crate::change::edits::Edits;
use crate::change::file_kind::{is_extension_source, package_of};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::pipeline::Purpose;
use crate::runner;
use crate::runner::rust_ids::{self, Package};
use crate::setup;

const MAKE_TEST: &str = "make test";
/// Each costs a build of every tree, so a long matrix is cut short.
const MOST_VARIANTS: usize = 3;

pub(crate) struct ExtraCheck {
    pub command: String,
    /// The check that would run stale code, and that this one stands in for.
    pub replaces: Option<String>,
    /// The changed files that no other check compiles.
    pub needed_for: Vec<String>,
    /// The features that it turns on for them. It is not needed beside a check that turns on all.
    pub is_for_features: bool,
}

impl ExtraCheck {
    fn new(command: String, needed_for: Vec<String>) -> Self {
        Self { command, replaces: None, needed_for, is_for_features: false }
    }
}

pub(crate) fn all(
    project_env: &ProjectEnv,
    candidate: &Tree,
    changes: &Differences<'_>,
    checks: &[Check],
) -> Vec<ExtraCheck> {
    let base = &project_env.base;
    let touches = |language| {
        changes
            .iter()
            .any(|(path, difference)| Language::of(path) == Some(language) && !matches!(difference, Difference::Inert))
    };
    let mut extra = Vec::new();
    for check in checks {
        let languages = check.runner.abilities().languages;
        if languages == [Language::Rust] && touches(Language::Rust) && !check.command.contains("--doc") {
            if check.discovered && folder_of(&check.command).is_empty() {
                extra.extend(
                    projects_features(&base.derived(Declared::read))
                        .iter()
                        .map(|flags| ExtraCheck::new(format!("{} {flags}", check.command), Vec::new())),
                );
            }
            extra.extend(needed_features(candidate, changes, check));
        } else if languages == [Language::Go] && touches(Language::Go) && check.discovered {
            extra.extend(
                projects_tags(&base.derived(Declared::read)).iter().map(|tags| with_tags(check, tags, changes)),
            );
        } else if languages == [Language::Python] {
            extra.extend(with_extensions(project_env, changes, check));
            if check.discovered && touches(Language::Python) && folder_of(&check.command).is_empty() {
                let launcher = setup::launchers(base, &base.derived(Declared::read), &project_env.python.program)
                    .into_iter()
                    .next();
                let is_chosen = simple_commands(&check.command).concat().iter().any(|word| runner::is_launcher(word));
                extra.extend(launcher.filter(|_| !is_chosen).map(|command| ExtraCheck::new(command, Vec::new())));
            }
        }
    }
    let is_found = |check: &Check| check.discovered && !check.runner.abilities().supports(Language::Rust);
    if checks.iter().any(is_found) && !changes.is_inert() && make_does_more(base) {
        extra.push(ExtraCheck::new(MAKE_TEST.into(), Vec::new()));
    }
    if checks.iter().any(|check| check.discovered) && !changes.is_inert() {
        let changed: Vec<&str> = changes.iter().map(|(path, _)| path).collect();
        let added = extra.iter().map(|extra| Check::new(&extra.command));
        let running: Vec<Check> = checks.iter().cloned().chain(added).collect();
        let left_over = left_over::commands(project_env, &running, &changed);
        extra.extend(left_over.into_iter().map(|command| ExtraCheck::new(command, Vec::new())));
    }
    extra
}

/// Whether the Makefile's `test` rule goes on to other steps after the tests.
fn make_does_more(tree: &Tree) -> bool {
    tree.mentions(&["Makefile"], "^test *:")
        && Steps::of(&Check::new(MAKE_TEST), tree, &Edits::default()).go_on_after_tests()
}

/// The value of each option of that name, unless a variable stands in it.
fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    let separate = words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].as_str());
    let joined = words.iter().filter_map(move |word| word.strip_prefix(option)?.strip_prefix('='));
    separate.chain(joined).filter(|value| !value.is_empty() && !value.contains(['$', '{']))
}

/// The feature flags under which the project runs its tests, the widest first.
fn projects_features(declared: &Declared) -> Vec<String> {
    let mut variants = BTreeSet::new();
    for words in tests_by(declared, "cargo") {
        let has = |flag: &str| words.iter().any(|word| word == flag);
        let features: Vec<&str> = values(words, "--features").chain(values(words, "-F")).collect();
        let is_for_a_part = ["-p", "--package", "--manifest-path", "--target"].into_iter().any(has);
        let lacks_values = words.iter().any(|word| word.starts_with("--features")) && features.is_empty();
        let mut flags: Vec<String> = Vec::new();
        if has("--all-features") {
            flags.push("--all-features".into());
        } else if !is_for_a_part && !lacks_values {
            if has("--no-default-features") {
                flags.push("--no-default-features".into());
            }
            if !features.is_empty() {
                flags.push(format!("--features {}", shell_word(&features.join(","))));
            }
        }
        if !flags.is_empty() {
            variants.insert(flags.join(" "));
        }
    }
    let has_all = variants.contains("--all-features");
    variants.into_iter().filter(|flags| !(has_all && flags.starts_with("--features"))).take(MOST_VARIANTS).collect()
}

/// Makes a check for each package, with the features that its changed lines are behind.
fn needed_features(tree: &Tree, changes: &Differences<'_>, check: &Check) -> Vec<ExtraCheck> {
    let mut extra = Vec::new();
    let top = folder_of(&check.command);
    for package in rust_ids::packages(tree).iter().filter(|package| package.folder.starts_with(&top)) {
        let mut enabled = default_features(&package.manifest);
        let own_words = simple_commands(&check.command).concat();
        enabled.extend(values(&own_words, "--features").flat_map(|list| list.split([',', ' '])).map(str::to_owned));
        let mut features = BTreeSet::new();
        let mut paths = Vec::new();
        for (path, changed) in changes.sources().filter(|(path, _)| package_of(tree, path) == package.folder) {
            let conditions = changed.conditions.iter().cloned().chain(conditions_of_module(tree, path));
            let conditions = conditions.map(|condition| features_in(&condition, &enabled));
            let wanted: Vec<String> = conditions.flatten().chain(required_features(package, path)).collect();
            let lacking: Vec<String> = wanted.into_iter().filter(|feature| !enabled.contains(feature)).collect();
            if !lacking.is_empty() && changed.language() == Language::Rust {
                features.extend(lacking);
                paths.push(path.to_owned());
            }
        }
        if !paths.is_empty() {
            let features = Vec::from_iter(features).join(",");
            let command = in_folder_of(&package.folder, &format!("cargo test --features {}", shell_word(&features)));
            extra.push(ExtraCheck { is_for_features: true, ..ExtraCheck::new(command, paths) });
        }
    }
    extra
}

fn default_features(manifest: &Value) -> BTreeSet<String> {
    let mut enabled = BTreeSet::new();
    let mut fresh = vec!["default"];
    while let Some(feature) = fresh.pop() {
        if enabled.insert(feature.to_owned()) {
            let implied = manifest["features"][feature].as_array().into_iter().flatten().filter_map(Value::as_str);
            fresh.extend(implied.filter_map(|feature| feature.trim_start_matches("dep:").split('/').next()));
        }
    }
    enabled
}

/// The features that a `cfg` attribute asks for. Of several that each would do, none is needed if one is on.
fn features_in(condition: &str, enabled: &BTreeSet<String>) -> Vec<String> {
    let condition: String = condition.split_whitespace().collect();
    let positive = condition.match_indices("feature=\"").filter(|(at, _)| {
        let before = &condition[..*at];
        before.rfind("not(").is_none_or(|not| before[not..].matches('(').count() <= before[not..].matches(')').count())
    });
    let names = positive.filter_map(|(at, lead)| condition[at + lead.len()..].split('"').next());
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    if condition.contains("any(") {
        let is_met = names.iter().any(|name| enabled.contains(name)) || condition.contains("test");
        names.truncate(usize::from(!is_met));
    }
    names
}

/// The `cfg` attributes on the `mod` declarations that lead to the file.
fn conditions_of_module(tree: &Tree, path: &str) -> Vec<String> {
    let mut conditions = Vec::new();
    let mut module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    while let Some((parent, name)) = module.rsplit_once('/') {
        let files = [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| format!("{parent}{end}"));
        for source in files.iter().filter_map(|file| Source::parse(file, tree.text(file).ok()??)) {
            let declaration = format!("mod {name};");
            let lines = (1..).zip(source.text().lines()).filter(|(_, line)| line.contains(&declaration));
            conditions.extend(source.extent(&lines.map(|(number, _)| number).collect()).conditions);
        }
        module = parent;
    }
    conditions
}

fn required_features(package: &Package, path: &str) -> Vec<String> {
    let targets = ["bin", "test", "example"].into_iter().filter_map(|kind| package.manifest[kind].as_array()).flatten();
    let own = targets.filter(|target| match target["path"].as_str() {
        Some(own) => path.strip_prefix(&package.folder) == Some(own),
        None => target["name"] == stem(path) && !folder(path).ends_with("src/"),
    });
    let features = own.filter_map(|target| target["required-features"].as_array()).flatten();
    features.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The words of each of the project's commands that runs tests with that tool.
fn tests_by<'a>(declared: &'a Declared, tool: &'a str) -> impl Iterator<Item = &'a [String]> {
    let steps = declared.of(tool).filter(|step| step.purpose == Purpose::Tests);
    steps.map(|step| step.words.as_slice()).filter(|words| !words.iter().any(|word| word == "miri"))
}

fn projects_tags(declared: &Declared) -> Vec<String> {
    let tags = tests_by(declared, "go").flat_map(|words| values(words, "-tags").chain(values(words, "--tags")));
    tags.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().take(MOST_VARIANTS).collect()
}

fn with_tags(check: &Check, tags: &str, changes: &Differences<'_>) -> ExtraCheck {
    let is_behind = |source: &Source| {
        let constraint = source.text().lines().find(|line| line.starts_with("//go:build ")).unwrap_or_default();
        tags.split([',', ' ']).any(|tag| constraint.split([' ', '(', ')']).any(|word| word == tag))
    };
    let paths = changes.sources().filter(|(_, changed)| is_behind(changed.source)).map(|(path, _)| path.to_owned());
    ExtraCheck::new(check.command.replace("go test", &format!("go test -tags {}", shell_word(tags))), paths.collect())
}

/// The check, after a build of the changed extension modules where Python imports them from.
fn with_extensions(project_env: &ProjectEnv, changes: &Differences<'_>, check: &Check) -> Option<ExtraCheck> {
    let tree = &project_env.base;
    let top = folder_of(&check.command);
    let words = simple_commands(&check.command).concat();
    let named = words.iter().find(|word| word.ends_with("/bin/python"));
    let python = named.map_or(project_env.python.program.as_str().into(), |word| shell_word(word));
    let changed = changes.iter().filter(|(_, difference)| !matches!(difference, Difference::Inert));
    let paths = changed.filter(|(path, _)| package_of(tree, path) == top && is_extension_source(tree, path));
    let paths: Vec<String> = paths.map(|(path, _)| path.to_owned()).collect();
    if paths.is_empty() || check.command.contains("build_ext") {
        return None;
    }
    let setup =
        if tree.has(&format!("{top}setup.py")) { "setup.py" } else { "-c 'import setuptools as s, sys; s.setup()'" };
    let own = check.command.strip_prefix(&in_folder_of(&top, "")).unwrap_or(&check.command);
    let command = in_folder_of(&top, &format!("{python} {setup} -q build_ext --inplace --force && {own}"));
    Some(ExtraCheck { replaces: Some(check.command.clone()), ..ExtraCheck::new(command, paths) })
}

#[cfg(test)]
mod tests {
    use super::features_in;

    #[test]
    fn a_condition_names_the_features_that_would_meet_it() {
        let enabled = ["std".to_owned()].into();
        let cases: [(&str, &[&str]); 6] = [
            (r#"#[cfg(feature = "a")]"#, &["a"]),
            (r#"#[cfg(all(test, feature = "a", not(feature = "b"), feature = "c"))]"#, &["a", "c"]),
            (r#"#[cfg(any(feature = "a", feature = "b"))]"#, &["a"]),
            (r#"#[cfg(any(feature = "a", feature = "std"))]"#, &[]),
            (r#"#[cfg(not(any(feature = "a", feature = "b")))]"#, &[]),
            ("#[cfg(unix)]", &[]),
        ];
        for (condition, features) in cases {
            assert_eq!(features_in(condition, &enabled), features, "{condition}");
        }
    }
}
