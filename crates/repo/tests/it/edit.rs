//! Reading, writing and replacing.

use repo::edit::{EditError, Edited, Files, Replacement};
use testkit::Project;

/// The bytes of file `f` after an edit, or the error, which must have left the file as it was.
pub fn outcome(before: &[u8], edit: impl Fn(&Files) -> Result<Vec<Edited>, EditError>) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("f"), before).unwrap();
    let result = edit(&Files::open(folder.path()).unwrap());
    let after = fs_err::read(folder.path().join("f")).unwrap_or_default();
    assert!(result.is_ok() || after == before);
    result.map(|_| after).map_err(|error| error.to_string())
}

pub fn replace(before: impl AsRef<[u8]>, pairs: &[(&str, &str)]) -> Result<Vec<u8>, String> {
    let edits: Vec<_> = pairs.iter().map(|&(old, new)| Replacement { old: old.into(), new: new.into() }).collect();
    outcome(before.as_ref(), |files| files.replace("f", &edits))
}

#[track_caller]
pub fn assert_refused(result: Result<Vec<u8>, String>, expected: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn a_replacement_keeps_the_files_conventions() {
    let cases = [
        ("a\r\nb\r\n", "b", "x\ny", "a\r\nx\r\ny\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx\ny", "a\r\nb\nx\r\ny\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("\u{feff}n=1\n", "n=1", "n=2", "\u{feff}n=2\n"),
        ("a\nb", "a", "x", "x\nb"),
        ("a\nb", "b\n", "x\n", "a\nx"),
        ("a\nb\n\n", "a", "x", "x\nb\n\n"),
        ("a\n", "a\n", "", ""),
        ("", "", "a\n", "a\n"),
        ("f {\n\tgo()\n}\n", "    go()", "    if x {\n        go()\n    }", "f {\n\tif x {\n\t\tgo()\n\t}\n}\n"),
        ("f {\n\tgo()\n}\n", "f {\n  go()\n", "f {\n  if x:\n    go()\n", "f {\n\tif x:\n\t\tgo()\n}\n"),
        ("    if a:\n        b\n", "if a:\n    b", "if a:\n    c\nd", "    if a:\n        c\n    d\n"),
        ("if a:\n        b\n", "    b", "    b\n    c", "if a:\n        b\n        c\n"),
    ];
    for (before, old, new, after) in cases {
        assert_eq!(replace(before, &[(old, new)]).map(String::from_utf8), Ok(Ok(after.into())), "{before:?}");
    }
}

#[test]
fn bytes_that_are_not_utf8_survive() {
    assert_eq!(replace(b"caf\xE9\nn=1\n", &[("n=1", "n=2")]).unwrap(), b"caf\xE9\nn=2\n");
    assert_eq!(outcome(b"caf\xE9\n", |files| files.write("f", &(files.read("f")? + "x"))).unwrap(), b"caf\xE9\nx");
    assert_refused(replace(b"caf\xE9\nn=1\n", &[("n=1", "n=\u{fffd}")]), "not UTF-8");
}

#[test]
fn a_failed_replacement_teaches_and_changes_nothing() {
    let code = "def total(items):\n    return sum(items)\n";
    assert_refused(replace("n+=1\nn+=1\n", &[("n+=1", "n+=2")]), "at lines 1, 2");
    assert_refused(replace("\tgo()\nx\n\t\tgo()\n", &[("    go()", "stop()")]), "at lines 1, 3");
    assert_refused(replace("aaa\n", &[("aa", "b")]), "more than once");
    assert_refused(replace(code, &[("total", "add"), ("absent", "x")]), "edit 2 of 2 failed, so nothing was changed");
    assert_refused(replace(code, &[("return sum(item)", "return 0")]), "2:     return sum(items)");
    assert_refused(replace(code, &[("return len(items)", "return sum(items)")]), "already there, at line 2");
    assert_refused(replace(code, &[("def total", "def a"), ("total(", "b(")]), "edits 1 and 2 overlap");
    assert_refused(replace("if a:\n    b\n", &[("if a:\nb", "if a:\nc")]), "not in the file");
    assert_refused(replace(code, &[("", "x")]), "old text is empty");
    assert_refused(replace(code, &[("def", "def")]), "are the same");
    assert_refused(replace(code, &[]), "no edit");
}

#[test]
fn edits_do_not_see_each_others_output() {
    assert_eq!(replace("a\nb\nlog()\n", &[("a\n", "a\nlog()\n"), ("log()\n", "")]).unwrap(), b"a\nlog()\nb\n");
}

#[test]
fn a_rewrite_keeps_the_mark_and_the_endings() {
    let rewrite = |files: &Files| {
        assert_eq!(files.read("f")?, "n=1\nm=1\n");
        files.write("f", "n=2\nm=1\nk=1")
    };
    assert_eq!(outcome(b"\xEF\xBB\xBFn=1\r\nm=1\r\n", rewrite).unwrap(), b"\xEF\xBB\xBFn=2\r\nm=1\r\nk=1");
}

#[test]
fn a_placeholder_cannot_replace_code() {
    let long = "x = 1\n".repeat(200);
    let write =
        |before: &str, comment: &str| outcome(before.as_bytes(), |files| files.write("f", &format!("y\n{comment}\n")));
    for lazy in ["// others as before", "# ... existing code ...", "/* rest of the file unchanged */"] {
        assert_refused(write(&long, lazy), "stands in for code");
        assert_refused(replace(&long, &[(&long, lazy)]), "stands in for code");
        assert!(write(&format!("{long}{lazy}\n"), lazy).is_ok());
        assert!(write("x\n", lazy).is_ok());
    }
    for honest in ["# Leave the input unchanged.", "    ...", "// Sum the remaining items."] {
        assert!(write(&long, honest).is_ok(), "{honest}");
    }
}

#[test]
fn modes_and_links_survive_and_files_can_be_emptied() {
    let project = Project::new(&[("run.sh", "a\n"), ("docs/real.md", "a\n")]);
    project.sh("chmod 750 run.sh; ln -s docs/real.md link.md");
    let files = Files::open(project.path()).unwrap();
    files.write("run.sh", "").unwrap();
    let edited = files.write("link.md", "b\n").unwrap();
    assert_eq!(edited, [Edited { path: "docs/real.md".into(), before: Some("a\n".into()), after: Some("b\n".into()) }]);
    assert_eq!(project.sh("ls -l run.sh | cut -c1-10; readlink link.md; cat link.md"), "-rwxr-x---\ndocs/real.md\nb");
    assert_eq!(project.read("run.sh"), "");
    let created = files.write(project.path().join("new/empty").to_str().unwrap(), "").unwrap();
    assert_eq!(created, [Edited { path: "new/empty".into(), before: None, after: Some(String::new()) }]);
    assert_eq!(project.sh("ls -A"), ".git\ndocs\nlink.md\nnew\nrun.sh");
}

#[test]
fn what_is_not_a_text_file_in_the_project_is_refused() {
    let project = Project::new(&[("binary", "\0"), ("folder/a", ""), ("a.bin", crate::LFS_POINTER)]);
    project.sh("echo > ../home/x; ln -s ../home out; ln -s \"$HOME/x\" absolute; ln -s .git inner; ln -s no broken
        mkfifo pipe; head -c 9000000 /dev/zero > large");
    let before = project.fingerprint();
    let files = Files::open(project.path()).unwrap();
    let absolute = project.home().join("x");
    let cases = [
        (&["../home/x", "out/x", "out/new", "absolute", absolute.to_str().unwrap()][..], "outside the project"),
        (&[".git/config", "folder/../.GIT/x", "inner/config", "folder/.git"], "in .git"),
        (&["binary", "pipe"], "binary"),
        (&["folder", "", "."], "a folder"),
        (&["broken"], "target is missing"),
        (&["large"], "limit is 8 MB"),
    ];
    for (paths, expected) in cases {
        for path in paths {
            for error in [files.read(path).unwrap_err(), files.write(path, "x").unwrap_err()] {
                assert!(error.to_string().contains(expected), "{error}");
            }
        }
    }
    assert!(files.read("absent").unwrap_err().to_string().contains("no such file"));
    assert!(files.write("a.bin", "x").unwrap_err().to_string().contains("LFS pointer"));
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.sh("ls ../home; cat ../home/x"), "x");
}
