//! Which tools an agent is offered, and the one permission check that every call passes.

use model::ToolSpec;
use protocol::{Decision, Permission, Problem, Request, ToolCall};
use serde_json::{Map, Value};
use workspace::Workbench;

use super::browse;
use super::catalog::Tool;
use super::context::ToolContext;
use super::shell::Shell;
use crate::access::Team;
use crate::arguments::{FINISH, parse};
use crate::markers;
use crate::skills::Skills;
use crate::tool_result::ToolError;

/// A person must be able to read all that they are asked to allow.
const REQUEST_BYTES: usize = 8000;

/// The tools that a role may use.
#[derive(Clone, Copy)]
pub(crate) struct ToolPolicy {
    /// Each of these tools is offered where it can work.
    pub builtin: &'static [Tool],
    /// The role gets skills, and the tools of the MCP servers that the settings give to this name. With no name it
    /// gets neither.
    pub extensions_of: Option<protocol::Role>,
    /// If the flag is false, commands are refused the network, whatever a person allows the run.
    pub may_request_network: bool,
}

impl ToolPolicy {
    pub const fn new(role: protocol::Role, builtin: &'static [Tool]) -> Self {
        Self { builtin, extensions_of: Some(role), may_request_network: true }
    }

    /// A policy with those tools, and no skills, MCP servers or network.
    pub const fn only(builtin: &'static [Tool]) -> Self {
        Self { builtin, extensions_of: None, may_request_network: false }
    }
}

pub(super) struct Offer<'a> {
    context: ToolContext<'a>,
    specs: Vec<ToolSpec>,
    builtin: Vec<Tool>,
    mcp_tools: Vec<(&'a mcp::Server, &'a mcp::Tool)>,
    may_request_network: bool,
}

/// The tool that a call names.
pub(super) enum Callee<'a> {
    Builtin(Tool),
    Mcp { server: &'a mcp::Server, tool: &'a mcp::Tool, arguments: Map<String, Value> },
}

pub(super) struct PermittedCall<'a> {
    pub callee: Callee<'a>,
    /// The permission that the call needs, if it needs one.
    pub permission: Option<Request>,
}

impl<'a> Offer<'a> {
    pub async fn new(
        policy: ToolPolicy,
        context: ToolContext<'a>,
        skills: &Skills,
        bench: &mut Workbench,
    ) -> Result<Self, Problem> {
        let ToolContext { settings, brief, access, .. } = context;
        let has_browser = policy.builtin.contains(&Tool::Browser) && Box::pin(browse::is_useful(brief, bench)).await?;
        let mut builtin = policy.builtin.to_vec();
        builtin.retain(|tool| match tool {
            Tool::Browser => has_browser,
            Tool::Hypothesis => !brief.defects.is_empty(),
            Tool::Check => !access.commands.is_empty(),
            Tool::Gate => access.judge.is_some(),
            Tool::AskUpstream => access.upstream.is_some(),
            Tool::Research => access.researcher.is_some(),
            Tool::WebSearch => settings.research.web.can_search(),
            Tool::SpawnSubtree | Tool::SpawnWorker => access.team.is_some_and(Team::may_spawn),
            Tool::SendMessage | Tool::GetMessages => access.team.is_some(),
            _ => true,
        });
        let mut specs: Vec<_> = builtin.iter().map(|tool| tool.spec()).collect();
        let mut mcp_tools = Vec::new();
        // Skills and MCP servers would not respect a fence.
        if let Some(role) = policy.extensions_of.filter(|_| access.fence.is_none()) {
            if !skills.is_empty() {
                let spec = Tool::Skill.spec();
                builtin.push(Tool::Skill);
                specs.push(ToolSpec { description: spec.description + &skills.listing(), ..spec });
            }
            for server in settings.servers.iter().filter(|server| server.settings.serves(role)) {
                mcp_tools.extend(server.tools(bench.path()).await?.iter().map(|tool| (server, tool)));
            }
        }
        specs.extend(mcp_tools.iter().map(|(_, tool)| tool.spec.clone()));
        Ok(Self { context, specs, builtin, mcp_tools, may_request_network: policy.may_request_network })
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub fn builtin(&self, name: &str) -> Option<Tool> {
        self.builtin.iter().copied().find(|tool| tool.name() == name)
    }

    /// A question for a person halts the agent, so that the call is made once it is answered.
    pub fn permit(&self, call: &ToolCall) -> Result<PermittedCall<'a>, ToolError> {
        let permitted = self.resolve(call)?;
        let Some(request) = &permitted.permission else { return Ok(permitted) };
        match self.context.host.decide(request) {
            Decision::Yes => Ok(permitted),
            Decision::No => Err(ToolError::failed("The person said no to this. Do without it, or finish as blocked.")),
            Decision::Ask if request.detail.len() > REQUEST_BYTES => Err(ToolError::failed(
                "This needs a person's permission, and is too long for them to read. Make it shorter.",
            )),
            Decision::Ask => Err(Problem::from(request.clone()).into()),
        }
    }

    /// Finds the tool that a call names, and the permission that it needs.
    fn resolve(&self, call: &ToolCall) -> Result<PermittedCall<'a>, String> {
        if let Some(&(server, tool)) = self.mcp_tools.iter().find(|(_, tool)| tool.spec.name == call.name) {
            let arguments: Map<_, _> = parse(&call.arguments, "the tool's schema says")?;
            let detail = Value::Object(arguments.clone()).to_string();
            let request = Request { permission: Permission::Tool, subject: call.name.clone(), detail };
            let permission = (!tool.is_allowed).then_some(request);
            return Ok(PermittedCall { callee: Callee::Mcp { server, tool, arguments }, permission });
        }
        let Some(tool) = self.builtin(&call.name) else {
            let names: Vec<&str> = self.specs.iter().map(|spec| spec.name.as_str()).chain([FINISH]).collect();
            return Err(markers::unknown_tool(&names));
        };
        let permission = match tool {
            Tool::Shell | Tool::Hypothesis => self.permission_for(&Shell::parse(&call.arguments)?)?,
            _ => None,
        };
        Ok(PermittedCall { callee: Callee::Builtin(tool), permission })
    }

    fn permission_for(&self, shell: &Shell) -> Result<Option<Request>, String> {
        let rules = &self.context.settings.rules;
        if let Some(refusal) = rules.refusal(shell.command()) {
            return Err(refusal);
        }
        if !shell.wants_network() {
            return Ok(None);
        }
        if !self.may_request_network {
            return Err("You have no network. Use what is installed.".into());
        }
        Ok((!rules.allows(shell.command())).then(|| Request::new(Permission::Network, shell.command())))
    }
}
