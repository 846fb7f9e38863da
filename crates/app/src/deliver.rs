//! `apply` and `undo`: the only code that writes the user's files.

use engine::{Driver, Engine};
use gate::proof::Proof;
use protocol::text::{shell_word, some_of};
use protocol::{Event, Problem, ProblemKind, RunId, Verdict};
pub use repo::Direction;
use repo::{Backup, Checkout, Plan, Receipt, Repo, RepoError, TransactionLabel};
use schedule::Run;

use crate::recovery::{finish, recover_in, roll_back};

/// How often the merge is made, if the user saves one of its files each time.
const MOST_TRIES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    Refuse,
    Markers,
}

#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// The files that were written or deleted.
    pub paths: Vec<String>,
    /// The files among `paths` that were deleted.
    pub deleted: Vec<String>,
    /// The files among `paths` that now have conflict markers.
    pub marked: Vec<String>,
    /// The files that were left as they are, because markers cannot show their conflict.
    pub skipped: Vec<String>,
    /// Whatever else the person must know.
    pub notes: Vec<String>,
    /// What the person must run, to have the packages that the checks ran with.
    pub installs: Vec<String>,
    /// Whether the opposite command can reverse the delivery.
    pub is_reversible: bool,
}

impl Delivery {
    pub fn has_conflicts(&self) -> bool {
        !self.marked.is_empty() || !self.skipped.is_empty()
    }
}

/// Merges what the gate let through into the working files. If the run's steps have not yet been gated together,
/// they are now, and `accept_tests` names more tests that they may change.
pub async fn apply(
    engine: &Engine,
    driver: &Driver<'_>,
    on_conflict: OnConflict,
    accept_tests: &[String],
) -> Result<Delivery, Problem> {
    let run = driver.run().clone();
    let snapshot = &run.spec.base.snapshot;
    let tip = run.branch_tip();
    if run.checkpoint().is_none() && run.applied.is_none() {
        let message = format!("run {} has no change that the gate let through", driver.id());
        return Err(
            match run.result().filter(|result| result.report().is_some()).and_then(schedule::Sprint::verdict) {
                Some(verdict) if verdict > Verdict::Rejected => {
                    unapproved(format!("{message}: its verdict is {verdict}"))
                }
                _ => Problem::refused(message).with_remedy("`devagent show` says why."),
            },
        );
    }
    if let Some((verdict, why)) = run.final_gate.refusal() {
        let message = format!("each step of run {} held, but taken together, {why}", driver.id());
        return Err(match verdict {
            Verdict::Rejected => {
                Problem::refused(message).with_remedy("`devagent steer` or `devagent rewind` can fix that.")
            }
            _ => unapproved(message),
        });
    }
    let repo = &engine.repo;
    if repo.resolve(tip.as_str())?.is_none() {
        let message = format!("the branch of run {} was deleted, and git has dropped its commits", driver.id());
        return Err(Problem::refused(message).with_remedy("`devagent show` still has the report."));
    }
    if run.has_ungated_branch() {
        Box::pin(gate_branch(engine, driver, &run, accept_tests)).await?;
    }
    let mut delivery = deliver(engine, driver, Direction::Apply, on_conflict, || {
        let receipt = receipt(engine, driver.id(), &run)?;
        if receipt.is_reverted(repo)? {
            return Ok(Plan::apply(repo, snapshot, tip, Receipt::default())?);
        }
        // Only what is new since the last time, unless nothing is: then the person may have lost part of the change.
        let from = run.applied.as_ref().filter(|applied| *applied != tip).unwrap_or(snapshot);
        Ok(Plan::apply(repo, from, tip, receipt)?)
    })?;
    delivery.is_reversible = true;
    delivery.installs = run.judgement().map(|judgement| judgement.installs.clone()).unwrap_or_default();
    delivery.notes.extend(branch_note(repo, "the run started", run.spec.base.branch.as_deref()));
    if !delivery.has_conflicts() {
        delivery.notes.extend(drift_note(repo, &run));
    }
    Ok(delivery)
}

