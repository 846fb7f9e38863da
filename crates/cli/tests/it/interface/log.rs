//! The diagnostic log.

use crate::support::driver::{Driver, Ran};
use crate::support::samples::red;

#[test]
fn the_log_names_each_command_and_masks_secrets() {
    let project = red();
    let key = "k7Qp2vX9mL4zR8tW1nB6";
    project.write("notes.py", "x = 1\n");
    let check = format!("test -n {key}");
    let arguments = ["verify", "--json", "--check", &check];
    let quiet = project.devagent(&arguments);
    assert!(!quiet.stderr.contains("DEBUG"), "{quiet}");

    project.write("notes.py", "x = 2\n");
    let logged = Ran::of(project.command(&arguments).arg("-v").env("SERVICE_API_KEY", key));
    let commands: Vec<&str> = logged.stderr.lines().filter(|line| line.contains("ran a check")).collect();
    assert!(commands.iter().any(|line| line.contains("test -n [secret]")), "{logged}");
    assert!(commands.iter().all(|line| !line.contains(key)) && !logged.stderr.contains("running git"), "{logged}");
    assert_eq!(logged.result()["type"], "result");
}

#[test]
fn the_variable_chooses_crates_and_a_wrong_one_is_explained() {
    let project = red();
    Ran::of(project.command(&["status"]).env("DEVAGENT_LOG", "repo=trace")).says("running git");
    Ran::of(project.command(&["status"]).env("DEVAGENT_LOG", "repo=loud")).exits(2).says("such as `debug`");
}
