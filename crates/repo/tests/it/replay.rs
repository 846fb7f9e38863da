//! Commits copied onto another base, and pushed.

use protocol::Oid;
use repo::{Pushed, Replayed};
use testkit::Project;

use crate::{discover, strings};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n";

fn at(project: &Project, rev: &str) -> Oid {
    Oid::new(project.git(&["rev-parse", rev]))
}

/// Replays `main..work` on `real`.
fn replay(project: &Project) -> Replayed {
    let [from, tip, onto] = ["main", "work", "real"].map(|rev| at(project, rev));
    discover(project).replay(&from, &tip, &onto, |message, _| message.to_owned()).unwrap()
}

#[test]
fn an_octopus_keeps_its_shape_and_leaves_the_snapshot_behind() {
    let project = Project::new(&[("shared", LINES)]);
    project.sh("git checkout -qb real; sed -i s/7/seven/ shared; git commit -qam Moved
        git checkout -q main; echo private > draft; sed -i s/4/mine/ shared; git add .; git commit -qm Snapshot
        for name in a b c; do git checkout -qb $name main; echo $name > $name; git add .; git commit -qm $name; done
        git checkout -qb work main; git merge -q --no-ff -m Fold a b c
        sed -i s/1/one/ shared; chmod +x shared; git commit -qam Last");
    let Replayed::Clean(head) = replay(&project) else { panic!("it merges") };
    assert_eq!(project.git(&["ls-tree", "--name-only", head.as_str()]), "a\nb\nc\nshared");
    assert_eq!(project.git(&["show", &format!("{head}:shared")]), "one\n2\n3\n4\n5\n6\nseven");
    assert!(project.git(&["ls-tree", head.as_str(), "shared"]).starts_with("100755"));
    let shape = |range: &str| {
        project.sh(&format!("git log --format='%s %an %at %p' {range} | awk '{{print $1, $2, $3, NF}}' | sort"))
    };
    assert_eq!(shape(&format!("real..{head}")), shape("main..work"));
    assert_eq!(project.git(&["log", "--format=%s", "-S", "private", head.as_str()]), "");
    assert_eq!(replay(&project), Replayed::Clean(head));
    project.git(&["branch", "-f", "real", "main"]);
    assert_eq!(replay(&project), Replayed::Clean(at(&project, "work")));
}

#[test]
fn what_does_not_merge_is_named() {
    for (snapshot, work, real, path) in [
        ("sed -i s/4/mine/ shared", "sed -i s/mine/ours/ shared", ":", "shared"),
        ("echo private > draft", "git mv draft public", ":", "draft"),
        (":", "echo a > place", "mkdir place; echo b > place/file", "place/file"),
        (":", "echo a > new", "echo b > new", "new"),
    ] {
        let project = Project::new(&[("shared", LINES)]);
        for (start, script) in [("-b real", real), ("main", snapshot), ("-b work", work)] {
            project.sh(&format!("git checkout -q {start}; {script}"));
            project.commit("Change");
        }
        assert_eq!(replay(&project), Replayed::Conflict(strings(&[path])));
    }
}

#[test]
fn a_push_or_a_fetch_that_stalls_is_ended() {
    let project = Project::new(&[("a", "a\n")]);
    // This stands in for an ssh whose server never answers. It ends when git does.
    project.git(&["config", "core.sshCommand", "cat 3>&1 >/dev/null #"]);
    project.git(&["config", "ssh.variant", "simple"]);
    let repo = discover(&project);
    let peer = repo.peer("stalled.invalid:repo", None).unless_stalled(std::time::Duration::from_millis(100));
    let pushed = peer.push(&at(&project, "HEAD"), "refs/heads/work", None).unwrap_err();
    let fetched = peer.fetch("refs/heads/work", "refs/devagent/seen").unwrap_err();
    for error in [pushed, fetched] {
        assert!(error.to_string().contains("no progress") && error.remedy().is_some(), "{error}");
    }
}

#[test]
fn a_declined_push_gives_the_servers_words_without_gits_progress() {
    let project = Project::new(&[("a", "a\n")]);
    project.sh("git init -q --bare ../scratch/peer; cd ../scratch/peer; mkdir -p hooks
        printf '#!/bin/sh\\necho Not today; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive");
    let repo = discover(&project);
    let pushed = repo.peer("../scratch/peer", None).push(&at(&project, "HEAD"), "refs/heads/work", None).unwrap();
    assert_eq!(pushed, Pushed::Declined("Not today [remote rejected] (pre-receive hook declined)".into()));
}

#[test]
fn a_push_moves_a_ref_only_from_where_it_is_expected() {
    let project = Project::new(&[("a", "a\n")]);
    project.sh("git init -q --bare ../scratch/peer; git remote add origin ../scratch/peer");
    let first = at(&project, "HEAD");
    let second = Oid::new(project.commit("Second"));
    let before = project.fingerprint();
    let repo = discover(&project);
    let peer = repo.peer("../scratch/peer", None);
    let name = "refs/heads/work";
    assert_eq!(peer.fetch(name, "refs/devagent/seen").unwrap(), None);
    assert_eq!(peer.push(&second, name, None).unwrap(), Pushed::Done);
    assert_eq!(peer.push(&first, name, None).unwrap(), Pushed::Moved);
    assert_eq!(peer.fetch(name, "refs/devagent/seen").unwrap().as_ref(), Some(&second));
    assert_eq!(peer.push(&first, name, Some(&second)).unwrap(), Pushed::Done);

    repo.annotate(&[&repo.tree_of(&first).unwrap()], b"private\n").unwrap();
    for commit in [&first, &second, &second] {
        assert_eq!(peer.push_notes(&[(commit.clone(), b"public\n".to_vec())]).unwrap(), Pushed::Done);
    }
    assert_eq!(project.sh("git -C ../scratch/peer grep -h . refs/notes/devagent"), "public\npublic");
    assert_eq!(project.git(&["for-each-ref", "--format=%(refname)", "refs/notes"]), "refs/notes/devagent");
    assert_eq!(project.fingerprint(), before);
}
