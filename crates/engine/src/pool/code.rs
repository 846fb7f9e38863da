//! Commits on their way through the git remote. Each has a ref named after it, so no late push can replace another.

use std::path::Path;
use std::time::Duration;

use protocol::text::headline;
use protocol::{Oid, Options, Problem, RunId};
use repo::{RemoteRepo, Repo, RepoError};
use schedule::Run;
use url::{Host, Url};

use super::Rendezvous;
use super::desk::RemoteJobServer;
use crate::runs::{Engine, private_refs};

/// Only HTTP has a limit of its own on a transfer that stalls.
const LONGEST_TRANSFER: Duration = Duration::from_mins(15);
pub(super) const REMOTE_ADVICE: &str =
    "The driver and every worker must be able to fetch from --remote, and to push to its refs/devagent/.";

pub(super) fn peer<'a>(repo: &'a Repo, remote: &str) -> RemoteRepo<'a> {
    let peer = repo.peer(remote, None).within(LONGEST_TRANSFER);
    forbidden_protocols(remote).iter().fold(peer, |peer, name| peer.without_protocol(name))
}

/// These would show the code to the network. `git://` is unsafe even on this machine: it has no logins, so a push through
/// it proves nothing.
fn forbidden_protocols(remote: &str) -> &'static [&'static str] {
    let is_local_http = Url::parse(remote).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url));
    if is_local_http { &["git", "ftp"] } else { &["git", "ftp", "http"] }
}

fn is_unprotected(remote: &str) -> bool {
    Url::parse(remote).is_ok_and(|url| url.has_host() && forbidden_protocols(remote).contains(&url.scheme()))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub(super) fn travel_ref(root: &RunId, commit: &Oid) -> String {
    format!("{}{commit}", private_refs(root))
}

pub(super) fn unreachable(remote: &str, error: &RepoError) -> Problem {
    let why = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    Problem::fault(format!("the remote {remote} cannot be used: {}", headline(&why, 600))).with_remedy(REMOTE_ADVICE)
}

/// On a thread of its own, so that the driver goes on answering its other workers.
pub(super) async fn with_peer<T: Send + 'static>(
    repo: &Repo,
    remote: &str,
    act: impl FnOnce(&RemoteRepo<'_>) -> Result<T, RepoError> + Send + 'static,
) -> Result<T, Problem> {
    let repo = repo.clone();
    let remote = remote.to_owned();
    let work = move || act(&peer(&repo, &remote)).map_err(|error| unreachable(&remote, &error));
    tokio::task::spawn_blocking(work).await.map_err(Problem::fault)?
}

impl Engine {
    /// The URL of a remote that is given by its name, its URL or its path, if it answers.
    pub async fn reach_remote(&self, given: &str) -> Result<String, Problem> {
        let is_name = self.repo.remotes()?.iter().any(|it| it == given);
        let url = if is_name { self.repo.remote_url(given)? } else { given.to_owned() };
        let login = url
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.split('/').next()?.rsplit_once('@')?.0)));
        if login.is_some_and(|(scheme, login)| scheme.starts_with("http") || login.contains(':')) {
            return Err(Problem::usage(
                "the remote's URL has a login in it, which would be stored and sent to the workers",
            )
            .with_remedy(
                "Give --remote without it, and let each machine's git have a credential helper or an SSH key.",
            ));
        }
        if is_unprotected(&url) {
            return Err(Problem::usage(format!(
                "the remote {url} is not encrypted, so the network could read the code"
            ))
            .with_remedy("Give --remote an https:// or SSH address, or a path."));
        }
        let url = self.root().join(&url).canonicalize().map_or(url, |path| path.display().to_string());
        with_peer(&self.repo, &url, |peer| peer.list("refs/devagent/")).await?;
        Ok(url)
    }

    /// What only this checkout has would make a worker's gate weaker than the one here, or never pass.
    pub fn refuse_unportable(&self, options: &Options) -> Result<(), Problem> {
        if let Some(head) = self.repo.resolve("HEAD")? {
            let lfs = self.repo.grep(&head, "^[^#].*filter=lfs", &[".gitattributes", "*/.gitattributes"])?;
            if !lfs.is_empty() || self.repo.has_submodules(&head)? {
                return Err(Problem::usage("workers get neither submodules nor LFS files, and this checkout has some")
                    .with_remedy("Run it without --temporal."));
            }
        }
        let hook = self.repo.pre_commit_hook()?.filter(|_| !options.no_hooks);
        let is_of_checkout = |folder: &&Path| folder.strip_prefix(self.root()).is_ok_and(|it| !it.starts_with(".git"));
        match hook.as_deref().and_then(Path::parent).filter(is_of_checkout) {
            Some(folder) if self.repo.ignores(folder) => Err(Problem::usage(format!(
                "the pre-commit hook is in {}, which git ignores, so no worker has it",
                folder.display()
            ))
            .with_remedy("Pass --no-hooks, and name what it runs with --check.")),
            _ => Ok(()),
        }
    }

    /// Deletes what a run has on its remotes, and says how many refs that was.
    pub fn withdraw(&self, root: &RunId, run: &Run) -> Result<usize, Problem> {
        let marker = self.pool_file(root);
        let mut count = 0;
        if !marker.exists() {
            return Ok(0);
        }
        for remote in &run.pooling.remotes {
            // Deleting sends no code, so any protocol will do.
            let peer = self.repo.peer(remote, None).within(LONGEST_TRANSFER);
            let refs = peer.list(&private_refs(root)).map_err(|error| unreachable(remote, &error))?;
            let refs: Vec<_> = refs.into_iter().map(|name| (name, None)).collect();
            peer.push_all(&refs).map_err(|error| unreachable(remote, &error))?;
            count += refs.len();
        }
        fs_err::remove_file(marker).map_err(Problem::fault)?;
        Ok(count)
    }
}

