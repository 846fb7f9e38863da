//! Which files a folder has, less those that are ignored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ignore::{DirEntry, WalkBuilder};
use protocol::Environment;

/// The top of the repository that holds the folder, or else the folder itself.
pub fn root_of(folder: &Path) -> PathBuf {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let top = folder.ancestors().take_while(|_| folder.is_dir()).find(|above| above.join(".git").exists());
    top.unwrap_or(&folder).to_owned()
}

/// The tracked and the untracked files, but for those behind a filter that may encrypt them. `None` where git is
/// missing, or knows of none.
pub fn by_git(root: &Path, env: &Environment) -> Option<Vec<PathBuf>> {
    let settings = git(root, env, &["config", "--name-only", "--get-regexp", r"^filter\..*\.clean$"]);
    let settings = String::from_utf8_lossy(settings.as_deref().unwrap_or_default());
    let filters = settings.lines().filter_map(|name| name.strip_prefix("filter.")?.strip_suffix(".clean"));
    // Git refuses a pathspec with any other character in an attribute's value.
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let encrypting = filters.filter(|name| secrets::may_encrypt(name) && is_plain(name));
    let exclusions: Vec<String> = encrypting.map(|name| format!(":(exclude,attr:filter={name})")).collect();
    let mut args = vec!["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
    args.extend(exclusions.iter().map(String::as_str));
    let listing = git(root, env, &args)?;
    let paths = listing.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    Some(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}

/// What git prints, if it succeeds and prints anything.
fn git(root: &Path, env: &Environment, args: &[&str]) -> Option<Vec<u8>> {
    // Git's other variables could point it at another repository.
    let is_kept = |name: &[u8]| !name.starts_with(b"GIT_") || name.starts_with(b"GIT_CONFIG_");
    let output = Command::new(env.find_program("git")?)
        // The monitor is a program that the repository's settings name.
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(args)
        .current_dir(root)
        .env_clear()
        .envs(env.iter().filter(|(name, _)| is_kept(name.as_bytes())))
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success() && !output.stdout.is_empty())?;
    Some(output.stdout)
}

/// Heeds the ignore files within the folder. There may be none, so installed packages and caches are left out too.
pub fn by_walking(root: &Path) -> Vec<PathBuf> {
    let is_folder = |entry: &DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
    let is_litter = move |entry: &DirEntry| {
        [".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__"].iter().any(|name| entry.file_name() == *name)
            || (is_folder(entry)
                && ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| entry.path().join(marker).exists()))
    };
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).git_ignore(true).require_git(false).filter_entry(move |entry| !is_litter(entry));
    let files = walk.build().flatten().filter(|entry| !is_folder(entry));
    files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned())).collect()
}
