//! Random plans, outcomes, crashes and commands, under the referee's eye.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use protocol::Verdict::{NeedsReview, Passed, Proven, Rejected, Unverified};
use protocol::{
    BlobId, Command, Event, Intent, Opinion, Options, Permission, Record, Request, Role, RunSpec, SprintEnd, Stop,
    StopReason, Target, Usage,
};
use schedule::{Run, command_events, next};
use serde_json::{Value, json};

use crate::budget::allowance;
use crate::choices::{Choices, for_all};
use crate::referee::{Leaf, Referee};
use crate::table::{Play, Table, ada, replied, resumed, spec};

const GAMES: u32 = 900;
const CHOICES_A_GAME: usize = 1500;
/// More than a step can take without a person: 29 sprints, and the jobs between them.
const TURNS_A_STEP: usize = 60;

struct Game {
    choices: Choices,
    table: Table,
    referee: Referee,
    /// This copy gets the same records, but is stored and loaded now and then, as in the ledger.
    stored: Run,
    budget: Option<u64>,
}

/// Adds the leaves of these siblings, which wait for `inherited` too.
fn siblings(choices: &mut Choices, depth: u8, inherited: &BTreeSet<usize>, leaves: &mut Vec<Leaf>) -> Vec<Value> {
    let mut spans: Vec<BTreeSet<usize>> = Vec::new();
    let mut sibling = |at: usize| {
        let after: Vec<usize> = (0..at).filter(|_| choices.one_in(2)).collect();
        let needs: BTreeSet<usize> = after.iter().flat_map(|other| &spans[*other]).chain(inherited).copied().collect();
        let first = leaves.len();
        let after: Vec<_> = after.iter().map(|other| format!("s{other}")).collect();
        let mut step = json!({"name": format!("s{at}"), "goal": "a goal", "after": after});
        if depth < 2 && choices.one_in(5) {
            step["steps"] = siblings(choices, depth + 1, &needs, leaves).into();
        } else {
            let (kind, intent) = choices.pick(&[("feature", Intent::Feature), ("docs", Intent::Docs)]);
            step["kind"] = kind.into();
            leaves.push(Leaf { intent, needs: needs.clone(), follows_up: false });
        }
        spans.push(needs.into_iter().chain(first..leaves.len()).collect());
        step
    };
    (0..=usize::from(3 - depth)).map(&mut sibling).collect()
}

fn play(choices: &mut Choices) -> Play {
    match choices.below(100) {
        0..70 => {
            let opinion = match choices.below(12) {
                0..9 => Opinion::NoObjection,
                9 => Opinion::Unreadable,
                _ => Opinion::Veto,
            };
            let verdict = choices.pick(&[Proven, Proven, Proven, Passed, Unverified, NeedsReview, Rejected, Rejected]);
            Play { opinion, ..verdict.into() }
        }
        70..76 => Play::with_untested_hunk(),
        76..80 => Play::wanting_install(),
        80..91 => Play::partial(choices.pick(&[0, 1])),
        91 => Play::ending(|reason| SprintEnd::NoTools { reason }),
        92..95 => Play::ending(|reason| SprintEnd::Stuck { reason }),
        _ => Play::blocked(),
    }
}

impl Game {
    fn new(mut choices: Choices) -> Self {
        let options = Options {
            accept: choices.pick(&[None, None, Some(Passed), Some(Unverified)]),
            no_review: choices.one_in(4),
            max_tokens: choices.one_in(2).then(|| choices.below(20_000)),
            ..Options::default()
        };
        let mut referee = Referee::default();
        referee.options = options.clone();
        referee.has_plan = choices.below(4) > 0;
        let spec = if referee.has_plan {
            let plan = json!({"goal": "g", "steps": siblings(&mut choices, 0, &BTreeSet::new(), &mut referee.leaves)});
            let plan = Some(plan::read(plan.to_string().as_bytes()).unwrap());
            RunSpec { plan, ..spec(Intent::Change, options) }
        } else {
            referee.leaves.push(Leaf { intent: Intent::Feature, needs: BTreeSet::new(), follows_up: false });
            spec(Intent::Feature, options)
        };
        let budget = spec.options.max_tokens;
        let table = Table::of(spec);
        Self { budget, stored: table.run.clone(), table, choices, referee }
    }

    fn record(&mut self, event: Event) {
        self.referee.watch(&event);
        if self.choices.one_in(40) {
            self.stored = serde_json::from_str(&serde_json::to_string(&self.stored).unwrap()).unwrap();
        }
        self.stored.apply_stored(&self.table.next_record(event.clone()));
        self.table.record(event);
        let run = &self.table.run;
        assert!(self.budget.is_none_or(|budget| run.spend.usage().total() <= budget), "the budget is overdrawn");
        assert_eq!(run.branch_tip().as_str().trim_end_matches('!'), self.referee.tip());
    }

    fn command(&mut self, command: Command) -> bool {
        let Ok(events) = command_events(&self.table.run, command) else { return false };
        for event in events {
            self.record(event);
        }
        true
    }

