//! A small project on a workbench, and all else that an agent needs.

mod chat;
mod host;

use std::sync::Arc;
use std::time::Duration;

use agent::roles::builder::{self, Handover};
use agent::{Access, AgentSession, Brief, Fence, Halt, HistoryEntry, Research, Rules, ToolSettings};
pub use chat::{ScriptedChat, call, ending, finish, raw_call, read, script, words};
pub use host::RecordingHost;
use protocol::{Goal, Grants, Intent, Message, Problem, SandboxKind, SprintEnd, Survey};
use repo::Repo;
use sandbox::Services;
use testkit::Project;
use workspace::{Limits, MachineConfig, ProjectEnv, Workbench};

const FILES: [(&str, &str); 3] = [
    ("api/notes.txt", "The api's notes.\n"),
    ("calc.py", "def add(a, b):\n    return a - b\n"),
    ("notes.txt", "Some notes.\n"),
];

/// A test sets the public fields that it cares about, and then runs a role.
pub struct Fixture {
    pub host: RecordingHost,
    pub settings: ToolSettings,
    pub goal: String,
    pub diff: String,
    pub images: Vec<Message>,
    pub history: Vec<HistoryEntry>,
    pub time_limit: Duration,
    pub fence: Option<Fence>,
    bench: Workbench,
    project: Project,
}

impl Fixture {
    pub async fn new() -> Self {
        let project = Project::new(&FILES);
        let repo = Repo::discover(project.path(), &project.env()).unwrap();
        let machine = MachineConfig {
            sandbox: SandboxKind::Bubblewrap,
            image: None,
            env: project.env(),
            home: project.scratch().to_owned(),
            services: Services::default(),
            limits: Limits::default(),
            grants: Grants::default(),
            set_up: None,
            is_worker: false,
            hook: None,
            import_graph: Arc::new(|_, _| Vec::new()),
            on_slow_work: Arc::new(|_| {}),
        };
        let base = repo.resolve("HEAD").unwrap().unwrap();
        let env = ProjectEnv::new(&repo, &base, machine).unwrap();
        let mut bench = Workbench::open(&env, &project.scratch().join("bench")).unwrap();
        bench.switch(&base).await.unwrap();
        let web = research::Web::new(&research::Settings::default(), None).unwrap();
        let settings = ToolSettings {
            rules: Rules::default(),
            servers: Vec::new(),
            skill_folders: Vec::new(),
            index: project.scratch().join("index"),
            research: Research { web, places: research::SearchPaths::default(), is_online: false },
        };
        Self {
            host: RecordingHost::default(),
            settings,
            goal: "Make `add` add".into(),
            diff: String::new(),
            images: Vec::new(),
            history: Vec::new(),
            time_limit: Duration::from_mins(10),
            fence: None,
            bench,
            project,
        }
    }

    pub async fn run<T>(&mut self, chat: &ScriptedChat, role: impl AsyncFnOnce(AgentSession<'_>) -> T) -> T {
        let goal = Goal { intent: Intent::Fix, text: self.goal.clone() };
        let survey = Survey::default();
        let files = FILES.map(|(path, _)| path.to_owned());
        let brief = Brief { diff: &self.diff, images: &self.images, ..Brief::alone(&goal, &survey, &files) };
        let session = AgentSession {
            chat,
            profile: chat.profile,
            host: &self.host,
            bench: &mut self.bench,
            settings: &self.settings,
            brief: &brief,
            history: &self.history,
            time_limit: self.time_limit,
            access: Access { fence: self.fence.as_ref(), ..Access::default() },
        };
        let result = Box::pin(role(session)).await;
        self.bench.close().await;
        result
    }

    pub async fn try_build(&mut self, chat: &ScriptedChat) -> Result<Handover, Halt> {
        Box::pin(self.run(chat, async |session| builder::build(session).await)).await
    }

    pub async fn build(&mut self, chat: &ScriptedChat) -> SprintEnd {
        self.try_build(chat).await.unwrap().end
    }

    /// Has the next role go on from all that the host has recorded.
    pub fn resume(&mut self) {
        self.history = self.host.history();
    }

    /// A file on the workbench, if it is there.
    pub fn file(&self, path: &str) -> Option<String> {
        fs_err::read_to_string(self.bench.path().join(path)).ok()
    }

    /// Gives the user a skill of that name.
    pub fn add_skill(&mut self, name: &str) {
        let folder = self.project.scratch().join("skills");
        fs_err::create_dir_all(folder.join(name)).unwrap();
        fs_err::write(folder.join(name).join("SKILL.md"), "# How it is done\n").unwrap();
        self.settings.skill_folders = vec![folder];
    }
}

#[track_caller]
pub fn assert_claimed(end: &SprintEnd) {
    assert!(matches!(end, SprintEnd::Claimed(_)), "{end:?}");
}

#[track_caller]
pub fn problem<T>(result: Result<T, Halt>) -> Problem {
    match result {
        Err(Halt::Problem(problem)) => problem,
        Err(Halt::BudgetSpent) => panic!("the budget is spent"),
        Ok(_) => panic!("the role came to its end"),
    }
}
