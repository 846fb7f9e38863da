//! The tools that one sprint has, and the one permission check that every call passes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use model::ToolSpec;
use protocol::text::{clip, headline};
use protocol::{Decision, Permission, Problem, Request, ToolCall};
use serde::Deserialize;
use serde_json::{Map, Value};
use workspace::Workbench;

use super::browse::{self, Browser};
use super::shell::Shell;
use super::{Answer, Research, Tool, UNKNOWN, check, edit, parse, read, search, team};
use crate::brief::Brief;
use crate::host::{Halt, Host};
use crate::reach::{Reach, Team};
use crate::role::Role;
use crate::rules::Rules;
use crate::skills::Skills;

/// No result is larger, nor takes more than about a sixth of the context.
const RESULT_BYTES: usize = 26_000;
/// A person must be able to read all that they are asked to allow.
const REQUEST_BYTES: usize = 8000;

/// What the user's settings add to the tools.
pub struct ToolSettings {
    pub rules: Rules,
    pub servers: Vec<mcp::Server>,
    /// Folders of skills.
    pub shelves: Vec<PathBuf>,
    /// The folder of the index.
    pub index: PathBuf,
    pub research: Research,
}

pub(crate) struct Toolbox<'a> {
    pub specs: Vec<ToolSpec>,
    /// For other agents. It does not count against the sprint's time.
    pub waited: Duration,
    pub browser: Browser,
    own: Vec<Tool>,
    served: Vec<(&'a mcp::Server, &'a mcp::Tool)>,
    kit: &'a ToolSettings,
    brief: &'a Brief<'a>,
    reach: Reach<'a>,
    skills: Skills,
    language_servers: lsp::Servers,
    room: usize,
    /// Whether its commands are refused the network, whatever a person allows the run.
    is_offline: bool,
}

/// A call that may be made.
pub(crate) enum Action<'a> {
    Own(Tool),
    Shell(Shell),
    Served(&'a mcp::Server, &'a mcp::Tool, Map<String, Value>),
}

/// With the leave that it takes, if any.
type Permitted<'a> = (Action<'a>, Option<Request>);

impl<'a> Toolbox<'a> {
    pub async fn new<T>(
        role: &Role<T>,
        kit: &'a ToolSettings,
        brief: &'a Brief<'a>,
        reach: Reach<'a>,
        bench: &mut Workbench,
        context: u64,
    ) -> Result<Self, Problem> {
        let skills = Skills::find(&kit.shelves, bench.path(), brief.files);
        let mut own = role.tools.to_vec();
        let has_browser = own.contains(&Tool::Browser) && Box::pin(browse::is_of_use(brief, bench)).await?;
        own.retain(|tool| match tool {
            Tool::Browser => has_browser,
            Tool::Hypothesis => !brief.defects.is_empty(),
            Tool::Check => !reach.commands.is_empty(),
            Tool::AskUpstream => reach.upstream.is_some(),
            Tool::Research => reach.colleagues.is_some(),
            Tool::WebSearch => kit.research.web.can_search(),
            Tool::SpawnSubtree | Tool::SpawnWorker => reach.team.is_some_and(Team::may_spawn),
            Tool::SendMessage | Tool::GetMessages => reach.team.is_some(),
            _ => true,
        });
        // Skills and servers know no fence, and whoever reads the web must be able to do nothing else.
        let is_free = reach.fence.is_none() && role.name != protocol::Role::Researcher;
        let mut specs: Vec<_> = own.iter().map(|tool| tool.spec()).collect();
        if !skills.is_empty() && is_free {
            let spec = Tool::Skill.spec();
            own.push(Tool::Skill);
            specs.push(ToolSpec { description: spec.description + &skills.listing(), ..spec });
        }
        let mut served = Vec::new();
        for server in kit.servers.iter().filter(|server| is_free && server.settings.serves(role.name)) {
            served.extend(server.tools(bench.path()).await?.iter().map(|tool| (server, tool)));
        }
        specs.extend(served.iter().map(|(_, tool)| tool.spec.clone()).chain([(role.finish)()]));
        let room = usize::try_from(context / 2).unwrap_or(usize::MAX).min(RESULT_BYTES);
        let (waited, browser, language_servers) = Default::default();
        let is_offline = role.name == protocol::Role::Scout;
        Ok(Self { specs, waited, browser, own, served, kit, brief, reach, skills, language_servers, room, is_offline })
    }

    /// Whether a call that was interrupted can simply be made again, on the files as they were before it.
    pub fn is_repeatable(&self, name: &str) -> bool {
        self.own.iter().any(|tool| {
            tool.name() == name && !matches!(tool, Tool::Shell | Tool::Hypothesis | Tool::Browser | Tool::SendMessage)
        })
    }

