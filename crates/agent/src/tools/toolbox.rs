//! The tools that one sprint has, and the one permission check that every call passes.

use std::path::{Path, PathBuf};

use gate::{GateError, Workbench};
use model::ToolSpec;
use protocol::text::{clip, headline};
use protocol::{Decision, Permission, Problem, Request, ToolCall};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::shell::Shell;
use super::{Answer, Tool, UNKNOWN, edit, parse, read, search};
use crate::brief::Brief;
use crate::host::Host;
use crate::role::Role;
use crate::rules::Rules;
use crate::skills::Skills;

/// No result is larger, nor takes more than about a sixth of the context.
const RESULT_BYTES: usize = 26_000;
/// A person must be able to read all that they are asked to allow.
const REQUEST_BYTES: usize = 8000;

/// What the user's settings add to the tools.
#[derive(Default)]
pub struct Kit {
    pub rules: Rules,
    pub servers: Vec<mcp::Server>,
    /// Folders of skills.
    pub shelves: Vec<PathBuf>,
    /// The folder of the index.
    pub index: PathBuf,
}

pub(crate) struct Toolbox<'a> {
    pub specs: Vec<ToolSpec>,
    own: Vec<Tool>,
    served: Vec<(&'a mcp::Server, &'a mcp::Tool)>,
    rules: &'a Rules,
    skills: Skills,
    index: &'a Path,
    language_servers: lsp::Servers,
    room: usize,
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
        kit: &'a Kit,
        brief: &Brief<'_>,
        bench: &Workbench,
        context: u64,
    ) -> Result<Self, Problem> {
        let skills = Skills::find(&kit.shelves, bench.path(), brief.files);
        let mut own = role.tools.to_vec();
        own.retain(|tool| *tool != Tool::Hypothesis || !brief.defects.is_empty());
        let mut specs: Vec<_> = own.iter().map(|tool| tool.spec()).collect();
        if !skills.is_empty() {
            let spec = Tool::Skill.spec();
            own.push(Tool::Skill);
            specs.push(ToolSpec { description: spec.description + &skills.listing(), ..spec });
        }
        let mut served = Vec::new();
        for server in kit.servers.iter().filter(|server| server.settings.serves(role.name)) {
            served.extend(server.tools(bench.path()).await?.iter().map(|tool| (server, tool)));
        }
        specs.extend(served.iter().map(|(_, tool)| tool.spec.clone()).chain([(role.finish)()]));
        let room = usize::try_from(context / 2).unwrap_or(usize::MAX).min(RESULT_BYTES);
        Ok(Self {
            specs,
            own,
            served,
            rules: &kit.rules,
            skills,
            index: &kit.index,
            language_servers: lsp::Servers::default(),
            room,
        })
    }

    /// Whether a call that was interrupted can simply be made again, on the files as they were before it.
    pub fn is_repeatable(&self, name: &str) -> bool {
        self.own.iter().any(|tool| tool.name() == name && !matches!(tool, Tool::Shell | Tool::Hypothesis))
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
                self.rules.refusal(&shell.command).map_or(Ok(()), Err)?;
                let needs_leave = shell.wants_network() && !self.rules.allows(&shell.command);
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
        bench: &mut Workbench,
    ) -> Result<Answer, GateError> {
        let plain = |text: String| Answer { ok: true, summary: headline(&text, 160), text };
        let answer = match action {
            Action::Own(Tool::Read) => read::read(arguments, bench, self.room),
            Action::Own(Tool::Search) => {
                Box::pin(search::search(arguments, bench, &mut self.language_servers, self.index)).await
            }
            Action::Own(Tool::Edit) => edit::edit(arguments, bench),
            Action::Own(Tool::Write) => edit::write(arguments, bench),
            Action::Own(Tool::Skill) => self.read_skill(arguments).map(plain),
            Action::Own(Tool::Shell | Tool::Hypothesis) => unreachable!("`read` makes them `Action::Shell`"),
            Action::Shell(shell) => shell.run(bench).await?,
            Action::Served(server, tool, arguments) => server.call(tool, arguments, bench.path()).await.map(plain),
        };
        let mut answer = answer.unwrap_or_else(Answer::failed);
        bench.secrets().hide(&mut answer.text);
        bench.secrets().hide(&mut answer.summary);
        Ok(Answer { text: clip(&answer.text, self.room).into_owned(), ..answer })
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
