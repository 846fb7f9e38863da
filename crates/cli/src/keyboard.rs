//! The chat's input. A thread of its own edits the line, so that a person can type while work goes on.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use engine::Secrets;
use protocol::Problem;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Cmd, CompletionType, Config, Context, Editor, ExternalPrinter, KeyCode, KeyEvent, Modifiers};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::console::{BOLD, Console, Page, Printer};

const MOST_COMPLETIONS: usize = 200;
const PRINT_WAIT: Duration = Duration::from_millis(300);

pub enum Typed {
    Line(String),
    CtrlC,
    End,
}

/// The keyboard reads a line only when asked for one, so in between the terminal is free for an editor.
pub struct Keyboard {
    wanted: mpsc::Sender<()>,
    typed: UnboundedReceiver<Typed>,
    is_reading: bool,
    /// The terminal's settings as they were, if the input is a terminal.
    terminal: Option<Termios>,
}

type Read = Box<dyn FnMut() -> Typed + Send>;

impl Keyboard {
    /// `@path` is completed from `folder`, and `/` from `commands`. The history has masks in place of secrets.
    pub fn open(
        history: PathBuf,
        secrets: Secrets,
        folder: &Path,
        commands: Vec<String>,
        may_edit: bool,
    ) -> Result<Self, Problem> {
        let is_terminal = may_edit && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let terminal = termios::tcgetattr(std::io::stdin()).ok().filter(|_| is_terminal);
        let mut read = match terminal {
            Some(_) => line_editor(history, secrets, Completion { folder: folder.to_owned(), commands })
                .map_err(Problem::fault)?,
            None => {
                Console::begin_chat(None);
                Box::new(plain_line)
            }
        };
        let (wanted, asked) = mpsc::channel();
        let (sender, typed) = unbounded_channel();
        std::thread::spawn(move || asked.iter().try_for_each(|()| sender.send(read())));
        Ok(Self { wanted, typed, is_reading: false, terminal })
    }

    pub fn is_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    /// Waits for the next line or key. No input is lost if the future is dropped before it ends.
    pub async fn next(&mut self) -> Typed {
        if !std::mem::replace(&mut self.is_reading, true) {
            let _ = self.wanted.send(());
        }
        let typed = self.typed.recv().await.unwrap_or(Typed::End);
        self.is_reading = false;
        typed
    }
}

impl Drop for Keyboard {
    /// Restores the terminal, since a signal can end the chat in the middle of a line.
    fn drop(&mut self) {
        Console::begin_chat(None);
        if let Some(terminal) = self.terminal.as_ref().filter(|_| self.is_reading) {
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, terminal);
            // This turns bracketed paste off.
            let _ = rustix::io::write(std::io::stdout(), b"\x1b[?2004l\n");
        }
    }
}

/// Reads one key, with no Enter after it. The terminal is restored also if the future is dropped before it ends.
pub async fn one_key(question: &str) -> Option<u8> {
    struct Restore(Termios);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Flush, &self.0);
        }
    }
    let usual = Restore(termios::tcgetattr(std::io::stdin()).ok()?);
    let mut raw = usual.0.clone();
    raw.local_modes -= termios::LocalModes::ICANON | termios::LocalModes::ECHO;
    raw.special_codes[termios::SpecialCodeIndex::VMIN] = 1;
    termios::tcsetattr(std::io::stdin(), OptionalActions::Flush, &raw).ok()?;
    Console::progress(Page::default().line(BOLD, format!("\n{question}")));
    let (sender, pressed) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let mut key = [0];
        sender.send(rustix::io::read(std::io::stdin(), &mut key).map(|_| key[0]))
    });
    pressed.await.ok()?.ok()
}

fn plain_line() -> Typed {
    let mut line = Vec::new();
    match std::io::BufRead::read_until(&mut std::io::stdin().lock(), b'\n', &mut line) {
        Ok(1..) => Typed::Line(protocol::text::decode(&line)),
        _ => Typed::End,
    }
}

fn line_editor(history: PathBuf, secrets: Secrets, completion: Completion) -> rustyline::Result<Read> {
    let config = Config::builder().max_history_size(1000)?.history_ignore_space(true);
    let mut editor: Editor<Completion, FileHistory> =
        Editor::with_config(config.completion_type(CompletionType::List).build())?;
    editor.set_helper(Some(completion));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    let _ = editor.load_history(&history);
    // A terminal that cannot move its cursor has no such printer.
    let printer = editor.create_external_printer().ok();
    let is_editing = Arc::new(AtomicBool::new(false));
    Console::begin_chat(printer.map(|printer| above_prompt(printer, is_editing.clone())));
    Ok(Box::new(move || {
        is_editing.store(true, Ordering::SeqCst);
        let line = editor.readline("> ");
        is_editing.store(false, Ordering::SeqCst);
        match line {
            Ok(line) => {
                let _ = editor.add_history_entry(secrets.masked(&line)).and_then(|_| editor.append_history(&history));
                Typed::Line(line.replace("\\\n", "\n"))
            }
            Err(ReadlineError::Interrupted) => Typed::CtrlC,
            Err(_) => Typed::End,
        }
    }))
}

/// If a line ends just as something is printed, the editor's printer blocks until the next prompt. So it has a thread of
/// its own, which is waited for only so long.
fn above_prompt(mut printer: impl ExternalPrinter + Send + 'static, is_editing: Arc<AtomicBool>) -> Printer {
    let (sender, texts) = mpsc::channel::<(String, mpsc::Sender<()>)>();
    std::thread::spawn(move || texts.iter().for_each(|(text, _printing)| _ = printer.print(text)));
    Box::new(move |text| {
        if is_editing.load(Ordering::SeqCst) {
            let (printing, printed) = mpsc::channel();
            let _ = sender.send((text, printing));
            let _ = printed.recv_timeout(PRINT_WAIT);
        } else {
            let _ = std::io::stdout().lock().write_all(text.as_bytes());
        }
    })
}

struct Completion {
    folder: PathBuf,
    commands: Vec<String>,
}

impl Completion {
    fn paths(&self, start: &str) -> Vec<Pair> {
        let (folder, name) = start.split_at(start.rfind('/').map_or(0, |at| at + 1));
        let entries = std::fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
        let pair = |entry: std::fs::DirEntry| {
            let found = entry.file_name().into_string().ok().filter(|name| !name.contains(char::is_control))?;
            let is_wanted = found.starts_with(name) && (name.starts_with('.') || !found.starts_with('.'));
            let display = is_wanted.then(|| found + if entry.path().is_dir() { "/" } else { "" })?;
            let path = format!("{folder}{display}");
            Some(Pair { replacement: if path.contains(' ') { format!("\"{path}\"") } else { path }, display })
        };
        let mut pairs: Vec<Pair> = entries.filter_map(pair).take(MOST_COMPLETIONS).collect();
        pairs.sort_by(|a, b| a.display.cmp(&b.display));
        pairs
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, end: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let word = line[..end].rsplit(char::is_whitespace).next().unwrap_or_default();
        let pairs = match word.split_at_checked(1) {
            Some(("@", start)) => self.paths(start),
            Some(("/", start)) if word.len() == end => {
                let names = self.commands.iter().filter(|name| name.starts_with(start));
                names.map(|name| Pair { display: name.clone(), replacement: format!("{name} ") }).collect()
            }
            _ => return Ok((end, Vec::new())),
        };
        Ok((end - word.len() + 1, pairs))
    }
}

impl Validator for Completion {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if context.input().ends_with('\\') { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion {}

impl rustyline::Helper for Completion {}
