//! A flake's checks as a component's, with the real Nix.

use serde_json::json;
use testkit::Project;

use super::{folders, verify};
use crate::support::driver::Driver;
use crate::support::tools::need;

/// Each check is a name and a condition for the shell.
fn flake(inputs: &str, checks: &[(&str, &str)]) -> String {
    let check = |(name, condition): &(&str, &str)| {
        format!(
            r#"{name} = derivation {{ inherit system; name = "{name}"; builder = "/bin/sh";
               args = [ "-c" "{condition} && echo >$out || {{ echo no {name}; exit 1; }}" ]; }};"#
        )
    };
    let checks: String = checks.iter().map(check).collect();
    let systems = r#"[ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ]"#;
    format!(
        "{{ {inputs} outputs = inputs: {{ checks = builtins.listToAttrs \
         (map (system: {{ name = system; value = {{ {checks} }}; }}) {systems}); }}; }}"
    )
}

fn shop() -> Project {
    need("nix");
    let checks = [("open", "test -e ${inputs.stock}/hats"), ("full", "test -e ${inputs.stock}/caps")];
    Project::new(&[
        ("stock/flake.nix", "{ outputs = _: { }; }"),
        ("stock/hats", "3\n"),
        ("shop/flake.nix", &flake("inputs.stock.url = \"path:../stock\";", &checks)),
    ])
}

#[test]
fn each_check_of_a_flake_is_a_test_that_sees_the_change_to_its_input() {
    let project = shop();
    project.write("stock/caps", "1\n");
    let ran = verify(&project).ends(0, "proven");
    assert_eq!(folders(&ran), ["shop"]);
    assert_eq!(ran.judgement()["witnesses"], json!([{"test": "shop/flake.nix::full", "kind": "failed"}]));
    project.sh("rm stock/caps stock/hats");
    let ran = verify(&project).ends(1, "rejected").says("no open");
    assert_eq!(ran.judgement()["failures"][0]["tests"], json!(["shop/flake.nix::open"]));
}

#[test]
fn a_check_cannot_be_dropped_from_a_lone_flake_unseen() {
    need("nix");
    let project = Project::new(&[("flake.nix", &flake("", &[("one", "true"), ("two", "true")]))]);
    project.write("flake.nix", flake("", &[("one", "true")]));
    assert_eq!(verify(&project).ends(3, "needs_review").judgement()["alarms"][0]["tests"], json!(["flake.nix::two"]));
}

#[test]
fn a_flakes_checks_give_way_to_a_components_own_tests() {
    let project = shop();
    let checks = || project.devagent(&["components", "--json"]).exits(0).lines()[1]["checks"].to_string();
    assert_eq!(checks(), r#"["cd ./shop && nix flake check"]"#);
    project.write("shop/test_it.py", "def test_it():\n    assert True\n");
    assert!(checks().contains("pytest") && !checks().contains("nix"));
}
