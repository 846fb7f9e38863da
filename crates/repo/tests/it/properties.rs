//! Seeded random cases.

use fastrand::Rng;
use testkit::Project;

use crate::edit::{outcome, replace};
use crate::patch::patch;
use crate::{checkout, in_tree};

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Distinct lines, with mixed endings, white space and encodings.
fn raw_lines(rng: &mut Rng) -> Vec<Vec<u8>> {
    let fillers: [&[u8]; 7] = [b"", b"\t", b"  ", "é".as_bytes(), b"\xE9", b"\r-", b"-- "];
    let line = |number| {
        let ending = pick(rng, &["\n", "\r\n", " \n"]);
        [pick(rng, &fillers), format!("<{number}>{ending}").as_bytes()].concat()
    };
    (0..8).map(line).collect()
}

#[test]
fn an_edit_keeps_every_other_byte() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut lines = raw_lines(rng);
        lines.push(pick(rng, &["", "end", "end\r", "\n"]).into());
        let mark = pick(rng, &["", "\u{feff}"]).as_bytes();
        let before = [mark, &lines.concat()].concat();
        let target = rng.usize(..8);
        let old = format!("<{target}>");
        let at = before.windows(3).position(|window| window == old.as_bytes()).unwrap();
        let expected = Ok([&before[..at], b"new", &before[at + 3..]].concat());

        assert_eq!(replace(&before, &[(&old, "new")]), expected, "seed {seed}");
        let rewritten = outcome(&before, |files| files.write("f", &files.read("f")?.replace(&old, "new")));
        assert_eq!(rewritten, expected, "seed {seed}");
        let patched = outcome(&before, |files| {
            let text = files.read("f")?;
            let line = text.split('\n').nth(target).unwrap();
            files.patch(&format!("@@\n-{line}\n+{}\n", line.replace(&old, "new")), Some("f"))
        });
        assert_eq!(patched, expected, "seed {seed}");
    }
}

#[test]
fn a_generated_diff_turns_one_text_into_the_other() {
    let text = |rng: &mut Rng| {
        let lines: Vec<_> =
            (0..rng.usize(..12)).map(|_| pick(rng, &["a", "b", "", " a", "-", "+x", "@@", "é"])).collect();
        lines.join("\n") + pick(rng, &["", "\n"])
    };
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let old = text(rng);
        let new = text(rng);
        let diff = similar::TextDiff::from_lines(&old, &new);
        let diff = diff.unified_diff().context_radius(rng.usize(..4)).header("a/f", "b/f").to_string();
        if old != new {
            assert_eq!(patch(&old, &diff).map(String::from_utf8), Ok(Ok(new)), "seed {seed}: {old:?}\n{diff}");
        }
    }
}

#[test]
fn a_garbled_diff_never_panics_nor_half_applies() {
    let pieces = "@@|@@ -1,0 +1 @@|@@ -99999999999999999999|@@ é|--- a/f|+++ b/f|--- /dev/null|+++ \"\\3|-a|+é| a|é||\
                  \\ No newline|diff --git é|diff --git |new mode 100755|*** Add File: |```|-";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut applied = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let lines: Vec<_> = (0..rng.usize(..7)).map(|_| pick(rng, &pieces)).collect();
        applied += usize::from(patch("a\né\n", &format!("@@\n{}", lines.join("\n"))).is_ok());
    }
    assert!((1..2000).contains(&applied));
}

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
        let lines = raw_lines(rng).concat();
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
