//! The chat. Each message becomes one of the commands that a script could give, chosen by where the run in hand stands.

use clap::{CommandFactory, Parser};
use engine::RunView;
use protocol::text::headline;
use protocol::{Cause, Problem, RequestKind, Status, StopReason};

use super::{Session, Signals, edit, plan_of};
use crate::args::Command;
use crate::console::{BOLD, Console, DIM, PLAIN, Page};
use crate::exit::Exit;
use crate::keyboard::{Keyboard, Typed};
use crate::render;

const HELP: &str = "\
Say what you want, or ask about the code. While work goes on, what you type steers it.
  @PATH          attaches a text, a PDF or a picture (Tab completes it); links are fetched
  Alt-Enter, \\   starts a new line; a paste stays one message
  Ctrl-C         stops the work, which /resume takes up again
  /COMMAND       any command, such as /show, /apply, /status, /edit, /fix, /plan or /cancel
  /new, /chats   starts another conversation, or lists them
  /quit, Ctrl-D  leaves; `devagent --continue` comes back";
const OWN_COMMANDS: [&str; 4] = ["chats", "help", "new", "quit"];
/// All that follows one of these is its text, as it was typed.
const WITH_TEXT: [&str; 7] = ["add", "answer", "ask", "fix", "plan", "run", "steer"];

#[derive(Parser)]
#[command(name = "", no_binary_name = true, disable_help_subcommand = true)]
struct Slash {
    #[command(subcommand)]
    command: Command,
}

impl Session {
    /// From a pipe, each line waits until the work of the last has come to rest, and the exit code is that work's.
    pub(super) async fn chat(&self, take_up: Option<&str>, signals: &mut Signals) -> Result<Exit, Problem> {
        let runs = take_up.map(|name| self.runs_of_talk(name)).transpose()?.unwrap_or_default();
        let commands = Slash::command();
        let commands = commands.get_subcommands().filter(|it| !it.is_hide_set()).map(clap::Command::get_name);
        let commands = commands.chain(OWN_COMMANDS).map(Into::into).collect();
        let secrets = self.engine.secrets().clone();
        let mut keyboard =
            Keyboard::open(self.home.join("history"), secrets, &self.flags.folder, commands, !self.console.json)?;
        self.talk.replace(Some(runs.clone()));
        if keyboard.is_terminal() {
            let mut page = Page::default();
            page.put(BOLD, format!("devagent in {}", self.engine.root().display()))
                .line(DIM, "  (/help lists the keys)");
            Console::progress(&page);
        }
        self.recap(&runs)?;
        let mut exit = take_up.map(|_| Exit::Done);
        let mut was_stopped = false;
        while !signals.must_leave {
            let typed = tokio::select! {
                () = signals.next() => break,
                typed = keyboard.next() => typed,
            };
            match typed {
                Typed::Line(line) if matches!(line.trim(), "/quit" | "/exit" | "quit" | "exit") => break,
                Typed::Line(line) => {
                    let taken = self.take(line.trim(), &mut keyboard, signals).await;
                    exit =
                        taken.unwrap_or_else(|problem| Some(render::problem(self.console, &problem, false))).or(exit);
                    was_stopped = false;
                    signals.must_leave |= exit == Some(Exit::Interrupted) && !keyboard.is_terminal();
                }
                Typed::CtrlC if !std::mem::replace(&mut was_stopped, true) => {
                    Console::progress(Page::default().line(DIM, "Ctrl-C again, or Ctrl-D, leaves."));
                }
                Typed::CtrlC | Typed::End => break,
            }
        }
        let silent = || {
            Problem::usage("there is no terminal to chat in")
                .with_remedy("Give a command: `devagent --help` lists them.")
        };
        match keyboard.is_terminal() {
            true if signals.must_leave => Ok(Exit::Interrupted),
            true => Ok(Exit::Done),
            false => exit.ok_or_else(silent),
        }
    }

    /// `None` if the line asked for no work.
    async fn take(&self, line: &str, keyboard: &mut Keyboard, signals: &mut Signals) -> Result<Option<Exit>, Problem> {
        let Some(command) = self.meaning(line)? else { return Ok(None) };
        // The editor needs the terminal to itself.
        let command = match command {
            Command::Edit => self.edit_in(&self.engine.take(&self.chosen_run()?)?).map(|()| Command::Resume)?,
            other => other,
        };
        let exit = self.while_typing(command, keyboard, signals).await?;
        if exit == Exit::Done && self.is_follow_up(line)? {
            return self.while_typing(Command::Steer { words: vec![line.into()] }, keyboard, signals).await.map(Some);
        }
        Ok(Some(exit))
    }

