//! From messages to tokens, and from tokens back to text.

mod template;
mod tokenizer;
mod transcript;
mod vocabulary;

pub use template::Template;
pub use transcript::Transcript;
pub use tokenizer::Kind;
pub use vocabulary::Vocabulary;
