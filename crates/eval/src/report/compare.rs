//! Compares two results, on the tasks that both have.

use protocol::text::{count, some_of};
use serde::Serialize;
use serde_json::Value;

use super::document::{Block, Document};
use super::{row, standing};
use crate::figures;
use crate::outcome::Outcome;
use crate::results::Results;
use crate::statistics::chance_of_split;

#[derive(Serialize)]
pub struct Comparison {
    /// The figures over the shared tasks.
    a: Value,
    b: Value,
    shared: usize,
    changed: Vec<Changed>,
    gained: usize,
    lost: usize,
    /// How often chance alone gives so uneven a split.
    p: f64,
    /// The tasks that only one result has, or that were not the same task in both.
    left_out: Vec<String>,
    #[serde(skip)]
    pub document: Document,
}

#[derive(Serialize)]
struct Changed {
    id: String,
    a: &'static str,
    b: &'static str,
}

pub fn compare(a: &Results, b: &Results) -> Comparison {
    let is_same = |one: &Outcome, other: &Outcome| {
        let digests = [&one.record.digest, &other.record.digest];
        one.id == other.id && (digests[0] == digests[1] || digests.iter().any(|digest| digest.is_empty()))
    };
    let pairs: Vec<_> =
        a.tasks.iter().filter_map(|one| Some((one, b.tasks.iter().find(|other| is_same(one, other))?))).collect();
    let is_shared = |id: &String| pairs.iter().any(|(one, _)| one.id == *id);
    let all = a.tasks.iter().chain(&b.tasks).map(|task| task.id.clone());
    let left_out = Vec::from_iter(all.filter(|id| !is_shared(id)).collect::<std::collections::BTreeSet<_>>());
    let changed = pairs.iter().map(|(one, other)| Changed { id: one.id.clone(), a: standing(one), b: standing(other) });
    let changed: Vec<_> = changed.filter(|pair| pair.a != pair.b).collect();
    let gained = pairs.iter().filter(|(one, other)| !one.solved && other.solved).count();
    let lost = pairs.iter().filter(|(one, other)| one.solved && !other.solved).count();
    let (of_a, of_b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let of_a = figures::of(&of_a);
    let of_b = figures::of(&of_b);
    let p = chance_of_split(gained, lost);

    let mut blocks = vec![Block::Text(format!("A is {}. B is {}.", a.agent, b.agent))];
    if !left_out.is_empty() {
        blocks.push(Block::Text(format!("Left out, as not the same in both: {}.", some_of(&left_out, 8))));
    }
    let rows = of_a.iter().zip(&of_b).map(|(one, other)| row([one.label, &one.text, &other.text]));
    blocks.push(Block::Table([row(["Measure", "A", "B"])].into_iter().chain(rows).collect()));
    let reading = if p < 0.05 { "is unlikely to be" } else { "could well be" };
    blocks.push(Block::Text(match changed.is_empty() {
        true => "No task ended differently.".into(),
        false => format!("B gains {gained} and loses {lost}. That {reading} chance (sign test, p = {p:.3})."),
    }));
    if !changed.is_empty() {
        let rows = changed.iter().map(|pair| row([&pair.id, pair.a, pair.b]));
        blocks.push(Block::Table([row(["Task", "A", "B"])].into_iter().chain(rows).collect()));
    }
    let document = Document { title: format!("Two results on {}", count(pairs.len(), "task")), blocks };
    let [a, b] = [of_a, of_b].map(|figures| figures::by_key(&figures).into());
    Comparison { a, b, shared: pairs.len(), changed, gained, lost, p, left_out, document }
}