impl RemoteJobServer<'_> {
    /// Pushes those that are not there, and with them the ref by which workers know this driver.
    pub(super) async fn share(&self, commits: Vec<Oid>) -> Result<(), Problem> {
        let repo = &self.journal.engine.repo;
        let root = &self.journal.root().id;
        let mut known = self.employment.shared.lock().await;
        let prefix = private_refs(root);
        let shared = match &mut *known {
            Some(shared) => shared,
            None => {
                known.insert(with_peer(repo, self.remote, move |peer| peer.list(&prefix)).await?.into_iter().collect())
            }
        };
        let mut refs: Vec<_> = commits.into_iter().map(|it| (travel_ref(root, &it), Some(it))).collect();
        let rendezvous = Rendezvous { root: root.clone(), remote: self.remote.to_owned() };
        let snapshot = self.journal.root().run().spec.base.snapshot.clone();
        refs.push((rendezvous.driver_ref(self.employment.workers.driver_key()), Some(snapshot)));
        refs.retain(|(name, _)| !shared.contains(name));
        if !refs.is_empty() {
            let pushed = with_peer(repo, self.remote, move |peer| peer.push_all(&refs).map(|()| refs)).await?;
            shared.extend(pushed.into_iter().map(|(name, _)| name));
        }
        Ok(())
    }

    /// Fetches a worker's commit, so that no event names one that the driver lacks.
    pub(super) async fn collect(&self, commit: Oid, name: &str) -> Result<(), Problem> {
        let Self { journal, remote, .. } = self;
        let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        if !is_plain(commit.as_str()) || !is_plain(name) {
            return Err(Problem::fault("a worker named no commit"));
        }
        let theirs = travel_ref(&journal.root().id, &commit);
        let ours = private_refs(&journal.id) + name;
        let place = theirs.clone();
        let fetched = with_peer(&journal.engine.repo, remote, move |peer| peer.fetch(&theirs, &ours)).await?;
        if fetched.as_ref() != Some(&commit) {
            return Err(Problem::fault(format!(
                "a worker has pushed {}, but {remote} does not have it",
                commit.short()
            ))
            .with_remedy("Give --remote a URL that is one and the same repository on every machine."));
        }
        self.employment.shared.lock().await.iter_mut().for_each(|shared| _ = shared.insert(place.clone()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_must_be_encrypted_or_on_this_machine() {
        let protected = [
            "https://forge.test/a.git",
            "ssh://git@forge.test/a.git",
            "git@forge.test:a.git",
            "git:a.git",
            "/srv/a.git",
            "file:///srv/a.git",
            "http://localhost:3000/a.git",
            "http://[::1]/a.git",
        ];
        for remote in protected {
            assert!(!is_unprotected(remote), "{remote}");
        }
        let unprotected = [
            "http://forge.test/a.git",
            "HTTP://10.0.0.2/a.git",
            "http://localhost.forge.test/a.git",
            "git://localhost/a.git",
            "ftp://forge.test/a.git",
        ];
        for remote in unprotected {
            assert!(is_unprotected(remote), "{remote}");
        }
    }
}
