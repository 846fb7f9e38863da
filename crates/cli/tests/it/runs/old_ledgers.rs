//! What earlier versions stored must open whole. Each format of the ledger has a fixture, which is never changed.

use std::path::Path;

use serde_json::json;
use testkit::Project;

use crate::support::driver::Driver;
use crate::support::roadmaps::{project, standings};

#[test]
fn a_ledger_of_every_format_opens_whole() {
    let fixtures: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledgers").read_dir().unwrap().collect();
    let mut current = 0;
    for fixture in &fixtures {
        let project = project();
        let ledger = install(&project, &fixture.as_ref().unwrap().path());
        let query = "SELECT json_group_array(json(record)) FROM (SELECT record FROM events ORDER BY seq)";
        let stored: String = ledger.query_row(query, [], |row| row.get(0)).unwrap();
        let stored: Vec<serde_json::Value> = serde_json::from_str(&stored).unwrap();

        let ran = project.devagent(&["status", "--watch", "--json"]).exits(3);
        assert_eq!(standings(&ran), "done waiting");
        assert_eq!(ran.result()["open_issues"], json!(["step a: ants.txt:1: It is short"]));
        assert_eq!(ran.lines().len(), stored.len() + 1);
        for (old, new) in stored.iter().zip(ran.lines()) {
            assert!(is_within(old, &new), "{old}\nwas read as\n{new}");
        }
        let shown = project.devagent(&["show"]).says("+BROKEN").says("replan: Whisper");
        assert!(!shown.stdout.contains("was left out"), "{shown}");
        current = ledger.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap();
    }
    assert!(current > 0 && fixtures.len() == current as usize, "add a fixture of format {current}");
}

#[test]
fn an_event_that_does_not_fit_is_reported_and_leaves_the_run_readable() {
    let project = project();
    let ledger = install(&project, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledgers/2.sql"));
    let misfit = "INSERT INTO events SELECT run, seq + 1,
        json_object('type', 'post_mortem', 'step', 9, 'text', '', 'v', 1, 'run', run, 'seq', seq + 1, 'at', 0)
        FROM events ORDER BY seq DESC LIMIT 1";
    assert_eq!(ledger.execute(misfit, []).unwrap(), 1);
    assert_eq!(standings(&project.devagent(&["status", "--watch", "--json"]).exits(3)), "done waiting");
    project.devagent(&["show"]).says("was left out, because the run has no step 9");
}

/// Makes the fixture the project's ledger.
fn install(project: &Project, fixture: &Path) -> rusqlite::Connection {
    let folder = project.home().join(".local/share/devagent");
    std::fs::create_dir_all(&folder).unwrap();
    let ledger = rusqlite::Connection::open(folder.join("ledger.sqlite")).unwrap();
    ledger.execute_batch(&std::fs::read_to_string(fixture).unwrap()).unwrap();
    ledger.execute("UPDATE runs SET repository = ?1", [project.path().to_str().unwrap().as_bytes()]).unwrap();
    ledger
}

/// Fields are only ever added.
fn is_within(old: &serde_json::Value, new: &serde_json::Value) -> bool {
    match (old.as_object(), old.as_array().zip(new.as_array())) {
        (Some(fields), _) => fields.iter().all(|(key, value)| new.get(key).is_some_and(|new| is_within(value, new))),
        (_, Some((old, new))) => old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new)),
        _ => old == new,
    }
}
