//! Starts a run: snapshots the checkout, and names the run and its branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use ledger::DriverLock;
use plan::MAX_GOAL_BYTES;
use protocol::text::words;
use protocol::{
    Base, Conversation, FreeRequest, Goal, Intent, Message, ModelChoice, Options, Plan, Problem, RequestKind, Role,
    RunId, RunSpec,
};
use publish::Mirror;
use workspace::ProjectEnv;

use crate::engine::Engine;
use crate::masking::{masked, refuse_secret_in_checks};
use crate::owners::mark_as_ours;
use crate::refs::private_refs;
use crate::store::Journal;
use crate::sync::blocking;

/// All that a new run is asked to do, and on what terms.
pub struct Order {
    pub goal: Goal,
    pub plan: Option<Plan>,
    pub request: Option<FreeRequest>,
    pub conversation: Option<Conversation>,
    pub images: Vec<Message>,
    /// The backtrace in a core file that came with the request.
    pub backtrace: Option<String>,
    pub model: ModelChoice,
    pub stronger_model: Option<ModelChoice>,
    pub models: BTreeMap<Role, ModelChoice>,
    pub options: Options,
}

pub(super) struct NewRun<'a> {
    pub journal: Journal<'a>,
    pub lock: DriverLock,
    /// The project at the snapshot, which the first job need not read again.
    pub project: Arc<ProjectEnv>,
}

pub(super) async fn start(engine: &Engine, order: Order) -> Result<NewRun<'_>, Problem> {
    let Order { goal, plan, request, conversation, images, backtrace, model, stronger_model, models, options } = order;
    if goal.text.len() > MAX_GOAL_BYTES {
        return Err(too_long());
    }
    if options.depth_limit() > 0 && (options.jobs.or(options.max_depth).is_some() || options.pr_per_step) {
        repo::GitVersion::find(&engine.env)?.require_merges()?;
    }
    let repo = engine.repo.clone();
    let snapshot = blocking(move || repo.snapshot()).await?;
    let options = engine.with_set_up(&snapshot.commit, options)?;
    // Whatever is wrong with the settings or the sandbox shows before there is a run to clean up.
    let project = engine.project(&snapshot.commit, &options, None)?;
    let secrets = engine.secrets();
    refuse_secret_in_checks(secrets, &options.checks)?;
    let has_secret = secrets.masked(&goal.text) != goal.text;
    // The run's name is made of the goal's words.
    let goal = masked(secrets, goal)?;
    let prefix = if engine.repo.knows_branch(RunId::BRANCH_FOLDER)? { RunId::FLAT_PREFIX } else { "" };
    let id = RunId::new(format!("{prefix}{}", name(&goal)));
    if options.pr_per_step {
        Mirror::refuse_private_base(engine.forge_config(), &private_refs(&id), &snapshot, &options).await?;
    }
    let spec = RunSpec {
        goal,
        repository: engine.root().to_owned(),
        base: Base { snapshot: snapshot.commit, head: snapshot.head, branch: snapshot.branch },
        model,
        stronger_model,
        images: if images.is_empty() { None } else { Some(engine.put_json(&images)?) },
        options,
        models,
        plan,
        backtrace,
        request,
        conversation,
        lineage: None,
    };
    let spec = masked(secrets, spec)?;
    let lock = engine.ledger().lock(&id)?;
    keep_snapshot(engine, &id, &spec)?;
    // The mark only helps after a move, and a question can be asked of a checkout that is read-only.
    mark_as_ours(engine, &id);
    let journal = Journal::create(engine, id, spec, None)?;
    for note in snapshot.notes {
        journal.note(note)?;
    }
    if has_secret {
        journal.note("your request holds a secret, which is masked for the model and in the ledger".into())?;
    }
    Ok(NewRun { journal, lock, project })
}

/// A question or a plan gets no branch. Its first checkpoint, if it ever has one, makes that.
fn keep_snapshot(engine: &Engine, id: &RunId, spec: &RunSpec) -> Result<(), Problem> {
    let Base { snapshot, head, .. } = &spec.base;
    let changes_nothing = |request: &FreeRequest| request.plan_only || request.kind == Some(RequestKind::Question);
    if !spec.request.as_ref().is_some_and(changes_nothing) {
        engine.repo.create_branch(&id.branch(), snapshot)?;
    } else if head.as_ref() != Some(snapshot) {
        engine.repo.set_ref(&(private_refs(id) + "snapshot"), snapshot)?;
    }
    Ok(())
}

pub(super) fn too_long() -> Problem {
    Problem::usage(format!("the request is over {} KiB", MAX_GOAL_BYTES >> 10))
        .with_remedy("Put the details in a file in the repository, and name it in the request.")
}

/// A few words of the goal, and enough chance to be unique.
fn name(goal: &Goal) -> String {
    let (verb, text) = match goal.intent {
        Intent::FixTests => ("fix", "tests"),
        Intent::Fix => ("fix", goal.text.as_str()),
        Intent::Feature => ("add", goal.text.as_str()),
        _ => ("run", goal.text.as_str()),
    };
    let words = words(text).flat_map(|word| word.split('_')).map(str::to_ascii_lowercase);
    let telling =
        words.filter(|word| word.is_ascii() && (3..16).contains(&word.len()) && word != "the" && word != verb);
    let slug = telling.take(3).fold(verb.to_owned(), |slug, word| slug + "-" + &word);
    format!("{slug}-{:06x}", fastrand::u32(..1 << 24))
}
