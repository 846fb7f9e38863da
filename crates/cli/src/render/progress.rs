//! A run's events as they happen: a line for each step, or with `--json` the events themselves.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};

use app::Phase;
use engine::RunView;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use protocol::text::{headline, some_of};
use protocol::{BilledFor, Event, Mode, Opinion, Record, RunSpec, SprintEnd, Target};
use schedule::MAX_ATTEMPTS;

use super::prose::Prose;
use super::{diff, evidence, preparation, steps, tree};
use crate::console::{BOLD, CYAN, Console, DIM, GREEN, PLAIN, Page, RED, YELLOW};

/// The lines that were last shown as they were written.
static STREAMED: Mutex<String> = Mutex::new(String::new());

pub(super) fn was_streamed(text: &str) -> bool {
    let streamed = std::mem::take(&mut *STREAMED.lock().unwrap_or_else(PoisonError::into_inner));
    streamed.trim_end().ends_with(text.trim())
}

pub struct Progress {
    console: Console,
    prose: Mutex<Prose>,
    /// The diff of a change of plan, which is shown here if nobody is asked.
    proposed: Mutex<String>,
    download: Mutex<Option<(String, ProgressBar)>>,
    indexing: Mutex<Option<Bar>>,
}

impl Progress {
    pub fn new(console: Console) -> Self {
        Self {
            console,
            prose: Mutex::default(),
            proposed: Mutex::default(),
            download: Mutex::default(),
            indexing: Mutex::default(),
        }
    }

    pub fn indexing(&self, done: usize, total: usize) {
        let mut bar = self.indexing.lock().unwrap_or_else(PoisonError::into_inner);
        bar.get_or_insert_with(|| Bar::new("indexing")).advance(done, total);
        if done >= total {
            *bar = None;
        }
    }

