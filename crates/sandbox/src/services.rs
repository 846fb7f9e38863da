//! The things that the user lets through to commands: variables, ignored files, other paths, sockets and loopback
//! ports.

use std::path::PathBuf;

use protocol::Environment;

use crate::mount_points::RELAY;
use crate::mounts::{Mount, Mounts};

#[derive(Clone, Debug, Default)]
pub struct Services {
    pub ports: Vec<u16>,
    pub sockets: Vec<PathBuf>,
    /// Ignored files, by their paths in the checkout.
    pub files: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Files and folders outside the checkout that commands may read.
    pub paths: Vec<PathBuf>,
    /// A program that calls [`crate::relay`] when it is given `relay PORT...`.
    pub relay: PathBuf,
}

impl Services {
    /// `paths` do not count, because another machine keeps its toolchains in places of its own.
    pub fn is_empty(&self) -> bool {
        self.ports.is_empty() && self.sockets.is_empty() && self.files.is_empty() && self.variables.is_empty()
    }

    pub(crate) fn variables(&self, variables: Environment, env: &Environment) -> Environment {
        let passed = self.variables.iter().filter_map(|name| Some((name, env.get(name)?)));
        passed.fold(variables, |all, (name, value)| all.with(name, value))
    }

    pub(crate) fn mount(&self, mounts: &mut Mounts) {
        for socket in &self.sockets {
            // The folders above it may be links, as /var/run is.
            if let Ok(real) = socket.canonicalize() {
                mounts.add(real.clone(), Mount::ReadOnly(real));
            }
        }
        self.mount_relay(mounts);
    }

    /// An image has links of its own, so a socket or a path goes where the user named it.
    pub(crate) fn mount_on_image(&self, mounts: &mut Mounts) {
        for named in self.sockets.iter().chain(&self.paths) {
            if let Ok(real) = named.canonicalize() {
                mounts.add(named, Mount::ReadOnly(real));
            }
        }
        self.mount_relay(mounts);
    }

    fn mount_relay(&self, mounts: &mut Mounts) {
        if !self.ports.is_empty() {
            mounts.add(RELAY, Mount::ReadOnly(self.relay.clone()));
        }
    }
}
