//! Runs git on the blocking pool. A transfer ends when it stalls, when the run is cancelled, or when its future is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use forge::Token;
use protocol::{Oid, Problem};
use repo::{Login, Pushed, RemoteRepo, Repo, RepoError};

const LONGEST_STALL: Duration = Duration::from_mins(2);
const CANCEL_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Credentials {
    /// Only this `SCHEME://HOST` gets the token.
    pub origin: String,
    pub token: Token,
}

/// A repository on the forge, for one transfer.
pub(crate) struct GitRemote {
    repo: Repo,
    url: String,
    credentials: Option<Credentials>,
}

impl GitRemote {
    pub fn new(repo: Repo, url: String, credentials: Option<Credentials>) -> Self {
        Self { repo, url, credentials }
    }

    /// Copies a branch to the local ref `into`. The result is `None` if there is no such branch.
    pub async fn fetch(
        self,
        branch: &str,
        into: String,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Oid>, Problem> {
        let name = format!("refs/heads/{branch}");
        Ok(self.transfer(is_cancelled, move |peer| peer.fetch(&name, &into)).await?)
    }

    pub async fn push(
        self,
        commit: &Oid,
        branch: &str,
        expected: Option<&Oid>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Pushed, Problem> {
        let name = format!("refs/heads/{branch}");
        let commit = commit.clone();
        let expected = expected.cloned();
        Ok(self.transfer(is_cancelled, move |peer| peer.push(&commit, &name, expected.as_ref())).await?)
    }

    pub async fn push_notes(
        self,
        notes: Vec<(Oid, Vec<u8>)>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Pushed, RepoError> {
        self.transfer(is_cancelled, move |peer| peer.push_notes(&notes)).await
    }

    async fn transfer<T: Send + 'static>(
        self,
        is_cancelled: &dyn Fn() -> bool,
        work: impl FnOnce(&RemoteRepo<'_>) -> Result<T, RepoError> + Send + 'static,
    ) -> Result<T, RepoError> {
        let stop = StopOnDrop::default();
        let is_stopped = Arc::clone(&stop.0);
        let mut task = tokio::task::spawn_blocking(move || {
            let login = self.credentials.as_ref().map(|own| Login { origin: &own.origin, token: own.token.secret() });
            let peer = self.repo.peer(&self.url, login).unless_stalled(LONGEST_STALL);
            work(&peer.unless_cancelled(move || is_stopped.load(Ordering::Relaxed)))
        });
        loop {
            match tokio::time::timeout(CANCEL_POLL, &mut task).await {
                Ok(joined) => return joined.map_err(std::io::Error::other)?,
                Err(_) if is_cancelled() => stop.raise(),
                Err(_) => {}
            }
        }
    }
}

/// A blocking task outlives its handle, so git has to be told when nobody waits for it any more.
#[derive(Default)]
struct StopOnDrop(Arc<AtomicBool>);

impl StopOnDrop {
    fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.raise();
    }
}

/// Runs local git work that grows with the history, such as a replay.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::fault)?
}

#[cfg(test)]
mod tests {
    use testkit::Project;
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    /// A server that accepts connections and never answers, and a remote that leads to it.
    async fn mute_remote(project: &Project) -> (TcpListener, GitRemote) {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/a.git", server.local_addr().unwrap());
        (server, GitRemote::new(Repo::discover(project.path(), &project.env()).unwrap(), url, None))
    }

    #[tokio::test]
    async fn a_stalled_fetch_leaves_the_thread_free_and_ends_with_its_future() {
        let project = Project::new(&[("a", "a\n")]);
        let (server, remote) = mute_remote(&project).await;
        let mut connection = tokio::select! {
            _ = remote.fetch("main", "refs/fetched".into(), &|| false) => panic!("the fetch has ended"),
            accepted = server.accept() => accepted.unwrap().0,
        };
        let mut request = Vec::new();
        let closed = tokio::time::timeout(LONGEST_STALL / 2, connection.read_to_end(&mut request)).await;
        assert!(closed.is_ok(), "git still holds its connection");
    }

    #[tokio::test]
    async fn a_stalled_fetch_ends_when_the_run_is_cancelled() {
        let project = Project::new(&[("a", "a\n")]);
        let (_server, remote) = mute_remote(&project).await;
        let problem = remote.fetch("main", "refs/fetched".into(), &|| true).await.unwrap_err();
        assert!(problem.message.contains("the run is cancelled"), "{}", problem.message);
    }
}
