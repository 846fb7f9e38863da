//! What enters the index, what is read again, and what damage does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use index::Index;

use crate::tree::{Tree, paths};

#[test]
fn another_checkout_shares_what_is_known_by_blob_id() {
    let tree = Tree::new(&[("a.py", "def first(): pass\n")]);
    let blob = tree.git(&["hash-object", "a.py"]);
    assert_eq!(tree.index().files()[0].blob, blob);
    // The text differs, which shows that a file whose id is known is not read.
    let other = Tree::new(&[("b.py", "def unread(): pass\n"), ("c.py", "def second(): pass\n")]);
    let known = [("b.py", &*blob), ("c.py", "0123"), ("../root/gone.py", &*blob)].map(|(a, b)| (a.into(), b.into()));
    let index = Index::open_folder(&tree.cache(), &other.root(), Some(&known), &|_, total| assert_eq!(total, 1));
    let index = index.unwrap();
    assert_eq!([&index.definitions("first")[0].path, &index.definitions("second")[0].path], ["b.py", "c.py"]);
    assert_eq!(paths(&index).len(), 2);
}

#[test]
fn only_changed_files_are_read_again_even_if_size_and_time_are_kept() {
    let tree = Tree::new(&[("a.py", "def aaa(): pass\n"), ("b.py", "def bbb(): pass\n")]);
    // Files are read each time until their time stamps are old enough to trust.
    while tree.counted().1 > 0 {
        std::thread::sleep(std::time::Duration::from_millis(250));
        assert!(tree.root().metadata().unwrap().modified().unwrap().elapsed().unwrap().as_secs() < 600);
    }
    let modified = tree.root().join("a.py").metadata().unwrap().modified().unwrap();
    tree.write("a.py", "def ccc(): pass\n");
    std::fs::File::open(tree.root().join("a.py")).unwrap().set_modified(modified).unwrap();
    let (index, read) = tree.counted();
    assert_eq!((read, index.definitions("aaa").len(), index.definitions("ccc").len()), (1, 0, 1));
}

#[test]
fn a_damaged_cache_gives_the_same_answers() {
    let tree = Tree::new(&[]);
    (0..30).for_each(|at| tree.write(format!("m{at}.py"), format!("def total_{at}(): return price({at})\n")));
    let answers = |index: Index| (index.search("total price", 30), index.references("price"));
    let expected = answers(tree.index());
    let file = tree.cache().join("index.sqlite");
    let sound = std::fs::read(&file).unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..40 {
        let mut bytes = sound.clone();
        (0..round * 10).for_each(|_| bytes[random.usize(..sound.len())] = random.u8(..));
        bytes.truncate(if round % 4 == 0 { random.usize(..sound.len()) } else { sound.len() });
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(answers(tree.index()), expected, "round {round}");
    }
    std::fs::write(&file, "not a database ".repeat(100)).unwrap();
    assert_eq!(tree.index().notes(), ["the index was damaged, and is built again"]);
    assert!(tree.index().notes().is_empty());
}

#[test]
fn a_cache_that_cannot_be_written_is_a_note() {
    let tree = Tree::new(&[("a.py", "def total(): pass\n")]);
    std::fs::write(tree.cache(), "").unwrap();
    let index = tree.index();
    assert!(index.notes()[0].contains("cannot be kept") && index.search("total", 1).len() == 1);
}

#[test]
fn odd_files_are_skipped_or_degraded_with_a_note() {
    let odd = "-a \"b\"\n漢.py";
    let tree = Tree::new(&[(odd, "needle = 1\n"), ("made.py", "# @generated\nneedle = 2\n"), ("empty.py", "")]);
    tree.write("binary.py", b"needle\0");
    tree.write("bundle.js", "needle();".repeat(1000));
    tree.write("huge.txt", "needle\n".repeat(700_000));
    tree.write("large.py", format!("needle = 1\n{}", format!("#{}\n", " ".repeat(99)).repeat(11_000)));
    tree.write("latin.py", b"# caf\xe9\r\nneedle = 3\r\n");
    tree.write(OsStr::from_bytes(b"\xff.py"), "needle = 4\n");
    symlink(".", tree.root().join("loop")).unwrap();
    symlink("self.py", tree.root().join("self.py")).unwrap();
    for is_repository in [false, true] {
        if is_repository {
            tree.git(&["init", "-q"]);
        }
        let index = tree.index();
        assert_eq!(paths(&index), [odd, "empty.py", "large.py", "latin.py", "made.py"]);
        let notes = index.notes().join("\n");
        for note in ["binary: binary", "minified: bundle", "MiB: huge", "2 files skipped as links", "UTF-8: \u{fffd}"] {
            assert!(notes.contains(note), "{notes}");
        }
        assert!(["generated: made", "UTF-8: latin", "parse: large"].iter().all(|note| notes.contains(note)), "{notes}");
        let found = index.search("needle", 9);
        assert_eq!((found.len(), found.iter().find(|hit| hit.path == "latin.py").unwrap().line), (4, 2));
    }
}

#[test]
fn secret_ignored_and_outside_files_never_enter() {
    let key = format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", "A".repeat(64));
    let tree = Tree::new(&[(".gitignore", "*.log\n"), ("kept.log", ""), ("tokens.py", ""), ("moved/a.py", "")]);
    for path in [".env", "app/.env.local", "prod.env", "tokens.json", "tls.pem", ".aws/config", "deleted.py"] {
        tree.write(path, "hunter2");
    }
    tree.write("deploy", key);
    tree.git(&["init", "-q"]);
    tree.git(&["add", "--force", "."]);
    tree.write("ignored.log", "hunter2");
    tree.write("untracked.py", "");
    std::fs::remove_file(tree.root().join("deleted.py")).unwrap();
    std::fs::remove_dir_all(tree.root().join("moved")).unwrap();
    let outside = Tree::new(&[("a.py", "hunter2 = 1\n")]);
    symlink(outside.root(), tree.root().join("moved")).unwrap();
    let index = tree.index();
    assert_eq!(paths(&index), [".gitignore", "kept.log", "tokens.py", "untracked.py"]);
    assert_eq!((index.search("hunter2", 9), index.text(".env")), (vec![], None));
}