    pub fn downloading(&self, file: String, done: u64, total: u64) {
        let mut download = self.download.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, bar) = match download.take().filter(|(known, _)| *known == file) {
            Some(known) => download.insert(known),
            None => {
                Console::progress(Page::default().line(PLAIN, format!("  downloading {file} ({})", HumanBytes(total))));
                let style = ProgressStyle::with_template("  {wide_bar} {bytes}/{total_bytes}, {eta} left");
                let bar = ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                download.insert((file, bar.with_position(done)))
            }
        };
        // A log has no bar, and gets a line for each tenth of a large file instead.
        let tenth = |bytes: u64| bytes.saturating_mul(10) / total.max(1);
        if bar.is_hidden() && total > 100 << 20 && tenth(done) > tenth(bar.position()) {
            Console::progress(Page::default().line(DIM, format!("  {}%", tenth(done) * 10)));
        }
        bar.set_position(done);
        if done >= total {
            bar.finish_and_clear();
        }
    }

    pub fn event(&self, record: &Record) {
        self.console.data(record);
        Console::set_run(&record.run);
        let mut page = Page::default();
        match &record.event {
            _ if record.run.node_label().is_some() && self.console.json => return,
            _ if record.run.node_label().is_some() => tree::progress(&mut page, record),
            // A conversation says which model it has only once.
            Event::RunStarted(spec)
                if spec.conversation.as_ref().is_some_and(|conversation| conversation.id.is_some()) =>
            {
                return;
            }
            Event::RunStarted(spec) => page.line(BOLD, format!("Run {}", record.run)).line(DIM, origin(spec)),
            _ if self.console.json => return,
            Event::Resumed { max_cost, .. } => {
                let cap = max_cost.map(|cap| format!(", with a cap of {cap}")).unwrap_or_default();
                page.line(BOLD, format!("Resuming {}{cap}", record.run))
            }
            Event::Pooled { pool: Some(pool) } => {
                page.line(DIM, format!("  workers: at {}, through {}", pool.temporal, pool.remote))
            }
            Event::Placed(placement) => page.line(DIM, format!("  on worker {}", placement.worker)),
            Event::Noted { text } => page.line(YELLOW, format!("  note: {}", Console::advice(text))),
            Event::StepStarted { step, of, name, goal, .. } => {
                let name = if *name == step.to_string() { String::new() } else { format!(" ({name})") };
                page.line(CYAN.bold(), format!("\nStep {step} of {of}{name}: {goal}"))
            }
            Event::ReviewStarted { .. } => page.line(BOLD, "Reviewing the change"),
            Event::Reviewed { review, .. } => review_line(&mut page, review),
            Event::ReplanStarted => page.line(BOLD, "The same defect came back, so the planner thinks again"),
            Event::Replanned(reflection) => {
                page.row("cause", headline(&reflection.cause, 200)).row("approach", headline(&reflection.approach, 200))
            }
            Event::Asked { question, step: Target::Step(_), .. } => {
                page.line(YELLOW, format!("  waits for you: {}", headline(&question.text, 200)))
            }
            Event::Provisional { reason: Some(why), .. } => {
                page.line(YELLOW, format!("  needs your approval: {}", headline(why, 200)))
            }
            Event::Provisional { .. } => page.line(DIM, "  it holds, and waits for an earlier step's approval"),
            Event::Checkpointed { name, commit, .. } => {
                page.line(DIM, format!("  checkpoint {}: step {name}", commit.short()))
            }
            Event::Steered { text } => page.line(CYAN, format!("  you said: {}", headline(text, 200))),
            Event::Surveyed(survey) if survey.commands.is_empty() => page.line(PLAIN, "  there are no checks yet"),
            Event::Surveyed(survey) => {
                let commands = some_of(&survey.commands, 3);
                let failed = survey.failing.len();
                let names = if failed == 0 { String::new() } else { format!(": {}", some_of(&survey.failing, 3)) };
                page.line(PLAIN, format!("  {commands}: {} passed, {failed} failed{names}", survey.passed))
            }
            Event::SprintStarted { attempt, mode, .. } => {
                let how = if *mode == Mode::Direct { ", in direct mode: the model cannot call tools" } else { "" };
                page.line(BOLD, format!("Attempt {attempt} of {MAX_ATTEMPTS}{how}"))
            }
            Event::ToolStarted { tool, summary, .. } => {
                // Planners work side by side, so each line says whose it is.
                let component =
                    record.agent.as_ref().and_then(|agent| agent.rsplit_once(':')?.1.split("/researcher").next());
                page.put(DIM, component.map_or_else(|| "  ".into(), |name| format!("  {name}: ")));
                page.put(CYAN, format!("{:<7}", headline(tool, 64) + " ")).line(PLAIN, summary)
            }
            Event::Billed { reason: BilledFor::FailedTry | BilledFor::InterruptedCall, cost, .. } if cost.0 > 0 => {
                page.line(DIM, format!("  a call that gave no reply counts as {cost}"))
            }
            Event::FoundPaid { model } => page.line(
                YELLOW,
                format!(
                    "  the server of {model} reports costs, so it is not free. A run with no cap now has one of {}",
                    schedule::DEFAULT_CAP
                ),
            ),
            Event::ToolFinished { ok: false, summary, .. } => page.line(YELLOW, format!("         {summary}")),
            Event::TestTried { function, outcome } => {
                page.put(CYAN, "  test ").put(PLAIN, function).line(DIM, format!(": {outcome}"))
            }
            Event::CandidateTried { place, outcome } => {
                page.put(CYAN, "  rewrite ").put(PLAIN, place).line(DIM, format!(": {}", headline(outcome, 160)))
            }
            Event::SprintEnded { end: SprintEnd::Partial { reason } | SprintEnd::NoTools { reason }, .. } => {
                page.line(YELLOW, format!("  stopped: {}", headline(reason, 200)))
            }
            Event::Judged { judgement, .. } | Event::RunJudged { judgement, .. } => {
                evidence::headline(page.put(PLAIN, "  "), judgement);
                &mut page
            }
            event => preparation::progress(tree::progress(&mut page, record), event),
        };
        let mut proposed = self.proposed.lock().unwrap_or_else(PoisonError::into_inner);
        match &record.event {
            Event::ModelReplied { .. } => *self.prose.lock().unwrap_or_else(PoisonError::into_inner) = Prose::default(),
            Event::Revised(revision) if revision.needs_approval() => proposed.clone_from(&revision.diff),
            Event::Approved { is_automatic: true, .. } => diff::unified(&mut page, &std::mem::take(&mut *proposed)),
            _ => {}
        }
        Console::progress(&page);
    }

    pub fn phase(&self, phase: Phase) {
        // With `--json`, the events that follow a phase say enough. A watch may have none for an hour.
        if !self.console.json || phase == Phase::WatchingPull {
            let gap = if phase == Phase::JudgingRun { "\n" } else { "" };
            Console::progress(Page::default().line(BOLD, format!("{gap}{}", phase.label())));
        }
    }

    pub fn step(&self, what: &str) {
        if !self.console.json {
            Console::progress(Page::default().line(DIM, headline(what, 200)));
        }
    }

    /// Streams the answer to a terminal. A pipe gets the answer once it is whole.
    pub fn prose(&self, line: &str) {
        if !self.console.json && std::io::stdout().is_terminal() {
            let mut page = Page::default();
            self.prose.lock().unwrap_or_else(PoisonError::into_inner).line(&mut page, line);
            STREAMED.lock().unwrap_or_else(PoisonError::into_inner).push_str(&format!("{line}\n"));
            self.console.text(&page);
        }
    }

    pub fn plan(&self, view: &dyn Fn() -> RunView) {
        if Console::is_chat() && !self.console.json {
            let mut page = Page::default();
            steps::list(&mut page, &view());
            Console::progress(&page);
        }
    }
}

