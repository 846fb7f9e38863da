//! Fetching a model by name.

use inference::Embedded;
use model::Notice;
use protocol::Environment;

use crate::asking::{assert_refused, greet};
use crate::hub::{Fault, Hub, REPOSITORY};
use crate::tiny::{Saved, Tiny};

async fn published() -> (Saved, Hub) {
    let saved = Tiny::reciting(&["Fetched"]).save();
    let hub = Hub::start(&saved.folder()).await;
    (saved, hub)
}

fn named(saved: &Saved, environment: &Environment) -> Embedded {
    Embedded::new(REPOSITORY, saved.cache(), environment)
}

/// The progress of the weights' download on the way to a right answer.
async fn progress(model: &Embedded) -> Vec<(u64, u64)> {
    let (outcome, notices) = greet(model).await;
    assert_eq!(outcome.unwrap().reply.text, "Fetched");
    let of_weights = |notice| match notice {
        Notice::Downloading { file, done, total } if file == "model.safetensors" => Some((done, total)),
        _ => None,
    };
    notices.into_iter().filter_map(of_weights).collect()
}

#[tokio::test]
async fn a_download_announces_its_size_and_happens_once() {
    let (saved, hub) = published().await;
    hub.state().files.insert("onnx/model.safetensors".into(), vec![0; 9]);
    let size = hub.state().files["model.safetensors"].len() as u64;
    assert_eq!(progress(&named(&saved, &hub.environment())).await, [(0, size), (size, size)]);
    assert_eq!(hub.starts(), [0]);
    assert!(!saved.cache().join("maker--tiny/downloads").exists());

    hub.state().seen.clear();
    assert_eq!(progress(&named(&saved, &hub.environment())).await, []);
    assert_eq!(progress(&named(&saved, &hub.environment().with("HF_HUB_OFFLINE", "1"))).await, []);
    assert!(hub.state().seen.is_empty());
}

#[tokio::test]
async fn a_broken_connection_resumes_for_as_long_as_it_gets_further() {
    let (saved, hub) = published().await;
    hub.state().faults.extend([Fault::HangUpAfter(1000); 5].into_iter().chain([Fault::Status(503)]));
    progress(&named(&saved, &hub.environment())).await;
    assert_eq!(hub.starts(), [0, 1000, 2000, 3000, 4000, 5000, 5000]);
}

#[tokio::test]
async fn the_next_run_resumes_and_starts_over_only_if_it_must() {
    for (fault, is_revised, starts) in
        [(None, false, &[1000][..]), (Some(Fault::IgnoreRange), false, &[1000]), (None, true, &[1000, 0])]
    {
        let (saved, hub) = published().await;
        hub.state().faults.extend([Fault::HangUpAfter(1000), Fault::Status(403)].into_iter().chain(fault));
        assert_refused(&named(&saved, &hub.environment()), "403", "HF_TOKEN").await;
        if is_revised {
            fs_err::write(saved.cache().join("maker--tiny/downloads/model.safetensors"), [7; 1000]).unwrap();
        }
        assert_eq!(progress(&named(&saved, &hub.environment())).await[0].0, 1000);
        assert_eq!(hub.starts()[2..], *starts);
    }
}

#[tokio::test]
async fn a_download_with_the_wrong_hash_is_never_used() {
    let (saved, hub) = published().await;
    hub.state().faults.push_back(Fault::FlipAByte);
    let model = named(&saved, &hub.environment());
    assert_refused(&model, "checksum", "Try again").await;
    assert_eq!(progress(&model).await[0].0, 0);
}

#[tokio::test]
async fn a_hub_that_keeps_failing_is_given_up() {
    let (saved, hub) = published().await;
    hub.state().faults.extend([Fault::Status(500); 9]);
    assert_refused(&named(&saved, &hub.environment()), "500", "Check the connection").await;
    assert_eq!(hub.starts().len(), 4);
}

#[tokio::test]
async fn offline_or_misconfigured_it_asks_nobody() {
    let (saved, hub) = published().await;
    let offline = hub.environment().with("HF_HUB_OFFLINE", "TRUE");
    assert_refused(&named(&saved, &offline), "HF_HUB_OFFLINE forbids", "Unset HF_HUB_OFFLINE").await;
    assert_refused(&named(&saved, &hub.environment().with("HF_ENDPOINT", "no URL")), "HF_ENDPOINT", "unset").await;
    assert_refused(&named(&saved, &hub.environment().with("HF_TOKEN", "two\nlines")), "HF_TOKEN", "unset").await;
    assert!(hub.state().seen.is_empty());
}

#[tokio::test]
async fn an_unknown_repository_or_file_is_named() {
    let (saved, hub) = published().await;
    let model = |name| Embedded::new(name, saved.cache(), &hub.environment());
    assert_refused(&model("maker/typo"), "maker/typo: the hub answered 404", "spelling").await;
    assert_refused(&model("maker/tiny:Q4_0"), "matching GGUF file", "FILE.gguf").await;
}

#[tokio::test]
async fn the_token_goes_to_the_hub_and_not_to_its_storage() {
    let (saved, hub) = published().await;
    let storage = Hub::start(&saved.folder()).await;
    storage.state().faults.push_back(Fault::HangUpAfter(1000));
    hub.state().token = Some("made-up");
    hub.state().storage = Some(storage.url.clone());
    assert_refused(&named(&saved, &hub.environment()), "401", "HF_TOKEN").await;
    progress(&named(&saved, &hub.environment().with("HF_TOKEN", "made-up\n"))).await;
    assert_eq!(storage.starts(), [0, 1000]);
    assert!(storage.state().seen.iter().all(|seen| seen.authorization.is_none()));
}

#[tokio::test]
async fn an_unsupported_architecture_is_refused_before_its_weights_are_fetched() {
    let (saved, hub) = published().await;
    hub.state().files.insert("config.json".into(), br#"{"model_type": "bert"}"#.into());
    assert_refused(&named(&saved, &hub.environment()), "\"bert\" is not supported", "Choose").await;
    assert!(hub.starts().is_empty());
}

#[tokio::test]
async fn a_gguf_file_is_picked_by_quantisation_or_by_name() {
    let (saved, hub) = published().await;
    let right = fs_err::read(saved.gguf().await).unwrap();
    hub.state().files = [("tiny-Q8_0.gguf".into(), right), ("tiny-Q2_K.gguf".into(), b"wrong".into())].into();
    for name in ["maker/tiny", "maker/tiny:q8_0", "maker/tiny/tiny-Q8_0.gguf"] {
        progress(&Embedded::new(name, saved.cache(), &hub.environment())).await;
    }
    assert_eq!(hub.starts(), [0; 3]);
}

#[tokio::test]
async fn two_at_once_share_one_download() {
    let (saved, hub) = published().await;
    let [first, second] = [(); 2].map(|()| named(&saved, &hub.environment()));
    tokio::join!(progress(&first), progress(&second));
    assert_eq!(hub.starts(), [0]);
}

#[tokio::test]
async fn a_copy_in_the_cache_of_the_hubs_own_tools_spares_the_download() {
    let (saved, hub) = published().await;
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("hub/models--maker--tiny");
    for below in ["refs", "snapshots"] {
        fs_err::create_dir_all(folder.join(below)).unwrap();
    }
    fs_err::write(folder.join("refs/main"), "abc123").unwrap();
    std::os::unix::fs::symlink(saved.folder(), folder.join("snapshots/abc123")).unwrap();
    progress(&named(&saved, &hub.environment().with("HF_HOME", home.path()))).await;
    assert!(hub.state().seen.is_empty());
}
