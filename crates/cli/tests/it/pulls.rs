//! Pull requests and issues, against a real Gitea unless a module says otherwise.

mod chaos;
mod github;
mod issues;
mod nodes;
mod opening;
mod refusals;
mod watching;

use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Gitea, GiteaUser, Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, wait_until};
use crate::support::samples::{mend, red};

/// A project whose `origin` is the repository `app`, with a token in the environment and none in git's settings.
struct World {
    project: Project,
    owner: GiteaUser,
    token: String,
}

impl Driver for World {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        command.env("GITEA_HOST", Gitea::shared().url()).env("GITEA_TOKEN", &self.token);
        command
    }

    fn configure(&self, settings: &str) {
        self.project.configure(settings);
    }
}

impl World {
    fn of(project: Project) -> Self {
        let owner = Gitea::shared().user("owner");
        owner.call("POST", "/user/repos", json!({"name": "app", "default_branch": "main"}));
        project.git(&["remote", "add", "origin", &format!("{}/{}/app.git", Gitea::shared().url(), owner.name)]);
        let world = Self { project, token: owner.token.clone(), owner };
        world.project.git(&["push", "-q", &world.remote(), "main"]);
        wait_until("Gitea has seen the push", || world.get("")["empty"] == false);
        world.configure("[forge]\npoll_seconds = 1\n");
        world
    }

    /// With a run that has fixed `test_add`, and that run's branch.
    fn fixed() -> (Self, String) {
        let world = Self::of(red());
        let branch = world.play([mend()], &["fix", "tests"]).ends(0, "proven").branch();
        (world, branch)
    }

    fn remote(&self) -> String {
        self.owner.remote(&format!("{}/app", self.owner.name))
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/app{rest}", self.owner.name)
    }

    fn get(&self, rest: &str) -> Value {
        self.owner.get(&self.path(rest))
    }

    fn call(&self, method: &str, rest: &str, body: Value) -> Value {
        self.owner.call(method, &self.path(rest), body)
    }

    fn pr(&self) -> Ran {
        self.devagent(&["pr", "--json"])
    }

    /// There is exactly one.
    #[track_caller]
    fn pull(&self) -> Value {
        let mut pulls = self.get("/pulls?state=all");
        assert_eq!(pulls.as_array().unwrap().len(), 1, "{pulls}");
        pulls[0].take()
    }

    /// Runs a script in a fresh clone of that branch, as somebody else would.
    fn elsewhere(&self, branch: &str, script: &str) -> String {
        let clone = format!("cd ../scratch; rm -rf clone; git clone -q -b {branch} {} clone; cd clone", self.remote());
        self.project.sh(&format!("{clone}\n{script}"))
    }

    fn push_elsewhere(&self, branch: &str, script: &str) -> String {
        self.elsewhere(branch, &format!("{script}\ngit add -A; git commit -qm Theirs; git push -q; git rev-parse HEAD"))
    }

    /// Empty if the forge has no such ref.
    fn tip(&self, name: &str) -> String {
        self.project.sh(&format!("git ls-remote {} {name} | cut -f1", self.remote()))
    }

    fn report(&self, commit: &str, state: &str, description: &str) {
        let status = json!({"context": "lint", "state": state, "description": description});
        self.call("POST", &format!("/statuses/{commit}"), status);
    }

    /// Plays CI meanwhile: it looks once at each commit that an open pull request is at, and fails it with any complaint.
    fn with_ci<T>(&self, complaint: impl Fn(&Value) -> Option<&'static str> + Sync, work: impl FnOnce() -> T) -> T {
        let (stop, stopped) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let complaint = &complaint;
            scope.spawn(move || {
                let mut seen = std::collections::HashSet::new();
                while stopped.recv_timeout(Duration::from_millis(700)) == Err(RecvTimeoutError::Timeout) {
                    for pull in &self.list("open") {
                        let commit = pull["head"]["sha"].as_str().unwrap();
                        if seen.insert(commit.to_owned()) {
                            let said = complaint(pull);
                            self.report(commit, said.map_or("success", |_| "failure"), said.unwrap_or_default());
                        }
                    }
                }
            });
            let _stop = stop;
            work()
        })
    }

    /// The pull requests in that state, from all the pages.
    fn list(&self, state: &str) -> Vec<Value> {
        let page = |page| self.get(&format!("/pulls?state={state}&page={page}")).as_array().unwrap().clone();
        (1..).map(page).take_while(|pulls| !pulls.is_empty()).flatten().collect()
    }

    /// Each as `HEAD>BASE:STATE`, sorted, with the run's branch as `ROOT`.
    fn pulls(&self, root: &str) -> Vec<String> {
        let line = |pull: &Value| {
            let state = if pull["merged"] == true { "merged" } else { pull["state"].as_str().unwrap() };
            let [head, base] = ["head", "base"].map(|end| pull[end]["label"].as_str().unwrap().replace(root, "ROOT"));
            format!("{head}>{base}:{state}")
        };
        let mut all: Vec<_> = self.list("all").iter().map(line).collect();
        all.sort();
        all
    }

    /// Those on the lines of the first pull request's diff.
    fn inline_comments(&self) -> Vec<Value> {
        let reviews = self.get("/pulls/1/reviews");
        let of = |review: &Value| self.get(&format!("/pulls/1/reviews/{}/comments", review["id"]));
        reviews.as_array().unwrap().iter().flat_map(|review| of(review).as_array().unwrap().clone()).collect()
    }
}

fn blocked(reason: &str) -> Turn {
    Turn::call("finish", json!({"status": "blocked", "summary": reason}))
}

fn silent() -> ScriptedModel {
    ScriptedModel::start([Turn::error(400, "no model should be called")])
}

#[track_caller]
fn assert_has(text: &Value, parts: &[&str]) {
    let text = text.as_str().unwrap();
    assert!(parts.iter().all(|part| text.contains(part)), "one of {parts:?} is missing from:\n{text}");
}
