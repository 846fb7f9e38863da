//! Finds runs and their nodes by name, and reads them. Nothing here needs the driver's lock.

use std::time::Duration;

use engine::{Engine, Node, RunView};
use protocol::text::{headline, some_of};
use protocol::{Problem, RunId};
use schedule::{Run, StepStatus};

use crate::whereabouts::locate;

/// A run with more events than this did more than answer a question, so it need not be read to find that out.
const MOST_EVENTS_OF_AN_ANSWER: u64 = 1000;
const POLL: Duration = Duration::from_millis(100);

/// The run with that name or branch, or with a name that starts or ends so. Without a name, it is the latest run that
/// did more than answer a question.
pub fn find(engine: &Engine, name: Option<&str>) -> Result<RunId, Problem> {
    let runs = engine.runs()?;
    let Some(name) = name.map(|name| name.trim_start_matches("devagent/")) else { return latest(engine, &runs) };
    let names = runs.iter().map(RunId::as_str);
    let matches: Vec<&str> = names.filter(|id| id.starts_with(name) || id.ends_with(name)).collect();
    let list = "`devagent status --all` lists them.";
    match matches[..] {
        _ if matches.contains(&name) => Ok(RunId::new(name)),
        [only] => Ok(RunId::new(only)),
        [] if engine.ledger().nodes(engine.root())?.contains(&RunId::new(name)) => Ok(RunId::new(name)),
        [] => Err(match engine.ledger().repository_of(&RunId::new(name))? {
            Some(root) => Problem::usage(format!("run {name} belongs to the checkout at {}", root.display()))
                .with_remedy("Give the command there, or name that folder with -C."),
            None => Problem::usage(format!("this repository has no run called {name}")).with_remedy(list),
        }),
        _ => Err(Problem::usage(format!("{name} could be any of {}", some_of(&matches, 4))).with_remedy(list)),
    }
}

fn latest(engine: &Engine, runs: &[RunId]) -> Result<RunId, Problem> {
    let is_work = |id: &&RunId| {
        engine.last_seq(id).is_ok_and(|seq| seq > MOST_EVENTS_OF_AN_ANSWER)
            || !engine.replay(id).is_ok_and(|run| run.preparation.is_chat_only())
    };
    runs.iter().find(is_work).or(runs.first()).cloned().ok_or_else(|| {
        Problem::usage("this repository has no runs").with_remedy("Start one with `devagent fix` or `devagent add`.")
    })
}

/// The node with that name below the run. The name may start with those of the node's parents.
pub fn find_node(engine: &Engine, id: &RunId, name: &str) -> Result<RunId, Problem> {
    let tree = engine.view(id)?.tree;
    let runs: Vec<&RunId> = tree.iter().flat_map(Node::all).filter_map(|node| node.run.as_ref()).collect();
    let exact = id.child(name);
    let ending = format!(".{name}");
    let labels: Vec<&str> = runs.iter().filter_map(|run| run.node_label()).collect();
    match runs.iter().filter(|run| run.as_str().ends_with(&ending)).collect::<Vec<_>>()[..] {
        _ if runs.contains(&&exact) => Ok(exact),
        [only] => Ok((*only).clone()),
        _ if labels.is_empty() => Err(Problem::usage("no step of the run has been given to a node of its own")
            .with_remedy("`devagent cancel` ends the whole run.")),
        _ => Err(Problem::usage(format!("{} does not name one node of the run", headline(name, 100)))
            .with_remedy(format!("Its nodes are {}.", some_of(&labels, 12)))),
    }
}

/// The root of the run's tree, and the names that lead from there down to the run.
pub fn path_to(engine: &Engine, id: &RunId) -> Result<(RunId, Vec<String>), Problem> {
    let Some(lineage) = engine.replay(id)?.spec.lineage else { return Ok((id.clone(), Vec::new())) };
    let (root, mut path) = path_to(engine, &lineage.parent)?;
    path.push(lineage.assignment.name);
    Ok((root, path))
}

/// The run's view with its costly parts: the estimate, which reads other runs, and a look at the user's files.
pub fn full_view(engine: &Engine, id: &RunId) -> Result<RunView, Problem> {
    let mut view = engine.view(id)?;
    view.estimate = engine.estimate(id, &view.run);
    // Where the checkout cannot be read, what the ledger says stands.
    let _ = look_at_files(engine, &mut view);
    Ok(view)
}

/// Brings what the view says of the user's files up to date.
pub fn look_at_files(engine: &Engine, view: &mut RunView) -> Result<(), Problem> {
    (view.whereabouts, view.run.conflicts) = locate(engine, &view.id, &view.run)?;
    Ok(())
}

/// Shows the engine's observer the run's events until nothing drives the run.
pub async fn follow(engine: &Engine, id: &RunId, from_start: bool) -> Result<(), Problem> {
    let mut seq = if from_start { 0 } else { engine.last_seq(id)? };
    loop {
        let is_driven = engine.is_driven(id);
        let records = engine.ledger().events_after(id, seq)?;
        for record in &records {
            engine.observer.event(record);
        }
        match records.last() {
            Some(last) => seq = last.seq,
            None if is_driven => tokio::time::sleep(POLL).await,
            None => return Ok(()),
        }
    }
}

/// The change that reports are about, whether or not it passed the gate.
pub fn diff(engine: &Engine, run: &Run) -> Result<String, Problem> {
    let outcome = run.result().and_then(|sprint| sprint.outcome.as_ref());
    let is_settled = run.focus().is_none_or(|step| run.steps[step].status() == StepStatus::Done);
    let tip = run.checkpoint().filter(|_| outcome.is_none() || (is_settled && run.steps.settled().len() > 1));
    // Once the branch is deleted, git may drop its commits.
    match tip.and_then(|tip| engine.repo.diff(&run.spec.base.snapshot, tip).ok()) {
        Some(diff) => Ok(diff),
        None => outcome.map_or(Ok(String::new()), |outcome| engine.text(&outcome.diff)),
    }
}
