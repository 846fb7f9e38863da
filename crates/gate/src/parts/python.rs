//! A pytest for each Python component, in place of one at the top that would know none of their settings.

use components::{Component, Graph, Source};
use index::Language;
use protocol::text::shell_word;

use super::Part;
use crate::check::{Check, in_folder_of};
use crate::site::Site;
use crate::tree::{Tree, file_name};

/// The files in which pytest looks for a section of its own.
const SHARED: &[&str] = &["pyproject.toml", "setup.cfg", "tox.ini"];

pub(super) fn split(site: &Site, tree: &Tree, graph: &Graph, checks: &mut Vec<Check>) {
    let whole = format!("{} -m pytest", site.python.program);
    let Some(at) = checks.iter().position(|check| check.discovered && check.command == whole) else { return };
    let Some(tested) = tested_apart(tree, graph) else { return };
    let own = |it: &Component| pytest(site, Part { folder: it.prefix(), imports: imports(tree, graph, it) });
    checks.splice(at..=at, tested.into_iter().map(own));
}

/// One check for a component's pytest as the base and a change have it, which differ if its dependencies do.
pub(crate) fn merged(site: &Site, old: &Check, new: &Check) -> Option<Check> {
    let is_pytest = |check: &Check| check.discovered && check.part.as_ref().is_some_and(|it| !it.imports.is_empty());
    let (mut part, more) = (old.part.clone()?, new.part.as_ref()?);
    let added: Vec<String> = more.imports.iter().filter(|it| !part.imports.contains(it)).cloned().collect();
    part.imports.extend(added);
    (is_pytest(old) && is_pytest(new) && part.folder == more.folder).then(|| pytest(site, part))
}

/// The components that have tests, if running each on its own loses nothing.
fn tested_apart<'a>(tree: &Tree, graph: &'a Graph) -> Option<Vec<&'a Component>> {
    let is_pytests = |path: &&String| {
        let (name, module) = (file_name(path), file_name(path).strip_suffix(".py").unwrap_or_default());
        let is_settings = matches!(name, "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml");
        is_settings || module.starts_with("test_") || module.ends_with("_test")
    };
    let stands_alone = |it: &&Component| {
        !it.is_root() && it.found_by.iter().any(|it| matches!(it, Source::Python | Source::Nix | Source::Declared))
    };
    let mut tested: Vec<&Component> = Vec::new();
    for path in tree.files.iter().filter(is_pytests) {
        let owner = graph.of(path).filter(stands_alone)?;
        tested.extend((!tested.iter().any(|it| it.name == owner.name)).then_some(owner));
    }
    let is_nested = |inner: &&Component| tested.iter().any(|it| it.name != inner.name && it.contains(&inner.path));
    // Code that names a file from the top of the repository has to be run there.
    let starts_at_top = |it: &&Component| {
        let top = |it: &Component| super::reach::pattern(it.path.split('/').next().unwrap_or_default());
        let mut tops: Vec<String> = graph.components.iter().filter(|it| !it.is_root()).map(top).collect();
        tops.dedup();
        tree.mentions(&[&format!("{}*.py", it.prefix())], &format!(r#"['"](\./)?({})/"#, tops.join("|")))
    };
    let is_apart = graph.components.len() > 1
        && !tested.is_empty()
        && !tested.iter().any(|it| is_nested(it) || it.path.contains(':'))
        && !tree.mentions(SHARED, r"^\[(tool[.:])?pytest")
        && !tested.iter().any(starts_at_top);
    is_apart.then_some(tested)
}

/// Its own sources, those of the components that it depends on, and the top, which a pytest run there would have.
fn imports(tree: &Tree, graph: &Graph, component: &Component) -> Vec<String> {
    let top = vec![".."; component.path.split('/').count()].join("/");
    let sources = |it: &Component| {
        let src = format!("{}src/", it.prefix());
        let is_src = !tree.has(&format!("{src}__init__.py"))
            && tree.under(&src).any(|it| Language::of(it) == Some(Language::Python));
        if is_src { "/src" } else { "" }
    };
    // The sources of an extension would hide an installed copy that has the compiled part.
    let is_pure = |it: &&&Component| it.languages == ["python"] && !it.is_root() && it.name != component.name;
    let upstream = graph.upstream(&[component]);
    let upstream = upstream.iter().rev().filter(is_pure).map(|it| format!("{top}/{}{}", it.path, sources(it)));
    let own = (component.languages == ["python"] && !sources(component).is_empty()).then(|| "src".to_owned());
    let mut imports: Vec<String> = own.into_iter().chain(upstream).collect();
    imports.push(top);
    imports
}

fn pytest(site: &Site, part: Part) -> Check {
    let imports = part.imports.join(":");
    let command = format!("PYTHONPATH={}:$PYTHONPATH {} -m pytest", shell_word(&imports), site.python.program);
    let command = in_folder_of(&part.folder, &command);
    Check { discovered: true, part: Some(part), ..Check::new(&command) }
}
