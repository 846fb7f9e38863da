//! A run's commits go onto the real base, and nothing else of the user's goes with them.

use protocol::Oid;
use publish::{Redactor, RemoteBranches, Replayer};

use crate::fixture::Fixture;

const TOKEN: &str = "a-dummy-token";
const MESSAGE: &str = "Fix add\n\nDevagent-Proof: 1234";

fn fixture() -> Fixture {
    Fixture::new(&[("calc.txt", "minus\n"), ("notes.txt", "notes\n")])
}

fn replayer(fixture: &Fixture, snapshot: &Oid, base_tip: &Oid, pushed: Option<&Oid>) -> Replayer {
    let remote =
        RemoteBranches { base: "main".into(), base_tip: base_tip.clone(), pushed: pushed.cloned(), is_mirrored: false };
    let redactor = Redactor::new(Some(TOKEN));
    Replayer { repo: fixture.repo.clone(), id: fixture.id.clone(), run: fixture.run(snapshot), remote, redactor }
}

fn changed_paths(fixture: &Fixture, from: &Oid, to: &Oid) -> Vec<String> {
    fixture.repo.changes(from, to).unwrap().into_iter().map(|change| change.path).collect()
}

#[test]
fn commits_on_an_unmoved_base_go_out_as_they_are() {
    let fixture = fixture();
    let source = fixture.commit(&fixture.start, "calc.txt", "plus\n", MESSAGE);
    let replayer = replayer(&fixture, &fixture.start, &fixture.start, None);
    let rebased = replayer.replay(&source, false).unwrap();
    assert_eq!(rebased.head, source);
    assert_eq!(replayer.check(&rebased), Ok(()));
}

#[test]
fn uncommitted_work_stays_behind_and_a_moved_commit_loses_its_proof() {
    let fixture = fixture();
    let snapshot = fixture.commit(&fixture.start, "notes.txt", "private\n", "Snapshot");
    let source = fixture.commit(&snapshot, "calc.txt", "plus\n", MESSAGE);
    let moved = fixture.commit(&fixture.start, "other.txt", "other\n", "Other work");
    let rebased = replayer(&fixture, &snapshot, &moved, None).replay(&source, false).unwrap();
    let commit = fixture.repo.read_commit(&rebased.head).unwrap();
    assert_eq!(changed_paths(&fixture, &moved, &rebased.head), ["calc.txt"]);
    assert_eq!(commit.parents, [moved]);
    assert_eq!(commit.message.trim(), "Fix add");
}

#[test]
fn a_conflict_names_its_cause() {
    let fixture = fixture();
    let other = fixture.commit(&fixture.start, "calc.txt", "times\n", "Other work");

    let on_snapshot = fixture.commit(&other, "calc.txt", "plus\n", MESSAGE);
    let problem = replayer(&fixture, &other, &fixture.start, None).replay(&on_snapshot, false).unwrap_err();
    insta::assert_snapshot!(problem.message, @"the run's commits conflict with main in calc.txt; they depend on your uncommitted work in calc.txt");

    let on_start = fixture.commit(&fixture.start, "calc.txt", "plus\n", MESSAGE);
    let problem = replayer(&fixture, &fixture.start, &other, None).replay(&on_start, false).unwrap_err();
    insta::assert_snapshot!(problem.message, @"the run's commits conflict with main in calc.txt; the base has moved, with changes to calc.txt");
}

#[test]
fn somebody_elses_commits_on_the_branch_are_never_lost() {
    let fixture = fixture();
    let source = fixture.commit(&fixture.start, "calc.txt", "plus\n", MESSAGE);
    let theirs = fixture.commit(&fixture.start, "notes.txt", "theirs\n", "Their work");
    let problem = replayer(&fixture, &fixture.start, &fixture.start, Some(&theirs)).replay(&source, false).unwrap_err();
    assert!(problem.message.ends_with("a push would lose them"), "{}", problem.message);

    let squashed = fixture.commit(&fixture.start, "calc.txt", "plus\n", "The same change, by hand");
    let rebased = replayer(&fixture, &fixture.start, &fixture.start, Some(&squashed)).replay(&source, false).unwrap();
    assert_eq!(rebased.head, squashed);
    assert!(rebased.is_shared);
}

#[test]
fn a_token_is_refused_even_if_a_later_commit_removes_it() {
    let fixture = fixture();
    let leak = fixture.commit(&fixture.start, "calc.txt", &format!("{TOKEN}\n"), "Try something");
    let source = fixture.commit(&leak, "calc.txt", "plus\n", MESSAGE);
    let replayer = replayer(&fixture, &fixture.start, &fixture.start, None);
    let problem = replayer.check(&replayer.replay(&source, false).unwrap()).unwrap_err();
    assert_eq!(problem.message, "nothing was pushed: a commit holds your token for the forge");
}

#[test]
fn a_change_that_the_base_has_already_is_refused() {
    let fixture = fixture();
    let source = fixture.commit(&fixture.start, "calc.txt", "plus\n", MESSAGE);
    let same = fixture.commit(&fixture.start, "calc.txt", "plus\n", "The same change, by hand");
    let replayer = replayer(&fixture, &fixture.start, &same, None);
    let problem = replayer.check(&replayer.replay(&source, false).unwrap()).unwrap_err();
    assert_eq!(problem.message, "main has the run's change already");
}
