//! A pytest for each Python component, in place of one at the top that would know none of their settings.

use std::sync::Arc;

use components::{Component, Graph, Source};
use syntax::Language;
use workspace::Tree;
use workspace::paths::file_name;

use crate::check::{Check, CheckScope};

/// The files in which pytest looks for a section of its own.
const SHARED_CONFIG_FILES: &[&str] = &["pyproject.toml", "setup.cfg", "tox.ini"];

/// The components whose tests each run on their own, if that loses nothing.
pub(crate) fn tested_apart(tree: &Tree, graph: &Graph) -> Option<Vec<CheckScope>> {
    let part =
        |component: &Component| CheckScope { folder: component.prefix(), imports: imports(tree, graph, component) };
    Some(with_own_tests(tree, graph)?.into_iter().map(part).collect())
}

/// Merges the base's and a change's check for a component's pytest. The two differ if the component's dependencies do.
pub(crate) fn merged(old: &Check, new: &Check) -> Option<Check> {
    let with_imports = |check: &Check| check.part.clone().filter(|part| check.discovered && !part.imports.is_empty());
    let known = with_imports(old)?;
    let more = with_imports(new).filter(|part| part.folder == known.folder)?;
    let mut part = known.clone();
    part.imports.extend(more.imports.into_iter().filter(|import| !known.imports.contains(import)));
    let rewrite = |command: &str| command.replace(&known.search_path(), &part.search_path());
    let suite = old.suite.as_ref().map(|suite| Arc::new(suite.rewritten(rewrite)));
    let check = old.by(&rewrite(&old.command));
    Some(Check { part: Some(part), suite, ..check })
}

/// `src`, if the project in that folder keeps its packages there.
pub(crate) fn own_sources(tree: &Tree, folder: &str) -> Vec<String> {
    let src = format!("{folder}src/");
    let has_modules = tree.under(&src).any(|path| Language::of(path) == Some(Language::Python));
    Vec::from_iter((has_modules && !tree.has(&format!("{src}__init__.py"))).then(|| "src".to_owned()))
}

fn with_own_tests<'a>(tree: &Tree, graph: &'a Graph) -> Option<Vec<&'a Component>> {
    let is_pytests = |path: &&String| {
        let name = file_name(path);
        let module = file_name(path).strip_suffix(".py").unwrap_or_default();
        let is_settings = matches!(name, "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml");
        is_settings || module.starts_with("test_") || module.ends_with("_test")
    };
    let stands_alone = |component: &&Component| {
        !component.is_root()
            && component.found_by.iter().any(|source| matches!(source, Source::Python | Source::Nix | Source::Declared))
    };
    let mut tested: Vec<&Component> = Vec::new();
    for path in tree.files.iter().filter(is_pytests) {
        let owner = graph.of(path).filter(stands_alone)?;
        if !tested.iter().any(|other| other.name == owner.name) {
            tested.push(owner);
        }
    }
    let is_nested =
        |inner: &&Component| tested.iter().any(|other| other.name != inner.name && other.contains(&inner.path));
    // Code that names a file from the top of the repository has to be run there.
    let starts_at_top = |component: &&Component| {
        let top = |member: &Component| workspace::loose_pattern(member.path.split('/').next().unwrap_or_default());
        let mut tops: Vec<String> = graph.components.iter().filter(|component| !component.is_root()).map(top).collect();
        tops.dedup();
        tree.mentions(&[&format!("{}*.py", component.prefix())], &format!(r#"['"](\./)?({})/"#, tops.join("|")))
    };
    let is_apart = graph.components.len() > 1
        && !tested.is_empty()
        && !tested.iter().any(|component| is_nested(component) || component.path.contains(':'))
        && !tree.mentions(SHARED_CONFIG_FILES, r"^\[(tool[.:])?pytest")
        && !tested.iter().any(starts_at_top);
    is_apart.then_some(tested)
}

/// Lists the component's own sources, those of the components that it depends on, and the top, which a pytest run there
/// would have.
fn imports(tree: &Tree, graph: &Graph, component: &Component) -> Vec<String> {
    let top = vec![".."; component.path.split('/').count()].join("/");
    let sources = |component: &Component| if own_sources(tree, &component.prefix()).is_empty() { "" } else { "/src" };
    // The sources of an extension would hide an installed copy that has the compiled part.
    let is_pure = |used: &&&Component| used.languages == ["python"] && !used.is_root() && used.name != component.name;
    let upstream = graph.upstream(&[component]);
    let upstream = upstream.iter().rev().filter(is_pure).map(|used| format!("{top}/{}{}", used.path, sources(used)));
    let own = (component.languages == ["python"] && !sources(component).is_empty()).then(|| "src".to_owned());
    let mut imports: Vec<String> = own.into_iter().chain(upstream).collect();
    imports.push(top);
    imports
}
