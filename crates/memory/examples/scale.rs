//! Times recall from many memories in one repository, beside a plain scan of every vector and FTS5's own ranking.
//!
//! `cargo run --release -p devagent-memory --example scale -- [COUNT]`
//!
//! The texts are made up, with words as unevenly common as a language's. A text's vector is the sum of a random one
//! for each word. The time that this takes is left out.
#![expect(clippy::print_stdout, reason = "it prints its figures")]

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fastrand::Rng;
use memory::{Entry, Kind, Memory, Query, Scope, StoreKind};
use model::{Embed, ModelError, Notices};
use rusqlite::Connection;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const REPOSITORY: &str = "/project";
const DIMENSIONS: usize = 384;
const WORDS: usize = 40;
const QUERIES: u64 = 50;

/// An embedder that records the time it has spent.
#[derive(Default)]
struct Words(Mutex<Duration>);

#[async_trait]
impl Embed for Words {
    fn name(&self) -> &'static str {
        "words"
    }

    async fn embed(&self, texts: &[String], _: Notices<'_>) -> std::result::Result<Vec<Vec<f32>>, ModelError> {
        let started = Instant::now();
        let vectors = texts.iter().map(|text| vector(text)).collect();
        *self.0.lock().unwrap() += started.elapsed();
        Ok(vectors)
    }
}

fn vector(text: &str) -> Vec<f32> {
    let mut sum = vec![0.0; DIMENSIONS];
    for word in text.split(' ') {
        let mut random =
            Rng::with_seed(word.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(257) ^ u64::from(byte)));
        for number in &mut sum {
            *number += f32::from(random.i8(..)) + 0.5;
        }
    }
    sum
}

/// A text drawn by Zipf's law, from 50,000 words without the ten commonest, which in English are fillers.
fn text(number: u64) -> String {
    let mut random = Rng::with_seed(number);
    (0..WORDS).map(|_| format!("w{:.0}", 10.0 * 5000_f64.powf(random.f64()))).collect::<Vec<_>>().join(" ")
}

/// Half of an entry's words, and half as many again that are not.
fn query(number: u64) -> String {
    let own = text(number);
    let other = text(u64::MAX - number);
    own.split(' ').take(WORDS / 2).chain(other.split(' ').take(WORDS / 4)).collect::<Vec<_>>().join(" ")
}

fn entry(number: u64) -> Entry {
    Entry::new(Scope::Repository(REPOSITORY.into()), Kind::Fix, text(number))
}

fn open(home: &Path) -> Result<(Memory, Arc<Words>)> {
    let embedder = Arc::new(Words::default());
    Ok((Memory::open(home, StoreKind::Sqlite, Some(embedder.clone()))?, embedder))
}

/// Fails unless the entry that the query was made from comes first.
async fn timed_recall((memory, embedder): &(Memory, Arc<Words>), number: u64) -> Result<Duration> {
    let query = query(number);
    *embedder.0.lock().unwrap() = Duration::ZERO;
    let started = Instant::now();
    let recalled = memory.recall(Query::new(Path::new(REPOSITORY), &query), &|_| ()).await?;
    let elapsed = started.elapsed().saturating_sub(*embedder.0.lock().unwrap());
    let is_right = recalled.note.is_none() && recalled.hits.first().is_some_and(|hit| hit.entry.text == text(number));
    if is_right { Ok(elapsed) } else { Err(format!("entry {number} was not recalled: {recalled:?}").into()) }
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "{what}: median {:.1?}, slowest {:.1?} of {}",
        times[times.len() / 2],
        times[times.len() - 1],
        times.len()
    );
}

/// Reads the store's own tables in the plainest way.
fn baseline(home: &Path, number: u64) -> Result<Duration> {
    let connection = Connection::open(home.join("memory/memory.sqlite"))?;
    let scope: i64 = connection.query_row("SELECT scope FROM entries", [], |row| row.get(0))?;
    let tokens: Vec<_> = query(number).split(' ').map(|word| format!("{scope:x}x{word}")).collect();
    let wanted = vector(&query(number));
    let started = Instant::now();
    let mut scan = connection.prepare("SELECT vector FROM vectors")?;
    let products = scan.query_map([], |row| {
        let numbers = row.get_ref(0)?.as_blob()?.as_chunks().0.iter();
        Ok(numbers.zip(&wanted).map(|(&bytes, other)| f32::from_le_bytes(bytes) * other).sum::<f32>())
    })?;
    std::hint::black_box(products.collect::<rusqlite::Result<Vec<_>>>()?);
    let ranking = "SELECT rowid FROM words WHERE words MATCH ?1 ORDER BY rank LIMIT 1";
    connection.query_row(ranking, [tokens.join(" OR ")], |_| Ok(()))?;
    Ok(started.elapsed())
}

async fn steps(home: &Path, first: u64) -> Result<()> {
    let opened = open(home)?;
    let mut times = Vec::new();
    for number in first..first + 200 {
        let entry = entry(number);
        let started = Instant::now();
        opened.0.add(&entry).await?;
        times.push(started.elapsed() + timed_recall(&opened, number).await?);
    }
    report(&format!("add and recall after {first} memories, steps 11 to 30"), times[10..30].to_vec());
    report(&format!("add and recall after {first} memories, steps 181 to 200"), times[180..].to_vec());
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let count: u64 = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [home, number] => {
            println!("{}", timed_recall(&open(Path::new(home))?, number.parse()?).await?.as_micros());
            return Ok(());
        }
        [count] => count.parse()?,
        _ => 100_000,
    };
    steps(tempfile::tempdir()?.path(), 0).await?;
    let home = tempfile::tempdir()?;
    let opened = open(home.path())?;
    for first in (0..count).step_by(500) {
        opened.0.add_all(&(first..count.min(first + 500)).map(entry).collect::<Vec<_>>()).await?;
        while opened.0.recall(Query::new(Path::new(REPOSITORY), "any"), &|_| ()).await?.note.is_some() {}
    }
    println!("{count} memories: {} MB", fs_err::metadata(home.path().join("memory/memory.sqlite"))?.len() / 1_000_000);

    let numbers = (0..QUERIES).map(|at| at * count / QUERIES);
    let mut warm = Vec::new();
    let mut fresh = Vec::new();
    for number in numbers.clone() {
        warm.push(timed_recall(&opened, number).await?);
    }
    drop(opened);
    for number in numbers.clone() {
        let output = Command::new(std::env::current_exe()?).arg(home.path()).arg(number.to_string()).output()?;
        fresh.push(Duration::from_micros(String::from_utf8(output.stdout)?.trim().parse()?));
    }
    report("recall", warm);
    report("recall in a fresh process, with opening the store", fresh);
    report("baseline", numbers.step_by(5).map(|number| baseline(home.path(), number)).collect::<Result<_>>()?);
    steps(home.path(), count).await
}
