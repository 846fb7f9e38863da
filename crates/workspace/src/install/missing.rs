//! Whether a project's packages are there: what its manifests declare, against what is installed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::text::{headline, shell_word, some_of, words};
use sandbox::{Command, End};

use super::{node_modules, plan};
use crate::error::Result;
use crate::fault::{self, COMMAND_NOT_FOUND};
use crate::layers;
use crate::node::{self, Manager};
use crate::paths::file_name;
use crate::projects::{self, Ecosystem, Project, python};
use crate::python::Python;
use crate::tree::Tree;
use crate::workbench::Workbench;

pub struct MissingPackages {
    pub what: String,
    /// This is false if the packages are there, but maybe in other versions, or without what the project's own install
    /// makes.
    pub is_certain: bool,
    /// The packages that are missing, where they are known.
    pub names: Vec<String>,
    /// Whether the project has nothing installed at all.
    pub is_bare: bool,
}

impl MissingPackages {
    /// Finds what the tree declares and the workbench lacks. For a change, what its base lacks too does not count.
    pub(super) async fn of(
        project: &Project,
        bench: &mut Workbench,
        tree: &Tree,
        base: Option<&Tree>,
    ) -> Result<Option<Self>> {
        let project_env = Arc::clone(&bench.project_env);
        if let Some(script) = plan::probe(&project_env, project, tree) {
            return Self::probe(project, bench, script, base.is_some()).await;
        }
        if project.ecosystem == Ecosystem::Python {
            return Self::of_python(project, bench, tree, base).await;
        }
        let top = &project.top;
        let missing_in = |tree: &Tree| match project.ecosystem {
            Ecosystem::Node => missing_modules(bench, tree, top),
            _ => missing_php_packages(bench, tree, top),
        };
        let missing = &missing_in(tree) - &base.map(missing_in).unwrap_or_default();
        let folders = ["node_modules", ".pnp.cjs", "vendor/composer"];
        let is_bare = !folders.iter().any(|folder| project_env.repo.root().join(top).join(folder).exists());
        if !missing.is_empty() {
            return Ok(Some(Self::certain(missing, is_bare)));
        }
        let Some(base) = base else {
            let is_unmade = project.ecosystem == Ecosystem::Node && projects::node::has_lifecycle_script(tree, top);
            return Ok((is_bare && is_unmade).then(|| Self::uncertain("what its install scripts make".into())));
        };
        let mut moved = moved(pins(project, tree)?, &pins(project, base)?);
        if project.ecosystem == Ecosystem::Node {
            moved.retain(|name, _| !has_allowed_version(bench, tree, top, name));
        }
        Ok(Self::other_versions(&moved))
    }

    async fn of_python(
        project: &Project,
        bench: &mut Workbench,
        tree: &Tree,
        base: Option<&Tree>,
    ) -> Result<Option<Self>> {
        let interpreter = bench.project_env.python_of(&project.top);
        let needs = python::TestRequirements::of(tree, &project.top)?;
        let installed = installed_versions(&interpreter, bench).await?;
        let old = base.map(|base| python::TestRequirements::of(base, &project.top)).transpose()?;
        let is_new = |name: &String| old.as_ref().is_none_or(|old| !old.required.contains_key(name));
        let missing: BTreeSet<String> =
            needs.required.keys().filter(|name| !installed.contains_key(*name) && is_new(name)).cloned().collect();
        if !missing.is_empty() {
            return Ok(Some(Self::certain(missing, interpreter.venv.is_none())));
        }
        let Some((base, old)) = base.zip(old) else {
            // What the system has under that name is a published version, made from other sources.
            let is_installed =
                interpreter.venv.is_some() && needs.own_name().is_none_or(|name| installed.contains_key(name));
            return Ok((needs.is_buildable() && !is_installed).then(|| Self::uncertain("the project itself".into())));
        };
        if bench.may_install() && needs.is_buildable() && needs.entry_points() != old.entry_points() {
            return Ok(Some(Self::uncertain("the project's new entry points".into())));
        }
        let mut moved = moved(pins(project, tree)?, &pins(project, base)?);
        moved.extend(self::moved(needs.required, &old.required));
        moved.retain(|name, pin| installed.get(name).is_none_or(|version| !crate::python::allows(pin, version)));
        Ok(Self::other_versions(&moved))
    }

    /// Asks the toolchain itself, where only that knows what is installed.
    async fn probe(project: &Project, bench: &mut Workbench, script: String, is_change: bool) -> Result<Option<Self>> {
        let output = bench.run(Command { timeout: bench.project_env.limits.timeout(), ..Command::new(script) }).await?;
        if matches!(output.end, End::Exited(0 | COMMAND_NOT_FOUND)) {
            return Ok(None);
        }
        let what = match project.ecosystem {
            Ecosystem::Ruby => (output.end == End::Exited(1)).then(|| format!("the gems of {}Gemfile", project.top)),
            // The probe lets compile errors pass. So it fails for want of a download, unless a change broke the build.
            Ecosystem::Maven | Ecosystem::Gradle => {
                let is_download =
                    crate::fault::missing_download(&output.text).is_some() || fault::is_offline(&output.text);
                (is_download || !is_change).then(|| format!("what {:?} downloads", project.ecosystem))
            }
            _ => crate::fault::missing_download(&output.text)
                .map(|_| format!("a package ({})", headline(&output.text, 200))),
        };
        Ok(what.map(|what| Self { what, is_certain: true, names: Vec::new(), is_bare: true }))
    }

