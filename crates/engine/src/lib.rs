//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.

mod aside;
mod attachments;
mod chats;
mod clean;
mod components;
mod conversations;
mod core_file;
mod deliver;
mod drive;
mod grants;
mod guide;
pub mod health;
mod host;
mod inbox;
mod ingest;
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
mod recovery;
mod relocation;
mod remember;
mod rewind;
mod runs;
mod seat;
mod start;
mod tracing;
mod tree;
mod verify;
mod view;
mod whereabouts;

pub use agent::{Research, Rules, ToolSettings};
pub use attachments::sources_in;
pub use chats::Chats;
pub use clean::Cleaned;
pub use conversations::Talk;
pub use deliver::{Delivery, OnConflict};
pub use drive::{AgentServices, SIGNAL_DELAY};
pub use gate::{Components, Limits};
pub use journal::{Journal, Observer};
pub use machine::{Edits, Machine, latest_files};
pub use notify::Hook;
pub use pool::{
    Answer, Envelope, Incoming, Line, Members, Posting, Queue, RemoteWorker, Rendezvous, VERSION, WorkerConfig,
    Workers, is_loopback,
};
pub use proofs::{Opened, Subject};
pub use publish::{Assignment, ForgeSettings, Link, Published, PullWatcher, Target, WatchEvent};
pub use runs::{Engine, index_folder};
pub use sandbox::{Leash, Piped, RELAY_READY, Services, relay};
pub use secrets::Secrets;
pub use start::Order;
pub use tracing::Tracer;
pub use tree::Node;
pub use verify::Verification;
pub use view::RunView;
pub use whereabouts::Whereabouts;
