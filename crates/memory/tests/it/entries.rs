//! Adding, listing and forgetting.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use memory::{Entry, Kind, MAX_FILES, MAX_TEXT_BYTES, MemoryError, Scope};
use protocol::{Oid, RunId, Verdict};

use crate::harness::{Home, Topics, fix, found, here, in_every_store};

in_every_store!(
    nothing_is_created_before_the_first_entry,
    an_entry_is_stored_whole_and_once,
    a_list_is_of_one_repository_and_the_user_newest_first,
    an_id_or_a_unique_prefix_is_forgotten,
    a_forgotten_entry_leaves_no_trace,
    bad_entries_are_refused,
    entries_and_the_organisation_follow_a_move,
    several_writers_lose_and_repeat_nothing,
);

fn with_id(id: &str, text: &str) -> Entry {
    Entry { id: id.into(), ..fix(text) }
}

async fn nothing_is_created_before_the_first_entry(home: Home) {
    let embedder = Topics::new().shared();
    let memory = home.with(&embedder);
    assert!(memory.list(here(), 10).await.unwrap().is_empty() && found(&memory, "deadlock").await.is_empty());
    assert!(matches!(memory.forget("a").await, Err(MemoryError::NotFound(_))));
    assert_eq!(fs_err::read_dir(home.folder.path()).unwrap().count(), 0);

    memory.add(&fix("a deadlock")).await.unwrap();
    assert_eq!(embedder.calls(), 0);
    assert_eq!(fs_err::metadata(home.folder.path().join("memory")).unwrap().permissions().mode() & 0o777, 0o700);
}

async fn an_entry_is_stored_whole_and_once(home: Home) {
    let entry = Entry {
        role: Some("builder".into()),
        verdict: Some(Verdict::Proven),
        commit: Some(Oid::new("c0ffee")),
        run: Some(RunId::new("r-1")),
        files: vec![("src/it's é.rs".into(), "b10b".into())],
        ..fix("naïve \"語\"\0\r\n'; DROP TABLE entries; --")
    };
    assert_eq!(home.by_keyword().add_all(&[entry.clone(), entry.clone()]).await.unwrap(), 1);
    assert!(!home.by_keyword().add(&with_id(&entry.id, "from the job's second run")).await.unwrap());
    assert_eq!(fix(&entry.text).id, entry.id);
    assert_eq!(home.by_keyword().list(here(), 10).await.unwrap(), [entry]);
}

async fn a_list_is_of_one_repository_and_the_user_newest_first(home: Home) {
    let memory = home.by_keyword();
    let entries = [
        Entry { at: 3, ..fix("third") },
        Entry { at: 1, ..fix("first") },
        Entry { at: 2, ..Entry::new(Scope::User, Kind::Preference, "second") },
        Entry { at: 3, kind: Kind::Note, ..fix("fourth") },
        Entry::new(Scope::Repository("/code/other".into()), Kind::Fix, "elsewhere"),
    ];
    memory.add_all(&entries).await.unwrap();
    for (limit, texts) in [(usize::MAX, &["fourth", "third", "second", "first"][..]), (1, &["fourth"]), (0, &[])] {
        let listed = memory.list(&here().join(""), limit).await.unwrap();
        assert_eq!(listed.iter().map(|entry| &entry.text).collect::<Vec<_>>(), texts);
    }
}

async fn an_id_or_a_unique_prefix_is_forgotten(home: Home) {
    let memory = home.by_keyword();
    memory.add_all(&[with_id("ab", "short"), with_id("abc1", "one"), with_id("abc2", "two")]).await.unwrap();
    assert!(matches!(memory.forget("abc").await, Err(MemoryError::Ambiguous(_))));
    for unknown in ["", "b", "a_", "a%", "AB", "' OR ''='"] {
        assert!(matches!(memory.forget(unknown).await, Err(MemoryError::NotFound(_))), "{unknown}");
    }
    for (id, text) in [("ab", "short"), ("abc2", "two"), ("a", "one")] {
        assert_eq!(memory.forget(id).await.unwrap().text, text);
    }
    assert!(memory.list(here(), 10).await.unwrap().is_empty());
}

