//! Switching, capturing and the lent `.git`.

use repo::{Repo, Worktree};
use testkit::Project;

use crate::{LFS_POINTER, change, checkout, discover, in_tree, listing, strings, with_submodule};

#[test]
fn switching_undoes_whatever_a_command_did_and_touches_nothing_else() {
    let names = ["same", "edited", "gone", "mode", "locked/a", "file", "folder/a", "linked/a", ".gitignore"];
    let project = Project::new(&names.map(|name| (name, "*.log\n")));
    let before = project.fingerprint();
    let (_, mut worktree, base) = checkout(&project);
    let describe = "ls -lnAR | awk '!/^total/ { print $1, $NF }'; find . -type f | sort | xargs cksum; ls -i same";
    let pristine = in_tree(&project, describe);
    in_tree(
        &project,
        "echo 12345 > edited; rm -r gone file folder linked; chmod +x mode; chmod 400 locked/a
        mkdir -p file/x empty ro/x; echo > folder; ln -s \"$HOME\" linked; echo > a.log; mkfifo pipe
        chmod 0 ro/x ro; git init -q locked; git init -q .; echo kept > \"$HOME/kept\"",
    );
    worktree.switch(&base).unwrap();
    assert_eq!(in_tree(&project, describe), pristine);
    assert_eq!(project.sh("ls ../home"), "kept");
    assert_eq!(worktree.capture_if_changed().unwrap(), None);
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_capture_holds_the_work_and_no_litter() {
    let project = Project::new(&[("a", "a"), ("b", "b"), ("run", ""), ("file", ""), ("kept.log", "")]);
    project.write(".gitignore", "*.log\nout/\n");
    let (repo, base, tree) = change(
        &project,
        "echo 1 > a; echo 2 > kept.log; rm b file; chmod +x run; ln -s a link; mkdir file out __pycache__ target
        touch file/x out/x __pycache__/x target/CACHEDIR.TAG new.log ':(top)x' \"$(printf 'caf\\351')\"
        git init -q nested; echo > nested/x; mkfifo pipe nested/.gitignore",
    );
    assert_eq!(
        listing(&repo, &base, &tree).join(", "),
        "A :(top)x, M a, D b, A caf\u{fffd}, D file, A file/x, M kept.log, A link, A nested/x, M run"
    );
    assert_eq!(repo.graft(&base, &tree, &[repo.files(&tree).unwrap(), strings(&["b"])].concat()).unwrap(), tree);
}

#[test]
fn captures_follow_changes_to_the_ignore_rules() {
    let project = Project::new(&[(".gitignore", "out/\n")]);
    let (repo, mut worktree, base) = checkout(&project);
    let mut step = |script| {
        in_tree(&project, script);
        worktree.capture_if_changed().unwrap().map(|tree| listing(&repo, &base, &tree).join(", "))
    };
    assert_eq!(step("mkdir out; echo > out/a; touch .gitignore"), None);
    assert_eq!(step("echo > out/b"), None);
    assert_eq!(step("echo > data").unwrap(), "A data");
    assert_eq!(step("echo data > .gitignore").unwrap(), "M .gitignore, A out/a, A out/b");
    assert_eq!(step("echo out/ > .gitignore; rm data").unwrap(), "");
}

#[test]
fn quick_edits_of_the_same_size_are_all_seen() {
    let project = Project::new(&[("a", "--")]);
    let (repo, mut worktree, base) = checkout(&project);
    for round in 10..30 {
        fs_err::write(worktree.path().join("a"), round.to_string()).unwrap();
        let tree = worktree.capture_if_changed().unwrap().unwrap();
        assert_eq!(repo.read(&tree, "a").unwrap().unwrap(), round.to_string().as_bytes());
        if round % 4 == 0 {
            fs_err::write(worktree.path().join("a"), "??").unwrap();
            worktree.switch(&base).unwrap();
            assert_eq!(fs_err::read(worktree.path().join("a")).unwrap(), b"--");
        }
    }
}

#[test]
fn an_unchanged_tree_needs_no_git() {
    let project = Project::new(&[("a", "a")]);
    project.sh("ln -s \"$(command -v git)\" ../home/git");
    let repo = Repo::discover(project.path(), &project.env().with("PATH", project.home())).unwrap();
    let mut worktree = Worktree::open(&repo, &project.scratch().join("work")).unwrap();
    worktree.switch(&repo.snapshot().unwrap().commit).unwrap();
    project.remove("../home/git");
    in_tree(&project, "cat a; mkdir __pycache__; touch __pycache__/a.pyc");
    assert_eq!(worktree.capture_if_changed().unwrap(), None);
    in_tree(&project, "echo > a");
    assert!(worktree.capture_if_changed().is_err());
}

#[test]
fn excluded_paths_are_not_captured_and_do_not_outlive_their_tree() {
    let project = Project::new(&[("a", "a")]);
    let (repo, mut worktree, base) = checkout(&project);
    worktree.exclude(&strings(&["web/deps/", "generated"]));
    in_tree(&project, "mkdir -p web/deps; touch web/deps/x web/stray generated");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["A web/stray"]);
    worktree.switch(&base).unwrap();
    assert_eq!(in_tree(&project, "find . -type f | sort"), "./a");
}

