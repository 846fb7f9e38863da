//! A live connection, and the process behind it if there is one.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use protocol::Environment;
use protocol::text::headline;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::settings::Settings;

const KEPT_BYTES: usize = 2000;
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    pub service: RunningService<RoleClient, ()>,
    process: Option<Process>,
}

/// Dropping it kills the server and whatever it started.
struct Process {
    child: Child,
    complaints: JoinHandle<String>,
}

impl Connection {
    pub async fn open(settings: &Settings, env: &Environment, worktree: &Path) -> Result<Self, String> {
        let Some(program) = &settings.command else { return Self::over_http(settings, env).await };
        let is_passed = |name: &str, value: &str| {
            settings.variables.iter().any(|it| it == name) || !sandbox::is_secret_variable(name, value)
        };
        let passed = env.iter().filter(|(name, value)| is_passed(&name.to_string_lossy(), &value.to_string_lossy()));
        let mut command = Command::new(env.expand(program));
        command.args(settings.args.iter().map(|it| env.expand(&it.replace("{worktree}", &worktree.to_string_lossy()))));
        // Not in the worktree, where a model could have left a module or a package of the server's name.
        command.env_clear().envs(passed).envs(&settings.env).current_dir(env.get("HOME").unwrap_or("/"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().map_err(|error| format!("{program}: {error}"))?;
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
        let process = Process { complaints: tokio::spawn(tail(child.stderr.take())), child };
        match ().serve(pipes).await {
            Ok(service) => Ok(Self { service, process: Some(process) }),
            Err(error) => Err(process.last_words().await.unwrap_or_else(|| error.to_string())),
        }
    }

    async fn over_http(settings: &Settings, env: &Environment) -> Result<Self, String> {
        let url = settings.url.as_deref().unwrap_or_default();
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        if let Some(name) = &settings.token_variable {
            config = config.auth_header(env.get(name).ok_or_else(|| format!("{name} is not set"))?);
        }
        let client = model::http_client(url).map_err(|error| error.to_string())?;
        let service = ().serve(StreamableHttpClientTransport::with_client(client, config)).await;
        Ok(Self { service: service.map_err(|error| error.to_string())?, process: None })
    }

    /// Ends it, and gives the last thing that its process complained of.
    pub async fn last_words(self) -> Option<String> {
        self.process?.last_words().await
    }
}

impl Process {
    async fn last_words(mut self) -> Option<String> {
        self.kill();
        let complaints = timeout(LAST_WORDS_PATIENCE, &mut self.complaints).await.ok()?.ok()?;
        let lines = || complaints.lines().filter(|line| !line.trim().is_empty());
        lines().rfind(|line| line.to_lowercase().contains("error")).or(lines().next_back()).map(|it| headline(it, 300))
    }

    fn kill(&self) {
        let group = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let _ = group.map(|group| kill_process_group(group, Signal::KILL));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A server blocks if nobody reads its log.
async fn tail(log: Option<ChildStderr>) -> String {
    let (mut kept, Some(mut log)) = (Vec::new(), log) else { return String::new() };
    while log.read_buf(&mut kept).await.is_ok_and(|bytes| bytes > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
