//! `pom.xml`. Modules name one another by group and artifact.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::{Link, ManifestFacts, Workspace};
use crate::component::Source;
use crate::files::Files;

#[derive(Default)]
struct Element {
    name: String,
    text: String,
    group: String,
    artifact: String,
}

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    files.named("pom.xml").map(|path| pom(files, path)).collect()
}

fn pom(files: &Files<'_>, path: &str) -> ManifestFacts {
    let mut found = ManifestFacts::new(path, Source::Maven);
    let mut modules = Vec::new();
    let mut inherited_group = String::new();
    let walked = walk(&files.text(path), |element, above| {
        // Under these, a dependency only fixes a version, or is a plugin's setting.
        let is_use = !above.iter().any(|outer| matches!(&*outer.name, "dependencyManagement" | "pluginManagement"));
        match (&*element.name, above.last().map(|outer| &*outer.name)) {
            ("module", Some("modules")) => modules.push(globset::escape(element.text.trim_end_matches("/pom.xml"))),
            ("dependency" | "plugin" | "artifactItem" | "path", _) if is_use => {
                found.links.push(Link::Key(element.key()));
            }
            ("parent", Some("project")) => {
                found.links.push(Link::Parent(element.key()));
                inherited_group.clone_from(&element.group);
            }
            ("project", None) if !element.artifact.is_empty() => {
                let group = if element.group.is_empty() { &inherited_group } else { &element.group };
                found.keys = vec![format!("{group}:{}", element.artifact), format!(":{}", element.artifact)];
                found.name = Some(element.artifact.clone());
            }
            _ => {}
        }
    });
    match walked {
        Err(error) => files.unreadable(path, error),
        Ok(()) if found.name.is_none() => files.unreadable(path, "it names no artifact"),
        Ok(()) => {}
    }
    if !modules.is_empty() {
        found.is_package = false;
        found.workspace = Some(Workspace::new(files, path, modules.iter().map(String::as_str), []));
    }
    found
}

impl Element {
    /// A group that is a property fits any.
    fn key(&self) -> String {
        format!("{}:{}", if self.group.contains("${") { "" } else { &self.group }, self.artifact)
    }
}

/// Shows each element as it ends, with those that it is in.
fn walk(xml: &str, mut visit: impl FnMut(&Element, &[Element])) -> Result<(), String> {
    const MAX_DEPTH: usize = 64;
    let mut reader = Reader::from_str(xml);
    let mut open = Vec::<Element>::new();
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(format!("it is nested over {MAX_DEPTH} deep")),
            Event::Start(tag) => {
                let name = String::from_utf8_lossy(tag.local_name().as_ref()).into_owned();
                open.push(Element { name, ..Element::default() });
            }
            Event::Text(text) => {
                open.last_mut().into_iter().for_each(|element| element.text += String::from_utf8_lossy(&text).trim());
            }
            Event::End(_) => {
                let Some(element) = open.pop() else { continue };
                visit(&element, &open);
                match (&*element.name, open.last_mut()) {
                    ("groupId", Some(owner)) => owner.group = element.text,
                    ("artifactId", Some(owner)) => owner.artifact = element.text,
                    _ => {}
                }
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
