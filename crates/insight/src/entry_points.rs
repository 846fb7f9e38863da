//! Where a project's programs start.

use std::ops::RangeInclusive;

use index::Index;
use serde_json::Value;
use syntax::SymbolKind;

use crate::findings::Fact;
use crate::modules::is_own;

pub(crate) struct EntryPoint {
    pub name: String,
    pub path: String,
    pub lines: RangeInclusive<usize>,
}

impl EntryPoint {
    pub fn fact(&self) -> Fact {
        Fact::at(&self.path, Some(*self.lines.start()), &self.name)
    }
}

/// The entry points that a manifest names come first, and then those nearest the top.
pub(crate) fn entry_points(index: &Index) -> Vec<EntryPoint> {
    let files = || index.files().iter().filter(|file| is_own(file));
    let mut named: Vec<EntryPoint> = files().filter_map(|file| in_manifest(index, &file.path)).flatten().collect();
    let mains = index
        .definitions("main")
        .into_iter()
        .filter(|symbol| matches!(symbol.kind, SymbolKind::Function | SymbolKind::Method));
    let mut found: Vec<EntryPoint> = mains
        .map(|symbol| EntryPoint {
            name: symbol.qualified,
            path: symbol.path,
            lines: symbol.first_line..=symbol.last_line,
        })
        .collect();
    for file in files().filter(|file| file.language == Some(syntax::Language::Python)) {
        let guard = || {
            index
                .text(&file.path)?
                .lines()
                .position(|line| line.starts_with("if __name__") && line.contains("__main__"))
        };
        let start = if file.path.ends_with("__main__.py") { Some(0) } else { guard() };
        found.extend(start.map(|at| EntryPoint {
            name: "run as a script".into(),
            path: file.path.clone(),
            lines: at + 1..=file.lines,
        }));
    }
    found.retain(|entry| index.file(&entry.path).is_some_and(is_own) && !entry.path.ends_with("build.rs"));
    found.sort_by_key(|entry| (entry.path.contains("examples/"), entry.path.matches('/').count()));
    for entry in found {
        if named.iter().all(|known| known.path != entry.path) {
            named.push(entry);
        }
    }
    named
}

fn in_manifest(index: &Index, path: &str) -> Option<Vec<EntryPoint>> {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
    let pairs = |table: &Value| {
        table
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
            .collect::<Vec<_>>()
    };
    match name {
        "pyproject.toml" => {
            let manifest: Value = toml::from_str(&index.text(path)?).ok()?;
            let scripts =
                [&manifest["project"]["scripts"], &manifest["tool"]["poetry"]["scripts"]].into_iter().flat_map(pairs);
            Some(scripts.filter_map(|(command, target)| python_command(index, &command, &target)).collect())
        }
        "setup.py" | "setup.cfg" => {
            let text = index.text(path)?;
            // Each group of entry points has lines of this form, so they are read only up to the next group.
            let group = text.split_once("console_scripts")?.1.split(']').next()?;
            let mut lines = group.lines();
            let own = lines.next().into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
            let scripts = own.flat_map(|line| line.split(['"', '\''])).filter_map(|script| script.split_once('='));
            Some(scripts.filter_map(|(command, target)| python_command(index, command.trim(), target)).collect())
        }
        "package.json" => {
            let manifest: Value = serde_json::from_str(&index.text(path)?).ok()?;
            let single = ["bin", "main"]
                .into_iter()
                .filter_map(|key| Some((format!("the package's {key}"), manifest[key].as_str()?.to_owned())));
            let commands =
                pairs(&manifest["bin"]).into_iter().map(|(command, file)| (format!("the command {command}"), file));
            let entry = |(name, target): (String, String)| {
                let file = index.file(&format!("{folder}{}", target.trim_start_matches("./")))?;
                Some(EntryPoint { name, path: file.path.clone(), lines: 1..=file.lines })
            };
            Some(commands.chain(single).filter_map(entry).collect())
        }
        _ => None,
    }
}

/// `target` is `module:function`.
fn python_command(index: &Index, command: &str, target: &str) -> Option<EntryPoint> {
    let (module, function) = target.trim().split_once(':')?;
    let symbol = index.definitions(&format!("{module}.{function}")).into_iter().next()?;
    let lines = symbol.first_line..=symbol.last_line;
    Some(EntryPoint { name: format!("the command {command}"), path: symbol.path, lines })
}
