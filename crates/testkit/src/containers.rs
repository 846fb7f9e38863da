//! A real Docker or Podman engine of the tests' own, with an image. It ends, and its data goes, with the run of the tests.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use protocol::Environment;

use crate::shared_server::SharedServer;

pub struct ContainerEngine {
    /// `docker` or `podman`.
    pub name: &'static str,
    folder: PathBuf,
    variables: Vec<(&'static str, String)>,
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
        let server = SharedServer::named(name);
        let folder = server.folder().to_owned();
        let within = |file: &str| folder.join(file).display().to_string();
        let variables = vec![
            ("DOCKER_HOST", format!("unix://{}", within("docker.sock"))),
            ("DOCKER_CONFIG", within("client")),
            ("CONTAINERS_CONF", within("containers.conf")),
            ("CONTAINERS_STORAGE_CONF", within("storage.conf")),
            ("XDG_RUNTIME_DIR", folder.display().to_string()),
        ];
        let started = server.start(include_str!("containers.sh"), |script| {
            script.arg(name).arg(&folder).arg(Self::IMAGE).envs(variables.clone());
        });
        started.map_err(|log| format!("{name} did not start: {log}"))?;
        Ok(Self { name, folder, variables })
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
