//! The network's scores against the plain reference, and against themselves under another history.

use candle_core::DType;
use candle_core::quantized::GgmlDType;
use inference::Network;
use serde_json::{Value, json};

use crate::reference;
use crate::tiny::{Tiny, rewrite};

/// What eight-bit weights and activations may cost.
const QUANTISED: f32 = 0.05;
/// What the sixteen-bit cache may cost, in a model too narrow to quantise.
const UNQUANTISED: f32 = 0.003;

fn tokens(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(11);
    (0..count).map(|_| random.u32(..256)).collect()
}

/// The lengths cross a page of the cache and a batch of the prompt.
async fn check(tiny: &Tiny, tolerance: f32) {
    let saved = tiny.save();
    let mut network = Network::open(&saved.gguf().await, 2).unwrap();
    for count in [1, 2, 9, 200, 65] {
        let error =
            reference::error(&network.logits(&tokens(count)).unwrap(), &reference::logits(tiny, &tokens(count)));
        assert!(error < tolerance, "an error of {error} after {count} tokens with {}", tiny.config);
    }
}

async fn check_family(family: &str, changes: Value) {
    check(&Tiny::new(family, &changes), QUANTISED).await;
    let mut narrow = changes;
    narrow["hidden_size"] = 48.into();
    narrow["intermediate_size"] = 80.into();
    narrow["head_dim"] = 12.into();
    check(&Tiny::new(family, &narrow), UNQUANTISED).await;
}

#[tokio::test]
async fn llama_matches_the_reference() {
    check_family("llama", json!({ "tie_word_embeddings": true, "num_key_value_heads": 4 })).await;
}

#[tokio::test]
async fn llama_3_matches_the_reference() {
    let scaling = json!({ "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
                          "original_max_position_embeddings": 64 });
    check_family("llama", json!({ "rope_scaling": scaling })).await;
}

#[tokio::test]
async fn qwen2_matches_the_reference() {
    check_family("qwen2", json!({})).await;
}

#[tokio::test]
async fn qwen3_matches_the_reference() {
    check_family("qwen3", json!({ "head_dim": 128 })).await;
}

#[tokio::test]
async fn matrices_that_fit_no_kernel_use_the_portable_loops() {
    check(&Tiny::new("qwen2", &json!({ "vocab_size": 259, "num_key_value_heads": 1 })), QUANTISED).await;
}

#[tokio::test]
async fn precision_and_sharding_do_not_change_the_quantised_file() {
    let mut files = Vec::new();
    for (precision, shards) in [(DType::BF16, 1), (DType::F16, 3), (DType::F32, 2)] {
        let mut tiny = Tiny::llama();
        (tiny.precision, tiny.shards) = (precision, shards);
        files.push(fs_err::read(tiny.save().gguf().await).unwrap());
    }
    assert!(files[0] == files[1] && files[0] == files[2]);
}

#[tokio::test]
async fn other_quantisations_match_the_reference_as_well_as_their_bits_allow() {
    let tiny = Tiny::new("llama", &json!({ "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1 }));
    let (saved, expected) = (tiny.save(), reference::logits(&tiny, &tokens(9)));
    let original = saved.gguf().await;
    for (kind, tolerance) in [
        (GgmlDType::F16, QUANTISED),
        (GgmlDType::Q6K, 0.1),
        (GgmlDType::Q5_0, 0.15),
        (GgmlDType::Q4K, 0.3),
        (GgmlDType::Q4_0, 0.3),
    ] {
        let actual = Network::open(&rewrite(&original, kind, &[]), 2).unwrap().logits(&tokens(9)).unwrap();
        let error = reference::error(&actual, &expected);
        assert!(error < tolerance, "an error of {error} in {kind:?}");
    }
}

#[tokio::test]
async fn scores_are_the_same_to_the_bit_whatever_was_cached_and_on_any_number_of_threads() {
    let saved = Tiny::llama().save();
    let file = saved.gguf().await;
    let (mut warm, mut random) = (Network::open(&file, 3).unwrap(), fastrand::Rng::with_seed(12));
    let mut history = tokens(150);
    for _ in 0..20 {
        history.truncate(random.usize(1..=history.len().min(300)));
        history.extend((0..random.usize(..130)).map(|_| random.u32(..256)));
        assert_eq!(warm.logits(&history).unwrap(), Network::open(&file, 1).unwrap().logits(&history).unwrap());
    }
}
