//! Has a model write about the checkout. This is no run: the model works on a copy that is gone afterwards, and nothing
//! is in the ledger.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use agent::roles::guide::{Topic, explain};
use agent::{Brief, Halt, Host};
use engine::{AgentContext, AgentServices, Engine};
use insight::{Checked, Findings};
use memory::{Entry, Kind, Memory};
use model::{Notice, prices};
use protocol::text::{clip, headline};
use protocol::{
    BlobId, Decision, Demand, Event, Goal, Intent, Message, ModelChoice, Oid, Options, Price, Problem, Request, Role,
    Survey, Usage, Usd,
};
use schedule::{RiskLimit, Shortfall};
use serde::Serialize;
use workspace::Workbench;

/// What `explore`, `explain` or `ask` found.
pub struct Explanation {
    pub kind: ExplanationKind,
    /// The facts, which code worked out.
    pub findings: Findings,
    /// What a model wrote, less the citations of places that do not exist.
    pub prose: Checked,
    /// Why the model wrote nothing, if it failed.
    pub no_prose_because: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExplanationKind {
    Overview,
    Explanation,
    Answer,
}

impl Explanation {
    /// The model's prose, if there is any.
    pub fn text(&self) -> Option<&str> {
        Some(self.prose.text.as_str()).filter(|text| !text.is_empty())
    }
}

/// The guide's host, which keeps only the count of what is spent.
struct GuideHost<'a> {
    engine: &'a Engine,
    model: &'a ModelChoice,
    options: &'a Options,
    spent: Mutex<(Usage, Usd)>,
    /// Whether the model counted as free until its server reported a cost.
    is_found_paid: AtomicBool,
    /// Why the budget last refused a call.
    shortfall: Mutex<Option<Shortfall>>,
}

/// Has the model write the prose that `task` asks for, starting from the facts that code found.
pub async fn write(
    engine: &Engine,
    services: &AgentServices<'_>,
    model: &ModelChoice,
    options: &Options,
    task: &str,
    findings: &Findings,
) -> Result<String, Problem> {
    let host = &GuideHost {
        engine,
        model,
        options,
        spent: Mutex::default(),
        is_found_paid: false.into(),
        shortfall: Mutex::default(),
    };
    let agent = AgentContext::new(engine, services, model, host).await?;
    let snapshot = engine.repo.snapshot()?;
    let workspace = engine::ScratchWorkspace::new(engine)?;
    let site = engine.project(&snapshot.commit, options, None)?;
    let bench = &mut Workbench::open(&site, workspace.path())?;
    bench.check_out(&snapshot.commit)?;
    let goal = Goal { intent: Intent::Change, text: task.to_owned() };
    let survey = Survey::default();
    let mut brief = Brief::alone(&goal, &survey, site.files());
    if let Some(memory) = &services.memory {
        let recalled = engine::recall(engine, memory, &clip(task, 2000), &[], 3, Some(&snapshot.commit), &|cost| {
            host.prepay_embeddings(cost)
        })
        .await
        .unwrap_or_default();
        brief.memories = recalled.hits.into_iter().map(|hit| hit.entry.text).collect();
    }
    let session = agent.session(bench, &brief, false);
    let answer = explain(session, &Topic { facts: &findings.markdown(), excerpts: &findings.excerpts }).await;
    bench.close().await;
    answer.map_err(|halt| match halt {
        Halt::BudgetSpent => host.refusal(),
        Halt::Problem(problem) => problem,
    })
}