    /// The outer error is a question for a person, and the inner one a refusal for the model.
    pub fn permit(&self, call: &ToolCall, host: &dyn Host) -> Result<Result<Permitted<'a>, String>, Problem> {
        let (action, request) = match self.read(call) {
            Ok((action, Some(request))) => (action, request),
            other => return Ok(other),
        };
        match host.decide(&request) {
            Decision::Yes => Ok(Ok((action, Some(request)))),
            Decision::No => Ok(Err("The person said no to this. Do without it, or finish as blocked.".into())),
            Decision::Ask if request.detail.len() > REQUEST_BYTES => {
                Ok(Err("This needs a person's leave, and is too long for them to read. Make it shorter.".into()))
            }
            Decision::Ask => Err(request.into()),
        }
    }

    /// What the call would do, and the leave that it needs.
    fn read(&self, call: &ToolCall) -> Result<Permitted<'a>, String> {
        if let Some(&(server, tool)) = self.served.iter().find(|(_, tool)| tool.spec.name == call.name) {
            let arguments: Map<_, _> = parse(&call.arguments, "the tool's schema says")?;
            let detail = Value::Object(arguments.clone()).to_string();
            let request = Request { permission: Permission::Tool, subject: call.name.clone(), detail };
            return Ok((Action::Served(server, tool, arguments), (!tool.is_allowed).then_some(request)));
        }
        match self.own.iter().find(|tool| tool.name() == call.name) {
            Some(Tool::Shell | Tool::Hypothesis) => {
                let shell: Shell = parse(&call.arguments, r#"{"command": "ls src"}"#)?;
                self.kit.rules.refusal(&shell.command).map_or(Ok(()), Err)?;
                if self.is_offline && shell.wants_network() {
                    return Err("You have no network. Use what is installed.".into());
                }
                let needs_leave = shell.wants_network() && !self.kit.rules.allows(&shell.command);
                let request = needs_leave.then(|| Request::new(Permission::Network, &shell.command));
                Ok((Action::Shell(shell), request))
            }
            Some(tool) => Ok((Action::Own(*tool), None)),
            None => {
                let names: Vec<&str> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
                Err(format!("{UNKNOWN} The tools are: {}.", names.join(", ")))
            }
        }
    }

    pub async fn run(
        &mut self,
        action: Action<'_>,
        arguments: &str,
        turn: usize,
        bench: &mut Workbench,
        host: &dyn Host,
    ) -> Result<Answer, Halt> {
        let Reach { fence, commands, .. } = self.reach;
        let research = &self.kit.research;
        let goal = &self.brief.goal.text;
        let plain = |text: String| Answer { ok: true, summary: headline(&text, 160), text };
        let answer = match action {
            Action::Own(Tool::Read) => read::read(arguments, bench, fence, self.room),
            Action::Own(Tool::Search) => {
                Box::pin(search::search(arguments, bench, &mut self.language_servers, &self.kit.index, fence)).await
            }
            Action::Own(Tool::Edit) => edit::edit(arguments, bench),
            Action::Own(Tool::Write) => edit::write(arguments, bench),
            Action::Own(Tool::Browser) => Box::pin(self.browser.run(arguments, bench, host)).await?,
            Action::Own(Tool::Skill) => self.read_skill(arguments).map(plain),
            Action::Own(Tool::Check) => Ok(Box::pin(check::check(commands, bench, fence, self.brief.files)).await?),
            Action::Own(tool @ (Tool::AskUpstream | Tool::Research)) => {
                self.consult(tool, arguments, turn, bench).await?.map(plain)
            }
            Action::Own(tool @ (Tool::SpawnSubtree | Tool::SpawnWorker | Tool::SendMessage | Tool::GetMessages)) => {
                let began = Instant::now();
                let own = self.reach.team.ok_or_else(|| Problem::fault(UNKNOWN))?;
                let answer = team::run(own, tool, arguments, turn, bench).await?;
                self.waited += began.elapsed();
                answer.map(plain)
            }
            Action::Own(Tool::Library) => research.library(arguments, goal, self.room),
            Action::Own(Tool::WebSearch) => Box::pin(research.search(arguments)).await,
            Action::Own(Tool::Fetch) => Box::pin(research.fetch(arguments, goal, self.room, bench)).await,
            Action::Own(Tool::Shell | Tool::Hypothesis) => unreachable!("`read` makes them `Action::Shell`"),
            Action::Shell(shell) => shell.run(bench).await?,
            Action::Served(server, tool, arguments) => server.call(tool, arguments, bench.path()).await.map(plain),
        };
        let mut answer = answer.unwrap_or_else(Answer::failed);
        bench.secrets().hide(&mut answer.text);
        bench.secrets().hide(&mut answer.summary);
        Ok(Answer { text: clip(&answer.text, self.room).into_owned(), ..answer })
    }

    async fn consult(
        &self,
        tool: Tool,
        arguments: &str,
        turn: usize,
        bench: &mut Workbench,
    ) -> Result<Result<String, String>, Halt> {
        #[derive(Deserialize)]
        struct Asked {
            component: String,
            request: String,
        }
        let errand = match (tool, self.reach) {
            (Tool::AskUpstream, Reach { upstream: Some(upstream), .. }) => {
                parse(arguments, r#"{"component": "...", "request": "..."}"#)
                    .map(|it: Asked| upstream.ask(turn, it.component, it.request))
            }
            (_, Reach { colleagues: Some(colleagues), .. }) => {
                parse(arguments, r#"{"question": "..."}"#).map(|inquiry| colleagues.research(turn, inquiry, bench))
            }
            _ => Err(UNKNOWN.into()),
        };
        match errand {
            Ok(errand) => errand.await,
            Err(error) => Ok(Err(error)),
        }
    }

    fn read_skill(&self, arguments: &str) -> Result<String, String> {
        #[derive(Deserialize)]
        struct Wanted {
            name: String,
            file: Option<String>,
        }
        let Wanted { name, file } = parse(arguments, r#"{"name": "release"}"#)?;
        self.skills.read(&name, file.as_deref())
    }
}
