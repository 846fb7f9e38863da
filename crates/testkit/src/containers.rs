//! A real Docker or Podman engine of the tests' own, with an image. It ends, and its data goes, with the test process.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use protocol::Environment;

pub struct ContainerEngine {
    /// `docker` or `podman`.
    pub name: &'static str,
    folder: PathBuf,
    variables: Vec<(&'static str, String)>,
    /// The script that takes the engine down when its input closes.
    _keeper: Child,
}

impl ContainerEngine {
    /// It has sh, bash, git, Python, pytest, and `image-tool`, which only its own `PATH` leads to.
    pub const IMAGE: &str = "localhost/devagent-test:1";
    pub const IMAGE_WITHOUT_BASH: &str = "localhost/devagent-test:1-without-bash";
    pub const IMAGE_WITHOUT_SHELL: &str = "localhost/devagent-test:1-without-shell";

    /// The daemon has a network of its own, so `--network host` reaches no server that a test starts outside it.
    pub fn docker() -> &'static Self {
        static ENGINE: LazyLock<Result<ContainerEngine, String>> = LazyLock::new(|| ContainerEngine::start("docker"));
        ENGINE.as_ref().unwrap_or_else(|why| panic!("{why}"))
    }

    pub fn podman() -> &'static Self {
        static ENGINE: LazyLock<Result<ContainerEngine, String>> = LazyLock::new(|| ContainerEngine::start("podman"));
        ENGINE.as_ref().unwrap_or_else(|why| panic!("{why}"))
    }

    fn start(name: &'static str) -> Result<Self, String> {
        // Directly in /tmp, because the paths of the sockets below it must be short.
        let folder = tempfile::Builder::new().prefix("devagent-engine-").tempdir_in("/tmp").unwrap().keep();
        let within = |file: &str| folder.join(file).display().to_string();
        let variables = vec![
            ("DOCKER_HOST", format!("unix://{}", within("docker.sock"))),
            ("DOCKER_CONFIG", within("client")),
            ("CONTAINERS_CONF", within("containers.conf")),
            ("CONTAINERS_STORAGE_CONF", within("storage.conf")),
            ("XDG_RUNTIME_DIR", folder.display().to_string()),
        ];
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut keeper = Command::new("bash");
        keeper.args(["-c", include_str!("containers.sh"), "bash", name]).arg(&folder).arg(Self::IMAGE);
        keeper.env_clear().envs(variables.clone()).env("HOME", &folder).env("PATH", path()).current_dir("/");
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap()).process_group(0);
        let mut keeper = keeper.spawn().unwrap();
        let mut said = String::new();
        BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut said).unwrap();
        if said != "ready\n" {
            keeper.wait().unwrap();
            return Err(format!("{name} did not start: {}", fs_err::read_to_string(log.path()).unwrap()));
        }
        Ok(Self { name, folder, variables, _keeper: keeper })
    }

    /// What leads a client to this engine and to no other.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.variables.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn added_to(&self, env: Environment) -> Environment {
        self.variables().fold(env, |env, (name, value)| env.with(name, value))
    }

    /// The ids of all its containers, stopped ones too. Other tests share the engine.
    pub fn containers(&self) -> Vec<String> {
        let mut client = Command::new(self.name);
        client.args(["ps", "--all", "--quiet", "--no-trunc"]).env_clear().envs(self.variables()).env("PATH", path());
        let output = client.env("HOME", &self.folder).current_dir("/").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect()
    }
}

fn path() -> std::ffi::OsString {
    std::env::var_os("PATH").expect("PATH is set")
}
