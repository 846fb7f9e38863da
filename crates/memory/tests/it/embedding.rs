//! When the embedder is asked, and what happens when it changes or fails.

use std::path::Path;

use memory::{Kind, Query};

use crate::harness::{Home, Topics, ask, fix, found, here, in_every_store, texts};

in_every_store!(
    with_nothing_in_scope_the_embedder_is_not_called,
    each_entry_is_embedded_once_for_each_model,
    a_vector_goes_with_its_entry_or_its_model_and_its_neighbours_stay,
    a_failing_embedder_leaves_keywords_and_is_not_asked_again,
    useless_vectors_count_as_a_failure,
    a_model_that_finds_everything_alike_still_tells_texts_apart,
    a_backlog_is_embedded_over_several_recalls,
    each_step_of_a_run_embeds_only_its_query_and_its_entry,
);

const DEADLOCK: &str = "a deadlock between transfers";

async fn with_nothing_in_scope_the_embedder_is_not_called(home: Home) {
    home.add(&[DEADLOCK]).await;
    let embedder = Topics::new().shared();
    let query = Query::new(here(), "deadlock");
    for query in [Query { repository: Path::new("/other"), ..query }, Query { kinds: &[Kind::Note], ..query }] {
        let recalled = ask(&home.with(&embedder), query).await;
        assert!(recalled.hits.is_empty() && recalled.note.is_none());
    }
    assert_eq!(embedder.calls(), 0);
}

async fn each_entry_is_embedded_once_for_each_model(home: Home) {
    home.add(&[DEADLOCK]).await;
    for model in [Topics::new(), Topics { name: "other", ..Topics::new() }, Topics { dimensions: 99, ..Topics::new() }]
    {
        let embedder = model.shared();
        for _ in 0..2 {
            let recalled = ask(&home.with(&embedder), Query::new(here(), "hangs")).await;
            assert_eq!((texts(&recalled), &recalled.note), (vec![DEADLOCK], &None));
        }
        assert_eq!(embedder.times_given(DEADLOCK), 1);
    }
    assert_eq!(found(&home.with(&Topics::new().shared()), "hangs").await, [DEADLOCK]);
}

async fn a_vector_goes_with_its_entry_or_its_model_and_its_neighbours_stay(home: Home) {
    // So many that SQLite packs the last two by themselves.
    let mut entries: Vec<_> = (0..63).map(|number| fix(&format!("filler{number}"))).collect();
    entries.extend([fix(DEADLOCK), fix("wrong price")]);
    let memory = home.with(&Topics::new().shared());
    memory.add_all(&entries).await.unwrap();
    assert_eq!(found(&memory, "hangs").await, [DEADLOCK]);
    memory.forget(&fix(DEADLOCK).id).await.unwrap();
    assert!(found(&memory, "hangs").await.is_empty());
    assert_eq!(found(&memory, "money").await, ["wrong price"]);

    let other = home.with(&Topics { name: "other", ..Topics::new() }.shared());
    assert_eq!(found(&other, "money").await, ["wrong price"]);
    other.forget(&fix("wrong price").id).await.unwrap();
    assert!(found(&memory, "money").await.is_empty());
}

async fn a_failing_embedder_leaves_keywords_and_is_not_asked_again(home: Home) {
    home.add(&[DEADLOCK]).await;
    let query = Query::new(here(), "transfers");
    // The embedder fails on the query, on the texts that measure it, and on the entries.
    for fails_from in 0..3 {
        let embedder = Topics { fails_from, ..Topics::new() }.shared();
        let memory = home.with(&embedder);
        for _ in 0..2 {
            let recalled = ask(&memory, query).await;
            assert_eq!(texts(&recalled), [DEADLOCK]);
            assert!(recalled.note.unwrap().contains("keyword only: the server is down (start it)"));
        }
        assert_eq!(embedder.calls(), fails_from + 1);
    }
    assert!(ask(&home.by_keyword(), query).await.note.unwrap().contains("no embedding model"));
}

async fn useless_vectors_count_as_a_failure(home: Home) {
    home.add(&[DEADLOCK]).await;
    for (model, complaint) in [
        (Topics { offset: f32::NAN, ..Topics::new() }, "not finite"),
        (Topics { dimensions: 0, ..Topics::new() }, "wrong length"),
        (Topics { offset: 100.0, ..Topics::new() }, "the same vector"),
    ] {
        let recalled = ask(&home.with(&model.shared()), Query::new(here(), "transfers")).await;
        assert_eq!(texts(&recalled), [DEADLOCK]);
        assert!(recalled.note.as_ref().unwrap().contains(complaint), "{recalled:?}");
    }
}

async fn a_model_that_finds_everything_alike_still_tells_texts_apart(home: Home) {
    home.add(&[DEADLOCK, "wrong price"]).await;
    // Unrelated texts have a cosine of about 0.8.
    let memory = home.with(&Topics { offset: 0.125, ..Topics::new() }.shared());
    assert_eq!(found(&memory, "hangs").await, [DEADLOCK]);
    assert!(found(&memory, "banana bread").await.is_empty());
}

async fn a_backlog_is_embedded_over_several_recalls(home: Home) {
    let mut entries = vec![fix(DEADLOCK)];
    entries.extend((0..600).map(|number| fix(&format!("filler{number}"))));
    let embedder = Topics::new().shared();
    let memory = home.with(&embedder);
    memory.add_all(&entries).await.unwrap();

    let first = ask(&memory, Query::new(here(), "transfers")).await;
    assert_eq!(texts(&first), [DEADLOCK]);
    assert!(first.note.unwrap().contains("not embedded yet"));
    assert!(embedder.times_given("filler") <= 512 && embedder.times_given(DEADLOCK) == 0);
    for _ in 0..50 {
        if ask(&memory, Query::new(here(), "anything")).await.note.is_none() {
            break;
        }
    }
    assert_eq!(embedder.times_given("filler"), 600);
    assert_eq!(found(&memory, "hangs").await, [DEADLOCK]);
}

async fn each_step_of_a_run_embeds_only_its_query_and_its_entry(home: Home) {
    let embedder = Topics::new().shared();
    let memory = home.with(&embedder);
    for step in 0..40 {
        let text = format!("built part{step}");
        memory.add(&fix(&text)).await.unwrap();
        let query = format!("part{step}");
        assert_eq!(found(&memory, &query).await, [text.as_str()]);
        let calls = std::mem::take(&mut *embedder.calls.lock().unwrap());
        assert!(step == 0 || calls == [[query], [text]], "{calls:?}");
    }
}
