//! A shell on a pseudo-terminal that is made inside the sandbox. Its latest output is kept, for a page that is reloaded.

use std::sync::Arc;
use std::time::Duration;

use engine::{Piped, ProcessGuard};
use protocol::Problem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::{Mutex, watch};

use super::{OpenSandbox, closed};

const KEPT_BYTES: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
/// A process that was started in the background ignores Ctrl-C, and so would all that it starts.
const SHELL: &str = r#"exec 2>&1
command -v script >/dev/null || { echo "The terminal needs the program script, of util-linux."; exit; }
export TERM=xterm-256color SHELL=$(command -v bash || echo /bin/sh) PS1='\W \$ ' HISTFILE=/dev/null
case $SHELL in *bash) start='exec bash --norc' ;; *) start='exec sh' ;; esac
heed=; env --default-signal=INT true 2>/dev/null && heed=--default-signal=INT,QUIT
exec env $heed script -qfc "tty >\"\${TMPDIR:-/tmp}/.terminal\"; stty cols 100 rows 24; export PS1='$PS1'; $start" /dev/null"#;

#[derive(Default)]
pub struct Terminal {
    shell: Mutex<Option<(Sender, ProcessGuard)>>,
    pub screen: watch::Sender<Screen>,
}

#[derive(Default)]
pub struct Screen {
    /// How many bytes came before those that are kept.
    dropped: usize,
    bytes: Vec<u8>,
}

impl Screen {
    pub fn end(&self) -> usize {
        self.dropped + self.bytes.len()
    }

    pub fn after(&self, place: usize) -> &[u8] {
        self.bytes.get(place.saturating_sub(self.dropped)..).unwrap_or_default()
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT_BYTES {
            self.dropped += self.bytes.drain(..KEPT_BYTES).len();
        }
    }
}

impl OpenSandbox {
    /// Sends the keys to the shell, or starts a shell if there is none.
    pub async fn type_in(self: &Arc<Self>, keys: &[u8]) -> Result<(), Problem> {
        let mut shell = self.terminal.shell.lock().await;
        if let Some((input, _)) = &mut *shell {
            let written = tokio::time::timeout(TIMEOUT, input.write_all(keys)).await;
            return written.map_err(|_| Problem::refused("the terminal takes no more input"))?.map_err(Problem::fault);
        }
        let (Piped { input, output, .. }, leash) = self.spawn(SHELL.into()).await?;
        *shell = Some((input, leash));
        tokio::spawn(Arc::clone(self).show(output));
        Ok(())
    }

    async fn show(self: Arc<Self>, mut output: Receiver) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(length @ 1..) = output.read(&mut chunk).await {
            self.terminal.screen.send_modify(|screen| screen.push(&chunk[..length]));
        }
        *self.terminal.shell.lock().await = None;
        self.terminal
            .screen
            .send_modify(|screen| screen.push(b"\r\n[The shell has ended. Any key starts another.]\r\n"));
    }

    pub async fn resize(self: &Arc<Self>, columns: u16, rows: u16) -> Result<(), Problem> {
        let script = format!(r#"stty cols {columns} rows {rows} <"$(cat "${{TMPDIR:-/tmp}}/.terminal")""#);
        self.with(async move |machine, _| machine.as_mut().ok_or_else(closed)?.run(&script).await).await
    }
}
