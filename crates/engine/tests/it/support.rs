//! A project whose runs each write a note, and what an engine needs in order to drive them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use engine::{AgentServices, Chats, Driver, Engine, Observer, Order, Research, Rules, RunView, ToolSettings};
use model::{Endpoint, Notice, Provider, RetryPolicy};
use protocol::{
    Environment, Event, Goal, Intent, ModelChoice, Options, Plan, PlanStep, Price, Record, RunId, Stop, Usd, Verdict,
};
use schedule::OwnJob;
use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

/// The check is quick, and fails while any note says BROKEN.
const SETTINGS: &str = r#"checks = ["! grep -rq BROKEN --include=*.txt ."]"#;

pub struct Fixture {
    pub engine: Engine,
    pub project: Project,
    recorder: Arc<Recorder>,
}

/// Keeps every event that the engine shows.
#[derive(Default)]
pub struct Recorder(Mutex<Vec<Record>>);

impl Observer for Recorder {
    fn event(&self, record: &Record) {
        self.0.lock().unwrap().push(record.clone());
    }

    fn job(&self, _: &OwnJob) {}
    fn notice(&self, _: Notice) {}
    fn step(&self, _: &str) {}
    fn prose(&self, _: &str) {}
    fn plan(&self, _: &dyn Fn() -> RunView) {}
}

impl Fixture {
    pub fn new() -> Self {
        Self::with_env(Project::env)
    }

    pub fn with_env(env: impl FnOnce(&Project) -> Environment) -> Self {
        let project = Project::new(&[("README.md", "Notes.\n"), ("devagent.toml", SETTINGS)]);
        let recorder = Arc::new(Recorder::default());
        let engine = Engine::open(project.path(), &data_folder(&project), env(&project), recorder.clone()).unwrap();
        Self { engine, project, recorder }
    }

    pub async fn start(&self, order: Order) -> Driver<'_> {
        Driver::start(&self.engine, order).await.unwrap()
    }

    pub async fn drive(&self, driver: &Driver<'_>, model: &ScriptedModel) -> Stop {
        let services = services(model.url(), self.project.path(), &self.engine.home);
        Box::pin(driver.drive(&services, None, time_limit())).await
    }

    /// The events of that run which the observer has been shown.
    pub fn events(&self, run: &RunId) -> Vec<Event> {
        let records = self.recorder.0.lock().unwrap();
        records.iter().filter(|record| record.run == *run).map(|record| record.event.clone()).collect()
    }

    pub fn count(&self, run: &RunId, is_counted: impl Fn(&Event) -> bool) -> usize {
        self.events(run).iter().filter(|event| is_counted(event)).count()
    }

    /// The notes on the run's branch.
    pub fn notes(&self, run: &RunId) -> Vec<String> {
        let files = self.project.git(&["ls-tree", "--name-only", &run.branch()]);
        files.lines().filter_map(|file| file.strip_suffix(".txt")).map(Into::into).collect()
    }
}

pub fn data_folder(project: &Project) -> PathBuf {
    project.home().join("data")
}

pub fn services(model_url: String, checkout: &Path, home: &Path) -> AgentServices<'static> {
    let chats = Chats::new(move |_| {
        let endpoint = Endpoint::new(Provider::Compat, &model_url, None, &net::Proxies::default())?;
        Ok(model::connect(endpoint, "scripted", RetryPolicy { retries: 0, ..RetryPolicy::default() }))
    });
    let research = Research {
        web: research::Web::new(&research::Settings::default(), None).unwrap(),
        places: research::SearchPaths { checkout: checkout.to_owned(), home: None, path: Vec::new() },
        is_online: false,
    };
    let index = engine::index_folder(home);
    let kit = ToolSettings { rules: Rules::default(), servers: Vec::new(), skill_folders: Vec::new(), index, research };
    AgentServices { chats, kit, memory: None }
}

/// A run of one step, which writes the note with that name. Its model costs a dollar for a million tokens.
pub fn order(note: &str) -> Order {
    let price = Price { input: Usd(1_000_000), output: Usd(1_000_000), ..Price::default() };
    Order {
        goal: Goal { intent: Intent::Change, text: format!("Write {note}") },
        plan: None,
        request: None,
        conversation: None,
        images: Vec::new(),
        backtrace: None,
        model: ModelChoice { name: "compat/scripted".into(), base_url: None, price: Some(price) },
        stronger_model: None,
        models: BTreeMap::new(),
        options: Options { no_review: true, accept: Some(Verdict::Passed), ..Options::default() },
    }
}

/// A run whose children each write one of the notes, at most `jobs` at a time.
pub fn tree_order(notes: &[&str], jobs: u32) -> Order {
    let step = |note: &&str| PlanStep {
        name: (*note).into(),
        goal: format!("Write {note}"),
        paths: vec![format!("{note}.txt")],
        ..PlanStep::default()
    };
    let mut order = order("the notes");
    order.plan =
        Some(Plan { goal: "Write the notes".into(), steps: notes.iter().map(step).collect(), ..Plan::default() });
    order.options.jobs = Some(jobs);
    order
}

/// All that the request has in the user's voice.
pub fn prompt(request: &Value) -> String {
    let messages = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user");
    messages.filter_map(|message| message["content"].as_str()).collect::<Vec<_>>().join("\n")
}

/// The note that the request is about, which is the last word of its goal.
pub fn note_of(request: &Value) -> String {
    prompt(request).lines().next().unwrap().rsplit(' ').next().unwrap().to_owned()
}

pub fn is_first_turn(request: &Value) -> bool {
    request["messages"].as_array().unwrap().iter().all(|message| message["role"] != "assistant")
}

/// A builder's turn: it writes its note with that text, and then finishes.
pub fn write_note(request: &Value, text: &str) -> Turn {
    let note = note_of(request);
    if is_first_turn(request) {
        Turn::write(&format!("{note}.txt"), text)
    } else {
        Turn::call("finish", json!({"status": "success", "summary": format!("Write the note on {note}")}))
    }
}

pub fn diligent_model() -> ScriptedModel {
    ScriptedModel::with(|request| write_note(request, "fine\n"))
}

/// Interrupts a run that a failing test would leave waiting for ever.
pub async fn time_limit() {
    tokio::time::sleep(Duration::from_mins(2)).await;
}

/// Waits on the test's own thread, which a driver therefore must not block.
pub async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_mins(1), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
