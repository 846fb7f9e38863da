//! Random plans, outcomes, crashes and commands, under the referee's eye.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;
use protocol::Verdict::{NeedsReview, Passed, Proven, Rejected, Unverified};
use protocol::{
    BlobId, Command, Event, Intent, Opinion, Options, Permission, Request, Role, RunSpec, SprintEnd, Stop, StopReason,
    Usage,
};
use schedule::{Run, next, number, obey};
use serde_json::{Value, json};

use crate::budget::allowance;
use crate::referee::{Leaf, Referee};
use crate::table::{Play, Table, resumed, spec};

const SEEDS: u64 = 900;
/// More than a step can take without a person: 29 sprints, and the jobs between them.
const TURNS_A_STEP: usize = 60;

struct Game {
    random: Rng,
    table: Table,
    referee: Referee,
    /// Fed the same events, but stored and loaded now and then, as the ledger does.
    stored: Run,
    budget: Option<u64>,
}

/// Adds the leaves of these siblings, which wait for `inherited` too.
fn siblings(random: &mut Rng, depth: u8, inherited: &BTreeSet<usize>, leaves: &mut Vec<Leaf>) -> Vec<Value> {
    let mut spans: Vec<BTreeSet<usize>> = Vec::new();
    let mut sibling = |at: usize| {
        let after: Vec<usize> = (0..at).filter(|_| random.bool()).collect();
        let needs: BTreeSet<usize> = after.iter().flat_map(|it| &spans[*it]).chain(inherited).copied().collect();
        let first = leaves.len();
        let after = after.iter().map(|it| format!("s{it}")).collect::<Vec<_>>();
        let mut step = json!({"name": format!("s{at}"), "goal": "a goal", "after": after});
        if depth < 2 && random.u8(..5) == 0 {
            step["steps"] = siblings(random, depth + 1, &needs, leaves).into();
        } else {
            let (kind, intent) = random.choice([("feature", Intent::Feature), ("docs", Intent::Docs)]).unwrap();
            step["kind"] = kind.into();
            leaves.push(Leaf { intent, needs: needs.clone(), follows_up: false });
        }
        spans.push(needs.into_iter().chain(first..leaves.len()).collect());
        step
    };
    (0..=usize::from(3 - depth)).map(&mut sibling).collect()
}

