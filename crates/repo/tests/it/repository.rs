//! Discovery, objects and refs.

use protocol::Oid;
use repo::{Repo, RepoError};
use testkit::Project;

use crate::{change, discover, listing, strings, with_submodule};

#[test]
fn a_place_that_cannot_be_worked_in_gives_its_cause_and_remedy() {
    let project = Project::new(&[]);
    project.sh("git init -q --bare ../home/bare");
    let cases = [
        (project.scratch().to_owned(), project.env(), "not inside a git checkout", true),
        (project.scratch().join("absent"), project.env(), "not inside a git checkout", true),
        (project.path().join(".git"), project.env(), "not inside a git checkout", true),
        (project.home().join("bare"), project.env(), "bare repository", true),
        (project.path().to_owned(), project.env().with("PATH", project.scratch()), "git is not installed", false),
    ];
    for (folder, env, cause, is_usage) in cases {
        let error = Repo::discover(&folder, &env).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((error.is_usage(), error.remedy().is_some()), (is_usage, true), "{error}");
    }
}

#[test]
fn a_subfolder_a_submodule_and_a_linked_worktree_each_find_their_own_root() {
    let project = with_submodule();
    project.sh("git worktree add -q -b side ../scratch/linked; echo side > ../scratch/linked/a");
    let open = |folder| Repo::discover(&project.path().join(folder), &project.env()).unwrap();
    assert_eq!(open("vendor").root(), project.path());
    assert_eq!(open("vendor").object_dirs(), [project.path().join(".git/objects")]);

    let inner = open("vendor/lib");
    assert_eq!(inner.object_dirs(), [project.path().join(".git/modules/vendor/lib/objects")]);
    assert_eq!(inner.files(&inner.snapshot().unwrap().tree).unwrap(), ["x"]);

    let linked = open("../scratch/linked");
    let snapshot = linked.snapshot().unwrap();
    assert_eq!(snapshot.branch.as_deref(), Some("side"));
    assert_eq!(linked.read(&snapshot.commit, "a").unwrap().unwrap(), b"side\n");
    assert_eq!(linked.object_dirs(), [project.path().join(".git/objects")]);
}

#[test]
fn borrowed_object_folders_are_listed() {
    let project = Project::new(&[("a", "a")]);
    project.sh("git clone -q --shared . ../scratch/clone");
    let clone = Repo::discover(&project.scratch().join("clone"), &project.env()).unwrap();
    assert_eq!(clone.object_dirs(), [clone.root().join(".git/objects"), project.path().join(".git/objects")]);
}

#[test]
fn only_an_executable_hook_in_the_configured_folder_counts() {
    let project = Project::new(&[(".hooks/pre-commit", "")]);
    project.write(".git/hooks/pre-commit", "");
    assert_eq!(discover(&project).pre_commit_hook().unwrap(), None);
    project.sh("chmod +x .git/hooks/pre-commit .hooks/pre-commit");
    assert_eq!(discover(&project).pre_commit_hook().unwrap(), Some(project.path().join(".git/hooks/pre-commit")));
    project.git(&["config", "core.hooksPath", ".hooks"]);
    assert_eq!(discover(&project).pre_commit_hook().unwrap(), Some(project.path().join(".hooks/pre-commit")));
    assert_eq!(discover(&project).config("core.HOOKSPATH").as_deref(), Some(".hooks"));
    project.git(&["config", "core.hooksPath", "/dev/null"]);
    assert_eq!(discover(&project).pre_commit_hook().unwrap(), None);
}

#[test]
fn revisions_resolve_or_are_unknown() {
    let project = Project::new(&[("a", "a")]);
    project.git(&["tag", "-am", "First", "v1"]);
    let repo = discover(&project);
    let head = Oid::new(project.git(&["rev-parse", "HEAD"]));
    let absent = Oid::new("1".repeat(40));
    assert_eq!(repo.resolve("v1").unwrap(), Some(head.clone()));
    for unknown in ["nope", "", "--all", "^HEAD", "@{upstream}", "HEAD~1", absent.as_str()] {
        assert_eq!(repo.resolve(unknown).unwrap(), None, "{unknown}");
    }
    for error in [repo.files(&absent).err(), repo.read(&absent, "a").err(), repo.diff(&head, &absent).err()] {
        assert!(matches!(error, Some(RepoError::UnknownRevision(_))), "{error:?}");
    }
}

