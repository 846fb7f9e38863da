//! A repository with a run that began on its last commit.

use protocol::{Base, Goal, Intent, Oid, Options, RunId, RunSpec};
use repo::Repo;
use schedule::Run;
use serde_json::json;
use testkit::Project;

pub struct Fixture {
    pub project: Project,
    pub repo: Repo,
    pub id: RunId,
    /// The commit that the forge's `main` has.
    pub start: Oid,
}

impl Fixture {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Project::new(files);
        let repo = Repo::discover(project.path(), &project.env()).unwrap();
        let start = repo.resolve("HEAD").unwrap().unwrap();
        Self { project, repo, id: RunId::new("r1"), start }
    }

    /// Makes a commit on `parent` that writes one file.
    pub fn commit(&self, parent: &Oid, path: &str, content: &str, message: &str) -> Oid {
        self.project.git(&["checkout", "-q", "--detach", parent.as_str()]);
        self.project.write(path, content);
        Oid::new(self.project.commit(message))
    }

    /// A run that began on `snapshot`, which is the user's uncommitted work if it is not `start`.
    pub fn run(&self, snapshot: &Oid) -> Run {
        let spec = json!({
            "goal": Goal { intent: Intent::Fix, text: "Make add add".into() },
            "repository": self.project.path(),
            "base": Base { snapshot: snapshot.clone(), head: Some(self.start.clone()), branch: Some("main".into()) },
            "model": {"name": "compat/scripted"},
            "options": Options::default(),
        });
        Run::new(serde_json::from_value::<RunSpec>(spec).unwrap())
    }
}
