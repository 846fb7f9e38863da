//! Graphs of small repositories that are given as text.

mod bad_input;
mod graph;
mod manifests;
mod nix;

use components::Graph;

fn read(files: &[(&str, &str)]) -> Graph {
    let paths: Vec<String> = files.iter().map(|(path, _)| (*path).to_owned()).collect();
    Graph::read(&paths, &|path| {
        assert!(components::is_read(path), "{path} would not have been fetched");
        files.iter().find(|file| file.0 == path).map(|file| file.1.to_owned())
    })
}

/// Each component as `name@path: what it depends on`, by path.
fn outline(graph: &Graph) -> Vec<String> {
    let mut components: Vec<_> = graph.components.iter().collect();
    components.sort_by_key(|component| &component.path);
    let line = |component: &&components::Component| {
        format!("{}@{}: {}", component.name, component.path, component.depends_on.join(" "))
    };
    components.iter().map(|component| line(component).trim_end_matches([':', ' ']).to_owned()).collect()
}

/// The files give that outline and no note, also as Windows would save them.
#[track_caller]
fn check(files: &[(&str, &str)], expected: &[&str]) -> Graph {
    let graph = read(files);
    assert_eq!(outline(&graph), expected);
    assert_eq!(graph.notes, [""; 0]);
    let saved: Vec<String> = files.iter().map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n"))).collect();
    let saved: Vec<(&str, &str)> = files.iter().zip(&saved).map(|((path, _), text)| (*path, text.as_str())).collect();
    assert_eq!(read(&saved), graph);
    graph
}
