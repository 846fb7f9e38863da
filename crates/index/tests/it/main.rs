//! Indexing and searching real source text.

mod cache;
mod graph;
mod ranking;
mod symbols;
mod tree;

use index::search;

#[test]
fn search_stays_inside_and_skips_what_git_ignores() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    for path in ["root/a.txt", "root/src/b.txt", "root/build/c.txt", "root/.git/d", "outside.txt"] {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "one\r\ncall Total(x\r\n").unwrap();
    }
    std::fs::write(root.join(".gitignore"), "build/\n").unwrap();
    std::os::unix::fs::symlink(folder.path(), root.join("link")).unwrap();
    let places = |under, pattern| {
        search(&root, under, pattern, 10).iter().map(|hit| format!("{}:{}", hit.path, hit.line)).collect::<Vec<_>>()
    };
    assert_eq!(places("", "total("), ["a.txt:2", "src/b.txt:2"]);
    assert_eq!(places("src", "^one$"), ["src/b.txt:1"]);
    assert!(places("..", "one").is_empty() && places("link", "one").is_empty());
}
