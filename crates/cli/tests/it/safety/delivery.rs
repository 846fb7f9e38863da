//! `apply`, `undo` and `clean`.

use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{BUGGY, mend, mended, red};
use crate::support::terminal::Terminal;

fn fixed() -> Project {
    let project = red();
    project.play([mend(), Turn::write("NOTES.md", "add adds\n")], &["fix", "tests"]).ends(0, "proven");
    project
}

/// A project whose check needs no test runner.
fn plain() -> Project {
    Project::new(&[("state", "bad\n"), ("notes", "1\n2\n3\n4\n5\n")])
}

/// The name of a finished run that mends [`plain`], and also runs the script.
fn mend_plain(project: &Project, script: &str) -> String {
    let turn = Turn::shell(&format!("echo ok > state; {script}"));
    let ran = project.play([turn], &["fix", "tests", "--check", "grep -q ok state"]).exits(0);
    ran.result()["run"].as_str().unwrap().to_owned()
}

fn drop_commits(project: &Project) {
    project.devagent(&["clean", "--all", "--yes"]).exits(0).says("1 branch");
    project.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
}

#[test]
fn apply_keeps_the_users_edits_and_undo_keeps_later_ones() {
    let project = fixed();
    project.write("calc.py", format!("{BUGGY}# mine\n"));
    project.devagent(&["apply"]).exits(0);
    assert_eq!(project.read("calc.py"), mended() + "# mine\n");
    assert_eq!(project.git(&["diff", "--cached"]), "");
    project.write("calc.py", format!("# later\n{}", project.read("calc.py")));
    project.devagent(&["undo"]).exits(0);
    assert_eq!(project.read("calc.py"), format!("# later\n{BUGGY}# mine\n"));
    assert!(!project.path().join("NOTES.md").exists());
    project.devagent(&["undo"]).exits(1).says("nothing to undo");
}

