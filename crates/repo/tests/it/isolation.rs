//! Git runs none of the project's programs, and heeds none of the caller's redirections.

use repo::{Repo, Worktree};
use testkit::Project;

use crate::{checkout, in_tree};

#[test]
fn no_hook_filter_or_monitor_is_run() {
    let project = Project::new(&[("a", "a\n"), (".gitattributes", "a filter=it's diff=mine\n")]);
    project.write("tools/mark", "#!/bin/sh\necho \"$0\" >> \"$HOME/ran\"\n");
    project.sh(r#"chmod +x tools/mark
        for hook in pre-commit post-checkout post-index-change reference-transaction; do cp tools/mark tools/$hook; done
        for key in core.fsmonitor "filter.it's.clean" "filter.it's.smudge" diff.mine.textconv diff.external gpg.program
        do git config "$key" tools/mark; done
        git config core.hooksPath tools; git config commit.gpgSign true; git config "filter.it's.required" true"#);

    let (repo, mut worktree, base) = checkout(&project);
    assert!(repo.snapshot().unwrap().notes.concat().contains("filter `it's` is not run"));
    repo.ignored().unwrap();
    worktree.add_scratch_git(&base, &repo.object_dirs()).unwrap();
    in_tree(&project, "echo b > a; git init -q sub; echo > sub/x; git -C sub config core.fsmonitor ../tools/mark");
    let commit = repo.commit(&worktree.capture().unwrap(), Some(&base), "Change").unwrap();
    worktree.switch(&base).unwrap();
    repo.set_ref("refs/devagent/x", &commit).unwrap();
    assert!(repo.diff(&base, &commit).unwrap().contains("-a\n+b\n"));
    crate::apply(&repo, &base, &commit);
    repo.delete_refs("refs/devagent").unwrap();
    assert_eq!(project.sh("ls ../home"), "");

    // Plain git does run them, so the set-up is a fair test.
    assert_eq!(project.sh("git add a; ls ../home"), "ran");
}

#[test]
fn the_callers_git_variables_are_not_heeded() {
    let project = Project::new(&[("mine", "")]);
    let other = Project::new(&[("theirs", "")]);
    project.write("new", "");
    let before = other.sh("find . -type f | sort | xargs cksum");
    let env = (project.env().with("GIT_DIR", other.path().join(".git")).with("GIT_WORK_TREE", other.path()))
        .with("GIT_INDEX_FILE", other.path().join(".git/index"))
        .with("GIT_OBJECT_DIRECTORY", other.path().join(".git/objects"))
        .with("GIT_LITERAL_PATHSPECS", "1");
    let repo = Repo::discover(project.path(), &env).unwrap();
    let mut worktree = Worktree::open(&repo, &project.scratch().join("work")).unwrap();
    worktree.switch(&repo.snapshot().unwrap().commit).unwrap();
    in_tree(&project, "echo > third");
    assert_eq!(repo.files(&worktree.capture().unwrap()).unwrap(), ["mine", "new", "third"]);
    assert_eq!(other.sh("find . -type f | sort | xargs cksum"), before);
}
