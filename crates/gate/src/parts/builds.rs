//! What components must have built before those that use them can be tested.

use std::collections::BTreeSet;

use components::{Component, Graph, Source};
use index::Language;
use sandbox::{Command, End, Output};

use crate::check::{Check, in_folder_of};
use crate::error::Result;
use crate::node;
use crate::site::ProjectEnv;
use crate::workbench::Workbench;

/// The files that can load a shared library.
const LOADERS: &[&str] = &["*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.go", "*.java", "*.kt", "*.rb"];
const LIBRARY: &str = "cargo build --offline";

#[derive(Debug, Clone)]
pub(crate) struct Build {
    pub component: String,
    pub script: String,
    /// What a person is shown of it: the script, or the command at its heart.
    pub label: String,
    /// Whether nobody named it.
    pub discovered: bool,
    /// The components whose checks need it.
    users: BTreeSet<String>,
}

impl Build {
    /// Whether its users look for what it makes in Cargo's usual `target` folder.
    pub fn needs_usual_target(&self) -> bool {
        self.discovered && self.label.contains(LIBRARY)
    }

    pub(super) fn serves(&self, check: &Check, scope: Option<&[&Component]>) -> bool {
        let builds_for_itself = self.discovered && check.runner.abilities().languages == [Language::Rust];
        !builds_for_itself && scope.is_none_or(|scope| scope.iter().any(|it| self.users.contains(&it.name)))
    }
}

/// Upstream first. A build at the top of the repository is taken to do all that would be discovered.
pub(super) fn all(site: &ProjectEnv, graph: &Graph) -> Vec<Build> {
    let mut builds = Vec::new();
    for component in &graph.components {
        let discovered = component.prepare.is_empty();
        let build = |label: &str, script: &str, users: &[&Component]| Build {
            component: component.name.clone(),
            script: script.to_owned(),
            label: label.to_owned(),
            discovered,
            users: graph.downstream(users).iter().map(|it| it.name.clone()).collect(),
        };
        for extension in component.extensions.iter().filter(|_| discovered && site.prepare.is_empty()) {
            let [label, script] = super::extensions::build(site, extension);
            builds.push(build(&label, &script, &[component]));
        }
        let (scripts, users) = match discovered {
            false => (component.prepare.clone(), vec![component]),
            true if !site.prepare.is_empty() || graph.components.len() == 1 => continue,
            true => library(site, graph, component).or_else(|| bundle(site, graph, component)).unwrap_or_default(),
        };
        let scripts = scripts.iter().map(|script| in_folder_of(&component.prefix(), script));
        builds.extend(scripts.map(|script| build(&script, &script, &users)));
    }
    builds
}

/// A crate's shared library, if another language loads it. `cargo test` does not leave it where they look.
fn library<'a>(
    site: &ProjectEnv,
    graph: &'a Graph,
    component: &Component,
) -> Option<(Vec<String>, Vec<&'a Component>)> {
    let name = super::reach::pattern(component.library.as_ref()?);
    let dependents = graph.downstream(&[component]);
    let is_dependent = |path: &String| graph.of(path).is_some_and(|it| dependents.contains(&it));
    let in_target = site.base.grep(LOADERS, "target.{1,8}(debug|release)").into_iter().map(|(path, _)| path);
    let by_name = site.base.grep(LOADERS, &format!("lib{name}[^[:alnum:]_]")).into_iter().map(|(path, _)| path);
    let loaders: Vec<String> = by_name.chain(in_target.filter(is_dependent)).collect();
    let texts: String = site.base.texts(&loaders).ok()?.into_iter().flatten().collect();
    let says = |word: &str| protocol::text::words(&texts).any(|it| it == word);
    let profiles = [(says("debug") || !says("release")).then_some(""), says("release").then_some(" --release")];
    let scripts = profiles.into_iter().flatten().map(|profile| format!("{LIBRARY}{profile}")).collect();
    (!loaders.is_empty()).then(|| (scripts, loaders.iter().filter_map(|path| graph.of(path)).collect()))
}

/// A package's `build` script, if others depend on it and its entry point is not in the repository.
fn bundle<'a>(site: &ProjectEnv, graph: &Graph, component: &'a Component) -> Option<(Vec<String>, Vec<&'a Component>)> {
    let is_used = graph.components.iter().any(|it| it.depends_on.contains(&component.name));
    let top = (is_used && component.found_by.contains(&Source::Node)).then(|| component.prefix())?;
    let manifest = node::manifest(&site.base, &format!("{top}package.json"));
    let entries = format!("{}{}", manifest["main"], manifest["exports"]);
    let is_output = |name: &&str| {
        entries.contains(&format!("{name}/")) && site.base.under(&format!("{top}{name}/")).next().is_none()
    };
    let is_built = manifest["scripts"]["build"].is_string() && node::OUTPUT_FOLDERS.iter().any(is_output);
    is_built.then(|| (vec![format!("{} run build", node::manager(site, &site.base, &top))], vec![component]))
}

impl Workbench {
    /// Runs it once in each sandbox, and gives what it printed if it failed.
    pub(crate) async fn build(&mut self, build: &Build) -> Result<Option<Output>> {
        // Starting a sandbox forgets what was built in the last.
        self.exchange().await?;
        if let Some(failure) = self.built.get(&build.script) {
            return Ok(failure.clone());
        }
        let output = self.run(Command { timeout: self.site.limits.timeout(), ..Command::new(&build.script) }).await?;
        let text = format!("$ {}\n{}", build.label, output.text);
        let failure = (output.end != End::Exited(0)).then_some(Output { text, ..output });
        self.built.insert(build.script.clone(), failure.clone());
        Ok(failure)
    }
}
