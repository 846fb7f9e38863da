//! What components must have built before those that use them can be tested.

mod extensions;

use std::collections::BTreeSet;
use std::path::Path;

use components::{Component, Graph, Source};
use sandbox::Tools;

use crate::commands::in_folder_of;
use crate::node;
use crate::tree::Tree;

/// The files that can load a shared library.
const LOADERS: &[&str] = &["*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.go", "*.java", "*.kt", "*.rb"];
const LIBRARY: &str = "cargo build --offline";

#[derive(Debug, Clone)]
pub struct Build {
    pub component: String,
    pub script: String,
    /// The text that a person is shown: the script, or its main command.
    pub label: String,
    /// Whether nobody named it.
    pub discovered: bool,
    /// Whether the build's users look for what it makes in Cargo's usual `target` folder.
    pub(crate) needs_usual_target: bool,
    /// The components whose checks need it.
    pub users: BTreeSet<String>,
}

/// The inputs of a search for the builds of a tree's components.
pub(crate) struct BuildSearch<'a> {
    pub base: &'a Tree,
    pub graph: &'a Graph,
    pub tools: &'a Tools,
    pub checkout: &'a Path,
    /// The command that starts the project's Python.
    pub python: &'a str,
    /// Whether a build runs at the top of the repository before any command.
    pub has_top_build: bool,
}

#[derive(Default)]
struct BuildScripts<'a> {
    scripts: Vec<String>,
    /// The components that load what the scripts build.
    users: Vec<&'a Component>,
}

impl<'a> BuildSearch<'a> {
    /// Lists the builds, upstream first. A build at the top of the repository is taken to do all that would be
    /// discovered.
    pub fn all(&self) -> Vec<Build> {
        let mut builds = Vec::new();
        for component in &self.graph.components {
            let discovered = component.prepare.is_empty();
            let build = |label: &str, script: &str, users: &[&Component]| Build {
                component: component.name.clone(),
                script: script.to_owned(),
                label: label.to_owned(),
                discovered,
                needs_usual_target: false,
                users: self.graph.downstream(users).iter().map(|user| user.name.clone()).collect(),
            };
            for extension in component.extensions.iter().filter(|_| discovered && !self.has_top_build) {
                let [label, script] = extensions::build(self.python, extension);
                builds.push(build(&label, &script, &[component]));
            }
            let mut needs_usual_target = false;
            let BuildScripts { scripts, users } = match discovered {
                false => BuildScripts { scripts: component.prepare.clone(), users: vec![component] },
                true if self.has_top_build || self.graph.components.len() == 1 => continue,
                true => {
                    let library = self.shared_library_build(component);
                    needs_usual_target = library.is_some();
                    library.or_else(|| self.package_build(component)).unwrap_or_default()
                }
            };
            let scripts = scripts.iter().map(|script| in_folder_of(&component.prefix(), script));
            builds.extend(scripts.map(|script| Build { needs_usual_target, ..build(&script, &script, &users) }));
        }
        builds
    }

    /// A crate's shared library, if another language loads it. `cargo test` does not leave it where they look.
    fn shared_library_build(&self, component: &Component) -> Option<BuildScripts<'a>> {
        let name = crate::tree::loose_pattern(component.library.as_ref()?);
        let dependents = self.graph.downstream(&[component]);
        let is_dependent = |path: &String| self.graph.of(path).is_some_and(|owner| dependents.contains(&owner));
        let in_target = self.base.grep(LOADERS, "target.{1,8}(debug|release)").into_iter().map(|(path, _)| path);
        let by_name = self.base.grep(LOADERS, &format!("lib{name}[^[:alnum:]_]")).into_iter().map(|(path, _)| path);
        let loaders: Vec<String> = by_name.chain(in_target.filter(is_dependent)).collect();
        let texts: String = self.base.texts(&loaders).ok()?.into_iter().flatten().collect();
        let says = |word: &str| protocol::text::words(&texts).any(|said| said == word);
        let profiles = [(says("debug") || !says("release")).then_some(""), says("release").then_some(" --release")];
        let scripts = profiles.into_iter().flatten().map(|profile| format!("{LIBRARY}{profile}")).collect();
        let users = loaders.iter().filter_map(|path| self.graph.of(path)).collect();
        (!loaders.is_empty()).then_some(BuildScripts { scripts, users })
    }

    /// A package's `build` script, if others depend on it and its entry point is not in the repository.
    fn package_build(&self, component: &'a Component) -> Option<BuildScripts<'a>> {
        let is_used = self.graph.components.iter().any(|other| other.depends_on.contains(&component.name));
        let top = (is_used && component.found_by.contains(&Source::Node)).then(|| component.prefix())?;
        let manifest = node::manifest(self.base, &format!("{top}package.json"));
        let entries = format!("{}{}", manifest["main"], manifest["exports"]);
        let is_output = |name: &&str| {
            entries.contains(&format!("{name}/")) && self.base.under(&format!("{top}{name}/")).next().is_none()
        };
        let is_built = manifest["scripts"]["build"].is_string() && node::OUTPUT_FOLDERS.iter().any(is_output);
        is_built.then(|| {
            let manager = node::manager(self.tools, self.checkout, self.base, &top);
            BuildScripts { scripts: vec![format!("{manager} run build")], users: vec![component] }
        })
    }
}
