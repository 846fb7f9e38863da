//! Leave to install, from the command line. The gate's own tests try each installer.

use std::process::Command;

use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran, claiming};
use crate::support::samples::{BUGGY, edit, mend, red};

const LIST: &str = "adder==1\n";

/// `test_add` fails, and the package that could mend it is a file in the home folder.
pub fn with_wheel() -> Project {
    let project = red();
    project.sh(r"mkdir -p ~/wheels/adder-1.dist-info; cd ~/wheels
        printf 'def total(a, b):\n    return a + b\n' >adder.py
        printf 'Metadata-Version: 2.1\nName: adder\nVersion: 1\n' >adder-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >adder-1.dist-info/WHEEL
        touch adder-1.dist-info/RECORD
        python3 -m zipfile -c adder-1-py3-none-any.whl adder.py adder-1.dist-info");
    project
}

fn run(project: &Project, mut command: Command) -> Ran {
    command.env("PIP_FIND_LINKS", project.home().join("wheels")).env("PIP_NO_INDEX", "1");
    Ran::of(command.env("PIP_CONFIG_FILE", "/dev/null").arg("--json"))
}

fn use_adder() -> [Turn; 2] {
    [Turn::write("requirements.txt", LIST), edit("calc.py", "a - b", "__import__('adder').total(a, b)")]
}

#[test]
fn verify_installs_only_with_leave_and_then_keeps_the_layer() {
    let project = with_wheel();
    project.write("requirements.txt", LIST);
    project.write("calc.py", format!("import adder\n{}", BUGGY.replace("a - b", "adder.total(a, b)")));
    let before = project.fingerprint();
    let verify = |more: &[&str]| run(&project, project.command(&[&["verify"], more].concat()));
    verify(&[]).ends(3, "unverified").says("--allow install");
    verify(&["--allow", "install"]).ends(0, "proven").says("pip install -r requirements.txt");
    project.sh("rm -r ~/wheels");
    verify(&[]).ends(0, "proven");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_run_asks_before_it_installs_and_goes_on_once_approved() {
    let project = with_wheel();
    let model = claiming(use_adder());
    let before = project.fingerprint();
    run(&project, project.command_with(&model, &["fix", "tests", "--yes"])).exits(3).says("pip install");
    assert!(!project.home().join(".local/share/devagent/layers").exists());
    run(&project, project.command(&["approve"])).ends(0, "proven");
    assert!(project.home().join(".local/share/devagent/layers").exists());
    assert_eq!(project.fingerprint(), before);
    project.devagent(&["apply"]).exits(0).says("pip install -r requirements.txt");
}

#[test]
fn a_run_with_leave_asks_nothing() {
    let project = with_wheel();
    let model = claiming(use_adder());
    run(&project, project.command_with(&model, &["fix", "tests", "--allow", "install"])).ends(0, "proven");
}

#[test]
fn a_fresh_clone_is_asked_about_before_a_model_is_paid() {
    let project = with_wheel();
    let model = claiming([mend()]);
    project.write("requirements.txt", LIST);
    project.write("calc.py", format!("import adder\n{BUGGY}"));
    run(&project, project.command_with(&model, &["fix", "tests"])).exits(3).says("pip install");
    assert!(model.requests().is_empty());
    run(&project, project.command(&["approve"])).ends(0, "proven");
}
