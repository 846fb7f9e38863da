//! Results kept on disk by tree, command and environment, so that a base is not run for every change.
//!
//! No key can hold all of a machine, so whoever takes results from here runs again what a verdict would rest on.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};

use protocol::Oid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use workspace::ProjectEnv;

use crate::results::Results;

const MOST_ENTRIES: usize = 100;
/// Variables that differ from one terminal or CI job to the next, by their first letters.
const VOLATILE: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "TMUX",
    "SSH_",
    "GPG_",
    "DBUS_",
    "WINDOW",
    "XDG_SESSION",
    "GIT",
    "RUNNER_",
    "DEVAGENT_",
];

pub(crate) struct Cache {
    folder: PathBuf,
    environment: Sha256,
}

impl Cache {
    pub fn open(project_env: &ProjectEnv) -> Self {
        let root = project_env.repo.root();
        let mut facts = vec![format!(
            "{} {} {:?} {:?}",
            env!("CARGO_PKG_VERSION"),
            project_env.backend.name(),
            root.as_os_str(),
            project_env.prepare
        )];
        facts.push(format!(
            "{:?}",
            (&project_env.machine.services, project_env.machine.grants.has_network(), project_env.layers())
        ));
        facts.extend(project_env.repo.left_out_by_sparse_checkout().unwrap_or_default());
        facts.extend(project_env.builds.iter().map(|build| format!("{build:?}")));
        let lasting = project_env
            .machine
            .env
            .iter()
            .filter(|(name, _)| !VOLATILE.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)));
        facts.extend(lasting.map(|variable| format!("{variable:?}")));
        // Installing or removing a package or a program changes the time of its folder.
        let mut folders: Vec<PathBuf> =
            project_env.machine.env.get("PATH").iter().flat_map(std::env::split_paths).collect();
        for path in project_env.ignored.iter().filter(|path| !path.contains("cache") && !path.ends_with("target/")) {
            let pythons = fs_err::read_dir(root.join(path).join("lib")).into_iter().flatten().flatten();
            folders.extend(pythons.map(|python| python.path().join("site-packages")).chain([root.join(path)]));
        }
        folders.sort();
        facts.extend(
            folders.iter().map(|folder| {
                format!("{:?}", (folder, folder.metadata().and_then(|metadata| metadata.modified()).ok()))
            }),
        );
        Self { folder: folder(&project_env.machine.home), environment: Sha256::new_with_prefix(facts.join("\0")) }
    }

    pub fn get(&self, tree: &Oid, command: &str) -> Option<Results> {
        self.read(tree.as_str(), command)
    }

    pub fn put(&self, tree: &Oid, command: &str, results: &Results) {
        self.write(tree.as_str(), command, results);
    }

    /// Gives results of which only a part was run on that tree. The rest were carried over from the trees before it.
    pub fn get_carried(&self, tree: &Oid, command: &str) -> Option<Results> {
        let mut results: Results = self.read(&format!("carried to {tree}"), command)?;
        results.cases.values_mut().for_each(|case| case.inferred = true);
        Some(results)
    }

    pub fn put_carried(&self, tree: &Oid, command: &str, results: &Results) {
        self.write(&format!("carried to {tree}"), command, results);
    }

    pub fn get_record<T: DeserializeOwned>(&self, command: &str) -> Option<T> {
        self.read("record", command)
    }

    pub fn put_record(&self, command: &str, record: &impl Serialize) {
        self.write("record", command, record);
    }

    fn read<T: DeserializeOwned>(&self, subject: &str, command: &str) -> Option<T> {
        serde_json::from_slice(&fs_err::read(self.folder.join(self.name(subject, command))).ok()?).ok()
    }

    /// A failure only costs time later.
    fn write(&self, subject: &str, command: &str, value: &impl Serialize) {
        let json = serde_json::to_vec(value).map_err(std::io::Error::from);
        let _ = json.and_then(|json| put_file(&self.folder, &self.name(subject, command), &json, MOST_ENTRIES));
    }

    fn name(&self, subject: &str, command: &str) -> String {
        hex::encode(self.environment.clone().chain_update(format!("\0{subject}\0{command}")).finalize())
    }
}

/// Writes a file whole or not at all, and removes all but the newest files of its folder.
pub(crate) fn put_file(folder: &Path, name: &str, content: &[u8], most_files: usize) -> std::io::Result<()> {
    fs_err::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    let mut files: Vec<_> = fs_err::read_dir(folder)?.flatten().filter(|entry| entry.path().is_file()).collect();
    files.sort_by_cached_key(|entry| Reverse(entry.metadata().and_then(|metadata| metadata.modified()).ok()));
    files.iter().skip(most_files).try_for_each(|entry| fs_err::remove_file(entry.path()))
}

pub fn folder(home: &Path) -> PathBuf {
    home.join("results")
}
