//! A transformer of the Llama or Qwen families, which remembers the tokens that it last read.

mod attention;
mod layer;
mod matrix;
mod rope;
mod shape;

use std::io;
use std::path::Path;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::gguf::Gguf;
use crate::job::Job;
use layer::{Layer, Norm};
use matrix::{Input, Matrix};
use rope::Rope;
pub(crate) use rope::frequencies;
pub(crate) use shape::Family;
use shape::Shape;

/// Tokens read in one pass: enough to hide the fetching of weights, few enough to stay in a core's cache.
const BATCH: usize = 96;

/// Tokens in, scores out. It is public for benchmarks and numerical tests; chat goes through [`crate::Embedded`].
pub struct Network {
    pool: ThreadPool,
    stack: Stack,
}

struct Stack {
    shape: Shape,
    embedding: Matrix,
    layers: Vec<Layer>,
    rope: Rope,
    norm: Norm,
    /// `None` where the embedding serves as the output too.
    output: Option<Matrix>,
    /// The tokens whose keys and values every layer holds.
    seen: Vec<u32>,
}

impl Network {
    /// Loads a GGUF file, to run on `threads` threads.
    pub fn open(path: &Path, threads: usize) -> Result<Self> {
        Self::load_on(threads, &Gguf::open(path)?, &Job::UNWATCHED)
    }

    /// The scores of every token that could follow `tokens`.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        Ok(self.score(tokens, 1, &Job::UNWATCHED)?.concat())
    }

    pub(crate) fn load(file: &Gguf, job: &Job) -> Result<Self> {
        Self::load_on(std::thread::available_parallelism().map_or(1, usize::from), file, job)
    }

    fn load_on(threads: usize, file: &Gguf, job: &Job) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("inference-{index}"));
        let pool = pool.build().map_err(io::Error::other)?;
        Ok(Self { stack: pool.install(|| Stack::load(file, job))?, pool })
    }

    pub(crate) fn context(&self) -> usize {
        self.stack.shape.context
    }

    /// How many of `tokens` need not be read again. The last one always is, for its scores.
    pub(crate) fn shared_prefix(&self, tokens: &[u32]) -> usize {
        let shared = self.stack.seen.iter().zip(tokens).take_while(|(seen, token)| seen == token).count();
        shared.min(tokens.len().saturating_sub(1))
    }

    /// The scores after each of the `last` tokens.
    pub(crate) fn score(&mut self, tokens: &[u32], last: usize, job: &Job) -> Result<Vec<Vec<f32>>> {
        if tokens.len() > self.context() {
            return Err(Error::Overflow(self.context()));
        }
        if tokens.len() < last || tokens.iter().any(|&token| token as usize >= self.stack.embedding.rows()) {
            return Err(Error::damaged("its tokenizer does not match its weights"));
        }
        let kept = self.shared_prefix(tokens).min(tokens.len() - last);
        self.stack.seen.truncate(kept);
        self.pool.install(|| self.stack.score(&tokens[kept..], last, job))
    }
}

impl Stack {
    fn load(file: &Gguf, job: &Job) -> Result<Self> {
        let shape = Shape::read(file)?;
        let vocabulary = file.tensor("token_embd.weight")?.info.shape.dims()[0];
        let matrix = |name| Matrix::load(file, name, vocabulary, shape.width);
        let layer = |index| job.check().and_then(|()| Layer::load(file, index, &shape));
        Ok(Self {
            shape,
            embedding: matrix("token_embd.weight")?,
            layers: (0..shape.layers).map(layer).collect::<Result<_>>()?,
            rope: Rope::new(&shape, file.optional_vector("rope_freqs.weight", shape.head_size / 2)?),
            norm: Norm::load(file, "output_norm.weight", shape.width, &shape)?,
            output: file.has("output.weight").then(|| matrix("output.weight")).transpose()?,
            seen: Vec::new(),
        })
    }

    fn score(&mut self, tokens: &[u32], last: usize, job: &Job) -> Result<Vec<Vec<f32>>> {
        let mut states = Vec::new();
        // From the end, so that the tokens to score share the last batch.
        for batch in tokens.rchunks(BATCH).rev() {
            states = self.read(batch, last, job)?;
        }
        let output = self.output.as_ref().unwrap_or(&self.embedding);
        let logits = output.apply(&Input::new(&self.norm.apply(states)))?;
        Ok(logits.chunks(output.rows()).map(<[f32]>::to_vec).collect())
    }

    /// Adds `batch` to the caches, and returns the final state of its `last` tokens.
    fn read(&mut self, batch: &[u32], last: usize, job: &Job) -> Result<Vec<f32>> {
        let start = self.seen.len();
        let rotations: Vec<_> = (start..start + batch.len()).map(|position| self.rope.at(position)).collect();
        let mut state = batch.iter().map(|&token| self.embedding.row(token)).collect::<Result<Vec<_>>>()?.concat();
        for (index, layer) in self.layers.iter_mut().enumerate() {
            job.check()?;
            layer.attend(&mut state, start, &rotations)?;
            if index + 1 == self.shape.layers {
                state.drain(..batch.len().saturating_sub(last) * self.shape.width);
            }
            layer.feed_forward(&mut state)?;
        }
        self.seen.extend(batch);
        Ok(state)
    }
}

/// Combines the mapped values in several lanes at once, which the compiler may not do for floats by itself.
fn reduce(values: &[f32], identity: f32, map: impl Fn(f32) -> f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [identity; 16];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane = combine(*lane, map(value)));
    }
    lanes.into_iter().chain(rest.iter().copied().map(map)).fold(identity, combine)
}
