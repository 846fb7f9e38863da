//! Stores of other versions, damaged ones, and ones that the build lacks.

use memory::{Kind, MemoryError, StoreKind};
use protocol::{Problem, Verdict};
use rusqlite::Connection;

use crate::harness::{Home, Topics, fix, found, here, in_every_store};

in_every_store!(a_newer_format_is_refused_untouched, a_damaged_store_names_the_remedy);

async fn a_newer_format_is_refused_untouched(home: Home) {
    home.add(&["a deadlock"]).await;
    let folder = home.folder.path().join("memory");
    match home.store {
        StoreKind::Sqlite => {
            Connection::open(folder.join("memory.sqlite")).unwrap().pragma_update(None, "user_version", 99).unwrap();
        }
        StoreKind::LanceDb => fs_err::write(folder.join("lancedb/catalogue.json"), r#"{"format":99}"#).unwrap(),
    }
    let before = home.files();
    let memory = home.by_keyword();
    assert!(matches!(memory.add(&fix("more")).await, Err(MemoryError::TooNew { found: 99, .. })));
    assert!(matches!(memory.list(here(), 1).await, Err(MemoryError::TooNew { found: 99, .. })));
    assert!(home.files() == before);
}

async fn a_damaged_store_names_the_remedy(home: Home) {
    home.add(&["a deadlock"]).await;
    for (path, _) in home.files() {
        fs_err::write(path, "not what was stored here").unwrap();
    }
    let problem = Problem::from(home.by_keyword().list(here(), 1).await.unwrap_err());
    assert!(format!("{problem:?}").contains("move it away"), "{problem:?}");
}

#[tokio::test]
async fn format_1_opens_with_its_terms_and_vectors() {
    let home = Home::new(StoreKind::Sqlite);
    fs_err::create_dir(home.folder.path().join("memory")).unwrap();
    let file = home.folder.path().join("memory/memory.sqlite");
    Connection::open(file).unwrap().execute_batch(include_str!("format_1.sql")).unwrap();

    let embedder = Topics { dimensions: 64, ..Topics::new() }.shared();
    let memory = home.with(&embedder);
    let [preference, defect] = &memory.list(here(), 10).await.unwrap()[..] else { panic!("not two entries") };
    assert_eq!((preference.kind, defect.verdict, defect.files.len()), (Kind::Preference, Some(Verdict::Proven), 1));
    assert_eq!(found(&memory, "hangs").await, [defect.text.as_str()]);
    assert_eq!(embedder.calls(), 1);
    assert_eq!(found(&home.by_keyword(), "locking accounts").await, [defect.text.as_str()]);
    assert_eq!(&memory.forget(&defect.id).await.unwrap(), defect);
    assert!(memory.add(defect).await.unwrap());
}

#[test]
#[cfg(not(feature = "lancedb"))]
fn a_build_without_lancedb_says_how_to_get_it() {
    let error = memory::Memory::open(here(), StoreKind::LanceDb, None).err().unwrap();
    assert!(error.to_string().contains("without LanceDB") && error.remedy().contains("--features lancedb"));
}
