//! From a parsed command to what is done for it.

use app::{MemoryRequest, MemoryScope, NewRun, PullRequestOptions, Request, RunCommand};
use protocol::Problem;

use super::manual::Manual;
use crate::args::{Command, EvalCommand, MemoryCommand, Pr, ProofCommand, Search, Serve, Worker};
use crate::render::Format;

pub(super) enum Action {
    Request(Request, Format),
    Tool(Tool),
    Serve(Serve),
    Worker(Worker),
    Relay(Vec<u16>),
}

pub(super) enum Tool {
    Search(Search),
    Eval(Box<EvalCommand>),
    Doctor,
    Manual(Manual),
}

impl Action {
    /// With `json`, a list says whether each run is applied, and a watch gives every event from the first.
    pub fn of(command: Command, json: bool) -> Result<Self, Problem> {
        let format = match command {
            Command::Verify { markdown: true, .. } => Format::Markdown,
            Command::Components { mermaid: true, .. } => Format::Mermaid,
            _ => Format::Plain,
        };
        let request = match command {
            Command::Fix { words, issue } => Request::Start(NewRun::Fix { text: words.join(" "), issue }),
            Command::Add { words, issue } => Request::Start(NewRun::Add { text: words.join(" "), issue }),
            Command::Run { plan: Some(path), .. } => Request::Start(NewRun::FromPlan(Box::new(app::read_plan(&path)?))),
            Command::Run { words, .. } => Request::Start(NewRun::Run { text: words.join(" ") }),
            Command::Plan { words, out } => Request::Start(NewRun::Plan { text: words.join(" "), out }),

            Command::Resume => Request::Command(RunCommand::RESUME),
            Command::Approve { step } => Request::Command(RunCommand::Approve { step }),
            Command::Answer { words, step } => Request::Command(RunCommand::Answer { text: words.join(" "), step }),
            Command::Steer { words } => Request::Command(RunCommand::steer(words.join(" "))),
            Command::Rewind { step } => Request::Command(RunCommand::Rewind { step }),
            Command::Cancel { node } => Request::Command(RunCommand::Cancel { node }),
            Command::Apply { markers } => Request::Command(RunCommand::Apply { markers }),
            Command::Undo { markers } => Request::Command(RunCommand::Undo { markers }),
            Command::Edit => Request::OpenEditor,
            Command::Drive => Request::Drive,
            Command::Pr(Pr { base, watch, idle }) => {
                Request::Publish(PullRequestOptions { base, watch_until_idle: watch.then_some(idle) })
            }

            Command::Status { watch: true, .. } => Request::Watch { from_start: json },
            Command::Status { all: true, .. } => Request::List { look_at_files: json },
            Command::Status { .. } => Request::Status,
            Command::Show => Request::Show,
            Command::Clean { all } => Request::Clean { all },

            Command::Verify { base, .. } => Request::Verify { base },
            Command::Proof { command: None } => Request::ShowProof { revision: None },
            Command::Proof { command: Some(ProofCommand::Show { revision }) } => Request::ShowProof { revision },
            Command::Proof { command: Some(ProofCommand::Check { revision, rerun }) } => {
                Request::CheckProof { revision, rerun }
            }

            Command::Components { route: Some(request), .. } => Request::Route { request },
            Command::Components { .. } => Request::Components,
            Command::Explore { smells: true, limit } => Request::Smells { limit },
            Command::Explore { .. } => Request::Explore,
            Command::Explain { target } => Request::Explain { target },
            Command::Ask { words } => Request::Ask { question: words.join(" ") },
            Command::Memory { command } => Request::Memory(memory_request(command)),

            Command::Search(search) => return Ok(Self::Tool(Tool::Search(search))),
            Command::Eval { command } => return Ok(Self::Tool(Tool::Eval(command))),
            Command::Doctor => return Ok(Self::Tool(Tool::Doctor)),
            Command::Completions { shell } => return Ok(Self::Tool(Tool::Manual(Manual::Completions(shell)))),
            Command::Manual { man } => {
                return Ok(Self::Tool(Tool::Manual(man.map_or(Manual::Reference, Manual::Pages))));
            }
            Command::Serve(serve) => return Ok(Self::Serve(serve)),
            Command::Worker(worker) => return Ok(Self::Worker(worker)),
            Command::Relay { ports } => return Ok(Self::Relay(ports)),
        };
        Ok(Self::Request(request, format))
    }
}

fn memory_request(command: Option<MemoryCommand>) -> MemoryRequest {
    match command.unwrap_or(MemoryCommand::List { limit: 1000 }) {
        MemoryCommand::Search { words, limit } => MemoryRequest::Search { query: words.join(" "), limit },
        MemoryCommand::List { limit } => MemoryRequest::List { limit },
        MemoryCommand::Add { words, user, organisation } => {
            let scope = match (organisation, user) {
                (true, _) => MemoryScope::Organisation,
                (_, true) => MemoryScope::User,
                _ => MemoryScope::Repository,
            };
            MemoryRequest::Add { text: words.join(" "), scope }
        }
        MemoryCommand::Ingest { source } => MemoryRequest::Ingest { source },
        MemoryCommand::Forget { id } => MemoryRequest::Forget { id },
    }
}
