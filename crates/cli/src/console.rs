//! The terminal. Results go to standard output and progress to standard error. A closed pipe is no error.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use protocol::RunId;
use protocol::text::{inert, shell_word};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub type Printer = Box<dyn FnMut(String) + Send>;

/// While a line is being edited, all that is printed has to go above it.
static ABOVE_PROMPT: Mutex<Option<Printer>> = Mutex::new(None);
/// The last line of the terminal, while it shows progress. All that is printed has to go above it.
static STATUS: Mutex<Option<ProgressBar>> = Mutex::new(None);
static IS_CHAT: AtomicBool = AtomicBool::new(false);
/// The run that the command is about, once that is known.
static RUN: Mutex<Option<RunId>> = Mutex::new(None);
/// How a command starts that acts on the folder given with `-C`.
static COMMAND_IN_FOLDER: OnceLock<String> = OnceLock::new();

/// Styled text. Whatever is put into it is made inert, so nothing that is printed can steer the terminal.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        self.0 += &format!("{style}{}{style:#}", inert(text.as_ref()));
        self
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        self.put(style, text).0.push('\n');
        self
    }

    /// A label and its value. Every line of the value is indented, so none can pass for a verdict.
    pub fn row(&mut self, label: &str, value: impl AsRef<str>) -> &mut Self {
        for (at, line) in value.as_ref().lines().enumerate() {
            self.put(DIM, format!("  {:<10}", if at == 0 { label } else { "" })).line(PLAIN, line);
        }
        self
    }
}

#[derive(Clone, Copy)]
pub struct Console {
    pub json: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints whichever form was asked for.
    pub fn result(self, page: &Page, json: &impl Serialize) {
        if self.json { self.data(json) } else { self.text(page) }
    }

    /// Prints only without `--json`.
    pub fn text(self, page: &Page) {
        if !self.json && !print_above_prompt(page) {
            above_status(|| drop(anstream::stdout().lock().write_all(page.0.as_bytes())));
        }
    }

    /// Prints only with `--json`.
    pub fn data(self, json: &impl Serialize) {
        if self.json
            && let Ok(line) = serde_json::to_string(json)
        {
            let _ = std::io::stdout().lock().write_all((line + "\n").as_bytes());
        }
    }

    pub fn progress(page: &Page) {
        if !print_above_prompt(page) {
            above_status(|| drop(anstream::stderr().lock().write_all(page.0.as_bytes())));
        }
    }

    /// Whether a line can be redrawn. In a chat, the last line is the person's.
    pub fn has_status_line() -> bool {
        !Self::is_chat() && !ProgressDrawTarget::stderr().is_hidden()
    }

    /// Redraws the last line, or clears it.
    pub fn set_status(text: Option<&str>) {
        let mut status = STATUS.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(text) = text else { return status.take().iter().for_each(ProgressBar::finish_and_clear) };
        let style = || ProgressStyle::with_template("{wide_msg:.dim}").unwrap_or_else(|_| ProgressStyle::default_bar());
        status.get_or_insert_with(|| ProgressBar::no_length().with_style(style())).set_message(inert(text));
    }

    pub fn begin_chat(printer: Option<Printer>) {
        IS_CHAT.store(true, Ordering::Relaxed);
        *ABOVE_PROMPT.lock().unwrap_or_else(PoisonError::into_inner) = printer;
    }

    pub fn is_chat() -> bool {
        IS_CHAT.load(Ordering::Relaxed)
    }

    /// From here on, advice is about that run.
    pub fn set_run(run: &RunId) {
        *RUN.lock().unwrap_or_else(PoisonError::into_inner) = Some(run.clone());
    }

    /// From here on, advice is about the checkout in that folder.
    pub fn set_folder(folder: &Path) {
        if folder != Path::new(".") {
            let _ = COMMAND_IN_FOLDER.set(format!("`devagent -C {} ", shell_word(&folder.to_string_lossy())));
        }
    }

    /// Words devagent's own advice for where it is read: a chat has its commands after a `/`, and a shell after `devagent`.
    pub fn advice(text: &str) -> String {
        if Self::is_chat() { text.replace("`devagent ", "`/") } else { Self::for_shell(text) }
    }

    /// Makes the advice's commands name their folder, and their run, since another may be the latest by the time that they are given.
    pub fn for_shell(text: &str) -> String {
        let subject = RUN.lock().unwrap_or_else(PoisonError::into_inner);
        let text = subject.as_ref().map_or_else(|| text.to_owned(), |run| run.named_in(text));
        match COMMAND_IN_FOLDER.get() {
            Some(command) if !text.contains(command) => text.replace("`devagent ", command),
            _ => text,
        }
    }

    pub fn note(text: &str) {
        Self::progress(Page::default().line(YELLOW, format!("note: {text}")));
    }

    pub fn can_ask(self) -> bool {
        !self.json && !Self::is_chat() && std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
    }

    /// The line that is typed, or `None` at the end of the input.
    pub async fn ask(question: &str) -> Option<String> {
        // What was typed before the question is no answer to it.
        let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
        Self::progress(Page::default().put(BOLD, format!("\n{question} ")));
        let (answer, answered) = tokio::sync::oneshot::channel();
        // The reader has a thread of its own, which the runtime does not wait for after Ctrl-C.
        std::thread::spawn(move || answer.send(std::io::stdin().lines().next()));
        Some(answered.await.ok()??.ok()?.trim().to_owned())
    }
}

fn above_status(print: impl FnOnce()) {
    match &*STATUS.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(status) => status.suspend(print),
        None => print(),
    }
}

fn print_above_prompt(page: &Page) -> bool {
    let mut printer = ABOVE_PROMPT.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(print) = printer.as_mut() else { return false };
    match anstream::AutoStream::choice(&std::io::stdout()) {
        _ if page.0.is_empty() => {}
        anstream::ColorChoice::Never => print(anstream::adapter::strip_str(&page.0).to_string()),
        _ => print(page.0.clone()),
    }
    true
}
