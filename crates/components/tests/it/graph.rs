use proptest::prelude::*;
use testkit::property_config;

use crate::manifests::CARGO;
use crate::read;

#[test]
fn a_change_affects_its_component_and_those_downstream_or_else_all() {
    let graph = read(CARGO);
    let affected = |changed: &[&str]| {
        graph.affected(changed).iter().map(|component| &*component.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(affected(&["examples/demo/a.rs", "crates/base/src/lib.rs"]), "my-base app demo");
    assert_eq!(affected(&["examples/demo/a.rs"]), "demo");
    assert_eq!(affected(&[]), "");
    for shared in ["Cargo.lock", "README.md", "crates/apple/a.rs", "examples/demo/Cargo.toml", "crates/app/yarn.lock"] {
        assert_eq!(affected(&[shared]), "shim my-base app demo", "{shared}");
    }
}

#[test]
fn a_file_belongs_to_the_innermost_component() {
    let graph = read(&[("go.mod", "module top"), ("a/go.mod", "module a"), ("a/b/go.mod", "module b")]);
    assert_eq!(["ab/x", "a", "a/bb", "a/b/c/d"].map(|path| &*graph.of(path).unwrap().name), ["top", "a", "a", "b"]);
}

#[test]
fn names_are_inert_in_a_chart() {
    let graph = read(&[
        ("a/package.json", r#"{"name": "end\"]\nclick c0 `<b>%%", "dependencies": {"b": "file:../b"}}"#),
        ("b/go.mod", "module b"),
    ]);
    let label = "end#34;#93; click c0 #96;#60;b#62;#37;#37; (javascript)";
    assert_eq!(graph.mermaid(), format!("flowchart TD\n  c0[\"b (go)\"]\n  c1[\"{label}\"]\n  c1 --> c0\n"));
}

#[test]
fn random_graphs_come_upstream_first_and_a_change_reaches_exactly_its_users() {
    let names = Just((0..8).collect::<Vec<usize>>()).prop_shuffle();
    let edges = prop::array::uniform8(prop::array::uniform8(prop::bool::weighted(0.25)));
    proptest!(property_config(100), |(names in names, edges in edges, changed in 0..8_usize)| {
        // A module uses only earlier ones, so there is no cycle.
        let uses: Vec<Vec<usize>> = (0..8).map(|at| (0..at).filter(|&used| edges[at][used]).collect()).collect();
        let name = |at: usize| format!("m{}", names[at]);
        let module = |at: usize| {
            let rules: Vec<_> = uses[at].iter().map(|&used| format!("replace x => ../{}\n", name(used))).collect();
            (format!("{}/go.mod", name(at)), format!("module {}\n{}", name(at), rules.concat()))
        };
        let files: Vec<(String, String)> = (0..8).map(module).collect();
        let graph = read(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
        let place = |at: usize| graph.components.iter().position(|component| component.name == name(at)).unwrap();
        let mut reached = vec![changed];
        for (at, used) in uses.iter().enumerate() {
            prop_assert!(used.iter().all(|&used| place(used) < place(at)));
            if used.iter().any(|used| reached.contains(used)) {
                reached.push(at);
            }
        }
        let affected = graph.affected(&[format!("{}/a.go", name(changed))]);
        reached.sort_by_key(|at| place(*at));
        prop_assert_eq!(affected, reached.iter().map(|at| &graph.components[place(*at)]).collect::<Vec<_>>());
    });
}
