//! A test that fails on the old code and passes on the new proves the change only if it depends on what the code does.

mod assertions;
mod functions;
mod scripts;
mod shadow;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use protocol::text::words;
use protocol::{Discounted, Flaw, Oid, Witness, WitnessKind};
use workspace::paths::file_name;

use self::functions::Functions;
use super::reach::{ReachAnalysis, Trace, Tracer};
use crate::change::Change;
use crate::change::differences::{ChangedSource, Difference, Differences};
use crate::change::edits::{Edit, TestSource};
use crate::change::file_kind::FileKind;
use crate::change::split::{Split, is_for_tests};
use crate::check::Check;
use crate::error::Result;
use crate::execution::{CheckExecutor, thresholds};
use crate::results::{Outcome, Results, place};
use crate::runner::Request;

/// The signs that a test failed because a name is not defined.
const MISSING: &[&str] = &[
    "AttributeError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "unexpected keyword argument",
    "positional argument",
    "is not a function",
    "is not a constructor",
    "is not defined",
    "Cannot find module",
    "cannot find symbol",
    "undeclared",
    "implicit declaration",
    "undefined reference",
    "has no member",
    "too many arguments",
    "undefined method",
    "uninitialized constant",
    "Call to undefined",
    ": not found",
    "command not found",
];

/// The tests that may prove the change under one check, and the mixed run in which they failed.
pub(crate) struct WitnessCandidates {
    pub witnesses: Vec<Witness>,
    /// The new, edited and fixed tests, if they have been run with probes.
    pub traced: Vec<String>,
    /// The probes with which all the old tests have run, if they have.
    pub old_tests_tracer: Option<Tracer>,
    pub split: Split,
    /// The candidate's tests on the base's code, and their results.
    pub old_code: Oid,
    pub on_old_code: Arc<Results>,
    /// The base's tests on the candidate's code.
    pub old_tests: Oid,
}

/// Drops those of one check's candidate witnesses that prove nothing.
pub(crate) struct WitnessFilter<'a> {
    check: &'a Check,
    change: &'a Change,
    changes: &'a Differences<'a>,
    candidates: &'a WitnessCandidates,
    changes_data: OnceLock<bool>,
    remaining: Vec<Witness>,
    discounted: Vec<Discounted>,
}

impl<'a> WitnessFilter<'a> {
    pub fn new(
        check: &'a Check,
        change: &'a Change,
        changes: &'a Differences<'a>,
        candidates: &'a WitnessCandidates,
    ) -> Self {
        let remaining = candidates.witnesses.clone();
        Self { check, change, changes, candidates, changes_data: OnceLock::new(), remaining, discounted: Vec::new() }
    }

    pub fn tests(&self) -> Vec<String> {
        self.remaining.iter().map(|witness| witness.test.clone()).collect()
    }

    pub fn finish(self) -> (Vec<Witness>, Vec<Discounted>) {
        (self.remaining, self.discounted)
    }

    /// Drops the tests that would pass with the wrong code too.
    pub async fn try_wrong_code(&mut self, executor: &CheckExecutor) -> Result<()> {
        if !self.changes_code() && !self.changes_data() {
            self.discount(Flaw::NoCodeChanged, |_| true);
        }
        let edits = &self.change.edits;
        let is_empty = |witness: &Witness| {
            edits
                .after(&witness.test)
                .is_some_and(|test| test.checks() == 0 && !test.body.iter().any(|token| token == "("))
        };
        self.discount(Flaw::ChecksNothing, |witness| witness.kind == WitnessKind::DidNotLoad && is_empty(witness));
        self.discount(Flaw::ReadsSource, |witness| edits.after(&witness.test).is_some_and(shadow::reads_bytecode));
        let tests: Vec<&str> =
            self.candidates.split.tests.iter().chain(&self.candidates.split.mixed).map(String::as_str).collect();
        let files: Vec<&str> = self.code_side().map(|(path, _)| path).collect();
        let may_read = shadow::may_read(edits, &tests, &files);
        let old_code =
            if self.is_coarse() { self.try_with_new_data(executor).await? } else { self.candidates.old_code.clone() };
        // A script has too many ways to read a file for its lines to tell.
        if (may_read || self.is_coarse()) && !self.remaining.is_empty() {
            self.try_same_text(executor, &old_code, may_read).await?;
        }
        self.try_scripts_knocked_out(executor).await?;
        self.try_knocked_out(executor, may_read).await
    }

