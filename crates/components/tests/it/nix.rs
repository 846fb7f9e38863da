use serde_json::json;

use crate::check;

const LEAF: &str = "{ outputs = _: { }; }";

pub const FLAKES: &[(&str, &str)] = &[
    (
        "flake.nix",
        "{\n inputs.nixpkgs.url = \"github:o/nixpkgs?dir=lib\";\n inputs.app.url = \"path:./parts/app\";\n\
         # inputs.lib.url = \"path:./lib\";\n /* inputs.ui.url = \"./ui\"; */\n outputs = _: { };\n}",
    ),
    (
        "parts/app/flake.nix",
        "{ inputs = { l = { url = ../../lib; }; u.url = \"git+file:///home/me/x?dir=ui\"; }; outputs = _: { }; }",
    ),
    ("parts/app/main.py", ""),
    ("ui/flake.nix", "{ inputs.lib.url = \"git+file:///old/place\"; outputs = _: { }; }"),
    ("lib/flake.nix", LEAF),
];

#[test]
fn flakes_are_joined_without_a_lock() {
    let graph = check(FLAKES, &["root@.: app", "lib@lib", "app@parts/app: lib ui", "ui@ui: lib"]);
    assert_eq!(["app", "lib"].map(|name| graph.named(name).unwrap().language), [Some("python"), Some("nix")]);
}

pub fn lock(has_parents: bool) -> String {
    let node = |path: &str, parent: &[&str], inputs| {
        let mut node = json!({"original": {"type": "path", "path": path}, "inputs": inputs, "parent": parent});
        node.as_object_mut().unwrap().retain(|key, _| has_parents || key != "parent");
        node
    };
    let nodes = json!({
        "root": {"inputs": {"a": "a", "b": "b_2", "c": "c", "gone": "gone"}},
        "a": node("./x/a", &[], json!({"b": "b"})),
        "b": node("../b", &["a"], json!({})),
        "b_2": node("./x/b", &[], json!({})),
        "c": node("./c", &[], json!({"shared": ["a", "b"], "round": ["c", "round"]})),
        "gone": node("./d", &[], json!({})),
    });
    json!({"nodes": nodes, "root": "root", "version": 7}).to_string()
}

#[test]
fn a_lock_adds_what_follows_but_not_what_is_stale() {
    for has_parents in [true, false] {
        let files = [
            ("flake.nix", "{ outputs = { a, b, c, ... }: { }; }"),
            ("flake.lock", &lock(has_parents)),
            ("x/a/flake.nix", "{ outputs = { b, ... }: { }; }"),
            ("x/b/flake.nix", LEAF),
            ("c/flake.nix", "{ outputs = { shared, round, ... }: { }; }"),
            ("d/flake.nix", LEAF),
        ];
        check(&files, &["root@.: a b c", "c@c: b", "d@d", "a@x/a: b", "b@x/b"]);
    }
}