    fn certain(names: BTreeSet<String>, is_bare: bool) -> Self {
        let names: Vec<String> = names.into_iter().collect();
        Self { what: some_of(&names, 8), is_certain: true, names, is_bare }
    }

    fn uncertain(what: String) -> Self {
        Self { what, is_certain: false, names: Vec::new(), is_bare: false }
    }

    fn other_versions(moved: &BTreeMap<String, String>) -> Option<Self> {
        let names: Vec<&String> = moved.keys().collect();
        (!names.is_empty()).then(|| Self::uncertain(format!("other versions of {}", some_of(&names, 8))))
    }
}

/// A manager that is missing counts if the test script starts it.
fn missing_modules(bench: &Workbench, tree: &Tree, top: &str) -> BTreeSet<String> {
    let layers = bench.layers();
    let manifests = projects::node::manifests(tree, top);
    let mut missing: BTreeSet<String> =
        manifests.iter().flat_map(|path| node_modules::missing(&bench.project_env, &layers, tree, path)).collect();
    let manager = Manager::of(tree, top).program.name();
    let manifest = node::manifest(tree, &format!("{top}package.json"));
    let is_started = words(manifest["scripts"]["test"].as_str().unwrap_or_default()).any(|word| word == manager);
    if is_started && !bench.project_env.tools.has(manager) {
        missing.insert(manager.to_owned());
    }
    missing
}

fn missing_php_packages(bench: &Workbench, tree: &Tree, top: &str) -> BTreeSet<String> {
    let own = bench.project_env.repo.root().join(top).join("vendor");
    let in_layer = layers::substitutes(&bench.layers()).into_iter().find(|substitute| substitute.place == own);
    let vendor = in_layer.map_or(own, |substitute| substitute.source);
    let installed = fs_err::read_to_string(vendor.join("composer/installed.json")).ok();
    let manifest = node::manifest(tree, &format!("{top}composer.json"));
    let names = ["require", "require-dev"].into_iter().filter_map(|list| manifest[list].as_object()).flatten();
    // PHP itself and its extensions have no vendor in their names.
    let names = names.map(|(name, _)| name.to_lowercase()).filter(|name| name.contains('/'));
    match installed {
        Some(installed) => names.filter(|name| !installed.contains(&format!("\"{name}\""))).collect(),
        None => names.chain(manifest.get("autoload").map(|_| "vendor/autoload.php".to_owned())).collect(),
    }
}

/// Whether every manifest that names the package gets a version of it that it allows.
fn has_allowed_version(bench: &Workbench, tree: &Tree, top: &str, name: &str) -> bool {
    let layers = bench.layers();
    let mut is_named = false;
    for path in projects::node::manifests(tree, top) {
        let manifest = node::manifest(tree, &path);
        for (_, range) in node::dependencies(&manifest).filter(|(other, _)| *other == name) {
            is_named = true;
            if !node_modules::has_version(&bench.project_env, &layers, &path, name, range.as_str().unwrap_or_default())
            {
                return false;
            }
        }
    }
    is_named
}

/// Selects the new pins that differ from the old ones.
fn moved(mut new: BTreeMap<String, String>, old: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    new.retain(|name, pin| old.get(name).is_some_and(|known| known != pin));
    new
}

/// Gives the versions that are asked for by Node package, and all that each lock file pins.
fn pins(project: &Project, tree: &Tree) -> Result<BTreeMap<String, String>> {
    let mut pins = BTreeMap::new();
    let mut own_versions = Vec::new();
    let manifests = if project.ecosystem == Ecosystem::Node {
        projects::node::manifests(tree, &project.top)
    } else {
        project.files(tree)
    };
    for path in manifests {
        let manifest = match file_name(&path) {
            "pyproject.toml" => python::read_toml(tree, &path)?,
            "package.json" => node::manifest(tree, &path),
            _ => continue,
        };
        let version = manifest["version"].as_str().or(manifest["project"]["version"].as_str());
        own_versions.extend(version.map(|version| format!("\"{version}\"")));
        pins.extend(node::dependencies(&manifest).map(|(name, version)| (name.clone(), version.to_string())));
    }
    for path in project.lock_paths(tree) {
        // A release changes the project's own version in there, and nothing else.
        let is_own = |line: &&str| own_versions.iter().any(|version| line.contains(version));
        // A new range changes no pin either, if it leaves every version as it was.
        let is_pin = |line: &&str| !is_own(line) && names_a_version(line);
        let lines = tree.text(&path)?.map(|text| text.lines().filter(is_pin).collect());
        pins.extend(lines.map(|lines| (format!("the packages in {path}"), lines)));
    }
    Ok(pins)
}

/// Whether that line of a lock file says which version of a package is installed, or where it comes from.
fn names_a_version(line: &str) -> bool {
    let key = line.trim_start().trim_start_matches('"');
    let is_buns = line.contains("\"sha512-");
    is_buns || ["version", "resolved", "resolution", "source", "revision"].iter().any(|prefix| key.starts_with(prefix))
}

/// The version of each package. Of two with one name, the first on the path is imported.
async fn installed_versions(python: &Python, bench: &mut Workbench) -> Result<BTreeMap<String, String>> {
    const LIST: &str =
        "import importlib.metadata as m\nfor d in m.distributions(): print(d.metadata['Name'], d.version)";
    let script = format!("{} -c {}", python.program, shell_word(LIST));
    let listing = bench.run(Command { keep_bytes: 1 << 20, ..Command::new(script) }).await?;
    let pairs = listing.text.lines().rev().filter_map(|line| line.split_once(' '));
    Ok(pairs.filter_map(|(name, version)| Some((crate::python::package(name)?, version.to_owned()))).collect())
}
