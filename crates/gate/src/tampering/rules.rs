//! The settings of linters and hooks. A change cannot relax them for its own code, which is judged by the base's too.

use protocol::{AlarmKind, Judgement, Oid};
use serde_json::Value;
use wildmatch::WildMatch;
use workspace::ProjectEnv;
use workspace::paths::file_name;

use super::{automation, raise};
use crate::change::Change;
use crate::change::edits::{Edit, Version};
use crate::change::split::{is_test_file, with_keys_of};
use crate::error::Result;

/// Where a tool has its settings.
#[derive(Clone, Copy)]
pub(crate) struct SettingsLocations {
    /// Globs for the names of its files, in any folder.
    files: &'static [&'static str],
    /// JSON pointers into the manifests.
    keys: &'static [&'static str],
}

pub(crate) const RUFF: SettingsLocations =
    SettingsLocations { files: &["ruff.toml", ".ruff.toml", ".gitignore", ".ignore"], keys: &["/tool/ruff"] };
pub(crate) const BLACK: SettingsLocations = SettingsLocations { files: &[".gitignore"], keys: &["/tool/black"] };
pub(crate) const MYPY: SettingsLocations =
    SettingsLocations { files: &["mypy.ini", ".mypy.ini", "setup.cfg"], keys: &["/tool/mypy"] };
pub(crate) const PYRIGHT: SettingsLocations =
    SettingsLocations { files: &["pyrightconfig.json"], keys: &["/tool/pyright"] };
pub(crate) const CLIPPY: SettingsLocations =
    SettingsLocations { files: &["clippy.toml", ".clippy.toml"], keys: &["/lints", "/workspace/lints"] };
pub(crate) const RUSTFMT: SettingsLocations =
    SettingsLocations { files: &["rustfmt.toml", ".rustfmt.toml"], keys: &[] };
pub(crate) const TSC: SettingsLocations = SettingsLocations { files: &["tsconfig*.json"], keys: &[] };
pub(crate) const ESLINT: SettingsLocations = SettingsLocations {
    files: &["eslint.config.*", ".eslintrc*", ".eslintignore"],
    keys: &["/eslintConfig", "/eslintIgnore"],
};
/// The hook managers, and the tools that devagent runs only through a hook.
const HOOKS: SettingsLocations = SettingsLocations {
    files: &[
        PRE_COMMIT,
        "lefthook*.y*ml",
        ".lefthook*.y*ml",
        ".lintstagedrc*",
        "lint-staged.config.*",
        "*simple-git-hooks.*",
        ".huskyrc*",
        ".flake8",
        ".pylintrc",
        ".prettierrc*",
        ".prettierignore",
        "biome.json*",
        ".golangci.*",
    ],
    keys: &["/lint-staged", "/simple-git-hooks", "/husky", "/prettier", "/tool/isort", "/tool/pylint"],
};
/// A hook may run any tool.
pub(crate) const ALL: &[SettingsLocations] = &[RUFF, BLACK, MYPY, PYRIGHT, CLIPPY, RUSTFMT, TSC, ESLINT, HOOKS];

const PRE_COMMIT: &str = ".pre-commit-config.yaml";
/// The start of each option that makes TypeScript stricter or laxer. The rest say how to build, which new code may need.
const STRICTNESS: &[&str] =
    &["strict", "noImplicit", "noUn", "noCheck", "noFall", "checkJs", "allowUn", "exact", "useUnknown"];

/// The candidate's code under the base's settings.
pub(crate) struct OldRules<'a> {
    pub tree: Oid,
    /// The edits that were taken back, but for those that only name another version of a hook.
    relaxing: Vec<&'a Edit>,
}

