//! Checks which kinds of task a diff fits.

mod behaviour;
mod role;
mod test_side;
mod tokens;

use protocol::{Fit, StepKind};
use workspace::Tree;

use self::role::Role;
pub(crate) use self::test_side::TestSide;
use super::Change;
use super::edits::Edits;

const MOST_OTHER_FILES: usize = 20;

pub(crate) fn of(base: &Tree, change: &Change) -> Fit {
    of_edits(&change.edits, &TestSide::of(&change.edits, [base, &change.tree]))
}

fn of_edits(edits: &Edits, tests: &TestSide) -> Fit {
    let mut fit = Fit { altered_tests: tests.altered(edits), ..Fit::default() };
    let mut product = Vec::new();
    for (path, edit) in &edits.0 {
        let role = Role::of(edit, tests);
        if !matches!(role, Role::Prose | Role::Comments) {
            fit.misfits
                .entry(StepKind::Docs)
                .or_insert_with(|| format!("it changes more than prose or comments in {path}"));
        }
        match role {
            Role::Product(after) => product.push((path.clone(), edit.before.text.clone(), after)),
            Role::Prose | Role::Configuration if fit.other_files.len() < MOST_OTHER_FILES => {
                fit.other_files.push(path.clone());
            }
            _ => {}
        }
    }
    let product: Edits = product.into_iter().collect();
    if let Some(path) = product.0.keys().next() {
        let why = format!("it changes product code in {path}");
        fit.misfits.extend([(StepKind::Chore, why.clone()), (StepKind::Test, why)]);
    } else if tests.files().next().is_none() {
        fit.misfits.insert(StepKind::Test, "it changes no test".into());
    }
    if let Some(why) = tests.changed_expectation(edits).or_else(|| behaviour::sign_of_change(&product)) {
        fit.misfits.insert(StepKind::Refactor, why);
    }
    fit
}

#[cfg(test)]
mod tests;
