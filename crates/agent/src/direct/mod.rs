//! Direct mode, for a model that cannot call tools. Code finds the place, the model only rewrites it, and the gate
//! picks among several rewrites.
//!
//! Each sample is a prompt of its own and no turn of a conversation, so direct mode shares only `ask` with the agent loop.

mod overfit;
mod probe;
mod prompt;
mod pytest;
mod splice;
mod testing;

use std::collections::{HashMap, VecDeque};

use gate::{Gate, Thoroughness};
use model::{Request, Until};
use protocol::{Event, FailureKind, Intent, Judgement, Message, Oid, Problem, Report, SprintEnd, Verdict};
use repo::edit::Files;

use self::prompt::Prompt;
use crate::call::ask;
use crate::conversation::{self, HistoryEntry};
use crate::host::Halt;
use crate::locate::{Place, locate};
use crate::session::AgentSession;

/// For each sample of a sprint, the rank of its place.
const RANKS: [usize; 8] = [0, 0, 0, 0, 1, 1, 2, 2];
/// A small model cannot keep more in mind.
const LARGEST_PLACE: usize = 5000;
/// With no failing test to go by, a person is asked once this many different rewrites have broken one test.
const MOST_BREAKAGES: usize = 3;

struct DirectBuilder<'a> {
    session: AgentSession<'a>,
    files: Files,
    /// Replies that were paid for before an interruption.
    stored: VecDeque<String>,
    /// The output of the tests that still fail.
    evidence: String,
    /// How many tests still fail.
    failing: usize,
    /// The tree that rewrites start from.
    tree: Oid,
    /// The places whose rewrites that tree holds.
    kept: Vec<String>,
    /// The tests that each rejected rewrite broke.
    breakages: HashMap<Oid, Vec<String>>,
}

enum Trial {
    Holds,
    /// Nothing broke, but no test shows the change. This text of the file is taken if nothing better comes.
    Harmless(String),
    Helps,
    Fails(String),
}

pub(crate) async fn build(session: AgentSession<'_>, gate: &mut Gate) -> Result<SprintEnd, Halt> {
    let replies = session.history.iter().filter_map(|entry| match entry {
        HistoryEntry::Message(Message::Assistant(reply)) => Some(reply.text.clone()),
        _ => None,
    });
    let survey = session.brief.survey;
    let mut direct = DirectBuilder {
        files: Files::open(session.bench.path()).map_err(Problem::fault)?,
        stored: replies.collect(),
        evidence: survey.output.clone(),
        failing: survey.failing.len(),
        tree: session.bench.snapshot().await?,
        kept: Vec::new(),
        breakages: HashMap::new(),
        session,
    };
    let brief = direct.session.brief;
    let intent = direct.session.brief.goal.intent;
    if intent == Intent::Test {
        return direct.write_tests(gate).await;
    }
    if !brief.diff.is_empty() {
        let judgement = gate.judge(&direct.tree, Thoroughness::TestsOnly).await?;
        direct.take_evidence(&judgement);
    } else if intent == Intent::Fix && brief.attempt == 1 && direct.evidence.is_empty() {
        direct.reproduce(gate).await?;
    }
    direct.run(gate).await
}

