//! Collects what a walk has found so far.

use foldhash::HashMap;

use super::{Facts, Import, Use};

#[derive(Default)]
pub struct Found<'a> {
    pub facts: Facts,
    /// The imports that are followed when the program runs.
    pub imports: Vec<Import>,
    names: HashMap<&'a str, usize>,
}

impl<'a> Found<'a> {
    pub fn uses(&mut self, name: &'a str) -> &mut Use {
        let uses = &mut self.facts.uses;
        let at = *self.names.entry(name).or_insert_with(|| {
            uses.push(Use { name: name.to_owned(), lines: Vec::new(), calls: Vec::new() });
            uses.len() - 1
        });
        &mut uses[at]
    }

    pub fn finish(mut self) -> (Facts, Vec<Import>) {
        self.facts.symbols.sort_by_key(|symbol| symbol.first_line);
        self.facts.uses.iter_mut().for_each(|usage| usage.lines.dedup());
        self.facts.for_types.retain(|import| !self.imports.contains(import));
        self.imports.extend_from_slice(&self.facts.for_types);
        self.imports.sort_unstable();
        self.imports.dedup();
        (self.facts, self.imports)
    }
}
