//! Tests of what is recalled, and in what order.

use std::cell::RefCell;

use memory::{Entry, Kind, MAX_HITS, MAX_QUERY_BYTES, MemoryError, Query, Scope};
use protocol::{Failure, FailureKind};

use crate::harness::{Home, Topics, ask, fix, found, here, in_every_store, texts};

in_every_store!(
    entries_are_found_by_meaning_and_by_the_parts_of_identifiers,
    a_weak_match_is_not_returned,
    a_defect_counts_for_more_than_the_goal_above_it,
    reports_of_failing_tests_are_not_alike_for_their_opening_words,
    only_the_scopes_and_kinds_asked_for_are_searched,
    entries_about_changed_files_rank_lower,
    near_copies_are_shown_once,
    a_query_has_no_syntax,
    limits_are_kept,
);

const DEADLOCK: &str = "a deadlock between two transfers";
const HEADER: &str = "parseHttpHeader dropped folded lines; fix the failing test by joining them";
const PRICE: &str = "the price was summed as floats";

async fn entries_are_found_by_meaning_and_by_the_parts_of_identifiers(home: Home) {
    home.add(&[DEADLOCK, HEADER, PRICE]).await;
    let [by_keyword, hybrid] = home.in_both_modes();
    assert_eq!(found(&hybrid, "it hangs").await, [DEADLOCK]);
    assert!(found(&by_keyword, "it hangs").await.is_empty());
    for memory in [by_keyword, hybrid] {
        for query in ["parse_http_header", "HTTP headers", "folding"] {
            assert_eq!(found(&memory, query).await, [HEADER], "{query}");
        }
    }
}

async fn a_weak_match_is_not_returned(home: Home) {
    home.add(&[DEADLOCK, HEADER, PRICE]).await;
    for memory in home.in_both_modes() {
        for query in ["banana bread", "draw dotted lines on charts", "add a test for login", "was it so", "", "?!"] {
            assert_eq!(found(&memory, query).await, [""; 0], "{query}");
        }
    }
}

async fn a_defect_counts_for_more_than_the_goal_above_it(home: Home) {
    home.add(&[DEADLOCK, PRICE]).await;
    let memory = home.with(&Topics::new().shared());
    assert_eq!(found(&memory, "money\nhangs").await[0], DEADLOCK);
    assert_eq!(found(&memory, "hangs\nmoney").await[0], PRICE);
    for goal_alone in ["money\n", "\nmoney", "money\n--"] {
        assert_eq!(found(&memory, goal_alone).await, [PRICE]);
    }
}

async fn reports_of_failing_tests_are_not_alike_for_their_opening_words(home: Home) {
    for kind in [FailureKind::Regression, FailureKind::NewTestFails, FailureKind::GoalStillFails] {
        let report = |test: &str| {
            Failure { kind, command: String::new(), tests: vec![test.to_owned()], output: String::new() }.to_string()
        };
        home.add(&[&report("checkout")]).await;
        for memory in home.in_both_modes() {
            assert_eq!(found(&memory, &report("avatar")).await, [""; 0], "{kind:?}");
            assert!(found(&memory, &report("checkout")).await.contains(&report("checkout")), "{kind:?}");
        }
    }
}

async fn only_the_scopes_and_kinds_asked_for_are_searched(home: Home) {
    let mut entries = vec![
        Entry::new(Scope::User, Kind::Preference, "explain each deadlock in comments"),
        Entry { kind: Kind::Decision, ..fix("avoid deadlock with one queue") },
    ];
    // More than a recall ranks, and all better matches.
    for number in 0..80 {
        entries.push(fix(&format!("deadlock {number}")));
        entries.push(Entry::new(Scope::Repository("/other".into()), Kind::Decision, format!("deadlock {number}")));
    }
    home.by_keyword().add_all(&entries).await.unwrap();
    for memory in home.in_both_modes() {
        let query = Query { kinds: &[Kind::Decision, Kind::Preference], ..Query::new(here(), "deadlock") };
        let recalled = ask(&memory, query).await;
        let mut texts = texts(&recalled);
        texts.sort_unstable();
        assert_eq!(texts, [&entries[1].text, &entries[0].text]);
    }
}

async fn entries_about_changed_files_rank_lower(home: Home) {
    let about = |text, paths: &[&str]| Entry {
        files: paths.iter().map(|&path| (path.to_owned(), "b10b".to_owned())).collect(),
        ..fix(text)
    };
    let entries =
        [about("cache keys alpha", &["a", "same"]), about("cache keys beta", &["b", "same"]), about(PRICE, &["c"])];
    home.by_keyword().add_all(&entries).await.unwrap();
    for memory in home.in_both_modes() {
        for (changed, order) in [("a", [1, 0]), ("b", [0, 1])] {
            let asked = RefCell::new(Vec::new());
            let is_current = |path: &str, blob: &str| {
                asked.borrow_mut().push(path.to_owned());
                path != changed && blob == "b10b"
            };
            let recalled = ask(&memory, Query { is_current: &is_current, ..Query::new(here(), "cache keys") }).await;
            assert_eq!(texts(&recalled), order.map(|at| &entries[at].text));
            let [fresh, stale] = &recalled.hits[..] else { panic!("{recalled:?}") };
            assert!(!fresh.stale && stale.stale && stale.score < fresh.score && fresh.score < 1.0, "{recalled:?}");
            asked.borrow_mut().sort();
            assert_eq!(*asked.borrow(), ["a", "b", "same"]);
        }
    }
}

async fn near_copies_are_shown_once(home: Home) {
    let copy = |number| format!("deadlock among ledger writers holding row locks during nightly batch import {number}");
    let mut entries: Vec<_> = (0..20).map(|number| fix(&copy(number))).collect();
    entries.push(Entry { at: 0, ..fix(DEADLOCK) });
    home.by_keyword().add_all(&entries).await.unwrap();
    for memory in home.in_both_modes() {
        let found = found(&memory, "deadlock").await;
        assert!(found.len() == 2 && found.iter().any(|text| text == DEADLOCK), "{found:?}");
    }
}

async fn a_query_has_no_syntax(home: Home) {
    home.add(&[DEADLOCK, PRICE]).await;
    for memory in home.in_both_modes() {
        for query in
            ["\"transfers", "NOT transfers", "-transfers*", "^(transfers):", "transfers' OR ''='", "transfers\0"]
        {
            assert_eq!(found(&memory, query).await, [DEADLOCK], "{query}");
        }
        for query in ["tra*", "%", "'; DROP TABLE entries; --", "NEAR(x y)", "語 İ \u{202e}²"] {
            assert_eq!(found(&memory, query).await, [""; 0], "{query}");
        }
    }
}

async fn limits_are_kept(home: Home) {
    home.add(&["cache keys alpha", "cache keys beta", "cache keys gamma"]).await;
    let embedder = Topics::new().shared();
    let memory = home.with(&embedder);
    let query = Query::new(here(), "cache keys");
    for limit in [0, 2, MAX_HITS] {
        assert_eq!(ask(&memory, Query { limit, ..query }).await.hits.len(), limit.min(3));
    }
    let longest = "é ".repeat(MAX_QUERY_BYTES / 3);
    assert!(found(&memory, &longest).await.is_empty());
    assert!(embedder.calls.lock().unwrap().iter().flatten().all(|text| text.len() <= 1200));
    for query in [Query { limit: MAX_HITS + 1, ..query }, Query { text: &format!("{longest}é"), ..query }] {
        assert!(matches!(memory.recall(query, &|_| ()).await, Err(MemoryError::TooLarge { .. })));
    }
}
