//! A test that fails on the old code and passes on the new proves the change only if it depends on what the code does.

mod assertions;
mod functions;
mod scripts;
mod shadow;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use protocol::text::words;
use protocol::{Discounted, Flaw, Oid, Witness, WitnessKind};
use workspace::Tree;
use workspace::paths::file_name;

use self::functions::Functions;
use crate::check::Check;
use crate::edits::{Edit, TestSource};
use crate::error::Result;
use crate::file_kind::FileKind;
use crate::judge::Change;
use crate::reach::{ChangedSource, Changes, Difference, Inquiry, Trace};
use crate::results::{Outcome, Results, place};
use crate::runner::Request;
use crate::sides::{Sides, is_for_tests};
use crate::thresholds;
use crate::trials::Trials;

/// What a test prints that failed for want of a name.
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

/// One check's would-be witnesses, and the crossed run in which they failed.
pub(crate) struct Claim {
    pub witnesses: Vec<Witness>,
    pub sides: Sides,
    /// The candidate's tests on the base's code, and their results.
    pub old_code: Oid,
    pub on_old_code: Arc<Results>,
    /// The base's tests on the candidate's code.
    pub old_tests: Oid,
}

/// Sifts one check's witnesses.
pub(crate) struct Sieve<'a> {
    check: &'a Check,
    change: &'a Change,
    changes: &'a Changes<'a>,
    claim: &'a Claim,
    changes_data: OnceLock<bool>,
    standing: Vec<Witness>,
    discounted: Vec<Discounted>,
}

impl<'a> Sieve<'a> {
    pub fn new(check: &'a Check, change: &'a Change, changes: &'a Changes<'a>, claim: &'a Claim) -> Self {
        let standing = claim.witnesses.clone();
        Self { check, change, changes, claim, changes_data: OnceLock::new(), standing, discounted: Vec::new() }
    }

    pub fn tests(&self) -> Vec<String> {
        self.standing.iter().map(|witness| witness.test.clone()).collect()
    }

    pub fn finish(self) -> (Vec<Witness>, Vec<Discounted>) {
        (self.standing, self.discounted)
    }

    /// Drops the tests that would pass with the wrong code too.
    pub async fn try_wrong_code(&mut self, trials: &mut Trials) -> Result<()> {
        if !self.changes_code() && !self.changes_data() {
            self.discount(Flaw::NoCodeChanged, |_| true);
        }
        let edits = &self.change.edits;
        let is_empty = |witness: &Witness| {
            edits.after(&witness.test).is_some_and(|test| test.checks() == 0 && !test.body.iter().any(|it| it == "("))
        };
        self.discount(Flaw::ChecksNothing, |witness| witness.kind == WitnessKind::DidNotLoad && is_empty(witness));
        self.discount(Flaw::ReadsSource, |witness| edits.after(&witness.test).is_some_and(shadow::reads_bytecode));
        let tests: Vec<&str> =
            self.claim.sides.tests.iter().chain(&self.claim.sides.mixed).map(String::as_str).collect();
        let files: Vec<&str> = self.code_side().map(|(path, _)| path).collect();
        let may_read = shadow::may_read(edits, &tests, &files);
        let old_code =
            if self.is_coarse() { self.try_with_new_data(trials).await? } else { self.claim.old_code.clone() };
        // A script has too many ways to read a file for its lines to tell.
        if (may_read || self.is_coarse()) && !self.standing.is_empty() {
            self.try_same_text(trials, &old_code, may_read).await?;
        }
        self.try_scripts_knocked_out(trials).await?;
        self.try_knocked_out(trials, may_read).await
    }

