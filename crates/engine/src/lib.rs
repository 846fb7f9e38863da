//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.

mod aside;
mod attachments;
mod chats;
mod drive;
mod grants;
mod host;
mod inbox;
mod jobs;
mod journal;
mod machine;
mod masking;
mod notify;
mod owners;
mod past;
mod pool;
mod preferences;
mod proofs;
mod publish;
mod remember;
mod rewind;
mod runs;
mod seat;
mod start;
mod summary;
mod tracing;
mod tree;
mod verify;
mod view;

pub use agent::{Research, Rules, ToolSettings};
pub use attachments::MOST_ATTACHMENTS;
pub use chats::Chats;
pub use drive::{AgentServices, SIGNAL_DELAY};
pub use jobs::terms_of_whole;
pub use journal::{Journal, Observer};
pub use machine::{Edits, Machine, latest_files};
pub use notify::Hook;
pub use owners::{Owners, mark_as_ours};
pub use pool::{
    Answer, Envelope, Incoming, Line, Members, Posting, Queue, RemoteWorker, Rendezvous, VERSION, WorkerConfig,
    Workers, is_loopback,
};
pub use proofs::Sealed;
pub use publish::IdleRun;
pub use runs::{Engine, index_folder, private_refs};
pub use sandbox::{Piped, ProcessGuard, RELAY_READY, Services, relay};
pub use seat::AgentContext;
pub use secrets::Secrets;
pub use start::Order;
pub use summary::{RunSummary, SummaryKind};
pub use tracing::Tracer;
pub use tree::{Node, NodeState};
pub use verify::Workspace;
pub use view::{RunView, Whereabouts};
pub use workspace::Limits;
