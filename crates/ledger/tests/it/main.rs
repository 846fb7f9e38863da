//! The ledger on real files.

use ledger::{Ledger, LedgerError, Queue};
use protocol::{Base, Event, Goal, Intent, ModelChoice, Oid, Options, RunId, RunSpec};

fn spec(repository: &str) -> RunSpec {
    RunSpec {
        lineage: None,
        goal: Goal { intent: Intent::Fix, text: "'); DROP TABLE events; --".into() },
        repository: repository.into(),
        base: Base { snapshot: Oid::new("abc"), head: None, branch: None },
        model: ModelChoice { name: "compat/a".into(), base_url: None, price: None },
        stronger_model: None,
        images: None,
        options: Options::default(),
        models: [].into(),
        plan: None,
        backtrace: None,
        request: None,
        conversation: None,
    }
}

#[test]
fn events_and_blobs_come_back_after_reopening() {
    let home = tempfile::tempdir().unwrap();
    let first = RunId::new("z");
    let second = RunId::new("a");
    let ledger = Ledger::open(home.path()).unwrap();
    let started = ledger.start(&first, spec("/one")).unwrap();
    ledger.start(&second, spec("/one")).unwrap();
    ledger.start(&RunId::new("other"), spec("/two")).unwrap();
    let blob = ledger.put(b"\xFF\0").unwrap();
    let prompted = ledger.append(&first, Event::Prompted { messages: blob.clone() }).unwrap();
    drop(ledger);

    let ledger = Ledger::open(home.path()).unwrap();
    assert_eq!((started.seq, prompted.seq), (1, 2));
    assert_eq!(ledger.events_after(&first, 0).unwrap(), [started, prompted]);
    assert_eq!(ledger.runs("/one".as_ref()).unwrap(), [second, first]);
    assert_eq!(ledger.blob(&blob).unwrap(), b"\xFF\0");
}

#[test]
fn writers_that_start_together_lose_nothing() {
    let home = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let home = home.path();
            scope.spawn(move || {
                let ledger = Ledger::open(home).unwrap();
                let run = RunId::new(format!("r{writer}"));
                ledger.start(&run, spec("/one")).unwrap();
                for _ in 0..20 {
                    ledger.append(&run, Event::Noted { text: "note".into() }).unwrap();
                }
            });
        }
    });
    let ledger = Ledger::open(home.path()).unwrap();
    let runs = ledger.runs("/one".as_ref()).unwrap();
    assert_eq!(runs.iter().map(|run| ledger.events_after(run, 0).unwrap().len()).collect::<Vec<_>>(), [21; 4]);
}

#[test]
fn a_run_has_one_driver() {
    let home = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(home.path()).unwrap();
    let run = RunId::new("r");
    let lock = ledger.lock(&run).unwrap();
    assert!(ledger.is_driven(&run));
    let refusal = ledger.lock(&run).unwrap_err().to_string();
    assert_eq!(refusal, format!("run r is being driven by process {}", std::process::id()));
    drop(lock);
    assert!(!ledger.is_driven(&run));
    ledger.lock(&run).unwrap();
}

#[test]
fn a_newer_ledger_is_refused_untouched() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("ledger.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&path).unwrap();
    assert!(matches!(Ledger::open(home.path()), Err(LedgerError::TooNew { found: 99, .. })));
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_queued_command_and_its_events_go_together_or_not_at_all() {
    let home = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(home.path()).unwrap();
    let run = RunId::new("r");
    ledger.start(&run, spec("/one")).unwrap();
    let command = Queue::Inbox.push(&ledger, &run, "steer").unwrap();
    let obey = |outcome: Result<(), LedgerError>| {
        ledger.atomically(|ledger| {
            Queue::remove(ledger, command)?;
            ledger.append(&run, Event::Steered { text: "left".into() })?;
            outcome
        })
    };
    let state = || (Queue::Inbox.items(&ledger, &run).unwrap().len(), ledger.last_seq(&run).unwrap());
    obey(Err(std::io::Error::other("full").into())).unwrap_err();
    assert_eq!(state(), (1, 1));
    obey(Ok(())).unwrap();
    assert_eq!(state(), (0, 2));
}

#[test]
fn a_state_is_only_given_to_the_fold_that_made_it() {
    let home = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(home.path()).unwrap();
    let run = RunId::new("r");
    ledger.keep_state(&run, 7, 500, b"state").unwrap();
    assert_eq!(ledger.state(&run, 7).unwrap(), Some((500, b"state".to_vec())));
    assert_eq!(ledger.state(&run, 8).unwrap(), None);
}

#[test]
fn pruning_takes_only_transcripts_that_nothing_else_names() {
    let home = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(home.path()).unwrap();
    let [old, node, other] = ["old", "old.node", "older"].map(RunId::new);
    let [own, of_node, shared, of_planner] =
        ["own", "of a node", "shared", "of a planner"].map(|text| ledger.put(text.as_bytes()).unwrap());
    for run in [&old, &node, &other] {
        ledger.start(run, spec("/one")).unwrap();
    }
    for (run, blob) in [(&old, &own), (&old, &own), (&old, &shared), (&node, &of_node), (&other, &shared)] {
        ledger.append(run, Event::Prompted { messages: blob.clone() }).unwrap();
    }
    ledger.append_by(&old, Some("planner"), Event::Prompted { messages: of_planner.clone() }).unwrap();

    let driver = ledger.lock(&other).unwrap();
    drop(ledger.lock(&old).unwrap());
    assert_eq!(ledger.prune_locks().unwrap(), 1);
    assert!(ledger.is_driven(&other));
    assert_eq!(ledger.prune_transcripts(std::slice::from_ref(&old)).unwrap(), 0);
    drop(driver);

    assert_eq!(ledger.prune_transcripts(std::slice::from_ref(&old)).unwrap(), 12);
    let remain = [own, of_node, shared, of_planner].map(|blob| ledger.blob(&blob).is_ok());
    assert_eq!(remain, [false, false, true, true]);
    assert_eq!(ledger.last_seq(&old).unwrap(), 5);
}