    /// Drops the tests if their run with probes executed nothing that changed.
    pub fn require_execution(&mut self, trace: &Trace<'_>, inquiry: &Inquiry<'_>) {
        self.discount(Flaw::UnsteadyName, |witness| has_vanished(&trace.results, &witness.test));
        let has_passed = |witness: &Witness| trace.results.outcome(&witness.test) == Some(Outcome::Passed);
        let is_executed = |(path, changed): (&str, &ChangedSource<'_>)| {
            let is_loaded = match changed.language().runs_on_import() {
                true => trace.loaded.contains(path),
                false => inquiry.is_loaded(path) || !changed.extent.points.is_empty(),
            };
            trace.ran.contains(path) || inquiry.is_untraced(path) || (changed.changes_declarations() && is_loaded)
        };
        let is_beyond_probes = |(path, difference): (&str, &Difference<'_>)| match difference {
            Difference::Opaque => inquiry.is_untraced(path),
            Difference::Deleted => true,
            _ => false,
        };
        let may_execute = self.sources().any(is_executed) || self.code_side().any(is_beyond_probes);
        if self.standing.iter().all(has_passed) && !may_execute && !self.changes_data() {
            self.discount(Flaw::RunsNoChange, |_| true);
        }
    }

    fn discount(&mut self, flaw: Flaw, is_flawed: impl Fn(&Witness) -> bool) {
        let flawed = self.standing.extract_if(.., |witness| is_flawed(witness));
        self.discounted.extend(flawed.map(|witness| Discounted { test: witness.test, flaw }));
    }

    fn code_side(&self) -> impl Iterator<Item = (&'a str, &'a Difference<'a>)> {
        self.changes.iter().filter(|(path, _)| !self.claim.sides.tests.iter().any(|test| test == path))
    }

    fn sources(&self) -> impl Iterator<Item = (&'a str, &'a ChangedSource<'a>)> {
        self.code_side().filter_map(|(path, difference)| match difference {
            Difference::Source(changed) if !changed.only_tests => Some((path, changed)),
            _ => None,
        })
    }

    /// Whether a whole check is the one witness, since it gives only an exit status.
    fn is_coarse(&self) -> bool {
        self.standing.iter().any(|witness| witness.coarse)
    }