    /// Whether the dispatcher found that the message adds to the last change.
    pub(super) fn is_follow_up(&self, line: &str) -> Result<bool, Problem> {
        let latest = self.talk.borrow().iter().flatten().last().map(|id| self.engine.view(id)).transpose()?;
        Ok(latest
            .is_some_and(|it| it.run.preparation.way == Some(RequestKind::FollowUp) && it.run.spec.goal.text == line))
    }

    async fn while_typing(
        &self,
        command: Command,
        keyboard: &mut Keyboard,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        let plan = plan_of(&command)?;
        let mut has_left = false;
        let mut work = self.obey(command, plan, signals);
        let exit = loop {
            let typed = tokio::select! {
                biased;
                exit = &mut work => break exit,
                typed = keyboard.next(), if keyboard.is_terminal() && !has_left => typed,
            };
            match typed {
                Typed::Line(line) if !matches!(line.trim(), "/quit" | "/exit") => {
                    if let Err(problem) = self.interject(line.trim()).await {
                        render::problem(self.console, &problem, false);
                    }
                }
                typed => {
                    has_left = !matches!(typed, Typed::CtrlC);
                    Signals::interrupt();
                }
            }
        };
        drop(work);
        signals.must_leave |= has_left;
        exit
    }

    /// What is typed while work goes on. It reaches the run through its inbox, as it would from another terminal.
    async fn interject(&self, line: &str) -> Result<(), Problem> {
        let driven = self.talk.borrow().iter().flatten().rev().find(|id| self.engine.is_driven(id)).cloned();
        let busy = || {
            Problem::refused("that has to wait for the work under way")
                .with_remedy("Ctrl-C stops it. The up key brings your line back.")
        };
        let by = self.engine.person();
        let command = match slash(line)? {
            None if line.is_empty() || self.own_command(line)? => return Ok(()),
            None => protocol::Command::Steer { text: line.into() },
            Some(Command::Status { all, .. }) => return self.status(all).map(drop),
            Some(Command::Show) => return self.show().map(drop),
            Some(Command::Cancel { node: None }) => protocol::Command::Cancel,
            Some(Command::Cancel { node }) => {
                protocol::Command::CancelNode { path: self.chosen_node(node.as_deref())?.1 }
            }
            Some(Command::Steer { words }) => protocol::Command::Steer { text: words.join(" ") },
            Some(Command::Answer { words, .. }) => {
                protocol::Command::Answer { step: self.waiting_step()?, text: words.join(" "), by }
            }
            Some(Command::Approve { step: None }) => protocol::Command::Approve { step: self.waiting_step()?, by },
            Some(_) => return Err(busy()),
        };
        let id = driven.ok_or_else(busy)?;
        // A run that only answers a question is over before it could act on more.
        if command != protocol::Command::Cancel && self.engine.view(&id)?.run.preparation.is_chat_only() {
            return Err(busy());
        }
        self.engine.send(&id, &command)?;
        Console::progress(Page::default().line(DIM, "  passed on"));
        self.attachments(line).await?.into_iter().try_for_each(|command| self.engine.send(&id, &command).map(drop))
    }

    fn waiting_step(&self) -> Result<u32, Problem> {
        Ok(super::tell::waiting_step(&self.engine.view(&self.chosen_run()?)?.run))
    }