async fn a_forgotten_entry_leaves_no_trace(home: Home) {
    let is_on_disk = || home.files().iter().any(|(_, bytes)| bytes.windows(6).any(|window| window == b"zq7xk9"));
    let memory = home.with(&Topics::new().shared());
    memory.add_all(&[fix("something else"), with_id("x", "deadlock zq7xk9")]).await.unwrap();
    assert_eq!(found(&memory, "hangs").await.len(), 1);
    assert!(is_on_disk());

    memory.forget("x").await.unwrap();
    memory.add(&with_id("x", "wrong price")).await.unwrap();
    assert!(found(&memory, "hangs").await.is_empty() && found(&memory, "zq7xk9").await.is_empty());
    assert_eq!(found(&memory, "money").await, ["wrong price"]);
    drop(memory);
    assert!(!is_on_disk());
}

async fn bad_entries_are_refused(home: Home) {
    let memory = home.by_keyword();
    for (entry, complaint) in [
        (fix(" \n"), "needs some text"),
        (fix(&"x".repeat(MAX_TEXT_BYTES + 1)), "at most 8192 bytes"),
        (with_id("", "text"), "id must be"),
        (with_id("it's", "text"), "id must be"),
        (Entry { files: vec![("a".into(), "b".into()); MAX_FILES + 1], ..fix("text") }, "at most 256 files"),
        (Entry { role: Some("x".repeat(1 << 20)), ..fix("text") }, "paths and tags"),
    ] {
        let error = memory.add_all(&[fix("good"), entry]).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    assert!(memory.list(here(), 10).await.unwrap().is_empty());
    assert!(memory.add(&fix(&"x".repeat(MAX_TEXT_BYTES))).await.unwrap());
}

/// Each thread has a connection and file locks of its own, as a process would.
async fn several_writers_lose_and_repeat_nothing(home: Home) {
    let write = async |writer: usize| {
        let memory = home.with(&Topics::new().shared());
        let mut new = 0;
        for step in 0..5 {
            new += usize::from(memory.add(&fix(&format!("shared{step}"))).await.unwrap());
            let own = format!("own{writer}x{step}");
            memory.add(&fix(&own)).await.unwrap();
            assert_eq!(found(&memory, &own).await, [own]);
        }
        new
    };
    let run = |writer| tokio::runtime::Runtime::new().unwrap().block_on(write(writer));
    let new = std::thread::scope(|scope| {
        [0, 1, 2, 3].map(|writer| scope.spawn(move || run(writer))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(new.iter().sum::<usize>(), 5);
    assert_eq!(home.by_keyword().list(here(), 100).await.unwrap().len(), 25);
}

async fn entries_and_the_organisation_follow_a_move(home: Home) {
    let memory = home.by_keyword();
    let folder = home.folder.path();
    let [old, new, newest] = ["/code/a", "/code/b", "/code/c"].map(Path::new);
    let note = |repository: &Path| Entry::new(memory::scope_of(folder, repository), Kind::Note, "Prices are cents");
    assert!(memory.add(&note(old)).await.unwrap());
    memory::Organisations::assign(folder, old, Some("Acme")).unwrap();
    memory::follow_move(folder, old, new).unwrap();
    memory::follow_move(folder, new, newest).unwrap();

    assert_eq!(memory.list(newest, 10).await.unwrap().len(), 1);
    assert_eq!(memory.organisation_of(newest).unwrap(), Some(Scope::Organisation("Acme".into())));
    assert!(!memory.add(&note(newest)).await.unwrap());
    for left in [old, new] {
        assert!(memory.list(left, 10).await.unwrap().is_empty());
        assert_eq!(memory.organisation_of(left).unwrap(), None);
        assert!(memory.add(&note(left)).await.unwrap());
    }
}