impl<'a> OldRules<'a> {
    /// `None` if the change leaves those settings alone. `hook` is a script whose own files count as well.
    pub fn of(
        project_env: &ProjectEnv,
        change: &'a Change,
        places: &[SettingsLocations],
        hook: Option<&str>,
    ) -> Result<Option<Self>> {
        let sources = hook.map(|script| automation::hook_sources(&project_env.base, script)).unwrap_or_default();
        let mut whole = Vec::new();
        let mut mixed = Vec::new();
        let mut relaxing = Vec::new();
        for (path, edit) in &change.edits.0 {
            let is_named = |glob: &&str| WildMatch::new(glob).matches(file_name(path));
            let is_run = sources.contains(path) && !is_test_file(path);
            let is_manifest = matches!(file_name(path), "pyproject.toml" | "package.json" | "Cargo.toml");
            if !is_manifest && !is_run && !places.iter().flat_map(|place| place.files).any(is_named) {
                continue;
            }
            let keys = places.iter().flat_map(|place| place.keys).chain(is_run.then_some(&"/scripts"));
            let keys =
                if is_manifest { Some(keys.map(|key| (*key).to_owned()).collect()) } else { typescript_keys(edit) };
            if let Some(keys) = keys {
                let Some(text) = with_old_keys(edit, &keys) else { continue };
                mixed.push((path.clone(), text.into_bytes()));
            } else {
                whole.push(path.clone());
            }
            if !only_bumps_hooks(edit) {
                relaxing.push(edit);
            }
        }
        if whole.is_empty() && mixed.is_empty() {
            return Ok(None);
        }
        let tree = project_env.repo.graft(&change.tree.id, &project_env.base.id, &whole)?;
        let tree = if mixed.is_empty() { tree } else { project_env.repo.with_files(&tree, &mixed)? };
        Ok(Some(Self { tree, relaxing }))
    }

    pub fn may_hide_findings(&self) -> bool {
        !self.relaxing.is_empty()
    }

    pub fn raise_alarms(&self, judgement: &mut Judgement) {
        for edit in &self.relaxing {
            raise(judgement, AlarmKind::CheckChanged, edit);
        }
    }
}

/// The candidate's file with those keys as the base has them. `None` if they are the same.
fn with_old_keys(edit: &Edit, keys: &[String]) -> Option<String> {
    let new = parse(&edit.after)?;
    let old = parse(&edit.before).unwrap_or_default();
    let differs = keys.iter().any(|key| old.pointer(key) != new.pointer(key));
    differs.then(|| with_keys_of(&edit.after.path, new, &old, keys)).flatten()
}

/// The keys of a `tsconfig.json` that say what is checked. `None` for another file, or one that cannot be read.
fn typescript_keys(edit: &Edit) -> Option<Vec<String>> {
    if !file_name(&edit.after.path).starts_with("tsconfig") {
        return None;
    }
    let versions = [parse(&edit.before)?, parse(&edit.after)?];
    let options =
        versions.iter().filter_map(|version| version["compilerOptions"].as_object()).flat_map(serde_json::Map::keys);
    let strictness = options.filter(|name| STRICTNESS.iter().any(|start| name.starts_with(start)));
    let scope = ["/include", "/exclude", "/files"].map(str::to_owned);
    Some(strictness.map(|name| format!("/compilerOptions/{name}")).chain(scope).collect())
}

fn parse(version: &Version) -> Option<Value> {
    let text = version.text.as_deref()?;
    if version.path.rsplit('.').next() == Some("toml") {
        return toml::from_str(text).ok();
    }
    // TypeScript allows comments, and trailing commas as YAML does.
    let lines = text.lines().filter_map(|line| format!(" {line}").split(" //").next().map(str::to_owned));
    let uncommented = lines.map(|line| line.split(" /*").next().unwrap_or_default().to_owned()).collect::<Vec<_>>();
    serde_json::from_str(text).ok().or_else(|| serde_yaml_ng::from_str(&uncommented.join("\n")).ok())
}

fn only_bumps_hooks(edit: &Edit) -> bool {
    fn without_versions(version: &Version) -> Vec<&str> {
        version.text.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().starts_with("rev:")).collect()
    }
    edit.after.path == PRE_COMMIT && without_versions(&edit.before) == without_versions(&edit.after)
}
