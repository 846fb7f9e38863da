//! From messages to tokens, and from tokens back to text.

mod template;
mod tokenizer;
mod transcript;
mod vocabulary;

pub use template::Template;
pub use tokenizer::Kind;
pub use transcript::Transcript;
pub use vocabulary::Vocabulary;
