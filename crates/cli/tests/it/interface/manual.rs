//! `completions` and `manual`.

use testkit::Project;

use crate::support::driver::Driver;

#[test]
fn bash_completes_a_command_and_each_command_has_a_page() {
    let project = Project::unborn(&[]);
    project.write("completions", project.devagent(&["completions", "bash"]).exits(0).stdout);
    let complete =
        ". ./completions; COMP_WORDS=(devagent eval comp); COMP_CWORD=2; _devagent devagent comp eval; echo $COMPREPLY";
    assert_eq!(project.sh(&format!("bash -c '{complete}'")), "compare");
    project.devagent(&["manual", "--man", "man1"]).exits(0);
    assert!(project.read("man1/devagent.1").contains("Exit codes"));
    assert!(project.read("man1/devagent-eval-run.1").contains("dataset"));
    assert!(project.read("man1/devagent-fix.1").contains("temporal"));
    assert!(!project.read("man1/devagent-undo.1").contains("temporal"));
    assert!(!project.devagent(&["undo", "--help"]).exits(0).stdout.contains("--temporal"));
    project.devagent(&["manual", "--man", "completions"]).exits(4).says("cannot be written");
}