    /// Drops the tests if their run with probes executed nothing that changed.
    pub fn require_execution(&mut self, trace: &Trace<'_>, analysis: &ReachAnalysis<'_>) {
        self.discount(Flaw::UnsteadyName, |witness| has_vanished(&trace.results, &witness.test));
        let has_passed = |witness: &Witness| trace.results.outcome(&witness.test) == Some(Outcome::Passed);
        let is_executed = |(path, changed): (&str, &ChangedSource<'_>)| {
            let is_loaded = match changed.language().runs_on_import() {
                true => trace.loaded.contains(path),
                false => analysis.is_loaded(path) || !changed.extent.points.is_empty(),
            };
            trace.ran.contains(path) || analysis.is_untraced(path) || (changed.changes_declarations() && is_loaded)
        };
        let is_beyond_probes = |(path, difference): (&str, &Difference<'_>)| match difference {
            Difference::Opaque => analysis.is_untraced(path),
            Difference::Deleted => true,
            _ => false,
        };
        let may_execute = self.sources().any(is_executed) || self.code_side().any(is_beyond_probes);
        if self.remaining.iter().all(has_passed) && !may_execute && !self.changes_data() {
            self.discount(Flaw::RunsNoChange, |_| true);
        }
    }

    fn discount(&mut self, flaw: Flaw, is_flawed: impl Fn(&Witness) -> bool) {
        let flawed = self.remaining.extract_if(.., |witness| is_flawed(witness));
        self.discounted.extend(flawed.map(|witness| Discounted { test: witness.test, flaw }));
    }

    fn code_side(&self) -> impl Iterator<Item = (&'a str, &'a Difference<'a>)> {
        self.changes.iter().filter(|(path, _)| !self.candidates.split.tests.iter().any(|test| test == path))
    }

    fn sources(&self) -> impl Iterator<Item = (&'a str, &'a ChangedSource<'a>)> {
        self.code_side().filter_map(|(path, difference)| match difference {
            Difference::Source(changed) if !changed.only_tests => Some((path, changed)),
            _ => None,
        })
    }

    /// Whether a whole check is the one witness, since it gives only an exit status.
    fn is_coarse(&self) -> bool {
        self.remaining.iter().any(|witness| witness.coarse)
    }

