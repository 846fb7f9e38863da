//! The chat trait on a model that runs inside this process, on the CPU.
//!
//! `store` turns a name into a GGUF file, with `checkpoint` to quantise safetensors. `session` holds a loaded
//! model: `text` turns messages into tokens and back, and `network` computes on the loops of `kernel`.

mod checkpoint;
mod embedded;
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
pub use error::Error;
pub use network::Network;
