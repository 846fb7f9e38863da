//! Commits on their way through the git remote. Each has a ref named after it, so no late push can replace another.

use std::path::PathBuf;
use std::time::Duration;

use protocol::text::headline;
use protocol::{Oid, Problem, RunId};
use repo::{RemoteRepo, Repo, RepoError};
use schedule::Run;
use url::{Host, Url};

use engine::{Engine, private_refs};

/// Only HTTP has a limit of its own on a transfer that stalls.
const LONGEST_TRANSFER: Duration = Duration::from_mins(15);
pub(crate) const REMOTE_ADVICE: &str =
    "The driver and every worker must be able to fetch from --remote, and to push to its refs/devagent/.";

pub(crate) fn peer<'a>(repo: &'a Repo, remote: &str) -> RemoteRepo<'a> {
    let peer = repo.peer(remote, None).within(LONGEST_TRANSFER);
    forbidden_protocols(remote).iter().fold(peer, |peer, name| peer.without_protocol(name))
}

/// These protocols would show the code to the network. `git://` is unsafe even on this machine: it has no logins, so a push through
/// it proves nothing.
fn forbidden_protocols(remote: &str) -> &'static [&'static str] {
    let is_local_http = Url::parse(remote).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url));
    if is_local_http { &["git", "ftp"] } else { &["git", "ftp", "http"] }
}

fn is_unprotected(remote: &str) -> bool {
    Url::parse(remote).is_ok_and(|url| url.has_host() && forbidden_protocols(remote).contains(&url.scheme()))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub(crate) fn transfer_ref(root: &RunId, commit: &Oid) -> String {
    format!("{}{commit}", private_refs(root))
}

pub(crate) fn unreachable(remote: &str, error: &RepoError) -> Problem {
    let why = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    Problem::fault(format!("the remote {remote} cannot be used: {}", headline(&why, 600))).with_remedy(REMOTE_ADVICE)
}

/// Uses the remote on the blocking pool, so that the driver goes on answering its other workers.
pub(crate) async fn with_peer<T: Send + 'static>(
    repo: &Repo,
    remote: &str,
    act: impl FnOnce(&RemoteRepo<'_>) -> Result<T, RepoError> + Send + 'static,
) -> Result<T, Problem> {
    let repo = repo.clone();
    let remote = remote.to_owned();
    let work = move || act(&peer(&repo, &remote)).map_err(|error| unreachable(&remote, &error));
    tokio::task::spawn_blocking(work).await.map_err(Problem::fault)?
}

/// Gives the URL of a remote that is given by its name, its URL or its path, if it answers.
pub async fn reach_remote(engine: &Engine, given: &str) -> Result<String, Problem> {
    let is_name = engine.repo.remotes()?.iter().any(|remote| remote == given);
    let url = if is_name { engine.repo.remote_url(given)? } else { given.to_owned() };
    let login =
        url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split('/').next()?.rsplit_once('@')?.0)));
    if login.is_some_and(|(scheme, login)| scheme.starts_with("http") || login.contains(':')) {
        return Err(Problem::usage(
            "the remote's URL has a login in it, which would be stored and sent to the workers",
        )
        .with_remedy("Give --remote without it, and let each machine's git have a credential helper or an SSH key."));
    }
    if is_unprotected(&url) {
        return Err(Problem::usage(format!("the remote {url} is not encrypted, so the network could read the code"))
            .with_remedy("Give --remote an https:// or SSH address, or a path."));
    }
    let url = engine.root().join(&url).canonicalize().map_or(url, |path| path.display().to_string());
    with_peer(&engine.repo, &url, |peer| peer.list("refs/devagent/")).await?;
    Ok(url)
}

/// Deletes what a run has on its remotes, and says how many refs that was.
pub fn withdraw(engine: &Engine, root: &RunId, run: &Run) -> Result<usize, Problem> {
    let marker = endpoint_file(engine, root);
    let mut count = 0;
    if !marker.exists() {
        return Ok(0);
    }
    for remote in &run.pooling.remotes {
        // Deleting sends no code, so any protocol will do.
        let peer = engine.repo.peer(remote, None).within(LONGEST_TRANSFER);
        let refs = peer.list(&private_refs(root)).map_err(|error| unreachable(remote, &error))?;
        let refs: Vec<_> = refs.into_iter().map(|name| (name, None)).collect();
        peer.push_all(&refs).map_err(|error| unreachable(remote, &error))?;
        count += refs.len();
    }
    fs_err::remove_file(marker).map_err(Problem::fault)?;
    Ok(count)
}

/// Where the driver's endpoint keeps what must outlast a crash. Only a run that has had workers has this file.
pub(crate) fn endpoint_file(engine: &Engine, root: &RunId) -> PathBuf {
    engine.home.join("pool").join(root.as_str())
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