    fn test_edits(&self) -> impl Iterator<Item = &'a Edit> {
        let edits = &self.change.edits;
        self.claim.sides.tests.iter().chain(&self.claim.sides.mixed).filter_map(|path| edits.0.get(path))
    }

    /// The lines that the tests gain.
    fn new_test_text(&self) -> String {
        self.test_edits().flat_map(Edit::added_lines).collect::<Vec<_>>().join("\n")
    }

    fn changes_code(&self) -> bool {
        self.sources().next().is_some()
            || self.code_side().any(|(_, it)| matches!(it, Difference::Opaque | Difference::Deleted))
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
        let is_test = is_for_tests(path, [tree, tree]) || self.claim.sides.tests.iter().any(|test| test == path);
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

    async fn run(&self, trials: &mut Trials, onto: &Oid, files: &[(String, Vec<u8>)]) -> Result<Results> {
        let tree = trials.site.repo.with_files(onto, files)?;
        if !self.is_coarse() {
            return trials.run(&tree, self.check, Request { only: &self.tests(), ..Request::default() }).await;
        }
        let results = trials.run(&tree, self.check, Request::default()).await?;
        Ok(thresholds::lift(trials, &tree, self.check, &results).await?.unwrap_or(results))
    }

    /// A whole check also fails on the old code for want of a new input, or of a line in a build file. Gives the old
    /// code with all such files.
    async fn try_with_new_data(&mut self, trials: &mut Trials) -> Result<Oid> {
        let is_for_the_check = |path: &&str| {
            let is_named_by_product = self.users_of(path).iter().any(|user| self.is_product(user));
            !is_named_by_product && (self.changes_code() || !self.may_serve_product(path))
        };
        let data: Vec<String> = self.data().filter(is_for_the_check).map(str::to_owned).collect();
        let tree = trials.site.repo.graft(&self.claim.old_code, &self.change.tree.id, &data)?;
        if !data.is_empty() {
            let results = self.run(trials, &tree, &[]).await?;
            self.discount(Flaw::PassesWithoutCode, |witness| results.outcome(&witness.test) == Some(Outcome::Passed));
        }
        Ok(tree)
    }

    async fn try_same_text(&mut self, trials: &mut Trials, old_code: &Oid, may_read: bool) -> Result<()> {
        let old_code = Tree::open(&trials.site.repo, old_code)?;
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
            let results = self.run(trials, &old_code.id, &old_with_new_text).await?;
            self.discount(Flaw::ReadsSource, |witness| results.outcome(&witness.test) == Some(Outcome::Passed));
        }
        if !may_read || new_with_old_text.is_empty() || self.standing.is_empty() {
            return Ok(());
        }
        let results = self.run(trials, &self.change.tree.id, &new_with_old_text).await?;
        // A linter within a check may refuse the comments. It then does so beside the old tests too.
        let is_linted = self.is_coarse()
            && results.status != Some(0)
            && self.run(trials, &self.claim.old_tests, &new_with_old_text).await?.status != Some(0);
        if !is_linted {
            self.discount(Flaw::ReadsSource, |witness| results.outcome(&witness.test) == Some(Outcome::Failed));
        }
        Ok(())
    }

    /// As `try_knocked_out`, for the languages that have no grammar here.
    async fn try_scripts_knocked_out(&mut self, trials: &mut Trials) -> Result<()> {
        let tests = self.new_test_text();
        let knocked_out = |(path, _): (&str, &Difference<'_>)| {
            Some((path.to_owned(), scripts::without_new(&self.change.edits.0[path], &tests)?.into_bytes()))
        };
        let files: Vec<_> = self.code_side().filter_map(knocked_out).collect();
        let lacked_a_name = |witness: &&Witness| {
            witness.coarse
                || witness.kind == WitnessKind::DidNotLoad
                || lacks_a_name(&self.claim.on_old_code, &witness.test)
        };
        let suspects: BTreeSet<String> =
            self.standing.iter().filter(lacked_a_name).map(|witness| witness.test.clone()).collect();
        if !files.is_empty() && !suspects.is_empty() {
            self.try_without_code(trials, &files, &suspects).await?;
        }
        Ok(())
    }

    /// Any test fails on the old code if it only names something new. It must also fail where that name exists, and
    /// no function does more than it did.
    async fn try_knocked_out(&mut self, trials: &mut Trials, may_read: bool) -> Result<()> {
        let edits = &self.change.edits;
        let functions = Functions::of(edits, self.code_side().map(|(path, _)| path), self.sources());
        let names = functions.new_names();
        let claim = self.claim;
        let new_test_text = self.new_test_text();
        let lacked_a_name = |witness: &&Witness| {
            let own_text = edits.after(&witness.test).map_or("", |test| &test.text);
            let source = if witness.coarse { new_test_text.as_str() } else { own_text };
            witness.kind == WitnessKind::DidNotLoad
                || lacks_a_name(&claim.on_old_code, &witness.test)
                || words(source).any(|word| names.contains(word))
                || (may_read && self.sources().all(|(path, _)| edits.0[path].before.text.is_none()))
        };
        let mut suspects: BTreeSet<String> =
            self.standing.iter().filter(lacked_a_name).map(|witness| witness.test.clone()).collect();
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
        let results = self.try_without_code(trials, &functions.as_before(), &suspects).await?;
        // An old body may not fit the new code around it, and then its failure shows nothing.
        suspects.retain(|test| results.did_not_load(test) || lacks_a_name(&results, test));
        if functions.changes_any() && self.standing.iter().any(|witness| suspects.contains(&witness.test)) {
            let test_files = self.standing.iter().filter_map(|witness| edits.0.get(place(&witness.test)));
            let mut texts = test_files.filter_map(|edit| edit.after.text.as_deref());
            // If the tests name no new function, what they lacked is a new parameter or field of the changed ones.
            let names_one = texts.any(|text| words(text).any(|word| names.contains(word)));
            let files = if names_one { functions.without_new() } else { functions.without_any() };
            self.try_without_code(trials, &files, &suspects).await?;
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
        trials: &mut Trials,
        files: &[(String, Vec<u8>)],
        suspects: &BTreeSet<String>,
    ) -> Result<Results> {
        let results = self.run(trials, &self.change.tree.id, files).await?;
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
            pieces.map(|piece| piece.text).filter(|it| it.contains(char::is_alphabetic)).collect();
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
