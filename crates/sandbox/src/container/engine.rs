//! The `docker` or `podman` program: whether its engine answers, whether it has the image, and what its errors mean.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use protocol::Environment;
use rustix::process::{Pid, Signal, getgid, getuid};
use serde_json::Value;

use super::arguments::ISOLATION;
use crate::error::SandboxError;
use crate::image::Image;
use crate::layout::Layout;
use crate::variables;

const ANSWER_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct Engine {
    client: Client,
    image: Image,
    /// Containers are made from the id and not the name, so that one run never sees two images.
    pub(super) image_id: String,
    pub(super) cpus: f64,
    /// Whether root in a container is the user outside it.
    is_rootless: bool,
    /// Whether containers run in a virtual machine, to which only plain files are shared.
    pub(super) is_in_vm: bool,
}

#[derive(Clone)]
struct Client {
    name: &'static str,
    program: PathBuf,
    env: Environment,
}

impl Engine {
    pub(crate) fn find(name: &'static str, image: Option<&Image>, env: &Environment) -> Result<Self, SandboxError> {
        let program = env.find_program(name).ok_or_else(|| {
            let package = if name == "docker" { "docker.io" } else { name };
            let remedy = format!("Install it: `sudo apt install {package}`, or its desktop app on a Mac.");
            SandboxError::unavailable(format!("`{name}` is not on PATH"), remedy)
        })?;
        let client = Client { name, program, env: variables::for_engine(env) };
        let info = client.info().map_err(|error_output| client.unreachable(&error_output))?;
        let image = image.ok_or_else(Image::unnamed)?.clone();
        let image_id = client.image_id(&image)?;
        // Either program may be the other under a borrowed name, so both forms are read.
        let is_desktop = info["OperatingSystem"] == "Docker Desktop";
        let is_rootless = info["SecurityOptions"].as_array().is_some_and(|all| all.contains(&"name=rootless".into()))
            || info["host"]["security"]["rootless"] == true
            || is_desktop;
        let cpus = info["NCPU"].as_f64().or(info["host"]["cpus"].as_f64()).unwrap_or(f64::INFINITY);
        Ok(Self { client, image, image_id, cpus, is_rootless, is_in_vm: is_desktop || !cfg!(target_os = "linux") })
    }

    /// Refuses what this engine cannot do.
    pub(crate) fn check(&self, layout: &Layout) -> Result<(), SandboxError> {
        if self.is_in_vm && !(layout.services.ports.is_empty() && layout.services.sockets.is_empty()) {
            return Err(SandboxError::unavailable(
                format!("{} runs in a virtual machine, which your ports and sockets do not reach", self.client.name),
                "Take them out of `services` in your settings, or use another kind of sandbox.",
            ));
        }
        Ok(())
    }

    /// Runs a script in a container that has no mounts and no network.
    pub(crate) fn output_of(&self, script: &str) -> Result<String, SandboxError> {
        let user = format!("--user={}", self.user());
        let rest = ["--network=none", &user, &self.image_id, "-c", script];
        self.client
            .ask(&ISOLATION.split(' ').chain(rest).collect::<Vec<_>>())
            .map_err(|error_output| self.diagnose(&error_output))
    }

    pub(super) fn command(&self) -> Command {
        self.client.command()
    }

    /// The user that a container must run as, for its files to belong to the user on the host.
    pub(super) fn user(&self) -> String {
        if self.is_rootless { "0:0".into() } else { format!("{}:{}", getuid().as_raw(), getgid().as_raw()) }
    }

    /// Errors are ignored, because the container is usually gone already.
    pub(super) fn remove(&self, container: &str) {
        let _ = self.client.ask(&["rm", "--force", "--volumes", container]);
    }

    /// Reads the cause from what a failed start wrote.
    pub(super) fn diagnose(&self, error_output: &str) -> SandboxError {
        let name = self.client.name;
        let image = &self.image;
        let error_output = error_output.trim();
        let says = |words: &[&str]| words.iter().any(|word| error_output.to_lowercase().contains(word));
        let remedy = if says(&["no space left"]) {
            return SandboxError::DiskFull(error_output.to_owned());
        } else if says(&["cannot connect", "failed to connect"]) {
            return self.client.unreachable(error_output);
        } else if says(&["/bin/sh", "the image lacks", "exec format"]) {
            "The image needs a shell at /bin/sh, with cat, grep, mkfifo and rm, built for this processor. Name another \
             with `--sandbox-image`."
                .into()
        } else if says(&["source path", "mounts denied", "statfs"]) {
            format!("{name} must run on this machine, and be allowed to share the checkout and devagent's data folder.")
        } else if says(&["cpu"]) {
            "This engine cannot limit CPU. Take `cpus` out of the settings, or give it that cgroup controller.".into()
        } else {
            format!("Check that `{name} run --rm {image} true` works.")
        };
        let why = if error_output.is_empty() { "it gave no reason" } else { error_output };
        SandboxError::unavailable(format!("{name} did not start a container from {image}: {why}"), remedy)
    }
}

impl Client {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.env.iter()).current_dir("/");
        command
    }

    /// Runs the client, and returns its output or else its error output.
    fn ask(&self, arguments: &[&str]) -> Result<String, String> {
        let child =
            self.command().args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.map_err(|error| format!("{}: {error}", self.program.display()))?;
        let pid = Pid::from_child(&child);
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = answer.recv_timeout(ANSWER_TIMEOUT) else {
            let _ = rustix::process::kill_process(pid, Signal::KILL);
            return Err(format!("it was silent for {ANSWER_TIMEOUT:?}"));
        };
        let output = output.map_err(|error| error.to_string())?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn info(&self) -> Result<Value, String> {
        let answer = self.ask(&["info", "--format", "{{json .}}"])?;
        let info: Value = serde_json::from_str(&answer).map_err(|error| format!("`info` gave no JSON ({error})"))?;
        // Some versions of Docker report this with a status of 0.
        match info["ServerErrors"][0].as_str() {
            Some(error_output) => Err(error_output.to_owned()),
            None => Ok(info),
        }
    }

    fn image_id(&self, image: &Image) -> Result<String, SandboxError> {
        let name = self.name;
        self.ask(&["image", "inspect", "--format", "{{.Id}}", &image.to_string()]).map_err(|error_output| {
            SandboxError::unavailable(
                format!("{name} does not have the image {image}: {error_output}"),
                format!("If you trust it, run `{name} pull {image}`. Or name another with `--sandbox-image`."),
            )
        })
    }

    fn unreachable(&self, error_output: &str) -> SandboxError {
        let remedy = match (self.name, error_output.to_lowercase().contains("permission denied")) {
            ("docker", true) => "Run `sudo usermod -aG docker $USER` and log in again, or pass `--sandbox podman`.",
            ("docker", false) => {
                "Start it (`sudo systemctl start docker`, or open Docker Desktop), or correct DOCKER_HOST."
            }
            _ => "Check that `podman info` works. On a Mac, run `podman machine start`.",
        };
        SandboxError::unavailable(format!("the {} engine cannot be used: {error_output}", self.name), remedy)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} ({:.12})", self.client.name, self.image, self.image_id.trim_start_matches("sha256:"))
    }
}

/// The client's variables are left out.
impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