/// A progress bar, which is drawn only on a terminal.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(what: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{what} {{wide_bar}} {{pos}}/{{len}}"));
        Self(ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    pub fn advance(&self, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
        if done >= total {
            self.0.finish_and_clear();
        }
    }
}

/// Says which models a run has, and which code it starts from.
fn origin(RunSpec { model, stronger_model, models, base, options, .. }: &RunSpec) -> String {
    let server = model.base_url.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
    let from = match (&base.head, &base.branch) {
        (None, _) => "your files, which have no commit yet".to_owned(),
        (Some(head), branch) => {
            let uncommitted = if *head == base.snapshot { "" } else { ", with your uncommitted work" };
            format!("{} at {}{uncommitted}", branch.as_deref().unwrap_or("a detached HEAD"), head.short())
        }
    };
    let then = stronger_model.as_ref().map(|stronger| format!(", then {}", stronger.name)).unwrap_or_default();
    let then = models.iter().fold(then, |all, (role, choice)| format!("{all}; {}: {}", role.name(), choice.name));
    let unpriced =
        [model].into_iter().chain(stronger_model).chain(models.values()).find(|choice| choice.price.is_none());
    let cap = match (options.max_cost, unpriced) {
        (None, _) => String::new(),
        (Some(cap), None) => format!("\n  cap: {cap}"),
        (Some(cap), Some(model)) => format!(
            "\n  cap: {cap}. The price of {} is not known, so unless its server reports costs it counts as the dearest \
             model. [prices] in your settings can give the real one",
            model.name
        ),
    };
    format!("  model: {}{server}{then}{cap}\n  base: {from}", model.name)
}

fn review_line<'a>(page: &'a mut Page, review: &protocol::Review) -> &'a mut Page {
    let (style, word) = match review.opinion {
        Opinion::NoObjection => (GREEN, "no objection"),
        Opinion::Veto => (RED, "veto"),
        Opinion::Unreadable => (YELLOW, "no verdict"),
        Opinion::NotRun => (YELLOW, "not reviewed"),
    };
    let why = review.defects.first().map_or_else(|| headline(&review.summary, 200), ToString::to_string);
    page.put(style.bold(), format!("  {word}: ")).line(PLAIN, why)
}
