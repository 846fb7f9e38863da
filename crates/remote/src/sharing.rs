//! The driver's side of the run's git remote: it pushes the commits that a job reads, and fetches those that it makes.

use std::collections::HashSet;

use engine::private_refs;
use protocol::{Oid, Problem, RunId};
use repo::Repo;
use tokio::sync::Mutex;

use crate::membership::Rendezvous;
use crate::transfer::{transfer_ref, with_peer};

pub(crate) struct SharedCommits {
    repo: Repo,
    rendezvous: Rendezvous,
    /// The ref by which workers know this driver, and the commit that it is on.
    driver_ref: (String, Oid),
    /// The refs that are known to be on the remote, once it has been asked.
    known: Mutex<Option<HashSet<String>>>,
}

impl SharedCommits {
    pub fn new(repo: Repo, rendezvous: Rendezvous, driver_key: &str, snapshot: Oid) -> Self {
        Self { repo, driver_ref: (rendezvous.driver_ref(driver_key), snapshot), rendezvous, known: Mutex::default() }
    }

    /// Pushes the commits that the remote lacks, and with them the driver's own ref.
    pub async fn push(&self, commits: Vec<Oid>) -> Result<(), Problem> {
        let Rendezvous { root, remote } = &self.rendezvous;
        let mut known = self.known.lock().await;
        let known = match &mut *known {
            Some(known) => known,
            None => {
                let prefix = private_refs(root);
                let listed = with_peer(&self.repo, remote, move |peer| peer.list(&prefix)).await?;
                known.insert(listed.into_iter().collect())
            }
        };
        let wanted = commits.into_iter().map(|commit| (transfer_ref(root, &commit), commit));
        let missing = wanted.chain([self.driver_ref.clone()]).filter(|(name, _)| !known.contains(name));
        let refs: Vec<_> = missing.map(|(name, commit)| (name, Some(commit))).collect();
        if !refs.is_empty() {
            let pushed = with_peer(&self.repo, remote, move |peer| peer.push_all(&refs).map(|()| refs)).await?;
            known.extend(pushed.into_iter().map(|(name, _)| name));
        }
        Ok(())
    }

    /// Fetches a worker's commit to the run's ref with that name, so that no event names one that the driver lacks.
    pub async fn fetch(&self, run: &RunId, commit: Oid, name: &str) -> Result<(), Problem> {
        let Rendezvous { root, remote } = &self.rendezvous;
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !is_plain(commit.as_str()) || !is_plain(name) {
            return Err(Problem::fault("a worker named no commit"));
        }
        let theirs = transfer_ref(root, &commit);
        let ours = private_refs(run) + name;
        let source = theirs.clone();
        let fetched = with_peer(&self.repo, remote, move |peer| peer.fetch(&source, &ours)).await?;
        if fetched.as_ref() != Some(&commit) {
            let message = format!("a worker has pushed {}, but {remote} does not have it", commit.short());
            return Err(Problem::fault(message)
                .with_remedy("Give --remote a URL that is one and the same repository on every machine."));
        }
        if let Some(known) = &mut *self.known.lock().await {
            known.insert(theirs);
        }
        Ok(())
    }
}
