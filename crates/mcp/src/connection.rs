//! A live connection, and the process behind it if there is one.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use net::Proxies;
use protocol::Environment;
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::settings::Settings;

const KEPT_BYTES: usize = 2000;
const LAST_ERROR_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a broken stream is taken up again. Without a limit, a dead server holds its call until the time is up.
const RECONNECTS: usize = 2;
const CLOSED: &str = "it closed the connection";

pub(crate) struct Connection {
    pub service: RunningService<RoleClient, ()>,
    process: Option<Process>,
    /// The worktree that the server's arguments name, if they name one.
    worktree: Option<PathBuf>,
}

/// Dropping a `Process` kills the server and whatever it started.
struct Process {
    child: Child,
    error_output: JoinHandle<String>,
}

impl Connection {
    pub async fn open(settings: &Settings, env: &Environment, worktree: &Path) -> Result<Self, String> {
        let Some(program) = &settings.command else { return Self::over_http(settings, env).await };
        let is_passed = |name: &str, value: &str| {
            settings.variables.iter().any(|variable| variable == name) || !secrets::is_secret_variable(name, value)
        };
        let passed = env.iter().filter(|(name, value)| is_passed(&name.to_string_lossy(), &value.to_string_lossy()));
        let mut command = Command::new(env.expand(program));
        command.args(
            settings
                .args
                .iter()
                .map(|argument| env.expand(&argument.replace("{worktree}", &worktree.to_string_lossy()))),
        );
        // The server does not start in the worktree, where a model could have left a module or a package of the
        // server's name.
        command.env_clear().envs(passed).envs(&settings.env).current_dir(env.get("HOME").unwrap_or("/"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().map_err(|error| format!("{program}: {error}"))?;
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
        let process = Process { error_output: tokio::spawn(tail(child.stderr.take())), child };
        let worktree =
            settings.args.iter().any(|argument| argument.contains("{worktree}")).then(|| worktree.to_owned());
        match ().serve(pipes).await {
            Ok(service) => Ok(Self { service, process: Some(process), worktree }),
            Err(error) => Err(process.last_error().await.unwrap_or_else(|| cause_of_refusal(&error))),
        }
    }

    async fn over_http(settings: &Settings, env: &Environment) -> Result<Self, String> {
        let url = settings.url.as_deref().unwrap_or_default();
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        let mut retries = ExponentialBackoff::default();
        retries.max_times = Some(RECONNECTS);
        config.retry_config = Arc::new(retries);
        if let Some(name) = &settings.token_variable {
            config = config.auth_header(env.get(name).ok_or_else(|| format!("{name} is not set"))?);
        }
        let client = net::client(url, &Proxies::from_env(env)).map_err(|error| error.to_string())?;
        let service = ().serve(StreamableHttpClientTransport::with_client(client, config)).await;
        Ok(Self { service: service.map_err(|error| cause_of_refusal(&error))?, process: None, worktree: None })
    }

    pub fn can_serve(&self, worktree: &Path) -> bool {
        !self.service.is_transport_closed() && self.worktree.as_ref().is_none_or(|own| own == worktree)
    }

    /// Ends the connection, and explains the error with the last error that the process printed, if there is one.
    pub async fn explain(self, error: &ServiceError) -> String {
        let last_error = match (self.process, error) {
            (_, ServiceError::McpError(error)) => Some(error.message.to_string()),
            (Some(process), _) => process.last_error().await,
            (None, _) => None,
        };
        last_error.unwrap_or_else(|| cause(error))
    }
}

fn cause_of_refusal(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => cause(error),
        ClientInitializeError::ConnectionClosed(_) => CLOSED.into(),
        other => other.to_string(),
    }
}

/// The innermost cause, since the outer errors name Rust types and the whole address.
fn cause(error: &(dyn Error + 'static)) -> String {
    if let Some(StreamableHttpError::<reqwest::Error>::Client(inner)) = error.downcast_ref() {
        return cause(inner);
    }
    let is_closed = matches!(error.downcast_ref(), Some(ServiceError::TransportClosed))
        || error.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe);
    if is_closed { CLOSED.into() } else { error.source().map_or_else(|| error.to_string(), cause) }
}

impl Process {
    async fn last_error(mut self) -> Option<String> {
        self.kill();
        let error_output = timeout(LAST_ERROR_TIMEOUT, &mut self.error_output).await.ok()?.ok()?;
        let lines = || error_output.lines().filter(|line| !line.trim().is_empty());
        lines().rfind(|line| line.to_lowercase().contains("error")).or(lines().next_back()).map(str::to_owned)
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