#[test]
fn a_worktree_is_reused_after_a_crash() {
    let project = Project::new(&[("a", "a"), ("b", "b")]);
    let (repo, _, base) = checkout(&project);
    let reopen = || Worktree::open(&repo, &project.scratch().join("work")).unwrap();
    in_tree(&project, "rm a; echo > c; touch ../index.lock");
    assert_eq!(listing(&repo, &base, &reopen().capture().unwrap()), ["D a", "A c"]);
    in_tree(&project, "echo broken > ../index");
    reopen().switch(&base).unwrap();
    assert_eq!(in_tree(&project, "ls"), "a\nb");
}

#[test]
fn submodules_are_present_and_never_change() {
    let project = with_submodule();
    let (repo, mut worktree, base) = checkout(&project);
    for script in ["echo y > vendor/lib/x; git init -q vendor/lib", "rm -r vendor; echo > vendor", "true"] {
        assert_eq!(in_tree(&project, "ls -A vendor/lib; cat vendor/lib/x"), "x\nx");
        in_tree(&project, script);
        assert_eq!(worktree.capture().unwrap(), repo.tree_of(&base).unwrap());
        worktree.switch(&base).unwrap();
    }
}

#[test]
fn lfs_pointers_never_change() {
    let files = [(".gitattributes", "*.bin filter=lfs\n"), ("a.bin", LFS_POINTER), ("b.bin", LFS_POINTER)];
    let project = Project::new(&files);
    let (repo, base, tree) = change(&project, "echo > a.bin; rm b.bin; echo > c");
    assert_eq!(listing(&repo, &base, &tree), ["A c"]);
}

#[test]
fn a_sparse_checkout_gives_a_whole_worktree() {
    let project = Project::new(&[("in/a", "a"), ("out/b", "b")]);
    project.sh("git sparse-checkout init --cone; git sparse-checkout set in; echo 1 > in/a");
    checkout(&project);
    assert_eq!(in_tree(&project, "cat in/a out/b"), "1\nb");
}

#[test]
fn git_works_in_a_lent_tree_and_its_effects_stay_there() {
    let project = Project::new(&[("a", "a\n")]);
    let before = project.fingerprint();
    let (repo, mut worktree, base) = checkout(&project);
    worktree.exclude(&strings(&["my [deps]/"]));
    for _ in 0..2 {
        worktree.add_scratch_git(&base, &repo.object_dirs()).unwrap();
        in_tree(&project, "echo b > a; mkdir -p 'my [deps]'; touch 'my [deps]/x'");
        assert_eq!(in_tree(&project, "git log --format=%s; git status --short"), "Start\n M a");
        assert!(in_tree(&project, "git diff; git commit -qam Mine").ends_with("-a\n+b"));
        assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["M a"]);
    }
    worktree.switch(&base).unwrap();
    assert_eq!(in_tree(&project, "git log -1 --format=%s"), "Mine");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn shallow_and_sha256_repositories_can_be_lent() {
    let project = Project::new(&[]);
    project.sh("rm -rf .git; git init -q --object-format=sha256 ../home/origin; cd ../home/origin
        for n in 1 2; do echo $n > a; git add a; git commit -qm $n; done
        git clone -q --depth 1 \"file://$PWD\" ../../project");
    let (repo, mut worktree, base) = checkout(&project);
    worktree.add_scratch_git(&base, &discover(&project).object_dirs()).unwrap();
    assert_eq!(in_tree(&project, "git log --format=%s; git status --short; rm a"), "2");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["D a"]);
}
