//! Tests of the snapshot that a run starts from.

use testkit::Project;

use crate::{LFS_POINTER, discover, listing, with_submodule};

#[test]
fn a_clean_checkout_is_its_head_on_any_branch_or_none() {
    let project = Project::new(&[("a", "a")]);
    project.sh("git branch -m trunk; git checkout -qb feat; git commit -q --allow-empty -m More; touch a");
    for (script, branch) in [("true", Some("feat")), ("git checkout -q --detach trunk", None)] {
        project.sh(script);
        let snapshot = discover(&project).snapshot().unwrap();
        assert_eq!(snapshot.commit.as_str(), project.git(&["rev-parse", "HEAD"]));
        assert_eq!((snapshot.head, snapshot.branch.as_deref()), (Some(snapshot.commit), branch));
        assert!(snapshot.notes.is_empty());
    }
}

#[test]
fn uncommitted_work_is_included_and_left_as_it_was() {
    let names = ["edited", "staged", "deleted", "moved", "reverted", "file", "folder/a", "linked/a"];
    let project = Project::new(&names.map(|name| (name, name)));
    project.sh("echo s > edited; git stash -q; git update-index --split-index
        echo 1 > edited; echo 2 > staged; git add staged; echo 3 > staged; rm deleted; git mv moved there
        echo 4 > reverted; git add reverted; printf reverted > reverted
        rm -r file folder linked; mkdir file; echo > file/b; echo > folder; ln -s file linked
        echo 5 > util.py; echo 6 > ':odd *'; echo 7 > planned; git add -N planned
        echo secret > .env; echo .env > .git/info/exclude");
    let before = project.fingerprint();
    let internals = project.sh("cksum .git/index; ls .git");
    let repo = discover(&project);
    let snapshot = repo.snapshot().unwrap();
    assert_eq!(
        listing(&repo, snapshot.head.as_ref().unwrap(), &snapshot.commit).join(", "),
        "A :odd *, D deleted, M edited, D file, A file/b, A folder, D folder/a, A linked, D linked/a, D moved, \
         A planned, M staged, A there, A util.py"
    );
    assert_eq!(repo.read(&snapshot.tree, "staged").unwrap().unwrap(), b"3\n");
    assert_eq!(project.sh("cksum .git/index; ls .git"), internals);
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_repository_without_commits_stays_so() {
    for files in [&[][..], &[("a", "a")]] {
        let project = Project::unborn(files);
        let before = project.fingerprint();
        let repo = discover(&project);
        let snapshot = repo.snapshot().unwrap();
        assert_eq!((snapshot.head, snapshot.branch.as_deref()), (None, Some("main")));
        assert_eq!(repo.files(&snapshot.commit).unwrap().len(), files.len());
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn litter_counts_as_ignored_unless_it_is_tracked() {
    let project = Project::new(&[(".gitignore", "build/\n*.log\n"), ("web/node_modules/kept/a.js", "")]);
    let untracked = "build/x/y pkg/a.log pkg/__pycache__/a.pyc .venv/lib/a.py .venv/a.log env/pyvenv.cfg \
                     node_modules/a/b.js web/node_modules/kept/b.js";
    untracked.split(' ').for_each(|path| project.write(path, ""));
    project.write(".pytest_cache/.gitignore", "*");
    let repo = discover(&project);
    let snapshot = repo.snapshot().unwrap();
    assert_eq!(listing(&repo, &snapshot.head.unwrap(), &snapshot.tree), ["A web/node_modules/kept/b.js"]);
    assert_eq!(
        repo.ignored().unwrap(),
        [".pytest_cache/", ".venv/", "build/", "env/", "node_modules/", "pkg/__pycache__/", "pkg/a.log"]
    );
}

#[test]
fn unresolved_conflicts_are_refused() {
    let project = Project::new(&[("a b", "0\n")]);
    project.sh("git checkout -qb side; echo 1 > 'a b'; git commit -qam 1
        git checkout -q main; echo 2 > 'a b'; git commit -qam 2; ! git merge side");
    let error = discover(&project).snapshot().unwrap_err();
    assert!(error.is_usage() && error.to_string().ends_with("conflicts in a b"), "{error}");
}

#[test]
fn what_is_left_out_is_noted() {
    let project = with_submodule();
    project.write(".gitattributes", "*.bin filter=lfs\n");
    project.write("big.bin", LFS_POINTER);
    project.commit("Add data");
    project.sh("git config filter.lfs.process '/absent/git-lfs filter-process'; git config filter.lfs.required true
        touch big.bin; echo y > vendor/lib/x; git init -q nested; echo > nested/a");
    fs_err::File::create(project.path().join("dump")).unwrap().set_len(101 << 20).unwrap();
    let snapshot = discover(&project).snapshot().unwrap();
    assert_eq!(Some(snapshot.commit), snapshot.head);
    let notes = snapshot.notes.join("\n");
    for expected in ["Install git-lfs", "submodules is left out: vendor/lib", "dump is left", "nested/ is left"] {
        assert!(notes.contains(expected), "{notes}");
    }
    project.git(&["submodule", "deinit", "-f", "vendor/lib"]);
    assert!(discover(&project).snapshot().unwrap().notes.concat().contains("stay empty: vendor/lib"));
}
