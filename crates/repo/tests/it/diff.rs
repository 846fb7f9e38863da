//! Reading the diffs that git and the forges write.

use proptest::prelude::*;
use repo::ChangeKind;
use repo::diff::{FileDiff, LineKind, parse};
use testkit::{Project, property_config};

const PATCH: &str = "diff --git a/my é.py b/my é.py\nindex 1..2\n--- a/my é.py\n+++ b/my é.py\n@@ -7,2 +9,2 @@ def f\n same\n\
                     --- dashes\n+++ pluses\n\\ No newline at end of file\ndiff --git a/a.png b/a.png\nBinary files differ\n";

fn lines<'a>(file: &FileDiff<'a>) -> Vec<(LineKind, u32, &'a str)> {
    file.lines().map(|line| (line.kind, line.number, line.text)).collect()
}

#[test]
fn lines_are_numbered_and_none_is_taken_for_a_header() {
    let files = parse(PATCH);
    assert_eq!(files.len(), 2);
    assert_eq!(files[0].path, "my é.py");
    assert_eq!(
        lines(&files[0]),
        [(LineKind::Context, 9, "same"), (LineKind::Removed, 8, "-- dashes"), (LineKind::Added, 10, "++ pluses")]
    );
    assert_eq!((files[1].path.as_str(), files[1].is_binary), ("a.png", true));
}

#[test]
fn every_kind_of_change_in_gits_log_has_its_path() {
    let project = Project::new(&[("gone", "x\n"), ("mode", "y\n"), ("old name", "one\ntwo\nthree\n")]);
    project.sh("rm gone; chmod +x mode; mv 'old name' 'new name'; : > 'é\"mpty'; echo z > 'z é'; git add -A");
    project.git(&["commit", "-qm", "Change"]);
    let log = project.git(&["log", "-p", "-1", "--find-renames"]);
    let files = parse(&log);
    let found: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.kind, file.has_new_mode)).collect();
    let expected = [
        ("gone", ChangeKind::Deleted, false),
        ("mode", ChangeKind::Modified, true),
        ("new name", ChangeKind::Modified, false),
        ("z é", ChangeKind::Added, false),
        ("é\"mpty", ChangeKind::Added, false),
    ];
    assert_eq!(found, expected);
}

#[test]
fn bare_hunks_and_clipped_hunks_are_read() {
    let files = parse("@@ -1,50 +1,50 @@\n-a\n+b\n[clipped]\n+c\n@@ -70 +70 @@\n-d\n+e");
    assert_eq!(files.len(), 1);
    assert_eq!(files[0].path, "");
    let added: Vec<_> = lines(&files[0]).into_iter().filter(|line| line.0 == LineKind::Added).collect();
    assert_eq!(added, [(LineKind::Added, 1, "b"), (LineKind::Added, 70, "e")]);
    assert_eq!(files[0].hunks[0].text, "@@ -1,50 +1,50 @@\n-a\n+b\n[clipped]\n+c\n");
}

proptest! {
    #![proptest_config(property_config(1000))]

    #[test]
    fn a_damaged_patch_is_read_as_far_as_it_goes(lost in prop::collection::vec(0..PATCH.len(), 0..20)) {
        let damaged: String = PATCH.char_indices().filter(|(at, _)| !lost.contains(at)).map(|(_, char)| char).collect();
        let files = parse(&damaged);
        let git_headers = damaged.lines().filter(|line| line.starts_with("diff --git ")).count();
        prop_assert_eq!(files.iter().filter(|file| file.text.starts_with("diff --git ")).count(), git_headers);
        let parts = files.iter().flat_map(|file| [file.header].into_iter().chain(file.hunks.iter().map(|hunk| hunk.text)));
        prop_assert!(damaged.ends_with(&parts.collect::<String>()));
    }
}
