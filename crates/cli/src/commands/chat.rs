//! The chat in the terminal. It reads lines, also while work goes on, and the app says what each means.

use app::chat::{self, CHAT_COMMANDS, COMMANDS, Line};
use app::{App, Exit, Report, Request, RunCommand};
use clap::Parser;
use protocol::Problem;
use protocol::text::headline;

use super::action::Action;
use super::context::Context;
use super::tools;
use crate::args::Command;
use crate::console::{BOLD, Console, DIM, PLAIN, Page};
use crate::keyboard::{Keyboard, Typed};
use crate::render::{self, Format};
use crate::signals::Signals;

const HELP: &str = "\
Say what you want, or ask about the code. While work goes on, what you type steers it.
  @PATH          attaches a text, a PDF or a picture (Tab completes it); links are fetched
  Alt-Enter, \\   starts a new line; a paste stays one message
  Ctrl-C         stops the work, which /resume takes up again
  /COMMAND       any command, such as /show, /apply, /status, /edit, /fix, /plan or /cancel
  /new, /chats   starts another conversation, or lists them
  /quit, Ctrl-D  leaves; `devagent --continue` comes back";
const MOST_RECAPPED: usize = 10;
const MOST_LISTED: usize = 20;

#[derive(Parser)]
#[command(name = "", no_binary_name = true, disable_help_subcommand = true)]
struct SlashCommand {
    #[command(subcommand)]
    command: Command,
}

/// What a line asks of the chat.
enum Input {
    Text,
    Action(Action),
    /// The line was one of the chat's own commands, which is done by now.
    Done,
}

struct Chat<'a> {
    cx: &'a Context,
    app: &'a App,
    signals: &'a Signals,
    keyboard: Keyboard,
    /// Whether the chat ends once the work under way has stopped.
    is_leaving: bool,
}

/// `continued` names the conversation to go on with, and is empty for the latest.
pub(super) async fn run(cx: &Context, continued: Option<&str>) -> Result<Exit, Problem> {
    let app = cx.open_app(None)?;
    match continued {
        Some(name) => app.continue_conversation(Some(name).filter(|name| !name.is_empty()))?,
        None => app.start_conversation(),
    }
    let commands = COMMANDS.into_iter().chain(CHAT_COMMANDS).map(Into::into).collect();
    let history = cx.platform.home.join("history");
    let secrets = app.engine().secrets().clone();
    let keyboard = Keyboard::open(history, secrets, &cx.invocation.folder, commands, !cx.console.json)?;
    let mut chat = Chat { cx, app: &app, signals: cx.signals()?, keyboard, is_leaving: false };
    chat.greet()?;

    let last_exit = chat.read_lines().await.or(continued.map(|_| Exit::Done));
    if chat.keyboard.is_terminal() {
        return Ok(if chat.must_leave() { Exit::Interrupted } else { Exit::Done });
    }
    last_exit.ok_or_else(|| {
        Problem::usage("there is no terminal to chat in").with_remedy("Give a command: `devagent --help` lists them.")
    })
}

