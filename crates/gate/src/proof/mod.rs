//! A proof: what the gate ran and found, as an in-toto statement about a tree, in a signed envelope.
//!
//! Users store these, so fields are only ever added, and a new field has a default.

mod envelope;
mod keys;

use std::collections::BTreeMap;

use protocol::text::headline;
use protocol::{Judgement, Oid, Options, RunId, Verdict};
use serde::{Deserialize, Serialize};

pub use self::envelope::{Envelope, Signer};
pub use self::keys::Keys;
use crate::results::{Outcome, Results};

const STATEMENT: &str = "https://in-toto.io/Statement/v1";
const PREDICATE: &str = "urn:devagent:proof:v1";
const RUNS: [&str; 4] = ["base", "candidate", "base_tests_on_candidate", "candidate_tests_on_base"];
/// The place of the candidate's own run in [`RUNS`].
const CANDIDATE: usize = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: [Subject; 1],
    predicate_type: String,
    pub predicate: Proof,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Digest {
    git_tree: Oid,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proof {
    pub verdict: Verdict,
    pub base_commit: Oid,
    pub base_tree: Oid,
    /// The run and its goal. A proof from `verify` has neither.
    pub run: Option<RunId>,
    pub goal: Option<protocol::Goal>,
    /// Who took the change despite its verdict.
    pub approved_by: Option<String>,
    pub options: Options,
    pub judgement: Judgement,
    pub checks: Vec<Evidence>,
    /// The version that issued it.
    pub devagent: String,
    /// Seconds since 1970, UTC.
    pub issued_at: u64,
}

/// The results of one check, test by test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub command: String,
    pub tools: Vec<String>,
    /// What each place in a test's list of outcomes stands for.
    runs: Vec<String>,
    /// An outcome is null where the test did not run.
    tests: BTreeMap<String, Vec<Option<Outcome>>>,
}

impl Statement {
    pub fn new(tree: Oid, predicate: Proof) -> Self {
        let subject = [Subject { name: "candidate".into(), digest: Digest { git_tree: tree } }];
        Self { kind: STATEMENT.into(), subject, predicate_type: PREDICATE.into(), predicate }
    }

    pub fn tree(&self) -> &Oid {
        &self.subject[0].digest.git_tree
    }

    /// Whether it is of a kind that this version knows, and names objects that git can be asked about.
    fn is_known(&self) -> bool {
        let is_id = |id: &&Oid| {
            matches!(id.as_str().len(), 40 | 64) && id.as_str().bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let ids = [self.tree(), &self.predicate.base_commit, &self.predicate.base_tree];
        self.kind == STATEMENT && self.predicate_type == PREDICATE && ids.iter().all(is_id)
    }
}

impl Evidence {
    pub(crate) fn new(command: &str, tools: &str, runs: &[&Results]) -> Self {
        let mut ids: Vec<&String> = runs.iter().flat_map(|results| results.cases.keys()).collect();
        ids.sort();
        ids.dedup();
        let mut cursors: Vec<_> = runs.iter().map(|results| results.cursor()).collect();
        let mut outcomes = |id: &str| {
            cursors.iter_mut().map(|run| run(id).filter(|case| !case.inferred).map(|case| case.outcome)).collect()
        };
        let tests = ids.into_iter().map(|id| (id.clone(), outcomes(id))).collect();
        let tools = tools.lines().take(10).map(|line| headline(line, 200)).collect();
        let runs = RUNS.iter().take(runs.len()).map(|name| (*name).to_owned()).collect();
        Self { command: command.to_owned(), tools, runs, tests }
    }

    /// The tests that passed on the candidate here, and did not in `again`.
    pub fn not_repeated_in<'a>(&'a self, again: &[Self]) -> Vec<&'a str> {
        let outcome = |runs: &Vec<Option<Outcome>>| runs.get(CANDIDATE).copied().flatten();
        let holds = |id: &str| {
            let mut outcomes = again.iter().filter_map(|check| check.tests.get(id)).map(outcome);
            outcomes.any(|outcome| matches!(outcome, Some(Outcome::Passed | Outcome::Flaky)))
        };
        let passed = self.tests.iter().filter(|(_, runs)| outcome(runs) == Some(Outcome::Passed));
        passed.map(|(id, _)| id.as_str()).filter(|id| !holds(id)).collect()
    }
}
