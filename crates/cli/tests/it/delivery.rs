//! `apply` and `undo`.

use testkit::{Project, Turn};

use crate::driver::Driver;
use crate::samples::{BUGGY, mend, mended, red};

fn fixed() -> Project {
    let project = red();
    project.play([mend(), Turn::write("NOTES.md", "add adds\n")], &["fix", "tests"]).ends(0, "proven");
    project
}

#[test]
fn apply_keeps_the_users_edits_and_undo_keeps_later_ones() {
    let project = fixed();
    project.write("calc.py", format!("{BUGGY}# mine\n"));
    project.devagent(&["apply"]).exits(0);
    assert_eq!(project.read("calc.py"), mended() + "# mine\n");
    assert_eq!(project.git(&["diff", "--cached"]), "");
    project.write("calc.py", format!("# later\n{}", project.read("calc.py")));
    project.devagent(&["undo"]).exits(0);
    assert_eq!(project.read("calc.py"), format!("# later\n{BUGGY}# mine\n"));
    assert!(!project.path().join("NOTES.md").exists());
    project.devagent(&["undo"]).exits(1).says("nothing to undo");
}

#[test]
fn a_conflict_changes_nothing_until_markers_are_asked_for() {
    let project = fixed();
    project.write("calc.py", BUGGY.replace("a - b", "sum((a, b))"));
    let before = project.fingerprint();
    project.devagent(&["apply"]).exits(1).says("calc.py").says("--markers");
    assert_eq!(project.fingerprint(), before);
    project.devagent(&["apply", "--markers"]).exits(3);
    assert!(["<<<<<<<", "sum((a, b))", "a + b"].iter().all(|part| project.read("calc.py").contains(part)));
}

#[test]
fn uncommitted_work_is_the_base_and_stays_the_users() {
    let project = red();
    project.write("util.py", "ZERO = 0\n");
    project.write("calc.py", format!("import util\n{BUGGY}").replace('\n', "\r\n"));
    project.git(&["checkout", "-q", "--detach"]);
    project.play([mend()], &["fix", "tests", "--apply"]).ends(0, "proven");
    assert_eq!(project.read("calc.py"), format!("import util\n{}", mended()).replace('\n', "\r\n"));
    assert_eq!(project.git(&["status", "--short"]), "M calc.py\n?? util.py");
}
