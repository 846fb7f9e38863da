//! A folder of files, and a cache for its index.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use index::Index;
use protocol::Environment;

pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(tree.root()).unwrap();
        for (path, text) in files {
            tree.write(path, text);
        }
        tree
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let file = self.root().join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = std::process::Command::new("git");
        let output = git.args(args).current_dir(self.root()).env_clear().envs(env().iter()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn index(&self) -> Index {
        self.counted().0
    }

    /// With the number of files that were read.
    pub fn counted(&self) -> (Index, usize) {
        let read = AtomicUsize::new(0);
        let index = Index::open(&self.cache(), &self.root(), &env(), &|done, _| read.store(done, Ordering::Relaxed));
        (index.unwrap(), read.into_inner())
    }
}

fn env() -> Environment {
    Environment::default().with("PATH", std::env::var_os("PATH").unwrap())
}

pub fn paths(index: &Index) -> Vec<&str> {
    index.files().iter().map(|file| file.path.as_str()).collect()
}
