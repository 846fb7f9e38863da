//! The real embedding model, whose 91 MB the first run downloads, and how it is fetched.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use inference::{DEFAULT_EMBEDDER, Embedder};
use memory::{Entry, Kind, Memory, Query, Scope, StoreKind};
use model::{Embed, ModelError};
use protocol::Environment;
use serde::Deserialize;

use crate::hub::{Hub, REPOSITORY};

fn models() -> PathBuf {
    Path::new(&std::env::var_os("HOME").expect("HOME is set")).join(".cache/devagent-tests/models")
}

async fn embed(embedder: &Embedder) -> Result<Vec<Vec<f32>>, String> {
    embedder.embed(&["a text".to_owned()], &|_| ()).await.map_err(|error| match error {
        ModelError::Failed { cause, remedy } => format!("{cause}; {remedy}"),
        other => other.to_string(),
    })
}

async fn real() -> Embedder {
    // Without the user's own Hugging Face cache, so that the files are where `copy` looks.
    let is_cache = |name: &str| ["HOME", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"].contains(&name);
    let environment: Environment =
        std::env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(is_cache)).collect();
    let embedder = Embedder::new(DEFAULT_EMBEDDER, models(), &environment);
    embed(&embedder).await.unwrap_or_else(|error| panic!("this test needs {DEFAULT_EMBEDDER} from the hub: {error}"));
    embedder
}

/// The real model's required files, with an edit to its `config.json`.
async fn copy(from: &str, to: &str) -> tempfile::TempDir {
    real().await;
    let (source, folder) =
        (models().join(DEFAULT_EMBEDDER.replace('/', "--")).join("encoder"), tempfile::tempdir().unwrap());
    for name in ["tokenizer.json", "model.safetensors"] {
        std::os::unix::fs::symlink(source.join(name), folder.path().join(name)).unwrap();
    }
    let config = fs_err::read_to_string(source.join("config.json")).unwrap();
    fs_err::write(folder.path().join("config.json"), config.replace(from, to)).unwrap();
    folder
}

/// The expected vectors are ONNX Runtime's, from the export `Xenova/all-MiniLM-L6-v2`, cut at 256 tokens.
#[tokio::test]
async fn vectors_match_those_of_another_implementation() {
    #[derive(Deserialize)]
    struct Sample {
        text: String,
        vector: Vec<f32>,
    }
    let samples = include_str!("minilm_vectors.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let (texts, expected): (Vec<_>, Vec<_>) = samples.map(|Sample { text, vector }| (text, vector)).unzip();
    let vectors = real().await.embed(&texts, &|_| ()).await.unwrap();
    assert_eq!(vectors.iter().map(Vec::len).collect::<Vec<_>>(), [384; 4]);
    for ((text, ours), theirs) in texts.iter().zip(vectors).zip(expected) {
        let distance = ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
        assert!(distance < 0.005, "{distance} for {text:.40}");
    }
}

#[tokio::test]
async fn a_reworded_defect_finds_its_fix_and_an_unrelated_one_finds_nothing() {
    let cases = [
        ("Portrait pictures appear sideways", "Thumbnails ignored the EXIF orientation, so photos were rotated."),
        ("The customer was billed twice", "Retried charges created duplicate payments; send an idempotency key."),
        ("The cart total is sometimes a cent off", "Prices were summed as floats and picked up rounding errors."),
    ];
    let (home, repository) = (tempfile::tempdir().unwrap(), Path::new("/project"));
    let memory = Memory::open(home.path(), StoreKind::Sqlite, Some(Arc::new(real().await))).unwrap();
    memory.add_all(&cases.map(|(_, fix)| Entry::new(Scope::User, Kind::Fix, fix))).await.unwrap();
    let unrelated = ("The chess engine allows castling out of check", None);
    for (query, fix) in cases.map(|(query, fix)| (query, Some(fix))).into_iter().chain([unrelated]) {
        let recalled = memory.recall(Query::new(repository, query), &|_| ()).await.unwrap();
        let texts: Vec<_> = recalled.hits.iter().map(|hit| hit.entry.text.as_str()).collect();
        assert_eq!((&texts[..], &recalled.note), (fix.as_slice(), &None), "{query}");
    }
}

#[tokio::test]
async fn it_is_downloaded_at_the_first_text_and_never_when_offline() {
    let (files, cache) = (copy("", "").await, tempfile::tempdir().unwrap());
    let hub = Hub::start(files.path()).await;
    let offline = || Embedder::new(REPOSITORY, cache.path().into(), &hub.environment().with("HF_HUB_OFFLINE", "1"));
    let online = Embedder::new(REPOSITORY, cache.path().into(), &hub.environment());
    assert!(online.embed(&[], &|_| ()).await.unwrap().is_empty());
    assert!(embed(&offline()).await.unwrap_err().contains("HF_HUB_OFFLINE forbids"));
    assert!(hub.state().seen.is_empty() && fs_err::read_dir(cache.path()).unwrap().next().is_none());

    assert_eq!(embed(&online).await.unwrap(), embed(&offline()).await.unwrap());
    assert_eq!(hub.starts(), [0]);
}

#[tokio::test]
async fn another_architecture_is_refused_before_its_weights_arrive() {
    let (files, cache) = (copy("\"bert\"", "\"mpnet\"").await, tempfile::tempdir().unwrap());
    let hub = Hub::start(files.path()).await;
    let error = embed(&Embedder::new(REPOSITORY, cache.path().into(), &hub.environment())).await.unwrap_err();
    assert!(error.contains("mpnet") && error.contains("Choose a BERT"), "{error}");
    assert!(hub.starts().is_empty());
}

#[tokio::test]
async fn a_folder_whose_files_do_not_fit_together_is_reported() {
    for (from, to, complaint) in [("1536", "1024", "no tensor"), ("heads\": 12", "heads\": 0", "impossible sizes")] {
        let files = copy(from, to).await;
        let embedder = Embedder::new(files.path().to_str().unwrap(), models(), &Environment::default());
        let error = embed(&embedder).await.unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}
