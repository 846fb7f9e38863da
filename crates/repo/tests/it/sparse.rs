//! A sparse, partial clone whose remote is gone, so that any fetch is a failure.

use repo::Reason;
use testkit::Project;

use crate::{apply, checkout, in_tree, listing, undo};

fn clone(patterns: &str) -> Project {
    let project = Project::new(&[("top", "top\n"), ("app/a", "a\n"), ("app/big/b", "b\n"), ("other/c", "c\n")]);
    project.become_sparse_clone(patterns);
    project
}

#[test]
fn a_worktree_has_only_the_users_cone_and_its_trees_have_everything() {
    for patterns in ["--no-cone /top /app/a", "--cone --sparse-index app/new"] {
        let project = clone(patterns);
        project.write("top", "edited\n");
        project.write(".env", "DB_PASSWORD=k3Vx9q-made-up\n");
        let (repo, mut worktree, base) = checkout(&project);
        assert_eq!(repo.files(&base).unwrap(), ["app/a", "top"], "{patterns}");
        assert_eq!(repo.grep(&base, "^[abc]$", &["*"]).unwrap(), [("app/a".into(), "a".into())]);
        assert!(repo.snapshot().unwrap().notes.concat().contains("leaves out: app/big, other."));
        assert!(repo.leak_in("x", "k3Vx9q-made-up", None).unwrap().is_some());

        worktree.add_scratch_git(&base, &repo.object_dirs()).unwrap();
        assert_eq!(in_tree(&project, "git status --porcelain; ls app"), "a");
        in_tree(&project, "echo new > app/a; mkdir fresh other; echo > fresh/d; echo > other/c");
        let tree = worktree.capture().unwrap();
        assert_eq!(listing(&repo, &base, &tree), ["M app/a", "A fresh/d"]);
        assert_eq!(
            worktree.take_left_out().iter().map(|left_out| left_out.reason).collect::<Vec<_>>(),
            [Reason::Sparse]
        );

        let grafted = repo.graft(&base, &tree, &["fresh/d".into()]).unwrap();
        worktree.switch(&grafted).unwrap();
        assert_eq!(in_tree(&project, "ls -m"), "app, fresh, top");
        in_tree(&project, "rm -r fresh; echo new > app/a");
        let tree = worktree.capture().unwrap();
        assert_eq!(apply(&repo, &base, &tree), ["app/a"]);
        undo(&repo);
        assert_eq!(project.sh("git rev-list --objects --missing=print HEAD | grep -c '^?'"), "2");
    }
}

#[test]
fn a_file_that_cannot_be_fetched_has_a_remedy() {
    let project = clone("--no-cone /top");
    let (repo, _, base) = checkout(&project);
    let error = repo.diff(&repo.empty_commit().unwrap(), &base).unwrap_err();
    assert!(error.remedy().is_some_and(|remedy| remedy.contains("partial clone")), "{error}");
}
