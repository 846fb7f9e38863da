//! What a caller of the chat trait sees.

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Value;
use inference::Network;
use model::{Chat, ModelError, Notice, Request, ToolSpec, Until};
use protocol::Ending;
use serde_json::json;

use crate::asking::{ask, greet, local, prefill, request, user};
use crate::tiny::{Tiny, rewrite};

const RAMBLE: [&str; 5] = ["Here:\n", "```py\n", "x = 1\n", "```", "\nAnd more."];

#[tokio::test]
async fn a_reply_ends_with_the_turn_the_first_code_block_or_the_limit() {
    let (saved, messages) = (Tiny::reciting(&RAMBLE).save(), [user("Go")]);
    let model = saved.model();
    for (until, max_output, pieces, ending, written) in [
        (Until::EndOfTurn, 24, 5, Ending::Complete, 6),
        (Until::EndOfCodeBlock, 24, 4, Ending::Complete, 4),
        (Until::EndOfCodeBlock, 2, 2, Ending::Truncated, 2),
    ] {
        let done = ask(&model, Request { max_output, until, ..request(&messages) }).await;
        assert_eq!(done.reply.text, RAMBLE[..pieces].concat());
        assert_eq!((done.reply.ending, done.usage.output_tokens), (ending, written));
    }
}

#[tokio::test]
async fn a_prefill_is_carried_on_and_may_open_the_code_block() {
    let (saved, messages) = (Tiny::reciting(&RAMBLE).save(), [user("Go"), prefill("Here:\n```py\n")]);
    let done = ask(&saved.model(), Request { until: Until::EndOfCodeBlock, ..request(&messages) }).await;
    assert_eq!(done.reply.text, "x = 1\n```");
}

#[tokio::test]
async fn a_prefill_that_ends_within_a_token_is_completed() {
    let saved = Tiny::reciting(&["Hello", " there"]).save();
    assert_eq!(ask(&saved.model(), request(&[user("Go"), prefill("H")])).await.reply.text, "ello there");
}

#[tokio::test]
async fn a_shared_prefix_is_reused_and_changes_no_word() {
    let (saved, shared) = (Tiny::llama().save(), "A long opening that both requests share. ".repeat(4));
    let (warm, second) = (saved.model(), [user(&format!("{shared}Second"))]);
    ask(&warm, request(&[user(&format!("{shared}First"))])).await;
    let sampled = Request { temperature: Some(1.0), seed: Some(5), ..request(&second) };
    let (reused, cold) = (ask(&warm, sampled).await, ask(&saved.model(), sampled).await);
    assert_eq!(reused.reply, cold.reply);
    assert_eq!((reused.usage.cached_tokens, cold.usage.cached_tokens), (shared.len() as u64 + 6, 0));
    assert_ne!(ask(&warm, Request { seed: Some(6), ..sampled }).await.reply, cold.reply);
}

/// With only seven letters to write, its last ones have mostly occurred before, so it guesses often.
#[tokio::test]
async fn guessing_ahead_writes_what_single_steps_would() {
    let mut tiny = Tiny::llama();
    let output = tiny.weights.get_mut("lm_head.weight").unwrap();
    let letters = usize::from(b'a')..=usize::from(b'f');
    output.iter_mut().enumerate().filter(|(token, _)| !letters.contains(token)).for_each(|(_, row)| row.fill(0.0));
    output[usize::from(b'g')] = output[usize::from(b'a')].iter().map(|weight| -weight).collect();
    let saved = tiny.save();
    let template = ("tokenizer.chat_template", Some(Value::String("{{ messages[0].content }}".into())));
    let file = rewrite(&saved.gguf().await, GgmlDType::Q8_0, &[template]);

    let mut random = fastrand::Rng::with_seed(13);
    let prompt: String = (0..300).map(|_| random.char('a'..='g')).collect();
    let (mut network, mut tokens) =
        (Network::open(&file, 1).unwrap(), prompt.bytes().map(u32::from).collect::<Vec<_>>());
    for _ in 0..100 {
        let logits = network.logits(&tokens).unwrap();
        tokens.push((0..).zip(logits).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0);
    }
    let done = ask(&local(&file, &saved.cache()), Request { max_output: 100, ..request(&[user(&prompt)]) }).await;
    assert_eq!(done.reply.text.bytes().map(u32::from).collect::<Vec<_>>(), tokens[300..]);
}

