//! Plays runs against the scheduler, with a builder and a gate that do as the test says.

use protocol::{
    Alarm, AlarmKind, Base, BlobId, CheckSummary, ErrorType, Event, Failure, FailureKind, Goal, Intent, Judgement,
    Mode, ModelChoice, Oid, Options, Report, RunSpec, SprintEnd, Status, Stop, StopReason, Survey, Usage, Verdict,
    Witness, WitnessKind,
};
use schedule::{Job, MAX_ATTEMPTS, Next, Run, SprintJob, allowance, next};

use Verdict::{NeedsReview, Passed, Proven, Rejected, Unverified};

struct Table {
    run: Run,
    events: Vec<Event>,
    sprints: Vec<SprintJob>,
}

impl Table {
    fn new(intent: Intent, options: Options) -> Self {
        let spec = RunSpec {
            goal: Goal { intent, text: "goal".into() },
            repository: "/project".into(),
            base: Base { snapshot: Oid::new("base"), head: None, branch: None },
            model: ModelChoice { name: "compat/a".into(), base_url: None, price: None },
            stronger_model: None,
            images: None,
            options,
        };
        Self { run: Run::new(spec.clone()), events: vec![Event::RunStarted(Box::new(spec))], sprints: Vec::new() }
    }

    fn record(&mut self, event: Event) {
        self.run.apply(&event);
        self.events.push(event);
    }

    fn drive(&mut self, mut builder: impl FnMut() -> (SprintEnd, Verdict)) -> Stop {
        let mut verdict = Rejected;
        for _ in 0..100 {
            match next(&self.run) {
                Next::Stop(stop) => {
                    self.record(Event::Stopped(stop.clone()));
                    return stop;
                }
                Next::Job(Job::Survey) => {
                    self.record(Event::Surveyed(Survey { failing: vec!["t".into()], ..Survey::default() }));
                }
                Next::Job(Job::Sprint(job)) => {
                    let (mut end, judged) = builder();
                    let (sprint, mode) = (job.sprint, job.mode.unwrap_or(Mode::Tools));
                    if mode == Mode::Direct && matches!(end, SprintEnd::NoTools { .. }) {
                        end = claimed();
                    }
                    verdict = judged;
                    self.record(Event::SprintStarted { sprint, attempt: job.attempt, mode });
                    let candidate = Oid::new(format!("c{sprint}"));
                    self.record(Event::SprintEnded { sprint, end, candidate, diff: BlobId::new("diff") });
                    self.sprints.push(job);
                }
                Next::Job(Job::Verify { sprint, .. }) => {
                    self.record(Event::Judged {
                        sprint,
                        verdict,
                        judgement: Box::new(judgement(verdict)),
                        evidence: None,
                    });
                }
                Next::Job(Job::Checkpoint { candidate, .. }) => self.record(Event::Checkpointed { commit: candidate }),
            }
        }
        panic!("the run never stopped");
    }

    fn play(&mut self, verdicts: &[Verdict]) -> Stop {
        let mut verdicts = verdicts.iter();
        let stop = self.drive(|| (claimed(), *verdicts.next().expect("one sprint too many")));
        assert_eq!(verdicts.next(), None, "it stopped early");
        stop
    }
}

fn claimed() -> SprintEnd {
    SprintEnd::Claimed(Report::default())
}

fn judgement(verdict: Verdict) -> Judgement {
    let check = CheckSummary { by_test: true, passed: 1, ..CheckSummary::default() };
    let mut judgement = Judgement { checks: vec![check], ..Judgement::default() };
    let tests = vec!["t".to_owned()];
    match verdict {
        Rejected => {
            let kind = FailureKind::Regression;
            judgement.failures.push(Failure { kind, command: "pytest".into(), tests, output: "assert 1 == 2".into() });
        }
        NeedsReview => {
            let kind = AlarmKind::Removed;
            judgement.alarms.push(Alarm { kind, path: "t.py".into(), tests, before: None, after: None, waiver: None });
        }
        Unverified => judgement.unverified = Some("no tests".into()),
        Passed => {}
        Proven => judgement.witnesses.push(Witness { test: "t".into(), kind: WitnessKind::Failed }),
    }
    assert_eq!(judgement.verdict(), verdict);
    judgement
}

#[test]
fn verdicts_decide_how_a_run_stops() {
    let cases: &[(Option<Verdict>, &[Verdict], StopReason)] = &[
        (None, &[Proven], StopReason::Achieved),
        (None, &[Rejected, Rejected, Rejected, Rejected, Proven], StopReason::Achieved),
        (None, &[Rejected; 5], StopReason::AttemptsSpent),
        (None, &[NeedsReview], StopReason::NeedsApproval),
        (None, &[Unverified], StopReason::NeedsApproval),
        (None, &[Passed, Proven], StopReason::Achieved),
        (None, &[Passed, Passed], StopReason::NeedsApproval),
        (None, &[Passed, Rejected, Rejected, Rejected, Rejected], StopReason::NeedsApproval),
        (Some(Passed), &[Passed], StopReason::Achieved),
        (Some(Passed), &[Unverified], StopReason::NeedsApproval),
        (Some(Unverified), &[Passed], StopReason::Achieved),
        (Some(Unverified), &[NeedsReview], StopReason::NeedsApproval),
        (Some(Rejected), &[NeedsReview], StopReason::NeedsApproval),
    ];
    for &(accept, verdicts, expected) in cases {
        let stop = Table::new(Intent::Feature, Options { accept, ..Options::default() }).play(verdicts);
        assert_eq!(stop.reason, expected, "{verdicts:?} with --accept {accept:?}");
    }
}

