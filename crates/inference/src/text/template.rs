//! Lays messages out as the model was trained to see them, with its own Jinja template.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use protocol::Message;
use serde_json::json;

use super::Vocabulary;
use crate::error::{Error, Result};
use crate::gguf::Gguf;

/// A template comes with the weights, and must not be able to run for ever.
const FUEL: u64 = 5_000_000;

pub struct Template {
    jinja: Environment<'static>,
}

impl Template {
    pub fn load(file: &Gguf, vocabulary: &Vocabulary) -> Result<Self> {
        let source = file.text("tokenizer.chat_template");
        let source = source.map_err(|_| Error::Unsupported("a model without a chat template".into()))?;
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_fuel(Some(FUEL));
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<(), _> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        for name in ["bos", "eos"] {
            let token = file.number(&format!("tokenizer.ggml.{name}_token_id"));
            let text = token.map(|token| vocabulary.bytes(token)).unwrap_or_default();
            jinja.add_global(format!("{name}_token"), String::from_utf8_lossy(text).into_owned());
        }
        jinja.add_template_owned("chat", source.to_owned())?;
        Ok(Self { jinja })
    }

    /// A last assistant message is left open, for the model to carry on.
    pub fn render(&self, messages: &[Message], vocabulary: &Vocabulary) -> Result<String> {
        let (history, prefill) = match messages {
            [history @ .., Message::Assistant(prefill)] => (history, prefill.text.as_str()),
            _ => (messages, ""),
        };
        let turn = |message: &Message| {
            let (role, text) = match message {
                Message::System { text } => ("system", text),
                Message::User { text } => ("user", text),
                // These models cannot see.
                Message::Image { .. } => return None,
                Message::Assistant(reply) => ("assistant", &reply.text),
                Message::Tool { text, .. } => ("tool", text),
            };
            Some(json!({ "role": role, "content": vocabulary.escape(text) }))
        };
        let messages: Vec<_> = history.iter().filter_map(turn).collect();
        let values = json!({ "messages": messages, "add_generation_prompt": true, "enable_thinking": false });
        Ok(self.jinja.get_template("chat")?.render(Serde(values))? + &vocabulary.escape(prefill))
    }
}