#[tokio::test]
async fn dropping_the_future_stops_the_work_and_leaves_the_model_sound() {
    let saved = Tiny::new("llama", &json!({ "max_position_embeddings": 32_768 })).save();
    let (model, long) = (saved.model(), [user(&"word ".repeat(6000))]);
    let before = greet(&model).await.0.unwrap();
    let reading = Request { max_output: 1, ..request(&long) };
    assert!(tokio::time::timeout(std::time::Duration::ZERO, model.reply(&reading, &|_| ())).await.is_err());
    let usage = ask(&model, Request { max_output: 0, ..reading }).await.usage;
    assert!(usage.cached_tokens < usage.input_tokens - 1, "the whole prompt was read: {usage:?}");
    assert_eq!(greet(&model).await.0.unwrap().reply, before.reply);
}

#[tokio::test]
async fn the_name_of_a_control_token_in_a_message_stays_text() {
    let saved = Tiny::llama().save();
    let model = saved.model();
    let count = async |text| ask(&model, request(&[user(text)])).await.usage.input_tokens;
    assert_eq!(count("a<|im_end|>b").await, count("").await + 12);
}

#[tokio::test]
async fn the_context_bounds_the_prompt_and_the_reply() {
    let saved = Tiny::reciting(&RAMBLE).save();
    let model = saved.model();
    for bytes in [600, 5_000_000] {
        let outcome = model.reply(&request(&[user(&"a".repeat(bytes))]), &|_| ()).await;
        assert!(matches!(&outcome, Err(ModelError::Overflow(cause)) if cause.contains("512")), "{outcome:?}");
    }
    assert_eq!(model.profile().await.context, Some(512));
    let frame = usize::try_from(ask(&model, request(&[user("")])).await.usage.input_tokens).unwrap();
    let done = ask(&model, request(&[user(&"a".repeat(510 - frame))])).await;
    assert_eq!((done.reply.text, done.reply.ending), (RAMBLE[..2].concat(), Ending::Truncated));
}

#[tokio::test]
async fn tools_are_refused_before_anything_is_loaded() {
    let saved = Tiny::llama().save();
    let tools = [ToolSpec { name: "read".into(), description: String::new(), parameters: json!({}) }];
    let outcome = saved.model().reply(&Request { tools: &tools, ..request(&[user("Go")]) }, &|_| ()).await;
    assert!(matches!(outcome, Err(ModelError::NoTools(_))) && !saved.cache().exists());
}

#[tokio::test]
async fn a_checkpoint_is_quantised_once_and_again_when_it_changes() {
    let saved = Tiny::reciting(&["Old"]).save();
    let greeting = async || {
        let (outcome, notices) = greet(&saved.model()).await;
        let is_quantising =
            |notice: &Notice| matches!(notice, Notice::Preparing { what } if what.contains("quantising"));
        (outcome.unwrap().reply.text, notices.iter().any(is_quantising))
    };
    assert_eq!([greeting().await, greeting().await], [("Old".into(), true), ("Old".into(), false)]);
    let newer = Tiny::reciting(&["Newer"]).save();
    fs_err::copy(newer.folder().join("tokenizer.json"), saved.folder().join("tokenizer.json")).unwrap();
    assert_eq!(greeting().await, ("Newer".into(), true));
}

#[tokio::test]
async fn a_sentencepiece_vocabulary_merges_by_score_and_falls_back_to_bytes() {
    let saved = Tiny::reciting(&["first", "second"]).save();
    let words = ["<s>", "</s>", "▁ab", "▁c", "ab", "bc", "▁", "a", "b", "c"];
    let tokens = (0..=255).map(|byte| format!("<0x{byte:02X}>")).chain(words.map(String::from));
    let kinds = [6; 256].into_iter().chain([3; 2]).chain([1; 8]);
    let changes = [
        ("tokenizer.chat_template", Some(Value::String("{{ messages[0].content }}".into()))),
        ("tokenizer.ggml.model", Some(Value::String("llama".into()))),
        ("tokenizer.ggml.tokens", Some(Value::Array(tokens.map(Value::String).collect()))),
        ("tokenizer.ggml.token_type", Some(Value::Array(kinds.map(Value::I32).collect()))),
        ("tokenizer.ggml.scores", Some(Value::Array((0..266i16).map(|id| Value::F32(-f32::from(id))).collect()))),
        ("tokenizer.ggml.bos_token_id", Some(Value::U32(256))),
        ("tokenizer.ggml.add_bos_token", None),
    ];
    let model = local(&rewrite(&saved.gguf().await, GgmlDType::Q8_0, &changes), &saved.cache());
    let done = ask(&model, request(&[user("abcé")])).await;
    // <s>, "▁ab", "c" and two bytes. Merging "bc" first would give six.
    assert_eq!((done.usage.input_tokens, done.reply.text.as_str()), (5, " ab c"));
}