impl Chat<'_> {
    fn must_leave(&self) -> bool {
        self.is_leaving || self.signals.is_terminated()
    }

    /// Shows what has been said in the conversation so far, and what its current run waits for.
    fn greet(&self) -> Result<(), Problem> {
        let engine = self.app.engine();
        if self.keyboard.is_terminal() {
            let title = format!("devagent in {}", engine.root().display());
            Console::progress(Page::default().put(BOLD, title).line(DIM, "  (/help lists the keys)"));
        }
        let runs = self.app.conversation();
        for id in &runs[runs.len().saturating_sub(MOST_RECAPPED)..] {
            render::recap(self.cx.console, &engine.view(id)?);
        }
        if let Some(view) = self.app.open_run()? {
            render::report(self.cx.console, &Report::Status(view), Format::Plain);
        }
        Ok(())
    }

    /// Returns the exit of the last work. From a pipe, each line waits until the work of the last has stopped.
    async fn read_lines(&mut self) -> Option<Exit> {
        let mut exit = None;
        let mut was_ctrl_c = false;
        while !self.must_leave() {
            let typed = tokio::select! {
                () = self.signals.interrupt.wait() => break,
                typed = self.keyboard.next() => typed,
            };
            match typed {
                Typed::Line(line) if matches!(line.trim(), "/quit" | "/exit" | "quit" | "exit") => break,
                Typed::Line(line) => {
                    match self.take_line(line.trim()).await {
                        Ok(ended) => exit = ended.or(exit),
                        Err(problem) => exit = Some(self.cx.frontend().problem(problem)),
                    }
                    was_ctrl_c = false;
                    self.is_leaving |= exit == Some(Exit::Interrupted) && !self.keyboard.is_terminal();
                }
                Typed::CtrlC if !was_ctrl_c => {
                    was_ctrl_c = true;
                    Console::progress(Page::default().line(DIM, "Ctrl-C again, or Ctrl-D, leaves."));
                }
                Typed::CtrlC | Typed::End => break,
            }
        }
        exit
    }

    /// Does what the line asks for. A line that asks for no work has no exit.
    async fn take_line(&mut self, line: &str) -> Result<Option<Exit>, Problem> {
        let Self { cx, app, .. } = *self;
        let action = match self.read(line)? {
            Input::Action(action) => action,
            Input::Text if let Some(request) = app.meaning(line)? => Action::Request(request, Format::Plain),
            Input::Text | Input::Done => return Ok(None),
        };
        let exit = match action {
            // The editor needs the keyboard to itself.
            Action::Request(Request::OpenEditor, _) => {
                app.edit_draft()?;
                self.while_typing(app.handle(Request::Command(RunCommand::RESUME))).await
            }
            Action::Request(request, format) => {
                cx.terminal.set_format(format);
                self.while_typing(app.handle(request)).await
            }
            Action::Tool(tool) => self.while_typing(tools::run(cx, tool)).await,
            Action::Serve(_) => Err(Problem::usage("serve cannot be given in a chat")),
            Action::Worker(_) => Err(Problem::usage("worker cannot be given in a chat")),
            Action::Relay(_) => Err(Problem::usage("relay is internal")),
        };
        exit.map(Some)
    }

    async fn while_typing(&mut self, work: impl Future<Output = Result<Exit, Problem>>) -> Result<Exit, Problem> {
        let mut work = Box::pin(work);
        loop {
            let typed = tokio::select! {
                biased;
                exit = &mut work => return exit,
                typed = self.keyboard.next(), if self.keyboard.is_terminal() && !self.is_leaving => typed,
            };
            match typed {
                Typed::Line(line) if !matches!(line.trim(), "/quit" | "/exit") => {
                    if let Err(problem) = self.interject(line.trim()).await {
                        render::problem(self.cx.console, &problem);
                    }
                }
                // While a line is being edited, Ctrl-C is only a key, so no signal comes.
                typed => {
                    self.is_leaving = !matches!(typed, Typed::CtrlC);
                    self.signals.interrupt.raise();
                }
            }
        }
    }

    /// Takes a line that is typed while work goes on.
    async fn interject(&self, line: &str) -> Result<(), Problem> {
        let request = match self.read(line)? {
            Input::Text if !line.is_empty() => Request::Command(RunCommand::steer(line)),
            Input::Text | Input::Done => return Ok(()),
            Input::Action(Action::Request(request, _)) => request,
            Input::Action(_) => return Err(App::busy()),
        };
        match request {
            Request::Status | Request::List { .. } | Request::Show => drop(self.app.handle(request).await?),
            // The chat is showing the run's events already.
            Request::Watch { .. } => drop(self.app.handle(Request::Status).await?),
            request => {
                self.app.interject(request, line).await?;
                Console::progress(Page::default().line(DIM, "  passed on"));
            }
        }
        Ok(())
    }

    fn read(&self, line: &str) -> Result<Input, Problem> {
        let mut page = Page::default();
        match chat::parse(line)? {
            Line::Text => return Ok(Input::Text),
            Line::Request(request) => return Ok(Input::Action(Action::Request(request, Format::Plain))),
            Line::TerminalCommand(words) => {
                let unusable =
                    |error: clap::Error| Problem::usage(error.to_string().trim().trim_start_matches("error: "));
                let command = SlashCommand::try_parse_from(words).map_err(unusable)?.command;
                return Action::of(command, self.cx.console.json).map(Input::Action);
            }
            Line::Help => {
                page.line(PLAIN, HELP);
            }
            Line::NewConversation => {
                self.app.start_conversation();
                page.line(DIM, "This is a new conversation.");
            }
            Line::ListConversations => {
                let engine = self.app.engine();
                for conversation in app::conversations::list(engine)?.iter().take(MOST_LISTED) {
                    let goal = headline(&engine.view(&conversation.id)?.run.spec.goal.text, 70);
                    page.line(PLAIN, format!("{:<40} {goal}", conversation.id));
                }
                page.line(DIM, "`devagent --continue ID` takes one up.");
            }
        }
        self.cx.console.text(&page);
        Ok(Input::Done)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_chat_knows_every_command() {
        let parser = SlashCommand::command();
        let shown = parser.get_subcommands().filter(|command| !command.is_hide_set());
        assert_eq!(shown.map(clap::Command::get_name).collect::<Vec<_>>(), COMMANDS);
    }
}
