//! Ingesting a source, and keeping it apart from experience.

use memory::{Ingested, Kind, Memory, Query, Scope};

use crate::harness::{Home, Topics, ask, found, here, in_every_store, texts};

in_every_store!(
    ingesting_again_replaces_only_that_source_in_that_scope,
    a_refused_passage_leaves_the_source_as_it_was,
    documentation_does_not_crowd_out_experience,
);

const GUIDE: &str = "https://example.org/guide?it's=é";
const NOTHING: [&str; 0] = [];

async fn listed(memory: &Memory) -> Vec<String> {
    let mut texts: Vec<_> = memory.list(here(), 100).await.unwrap().into_iter().map(|entry| entry.text).collect();
    texts.sort_unstable();
    texts
}

async fn ingesting_again_replaces_only_that_source_in_that_scope(home: Home) {
    let embedder = Topics::new().shared();
    let memory = home.with(&embedder);
    let scope = Scope::Repository(here().into());
    assert_eq!(memory.ingest(&scope, GUIDE, &NOTHING).await.unwrap(), Ingested::default());
    assert!(home.files().is_empty());

    let first = memory.ingest(&scope, GUIDE, &["a deadlock", "old price", "old price"]).await.unwrap();
    assert_eq!(first, Ingested { added: 2, unchanged: 0, removed: 0 });
    memory.ingest(&scope, &format!("{GUIDE}/more"), &["another page"]).await.unwrap();
    memory.ingest(&Scope::User, GUIDE, &["everywhere"]).await.unwrap();
    assert_eq!(found(&memory, "hangs").await, ["a deadlock"]);

    let second = memory.ingest(&scope, GUIDE, &["a deadlock", "new price"]).await.unwrap();
    assert_eq!(second, Ingested { added: 1, unchanged: 1, removed: 1 });
    assert_eq!(listed(&memory).await, ["a deadlock", "another page", "everywhere", "new price"]);
    assert_eq!(found(&memory, "money").await, ["new price"]);
    assert_eq!(embedder.times_given("a deadlock"), 1);

    assert_eq!(memory.ingest(&scope, GUIDE, &NOTHING).await.unwrap().removed, 2);
    assert_eq!(listed(&memory).await, ["another page", "everywhere"]);
}

async fn a_refused_passage_leaves_the_source_as_it_was(home: Home) {
    let memory = home.by_keyword();
    memory.ingest(&Scope::User, GUIDE, &["old"]).await.unwrap();
    assert!(memory.ingest(&Scope::User, GUIDE, &["new", " "]).await.is_err());
    assert_eq!(listed(&memory).await, ["old"]);
}

async fn documentation_does_not_crowd_out_experience(home: Home) {
    home.add(&["a deadlock between two transfers"]).await;
    // More than a recall ranks, and all better matches.
    let passages: Vec<_> = (0..80).map(|number| format!("deadlock {number}")).collect();
    home.by_keyword().ingest(&Scope::User, GUIDE, &passages).await.unwrap();
    for memory in home.in_both_modes() {
        let query = Query::new(here(), "deadlock");
        let experience = ask(&memory, Query { kinds: &Kind::EXPERIENCE, ..query }).await;
        assert_eq!(texts(&experience), ["a deadlock between two transfers"]);
        let hits = ask(&memory, Query { kinds: &[Kind::Documentation], ..query }).await.hits;
        assert!(!hits.is_empty() && hits.iter().all(|hit| hit.entry.kind == Kind::Documentation));
    }
}
