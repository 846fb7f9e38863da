//! The user's mirrors for Bundler and Composer, whose settings the sandbox hides for the logins in them.
//! Without these lines of script, both would ask the public registry.

use std::path::{Path, PathBuf};

use protocol::text::shell_word;
use serde_json::{Value, json};

use crate::project_env::ProjectEnv;

/// An address that leads nowhere, in place of one that may hold a secret.
const NOWHERE: &str = "https://withheld.invalid/";

pub(super) fn for_bundler(project_env: &ProjectEnv) -> String {
    let text = read(project_env, "BUNDLE_USER_CONFIG", "", &[".bundle/config"]);
    let mirrors = text.lines().filter(|line| line.starts_with("BUNDLE_MIRROR__"));
    let lines: Vec<String> = mirrors
        .filter_map(|line| line.split_once(": "))
        .map(|(name, address)| format!("{name}: {}", if may_hold_secret(address) { NOWHERE } else { address }))
        .collect();
    if lines.is_empty() {
        return String::new();
    }
    let settings = format!("---\n{}", lines.join("\n"));
    format!("export BUNDLE_USER_CONFIG=$(mktemp); printf '%s\\n' {} >\"$BUNDLE_USER_CONFIG\"\n", shell_word(&settings))
}

pub(super) fn for_composer(project_env: &ProjectEnv) -> String {
    let text =
        read(project_env, "COMPOSER_HOME", "config.json", &[".config/composer/config.json", ".composer/config.json"]);
    let settings: Value = serde_json::from_str(&text).unwrap_or_default();
    let Some(repositories) = settings.get("repositories") else { return String::new() };
    let settings = json!({ "repositories": without_secrets(repositories) }).to_string();
    format!(
        "export COMPOSER_HOME=$(mktemp -d); printf '%s\\n' {} >\"$COMPOSER_HOME/config.json\"\n",
        shell_word(&settings)
    )
}

/// A repository's `options` hold its headers and certificates.
fn without_secrets(value: &Value) -> Value {
    match value {
        Value::String(text) if may_hold_secret(text) => NOWHERE.into(),
        Value::Array(items) => items.iter().map(without_secrets).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| *name != "options");
            kept.map(|(name, field)| (name.clone(), without_secrets(field))).collect()
        }
        other => other.clone(),
    }
}

/// A login, a query, or a part of the path that looks like a token.
fn may_hold_secret(address: &str) -> bool {
    let is_token = |part: &str| {
        let has_long_word = part.split(['-', '_', '.']).any(|word| word.len() >= 16);
        (has_long_word || part.len() >= 32) && part.contains(|character: char| character.is_ascii_digit())
    };
    address.contains(['@', '?']) || address.split('/').skip(3).any(is_token)
}

/// Whether an installer failed on an address that was withheld.
pub(crate) fn names_withheld(output: &str) -> bool {
    output.contains(NOWHERE.trim_start_matches("https://").trim_end_matches('/'))
}

/// The text of the file that the variable leads to, or else of the first usual one. Without a sandbox the installer
/// reads it itself.
fn read(project_env: &ProjectEnv, variable: &str, below: &str, usual: &[&str]) -> String {
    if !project_env.backend.confines() {
        return String::new();
    }
    let env = &project_env.machine.env;
    let named = env.get(variable).map(|path| Path::new(path).join(below).components().collect::<PathBuf>());
    let usual = usual.iter().filter_map(|path| Some(Path::new(env.get("HOME")?).join(path)));
    let file = named.into_iter().chain(usual).find(|file| file.is_file());
    let is_shown = |file: &PathBuf| project_env.machine.services.paths.iter().any(|shown| file.starts_with(shown));
    file.filter(|file| !is_shown(file)).and_then(|file| fs_err::read_to_string(file).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_repository_keeps_its_place_and_loses_its_login() {
        let own = json!([
            {"type": "composer", "url": "https://mirror.test/packages-eu-west-1", "options": {"http": {"header": ["Token: x"]}}},
            {"url": "https://me:hunter2@mirror.test"},
            {"url": "https://mirror.test/a1b2c3d4e5f6a7b8c9/php"},
        ]);
        let nowhere = json!({"url": super::NOWHERE});
        let shown = json!([{"type": "composer", "url": "https://mirror.test/packages-eu-west-1"}, nowhere, nowhere]);
        assert_eq!(super::without_secrets(&own), shown);
    }
}