/// Judges the checkpoints together, for a run that has not got as far as its own final check.
async fn gate_branch(engine: &Engine, driver: &Driver<'_>, run: &Run, accept_tests: &[String]) -> Result<(), Problem> {
    let snapshot = &run.spec.base.snapshot;
    let tree = engine.repo.tree_of(run.branch_tip())?;
    let delivered = run.without_provisional_steps();
    let mut terms = engine::policy_of_run(&delivered, engine.person());
    // The steps that are still to come may be the ones that meet the run's goal.
    terms.goal = None;
    terms.options.coverage.get_or_insert(false);
    terms.options.mutate = false;
    terms.options.accept_tests.extend_from_slice(accept_tests);
    let options = terms.options.clone();

    engine.observer.step("the run is unfinished, so its steps so far are gated together");
    let site = engine.project(snapshot, &options, Some(run.grants.clone()))?;
    let (judgement, evidence) = engine::judge_in_scratch(engine, &site, &tree, terms).await?;
    if judgement.verdict() < run.required_of_whole() {
        let message = format!("each step of run {} held, but taken together, {}", driver.id(), judgement.reason());
        let remedy = "Finish the run, or go back with `devagent rewind STEP`.";
        return Err(match judgement.verdict() {
            Verdict::Rejected => Problem::refused(message).with_remedy(remedy),
            Verdict::NeedsReview => Problem::new(ProblemKind::Waiting, message)
                .with_remedy(format!("{remedy} To take it as it is: `devagent apply --accept-tests PATTERN`.")),
            _ => Problem::new(ProblemKind::Waiting, message).with_remedy(remedy),
        });
    }
    let approved_by = run.steps.iter().find_map(|step| step.checkpoint.as_ref()?.approved_by.clone());
    let draft = engine::proofs::draft(engine, snapshot, options, judgement, evidence)?;
    let sealed = engine::proofs::seal(engine, &tree, Proof { run: Some(driver.id().clone()), approved_by, ..draft })?;
    Ok(engine.repo.annotate(&[&tree], &sealed.note)?)
}

/// Takes what `apply` wrote out of the working files, and leaves every other edit.
pub fn undo(engine: &Engine, driver: &Driver<'_>, on_conflict: OnConflict) -> Result<Delivery, Problem> {
    let run = driver.run().clone();
    let repo = &engine.repo;
    if run.applied.is_none() && Receipt::returned(repo, driver.id())?.is_empty() {
        let message = format!("run {} is not applied, so there is nothing to undo", driver.id());
        return Err(Problem::refused(message).with_remedy("Name another run with --run."));
    }
    let has_branch = repo.resolve(&engine::tip_ref(driver.id(), &run.spec))?.is_some();
    let mut applied_on = None;
    let mut delivery = deliver(engine, driver, Direction::Undo, on_conflict, || {
        let receipt = receipt(engine, driver.id(), &run)?;
        applied_on.clone_from(&receipt.branch);
        Ok(Plan::undo(repo, &receipt, !has_branch)?)
    })?;
    delivery.is_reversible = has_branch;
    delivery.notes.extend(branch_note(repo, "the run was applied", applied_on.as_deref()));
    Ok(delivery)
}

/// What `apply` has written for the run. Earlier versions kept no receipt, but their events name the files.
pub(crate) fn receipt(engine: &Engine, id: &RunId, run: &Run) -> Result<Receipt, Problem> {
    let repo = &engine.repo;
    let Some(applied) = &run.applied else { return Ok(Receipt::returned(repo, id)?) };
    if let Some(receipt) = Receipt::load(repo, id)? {
        return Ok(receipt);
    }
    let mut written = Vec::new();
    for event in engine.ledger().events_since(id, |event| matches!(event, Event::Undone { .. }))? {
        if let Event::Applied { paths, .. } = event {
            written.extend(paths);
        }
    }
    Ok(Receipt::from_commits(repo, &run.spec.base.snapshot, applied, &written)?)
}

/// Carries out a plan and records it, or leaves the files as they were.
fn deliver(
    engine: &Engine,
    driver: &Driver<'_>,
    direction: Direction,
    on_conflict: OnConflict,
    mut make_plan: impl FnMut() -> Result<Plan, Problem>,
) -> Result<Delivery, Problem> {
    let checkout = Checkout::lock(&engine.repo)?;
    let mut notes = recover_in(engine, &checkout)?;
    engine.ledger().sync_every_write()?;
    let label = TransactionLabel { direction, run: driver.id().clone(), seq: engine.last_seq(driver.id())? };
    let mut tries = 0;
    loop {
        tries += 1;
        let plan = make_plan()?;
        refuse_conflicts(&plan, direction, on_conflict)?;
        if direction == Direction::Undo && plan.finds_nothing_to_undo() {
            notes.push("if the change comes back, from a stash or with a branch, `devagent undo` takes it out".into());
            return Ok(Delivery { notes, ..Delivery::default() });
        }
        let begun = checkout.begin(label.clone(), &plan);
        let was_saved = matches!(begun, Err(RepoError::Saved(_)));
        let recorded = begun.map_err(Problem::from).and_then(|kept| {
            driver.journal().record(event_of(&plan, direction))?;
            Ok(kept)
        });
        let problem = match recorded {
            Ok(kept) => {
                notes.extend(only_copies_note(&kept));
                // The change stands by now, and the next command tidies up if this cannot.
                notes.extend(finish(&checkout).unwrap_or_else(|problem| vec![problem.message]));
                let paths = plan.paths();
                let deleted = plan.deleted();
                let Plan { marked, skipped, .. } = plan;
                return Ok(Delivery { paths, deleted, marked, skipped, notes, ..Delivery::default() });
            }
            Err(problem) => problem,
        };
        let unmerged = roll_back(&checkout, &label)?;
        if !unmerged.is_empty() {
            return Err(Problem { message: format!("{}; {}", problem.message, unmerged.join("; ")), ..problem });
        }
        if !was_saved || tries == MOST_TRIES {
            return Err(Problem { message: format!("{}, so nothing was changed", problem.message), ..problem });
        }
    }
}

