//! A made-up user: a home folder with a checkout and devagent's data in it, and the sandboxes to try on them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use protocol::Environment;
use sandbox::{Backend, Command, End, Kind, Layout, Limits, Sandbox};
use testkit::ContainerEngine;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Current,
    /// bubblewrap 0.8, which has no overlays.
    Old,
    Unsandboxed,
    Docker,
    Podman,
    /// With a `sandbox-exec` that records its arguments and confines nothing.
    Seatbelt,
}

impl Mode {
    pub fn engine(self) -> Option<&'static ContainerEngine> {
        match self {
            Self::Docker => Some(ContainerEngine::docker()),
            Self::Podman => Some(ContainerEngine::podman()),
            _ => None,
        }
    }
}

pub const MOUNTED: [Mode; 2] = [Mode::Current, Mode::Old];
pub const CONTAINERS: [Mode; 2] = [Mode::Docker, Mode::Podman];
/// One for each way of running commands.
pub const RUNNERS: [Mode; 4] = [Mode::Current, Mode::Unsandboxed, Mode::Docker, Mode::Podman];
pub const ALL: [Mode; 6] = [Mode::Current, Mode::Old, Mode::Unsandboxed, Mode::Seatbelt, Mode::Docker, Mode::Podman];

pub struct Fixture {
    pub mode: Mode,
    pub root: PathBuf,
    pub home: PathBuf,
    pub layout: Layout,
    pub env: Environment,
    pub image: &'static str,
    /// An argument for `sleep` that no other test uses, by which its processes are found.
    pub nap: String,
}

impl Fixture {
    /// The fixture lies in the build folder. Under `/tmp`, which is private anyway, nothing would show that hiding
    /// works.
    pub fn new(mode: Mode) -> Self {
        Self::under(Path::new(env!("CARGO_TARGET_TMPDIR")), mode)
    }

    pub fn under(parent: &Path, mode: Mode) -> Self {
        fs_err::create_dir_all(parent).unwrap();
        let root = tempfile::Builder::new().prefix("sandbox-").tempdir_in(parent).unwrap().keep();
        let mut this = Self::at(root.canonicalize().unwrap(), mode);
        write(&this.layout.checkout.join("README"), "hello\n");
        this.host("git init -q");
        if mode == Mode::Old {
            this.wrap_bwrap(
                r#"[ "$1" = --version ] && exec echo bubblewrap 0.8.0
                for flag; do case $flag in
                    --overlay*|--tmp-overlay|--ro-overlay) echo "bwrap: Unknown option $flag" >&2; exit 1;;
                esac; done"#,
            );
        }
        if mode == Mode::Seatbelt {
            let script = r#"#!/bin/sh
                printf '%s\0' "$@" >"$0.arguments"
                while [ "$1" = -p ] || [ "$1" = -D ]; do shift 2; done
                exec "$@""#;
            program(&this.root.join("wrappers/sandbox-exec"), script);
        }
        if let Some(engine) = mode.engine() {
            this.env = engine.added_to(this.env.clone());
        }
        this
    }

    pub fn at(root: PathBuf, mode: Mode) -> Self {
        let home = root.join("home");
        let data = home.join("data");
        let layout = Layout {
            services: sandbox::Services::default(),
            checkout: home.join("it's a project"),
            worktree: data.join("work tree"),
            state: data.join("state"),
            ignored: Vec::new(),
            objects: vec![home.join("it's a project/.git/objects")],
            hidden: vec![data],
            limits: Limits::default(),
            network: false,
            substitutes: Vec::new(),
            downloads: Vec::new(),
        };
        let path = format!("{}/wrappers:{SYSTEM_PATH}", root.display());
        let env = Environment::default().with("HOME", &home).with("PATH", path);
        Self { mode, root, home, layout, env, image: ContainerEngine::IMAGE, nap: format!("120.{}", fastrand::u32(..)) }
    }

    /// Puts a `bwrap` on PATH that runs `script` and then the real one.
    pub fn wrap_bwrap(&self, script: &str) {
        let real = Environment::default().with("PATH", SYSTEM_PATH).find_program("bwrap");
        let real = real.expect("these tests need bubblewrap: sudo apt install bubblewrap");
        program(&self.root.join("wrappers/bwrap"), &format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", real.display()));
    }

    pub fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.env = self.env.clone().with(name, value);
    }

    pub fn use_installed_rust(&mut self) {
        self.set("PATH", format!("{}/wrappers:{}", self.root.display(), std::env::var("PATH").unwrap()));
        self.set("RUSTUP_HOME", Path::new(&std::env::var("HOME").unwrap()).join(".rustup"));
        for name in ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
            if let Some(value) = std::env::var_os(name) {
                self.set(name, value);
            }
        }
    }

    /// Writes files into the user's checkout.
    pub fn files(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            write(&self.layout.checkout.join(path), text);
        }
    }

    /// Runs a script as the user would, in the checkout.
    pub fn host(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-ec", script]).env_clear().envs(self.env.iter()).current_dir(&self.layout.checkout);
        let output = shell.env("WORKTREE", &self.layout.worktree).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {complaint} (needs: apt install git python3-venv python3-pytest)");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Makes the worktree a bare copy of the checkout's sources, and lists what git ignores.
    pub fn reset(&mut self) {
        sandbox::remove_tree(&self.layout.worktree).unwrap();
        let ignored = self.host(
            r#"git add -A; git init -q "$WORKTREE"; git checkout-index -a --prefix="$WORKTREE/"
            git ls-files -z --others --ignored --exclude-standard --directory"#,
        );
        self.layout.ignored = ignored.split_terminator('\0').map(PathBuf::from).collect();
    }

    pub fn detect(&self) -> Result<Backend, sandbox::SandboxError> {
        let kind = match self.mode {
            Mode::Current | Mode::Old => Kind::Bubblewrap,
            Mode::Unsandboxed => Kind::None,
            Mode::Docker => Kind::Docker,
            Mode::Podman => Kind::Podman,
            Mode::Seatbelt => Kind::Seatbelt,
        };
        Backend::detect(kind, Some(&self.image.parse()?), &self.env)
    }

    pub fn backend(&self) -> Backend {
        self.detect().unwrap_or_else(|error| panic!("{error}. {:?}", error.remedy()))
    }

    pub async fn start(&mut self) -> Sandbox {
        self.reset();
        let started = self.backend().start(&self.layout, &self.env).await;
        started.unwrap_or_else(|error| panic!("{:?}: {error}. {:?}", self.mode, error.remedy()))
    }

    /// How many `sleep NAP` are running.
    pub fn sleepers(&self) -> usize {
        count_processes("cmdline", &format!("sleep\0{}\0", self.nap))
    }

    /// How many processes have this user's home folder in their variables, or its folders among their mounts.
    pub fn traces(&self) -> usize {
        let name = self.root.file_name().unwrap().to_str().unwrap();
        // An engine's helpers have the user's variables too, and end in their own time.
        let home = format!("HOME={}\0", self.home.display());
        let marked = if self.mode.engine().is_some() { 0 } else { count_processes("environ", &home) };
        self.sleepers() + marked + count_processes("mountinfo", name)
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let removed = sandbox::remove_tree(&self.root);
        assert!(std::thread::panicking() || removed.is_ok(), "{removed:?}");
    }
}

