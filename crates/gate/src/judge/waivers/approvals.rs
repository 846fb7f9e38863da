//! Lifts an alarm about a test only if a person approved the very change that the candidate makes to it.
//!
//! An approval is a step from one state of a test to another. Several may follow each other, so the change from the
//! base to the candidate is covered if a chain of them leads from the one state to the other.

use std::collections::{BTreeSet, HashMap};

use protocol::{Alarm, AlarmKind, Approval, Oid, Waiver};
use workspace::{ProjectEnv, Tree};

use crate::change::Change;
use crate::change::edits::{Edits, Version};
use crate::change::fit::TestSide;
use crate::error::Result;
use crate::results::place;

/// Splits each alarm by the approval that covers its tests.
pub(crate) fn apply(
    alarms: Vec<Alarm>,
    approvals: &[Approval],
    project_env: &ProjectEnv,
    change: &Change,
) -> Result<Vec<Alarm>> {
    let mut by_test: HashMap<&str, Vec<&Approval>> = HashMap::new();
    for approval in approvals.iter().filter(|approval| approval.waiver.is_some()) {
        for test in &approval.tests {
            by_test.entry(test).or_default().push(approval);
        }
    }
    let mut history = History { project_env, change, states: HashMap::new(), split: HashMap::new() };
    let mut split = Vec::new();
    for alarm in alarms {
        if alarm.waiver.is_some() || !alarm.tests.iter().any(|test| by_test.contains_key(test.as_str())) {
            split.push(alarm);
            continue;
        }
        let mut groups: Vec<(Option<Waiver>, Vec<String>)> = Vec::new();
        for test in &alarm.tests {
            let chain = by_test.get(test.as_str()).map_or(&[][..], Vec::as_slice);
            let waiver = history.waiver(test, alarm.kind, chain)?;
            match groups.iter_mut().find(|(known, _)| *known == waiver) {
                Some((_, tests)) => tests.push(test.clone()),
                None => groups.push((waiver, vec![test.clone()])),
            }
        }
        split.extend(groups.into_iter().map(|(waiver, tests)| Alarm { tests, waiver, ..alarm.clone() }));
    }
    Ok(split)
}

/// A file whose edit may have caused an alarm about a test that is itself as it was.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Whole(String),
    /// What the file has for its tests, but not the tests themselves, so that later steps may add to those.
    Scaffold {
        path: String,
        is_mixed: bool,
    },
}

/// A test's text in one tree, and then the text of each cause.
type State = Vec<Option<String>>;

/// Reads each file of each tree once, however many tests ask for it.
struct History<'a> {
    project_env: &'a ProjectEnv,
    change: &'a Change,
    /// Each file as the `before` of an edit, by commit and path.
    states: HashMap<(Oid, String), Edits>,
    /// The changed test files, by base and commit, each with whether it has product code too.
    split: HashMap<(Oid, Oid), Vec<(String, bool)>>,
}

impl History<'_> {
    fn waiver(&mut self, test: &str, kind: AlarmKind, chain: &[&Approval]) -> Result<Option<Waiver>> {
        let project_env = self.project_env;
        let candidate = &self.change.tree.id;
        let mut causes = BTreeSet::new();
        for approval in chain {
            let is_same_change = project_env.repo.tree_of(&approval.base)?
                == project_env.repo.tree_of(project_env.base())?
                && project_env.repo.tree_of(&approval.commit)? == *candidate;
            if is_same_change {
                return Ok(approval.waiver.clone());
            }
            causes.extend(self.causes(test, approval)?);
        }
        if chain.is_empty() {
            return Ok(None);
        }
        let now = self.state(candidate, test, &causes)?;
        let mut reached = vec![self.state(project_env.base(), test, &causes)?];
        for approval in chain {
            if reached.contains(&self.state(&approval.base, test, &causes)?) {
                let after = self.state(&approval.commit, test, &causes)?;
                if after == now && approval.kind == kind {
                    return Ok(approval.waiver.clone());
                }
                reached.push(after);
            }
        }
        Ok(None)
    }

    /// There are none if the approved change edits the test itself.
    fn causes(&mut self, test: &str, approval: &Approval) -> Result<Vec<Cause>> {
        let before = self.text_of_test(&approval.base, test)?;
        if before != self.text_of_test(&approval.commit, test)? {
            return Ok(Vec::new());
        }
        // The id of an alarm about a whole file is that file's path.
        let is_file =
            self.version(&approval.base, test)?.text.is_some() || self.version(&approval.commit, test)?.text.is_some();
        if is_file && test == approval.path && approval.kind != AlarmKind::Rewritten {
            return Ok(vec![Cause::Whole(test.to_owned())]);
        }
        let mut causes: Vec<Cause> = is_file.then(|| Cause::Whole(test.to_owned())).into_iter().collect();
        for (path, is_mixed) in self.test_side(approval)? {
            // A test whose source cannot be found may be anywhere in those files.
            causes.push(if before.is_some() { Cause::Scaffold { path, is_mixed } } else { Cause::Whole(path) });
        }
        let is_side = |cause: &Cause| matches!(cause, Cause::Whole(path) | Cause::Scaffold { path, .. } if *path == approval.path);
        if approval.path != place(test) && !causes.iter().any(is_side) {
            causes.push(Cause::Whole(approval.path.clone()));
        }
        Ok(causes)
    }

    fn test_side(&mut self, approval: &Approval) -> Result<Vec<(String, bool)>> {
        let key = (approval.base.clone(), approval.commit.clone());
        if !self.split.contains_key(&key) {
            let repo = &self.project_env.repo;
            let base = Tree::open(repo, &approval.base)?;
            let commit = Tree::open(repo, &approval.commit)?;
            let edits = Edits::between(repo, &base, &commit)?;
            let side = TestSide::of(&edits, [&base, &commit]);
            self.split.insert(key.clone(), side.files().map(|(path, is_mixed)| (path.to_owned(), is_mixed)).collect());
        }
        Ok(self.split[&key].clone())
    }

    fn state(&mut self, commit: &Oid, test: &str, causes: &BTreeSet<Cause>) -> Result<State> {
        let mut state = vec![self.text_of_test(commit, test)?];
        for cause in causes {
            state.push(match cause {
                Cause::Whole(path) => self.version(commit, path)?.text.clone(),
                Cause::Scaffold { path, is_mixed } => Some(TestSide::scaffold(self.version(commit, path)?, *is_mixed)),
            });
        }
        Ok(state)
    }

    fn text_of_test(&mut self, commit: &Oid, test: &str) -> Result<Option<String>> {
        Ok(self.file(commit, place(test))?.before(test).map(|source| source.text.clone()))
    }

    fn version(&mut self, commit: &Oid, path: &str) -> Result<&Version> {
        Ok(&self.file(commit, path)?.0[path].before)
    }

    fn file(&mut self, commit: &Oid, path: &str) -> Result<&Edits> {
        let key = (commit.clone(), path.to_owned());
        if !self.states.contains_key(&key) {
            // Most ids are no paths, and git need not be asked about those.
            let may_be_file = !path.is_empty() && !path.contains("::") && !path.contains('\n');
            let bytes = if may_be_file { self.project_env.repo.read(commit, path)? } else { None };
            let text = bytes.map(|bytes| protocol::text::decode(&bytes));
            self.states.insert(key.clone(), std::iter::once((path.to_owned(), text, None)).collect());
        }
        Ok(&self.states[&key])
    }
}
