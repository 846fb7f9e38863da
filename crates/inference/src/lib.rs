//! The chat and embedding traits on models that run inside this process, on the CPU.
//!
//! `store` turns a name into a GGUF file, with `checkpoint` to quantise safetensors. `session` holds a loaded
//! model: `text` turns messages into tokens and back, and `network` computes on the loops of `kernel`.
//! `encoder` is the embedding model, on the same loops.

mod checkpoint;
mod embedded;
mod embedder;
mod encoder;
mod error;
mod gguf;
mod job;
mod kernel;
mod network;
mod sampler;
mod session;
mod store;
mod text;

pub use embedded::{DEFAULT_MODEL, Embedded};
pub use embedder::{DEFAULT_EMBEDDER, Embedder};
pub use error::Error;
pub use network::Network;