    fn test_edits(&self) -> impl Iterator<Item = &'a Edit> {
        let edits = &self.change.edits;
        self.candidates.split.tests.iter().chain(&self.candidates.split.mixed).filter_map(|path| edits.0.get(path))
    }

    /// The lines that the tests gain.
    fn new_test_text(&self) -> String {
        self.test_edits().flat_map(Edit::added_lines).collect::<Vec<_>>().join("\n")
    }

    fn changes_code(&self) -> bool {
        self.sources().next().is_some()
            || self.code_side().any(|(_, difference)| matches!(difference, Difference::Opaque | Difference::Deleted))
    }

    /// Whether data or configuration changed that the product may use. A file that only tests name is not that.
    fn changes_data(&self) -> bool {
        *self.changes_data.get_or_init(|| self.data().any(|path| self.may_serve_product(path)))
    }

    fn data(&self) -> impl Iterator<Item = &'a str> {
        self.code_side().filter(|(_, difference)| matches!(difference, Difference::Data)).map(|(path, _)| path)
    }

    fn is_product(&self, path: &str) -> bool {
        let tree = &self.change.tree;
        let is_test = is_for_tests(path, [tree, tree]) || self.candidates.split.tests.iter().any(|test| test == path);
        FileKind::of(path) == FileKind::Code && !is_test
    }

    /// The files of code that have this one's name in them.
    fn users_of(&self, path: &str) -> Vec<String> {
        let users = self.change.tree.mentions_of(&[file_name(path)]).into_iter().map(|(user, _)| user);
        users.filter(|user| FileKind::of(user) == FileKind::Code).collect()
    }

    fn may_serve_product(&self, path: &str) -> bool {
        let has_product = self.change.tree.files.iter().any(|path| self.is_product(path));
        let users = self.users_of(path);
        // Code may load a whole folder, and tools read the files that a project has long had.
        let may_be_read_unnamed = path.contains('/') || self.change.edits.0[path].before.text.is_some();
        !has_product || users.iter().any(|user| self.is_product(user)) || (users.is_empty() && may_be_read_unnamed)
    }

    async fn run(&self, executor: &CheckExecutor, onto: &Oid, files: &[(String, Vec<u8>)]) -> Result<Results> {
        let tree = executor.project_env.repo.with_files(onto, files)?;
        if !self.is_coarse() {
            return executor.run(&tree, self.check, Request::only(&self.tests())).await;
        }
        let results = executor.run(&tree, self.check, Request::default()).await?;
        Ok(thresholds::lift(executor, &tree, self.check, &results).await?.unwrap_or(results))
    }

    /// A whole check also fails on the old code for want of a new input, or of a line in a build file. Gives the old
    /// code with all such files.
    async fn try_with_new_data(&mut self, executor: &CheckExecutor) -> Result<Oid> {
        let is_for_the_check = |path: &&str| {
            let is_named_by_product = self.users_of(path).iter().any(|user| self.is_product(user));
            !is_named_by_product && (self.changes_code() || !self.may_serve_product(path))
        };
        let data: Vec<String> = self.data().filter(is_for_the_check).map(str::to_owned).collect();
        let tree = executor.project_env.repo.graft(&self.candidates.old_code, &self.change.tree.id, &data)?;
        if !data.is_empty() {
            let results = self.run(executor, &tree, &[]).await?;
            self.discount(Flaw::PassesWithoutCode, |witness| results.outcome(&witness.test) == Some(Outcome::Passed));
        }
        Ok(tree)
    }

    async fn try_same_text(&mut self, executor: &CheckExecutor, old_code: &Oid, may_read: bool) -> Result<()> {
        let old_code = executor.tree(old_code).await?;
        let mut old_with_new_text = Vec::new();
        let mut new_with_old_text = Vec::new();
        for (path, difference) in self.code_side() {
            let Some(new) = self.change.edits.0[path].after.text.as_deref() else { continue };
            let shadowed = |kept: &str, other: &str| {
                let has_grammar = matches!(difference, Difference::Source(_));
                let mut text = if has_grammar { shadow::with_lines_of(path, kept, other) } else { kept.to_owned() };
                if !has_grammar || self.is_coarse() {
                    text = shadow::with_block_of(path, &text, other);
                }
                (path.to_owned(), text.into_bytes())
            };
            match (difference, old_code.text(path)?) {
                (Difference::Inert, _) => old_with_new_text.push((path.to_owned(), new.into())),
                (Difference::Source(_) | Difference::Opaque, Some(old)) => {
                    old_with_new_text.push(shadowed(&old, new));
                    new_with_old_text.push(shadowed(new, &old));
                }
                (Difference::Source(_) | Difference::Opaque, None) if self.is_coarse() => {
                    old_with_new_text.push(shadowed("", new));
                }
                _ => {}
            }
        }
        if !old_with_new_text.is_empty() {
            let results = self.run(executor, &old_code.id, &old_with_new_text).await?;
            self.discount(Flaw::ReadsSource, |witness| results.outcome(&witness.test) == Some(Outcome::Passed));
        }
        if !may_read || new_with_old_text.is_empty() || self.remaining.is_empty() {
            return Ok(());
        }
        let results = self.run(executor, &self.change.tree.id, &new_with_old_text).await?;
        // A linter within a check may refuse the comments. It then does so beside the old tests too.
        let is_linted = self.is_coarse()
            && results.status != Some(0)
            && self.run(executor, &self.candidates.old_tests, &new_with_old_text).await?.status != Some(0);
        if !is_linted {
            self.discount(Flaw::ReadsSource, |witness| results.outcome(&witness.test) == Some(Outcome::Failed));
        }
        Ok(())
    }

    /// Does what `try_knocked_out` does for the languages that have no grammar here.
    async fn try_scripts_knocked_out(&mut self, executor: &CheckExecutor) -> Result<()> {
        let tests = self.new_test_text();
        let knocked_out = |(path, _): (&str, &Difference<'_>)| {
            Some((path.to_owned(), scripts::without_new(&self.change.edits.0[path], &tests)?.into_bytes()))
        };
        let files: Vec<_> = self.code_side().filter_map(knocked_out).collect();
        let lacked_a_name = |witness: &&Witness| {
            witness.coarse
                || witness.kind == WitnessKind::DidNotLoad
                || lacks_a_name(&self.candidates.on_old_code, &witness.test)
        };
        let suspects: BTreeSet<String> =
            self.remaining.iter().filter(lacked_a_name).map(|witness| witness.test.clone()).collect();
        if !files.is_empty() && !suspects.is_empty() {
            self.try_without_code(executor, &files, &suspects).await?;
        }
        Ok(())
    }

    /// Any test fails on the old code if it only names something new. It must also fail where that name exists, and
    /// no function does more than it did.
    async fn try_knocked_out(&mut self, executor: &CheckExecutor, may_read: bool) -> Result<()> {
        let edits = &self.change.edits;
        let functions = Functions::of(edits, self.code_side().map(|(path, _)| path), self.sources());
        let names = functions.new_names();
        let candidates = self.candidates;
        let new_test_text = self.new_test_text();
        let lacked_a_name = |witness: &&Witness| {
            let own_text = edits.after(&witness.test).map_or("", |test| &test.text);
            let source = if witness.coarse { new_test_text.as_str() } else { own_text };
            witness.kind == WitnessKind::DidNotLoad
                || lacks_a_name(&candidates.on_old_code, &witness.test)
                || words(source).any(|word| names.contains(word))
                || (may_read && self.sources().all(|(path, _)| edits.0[path].before.text.is_none()))
        };
        let mut suspects: BTreeSet<String> =
            self.remaining.iter().filter(lacked_a_name).map(|witness| witness.test.clone()).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        if self.is_coarse() && !self.test_edits().any(assertions::may_assert) {
            self.discount(Flaw::ChecksNothing, |_| true);
            return Ok(());
        }
        if functions.is_empty() {
            self.require_a_mention(&suspects);
            return Ok(());
        }
        let results = self.try_without_code(executor, &functions.as_before(), &suspects).await?;
        // An old body may not fit the new code around it, and then its failure shows nothing.
        suspects.retain(|test| results.did_not_load(test) || lacks_a_name(&results, test));
        if functions.changes_any() && self.remaining.iter().any(|witness| suspects.contains(&witness.test)) {
            let test_files = self.remaining.iter().filter_map(|witness| edits.0.get(place(&witness.test)));
            let mut texts = test_files.filter_map(|edit| edit.after.text.as_deref());
            // If the tests name no new function, what they lacked is a new parameter or field of the changed ones.
            let names_one = texts.any(|text| words(text).any(|word| names.contains(word)));
            let files = if names_one { functions.without_new() } else { functions.without_any() };
            self.try_without_code(executor, &files, &suspects).await?;
        }
        // A function with no empty value to return was made to fail, which fails even a test that only calls it.
        self.discount(Flaw::ChecksNothing, |witness| {
            witness.kind == WitnessKind::DidNotLoad
                && edits.after(&witness.test).is_some_and(|test| only_calls(test, &names))
        });
        Ok(())
    }

    async fn try_without_code(
        &mut self,
        executor: &CheckExecutor,
        files: &[(String, Vec<u8>)],
        suspects: &BTreeSet<String>,
    ) -> Result<Results> {
        let results = self.run(executor, &self.change.tree.id, files).await?;
        self.discount(Flaw::UnsteadyName, |witness| has_vanished(&results, &witness.test));
        self.discount(Flaw::PassesWithoutCode, |witness| {
            suspects.contains(&witness.test) && results.outcome(&witness.test) == Some(Outcome::Passed)
        });
        Ok(results)
    }

    /// A new constant or type has no body to knock out. A test of it must at least use a name from a changed line.
    fn require_a_mention(&mut self, suspects: &BTreeSet<String>) {
        let pieces = self.sources().flat_map(|(_, file)| {
            file.source.code_pieces().into_iter().filter(|piece| file.lines.contains(piece.lines.start()))
        });
        let names: BTreeSet<&str> =
            pieces.map(|piece| piece.text).filter(|text| text.contains(char::is_alphabetic)).collect();
        let edits = &self.change.edits;
        self.discount(Flaw::RunsNoChange, |witness| {
            let is_unrelated = |test: &TestSource| !test.tokens.iter().any(|token| names.contains(token.as_str()));
            witness.kind == WitnessKind::DidNotLoad
                && suspects.contains(&witness.test)
                && !names.is_empty()
                && edits.after(&witness.test).is_some_and(is_unrelated)
        });
    }
}

fn lacks_a_name(results: &Results, id: &str) -> bool {
    let Some(case) = results.cases.get(id) else { return false };
    case.outcome == Outcome::Broken || MISSING.iter().any(|sign| case.output.contains(sign))
}

/// Whether the test calls those functions, and has no way to look at what comes of it.
fn only_calls(test: &TestSource, functions: &BTreeSet<&str>) -> bool {
    let calls = test.body.windows(2).filter(|pair| pair[1] == "(" && pair[0].contains(char::is_alphabetic));
    let callees: Vec<&str> = calls.map(|pair| pair[0].as_str()).collect();
    let may_fail = |token: &String| matches!(token.as_str(), "!" | "?" | "should_panic" | "if" | "match" | "return");
    test.checks() == 0
        && !test.tokens.iter().any(may_fail)
        && !callees.is_empty()
        && callees.iter().all(|callee| functions.contains(callee))
}

/// Whether the test's file ran, and had no test of that name this time.
fn has_vanished(results: &Results, id: &str) -> bool {
    let has_neighbour = results.cases.keys().any(|other| place(other) == place(id));
    results.outcome(id).is_none() && !results.did_not_load(id) && has_neighbour
}