#[test]
fn the_next_builder_gets_the_last_candidate_and_its_defect() {
    let mut table = Table::new(Intent::Fix, Options::default());
    table.play(&[Rejected, Passed, Proven]);
    let [first, second, third] = &table.sprints[..] else { panic!("three sprints") };
    assert_eq!((first.from.as_str(), &first.defect), ("base", &None));
    let defect = second.defect.as_ref().unwrap();
    assert_eq!((second.from.as_str(), defect.error_type), ("c1", ErrorType::TestFailure));
    assert!(defect.root_cause_analysis.contains("assert 1 == 2"));
    assert_eq!(third.defect.as_ref().unwrap().error_type, ErrorType::MissingTest);
}

#[test]
fn a_green_or_empty_suite_needs_no_builder() {
    for (passed, expected) in [(3, StopReason::AlreadyGreen), (0, StopReason::NothingToRun)] {
        let mut table = Table::new(Intent::FixTests, Options::default());
        table.record(Event::Surveyed(Survey { passed, ..Survey::default() }));
        assert_eq!(table.play(&[]).reason, expected);
    }
}

#[test]
fn random_runs_stop_and_checkpoint_only_what_was_gated() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let accept = random.choice([None, Some(Passed), Some(Unverified)]).unwrap();
        let mut table = Table::new(Intent::Feature, Options { accept, ..Options::default() });
        for _ in 0..6 {
            let stop = table.drive(|| {
                let reason = String::new();
                let end = match random.u8(..10) {
                    0 => SprintEnd::Blocked { reason },
                    1 => SprintEnd::Stuck { reason },
                    2 => SprintEnd::Partial { reason },
                    3 => SprintEnd::NoTools { reason },
                    _ => claimed(),
                };
                (end, random.choice([Rejected, Rejected, Rejected, NeedsReview, Unverified, Passed, Proven]).unwrap())
            });
            match table.run.approvable().map(|sprint| sprint.number) {
                _ if stop.status() != Status::Waiting => break,
                Some(sprint) if random.bool() => table.record(Event::Approved { sprint, by: "person".into() }),
                _ => table.record(Event::Resumed { model: None, max_tokens: None, max_cost: None }),
            }
        }
        let run = &table.run;
        assert!(run.attempts() <= MAX_ATTEMPTS, "seed {seed}");
        assert_eq!(next(&Run::replay(&table.events).unwrap()), next(run), "seed {seed}");
        if let Some(commit) = &run.checkpoint {
            let sprint = run.sprints.iter().find(|sprint| sprint.work.as_ref() == Some(commit)).unwrap();
            let least = if run.approval.is_some() { Unverified } else { accept.unwrap_or(Proven) };
            assert!(sprint.verdict() >= Some(least) && sprint.report().is_some(), "seed {seed}");
        }
    }
}

#[test]
fn calls_within_their_allowance_never_overdraw_the_budget() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let limit = random.u64(..20_000);
        let mut table = Table::new(Intent::Fix, Options { max_tokens: Some(limit), ..Options::default() });
        let prompt = random.u64(1..2000);
        while let Some(output_tokens) = allowance(&table.run, prompt, random.u64(1..4000)) {
            let usage = Usage { input_tokens: prompt, output_tokens, ..Usage::default() };
            table.record(Event::ModelReplied { reply: BlobId::new("r"), text: String::new(), usage, cost: None });
        }
        let spent = table.run.usage.total();
        assert!(spent <= limit && limit - spent < prompt + 128, "seed {seed}");
    }
}

#[test]
fn no_run_of_calls_spends_more_than_the_cap() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..500 {
        let [cap, input, output, dearer] = [(); 4].map(|()| protocol::Usd(random.u64(100_000..20_000_000)));
        let price = protocol::Price { input, output, cache_read: None, cache_write: Some(dearer) };
        let mut table = Table::new(Intent::Fix, Options { max_cost: Some(cap), ..Options::default() });
        table.run.spec.model.price = Some(price);
        let prompt = random.u64(1000..200_000);
        while let Some(output_tokens) = allowance(&table.run, prompt, 16_000) {
            let usage = Usage {
                input_tokens: prompt,
                output_tokens,
                cached_tokens: 0,
                cache_write_tokens: random.u64(..=prompt),
            };
            table.record(Event::ModelReplied {
                reply: BlobId::new("r"),
                text: String::new(),
                usage,
                cost: Some(price.of(usage)),
            });
        }
        let next = Usage { input_tokens: prompt, output_tokens: 128, ..Usage::default() };
        let dearest = price.of(next).max(price.of(Usage { cache_write_tokens: prompt, ..next }));
        assert!(table.run.cost <= cap && table.run.cost.0 + dearest.0 > cap.0);
    }
}
