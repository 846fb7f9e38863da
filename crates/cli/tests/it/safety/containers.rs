//! Other sandboxes than the usual one, the user's limits, and a user who is not root.

use std::process::Command;

use testkit::{ContainerEngine, Project, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{mend, mended, red};

const IMAGE: &str = ContainerEngine::IMAGE;

fn within(engine: &ContainerEngine, mut command: Command, image: &str) -> Ran {
    Ran::of(command.args(["--json", "--sandbox", engine.name, "--sandbox-image", image]).envs(engine.variables()))
}

fn set_limits(project: &Project, limits: &str) {
    project.configure(&format!("[limits]\n{limits}\n"));
}

#[test]
fn verify_runs_the_checks_in_the_image() {
    for engine in [ContainerEngine::docker(), ContainerEngine::podman()] {
        let project = red();
        project.write("calc.py", mended());
        project.write("test_image.py", "import shutil\n\ndef test_image():\n    assert shutil.which('image-tool')\n");
        let before = project.fingerprint();
        within(engine, project.command(&["verify", "--no-coverage"]), IMAGE).ends(0, "proven");
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn a_builder_works_in_the_image() {
    let project = red();
    let model = claiming([Turn::shell("image-tool"), mend()]);
    within(ContainerEngine::docker(), project.command_with(&model, &["fix", "tests"]), IMAGE).ends(0, "proven");
    assert!(said(&model.requests()[1], "tool").contains("from the image"));
}

#[test]
fn doctor_tries_the_chosen_sandbox_and_gives_its_remedy() {
    let project = red();
    let model = claiming([]);
    let engine = ContainerEngine::docker();
    let doctor = || project.command_with(&model, &["doctor"]);
    within(engine, doctor(), IMAGE).exits(0).says(&format!("docker with {IMAGE}")).says("1 passed, 1 failed");
    within(engine, doctor(), "localhost/absent:1").exits(4).says("docker pull localhost/absent:1");
    Ran::of(doctor().args(["--sandbox", "seatbelt"])).exits(4).says("sandbox-exec");
}

#[test]
fn the_users_limit_on_time_holds_whatever_the_repository_says() {
    let project = Project::new(&[("devagent.toml", "checks = 'sh check'\ntimeout_seconds = 900\n"), ("check", "")]);
    project.write("check", "sleep 20");
    set_limits(&project, "cpus = 0");
    project.verify(&[]).exits(2).says("cpus");
    set_limits(&project, "timeout_seconds = 2");
    project.verify(&[]).ends(1, "rejected");
}

#[test]
fn verify_works_for_a_user_who_is_not_root() {
    let project = red();
    project.write("calc.py", mended());
    project.write("test_user.py", "import os\n\ndef test_user():\n    assert os.getuid()\n");
    // Root's own folders, and so the program and the toolchains in them, are closed to others.
    let script = r#"if [ "$(id -u)" = 0 ]; then
            cp "$0" ~/devagent; chown -R 65534:65534 ..
            set -- setpriv --reuid 65534 --regid 65534 --clear-groups ~/devagent
        else set -- "$0"; fi
        exec "$@" verify --json --no-coverage"#;
    let mut shell = Command::new("sh");
    shell.args(["-ec", script, env!("CARGO_BIN_EXE_devagent")]).current_dir(project.path()).env_clear();
    shell.env("HOME", project.home()).env("PATH", "/usr/local/bin:/usr/bin:/bin");
    Ran::of(shell.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped())).ends(0, "proven");
}
