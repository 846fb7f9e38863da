use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use testkit::property_config;

use crate::manifests::{CARGO, DECLARED, GO, MAVEN, NODE, PYTHON};
use crate::{check, nix, outline, read};

#[test]
fn a_broken_manifest_still_marks_a_component_and_gets_one_note() {
    let deep = "<a>".repeat(100_000);
    let broken = [
        ("Cargo.toml", "[package"),
        ("pyproject.toml", "= 1"),
        ("package.json", "{,}"),
        ("package.json", "{\0}"),
        ("go.mod", "what"),
        ("pom.xml", "<project></x>"),
        ("pom.xml", &deep),
        ("flake.nix", "{"),
    ];
    for (name, text) in broken {
        let graph = read(&[(&format!("x/{name}"), text)]);
        assert_eq!((outline(&graph), graph.has_gaps), (vec!["x@x".to_owned()], true), "{name}");
        assert!(matches!(&graph.notes[..], [note] if note.starts_with(&format!("x/{name} cannot be read"))), "{name}");
    }
}

#[test]
fn a_cycle_is_noted_and_its_members_affect_one_another() {
    let graph = read(&[("a/go.mod", "module a\nreplace b => ../b"), ("b/go.mod", "module b\nreplace a => ../a")]);
    assert_eq!((&graph.notes[..], graph.has_gaps), (&["there is a cycle: a -> b -> a".to_owned()][..], false));
    assert_eq!(graph.affected(&["a/x.go"]).len(), 2);
}

#[test]
fn a_declaration_that_leads_nowhere_is_noted() {
    let entries = ["path = '../a'", "path = '/a'", "name = 'nobody'", "pth = 'a'", "", "path = 'a'\ndepends_on = 'z'"];
    for entry in entries {
        let graph = read(&[("devagent.toml", &format!("[[components]]\n{entry}")), ("a/go.mod", "module a")]);
        assert_eq!((outline(&graph), graph.notes.len(), graph.has_gaps), (vec!["a@a".to_owned()], 1, true), "{entry}");
    }
}

#[test]
fn namesakes_go_by_their_paths_and_links_out_of_the_repository_are_dropped() {
    let module = "module x\nreplace a => ../../../one/x\nreplace b => ../absent";
    check(
        &[("go.mod", "module top"), ("one/x/go.mod", module), ("[2]/x/go.mod", module)],
        &["top@.", "[2]/x@[2]/x", "one/x@one/x"],
    );
}

#[test]
fn mangled_manifests_always_give_a_sound_graph() {
    const SCRAPS: &[&str] = &["\"", "'", "[", "]", "{", "*", "..", "/", "\\", "\n", "é", "!", "\u{1b}", "<", ":", "@"];
    let lock = nix::lock(true);
    let flakes = [nix::FLAKES, &[("flake.lock", &lock)]].concat();
    for files in [CARGO, PYTHON, NODE, GO, MAVEN, DECLARED, &flakes] {
        let damage = prop::collection::vec((0..files.len(), any::<Index>(), 0..3_usize, select(SCRAPS)), 4);
        proptest!(property_config(100), |(damage in damage)| {
            let mut texts: Vec<String> = files.iter().map(|(_, text)| (*text).to_owned()).collect();
            for (file, place, length, scrap) in damage {
                let text = &mut texts[file];
                let start = text.floor_char_boundary(place.index(text.len() + 1));
                let end = text.floor_char_boundary(start + length);
                text.replace_range(start..end, scrap);
            }
            let mangled: Vec<_> = files.iter().zip(&texts).map(|((path, _), text)| (*path, text.as_str())).collect();
            let graph = read(&mangled);
            let names: HashSet<&String> = graph.components.iter().map(|component| &component.name).collect();
            prop_assert!(!names.is_empty() && names.len() == graph.components.len(), "{:?}", texts);
            for component in &graph.components {
                let is_sound = |name: &String| names.contains(name) && *name != component.name;
                prop_assert!(component.depends_on.iter().all(is_sound), "{:?}", texts);
                prop_assert!(!component.name.is_empty() && !component.name.contains(char::is_control), "{:?}", texts);
                prop_assert!(files.iter().any(|(path, _)| component.contains(path)), "{:?}", texts);
            }
        });
    }
}
