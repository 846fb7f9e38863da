//! Finds out whether edited tests can still fail. An edit to a helper, a hook or a loop can leave every test green
//! and unable to be anything else, so the old and the new tests are both run on code that is broken on purpose.

use std::collections::BTreeSet;

use futures_util::future::try_join;
use protocol::Oid;
use protocol::text::words;
use syntax::{Language, Source};
use workspace::Tree;

use super::insertions::Insertions;
use super::stubs::knock_out;
use crate::change::edits::is_test;
use crate::change::split::is_for_tests;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::Results;
use crate::runner::Request;

/// At most this many test files are read, and this many product files.
const MOST_FILES: usize = 200;
/// These functions keep their bodies. Without them, a test would not get as far as its assertions.
const SPARED: &[&str] = &["__init__", "new", "constructor", "main", "init"];

/// The results of the old and of the new tests, where the functions that they name do nothing.
/// `None` if the old tests do not notice even that.
pub(crate) async fn run(
    executor: &CheckExecutor,
    check: &Check,
    [old_tests, new_tests]: [&Oid; 2],
    edited: &[String],
    request: Request<'_>,
) -> Result<Option<[Results; 2]>> {
    let old_tests = executor.tree(old_tests).await?;
    let new_tests = executor.tree(new_tests).await?;
    let names = names_in_tests(&old_tests, edited)?;
    let request = Request { expects_failures: true, ..request };
    let Some(broken_old) = with_knocked_out(executor, &old_tests, &names)? else { return Ok(None) };
    let Some(broken_new) = with_knocked_out(executor, &new_tests, &names)? else { return Ok(None) };
    let (old, new) =
        try_join(executor.run(&broken_old, check, request), executor.run(&broken_new, check, request)).await?;
    Ok(old.status.is_some_and(|status| status != 0).then_some([old, new]))
}

/// The tree, with the functions that its tests name doing nothing. `None` if there are no such functions.
pub(crate) fn without_tested_functions(executor: &CheckExecutor, tree: &Tree) -> Result<Option<Oid>> {
    with_knocked_out(executor, tree, &names_in_tests(tree, &[])?)
}

/// The words of the edited files and of other tests, which an edited helper or hook may serve.
fn names_in_tests(tree: &Tree, edited: &[String]) -> Result<BTreeSet<String>> {
    let others = sources(tree).filter(|path| is_for_tests(path, [tree, tree]));
    let paths: Vec<String> = edited.iter().chain(others).take(MOST_FILES).cloned().collect();
    let texts = tree.texts(&paths)?;
    let names = texts.iter().flatten().flat_map(|text| words(text)).filter(|word| !SPARED.contains(word));
    Ok(names.map(str::to_owned).collect())
}

fn with_knocked_out(executor: &CheckExecutor, tree: &Tree, names: &BTreeSet<String>) -> Result<Option<Oid>> {
    let product = sources(tree).filter(|path| !is_for_tests(path, [tree, tree]));
    let paths: Vec<String> = product.take(MOST_FILES).cloned().collect();
    let mut files = Vec::new();
    for (path, text) in paths.iter().zip(tree.texts(&paths)?) {
        let Some(source) = text.and_then(|text| Source::parse(path, text)) else { continue };
        let mut tests = source.inline_test_ranges();
        tests.extend(
            source.functions().into_iter().filter(|function| is_test(&source, function)).map(|test| test.whole),
        );
        let mut bodies = source.bodies();
        bodies.retain(|body| names.contains(&body.name) && !tests.iter().any(|test| test.contains(&body.range.start)));
        // A null pointer would crash the whole run, whatever the tests check.
        bodies.retain(|body| !body.returns.iter().any(|kind| kind.contains('*')));
        let mut file = Insertions::new(&source);
        for body in &bodies {
            knock_out(&mut file, body);
        }
        if !bodies.is_empty() {
            files.push((path.clone(), file.into_bytes()));
        }
    }
    if files.is_empty() {
        return Ok(None);
    }
    Ok(Some(executor.project_env.repo.with_files(&tree.id, &files)?))
}

fn sources(tree: &Tree) -> impl Iterator<Item = &String> {
    tree.files.iter().filter(|path| Language::of(path).is_some())
}
