//! Writes a throw-away `.git` for commands in the sandbox. Nothing outside the sandbox ever reads it.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use protocol::Oid;

use crate::raw_path::{RawPath, lossy};
use crate::{Repo, Result, litter};

/// Writes everything but the index into `folder`.
pub(super) fn write(
    repo: &Repo,
    folder: &Path,
    head: &Oid,
    objects: &[PathBuf],
    excluded: &HashSet<RawPath>,
) -> Result<()> {
    for inner in ["objects/info", "refs/heads", "info"] {
        fs_err::create_dir_all(folder.join(inner))?;
    }
    fs_err::write(folder.join("HEAD"), format!("{head}\n"))?;
    fs_err::write(folder.join("config"), config(repo))?;
    fs_err::write(folder.join("info/exclude"), ignore_rules(repo, excluded))?;
    let alternates: Vec<_> = objects.iter().flat_map(|objects| [objects.as_os_str().as_bytes(), b"\n"]).collect();
    fs_err::write(folder.join("objects/info/alternates"), alternates.concat())?;
    if let Ok(shallow) = fs_err::read(repo.common_dir.join("shallow")) {
        fs_err::write(folder.join("shallow"), shallow)?;
    }
    Ok(())
}

/// Copies only the settings that decide how files and objects are read, because the user's own can hold tokens.
fn config(repo: &Repo) -> String {
    let mut config = "[user]\nname = devagent\nemail = devagent@localhost\n[gc]\nauto = 0\n".to_owned();
    let version = u8::from(repo.settings.get("extensions.objectFormat").is_some());
    config.push_str(&format!("[core]\nrepositoryFormatVersion = {version}\n"));
    for (section, key) in [("core", "autocrlf"), ("core", "eol"), ("extensions", "objectFormat")] {
        let value = repo.settings.get(&format!("{section}.{key}"));
        if let Some(value) = value.filter(|value| value.chars().all(char::is_alphanumeric)) {
            config.push_str(&format!("[{section}]\n{key} = {value}\n"));
        }
    }
    config
}

fn ignore_rules(repo: &Repo, excluded: &HashSet<RawPath>) -> String {
    let own = lossy(&fs_err::read(repo.common_dir.join("info/exclude")).unwrap_or_default());
    let literal = |path: &Vec<u8>| {
        let escape = |character: char| "\\*?[ ".contains(character).then_some('\\').into_iter().chain([character]);
        format!("/{}", lossy(path).chars().flat_map(escape).collect::<String>())
    };
    let rules = litter::patterns().map(String::from).chain(excluded.iter().map(literal)).chain([own]);
    rules.collect::<Vec<_>>().join("\n")
}
