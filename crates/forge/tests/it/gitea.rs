//! Against a real Gitea. Each test has its own users and repository.

mod ci;
mod issues;
mod pulls;
mod reviews;

use std::time::Duration;

use forge::{Forge, Kind, Options, Pull, Remote, Timeouts, Token};
use serde_json::{Value, json};
use testkit::{Gitea, GiteaUser, Project};

use crate::proposal;

/// The repository `app`, whose `main` has a file of twenty lines.
struct World {
    owner: GiteaUser,
    project: Project,
    remote: Remote,
    forge: Forge,
}

impl World {
    fn new() -> Self {
        let owner = Gitea::shared().user("owner");
        owner.call("POST", "/user/repos", json!({"name": "app", "default_branch": "main"}));
        let project = Project::new(&[("a.txt", &lines(""))]);
        let url = owner.remote(&format!("{}/app", owner.name));
        project.git(&["remote", "add", "origin", &url]);
        project.git(&["push", "-q", "origin", "main"]);
        let remote = Remote::parse(&url).unwrap();
        let world = Self { forge: open(&remote, Some(&owner.token), &Options::default()), owner, project, remote };
        eventually(|| (world.get("")["empty"] == false).then_some(()));
        world
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.remote.repo)
    }

    fn get(&self, rest: &str) -> Value {
        self.owner.get(&self.path(rest))
    }

    fn call(&self, method: &str, rest: &str, body: Value) -> Value {
        self.owner.call(method, &self.path(rest), body)
    }

    fn collaborator(&self, permission: &str) -> GiteaUser {
        let user = Gitea::shared().user(permission);
        self.call("PUT", &format!("/collaborators/{}", user.name), json!({"permission": permission}));
        user
    }

    fn as_user(&self, user: &GiteaUser) -> Forge {
        open(&self.remote, Some(&user.token), &Options::default())
    }

    /// A client for waits that are meant to run out.
    fn impatient(&self) -> Forge {
        let timeouts = Timeouts { push: Duration::ZERO, merge: Duration::from_secs(1), ..Timeouts::default() };
        open(&self.remote, Some(&self.owner.token), &Options { timeouts, ..Options::default() })
    }

    /// Pushes a branch off `main` that writes one file, and returns its commit.
    fn push(&self, remote: &str, branch: &str, path: &str, content: &str) -> String {
        self.project.git(&["checkout", "-q", "-B", branch, "main"]);
        self.project.write(path, content);
        let commit = self.project.commit("Change");
        self.project.git(&["push", "-q", remote, branch]);
        commit
    }

    /// A pull request that changes line 10.
    async fn pull(&self, branch: &str) -> Pull {
        self.push("origin", branch, "a.txt", &lines(branch));
        self.forge.propose(&proposal(&self.owner.name, branch)).await.unwrap().0
    }
}

fn open(remote: &Remote, token: Option<&str>, options: &Options) -> Forge {
    Forge::new(remote, Kind::Gitea, token.map(|token| Token::new(&remote.site, token)), options).unwrap()
}

fn lines(tenth: &str) -> String {
    (1..=20).map(|n| format!("line {n}{}\n", if n == 10 { tenth } else { "" })).collect::<Vec<_>>().concat()
}

/// Gitea does some of its work in queues.
fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    let pause = || std::thread::sleep(Duration::from_millis(100));
    (0..1200)
        .find_map(|_| {
            look().or_else(|| {
                pause();
                None
            })
        })
        .expect("Gitea got there in time")
}
