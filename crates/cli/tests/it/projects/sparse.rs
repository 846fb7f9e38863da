//! Checkouts and versions of git that cannot do everything.

use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{mend, red};

#[test]
fn a_sparse_partial_clone_is_fixed_and_verified_with_nothing_fetched() {
    let project = red();
    project.write("other/pyproject.toml", "[project]\nname = 'other'\n");
    project.write("other/test_other.py", "def test_other():\n    assert False\n");
    project.commit("Add another package");
    project.become_sparse_clone("--cone");
    let branch = project.play([mend()], &["fix", "tests"]).ends(0, "proven").branch();
    assert_eq!(project.git(&["diff", "--name-only", "HEAD", &branch]), "calc.py");
    project.devagent(&["apply"]).exits(0);
    project.verify(&[]).ends(0, "proven").says("sparse checkout leaves out: other");
    assert_eq!(project.sh("git rev-list --objects --missing=print HEAD | grep -c '^?'"), "2");
}

#[test]
fn a_git_that_cannot_merge_steps_is_refused_before_any_is_paid_for() {
    let project = red();
    project.sh(r#"printf '#!/bin/sh\n[ "$1" = --version ] && exec echo git version $SAID\nexec %s "$@"\n' \
        "$(command -v git)" > ../scratch/git; chmod +x ../scratch/git"#);
    let path = format!("{}:{}", project.scratch().display(), project.env().get("PATH").unwrap());
    let model = ScriptedModel::start([Turn::error(400, "no model should be called")]);
    let with = |version: &str, args: &[&str]| {
        Ran::of(project.command_with(&model, args).env("PATH", &path).env("SAID", version))
    };
    with("2.34.1", &["fix", "tests", "--jobs", "2"]).exits(4).says("takes git 2.38 or later");
    assert!(model.requests().is_empty());
    with("2.30.2", &["doctor"]).exits(4).says("devagent takes git 2.34 or later");
}
