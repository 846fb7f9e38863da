//! Finds the versions of a tool that are on this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::Environment;
use semver::Version;

use super::{Tool, version_in};

/// A version manager: the variable that moves its folder, that folder's usual places, and the toolchains below it.
struct Manager {
    variable: &'static str,
    usual: &'static [&'static str],
    /// `TOOL` stands for the tool's program. A toolchain's version is in the name that fits the last `*`.
    toolchains: &'static str,
}

const fn manager(variable: &'static str, usual: &'static [&'static str], toolchains: &'static str) -> Manager {
    Manager { variable, usual, toolchains }
}

const FNM: &[&str] = &["~/.local/share/fnm", "~/.fnm", "~/Library/Application Support/fnm"];
const MANAGERS: &[Manager] = &[
    manager("NVM_DIR", &["~/.nvm", "~/.config/nvm"], "versions/TOOL/*"),
    manager("FNM_DIR", FNM, "TOOL-versions/*/installation"),
    manager("VOLTA_HOME", &["~/.volta"], "tools/image/TOOL/*"),
    manager("MISE_DATA_DIR", &["~/.local/share/mise"], "installs/TOOL/*"),
    manager("ASDF_DATA_DIR", &["~/.asdf"], "installs/TOOL*/*"),
    manager("RBENV_ROOT", &["~/.rbenv"], "versions/*"),
    manager("rvm_path", &["~/.rvm", "/usr/local/rvm"], "rubies/ruby-*"),
    manager("", &["~/.rubies", "/opt/rubies"], "*"),
    manager("SDKMAN_DIR", &["~/.sdkman"], "candidates/TOOL/*"),
    manager("JENV_ROOT", &["~/.jenv"], "versions/*"),
    manager("", &["/usr/lib/jvm", "~/.jdks"], "*"),
    manager("", &["/Library/Java/JavaVirtualMachines", "~/Library/Java/JavaVirtualMachines"], "*/Contents/Home"),
];

pub(super) struct Toolchain {
    /// The real path of the folder that has its `bin`.
    pub top: PathBuf,
    pub version: Version,
}

pub(super) fn all(tool: Tool, env: &Environment, checkout: &Path) -> Vec<Toolchain> {
    let mut found = Vec::new();
    for manager in MANAGERS {
        let mut folders: Vec<PathBuf> = manager.usual.iter().map(|usual| usual_place(usual, env)).collect();
        folders.extend(env.get(manager.variable).map(PathBuf::from));
        let pattern = manager.toolchains.replace("TOOL", tool.program());
        for folder in folders.iter().filter(|folder| folder.is_absolute()) {
            found.extend(sandbox::matching(folder, &pattern).iter().filter_map(|top| toolchain_at(tool, top)));
        }
    }
    found.retain(|toolchain| !toolchain.top.starts_with(checkout));
    found
}

fn usual_place(usual: &str, env: &Environment) -> PathBuf {
    match env.get("XDG_DATA_HOME").zip(usual.strip_prefix("~/.local/share/")) {
        Some((moved, below)) => Path::new(moved).join(below),
        None => env.expand(usual),
    }
}

fn toolchain_at(tool: Tool, folder: &Path) -> Option<Toolchain> {
    // mise and jenv have links such as `20` and `latest` beside the real folders.
    let top = folder.canonicalize().ok().filter(|top| top.join("bin").join(tool.program()).is_file())?;
    let name = top.iter().rfind(|name| *name != "installation")?.to_str()?;
    let version = match tool {
        Tool::Java => {
            let release = fs_err::read_to_string(top.join("release")).unwrap_or_default();
            let declared = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="));
            // Debian leaves the folder of a runtime that has no compiler.
            version_in(tool, declared.unwrap_or(name)).filter(|_| !is_only_runtime(&top))?
        }
        Tool::Ruby if name.starts_with(char::is_alphabetic) && !name.starts_with("ruby-") => return None,
        Tool::Node | Tool::Ruby => version_in(tool, name)?,
    };
    Some(Toolchain { top, version })
}

fn is_only_runtime(top: &Path) -> bool {
    top.starts_with("/usr/lib/jvm") && !top.join("bin/javac").exists()
}

/// The versions that commands would start as things are. Java has two, since build tools prefer `JAVA_HOME` to `PATH`.
pub(super) fn in_use(tool: Tool, env: &Environment, checkout: &Path) -> Vec<Version> {
    let java_home = env.get("JAVA_HOME").filter(|_| tool == Tool::Java).map(|top| Path::new(top).join("bin/java"));
    let programs = env.find_program(tool.program()).into_iter().chain(java_home);
    // A program of the repository's must not run outside the sandbox.
    let is_users = |program: &PathBuf| {
        !program.starts_with(checkout) && program.canonicalize().is_ok_and(|real| !real.starts_with(checkout))
    };
    programs.filter(is_users).filter_map(|program| version_of(tool, &program, env)).collect()
}

fn version_of(tool: Tool, program: &Path, env: &Environment) -> Option<Version> {
    let mut command = Command::new(program);
    command.arg(if tool == Tool::Java { "-version" } else { "--version" });
    // Options such as `NODE_OPTIONS` can load a project's code, and so can a manager's shim that is started in it.
    let is_plain = |name: &str| !name.ends_with("OPTIONS") && name != "RUBYOPT";
    command.env_clear().envs(env.iter().filter(|(name, _)| is_plain(&name.to_string_lossy())));
    let output =
        command.current_dir("/").stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    version_in(tool, &String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
}

/// Where rvm or chruby keeps the gems of that Ruby. The other managers keep them within it.
pub(super) fn gem_folders(top: &Path, env: &Environment) -> Vec<PathBuf> {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let mut folders = match top.parent().filter(|folder| folder.ends_with("rubies")).and_then(Path::parent) {
        Some(rvm) => vec![rvm.join(format!("gems/{name}")), rvm.join(format!("gems/{name}@global"))],
        None => Vec::new(),
    };
    if top.parent().is_some_and(|folder| folder.ends_with(".rubies") || folder == Path::new("/opt/rubies")) {
        folders.push(env.expand(&format!("~/.gem/ruby/{}", name.trim_start_matches("ruby-"))));
    }
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}
