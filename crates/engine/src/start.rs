//! Starts a run: snapshots the checkout, and names the run and its branch.

use protocol::text::words;
use protocol::{Base, Event, Goal, Intent, Message, ModelChoice, Options, Problem, RunId, RunSpec};
use schedule::Run;

use crate::journal::Journal;
use crate::runs::Engine;

const MAX_GOAL_BYTES: usize = 64 << 10;

pub struct Order {
    pub goal: Goal,
    pub images: Vec<Message>,
    pub model: ModelChoice,
    pub stronger_model: Option<ModelChoice>,
    pub options: Options,
}

impl Engine {
    pub fn start(&self, Order { goal, images, model, stronger_model, options }: Order) -> Result<Journal<'_>, Problem> {
        if goal.text.len() > MAX_GOAL_BYTES {
            let problem = Problem::usage(format!("the request is over {} KiB", MAX_GOAL_BYTES >> 10));
            return Err(problem.with_remedy("Put the details in a file in the repository, and name it in the request."));
        }
        let snapshot = self.repo.snapshot()?;
        // Whatever is wrong with the settings or the sandbox shows before there is a run to clean up.
        let site = self.site(&snapshot.commit, options.sandbox)?;
        let id = name(&goal);
        let base = Base { snapshot: snapshot.commit, head: snapshot.head, branch: snapshot.branch };
        let images = (!images.is_empty()).then(|| serde_json::to_vec(&images)).transpose().map_err(Problem::fault)?;
        let images = images.map(|bytes| self.ledger().put(&bytes)).transpose()?;
        let spec =
            RunSpec { goal, repository: self.repo.root().to_owned(), base, model, stronger_model, images, options };
        let lock = self.ledger().lock(&id)?;
        self.repo.create_branch(&id.branch(), &spec.base.snapshot)?;
        let record = self.ledger().start(&id, spec.clone())?;
        self.observer.event(&record);
        let journal = Journal::new(self, id, Run::new(spec), lock, Some(site));
        snapshot.notes.into_iter().try_for_each(|text| journal.record(Event::Noted { text }))?;
        Ok(journal)
    }
}

/// A few words of the goal, and enough chance to be unique.
fn name(goal: &Goal) -> RunId {
    let (verb, text) = match goal.intent {
        Intent::FixTests => ("fix", "tests"),
        Intent::Fix => ("fix", goal.text.as_str()),
        Intent::Feature => ("add", goal.text.as_str()),
    };
    let words = words(text).flat_map(|word| word.split('_')).map(str::to_ascii_lowercase);
    let telling =
        words.filter(|word| word.is_ascii() && (3..16).contains(&word.len()) && word != "the" && word != verb);
    let slug = telling.take(3).fold(verb.to_owned(), |slug, word| slug + "-" + &word);
    RunId::new(format!("{slug}-{:06x}", fastrand::u32(..1 << 24)))
}