#[test]
fn files_are_read_whatever_their_names() {
    let project = Project::new(&[("a b", "1"), ("dir/é", ""), ("two\nlines", "3\n"), ("-n", "4")]);
    let repo = discover(&project);
    let head = repo.snapshot().unwrap().commit;
    assert_eq!(repo.files(&head).unwrap(), ["-n", "a b", "dir/é", "two\nlines"]);
    let paths = strings(&["a b", "dir", "no 5", "dir/é", "two\nlines", "no\nne", "../x", "./../x", "", "-n"]);
    let expected = [Some("1"), None, None, Some(""), Some("3\n"), None, None, None, None, Some("4")];
    assert_eq!(repo.read_many(&head, &paths).unwrap(), expected.map(|text| text.map(Vec::from)));
}

#[test]
fn grafts_replace_what_is_in_the_way() {
    let project = Project::new(&[("file", "1"), ("folder/a", "2"), ("gone", "3"), ("other", "4")]);
    let script = "rm -r file folder gone; mkdir file; echo > file/b; echo > folder; echo > other";
    let (repo, base, tree) = change(&project, script);
    let grafted = repo.graft(&base, &tree, &strings(&["file/b", "folder", "gone", "never"])).unwrap();
    assert_eq!(listing(&repo, &base, &grafted), ["D file", "A file/b", "A folder", "D folder/a", "D gone"]);
    assert_eq!(repo.graft(&base, &tree, &[]).unwrap(), repo.tree_of(&base).unwrap());
}

#[test]
fn files_put_in_a_tree_keep_their_modes_and_diff_plainly() {
    let project = Project::new(&[("run", "old\n")]);
    project.sh("chmod +x run; git config color.ui always; git config diff.noprefix true");
    let repo = discover(&project);
    let base = repo.snapshot().unwrap().commit;
    let tree = repo.with_files(&base, &[("run".into(), b"new\n".into()), ("a/b".into(), vec![])]).unwrap();
    let modes = project.sh(&format!("git ls-tree -r {tree} | cut -c1-6"));
    assert_eq!(modes, "100644\n100755");
    assert!(repo.diff(&base, &tree).unwrap().ends_with("--- a/run\n+++ b/run\n@@ -1 +1 @@\n-old\n+new\n"));
    assert!(matches!(repo.with_files(&base, &[(".git/config".into(), vec![])]), Err(RepoError::BadPath(_))));
}

#[test]
fn commits_use_the_users_identity_or_a_fallback() {
    let project = Project::new(&[]);
    project.sh("git config user.useConfigOnly true; git config commit.gpgSign true");
    let author = || {
        let before = project.fingerprint();
        let repo = discover(&project);
        let head = repo.resolve("HEAD").unwrap().unwrap();
        let commit = repo.commit(&head, Some(&head), "-m $(x)").unwrap();
        assert_eq!(project.fingerprint(), before);
        project.git(&["log", "-1", "--format=%an %ae %s", commit.as_str()])
    };
    assert_eq!(author(), "devagent devagent@localhost -m $(x)");
    project.sh("git config user.name Ada; git config user.email ada@example.com");
    assert_eq!(author(), "Ada ada@example.com -m $(x)");
}

#[test]
fn refs_go_by_whole_names_and_a_checked_out_branch_is_left_alone() {
    let project = Project::new(&[]);
    let repo = discover(&project);
    let head = repo.resolve("HEAD").unwrap().unwrap();
    for name in ["refs/devagent/r1/a", "refs/devagent/r1/b", "refs/devagent/r10/a", "refs/heads/devagent/r1"] {
        repo.set_ref(name, &head).unwrap();
    }
    assert_eq!(repo.delete_refs("refs/devagent/r1").unwrap(), 2);
    assert_eq!(repo.delete_refs("refs/devagent/").unwrap(), 1);
    project.git(&["checkout", "-q", "devagent/r1"]);
    let next = repo.commit(&head, Some(&head), "Next").unwrap();
    assert!(repo.set_ref("refs/heads/devagent/r1", &next).unwrap_err().to_string().contains("is checked out"));
    assert_eq!(repo.delete_refs("refs/heads/devagent/").unwrap(), 0);
    assert_eq!(repo.resolve("HEAD").unwrap(), Some(head));
}

#[test]
fn a_push_that_has_stalled_ends_when_it_is_cancelled() {
    let project = Project::new(&[("a", "a\n")]);
    let repo = discover(&project);
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    mute.set_nonblocking(true).unwrap();
    let connection = std::cell::OnceCell::new();
    let has_begun = || mute.accept().is_ok_and(|accepted| connection.set(accepted).is_ok());
    let url = format!("http://{}/a.git", mute.local_addr().unwrap());
    let peer = repo.peer(&url, None).unless_stalled(std::time::Duration::from_mins(2)).unless_cancelled(has_begun);
    let error = peer.push(&repo.resolve("HEAD").unwrap().unwrap(), "refs/heads/a", None).unwrap_err();
    assert!(matches!(&error, RepoError::Io(it) if it.kind() == std::io::ErrorKind::Interrupted), "{error}");
}