/// Says if the checkout is in the middle of a git command, or on another branch than when `what` happened.
fn branch_note(repo: &Repo, what: &str, branch: Option<&str>) -> Option<String> {
    if let Some(command) = repo.unfinished_command() {
        return Some(format!(
            "a git {command} is under way here, and going on with it or aborting it affects these files"
        ));
    }
    let branch = branch?;
    match repo.current_branch().ok()? {
        Some(current) if current == branch => None,
        Some(current) => Some(format!("{what} on the branch {branch}, and you are on {current}")),
        None => Some(format!("{what} on the branch {branch}, and you are on no branch")),
    }
}

/// Says where the working files now differ from the tree that the gate judged.
fn drift_note(repo: &Repo, run: &Run) -> Option<String> {
    let mut command = "devagent verify".to_owned();
    for check in &run.spec.options.checks {
        command.push_str(" --check ");
        command.push_str(&shell_word(check));
    }
    let advice = format!("`{command}` judges them as they are");
    match repo.snapshot().and_then(|now| repo.changes(run.branch_tip(), &now.tree)) {
        Ok(changes) if changes.is_empty() => None,
        Ok(changes) => {
            let paths: Vec<String> = changes.into_iter().map(|change| change.path).collect();
            Some(format!("your files have changed since the verdict, in {}. {advice}", some_of(&paths, 5)))
        }
        Err(error) => Some(format!("your files may have changed since the verdict: {error}")),
    }
}

fn unapproved(message: String) -> Problem {
    Problem::new(ProblemKind::Waiting, message)
        .with_remedy("Read it with `devagent show`. To take it anyway: `devagent approve --apply`.")
}

/// Markers are refused too if there is nothing to write, so that the ledger never records what did not happen.
fn refuse_conflicts(plan: &Plan, direction: Direction, on_conflict: OnConflict) -> Result<(), Problem> {
    let conflicts = plan.conflicts();
    let has_writes = !plan.paths().is_empty();
    if conflicts.is_empty() || (on_conflict == OnConflict::Markers && has_writes) {
        return Ok(());
    }
    if !plan.not_checked_out.is_empty() {
        let files = some_of(&plan.not_checked_out, 8);
        let message = format!("the run changes {files}, which your sparse checkout leaves out, so nothing was changed");
        return Err(Problem::refused(message)
            .with_remedy("Check that out with `git sparse-checkout add FOLDER`, and try again."));
    }
    let message = format!("your edits conflict with the run's in {}, so nothing was changed", some_of(&conflicts, 8));
    let command = direction.command();
    let remedy = if !has_writes {
        "Markers cannot show that: the file is binary, moved or deleted, or has markers already. \
         `devagent show` has the change, for you to merge by hand."
            .to_owned()
    } else if plan.marked.is_empty() {
        format!("Markers cannot show that. `devagent {command} --markers` writes the other files, and leaves those.")
    } else {
        format!("`devagent {command} --markers` writes both versions, for you to choose between.")
    };
    Err(Problem::refused(message).with_remedy(remedy))
}

fn event_of(plan: &Plan, direction: Direction) -> Event {
    let paths = plan.paths();
    let conflicts = plan.conflicts();
    match direction {
        Direction::Apply => Event::Applied { paths, conflicts },
        Direction::Undo => Event::Undone { paths, conflicts },
    }
}

fn only_copies_note(kept: &[Backup]) -> Option<String> {
    if kept.is_empty() {
        return None;
    }
    let places: Vec<String> = kept.iter().map(|file| file.copy.display().to_string()).collect();
    Some(format!("what this deleted or gave up is in no commit of yours, so it is kept as {}", some_of(&places, 8)))
}
