//! The parts of the machine that an agent is given besides its task's tree.

use std::path::PathBuf;

/// The things that commands may reach besides their tree.
#[derive(Clone, Default)]
pub struct Access {
    pub network: bool,
    /// The ports on loopback that commands may reach.
    pub ports: Vec<u16>,
    /// The names and values of variables, which may be secret.
    pub variables: Vec<(String, String)>,
    /// Files and folders to read.
    pub shared: Vec<PathBuf>,
    /// devagent's own program, which carries the ports.
    pub relay: PathBuf,
}