fn play(random: &mut Rng) -> Play {
    match random.u8(..100) {
        0..5 => Play::blocked(),
        5..8 => Play::ending(|reason| SprintEnd::Stuck { reason }),
        8 => Play::ending(|reason| SprintEnd::NoTools { reason }),
        9..20 => Play::partial(random.u8(..2)),
        20..24 => Play::wanting_install(),
        24..30 => Play::with_untested_hunk(),
        _ => {
            let opinion = [Opinion::Veto, Opinion::Veto, Opinion::Unreadable].get(random.usize(..12)).copied();
            let verdict = random.choice([Rejected, Rejected, NeedsReview, Unverified, Passed, Proven, Proven, Proven]);
            Play { opinion: opinion.unwrap_or(Opinion::NoObjection), ..verdict.unwrap().into() }
        }
    }
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let options = Options {
            accept: random.choice([None, None, Some(Passed), Some(Unverified)]).unwrap(),
            no_review: random.u8(..4) == 0,
            max_tokens: random.bool().then(|| random.u64(..20_000)),
            ..Options::default()
        };
        let mut referee = Referee::default();
        referee.options = options.clone();
        referee.has_plan = random.u8(..4) > 0;
        let spec = if referee.has_plan {
            let plan = json!({"goal": "g", "steps": siblings(&mut random, 0, &BTreeSet::new(), &mut referee.leaves)});
            let plan = Some(plan::read(plan.to_string().as_bytes()).unwrap());
            RunSpec { plan, ..spec(Intent::Change, options) }
        } else {
            referee.leaves.push(Leaf { intent: Intent::Feature, needs: BTreeSet::new(), follows_up: false });
            spec(Intent::Feature, options)
        };
        Self {
            budget: spec.options.max_tokens,
            stored: Run::new(spec.clone()),
            table: Table::of(spec),
            random,
            referee,
        }
    }

    fn record(&mut self, event: Event) {
        self.referee.watch(&event);
        if self.random.u8(..40) == 0 {
            self.stored = serde_json::from_str(&serde_json::to_string(&self.stored).unwrap()).unwrap();
        }
        self.stored.apply(&event);
        self.table.record(event);
        let run = &self.table.run;
        assert!(self.budget.is_none_or(|budget| run.usage.total() <= budget), "the budget is overdrawn");
        assert_eq!(run.checkpoint().map_or("base", |it| it.as_str().trim_end_matches('!')), self.referee.tip());
    }

    fn command(&mut self, command: Command) -> bool {
        obey(&self.table.run, command).map(|events| events.into_iter().for_each(|it| self.record(it))).is_ok()
    }

    /// A model's call. If the job is cut short there, the error is what is recorded of that.
    fn call(&mut self, role: Role) -> Result<(), Vec<Event>> {
        let stopped = |reason| vec![Event::Stopped(Stop::new(reason, ""))];
        let input_tokens = self.random.u64(1..1000);
        let output_tokens = allowance(&self.table.run, input_tokens, 500).ok_or(stopped(StopReason::BudgetSpent))?;
        let usage = Usage { input_tokens, output_tokens, ..Usage::default() };
        self.record(Event::ModelReplied { reply: BlobId::new("r"), text: String::new(), usage, cost: None });
        match self.random.u8(..40) {
            0 => Err(stopped(StopReason::Fault)),
            1 | 2 => Err(Vec::new()),
            3 if role != Role::Planner => {
                let step = number(self.table.run.current.unwrap());
                let question = Request::new(Permission::Network, "curl");
                Err(vec![Event::Asked { step, name: String::new(), question: question.into() }])
            }
            _ => Ok(()),
        }
    }

    /// One job or decision. A crash leaves it cut short, with no word of that.
    fn turn(&mut self) {
        self.table.whole = self.random.choice([Rejected, NeedsReview, Passed, Proven, Proven]).unwrap();
        for event in self.table.turn(&mut || play(&mut self.random)) {
            let role = match event {
                Event::SprintEnded { .. } => Some(Role::Builder),
                Event::Reviewed { .. } => Some(Role::Reviewer),
                Event::Replanned(_) => Some(Role::Planner),
                _ => None,
            };
            match role.map(|role| self.call(role)) {
                Some(Err(cut)) => return cut.into_iter().for_each(|event| self.record(event)),
                _ => self.record(event),
            }
        }
    }

    fn drive(&mut self) -> Stop {
        for _ in 0..TURNS_A_STEP * self.table.run.steps.len() {
            if let Some(stop) = &self.table.run.stop {
                return stop.clone();
            }
            self.turn();
        }
        panic!("the run neither ends nor waits");
    }

    /// Any command for any step, whether or not it makes sense.
    fn meddle(&mut self) {
        let run = &self.table.run;
        let step = self.random.u32(..=number(run.steps.len()));
        let by = "ada".to_owned();
        let text = self.random.choice(["skip", "try this", "try that", "once", "no"]).unwrap().to_owned();
        let command = match self.random.u8(..20) {
            0 if run.stop.is_some() => {
                let step = self.random.choice(&run.chain[..run.checkpoints()]).map_or(0, |index| number(*index));
                return self.record(Event::Rewound { step, kept: String::new() });
            }
            1 if self.random.u8(..4) == 0 => Command::Cancel,
            1..4 => Command::Steer { text },
            4..12 => Command::Approve { step, by },
            _ => Command::Answer { step, text, by },
        };
        self.command(command);
    }

    /// What the stop asks for, which must be obeyed.
    fn oblige(&mut self, stop: &Stop) {
        let run = &self.table.run;
        let by = "ada".to_owned();
        let step = run.focus().filter(|_| run.objection_to_whole().is_none()).map_or(0, number);
        let command = match stop.reason {
            StopReason::NeedsApproval | StopReason::NeedsPermission => Command::Approve { step, by },
            StopReason::Blocked | StopReason::Stuck if self.random.bool() => {
                Command::Answer { step, text: "so".into(), by }
            }
            _ => {
                self.budget = self.budget.map(|budget| budget + self.random.u64(..20_000));
                let allow = if self.random.bool() { Vec::new() } else { vec![Permission::Install] };
                return self.record(Event::Resumed { model: None, max_tokens: self.budget, max_cost: None, allow });
            }
        };
        assert!(self.command(command), "{stop:?} asks for what is then refused");
    }
}

/// Names the seed of a failure.
struct Seed(u64);

impl Drop for Seed {
    #[expect(clippy::print_stderr, reason = "a second panic would abort")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("with seed {}", self.0);
        }
    }
}

#[test]
fn every_run_ends_or_waits_and_keeps_only_what_was_gated_and_lifted() {
    let mut reasons = HashSet::new();
    for seed in (0..SEEDS).map(Seed) {
        let mut game = Game::new(seed.0);
        for _ in 0..12 {
            for _ in 0..game.random.u8(..20) {
                if game.table.run.stop.is_none() {
                    game.turn();
                }
            }
            (0..game.random.u8(..3)).for_each(|_| game.meddle());
            let stop = game.drive();
            reasons.insert(format!("{:?}", stop.reason));
            match game.random.u8(..4) {
                0 => (0..6).for_each(|_| game.meddle()),
                _ if stop.status().is_final() => {}
                _ => game.oblige(&stop),
            }
        }
        assert!(game.stored == game.table.run, "storing the state changed it");
        assert!(Run::replay(&game.table.events) == Some(game.table.run), "the state is not a fold of its events");
    }
    assert_eq!(reasons.len(), 11, "the games reach every stop of theirs, not just {reasons:?}");
}

#[test]
fn a_person_who_does_as_asked_sees_every_run_to_its_end() {
    for seed in (0..SEEDS / 3).map(Seed) {
        let mut game = Game::new(seed.0);
        let mut is_over = || {
            let stop = game.drive();
            stop.status().is_final() || {
                game.oblige(&stop);
                false
            }
        };
        assert!((0..300).any(|_| is_over()), "it keeps asking");
    }
}

#[test]
fn resuming_after_an_interruption_changes_nothing() {
    for seed in (0..SEEDS / 3).map(Seed) {
        let mut game = Game::new(seed.0);
        while game.table.run.stop.is_none() {
            let mut run = game.table.run.clone();
            let stop = Stop::new(StopReason::Interrupted, "");
            run.apply(&Event::Stopped(stop));
            assert_eq!(next(&run), []);
            run.apply(&resumed(&[]));
            assert!(run == game.table.run);
            game.turn();
        }
    }
}
