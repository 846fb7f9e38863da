//! Tiny checkpoints with made-up weights, laid out as on the hub.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Content};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::asking::{greet, local};

const END_OF_TURN: usize = 257;
const FIRST_PIECE: usize = 258;
const TEMPLATE: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant:{% endif %}";

pub struct Tiny {
    pub config: Value,
    pub weights: BTreeMap<String, Vec<Vec<f32>>>,
    pub precision: DType,
    pub shards: usize,
    /// Tokens beyond the 256 bytes and the two controls.
    pieces: Vec<&'static str>,
}

impl Tiny {
    /// `changes` overrides entries of `config.json`.
    pub fn new(family: &str, changes: &Value) -> Self {
        let mut config = json!({
            "model_type": family, "num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 96,
            "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512,
            "rms_norm_eps": 1e-5, "rope_theta": 500.0, "vocab_size": 288, "tie_word_embeddings": false,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let mut tiny = Self { config, weights: BTreeMap::new(), precision: DType::BF16, shards: 1, pieces: Vec::new() };
        tiny.invent_weights(family);
        tiny
    }

    pub fn llama() -> Self {
        Self::new("llama", &json!({}))
    }

    /// A model that answers anything with `pieces`, a token each: its output layer maps each to the next.
    pub fn reciting(pieces: &[&'static str]) -> Self {
        let mut tiny = Self { pieces: pieces.to_vec(), ..Self::llama() };
        for (name, rows) in &mut tiny.weights {
            let value = if name.contains("norm") { 1.0 } else { 0.0 };
            for row in rows.iter_mut() {
                row.fill(value);
            }
        }
        let spoken = FIRST_PIECE..FIRST_PIECE + pieces.len();
        for (token, row) in tiny.weights.get_mut("model.embed_tokens.weight").unwrap().iter_mut().enumerate() {
            row[if spoken.contains(&token) { token - FIRST_PIECE + 1 } else { 0 }] = 1.0;
        }
        for (step, token) in spoken.chain([END_OF_TURN]).enumerate() {
            tiny.weights.get_mut("lm_head.weight").unwrap()[token][step] = 1.0;
        }
        tiny
    }

    pub fn size(&self, key: &str) -> usize {
        self.config[key].as_u64().unwrap().try_into().unwrap()
    }

    pub fn head_size(&self) -> usize {
        match self.config.get("head_dim") {
            Some(_) => self.size("head_dim"),
            None => self.size("hidden_size") / self.size("num_attention_heads"),
        }
    }

    /// Every number has at most eight significant bits, so each precision stores it exactly.
    fn invent_weights(&mut self, family: &str) {
        let (width, hidden, head) = (self.size("hidden_size"), self.size("intermediate_size"), self.head_size());
        let (queries, keys) = (self.size("num_attention_heads") * head, self.size("num_key_value_heads") * head);
        let mut shapes = vec![("model.embed_tokens.weight".into(), self.size("vocab_size"), width)];
        shapes.push(("model.norm.weight".to_owned(), 1, width));
        if self.config["tie_word_embeddings"] == false {
            shapes.push(("lm_head.weight".into(), self.size("vocab_size"), width));
        }
        let mut parts = vec![
            ("input_layernorm.weight", 1, width),
            ("self_attn.q_proj.weight", queries, width),
            ("self_attn.k_proj.weight", keys, width),
            ("self_attn.v_proj.weight", keys, width),
            ("self_attn.o_proj.weight", width, queries),
            ("post_attention_layernorm.weight", 1, width),
            ("mlp.gate_proj.weight", hidden, width),
            ("mlp.up_proj.weight", hidden, width),
            ("mlp.down_proj.weight", width, hidden),
        ];
        match family {
            "qwen2" => parts.extend([
                ("self_attn.q_proj.bias", 1, queries),
                ("self_attn.k_proj.bias", 1, keys),
                ("self_attn.v_proj.bias", 1, keys),
            ]),
            "qwen3" => parts.extend([("self_attn.q_norm.weight", 1, head), ("self_attn.k_norm.weight", 1, head)]),
            _ => {}
        }
        for layer in 0..self.size("num_hidden_layers") {
            shapes.extend(parts.iter().map(|&(name, rows, len)| (format!("model.layers.{layer}.{name}"), rows, len)));
        }
        let mut random = fastrand::Rng::with_seed(7);
        for (name, rows, len) in shapes {
            let mut number = || match rows {
                1 if name.contains("norm") => f32::from(random.u8(64..192)) / 128.0,
                1 => f32::from(random.i8(..)) / 128.0,
                _ => f32::from(random.i8(..)) / if len < 256 { 512.0 } else { 1024.0 },
            };
            let rows = (0..rows).map(|_| (0..len).map(|_| number()).collect()).collect();
            self.weights.insert(name, rows);
        }
    }

    fn tokenizer(&self) -> Value {
        let mut stand_ins = '\u{100}'..;
        let spell = |byte: u8| match byte {
            b'!'..=b'~' | 0xa1..=0xac | 0xae.. => char::from(byte),
            _ => stand_ins.next().unwrap(),
        };
        let vocab: BTreeMap<_, _> = (0..=255).map(spell).map(String::from).zip(0..).collect();
        let added = ["<|im_start|>", "<|im_end|>"].iter().chain(&self.pieces).zip(256..).map(|(text, id)| {
            json!({ "id": id, "content": text, "special": id < FIRST_PIECE, "normalized": false,
                    "single_word": false, "lstrip": false, "rstrip": false })
        });
        json!({
            "added_tokens": added.collect::<Vec<_>>(),
            "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false },
            "model": { "type": "BPE", "vocab": vocab, "merges": [] },
        })
    }

    pub fn save(&self) -> Saved {
        let saved = Saved(TempDir::new().unwrap());
        let folder = saved.folder();
        fs_err::create_dir(&folder).unwrap();
        let settings = json!({ "chat_template": TEMPLATE, "eos_token": "<|im_end|>" });
        for (name, json) in
            [("config", &self.config), ("tokenizer", &self.tokenizer()), ("tokenizer_config", &settings)]
        {
            fs_err::write(folder.join(format!("{name}.json")), json.to_string()).unwrap();
        }
        for shard in 0..self.shards {
            let tensors = self.weights.iter().skip(shard).step_by(self.shards).map(|(name, rows)| {
                let tensor = Tensor::from_vec(rows.concat(), (rows.len(), rows[0].len()), &Device::Cpu).unwrap();
                (name, tensor.squeeze(0).unwrap().to_dtype(self.precision).unwrap())
            });
            let part = if self.shards > 1 { format!("-{:05}-of-{:05}", shard + 1, self.shards) } else { String::new() };
            candle_core::safetensors::save(&tensors.collect(), folder.join(format!("model{part}.safetensors")))
                .unwrap();
        }
        saved
    }
}

/// A checkpoint on disk, with an empty cache beside it.
pub struct Saved(TempDir);

impl Saved {
    pub fn folder(&self) -> PathBuf {
        self.0.path().join("my checkpoint")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub fn model(&self) -> inference::Embedded {
        local(&self.folder(), &self.cache())
    }

    /// The file that the first reply leaves in the cache.
    pub async fn gguf(&self) -> PathBuf {
        greet(&self.model()).await.0.unwrap();
        fs_err::read_dir(self.cache()).unwrap().next().unwrap().unwrap().path().join("model.gguf")
    }
}

/// A copy of a GGUF file from another program's writer, with its matrices as `kind` and its metadata changed.
pub fn rewrite(path: &Path, kind: GgmlDType, changes: &[(&str, Option<gguf_file::Value>)]) -> PathBuf {
    let mut file = std::io::Cursor::new(fs_err::read(path).unwrap());
    let mut content = Content::read(&mut file).unwrap();
    content.metadata.remove("tokenizer.huggingface.json");
    for (key, value) in changes {
        content.metadata.remove(*key);
        content.metadata.extend(value.clone().map(|value| ((*key).to_owned(), value)));
    }
    let convert = |name: &String| {
        let values = content.tensor(&mut file, name, &Device::Cpu).unwrap().dequantize(&Device::Cpu).unwrap();
        QTensor::quantize(&values, if values.rank() == 2 { kind } else { GgmlDType::F32 }).unwrap()
    };
    let tensors: Vec<_> = content.tensor_infos.keys().map(convert).collect();
    let tensors: Vec<_> = content.tensor_infos.keys().map(String::as_str).zip(&tensors).collect();
    let metadata: Vec<_> = content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let mut bytes = std::io::Cursor::new(Vec::new());
    gguf_file::write(&mut bytes, &metadata, &tensors).unwrap();
    let copy = path.with_file_name("copy.gguf");
    fs_err::write(&copy, bytes.into_inner()).unwrap();
    copy
}
