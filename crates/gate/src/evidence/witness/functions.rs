//! The functions that a change adds or edits, and versions of their files in which they do less.

use std::collections::{BTreeSet, HashMap};

use syntax::{Body, Source};

use crate::change::differences::ChangedSource;
use crate::change::edits::Edits;
use crate::evidence::insertions::Insertions;
use crate::evidence::stubs::knock_out;

/// Files with their new texts.
type Files = Vec<(String, Vec<u8>)>;

pub(super) struct Functions<'a>(Vec<FileFunctions<'a>>);

struct FileFunctions<'a> {
    path: &'a str,
    source: &'a Source,
    new: Vec<Body>,
    /// The changed functions, each with the text of its old body if the file had one that is clearly its own.
    changed: Vec<(Body, Option<&'a str>)>,
}

impl<'a> Functions<'a> {
    /// A function that only moved between the `code` files is not new.
    pub fn of(
        edits: &'a Edits,
        code: impl Iterator<Item = &'a str>,
        sources: impl Iterator<Item = (&'a str, &'a ChangedSource<'a>)>,
    ) -> Self {
        let mut gained: HashMap<String, isize> = HashMap::new();
        for path in code {
            let edit = &edits.0[path];
            for (version, step) in [(&edit.before, -1), (&edit.after, 1)] {
                for body in version.source().map(Source::bodies).unwrap_or_default() {
                    *gained.entry(body.name).or_default() += step;
                }
            }
        }
        let files = sources.map(|(path, file)| FileFunctions::of(path, edits.0[path].before.source(), file, &gained));
        Self(files.filter(|file| !file.new.is_empty() || !file.changed.is_empty()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes_any(&self) -> bool {
        self.0.iter().any(|file| !file.changed.is_empty())
    }

    pub fn new_names(&self) -> BTreeSet<&str> {
        self.0.iter().flat_map(|file| &file.new).map(|body| body.name.as_str()).collect()
    }

    /// The new functions do nothing, and the others have their old bodies under their new headers.
    pub fn as_before(&self) -> Files {
        self.without_new_and(|file, body, old| match old {
            Some(old) => file.replace(&body.range, old),
            None => knock_out(file, body),
        })
    }

    pub fn without_new(&self) -> Files {
        self.without_new_and(|_, _, _| ())
    }

    pub fn without_any(&self) -> Files {
        self.without_new_and(|file, body, _| knock_out(file, body))
    }

    fn without_new_and(&self, edit_changed: impl Fn(&mut Insertions<'_>, &Body, Option<&str>)) -> Files {
        let mut files = Vec::new();
        for functions in &self.0 {
            let mut file = Insertions::new(functions.source);
            for body in &functions.new {
                knock_out(&mut file, body);
            }
            for (body, old) in &functions.changed {
                edit_changed(&mut file, body, *old);
            }
            files.push((functions.path.to_owned(), file.into_bytes()));
        }
        files
    }
}

impl<'a> FileFunctions<'a> {
    fn of(
        path: &'a str,
        before: Option<&'a Source>,
        file: &ChangedSource<'a>,
        gained: &HashMap<String, isize>,
    ) -> Self {
        let old_bodies = before.map(Source::bodies).unwrap_or_default();
        let bodies = file.source.bodies();
        // Methods of several types may share a name. They are paired in order, if their number is the same.
        let old_text = |body: &Body| {
            let old: Vec<&Body> = old_bodies.iter().filter(|other| other.name == body.name).collect();
            let new: Vec<&Body> = bodies.iter().filter(|other| other.name == body.name).collect();
            let at = new.iter().position(|other| other.range == body.range).filter(|_| old.len() == new.len())?;
            before?.text().get(old[at].range.clone())
        };
        let mut functions = Self { path, source: file.source, new: Vec::new(), changed: Vec::new() };
        for body in &bodies {
            if gained[&body.name] > 0 && file.lines.contains(body.lines.start()) {
                functions.new.push(body.clone());
            } else if file.lines.range(body.lines.clone()).next().is_some() {
                functions.changed.push((body.clone(), old_text(body)));
            }
        }
        functions
    }
}
