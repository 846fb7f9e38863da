//! A JavaScript project's manifest, package manager and packages.

use std::path::Path;

use sandbox::Tools;
use serde_json::Value;

use crate::tree::Tree;

/// Where builds usually put what they make.
pub const OUTPUT_FOLDERS: &[&str] = &["dist", "build", "lib", "out", "cjs", "esm", "umd", "es"];

/// Reads a JSON manifest, or gives null if there is none that can be read.
pub fn manifest(tree: &Tree, path: &str) -> Value {
    tree.text(path).ok().flatten().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Program {
    Npm,
    Pnpm,
    /// Version 1.
    Yarn,
    /// Yarn from version 2 on.
    Berry,
    Bun,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Bun => "bun",
        }
    }
}

/// The package manager that a project is made for.
pub(crate) struct Manager {
    pub program: Program,
    /// The whole version or its first numbers, if not every one will do.
    pub version: Option<String>,
    /// The folder that says so.
    top: String,
}

impl Manager {
    /// Goes by the nearest `packageManager` field or lock file, at that package or above it.
    pub fn of(tree: &Tree, package: &str) -> Self {
        let mut tops = package.rmatch_indices('/').map(|(at, _)| &package[..=at]).chain([""]);
        let npm = || Self { program: Program::Npm, version: None, top: package.to_owned() };
        tops.find_map(|top| Self::named_in(tree, top)).unwrap_or_else(npm)
    }

    fn named_in(tree: &Tree, top: &str) -> Option<Self> {
        let has = |name: &str| tree.has(&format!("{top}{name}"));
        let text = |name: &str| tree.text(&format!("{top}{name}")).ok().flatten().unwrap_or_default();
        let manifest = manifest(tree, &format!("{top}package.json"));
        let pinned = manifest["packageManager"].as_str().and_then(|field| field.split('+').next()?.split_once('@'));
        let by_file = [
            ("pnpm-lock.yaml", "pnpm"),
            ("yarn.lock", "yarn"),
            ("bun.lock", "bun"),
            ("bun.lockb", "bun"),
            ("package-lock.json", "npm"),
            ("npm-shrinkwrap.json", "npm"),
            ("pnpm-workspace.yaml", "pnpm"),
            ("bunfig.toml", "bun"),
        ];
        let by_file = || by_file.into_iter().find(|(file, _)| has(file)).map(|(_, name)| name);
        let by_script = || manifest["scripts"]["test"].as_str()?.starts_with("bun ").then_some("bun");
        let name = pinned.map(|(name, _)| name).or_else(by_file).or_else(by_script)?;
        // The field can also hold an address.
        let version = pinned.map(|(_, version)| version).filter(|version| semver::Version::parse(version).is_ok());
        let lock_format = |file: &str, key: &str| {
            let lock = text(file);
            let (_, rest) = lock.split_once(key)?;
            rest.split(|character: char| !character.is_ascii_digit()).find_map(|number| number.parse::<u32>().ok())
        };
        let (program, version) = match name {
            "pnpm" => {
                let by_lock = match lock_format("pnpm-lock.yaml", "lockfileVersion:") {
                    Some(5) => Some("7"),
                    Some(6) => Some("8"),
                    _ => None,
                };
                (Program::Pnpm, version.or(by_lock))
            }
            // Any yarn hands over to the one in the repository.
            "yarn" if text(".yarnrc.yml").contains("yarnPath:") => (Program::Berry, None),
            "yarn" => match (version, lock_format("yarn.lock", "__metadata:")) {
                (Some(version), _) if version.starts_with("1.") => (Program::Yarn, Some("1")),
                (Some(version), _) => (Program::Berry, Some(version)),
                (None, Some(..=6)) => (Program::Berry, Some("3")),
                (None, Some(_)) => (Program::Berry, Some("4")),
                (None, None) => (Program::Yarn, None),
            },
            "bun" => (Program::Bun, version),
            _ => (Program::Npm, None),
        };
        Some(Self { program, version: version.map(str::to_owned), top: top.to_owned() })
    }

    /// Names the package that npm installs to get this manager.
    pub fn package(&self) -> String {
        match (self.program, &self.version) {
            (Program::Berry, Some(version)) => format!("@yarnpkg/cli-dist@{version}"),
            (Program::Yarn | Program::Berry, _) => "yarn@1".to_owned(),
            (Program::Pnpm, None) => "pnpm@10".to_owned(),
            (program, version) => format!("{}@{}", program.name(), version.as_deref().unwrap_or("latest")),
        }
    }

    /// Whether the machine has a program of that name which can serve the project.
    pub fn is_usable(&self, tools: &Tools) -> bool {
        let name = self.program.name();
        let real = tools.on_host(name).and_then(|path| path.canonicalize().ok()).unwrap_or_default();
        let real = real.to_string_lossy();
        // Corepack's stand-ins would download the real program.
        let is_stand_in = real.contains("corepack");
        // Nearly every yarn that is installed on a machine is version 1.
        let is_berry = real.contains("@yarnpkg") || real.contains("berry");
        let is_too_old = self.program == Program::Berry && self.version.is_some() && !is_berry;
        tools.has(name) && !is_stand_in && !is_too_old
    }
}

/// The program that runs a package's scripts. npm can run those of any manager, once the packages are there.
pub(crate) fn manager(tools: &Tools, checkout: &Path, tree: &Tree, package: &str) -> &'static str {
    let own = Manager::of(tree, package);
    // `bun test` would not run the script of that name.
    if own.program == Program::Bun && tools.has("npm") {
        return "npm";
    }
    let has_modules = checkout.join(&own.top).join("node_modules").exists();
    let has_packages = || dependencies(&manifest(tree, &format!("{package}package.json"))).next().is_some();
    // The install that is still to come brings the manager with it.
    if own.is_usable(tools) || (!has_modules && has_packages()) { own.program.name() } else { "npm" }
}

/// The build script, if the tests import what it makes. The user's own build of it is of another tree.
pub(crate) fn build_for_tests(tools: &Tools, checkout: &Path, base: &Tree) -> Option<String> {
    let manifest = manifest(base, "package.json");
    manifest["scripts"]["build"].as_str()?;
    let entries = format!("{}{}", manifest["main"], manifest["exports"]);
    let script = manifest["scripts"]["test"].to_string();
    let is_output = |name: &&str| base.under(&format!("{name}/")).next().is_none();
    let outputs: Vec<&str> = OUTPUT_FOLDERS.iter().copied().filter(is_output).collect();
    let mut pattern = format!(r#"\./({})[/'"]"#, outputs.join("|"));
    // The tests get the package's entry point by the path of its folder, or by its own name.
    if outputs.iter().any(|name| entries.contains(&format!("{name}/"))) {
        pattern += r#"|['"]\.\.(/\.\.)*/?['"]"#;
        if let Some(name) = manifest["name"].as_str() {
            pattern += &format!(r#"|(from |require\()['"]{}['"/]"#, crate::tree::loose_pattern(name));
        }
    }
    let is_needed = outputs.iter().any(|name| script.contains(&format!(" {name}/")))
        || (!outputs.is_empty() & base.mentions(&["*test*.*s", "*spec*.*s"], &pattern));
    is_needed.then(|| format!("{} run build", manager(tools, checkout, base, "")))
}

pub(crate) fn dependencies(manifest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    ["dependencies", "devDependencies"].into_iter().filter_map(|list| manifest[list].as_object()).flatten()
}
