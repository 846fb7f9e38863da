//! Keeps what each test executed and opened when it last ran, and finds from that the tests which a change can affect.
//!
//! Only pytest records this. Here a test is `FILE::NAME`, without its class and its parameters.

mod python;

use std::collections::{BTreeMap, BTreeSet};

use protocol::Oid;
use serde::{Deserialize, Serialize};
use workspace::{ProjectEnv, Tree};

use self::python::Impact;
use crate::change::edits::Edits;
use crate::error::Result;
use crate::execution::cache::Cache;
use crate::results::{name, place};

/// Each recorded run costs a comparison of its tree with the candidate.
const MOST_RUNS: usize = 24;

/// A function that ran, or with line 0 a file that was opened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Site {
    pub path: String,
    pub line: usize,
    pub name: String,
}

/// What the tests of one run executed. The numbers are places in `sites`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Execution {
    pub sites: Vec<Site>,
    /// The sites of collection and of shared fixtures, on which every test of the run may depend.
    pub shared: Vec<usize>,
    /// A test has no list if it did not pass, or if it started a process, in which anything may have run.
    pub tests: BTreeMap<String, Option<Vec<usize>>>,
}

/// The latest execution of each test of one check.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    runs: Vec<(Oid, Execution)>,
    /// Whether a whole run is among them, so that every file of tests is known.
    has_all_files: bool,
}

impl Record {
    pub fn load(project_env: &ProjectEnv, command: &str) -> Self {
        Cache::open(project_env).get_record(command).unwrap_or_default()
    }

    pub fn save(&self, project_env: &ProjectEnv, command: &str) {
        Cache::open(project_env).put_record(command, self);
    }

    pub fn add(&mut self, tree: &Oid, execution: &Execution, is_whole: bool) {
        for (_, earlier) in &mut self.runs {
            earlier.tests.retain(|test, _| !is_whole && !execution.tests.contains_key(test));
        }
        self.runs.retain(|(_, earlier)| !earlier.tests.is_empty());
        self.runs.push((tree.clone(), execution.clone()));
        self.has_all_files |= is_whole;
        if self.runs.len() > MOST_RUNS {
            // Forgetting some tests of a file would make the rest pass for all of it.
            *self = Self::default();
        }
    }

    /// Gives the tests and files that must run on the candidate. `related` are the files that its imports and names
    /// lead to, and `None`, there and in the result, stands for all.
    pub fn select(
        &self,
        project_env: &ProjectEnv,
        candidate: &Tree,
        own_edits: &Edits,
        related: Option<&[String]>,
    ) -> Result<Option<Vec<String>>> {
        if related.is_none() && !self.has_all_files {
            return Ok(None);
        }
        let is_related = |path: &str| related.is_none_or(|files| files.iter().any(|file| file == path));
        let known: BTreeSet<&str> =
            self.runs.iter().flat_map(|(_, run)| run.tests.keys()).map(|test| place(test)).collect();
        let unknown = related.into_iter().flatten().filter(|path| !known.contains(path.as_str()));
        let mut selected: BTreeSet<String> = unknown.filter(|_| !self.has_all_files).cloned().collect();

        // The change's own tests run also where they have run on these very files before, since they may prove it.
        let own_impact = Impact::of(own_edits);
        selected.extend(own_impact.edited_tests.iter().cloned());
        for (tree, execution) in &self.runs {
            // Git may have dropped the tree since.
            let Ok(then) = Tree::open(&project_env.repo, tree) else { return Ok(related.map(<[String]>::to_vec)) };
            let impact = Impact::of(&Edits::between(&project_env.repo, &then, candidate)?);
            let is_changed = |site: &Site| impact.changes(site) || own_impact.changes_by_name(site);
            let changed: Vec<bool> = execution.sites.iter().map(is_changed).collect();
            let has_changed = |sites: &[usize]| sites.iter().any(|site| changed.get(*site).is_none_or(|is| *is));
            let is_in_doubt = impact.is_unbounded || own_impact.is_unbounded || has_changed(&execution.shared);
            for (test, sites) in &execution.tests {
                let may_be_reached = is_in_doubt || sites.is_none();
                if sites.as_deref().is_some_and(has_changed) || (may_be_reached && is_related(place(test))) {
                    selected.insert(test.clone());
                }
            }
            let is_new = |test: &&String| !self.runs.iter().any(|(_, run)| run.tests.contains_key(*test));
            selected.extend(impact.edited_tests.iter().filter(is_new).cloned());
        }
        let whole_files: BTreeSet<String> = selected.iter().filter(|test| place(test) == *test).cloned().collect();
        selected.retain(|test| whole_files.contains(test) || !whole_files.contains(place(test)));
        Ok(Some(selected.into_iter().collect()))
    }
}

/// The name under which a test is recorded.
pub(crate) fn key_of(id: &str) -> String {
    format!("{}::{}", place(id), name(id))
}