impl DirectBuilder<'_> {
    async fn run(&mut self, gate: &mut Gate) -> Result<SprintEnd, Halt> {
        let mut fallback: Option<(Place, String)> = None;
        let mut places = self.places().await?;
        let mut step = 0;
        while step < RANKS.len() {
            if places.is_empty() {
                let reason = "the model cannot call tools, and neither the request nor a failing test points to a \
                              function or a small file; name one in the request";
                return Ok(SprintEnd::Blocked { reason: reason.into() });
            }
            // Later attempts look further down the list, and never draw the same samples.
            let earlier = self.session.brief.attempt as usize - 1;
            let rank = if RANKS[step] == 0 { 0 } else { RANKS[step] + earlier / 2 * 2 };
            let place = places[rank % places.len()].clone();
            let is_replay = !self.stored.is_empty();
            let trial = self.try_place(&place, earlier * RANKS.len() + step, gate).await?;
            if !is_replay {
                self.session.host.record(Event::CandidateTried { place: label(&place), outcome: trial.to_string() })?;
            }
            step += 1;
            match trial {
                Trial::Holds => return Ok(self.claim(&place)),
                Trial::Helps => {
                    self.kept.push(label(&place));
                    places = self.places().await?;
                    step = 0;
                    fallback = None;
                }
                Trial::Harmless(text) => drop(fallback.get_or_insert((place, text))),
                Trial::Fails(_) => {}
            }
            // With no failing test, the gate cannot tell one harmless rewrite from another.
            if fallback.is_some() && self.failing == 0 {
                break;
            }
            if let Some(test) = self.contradicting_test() {
                let reason = format!(
                    "{MOST_BREAKAGES} different rewrites break {test}. Either that test contradicts the request and \
                     must change first, or the work needs an abler model"
                );
                return Ok(SprintEnd::Blocked { reason });
            }
        }
        let Some((place, text)) = fallback else {
            return Ok(SprintEnd::Partial { reason: "none of the model's rewrites passed the checks".into() });
        };
        self.files.write(&place.path, &text).map_err(Problem::fault)?;
        Ok(self.claim(&place))
    }

    fn contradicting_test(&self) -> Option<&String> {
        let times = |test: &String| self.breakages.values().filter(|broken| broken.contains(test)).count();
        self.breakages.values().flatten().filter(|test| self.failing == 0 && times(test) >= MOST_BREAKAGES).min()
    }

    async fn places(&self) -> Result<Vec<Place>, Problem> {
        let brief = self.session.brief;
        let mut places = locate(&self.session, &self.evidence).await?;
        let size =
            |place: &Place| place.function.as_ref().map_or(place.source.text().len(), |function| function.whole.len());
        places.retain(|place| size(place) <= LARGEST_PLACE);
        if brief.goal.intent == Intent::Feature {
            // A feature mostly needs a new function, and so its file.
            places.sort_by_key(|place| place.function.is_some());
        }
        Ok(places)
    }

    /// Leaves the rewrite in place if it holds or helps.
    async fn try_place(&mut self, place: &Place, sample: usize, gate: &mut Gate) -> Result<Trial, Halt> {
        let goal = self.session.brief.goal;
        let prompt = Prompt::new(self.session.brief, place, &self.evidence, sample, self.session.profile.prefill);
        let reply = self.sample(&prompt, sample).await?;
        let text = match splice::rewritten(place, &reply) {
            Ok(text) => text,
            Err(why) => return Ok(Trial::Fails(why.into())),
        };
        if overfit::special_cases(place, &text, &self.evidence, &goal.text) {
            return Ok(Trial::Fails("discarded: it special-cases the test's values".into()));
        }
        if let Err(error) = self.files.write(&place.path, &text) {
            return Ok(Trial::Fails(protocol::text::headline(&error.to_string(), 160)));
        }
        let tree = self.session.bench.snapshot().await?;
        let mut judgement = gate.judge(&tree, Thoroughness::TestsOnly).await?;
        if judgement.verdict() >= Verdict::Passed {
            // A linter may still refuse it, and the next rewrite costs less than the next attempt.
            let formatted = gate.format(&tree).await?.tree;
            judgement = gate.judge(&formatted, Thoroughness::Full).await?;
        }
        let only_goal_fails = judgement.failures.iter().all(|failure| failure.kind == FailureKind::GoalStillFails);
        let trial = match judgement.verdict() {
            Verdict::Proven => return Ok(Trial::Holds),
            Verdict::Rejected if only_goal_fails && failing(&judgement) < self.failing => {
                self.take_evidence(&judgement);
                self.tree = tree;
                return Ok(Trial::Helps);
            }
            Verdict::Passed | Verdict::Unverified => Trial::Harmless(text),
            Verdict::Rejected | Verdict::NeedsReview => {
                let broken = judgement.failures.iter().filter(|failure| failure.kind == FailureKind::Regression);
                self.breakages.insert(tree, broken.flat_map(|failure| failure.tests.clone()).collect());
                Trial::Fails(judgement.reason())
            }
        };
        self.session.bench.switch(&self.tree).await?;
        Ok(trial)
    }

    /// Returns the reply, with the start that it was given.
    async fn sample(&mut self, prompt: &Prompt, sample: usize) -> Result<String, Halt> {
        if let Some(reply) = self.stored.pop_front() {
            return Ok(prompt.prefill.clone() + &reply);
        }
        conversation::record_prompt(self.session.host, &prompt.messages)?;
        let request = Request {
            messages: &prompt.messages,
            tools: &[],
            max_output: prompt.max_output,
            temperature: Some(prompt.temperature),
            seed: Some(sample as u64),
            until: Until::EndOfCodeBlock,
        };
        Ok(prompt.prefill.clone() + &ask(self.session.chat, self.session.host, request).await?.text)
    }

    fn take_evidence(&mut self, judgement: &Judgement) {
        self.evidence = judgement.failures.iter().map(|failure| failure.output.as_str()).collect();
        self.failing = failing(judgement);
    }

    fn claim(&mut self, place: &Place) -> SprintEnd {
        self.kept.push(label(place));
        self.kept.dedup();
        SprintEnd::Claimed(Report {
            summary: format!("Rewrite {}", self.kept.join(", ")),
            rationale:
                "The model cannot call tools, so it only rewrote the code, and the checks chose among its rewrites."
                    .into(),
            risks: "Nothing but the tests has judged the rewrite. Read the diff.".into(),
            ..Report::default()
        })
    }
}

fn failing(judgement: &Judgement) -> usize {
    judgement.failures.iter().map(|failure| failure.tests.len().max(1)).sum::<usize>() + judgement.excused.len()
}

fn label(place: &Place) -> String {
    place
        .function
        .as_ref()
        .map_or_else(|| place.path.clone(), |function| format!("{} in {}", function.name, place.path))
}

impl std::fmt::Display for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Holds => "it holds",
            Self::Harmless(_) => "nothing breaks",
            Self::Helps => "kept: fewer tests fail",
            Self::Fails(why) => why,
        })
    }
}