fn count_processes(file: &str, text: &str) -> usize {
    let processes = fs_err::read_dir("/proc").unwrap().flatten();
    let contents = processes.filter_map(|process| std::fs::read(process.path().join(file)).ok());
    contents.filter(|content| String::from_utf8_lossy(content).contains(text)).count()
}

pub fn write(path: &Path, text: &str) {
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    fs_err::write(path, text).unwrap();
}

/// A child writes it, since a file that another thread's fork holds open for writing cannot be run.
pub fn program(path: &Path, text: &str) {
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    let mut shell = std::process::Command::new("/bin/sh");
    assert!(shell.args(["-c", r#"printf %s "$1" >"$2""#, "sh", text]).arg(path).status().unwrap().success());
    fs_err::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Every file below a folder, with its content and time.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, (Vec<u8>, std::time::SystemTime)> {
    let mut all = BTreeMap::new();
    for entry in fs_err::read_dir(folder).unwrap().map(Result::unwrap) {
        let metadata = entry.metadata().unwrap();
        let bytes = if metadata.is_file() { fs_err::read(entry.path()).unwrap() } else { Vec::new() };
        all.insert(entry.path(), (bytes, metadata.modified().unwrap()));
        if metadata.is_dir() {
            all.extend(contents(&entry.path()));
        }
    }
    all
}

/// The output of a script that must succeed at every step.
pub async fn ok(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.run(&Command::new(format!("set -e; {script}"))).await.unwrap();
    assert_eq!(output.end, End::Exited(0), "{script}\n{}", output.text);
    output.text
}

/// The output of a script that must fail by itself.
pub async fn fails(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.run(&Command::new(script)).await.unwrap();
    assert!(matches!(output.end, End::Exited(1..)), "{script}: {}\n{}", output.end, output.text);
    output.text
}

pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let begun = Instant::now();
    while !holds() {
        assert!(begun.elapsed() < Duration::from_mins(1), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
