//! The trait through which publishing reads and writes a run.

use protocol::{BlobId, Event, Oid, Problem, RunId};
use schedule::Run;

/// A run that this process drives. The engine implements the trait.
pub trait RunLog {
    fn id(&self) -> &RunId;

    /// A copy of the state as it is now.
    fn state(&self) -> Run;

    /// Shows the visitor every event of the run, oldest first.
    fn visit_events(&self, visit: &mut dyn FnMut(&Event)) -> Result<(), Problem>;

    fn record(&self, event: Event) -> Result<(), Problem>;

    /// Records a note for the user, once in the whole tree.
    fn note(&self, text: String) -> Result<(), Problem>;

    /// Shows progress, which is not stored.
    fn progress(&self, text: &str);

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem>;

    /// Stores a blob with its secrets masked.
    fn store(&self, bytes: &[u8]) -> Result<BlobId, Problem>;

    /// Stores a signed proof byte for byte, since a mask would break its signature.
    fn store_proof(&self, note: &[u8]) -> Result<BlobId, Problem>;

    /// Whether a `cancel` waits in the inbox.
    fn is_cancelled(&self) -> bool;

    /// The full name of one of the run's own refs.
    fn private_ref(&self, name: &str) -> String;

    /// The ref which shows that the run has pushed or merged that commit itself.
    fn merge_ref(&self, commit: &Oid) -> String;
}
