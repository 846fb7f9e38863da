//! The gate with an image's tools in place of the user's. Podman needs no daemon, so it stands for both engines here.

use protocol::{Permission, Problem, SandboxKind, Verdict};
use testkit::ContainerEngine;

use crate::packages::python_change;
use crate::user::User;

const TEST: &str =
    "import subprocess, calc\n\ndef test_add():\n    subprocess.run('image-tool')\n    assert calc.SUM == 5\n";

fn contained(mut user: User) -> User {
    user.machine.env = ContainerEngine::podman().added_to(user.machine.env.clone());
    user.machine.sandbox = SandboxKind::Podman;
    user.machine.image = Some(ContainerEngine::IMAGE.into());
    user
}

fn mended() -> User {
    let user = contained(User::new(&[("calc.py", "SUM = 4\n"), ("test_calc.py", TEST), (".gitignore", ".venv\n")]));
    user.project.write("calc.py", "SUM = 5\n");
    user
}

#[tokio::test]
async fn the_image_is_the_one_that_the_bases_dev_container_names() {
    let mut user = mended();
    user.machine.image = None;
    let problem = Problem::from(user.judge().await.unwrap_err());
    assert!(problem.remedy.unwrap().contains("--sandbox-image"), "{}", problem.message);

    let describe =
        |image: &str| user.project.write(".devcontainer/devcontainer.json", format!("{{\"image\": \"{image}\"}}"));
    describe(ContainerEngine::IMAGE);
    user.project.sh("git add .devcontainer; git commit -qm 'Add a dev container'");
    describe(ContainerEngine::IMAGE_WITHOUT_SHELL);
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn a_virtual_environment_is_used_only_if_the_image_has_its_interpreter() {
    let user = mended();
    user.project.sh("/usr/bin/python3 -m venv --without-pip --system-site-packages .venv");
    user.project.sh(r#"echo 'SUM = 5' >"$(echo .venv/lib/*/site-packages)/own.py""#);
    user.project.write("calc.py", "from own import SUM\n");
    user.gets(Verdict::Proven).await;

    user.project.sh("sed -i 's|^home.*|home = /opt/elsewhere/bin|; s/= true/= false/' .venv/pyvenv.cfg");
    let failure = user.gets(Verdict::Rejected).await.failures.remove(0);
    assert!(failure.output.contains("No module named 'own'"), "{failure:?}");
}

#[tokio::test]
async fn packages_are_installed_with_the_images_own_installer() {
    let mut user = contained(python_change());
    user.machine.grants.allow(&[Permission::Install]);
    user.gets(Verdict::Proven).await;
    assert_eq!(user.installs(), 1);
}

#[tokio::test]
async fn a_crash_in_an_image_without_gdb_says_why_it_has_no_backtrace() {
    let user = mended();
    user.project.write("calc.py", "import os\nos.abort()\n");
    assert!(user.gets(Verdict::Rejected).await.backtrace.unwrap().contains("gdb is not installed"));
}

#[tokio::test]
async fn the_users_limits_hold() {
    let mut user = mended();
    user.machine.limits = toml::from_str("processes = 20").unwrap();
    let crowd = "import subprocess\nfor it in [subprocess.Popen(['sleep', '60']) for _ in range(40)]:\n    it.wait()\nSUM = 5\n";
    user.project.write("calc.py", crowd);
    let judgement = user.gets(Verdict::Rejected).await;
    assert!(format!("{:?}", judgement.failures).contains(&sandbox::End::TooManyProcesses.to_string()), "{judgement:?}");
}
