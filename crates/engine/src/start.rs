//! Starts a run: snapshots the checkout, and names the run and its branch.

use std::collections::BTreeMap;

use plan::MAX_GOAL_BYTES;
use protocol::text::words;
use protocol::{
    Base, Conversation, FreeRequest, Goal, Intent, Message, ModelChoice, Options, Plan, Problem, RequestKind, Role,
    RunId, RunSpec,
};
use schedule::Run;

use crate::journal::Journal;
use crate::masking::{masked, refuse_secret_in_checks};
use crate::runs::{Engine, private_refs};

pub struct Order {
    pub goal: Goal,
    pub plan: Option<Plan>,
    pub wish: Option<FreeRequest>,
    pub conversation: Option<Conversation>,
    pub images: Vec<Message>,
    /// The backtrace in a core file that came with the request.
    pub backtrace: Option<String>,
    pub model: ModelChoice,
    pub stronger_model: Option<ModelChoice>,
    pub models: BTreeMap<Role, ModelChoice>,
    pub options: Options,
}

impl Engine {
    pub async fn start(&self, order: Order) -> Result<Journal<'_>, Problem> {
        let Order { goal, plan, wish, conversation, images, backtrace, model, stronger_model, models, options } = order;
        if goal.text.len() > MAX_GOAL_BYTES {
            return Err(too_long());
        }
        if options.deepest() > 0 && (options.jobs.or(options.max_depth).is_some() || options.pr_per_step) {
            repo::GitVersion::find(&self.env)?.require_merges()?;
        }
        let snapshot = self.repo.snapshot()?;
        let options = self.with_set_up(&snapshot.commit, options)?;
        // Whatever is wrong with the settings or the sandbox shows before there is a run to clean up.
        let site = self.site(&snapshot.commit, &options, None)?;
        let secrets = self.repo.secrets();
        refuse_secret_in_checks(secrets, &options.checks)?;
        let is_masked = secrets.masked(&goal.text) != goal.text;
        // The run's name is made of the goal's words.
        let goal = masked(secrets, goal)?;
        let prefix = if self.repo.knows_branch(RunId::BRANCH_FOLDER)? { RunId::FLAT_PREFIX } else { "" };
        let id = RunId::new(format!("{prefix}{}", name(&goal)));
        let repository = self.repo.root().to_owned();
        if options.pr_per_step {
            Box::pin(self.refuse_private_base(&id, &snapshot, &options)).await?;
        }
        let base = Base { snapshot: snapshot.commit, head: snapshot.head, branch: snapshot.branch };
        let images = (!images.is_empty()).then(|| self.put_json(&images)).transpose()?;
        let spec = RunSpec {
            goal,
            repository,
            base,
            model,
            stronger_model,
            images,
            options,
            models,
            plan,
            backtrace,
            wish,
            conversation,
            lineage: None,
        };
        let spec = masked(secrets, spec)?;
        let lock = self.ledger().lock(&id)?;
        // A question or a plan gets no branch. Its first checkpoint, if it ever has one, makes that.
        if !spec.wish.as_ref().is_some_and(|wish| wish.plan_only || wish.way == Some(RequestKind::Question)) {
            self.repo.create_branch(&id.branch(), &spec.base.snapshot)?;
        } else if spec.base.head.as_ref() != Some(&spec.base.snapshot) {
            self.repo.set_ref(&(private_refs(&id) + "snapshot"), &spec.base.snapshot)?;
        }
        // The mark only helps after a move, and a question can be asked of a checkout that is read-only.
        crate::owners::mark_as_ours(self, &id);
        let record = self.ledger().start(&id, spec.clone())?;
        self.observer.event(&record);
        let journal = Journal::new(self, id, Run::new(spec), lock, Some(site));
        journal.run().absorb(&record);
        snapshot.notes.into_iter().try_for_each(|text| journal.note(text))?;
        if is_masked {
            journal.note("your request holds a secret, which is masked for the model and in the ledger".into())?;
        }
        Ok(journal)
    }
}

pub(crate) fn too_long() -> Problem {
    Problem::usage(format!("the request is over {} KiB", MAX_GOAL_BYTES >> 10))
        .with_remedy("Put the details in a file in the repository, and name it in the request.")
}

/// A few words of the goal, and enough chance to be unique.
fn name(goal: &Goal) -> RunId {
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
    RunId::new(format!("{slug}-{:06x}", fastrand::u32(..1 << 24)))
}
