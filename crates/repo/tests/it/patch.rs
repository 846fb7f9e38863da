//! Unified diffs.

use repo::edit::Files;
use testkit::Project;

use crate::change;
use crate::edit::{assert_refused, outcome};

pub fn patch(before: impl AsRef<[u8]>, diff: &str) -> Result<Vec<u8>, String> {
    outcome(before.as_ref(), |files| files.patch(diff, Some("f")))
}

#[test]
fn hunks_are_placed_by_content() {
    let cases = [
        ("a\nb\n", "@@ -1,7 +1,9 @@\n-a\n+x\n", "x\nb\n"),
        ("a\nb\n", "Here:\n```diff\n--- a/f\n+++ b/f\n@@ -40 +40 @@\n-b\n+x\n\n```\nDone.", "a\nx\n"),
        ("a\n\nb\n", "@@ ... @@\n a\n\n-b\n+x", "a\n\nx\n"),
        ("fn a\n1\nfn b\n", "@@ fn a\n+x\n", "fn a\nx\n1\nfn b\n"),
        ("a\nb\n", "@@ -1,0 +2 @@\n+x\n", "a\nx\nb\n"),
        ("n\nn\nn\n", "@@ -2 +2 @@\n-n\n+x\n", "n\nx\nn\n"),
        ("fn a\nn\nfn b\nn\n", "@@ fn b\n-n\n+x\n", "fn a\nn\nfn b\nx\n"),
        ("a\nb\nc\n", "@@\n b\n-c\n+y\n@@\n-a\n+x\n b\n", "x\nb\ny\n"),
        ("f\r\n\tgo()\r\n", "@@\n f\n-    go()\n+    stop()\n", "f\r\n\tstop()\r\n"),
        ("a\nb", "@@\n b\n+c\n", "a\nb\nc"),
        ("a", "@@\n-a\n\\ No newline at end of file\n+a\n", "a\n"),
        ("a\n", "@@\n-a\n+a\n\\ No newline at end of file\n", "a"),
        ("-- a\nb\n", "@@\n--- a\n+++ x\n b\n", "++ x\nb\n"),
        ("a\n", "*** Begin Patch\n*** Update File: f\n-a\n+x\n*** End Patch\n", "x\n"),
    ];
    for (before, diff, after) in cases {
        assert_eq!(patch(before, diff).map(String::from_utf8), Ok(Ok(after.into())), "{diff:?}");
    }
}

#[test]
fn a_bad_diff_is_told_its_real_fault() {
    let cases = [
        (r#"{"patch": "@@\n-a\n+x\n"}"#, "wrapped in JSON"),
        ("", "no hunk. Send plain text of this shape:\n--- a/PATH"),
        ("--- a/f\n+++ b/f\n", "no hunk"),
        ("@@\n a\n", "no hunk"),
        ("@@\n+x\n", "nothing shows where"),
        ("@@ fn absent\n+x\n", "nothing shows where"),
        ("@@ -9 +9 @@\n-n\n+x\n", "at lines 2, 3"),
        ("@@\n-a\nn\n+x\n", "line 3 is in a hunk"),
        ("@@\n-a\n+x\n@@\n-a\n+y\n", "overlap"),
        ("--- /dev/null\n+++ b/f\n@@\n+x\n", "but it exists"),
        ("--- a/g\n+++ b/g\n@@\n-a\n+x\n", "g: there is no such file"),
        ("--- a/f\n+++ b/g\n@@\n-a\n+x\n", "renames a file"),
        ("--- /dev/null\n+++ b/../g\n@@\n+x\n", "outside the project"),
    ];
    for (diff, expected) in cases {
        assert_refused(patch("a\nn\nn\n", diff), expected);
    }
    assert_refused(outcome(b"a\n", |files| files.patch("@@\n-a\n", None)), "name its file");
}

#[test]
fn gits_own_diff_of_several_files_applies() {
    let project = Project::new(&[("a/b", "1\n"), ("gone/x", "2"), ("run me", ""), ("empty", ""), ("q\"é", "1\n")]);
    project.sh("ln -s a/b link");
    let script = "echo 2 >> a/b; rm -r gone empty link; chmod +x 'run me'; mkdir new; printf 3 > new/y; : > blank
        echo 2 > 'q\"é'";
    let (repo, base, tree) = change(&project, script);
    let diff = project.git(&["diff", "--no-renames", base.as_str(), tree.as_str()]);
    assert_eq!(Files::open(project.path()).unwrap().patch(&diff, None).unwrap().len(), 8);
    assert_eq!(repo.snapshot().unwrap().tree, tree);
}

#[test]
fn several_files_change_together_or_not_at_all() {
    let project = Project::new(&[("f", "a\n"), ("g", "a\n")]);
    let before = project.fingerprint();
    let files = Files::open(project.path()).unwrap();
    let good = "--- a/f\n+++ b/f\n@@\n-a\n+x\n--- /dev/null\n+++ b/new/h\n@@\n+x\n";
    let create = |path| format!("--- /dev/null\n+++ b/{path}\n@@\n+x\n");
    for bad in ["--- a/g\n+++ b/g\n@@\n-b\n+x\n".to_owned(), create("g/below"), create("new")] {
        assert!(files.patch(&format!("{good}{bad}"), None).is_err(), "{bad}");
        assert_eq!(project.fingerprint(), before, "{bad}");
    }
}