#[test]
fn a_conflict_changes_nothing_until_markers_are_asked_for() {
    let project = fixed();
    project.write("calc.py", BUGGY.replace("a - b", "sum((a, b))"));
    let before = project.fingerprint();
    project.devagent(&["apply"]).exits(1).says("calc.py").says("--markers");
    assert_eq!(project.fingerprint(), before);
    project.devagent(&["apply", "--markers"]).exits(3);
    assert!(["<<<<<<<", "sum((a, b))", "a + b"].iter().all(|part| project.read("calc.py").contains(part)));
    project.devagent(&["status"]).says("applied in part, and conflicts were left for you in calc.py");
    assert_eq!(project.devagent(&["status", "--json"]).result()["applied"], false);

    let marked = project.fingerprint();
    project.devagent(&["apply", "--markers"]).exits(1).says("nothing was changed");
    assert_eq!(project.fingerprint(), marked);
    project.devagent(&["undo"]).exits(0);
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn uncommitted_work_is_the_base_and_stays_the_users() {
    let project = red();
    project.write("util.py", "ZERO = 0\n");
    project.write("calc.py", format!("import util\n{BUGGY}").replace('\n', "\r\n"));
    project.git(&["checkout", "-q", "--detach"]);
    project.play([mend()], &["fix", "tests", "--apply"]).ends(0, "proven");
    assert_eq!(project.read("calc.py"), format!("import util\n{}", mended()).replace('\n', "\r\n"));
    assert_eq!(project.git(&["status", "--short"]), "M calc.py\n?? util.py");
}

#[test]
fn undo_leaves_the_users_own_fix_with_or_without_a_receipt() {
    let project = plain();
    mend_plain(&project, "echo x > extra");
    project.write("state", "ok\n");
    project.commit("The same fix");
    let before = project.fingerprint();
    project.devagent(&["apply"]).exits(0);
    project.devagent(&["undo"]).exits(0);
    assert_eq!(project.fingerprint(), before);

    // Earlier versions left only the event.
    for is_cleaned in [false, true] {
        project.devagent(&["apply"]).exits(0).says("extra");
        project.remove(".git/devagent");
        if is_cleaned {
            drop_commits(&project);
        }
        project.devagent(&["undo"]).exits(0);
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn a_file_that_exists_nowhere_else_is_announced_and_outlasts_the_branch() {
    let project = plain();
    project.write("draft", "the only copy\n");
    let before = project.fingerprint();
    let run = mend_plain(&project, "rm draft; echo new > made");
    let copies = format!(".git/devagent/kept/{run}/1");
    project.devagent(&["apply", "--json"]).exits(0).says("deleted draft").says(&format!("{copies}/draft"));
    assert_eq!(project.read(&format!("{copies}/draft")), "the only copy\n");

    drop_commits(&project);
    let undone = project.devagent(&["undo"]).exits(0).says("deleted made");
    assert!(!undone.stdout.contains("brings it back"), "{undone}");
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.read(&format!("{copies}/made")), "new\n");
    project.devagent(&["status"]).says("can no longer be applied");
    project.devagent(&["apply"]).exits(1).says("git has dropped its commits");
}

#[test]
fn advice_names_its_run_and_two_applies_at_once_both_land() {
    let project = plain();
    let runs = ["sed -i s/1/one/ notes", "sed -i s/5/five/ notes"].map(|script| mend_plain(&project, script));
    let first = &runs[0];
    project.devagent(&["status", "--run", first]).says(&format!("`devagent apply --run {first}`"));
    let children = runs.each_ref().map(|run| project.command(&["apply", "--run", run]).spawn().unwrap());
    for (child, run) in children.into_iter().zip(&runs) {
        Ran::after(child).exits(0).says(&format!("`devagent undo --run {run}`"));
    }
    assert_eq!(project.read("notes"), "one\n2\n3\n4\nfive\n");
}

#[test]
fn apply_says_what_has_become_of_the_checkout_and_status_of_the_change() {
    let project = plain();
    project.git(&["branch", "release"]);
    mend_plain(&project, "true");
    assert_eq!(project.devagent(&["apply"]).exits(0).stderr, "");
    project.sh("git checkout -q .");
    project.devagent(&["status"]).says("your files no longer have it");

    project.sh("git checkout -q release; echo a > notes; git commit -qam a");
    let applied = project.devagent(&["apply"]).exits(0);
    applied.says("started on the branch main, and you are on release").says("changed since the verdict, in notes");
    project.devagent(&["undo"]).exits(0);

    project.sh("git checkout -q main; echo b > notes; git commit -qam b; ! git rebase release");
    project.devagent(&["apply"]).exits(0).says("a git rebase is under way");
}

#[test]
fn clean_all_keeps_an_undelivered_run_until_the_user_confirms() {
    let project = plain();
    let [applied, waiting] = ["true", "echo x > extra"].map(|script| mend_plain(&project, script));
    project.devagent(&["apply", "--run", &applied]).exits(0);
    let cleaned = project.devagent(&["clean", "--all", "--json"]).exits(0).result();
    assert_eq!(cleaned["kept"], serde_json::json!([waiting]));
    assert!(cleaned["transcript_bytes"].as_u64().unwrap() > 0, "{cleaned}");
    assert_eq!(project.sh("ls ~/.local/share/devagent/locks"), "");
    project.devagent(&["show", "--run", &applied]).exits(0).says("+ok");
    let branches = || project.git(&["branch", "--list", "devagent/*", "--format=%(refname:short)"]);
    assert_eq!(branches(), format!("devagent/{waiting}"));

    let terminal = Terminal::open(&project, &project.command(&["clean", "--all"]));
    terminal.shows("Delete them too?");
    terminal.say("y");
    terminal.shows("exit 0");
    assert_eq!(branches(), "");
}

#[test]
fn clean_prunes_the_transcripts_of_old_runs_which_can_still_go_on() {
    let project = plain();
    mend_plain(&project, "true");
    let pruned = || project.devagent(&["clean", "--json"]).exits(0).result()["transcript_bytes"].as_u64().unwrap();
    assert_eq!(pruned(), 0);
    let ledger = rusqlite::Connection::open(project.home().join(".local/share/devagent/ledger.sqlite")).unwrap();
    ledger.execute("UPDATE events SET record = json_set(record, '$.at', 1000)", []).unwrap();
    assert!(pruned() > 0);
    project.play([Turn::write("README.md", "Notes\n")], &["steer", "document", "it", "--accept", "passed"]).exits(0);
    project.devagent(&["apply"]).exits(0).says("README.md, state");
}

#[test]
fn runs_follow_a_moved_checkout_and_not_a_copy() {
    for has_marks in [true, false] {
        let project = plain();
        let run = mend_plain(&project, "true");
        if !has_marks {
            project.remove(".git/devagent");
        }
        project.sh("cp -a . ../scratch/copy");
        let home = project.path().to_str().unwrap();
        project.devagent(&["show", "-C", "../scratch/copy", "--run", &run]).exits(2).says(home);

        // Another repository takes the old place.
        project.sh(r#"here=$PWD; cd ..; mv "$here" scratch/moved; git init -q "$here""#);
        project.devagent(&["apply", "-C", "../scratch/moved"]).exits(0).says(&run);
        assert_eq!(project.read("../scratch/moved/state"), "ok\n");
        project.devagent(&["status"]).says("no runs yet");

        project.sh("mv ../scratch/moved ../scratch/again");
        project.devagent(&["undo", "-C", "../scratch/again"]).exits(0).says(&run);
    }
}

fn is_applied(project: &Project) -> bool {
    project.devagent(&["status", "--json"]).result()["applied"] == true
}

#[test]
fn status_and_clean_go_by_what_the_files_hold() {
    let project = plain();
    let run = mend_plain(&project, "sed -i 's/1/one/; s/5/five/' notes; echo x > extra");
    let losses = [
        ("git reset -q --hard", "missing from notes, state"),
        ("sed -i s/five/5/ notes", "missing from notes,"),
        ("git checkout -q .; rm -r extra .git/devagent/applied", "no longer have it"),
        ("echo other > state", "edited in state"),
    ];
    for (loss, sentence) in losses {
        project.devagent(&["apply"]).exits(0);
        project.sh(loss);
        project.devagent(&["status"]).says(sentence);
        assert!(!is_applied(&project), "{loss}");
        assert_eq!(project.devagent(&["clean", "--all", "--json"]).result()["kept"], serde_json::json!([run]));
    }
    project.sh("echo ok > state; sed -i s/2/two/ notes");
    assert!(is_applied(&project), "an edit next to the change leaves it whole");
}

#[test]
fn undo_remembers_what_was_stashed() {
    let project = plain();
    mend_plain(&project, "echo x > extra");
    let before = project.fingerprint();
    for (stash, sentence) in [("git stash -qu", "is in your files"), ("git stash -q", "is back in state")] {
        project.devagent(&["apply"]).exits(0);
        project.sh(stash);
        project.devagent(&["undo"]).exits(0);
        project.sh("git stash pop -q");
        project.devagent(&["status"]).says(sentence);
        project.devagent(&["undo"]).exits(0);
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
fn markers_are_undone_without_a_receipt_and_are_over_once_resolved() {
    let project = plain();
    mend_plain(&project, "sed -i 's/1/one/; s/5/five/' notes");
    project.sh("sed -i s/1/mine/ notes");
    let before = project.fingerprint();
    project.devagent(&["apply", "--markers"]).exits(3);
    project.remove(".git/devagent/applied");
    project.devagent(&["undo"]).exits(0);
    assert_eq!(project.fingerprint(), before);

    project.devagent(&["apply", "--markers"]).exits(3);
    project.write("notes", "both\n2\n3\n4\nfive\n");
    project.devagent(&["status"]).says("has since been edited in notes");
    assert_eq!(project.devagent(&["status", "--json"]).result()["conflicts"], serde_json::json!([]));
}

#[test]
fn neither_a_clone_in_its_place_nor_a_backup_keeps_a_moved_checkouts_runs() {
    let project = plain();
    let run = mend_plain(&project, "true");
    let grants = project.home().join(".local/share/devagent/grants.json");
    std::fs::write(&grants, serde_json::json!({project.path().to_str().unwrap(): []}).to_string()).unwrap();
    project.sh("cp -a . ../scratch/backup");
    project.sh(r#"here=$PWD; cd ..; mv "$here" scratch/moved; git clone -q scratch/moved "$here""#);
    project.devagent(&["status", "-C", "../scratch/backup"]).exits(0);
    project.devagent(&["status", "-C", "../scratch/moved"]).exits(0).says(&run);
    project.devagent(&["status", "-C", "../scratch/backup"]).says("no runs yet");
    assert!(std::fs::read_to_string(grants).unwrap().contains("scratch/moved"));

    project.sh("cd ../scratch; mv moved again; git clone -q again moved");
    project.devagent(&["apply", "-C", "../scratch/moved"]).exits(2).says("no runs");
    project.write("../scratch/again/notes", "mine\n");
    project
        .devagent(&["apply", "-C", "../scratch/again"])
        .exits(0)
        .says(&format!("`devagent -C ../scratch/again undo --run {run}`"))
        .says("`devagent -C ../scratch/again verify --check 'grep -q ok state'`");
}

#[test]
fn a_change_outside_a_sparse_checkout_names_the_remedy() {
    let project = Project::new(&[("state", "bad\n"), ("in/a", "a\n"), ("out/b", "b\n"), ("out/c", "c\n")]);
    project.git(&["sparse-checkout", "set", "--cone", "in"]);
    mend_plain(&project, "echo more >> out/b; rm out/c");
    project.devagent(&["apply"]).exits(1).says("out/b, out/c, which your sparse checkout").says("sparse-checkout add");
    project.git(&["sparse-checkout", "add", "out"]);
    project.devagent(&["apply"]).exits(0);
    assert_eq!(project.sh("cat out/*"), "b\nmore");
}

#[test]
fn a_branch_called_devagent_is_no_obstacle() {
    let project = plain();
    project.git(&["checkout", "-q", "-b", "devagent"]);
    let run = mend_plain(&project, "true");
    assert_eq!(project.devagent(&["status", "--json"]).branch(), run);
    assert_eq!(project.git(&["show", &format!("{run}:state")]), "ok");
    project.devagent(&["apply", "--run", &run]).exits(0);
    project.devagent(&["clean", "--all"]).exits(0);
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "devagent\nmain");
}

#[test]
fn memory_follows_a_moved_checkout_and_not_a_copy() {
    let project = plain();
    project.devagent(&["memory", "add", "Prices are cents"]).exits(0);
    project.sh(r#"here=$PWD; cd ..; cp -a "$here" scratch/copy; mv "$here" scratch/moved; git init -q "$here""#);
    let list = |folder: &str| project.devagent(&["memory", "list", "-C", folder]).exits(0);
    list("../scratch/copy").says("Nothing is remembered");
    list("../scratch/moved").says("Prices are cents");
    list(".").says("Nothing is remembered");
    project.devagent(&["memory", "add", "Prices are cents"]).says("Remembered as");

    project.devagent(&["memory", "add", "Tabs are wide", "-C", "../scratch/moved"]).exits(0);
    project.sh("mv ../scratch/moved ../scratch/again");
    list("../scratch/again").says("Prices are cents").says("Tabs are wide");
}
