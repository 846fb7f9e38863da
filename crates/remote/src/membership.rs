//! How a driver and a worker come to trust each other, with no secret to hand out: each proves that it can push to the
//! run's git remote.
//!
//! The driver pushes a ref named after its public key. A worker that finds this ref makes up a token, and pushes a ref
//! named after the token's hash. Both names are safe to show to anyone who can read the remote.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use engine::{locked, private_refs};
use protocol::text::headline;
use protocol::{Problem, RunId};
use repo::Repo;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::transfer::{peer, unreachable, with_peer};

/// Where a run's driver and workers prove themselves. The driver tells this to anyone who asks.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rendezvous {
    pub(crate) root: RunId,
    pub(crate) remote: String,
}

impl Rendezvous {
    pub fn new(root: &RunId, remote: &str) -> Self {
        Self { root: root.clone(), remote: remote.to_owned() }
    }

    pub(crate) fn driver_ref(&self, driver_key: &str) -> String {
        format!("{}driver-{}", private_refs(&self.root), hex::encode(Sha256::digest(driver_key)))
    }

    fn worker_prefix(&self) -> String {
        format!("{}worker-", private_refs(&self.root))
    }

    /// The driver's key is part of the hash, so that no driver can use a worker's token with another driver.
    fn worker_ref(&self, driver_key: &str, token: &str) -> String {
        let hash = Sha256::new().chain_update(Sha256::digest(driver_key)).chain_update(token).finalize();
        self.worker_prefix() + &hex::encode(hash)
    }

    /// A worker learns both fields from a driver that has proved nothing yet, and puts the run's name in paths and refs.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let is_name = self.root.as_str().chars().all(|letter| letter.is_alphanumeric() || letter == '-');
        if !is_name || self.remote.contains(char::is_control) {
            return Err(Problem::fault("the driver names no valid run and remote"));
        }
        Ok(())
    }

    /// Checks the driver, and returns a new token that it will accept from this worker.
    pub(crate) fn join(&self, clone: &Repo, driver_key: &str) -> Result<String, Problem> {
        let remote = peer(clone, &self.remote);
        let driver_ref = self.driver_ref(driver_key);
        let fetched = remote.fetch(&driver_ref, &driver_ref).map_err(|error| unreachable(&self.remote, &error))?;
        let Some(commit) = fetched else {
            let remote = headline(&self.remote, 300);
            return Err(Problem::fault(format!("the driver has not proved that it can push to the remote {remote}"))
                .with_remedy("Give --remote a URL that is one and the same repository on every machine."));
        };
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(Problem::fault)?;
        let token = hex::encode(bytes);
        let worker_ref = self.worker_ref(driver_key, &token);
        remote.push_all(&[(worker_ref, Some(commit))]).map_err(|error| unreachable(&self.remote, &error))?;
        Ok(token)
    }
}

/// The driver's list of the workers that have joined its run.
pub struct Members {
    repo: Repo,
    rendezvous: Rendezvous,
    refs: Arc<Mutex<HashSet<String>>>,
    /// When the last listing of the remote began. It is locked during one, so strangers cannot start many at once.
    last_listing: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

impl Members {
    pub fn new(repo: Repo, rendezvous: Rendezvous) -> Self {
        Self { repo, rendezvous, refs: Arc::default(), last_listing: Arc::default() }
    }

    pub fn rendezvous(&self) -> &Rendezvous {
        &self.rendezvous
    }

    /// Whether the token is that of a worker. An error means that the remote could not be asked.
    pub async fn admits(&self, driver_key: &str, token: &str) -> Result<bool, Problem> {
        let worker_ref = self.rendezvous.worker_ref(driver_key, token);
        let is_known = || locked(&self.refs).contains(&worker_ref);
        if !is_known() {
            self.refresh().await?;
        }
        Ok(is_known())
    }

    async fn refresh(&self) -> Result<(), Problem> {
        let asked = Instant::now();
        let mut last_listing = Arc::clone(&self.last_listing).lock_owned().await;
        if last_listing.is_some_and(|began| began > asked) {
            return Ok(());
        }
        let refs = Arc::clone(&self.refs);
        let prefix = self.rendezvous.worker_prefix();
        // The listing stores its own result, which so outlasts a caller that has given up on a slow remote.
        with_peer(&self.repo, &self.rendezvous.remote, move |remote| {
            let began = Instant::now();
            let listed = remote.list(&prefix)?;
            locked(&refs).extend(listed);
            *last_listing = Some(began);
            Ok(())
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use protocol::Environment;

    use super::*;

    struct Machines {
        driver: Repo,
        worker: Repo,
        rendezvous: Rendezvous,
        _folder: tempfile::TempDir,
    }

    impl Machines {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let env = Environment::from_iter([("PATH", std::env::var("PATH").unwrap())]);
            let [driver, worker, remote] = ["driver", "worker", "remote"].map(|name| {
                let path = folder.path().join(name);
                fs_err::create_dir(&path).unwrap();
                repo::init(&path, &env).unwrap();
                Repo::discover(&path, &env).unwrap()
            });
            let rendezvous = Rendezvous { root: RunId::new("fix-1"), remote: remote.root().display().to_string() };
            Self { driver, worker, rendezvous, _folder: folder }
        }

        fn publish(&self, driver_key: &str) {
            let empty_tree = protocol::Oid::new("4b825dc642cb6eb9a060e54bf8d69288fbee4904");
            let commit = self.driver.commit(&empty_tree, None, "Start").unwrap();
            let refs = [(self.rendezvous.driver_ref(driver_key), Some(commit))];
            peer(&self.driver, &self.rendezvous.remote).push_all(&refs).unwrap();
        }
    }

    #[test]
    fn a_worker_joins_only_a_driver_whose_key_is_on_the_remote() {
        let machines = Machines::new();
        machines.publish("ours");
        let refusal = machines.rendezvous.join(&machines.worker, "another").unwrap_err();
        assert!(refusal.message.contains("has not proved"), "{refusal:?}");
        machines.rendezvous.join(&machines.worker, "ours").unwrap();
    }

    #[tokio::test]
    async fn a_token_is_good_for_one_driver_and_cannot_be_read_from_the_remote() {
        let machines = Machines::new();
        machines.publish("ours");
        machines.publish("another");
        let members = Members::new(machines.driver.clone(), machines.rendezvous.clone());
        assert!(!members.admits("ours", "").await.unwrap());

        let token = machines.rendezvous.join(&machines.worker, "ours").unwrap();
        assert!(members.admits("ours", &token).await.unwrap());
        assert!(!members.admits("another", &token).await.unwrap());

        let names = peer(&machines.driver, &machines.rendezvous.remote).list("refs/").unwrap();
        assert_eq!(names.len(), 3);
        for name in names {
            assert!(!name.contains(&token));
            assert!(!members.admits("ours", name.rsplit('-').next().unwrap()).await.unwrap());
        }
    }

    #[test]
    fn a_runs_name_cannot_be_a_path_or_a_pattern() {
        let check = |root: &str| Rendezvous { root: RunId::new(root), remote: "host:a.git".into() }.check();
        check("fix-tests-01ab9f").unwrap();
        for root in ["../..", "a/b", "*", "a:b"] {
            assert!(check(root).is_err(), "{root}");
        }
    }
}
