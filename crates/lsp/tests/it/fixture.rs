//! A project on a workbench, with the servers to ask about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lsp::{Location, Servers, Unavailable};
use protocol::{Grants, Oid, SandboxKind};
use repo::Repo;
use sandbox::{Command, End, Services};
use testkit::Project;
use workspace::{Limits, MachineConfig, ProjectEnv, Workbench};

pub struct Fixture {
    pub servers: Servers,
    pub bench: Workbench,
    pub base: Oid,
    pub project: Project,
}

impl Fixture {
    pub async fn new(project: Project, sandbox: SandboxKind, search_path: &str) -> Self {
        let env = project.env().with("PATH", search_path);
        let repo = Repo::discover(project.path(), &env).unwrap();
        let machine = MachineConfig {
            sandbox,
            image: None,
            env,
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
        let site = ProjectEnv::new(&repo, &base, machine).unwrap();
        let mut bench = Workbench::open(&site, &project.scratch().join("a bench é")).unwrap();
        bench.switch(&base).await.unwrap();
        // Long enough for the busiest machine.
        let mut servers = Servers::default();
        servers.time_limit = Duration::from_mins(5);
        Self { servers, bench, base, project }
    }

    pub async fn with_real_servers(project: Project) -> Self {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        let programs = home.join(".cache/devagent-tests/servers/node_modules/.bin");
        assert!(programs.exists(), "{} is missing: scripts/test installs it", programs.display());
        Self::new(
            project,
            SandboxKind::Bubblewrap,
            &format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()),
        )
        .await
    }

    /// Edits the worktree from outside the sandbox, as an agent's tools do.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        fs_err::write(self.bench.path().join(path), text).unwrap();
    }

    pub async fn sh(&mut self, script: &str) -> String {
        let output = self.bench.run(Command::new(script)).await.unwrap();
        assert_eq!(output.end, End::Exited(0), "{script}: {}", output.text);
        output.text
    }

    pub async fn definitions(&mut self, path: &str, line: usize, name: &str) -> String {
        shown(self.servers.definitions(&mut self.bench, path, line, name).await)
    }

    pub async fn references(&mut self, path: &str, line: usize, name: &str) -> String {
        shown(self.servers.references(&mut self.bench, path, line, name).await)
    }

    pub async fn diagnostics(&mut self, path: &str) -> String {
        match self.servers.diagnostics(&mut self.bench, path).await {
            Ok(found) => found
                .iter()
                .map(|diagnostic| format!("{} {}: {}", diagnostic.line, diagnostic.severity, diagnostic.message))
                .collect::<Vec<_>>()
                .join("\n"),
            Err(why) => why.to_string(),
        }
    }
}

fn shown(answer: Result<Vec<Location>, Unavailable>) -> String {
    match answer {
        Ok(found) => found.iter().map(|place| format!("{}:{}", place.path, place.line)).collect::<Vec<_>>().join(", "),
        Err(why @ Unavailable::NotInstalled { .. }) => format!("{why} (for the tests, scripts/test installs it)"),
        Err(why) => why.to_string(),
    }
}

#[track_caller]
pub fn starts(text: &str, start: &str) {
    assert!(text.starts_with(start), "expected {start:?} at the start of {text:?}");
}