    pub(super) fn meaning(&self, line: &str) -> Result<Option<Command>, Problem> {
        if self.own_command(line)? {
            return Ok(None);
        }
        if let Some(command) = slash(line)? {
            return Ok(Some(command));
        }
        let view = self.run_in_hand()?;
        let words = vec![line.to_owned()];
        let awaited = view.as_ref().and_then(|it| it.run.awaits());
        let stop = view.as_ref().and_then(|it| it.run.stop.as_ref());
        let is_over = view.as_ref().is_none_or(|it| it.status.is_final() || it.run.preparation.is_chat_only());
        Ok(Some(match (awaited, stop.map(|stop| stop.reason)) {
            (Some(Cause::Route | Cause::Detail), _) if line.is_empty() => Command::Approve { step: None },
            _ if line.is_empty() => return Ok(None),
            (Some(Cause::Detail | Cause::Spec | Cause::Plan), _) if edit::is_wanted(line) => Command::Edit,
            (Some(_), _) | (_, Some(StopReason::NeedsPermission | StopReason::Blocked | StopReason::Stuck)) => {
                Command::Answer { words, step: None }
            }
            (_, Some(StopReason::NeedsApproval)) if schedule::is_consent(line) => Command::Approve { step: None },
            _ if is_over => Command::Run { words, plan: None },
            _ if matches!(line, "go on" | "continue" | "resume") => Command::Resume,
            _ => Command::Steer { words },
        }))
    }

    /// Says whether the line was one of those that only a chat has.
    fn own_command(&self, line: &str) -> Result<bool, Problem> {
        let mut page = Page::default();
        match line {
            "/help" | "help" | "?" => _ = page.line(PLAIN, HELP),
            "/new" => {
                self.talk.replace(Some(Vec::new()));
                page.line(DIM, "This is a new conversation.");
            }
            "/chats" => {
                for talk in app::conversations::list(&self.engine)?.iter().take(20) {
                    page.line(
                        PLAIN,
                        format!("{:<40} {}", talk.id, headline(&self.engine.view(&talk.id)?.run.spec.goal.text, 70)),
                    );
                }
                page.line(DIM, "`devagent --continue ID` takes one up.");
            }
            _ => return Ok(false),
        }
        self.console.text(&page);
        Ok(true)
    }

    /// In a chat, the conversation's latest run that is work, or that is still under way.
    pub(super) fn run_in_hand(&self) -> Result<Option<RunView>, Problem> {
        for id in self.talk.borrow().iter().flatten().rev() {
            let view = self.engine.view(id)?;
            if !view.run.preparation.is_chat_only() || view.status == Status::Running {
                return Ok(Some(view));
            }
        }
        Ok(None)
    }

    /// With no name, the latest conversation. A run that no chat started begins one.
    pub(super) fn runs_of_talk(&self, name: &str) -> Result<Vec<protocol::RunId>, Problem> {
        let mut talks = app::conversations::list(&self.engine)?.into_iter();
        if let Some(latest) = talks.as_slice().first().filter(|_| name.is_empty()) {
            return Ok(latest.runs.clone());
        }
        let id = app::runs::find(&self.engine, Some(name).filter(|it| !it.is_empty()))?;
        Ok(talks.find(|talk| talk.id == id || talk.runs.contains(&id)).map_or_else(|| vec![id], |talk| talk.runs))
    }

    fn recap(&self, runs: &[protocol::RunId]) -> Result<(), Problem> {
        for id in &runs[runs.len().saturating_sub(10)..] {
            render::recap(self.console, &self.engine.view(id)?);
        }
        match self.run_in_hand()? {
            Some(view) if !view.status.is_final() || view.run.awaits().is_some() => {
                render::status(self.console, &app::runs::full_view(&self.engine, &view.id)?);
            }
            _ => {}
        }
        Ok(())
    }
}

/// `None` if the line is no command. A path, such as `/users/:id fails`, is none.
fn slash(line: &str) -> Result<Option<Command>, Problem> {
    let Some(line) = line.strip_prefix('/') else { return Ok(None) };
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_known = Slash::command().find_subcommand(name).is_some_and(|it| !it.is_hide_set());
    let words = match rest.trim() {
        _ if OWN_COMMANDS.contains(&name) || (!is_known && !rest.is_empty()) => return Ok(None),
        _ if !is_known => {
            return Err(Problem::usage(format!("there is no command /{name}")).with_remedy("/help lists them."));
        }
        rest if WITH_TEXT.contains(&name)
            && !rest.is_empty()
            && !rest.starts_with("--issue")
            && !rest.starts_with("--plan")
            && !rest.starts_with("--out") =>
        {
            vec![name, "--", rest]
        }
        _ => line.split_whitespace().filter(|word| *word != "-").collect(),
    };
    let unusable = |error: clap::Error| Problem::usage(error.to_string().trim().trim_start_matches("error: "));
    Ok(Some(Slash::try_parse_from(words).map_err(unusable)?.command))
}
