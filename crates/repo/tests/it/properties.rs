//! What holds for any edit, diff or delivery.

use std::cell::Cell;

use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use testkit::{Project, property_config};

use crate::edit::{outcome, replace};
use crate::patch::patch;
use crate::{checkout, in_tree};

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

const FILLERS: &[&[u8]] = &[b"", b"\t", b"  ", "é".as_bytes(), b"\xE9", b"\r-", b"-- "];
const ENDINGS: &[&str] = &["\n", "\r\n", " \n"];

/// Distinct lines, each with its own white space, encoding and ending.
fn numbered_lines(styles: impl IntoIterator<Item = (&'static [u8], &'static str)>) -> Vec<u8> {
    let line = |(number, (filler, ending)): (usize, (&[u8], &str))| {
        [filler, format!("<{number}>{ending}").as_bytes()].concat()
    };
    styles.into_iter().enumerate().flat_map(line).collect()
}

#[test]
fn an_edit_keeps_every_other_byte() {
    let styles = vec((select(FILLERS), select(ENDINGS)), 8);
    let files = (select(&["", "\u{feff}"][..]), styles, select(&["", "end", "end\r", "\n"][..]));
    proptest!(property_config(300), |((mark, styles, end) in files, target in 0..8_usize)| {
        let before = [mark.as_bytes(), &numbered_lines(styles), end.as_bytes()].concat();
        let old = format!("<{target}>");
        let at = before.windows(3).position(|window| window == old.as_bytes()).unwrap();
        let expected = Ok([&before[..at], b"new", &before[at + 3..]].concat());

        prop_assert_eq!(&replace(&before, &[(&old, "new")]), &expected);
        let rewritten = outcome(&before, |files| files.write("f", &files.read("f")?.replace(&old, "new")));
        prop_assert_eq!(&rewritten, &expected);
        let patched = outcome(&before, |files| {
            let text = files.read("f")?;
            let line = text.split('\n').nth(target).unwrap();
            files.patch(&format!("@@\n-{line}\n+{}\n", line.replace(&old, "new")), Some("f"))
        });
        prop_assert_eq!(&patched, &expected);
    });
}

#[test]
fn a_generated_diff_turns_one_text_into_the_other() {
    let text = || {
        let lines = vec(select(&["a", "b", "", " a", "-", "+x", "@@", "é"][..]), 0..12);
        (lines, select(&["", "\n"][..])).prop_map(|(lines, end)| lines.join("\n") + end)
    };
    proptest!(property_config(500), |(old in text(), new in text(), context in 0..4_usize)| {
        prop_assume!(old != new);
        let diff = similar::TextDiff::from_lines(&old, &new);
        let diff = diff.unified_diff().context_radius(context).header("a/f", "b/f").to_string();
        prop_assert_eq!(patch(&old, &diff).map(String::from_utf8), Ok(Ok(new.clone())), "{}", diff);
    });
}

#[test]
fn a_garbled_diff_never_panics_nor_half_applies() {
    let pieces = "@@|@@ -1,0 +1 @@|@@ -99999999999999999999|@@ é|--- a/f|+++ b/f|--- /dev/null|+++ \"\\3|-a|+é| a|é||\
                  \\ No newline|diff --git é|diff --git |new mode 100755|*** Add File: |```|-";
    let pieces: Vec<_> = pieces.split('|').collect();
    let applied = Cell::new(0);
    proptest!(property_config(2000), |(lines in vec(select(pieces), 0..7))| {
        let is_applied = patch("a\né\n", &format!("@@\n{}", lines.join("\n"))).is_ok();
        applied.set(applied.get() + usize::from(is_applied));
    });
    assert!((1..2000).contains(&applied.get()));
}

/// Each round builds on the files of the last, so a case cannot be shrunk and the rounds are seeded instead.
#[test]
fn undo_restores_what_apply_found() {
    let scramble = |rng: &mut Rng| {
        let mut script = String::new();
        for _ in 0..5 {
            let folder = pick(rng, &["a", "b", "c"]);
            let name = pick(rng, &["", "/x", "/y"]);
            let make = pick(rng, &["echo N >", "printf 'N\\0' >", "printf 'N\\r\\n' >", "ln -s N", "cp ~/exe"]);
            let make = make.replace('N', &rng.u8(..).to_string());
            if !name.is_empty() {
                script += &format!("test -d {folder} || {{ rm -f {folder}; mkdir {folder}; }}\n");
            }
            script += &format!("rm -rf {folder}{name}; {make} {folder}{name}\n");
        }
        script + pick(rng, &["", "rm -rf a", "rm -rf c"])
    };
    let project = Project::new(&[]);
    project.sh("echo > ../home/exe; chmod +x ../home/exe");
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let lines = numbered_lines((0..8).map(|_| (pick(rng, FILLERS), pick(rng, ENDINGS))));
        project.sh(&scramble(rng));
        project.write("shared", &lines);
        let (repo, mut worktree, base) = checkout(&project);
        in_tree(&project, &format!("echo run >> shared\n{}", scramble(rng)));
        let tree = worktree.capture().unwrap();
        project.write("shared", [b"user\n", &lines[..]].concat());
        let before = project.fingerprint();

        crate::apply(&repo, &base, &tree);
        let merged = [b"user\n", &lines[..], b"run\n"].concat();
        assert_eq!(repo.snapshot().unwrap().tree, repo.with_files(&tree, &[("shared".into(), merged)]).unwrap());
        crate::undo(&repo);
        assert_eq!(project.fingerprint(), before, "seed {seed}");
    }
}
