//! The user's command or webhook, which gets each checkpoint, question and result as JSON.

use std::process::Stdio;
use std::time::Duration;

use model::Provider;
use protocol::Environment;
use protocol::text::headline;
use tokio::io::AsyncWriteExt;

const OWN_SECRETS: [&str; 5] =
    ["DEVAGENT_API_KEY", "DEVAGENT_BASE_URL", "DEVAGENT_EMBEDDINGS_KEY", "BRAVE_API_KEY", "TAVILY_API_KEY"];
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// An HTTP address to post to, or else a shell command, which reads its standard input.
pub struct Hook(pub String);

impl Hook {
    pub fn is_webhook(&self) -> bool {
        self.0.starts_with("http://") || self.0.starts_with("https://")
    }

    pub(crate) async fn send(&self, body: &str, env: &Environment, folder: &std::path::Path) -> Result<(), String> {
        let sending =
            async { if self.is_webhook() { self.post(body, env).await } else { self.run(body, env, folder).await } };
        tokio::time::timeout(TIME_LIMIT, sending)
            .await
            .map_err(|_| format!("it took over {} s", TIME_LIMIT.as_secs()))?
    }

    /// The address may hold a secret, so no message names it.
    async fn post(&self, body: &str, env: &Environment) -> Result<(), String> {
        let client = net::client(&self.0, &net::Proxies::from_env(env)).map_err(|_| "its address cannot be used")?;
        let request = client.post(&self.0).header("content-type", "application/json").body(body.to_owned());
        let status = request.send().await.map_err(|_| "it cannot be reached")?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }

    /// The command is the user's own, and so runs outside the sandbox, with all their variables but the models' keys.
    async fn run(&self, body: &str, env: &Environment, folder: &std::path::Path) -> Result<(), String> {
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", &self.0]).current_dir(folder).env_clear().envs(env.iter()).kill_on_drop(true);
        for name in Provider::ALL.iter().map(|provider| provider.key_variable()).chain(OWN_SECRETS) {
            command.env_remove(name);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| error.to_string())?;
        if let Some(mut input) = child.stdin.take() {
            // The command need not read its input.
            let _ = input.write_all(format!("{body}\n").as_bytes()).await;
        }
        let status = child.wait().await.map_err(|error| error.to_string())?;
        if status.success() { Ok(()) } else { Err(headline(&status.to_string(), 100)) }
    }
}