/// Stores an entry for each section and one for the prose, in place of those of the last overview.
pub async fn remember_overview(
    engine: &Engine,
    memory: &Memory,
    findings: &Findings,
    prose: Option<&str>,
) -> Result<(), Problem> {
    let commit = engine.repo.snapshot()?.commit;
    let blobs = engine.repo.blobs(&commit)?;
    let sections = findings.sections.iter().map(|section| {
        let paths = section.facts.iter().filter_map(|fact| fact.path.as_ref());
        let files = paths.filter_map(|path| Some((path.clone(), blobs.get(path)?.to_string())));
        (section.title, section.markdown(), files.collect())
    });
    let entry = |(title, text, files): (&str, String, Vec<_>)| Entry {
        id: Entry::id_for(&format!("{} overview {title}", engine.root().display())),
        role: Some(Role::Guide.name().to_owned()),
        commit: Some(commit.clone()),
        files,
        ..Entry::new(
            engine.memory_scope(),
            Kind::Synopsis,
            clip(&engine.secrets().masked(text.trim_start_matches("## ")), 6000),
        )
    };
    let entries: Vec<Entry> =
        sections.chain(prose.map(|prose| ("prose", prose.to_owned(), Vec::new()))).map(entry).collect();
    for entry in &entries {
        let _ = memory.forget(&entry.id).await;
    }
    Ok(memory.add_all(&entries).await.map(drop)?)
}

impl GuideHost<'_> {
    fn spent(&self) -> MutexGuard<'_, (Usage, Usd)> {
        locked(&self.spent)
    }

    fn limits(&self) -> Options {
        let default_cap = self.is_found_paid.load(Ordering::Relaxed).then_some(schedule::DEFAULT_CAP);
        Options { max_cost: self.options.max_cost.or(default_cap), ..self.options.clone() }
    }

    fn refusal(&self) -> Problem {
        let Some(shortfall) = *locked(&self.shortfall) else { return Problem::refused("the budget is spent") };
        let unpriced_model = self.price().is_none().then_some(self.model.name.as_str());
        let advice = format!("Ask again with {}.", shortfall.flags());
        Problem::refused(shortfall.message()).with_remedy(shortfall.remedy(unpriced_model, &advice))
    }

    fn spend(&self, usage: Usage, cost: Usd) {
        let (all_usage, all_cost) = &mut *self.spent();
        *all_usage += usage;
        all_cost.0 = all_cost.0.saturating_add(cost.0);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host for GuideHost<'_> {
    fn record(&self, event: Event) -> Result<(), Problem> {
        match event {
            Event::ModelReplied { usage, cost, .. } => self.spend(usage, cost.unwrap_or_default()),
            Event::Billed { usage, cost, .. } => self.spend(usage, cost),
            Event::ToolStarted { tool, summary, .. } => {
                self.engine.observer.step(&format!("{} {summary}", headline(&tool, 64)));
            }
            _ => {}
        }
        Ok(())
    }

    fn store(&self, _: &[u8]) -> Result<BlobId, Problem> {
        Ok(BlobId::new(""))
    }

    fn secrets(&self) -> &secrets::Secrets {
        self.engine.repo.secrets()
    }

    fn save(&self, tree: &Oid) -> Result<Oid, Problem> {
        Ok(tree.clone())
    }

    fn reserve(&self, demand: Demand) -> Result<Option<u64>, Problem> {
        let risk_limit = if demand.cut_at.is_some() { RiskLimit::All } else { RiskLimit::Share };
        let allowance =
            schedule::allowance(&self.limits(), *self.spent(), prices::counted(self.price()), demand, risk_limit);
        *locked(&self.shortfall) = allowance.err();
        Ok(allowance.ok())
    }

    fn price(&self) -> Option<Price> {
        self.model.price.filter(|_| !self.is_found_paid.load(Ordering::Relaxed))
    }

    fn mark_paid(&self) -> Result<(), Problem> {
        self.is_found_paid.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn prepay_embeddings(&self, cost: Usd) -> bool {
        let is_affordable = schedule::affords(&self.limits(), self.spent().1, cost);
        if is_affordable {
            self.spend(Usage::default(), cost);
        }
        is_affordable
    }

    /// Every permission is refused, since there is no run that could wait for an answer.
    fn decide(&self, _: &Request) -> Decision {
        Decision::No
    }

    fn take_messages(&self) -> Result<Vec<Message>, Problem> {
        Ok(Vec::new())
    }

    fn notice(&self, notice: Notice) {
        self.engine.observer.notice(notice);
    }
}
