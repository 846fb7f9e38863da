//! A real repository in a temporary folder, with a home folder and git settings of its own.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use protocol::Environment;
use tempfile::TempDir;

pub struct Project {
    _folder: TempDir,
    path: PathBuf,
    home: PathBuf,
    scratch: PathBuf,
}

impl Project {
    /// A repository on `main` with these files in its first commit.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self::unborn(files);
        project.commit("Start");
        project
    }

    /// A repository on `main` with these files and no commit.
    pub fn unborn(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("devagent-test-").tempdir().unwrap();
        let [path, home, scratch] = ["project", "home", "scratch"].map(|name| {
            fs_err::create_dir(folder.path().join(name)).unwrap();
            fs_err::canonicalize(folder.path().join(name)).unwrap()
        });
        let project = Self { _folder: folder, path, home, scratch };
        project.git(&["init", "-q", "-b", "main"]);
        for (path, content) in files {
            project.write(path, content);
        }
        project
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// An empty folder outside the repository.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// The real `PATH`, this project's home folder, and no git settings or identity from outside the repository.
    pub fn env(&self) -> Environment {
        let real_home = Path::new(&std::env::var_os("HOME").expect("HOME is set")).to_owned();
        let toolchains = ["RUSTUP_TOOLCHAIN", "JAVA_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        (toolchains.into_iter().flatten().collect::<Environment>())
            .with("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or_else(|| real_home.join(".rustup").into()))
            .with("GOCACHE", real_home.join(".cache/devagent-tests/go"))
            .with("PATH", std::env::var_os("PATH").expect("PATH is set"))
            .with("HOME", &self.home)
            .with("DEVAGENT_LOCAL_SERVERS", "none")
            .with("HF_HUB_OFFLINE", "1")
            .with("LANG", "C.UTF-8")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs_err::read_to_string(self.path.join(path)).unwrap()
    }

    /// Removes a file, or a folder with all that is in it.
    pub fn remove(&self, path: &str) {
        let path = self.path.join(path);
        if fs_err::symlink_metadata(&path).unwrap().is_dir() {
            fs_err::remove_dir_all(path).unwrap();
        } else {
            fs_err::remove_file(path).unwrap();
        }
    }

    /// Git's trimmed output. Panics if git fails.
    pub fn git(&self, args: &[&str]) -> String {
        self.run("git", args)
    }

    /// The script's trimmed output. Panics at its first failing command.
    pub fn sh(&self, script: &str) -> String {
        self.run("sh", &["-ec", script])
    }

    /// Commits every file and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "--no-verify", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Replaces the repository with a partial clone of it that has those arguments of `git sparse-checkout set`.
    /// Its remote is then taken away, so that any fetch fails.
    pub fn become_sparse_clone(&self, patterns: &str) {
        self.sh(&format!(
            r#"mv .git ../origin.git; git -C ../origin.git config uploadpack.allowFilter true; find . -mindepth 1 -delete
            git clone -q --filter=blob:none --no-checkout "file://$PWD/../origin.git" .
            git sparse-checkout set {patterns}; git checkout -q; rm -rf ../origin.git"#
        ));
    }

    /// All that is the user's, as text to compare: files, index entries, HEAD, stash, settings and refs.
    pub fn fingerprint(&self) -> String {
        let mut lines = Vec::new();
        self.describe(&self.path, &mut lines);
        lines.push(self.git(&["ls-files", "--stage", "-v"]));
        lines.push(self.git(&["stash", "list", "--format=%H %gs"]));
        lines.push(self.git(&["config", "--local", "--list"]));
        lines.push(self.read(&self.git(&["rev-parse", "--git-path", "HEAD"])));
        let refs = self.git(&["for-each-ref", "--format=%(refname) %(objectname)"]);
        let own = ["refs/devagent/", "refs/heads/devagent/", "refs/notes/devagent"];
        lines.extend(refs.lines().filter(|line| !own.iter().any(|own| line.starts_with(own))).map(String::from));
        lines.join("\n")
    }

    fn describe(&self, folder: &Path, lines: &mut Vec<String>) {
        let mut paths: Vec<_> = fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| !path.ends_with(".git")) {
            let name = path.strip_prefix(&self.path).unwrap().display();
            let metadata = fs_err::symlink_metadata(path).unwrap();
            if metadata.is_dir() {
                lines.push(format!("{name}/"));
                self.describe(path, lines);
            } else if metadata.is_symlink() {
                lines.push(format!("{name} -> {}", fs_err::read_link(path).unwrap().display()));
            } else if metadata.is_file() {
                let bytes = fs_err::read(path).unwrap();
                let shown = bytes[..bytes.len().min(60)].escape_ascii();
                let mut hasher = std::hash::DefaultHasher::new();
                std::hash::Hasher::write(&mut hasher, &bytes);
                let hash = std::hash::Hasher::finish(&hasher);
                lines.push(format!("{name} {:o} {hash:x} {shown}", metadata.permissions().mode()));
            }
        }
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let output = Command::new(program)
            .args(args)
            .current_dir(&self.path)
            .env_clear()
            .envs(self.env().iter())
            .envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "Tester")))
            .envs(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "tester@example.com")))
            .output()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}. Install it with the system's packages."));
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{program} {args:?} failed:\n{stdout}{stderr}");
        stdout.trim().to_owned()
    }
}
