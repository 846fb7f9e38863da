//! A temporary memory, and an embedder that knows a few topics.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use memory::{Entry, Kind, Memory, Query, Recalled, Scope, StoreKind};
use model::{Embed, ModelError, Notices};
use tempfile::TempDir;

pub const REPOSITORY: &str = "/code/shop";

/// Makes a test for each store out of each function that takes a `Home`.
macro_rules! in_every_store {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::harness::Home::new(memory::StoreKind::Sqlite)).await;
            })*
        }
        #[cfg(feature = "lancedb")]
        mod lancedb {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::harness::Home::new(memory::StoreKind::LanceDb)).await;
            })*
        }
    };
}
pub(crate) use in_every_store;

pub struct Home {
    pub folder: TempDir,
    pub store: StoreKind,
}

impl Home {
    pub fn new(store: StoreKind) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), store }
    }

    pub fn by_keyword(&self) -> Memory {
        Memory::open(self.folder.path(), self.store, None).unwrap()
    }

    pub fn with(&self, embedder: &Arc<Topics>) -> Memory {
        Memory::open(self.folder.path(), self.store, Some(embedder.clone())).unwrap()
    }

    pub fn in_both_modes(&self) -> [Memory; 2] {
        [self.by_keyword(), self.with(&Topics::new().shared())]
    }

    pub async fn add(&self, texts: &[&str]) {
        self.by_keyword().add_all(&texts.iter().copied().map(fix).collect::<Vec<_>>()).await.unwrap();
    }

    /// Each file with its content, in order.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut paths = vec![self.folder.path().to_owned()];
        let mut files = Vec::new();
        while let Some(path) = paths.pop() {
            match fs_err::read_dir(&path) {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.push((path.clone(), fs_err::read(path).unwrap())),
            }
        }
        files.sort();
        files
    }
}

pub fn here() -> &'static Path {
    Path::new(REPOSITORY)
}

pub fn fix(text: &str) -> Entry {
    Entry::new(Scope::Repository(REPOSITORY.into()), Kind::Fix, text)
}

pub async fn ask(memory: &Memory, query: Query<'_>) -> Recalled {
    memory.recall(query, &|_| ()).await.unwrap()
}

pub fn texts(recalled: &Recalled) -> Vec<&str> {
    recalled.hits.iter().map(|hit| hit.entry.text.as_str()).collect()
}

pub async fn found(memory: &Memory, text: &str) -> Vec<String> {
    ask(memory, Query::new(here(), text)).await.hits.into_iter().map(|hit| hit.entry.text).collect()
}

const SYNONYMS: [&[&str]; 2] = [&["deadlock", "hangs", "freezes"], &["money", "price", "cents"]];

/// A text's vector is the sum of a random one for each word. Synonyms share theirs, and outweigh the other words.
pub struct Topics {
    pub name: &'static str,
    pub dimensions: usize,
    /// Added to every number, which makes all texts alike, as some models do.
    pub offset: f32,
    /// The number of the first call that fails, from 0.
    pub fails_from: usize,
    pub calls: Mutex<Vec<Vec<String>>>,
}

impl Topics {
    pub fn new() -> Self {
        Self { name: "topics", dimensions: 250, offset: 0.0, fails_from: usize::MAX, calls: Mutex::default() }
    }

    pub fn shared(self) -> Arc<Self> {
        Arc::new(self)
    }

    pub fn calls(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    pub fn times_given(&self, part: &str) -> usize {
        self.calls.lock().unwrap().iter().flatten().filter(|text| text.contains(part)).count()
    }

    fn vector(&self, text: &str) -> Vec<f32> {
        let mut sum = vec![0.0; self.dimensions];
        for word in text.split_whitespace() {
            let topic = SYNONYMS.iter().find(|synonyms| synonyms.contains(&word));
            let (word, weight) = topic.map_or((word, 1.0), |synonyms| (synonyms[0], 4.0));
            let seed = u64::from_str_radix(&Entry::id_for(&format!("{} {word}", self.name)), 16).unwrap();
            let mut random = fastrand::Rng::with_seed(seed);
            for number in &mut sum {
                *number += weight * (random.f32() - 0.5);
            }
        }
        let length = sum.iter().map(|number| number * number).sum::<f32>().sqrt();
        sum.into_iter().map(|number| number / length + self.offset).collect()
    }
}

#[async_trait]
impl Embed for Topics {
    fn name(&self) -> &str {
        self.name
    }

    async fn embed(&self, texts: &[String], _: Notices<'_>) -> Result<Vec<Vec<f32>>, ModelError> {
        self.calls.lock().unwrap().push(texts.to_vec());
        if self.calls() > self.fails_from {
            return Err(ModelError::Failed { cause: "the server is down".into(), remedy: "start it".into() });
        }
        Ok(texts.iter().map(|text| self.vector(text)).collect())
    }
}
