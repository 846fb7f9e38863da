//! Files that are damaged, cut off or of another kind.

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Value;
use inference::Network;
use serde_json::json;

use crate::asking::{assert_refused, greet, local};
use crate::tiny::{Tiny, rewrite};

const OTHER_MODEL: &str = "Choose a Llama";
const AFRESH: &str = "afresh";

#[tokio::test]
async fn gguf_metadata_that_cannot_be_run_is_named() {
    let saved = Tiny::llama().save();
    let original = saved.gguf().await;
    let text = |text: &str| Some(Value::String(text.into()));
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for (key, value, cause, remedy) in [
        ("general.architecture", text("gemma3"), "\"gemma3\" is not supported", OTHER_MODEL),
        ("general.alignment", Some(Value::U32(0)), "header", AFRESH),
        ("split.count", Some(Value::U16(3)), "several parts", OTHER_MODEL),
        ("llama.expert_count", Some(Value::U32(8)), "mixture of experts", OTHER_MODEL),
        ("llama.rope.scaling.type", text("yarn"), "RoPE scaling", OTHER_MODEL),
        ("llama.block_count", None, "llama.block_count", AFRESH),
        ("llama.block_count", Some(Value::U32(u32::MAX)), "no tensor blk.2.", AFRESH),
        ("llama.attention.head_count", Some(Value::U32(0)), "head_count is 0", AFRESH),
        ("llama.feed_forward_length", Some(Value::U32(128)), "[96, 64] instead of [128, 64]", AFRESH),
        ("llama.attention.layer_norm_rms_epsilon", Some(Value::F32(f32::NAN)), "no valid llama.attention", AFRESH),
        ("tokenizer.ggml.pre", text("novel"), "tokenizer \"novel\"", OTHER_MODEL),
        ("tokenizer.chat_template", None, "without a chat template", OTHER_MODEL),
        ("tokenizer.chat_template", text("{{ raise_exception('no users') }}"), "no users", OTHER_MODEL),
        ("tokenizer.chat_template", text(endless), "fuel", OTHER_MODEL),
    ] {
        let file = rewrite(&original, GgmlDType::Q8_0, &[(key, value)]);
        assert_refused(&local(&file, &saved.cache()), cause, remedy).await;
    }
}

#[tokio::test]
async fn a_file_that_is_cut_off_or_is_no_gguf_is_refused_and_kept() {
    let saved = Tiny::llama().save();
    let file = saved.gguf().await;
    let whole = fs_err::read(&file).unwrap();
    let name = b"blk.0.attn_norm.weight";
    let mut exotic = whole.clone();
    // After a vector's name come its rank, its length and its type.
    exotic[whole.windows(name.len()).position(|window| window == name).unwrap() + name.len() + 12] = 23;
    for (bytes, cause, remedy) in [
        (&whole[..whole.len() - 100], "the file ends before", file.to_str().unwrap()),
        (&whole[..1000], "header", AFRESH),
        (&exotic[..], "quantisation is not supported", OTHER_MODEL),
        (b"", "not a GGUF file", "path of a GGUF file"),
        (b"<html>Sign in</html>", "not a GGUF file", "path of a GGUF file"),
    ] {
        fs_err::write(&file, bytes).unwrap();
        assert_refused(&local(&file, &saved.cache()), cause, remedy).await;
        assert_eq!(fs_err::read(&file).unwrap(), bytes);
    }
}

#[tokio::test]
async fn no_change_to_a_gguf_header_makes_the_network_panic() {
    let saved = Tiny::new("qwen3", &json!({ "num_hidden_layers": 1 })).save();
    let file = saved.gguf().await;
    let whole = fs_err::read(&file).unwrap();
    let find = |name: &[u8]| whole.windows(name.len()).position(|window| window == name).unwrap();
    // The vocabulary between these two is only text.
    let regions = [0..find(b"tokenizer.ggml.tokens") + 60, find(b"token_embd.weight")..find(b"ffn_down.weight") + 48];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(14), 0);
    for _ in 0..600 {
        let mut bytes = whole.clone();
        let at = random.choice(regions.clone()).map(|region| random.usize(region)).unwrap();
        match random.u8(..5) {
            0 => bytes.truncate(at),
            1 => bytes[at..at + 8].fill(0xff),
            2 => bytes[at..at + 4].fill(0),
            3 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
        fs_err::write(&file, bytes).unwrap();
        refused += usize::from(Network::open(&file, 1).and_then(|mut network| network.logits(&[1, 2, 3])).is_err());
    }
    assert!((200..600).contains(&refused), "{refused} were refused");
}

#[tokio::test]
async fn a_configuration_that_cannot_be_run_is_named() {
    for (key, value, cause, remedy) in [
        ("model_type", json!("gpt2"), "\"gpt2\" is not supported", OTHER_MODEL),
        ("quantization_config", json!({ "bits": 4 }), "already quantised", OTHER_MODEL),
        ("rope_scaling", json!({ "type": "yarn" }), "\"yarn\" is not supported", OTHER_MODEL),
        ("use_sliding_window", json!(true), "sliding window", OTHER_MODEL),
        ("num_attention_heads", json!(0), "config.json", AFRESH),
        ("num_hidden_layers", json!(4_000_000_000u32), "impossible sizes", AFRESH),
        ("num_hidden_layers", json!(3), "no tensor model.layers.2.", AFRESH),
        ("vocab_size", json!(100), "more tokens than embeddings", AFRESH),
    ] {
        let mut tiny = Tiny::llama();
        tiny.config[key] = value;
        assert_refused(&tiny.save().model(), cause, remedy).await;
    }
}

#[tokio::test]
async fn a_checkpoint_with_a_bad_file_is_refused_and_works_once_it_is_mended() {
    let saved = Tiny::reciting(&["Mended"]).save();
    let model = saved.model();
    for name in ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"] {
        let path = saved.folder().join(name);
        let whole = fs_err::read(&path).unwrap();
        for bad in [&whole[..whole.len() - 1], &whole[..4], b"version 1 of a pointer to large file storage"] {
            fs_err::write(&path, bad).unwrap();
            assert_refused(&model, name, AFRESH).await;
        }
        fs_err::write(&path, whole).unwrap();
    }
    assert_eq!(greet(&model).await.0.unwrap().reply.text, "Mended");
}

#[tokio::test]
async fn a_path_without_a_model_is_refused() {
    let empty = tempfile::tempdir().unwrap();
    assert_refused(&local(empty.path(), empty.path()), "neither model.safetensors", "Give the path").await;
    assert_refused(&local(&empty.path().join("absent.gguf"), empty.path()), "no such file", "OWNER/REPO").await;
}
