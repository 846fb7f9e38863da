//! Which of a run's terms a later invocation may change, and the events that say so.

use std::collections::BTreeMap;

use engine::Driver;
use protocol::{Adjustment, Command, Event, ModelChoice, Options, Problem, RunSpec};

use super::Context;
use crate::config::{Invocation, Models, Settings, without_secrets};
use crate::steps;

/// The terms on which a run goes on.
pub(super) struct Renewal {
    /// The run's own model, with its address in full.
    pub model: ModelChoice,
    /// The events that resume the run, and tell it what has changed.
    pub events: Vec<Event>,
}

impl Renewal {
    pub fn changes_anything(&self) -> bool {
        self.events != [Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: Vec::new() }]
    }
}

/// Lays the invocation of `chooser` over the terms that the run has so far.
pub(super) async fn renew(chooser: Models<'_>, driver: &Driver<'_>) -> Result<Renewal, Problem> {
    let spec = driver.run().spec.clone();
    let fixed = &spec.options;
    refuse_changes(chooser.invocation, fixed)?;
    let invocation = chooser.invocation.yielding_to(fixed);
    let chooser = Models { invocation: &invocation, ..chooser };
    let given = &invocation.options;

    let first = chooser.choose(Some(&spec)).await?;
    let adjustment = Adjustment {
        sprint_seconds: given.sprint_seconds.filter(|seconds| Some(*seconds) != fixed.sprint_seconds),
        accept: given.accept.filter(|verdict| Some(*verdict) != fixed.accept),
        no_review: given.no_review && !fixed.no_review,
        yes: given.yes && !fixed.yes,
        jobs: given.jobs.filter(|jobs| Some(*jobs) != fixed.jobs),
        max_agents: given.max_agents.filter(|agents| Some(*agents) != fixed.max_agents),
        chosen_by_flag: invocation.by_flag.iter().filter(|term| !fixed.is_chosen_by_flag(term)).cloned().collect(),
        ..changed_models(chooser, &first, &spec).await?
    };
    // A run that moves to a paid provider gets its cap.
    let cap = chooser.cap([&first].into_iter().chain(&adjustment.stronger_model).chain(adjustment.models.values()));

    let mut events = Vec::new();
    if adjustment != Adjustment::default() {
        events.push(Event::Adjusted(Box::new(adjustment)));
    }
    events.push(Event::Resumed {
        model: Some(without_secrets(&first)).filter(|model| *model != spec.model),
        max_tokens: given.max_tokens,
        max_cost: given.max_cost.or(cap.filter(|_| fixed.max_cost.is_none())),
        allow: given.allow.clone(),
    });
    Ok(Renewal { model: first, events })
}

/// The run's other models that the invocation replaces, or whose price has changed.
async fn changed_models(chooser: Models<'_>, first: &ModelChoice, spec: &RunSpec) -> Result<Adjustment, Problem> {
    // The models that the run began with stand, whichever the settings name now.
    let mut only_prices = Settings::default();
    only_prices.prices.clone_from(&chooser.settings.prices);
    let without_settings = Models { settings: &only_prices, ..chooser };

    let mut models = BTreeMap::new();
    for (role, stored) in &spec.models {
        models.insert(*role, chooser.repriced(first, stored).await?);
    }
    models.extend(without_settings.by_role(first).await?);
    models.retain(|role, model| spec.models.get(role) != Some(model));
    let stronger_model = match (without_settings.stronger(first).await?, &spec.stronger_model) {
        (None, Some(stored)) => Some(chooser.repriced(first, stored).await?),
        (chosen, _) => chosen,
    };
    let stronger_model = stronger_model.filter(|model| Some(model) != spec.stronger_model.as_ref());
    Ok(Adjustment { models, stronger_model, ..Adjustment::default() })
}

/// What a run is judged by is fixed before a model runs, so an invocation that would change it is refused.
pub(super) fn refuse_changes(invocation: &Invocation, fixed: &Options) -> Result<(), Problem> {
    let differs = |given: &Vec<String>, fixed| !given.is_empty() && given != fixed;
    let Invocation { options: given, sandbox, .. } = invocation.yielding_to(fixed);
    let flags = [
        ("--quick", given.quick && !fixed.quick),
        ("--mutate", given.mutate && !fixed.mutate),
        ("--no-lint", given.no_lint && !fixed.no_lint),
        ("--no-hooks", given.no_hooks && !fixed.no_hooks),
        ("--min-coverage", given.min_coverage.is_some() && given.min_coverage != fixed.min_coverage),
        ("--max-depth", given.max_depth.is_some_and(|depth| depth != fixed.depth_limit())),
        ("--pr-per-step", given.pr_per_step && !fixed.pr_per_step),
        ("--check", differs(&given.checks, &fixed.checks)),
        ("--accept-tests", differs(&given.accept_tests, &fixed.accept_tests)),
        ("--sandbox-image", given.sandbox_image.is_some() && given.sandbox_image != fixed.sandbox_image),
        ("--sandbox", sandbox.is_some_and(|kind| kind != fixed.sandbox)),
    ];
    match flags.iter().find(|(_, is_changed)| *is_changed) {
        Some((flag, _)) => Err(Problem::usage(format!("{flag} cannot change in the middle of a run"))
            .with_remedy("Resume without it, or start a new run with it.")),
        None => Ok(()),
    }
}

/// Approves what `--accept` covers, and says whether there was anything.
pub(super) fn approve_accepted(cx: Context<'_>, driver: &Driver<'_>) -> Result<bool, Problem> {
    let Some(least) = cx.options().accept else { return Ok(false) };
    let steps = steps::covered_by(&driver.run(), least);
    for &step in &steps {
        driver.obey(Command::Approve { step, by: cx.engine.person().into() })?;
    }
    Ok(!steps.is_empty())
}
