//! The network alone, for `scripts/bench-inference.py` to time.
//!
//! Usage: `speed MODEL.gguf THREADS`. Each line of input is `{"read": [tokens]}` or `{"write": count}`,
//! and is answered with the tokens so far. It writes the likeliest token, one pass at a time and without guesses.
#![expect(clippy::print_stdout, reason = "it reports to the script")]

use std::error::Error;
use std::path::Path;

use inference::Network;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Read(Vec<u32>),
    Write(usize),
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, threads] = &arguments[..] else { return Err("usage: speed MODEL.gguf THREADS".into()) };
    let mut network = Network::open(Path::new(path), threads.parse()?)?;
    let (mut tokens, mut logits) = (Vec::new(), Vec::new());
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Order::Read(prompt) => {
                logits = network.logits(&prompt)?;
                tokens = prompt;
            }
            Order::Write(count) => {
                for _ in 0..count {
                    let (best, _) = (0..).zip(&logits).max_by(|a, b| a.1.total_cmp(b.1)).ok_or("nothing was read")?;
                    tokens.push(best);
                    logits = network.logits(&tokens)?;
                }
            }
        }
        println!("{}", serde_json::to_string(&tokens)?);
    }
    Ok(())
}