    /// A model's call. If the job is cut short there, the error is what is recorded of that.
    fn call(&mut self, role: Role) -> Result<(), Vec<Event>> {
        let stopped = |reason| vec![Event::Stopped(Stop::new(reason, ""))];
        let input_tokens = 1 + self.choices.below(999);
        let output_tokens = allowance(&self.table.run, input_tokens, 500).ok_or(stopped(StopReason::BudgetSpent))?;
        self.record(Event::Prompted { messages: BlobId::new("m") });
        self.record(replied(Usage { input_tokens, output_tokens, ..Usage::default() }, None));
        match self.choices.below(40) {
            36 => Err(stopped(StopReason::Fault)),
            37 | 38 => Err(Vec::new()),
            39 if role != Role::Planner => {
                let step = Target::Step(self.table.run.steps.current().unwrap());
                let question = Request::new(Permission::Network, "curl").into();
                Err(vec![Event::Asked { step, name: String::new(), question }])
            }
            _ => Ok(()),
        }
    }

    /// One job or decision. A crash leaves it cut short, with no word of that.
    fn turn(&mut self) {
        self.table.whole = self.choices.pick(&[Proven, Proven, Passed, NeedsReview, Rejected]);
        for event in self.table.turn(&mut || play(&mut self.choices)) {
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
        let step = Target::from(u32::try_from(self.choices.index(run.steps.len() + 2)).unwrap());
        let text = self.choices.pick(&["try this", "try that", "skip", "once", "no"]).to_owned();
        let command = match self.choices.below(20) {
            0..8 => Command::Answer { step, text, by: ada() },
            8..16 => Command::Approve { step, by: ada() },
            18 if self.choices.one_in(4) => Command::Cancel,
            19 if run.stop.is_some() => {
                let done = run.steps.on_branch();
                let step = done.get(self.choices.index(done.len() + 1)).copied().map_or(Target::Run, Target::Step);
                return self.record(Event::Rewound { step, kept: String::new() });
            }
            _ => Command::Steer { text },
        };
        self.command(command);
    }

    /// Does what the stop asks for, which must not be refused.
    fn oblige(&mut self, stop: &Stop) {
        let step = self.table.run.default_target();
        let command = match stop.reason {
            StopReason::NeedsApproval | StopReason::NeedsPermission => Command::Approve { step, by: ada() },
            StopReason::Blocked | StopReason::Stuck if self.choices.one_in(2) => {
                Command::Answer { step, text: "so".into(), by: ada() }
            }
            _ => {
                self.budget = self.budget.map(|budget| budget + 20_000 - self.choices.below(20_000));
                let allow = if self.choices.one_in(2) { vec![Permission::Install] } else { Vec::new() };
                return self.record(Event::Resumed { model: None, max_tokens: self.budget, max_cost: None, allow });
            }
        };
        assert!(self.command(command), "{stop:?} asks for what is then refused");
    }

    /// Drives the run to its next stop with some commands on the way, and reacts to that stop.
    fn round(&mut self) -> StopReason {
        for _ in 0..self.choices.below(20) {
            if self.table.run.stop.is_none() {
                self.turn();
            }
        }
        for _ in 0..self.choices.below(3) {
            self.meddle();
        }
        let stop = self.drive();
        if self.choices.one_in(4) {
            for _ in 0..6 {
                self.meddle();
            }
        } else if !stop.status().is_final() {
            self.oblige(&stop);
        }
        stop.reason
    }
}

#[test]
fn every_run_ends_or_waits_and_keeps_only_what_was_gated_and_lifted() {
    let reasons = RefCell::new(HashSet::new());
    for_all(GAMES, CHOICES_A_GAME, |choices| {
        let mut game = Game::new(choices);
        for _ in 0..12 {
            let reason = game.round();
            reasons.borrow_mut().insert(format!("{reason:?}"));
        }
        assert!(game.stored == game.table.run, "storing the state changed it");
        assert!(game.table.replay() == game.table.run, "the state is not a fold of its events");
    });
    assert_eq!(reasons.borrow().len(), 11, "the games reach every stop of theirs, not just {reasons:?}");
}

#[test]
fn a_person_who_does_as_asked_sees_every_run_to_its_end() {
    for_all(GAMES / 3, CHOICES_A_GAME, |choices| {
        let mut game = Game::new(choices);
        for _ in 0..300 {
            let stop = game.drive();
            if stop.status().is_final() {
                return;
            }
            game.oblige(&stop);
        }
        panic!("the run keeps asking");
    });
}

#[test]
fn resuming_after_an_interruption_changes_nothing() {
    for_all(GAMES / 3, CHOICES_A_GAME / 3, |choices| {
        let mut game = Game::new(choices);
        while game.table.run.stop.is_none() {
            let stop = Event::Stopped(Stop::new(StopReason::Interrupted, ""));
            let stopped = game.table.run.with_events(None, &[stop]).unwrap();
            assert_eq!(next(&stopped), []);
            assert!(stopped.with_events(None, &[resumed(&[])]).unwrap() == game.table.run);
            game.turn();
        }
    });
}

#[test]
fn an_event_out_of_its_place_is_refused_by_the_check_and_the_fold_alike_and_changes_nothing() {
    let refusals = RefCell::new(0);
    for_all(GAMES / 9, CHOICES_A_GAME, |choices| {
        let mut game = Game::new(choices);
        for _ in 0..3 {
            game.round();
        }
        let mut table = Table::of(game.table.spec());
        for event in &game.table.events[1..] {
            let stray = game.choices.pick(&game.table.events);
            let checked = table.run.check(None, std::slice::from_ref(&stray));
            let mut run = table.run.clone();
            let record = Record { at: table.now(), ..table.next_record(stray) };
            assert_eq!(run.apply(&record), checked);
            if checked.is_err() {
                *refusals.borrow_mut() += 1;
                assert!(run == table.run, "{:?} was refused, and changed the state", record.event);
            }
            table.record(event.clone());
        }
    });
    assert!(refusals.into_inner() > 100);
}
