//! Runs one agent's tool calls on its workbench, and records them.

use std::time::{Duration, Instant, SystemTime};

use model::ToolSpec;
use protocol::text::{clip, headline};
use protocol::{Event, Message, Oid, Problem, ToolCall, ToolSummary};
use serde::Deserialize;
use serde_json::Value;
use workspace::Workbench;

use super::browse::Browser;
use super::catalog::Tool;
use super::context::ToolContext;
use super::offer::{Callee, Offer, ToolPolicy};
use super::shell::Shell;
use super::{check, edit, gate_check, read, search, sub_agents};
use crate::arguments::parse;
use crate::host::{Activity, Halt};
use crate::skills::Skills;
use crate::tool_result::{ToolError, ToolOutput};

/// One command can leave thousands of files behind.
const MOST_LEFT_OUT: usize = 10;
/// The first of these arguments that a call has says what it is about.
const SUBJECTS: [&str; 12] =
    ["cause", "command", "pattern", "path", "diff", "name", "component", "question", "query", "url", "to", "action"];

pub(crate) struct Toolbox<'a> {
    context: ToolContext<'a>,
    bench: &'a mut Workbench,
    offer: Offer<'a>,
    skills: Skills,
    browser: Browser,
    language_servers: lsp::Servers,
    waited: Duration,
}

impl<'a> Toolbox<'a> {
    pub async fn open(policy: ToolPolicy, context: ToolContext<'a>, bench: &'a mut Workbench) -> Result<Self, Problem> {
        let skills = Skills::find(&context.settings.skill_folders, bench.path(), context.brief.files);
        let offer = Offer::new(policy, context, &skills, bench).await?;
        Ok(Self {
            context,
            bench,
            offer,
            skills,
            browser: Browser::default(),
            language_servers: lsp::Servers::default(),
            waited: Duration::ZERO,
        })
    }

    pub fn specs(&self) -> &[ToolSpec] {
        self.offer.specs()
    }

    pub fn is_repeatable(&self, name: &str) -> bool {
        self.offer.builtin(name).is_some_and(Tool::is_repeatable)
    }

    /// How long the tools have waited for a person, for helpers or for the gate.
    pub fn waited(&self) -> Duration {
        self.waited + self.browser.waited()
    }

    /// Waits while a person has taken over the agent's browser.
    pub async fn wait_for_person(&mut self) {
        self.browser.wait_for_person().await;
    }

    /// A picture cannot stand between the results of one turn, so screenshots are held back until its end.
    pub fn take_screenshots(&mut self) -> Vec<Message> {
        self.browser.take_screenshots()
    }

    /// Returns the call's output, and a commit of the files if the call changed them. `turn` is the call's place in
    /// the conversation.
    pub async fn call(&mut self, call: &ToolCall, turn: usize) -> Result<(ToolOutput, Option<Oid>), Halt> {
        let host = self.context.host;
        let permitted = match self.offer.permit(call) {
            Ok(permitted) => Ok(permitted),
            Err(ToolError::Failed(refusal)) => Err(refusal),
            Err(ToolError::Halt(halt)) => return Err(halt),
        };
        let summary = subject_of(&self.bench.secrets().masked(&call.arguments));
        let granted = permitted.as_ref().ok().and_then(|permitted| permitted.permission.clone());
        host.record(Event::ToolStarted { call: call.id.clone(), tool: call.name.clone(), summary, granted })?;

        let began = SystemTime::now();
        let mut output = match permitted {
            Ok(permitted) => self.run(permitted.callee, &call.arguments, turn).await?,
            Err(refusal) => ToolOutput::failed(refusal),
        };
        host.trace(began, Activity::Tool { call, ok: output.ok, output: &output.text });

        let work = self.bench.capture().await?.map(|tree| host.save(&tree)).transpose()?;
        for left_out in self.bench.take_left_out().iter().take(MOST_LEFT_OUT) {
            output.text += &format!("\n[Note: {left_out}]");
            host.record(Event::Noted { text: left_out.to_string() })?;
        }
        Ok((output, work))
    }

    /// The output comes back capped, and with its secrets masked.
    async fn run(&mut self, callee: Callee<'_>, arguments: &str, turn: usize) -> Result<ToolOutput, Halt> {
        let result = match callee {
            Callee::Builtin(tool) => Box::pin(self.run_builtin(tool, arguments, turn)).await,
            Callee::Mcp { server, tool, arguments } => {
                server.call(tool, arguments, self.bench.path()).await.map(ToolOutput::done).map_err(ToolError::Failed)
            }
        };
        let mut output = match result {
            Ok(output) => output,
            Err(ToolError::Failed(why)) => ToolOutput::failed(why),
            Err(ToolError::Halt(halt)) => return Err(halt),
        };
        self.bench.secrets().hide(&mut output.text);
        if let ToolSummary::Text(summary) = &mut output.summary {
            self.bench.secrets().hide(summary);
        }
        Ok(ToolOutput { text: clip(&output.text, self.context.result_bytes()).into_owned(), ..output })
    }

    async fn run_builtin(&mut self, tool: Tool, arguments: &str, turn: usize) -> Result<ToolOutput, ToolError> {
        let ToolContext { host, settings, brief, access, .. } = self.context;
        let bench = &mut *self.bench;
        let room = self.context.result_bytes();
        match tool {
            Tool::Read => Ok(read::read(arguments, bench, access.fence, room)?),
            Tool::Search => {
                Box::pin(search::search(arguments, bench, &mut self.language_servers, &settings.index, access.fence))
                    .await
            }
            Tool::Edit => Ok(edit::edit(arguments, bench)?),
            Tool::Write => Ok(edit::write(arguments, bench)?),
            Tool::Shell | Tool::Hypothesis => Box::pin(Shell::parse(arguments)?.run(bench)).await,
            Tool::Browser => Box::pin(self.browser.run(arguments, bench, host)).await,
            Tool::Skill => Ok(ToolOutput::done(read_skill(&self.skills, arguments)?)),
            Tool::Check => Box::pin(check::check(access.commands, bench, access.fence, brief.files)).await,
            Tool::Gate => {
                let began = Instant::now();
                let result = gate_check::check(access.judge, bench).await;
                self.waited += began.elapsed();
                result
            }
            Tool::AskUpstream => sub_agents::ask_upstream(access, arguments, turn).await,
            Tool::Research => sub_agents::research(access, arguments, turn, bench).await,
            Tool::Library => settings.research.library(arguments, &brief.goal.text, room).await,
            Tool::WebSearch => Box::pin(settings.research.search(arguments)).await,
            Tool::Fetch => Box::pin(settings.research.fetch(arguments, &brief.goal.text, room, bench)).await,
            Tool::SpawnSubtree => sub_agents::spawn(access, protocol::NodeKind::Subtree, arguments, turn),
            Tool::SpawnWorker => sub_agents::spawn(access, protocol::NodeKind::Worker, arguments, turn),
            Tool::SendMessage => sub_agents::send_message(access, arguments),
            Tool::GetMessages => {
                let began = Instant::now();
                let result = sub_agents::get_messages(access, arguments, bench).await;
                self.waited += began.elapsed();
                result
            }
        }
    }
}

fn read_skill(skills: &Skills, arguments: &str) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Arguments {
        name: String,
        file: Option<String>,
    }
    let Arguments { name, file } = parse(arguments, r#"{"name": "release"}"#)?;
    skills.read(&name, file.as_deref())
}

/// The call's main argument, for the person who watches.
fn subject_of(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    headline(SUBJECTS.into_iter().find_map(|key| arguments[key].as_str()).unwrap_or_default(), 160)
}
