//! Faults of the machine, which keep a command from running whatever the code is, and the signs of them in output.

use protocol::text::headline;

pub const COMMAND_NOT_FOUND: i32 = 127;

const NO_SERVICE: &str = "The checks run with no network. To let them reach a database or another server on this \
                          machine, name its port in ~/.config/devagent/config.toml, as `ports = [5432]` under \
                          `[services.'PATH OF THE REPOSITORY']`.";

/// The kinds of fault that devagent treats differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// A command tried to reach a server, and has no network.
    Unreachable,
    /// A toolchain needs a package that it has not downloaded.
    MissingDownload,
    /// The sandbox withholds a variable, a file or a login of the user's.
    Withheld,
    Other,
}

impl FaultKind {
    /// Whether the remedy is an entry under `[services]` in the user's settings, so that no install would help.
    pub fn needs_services(self) -> bool {
        matches!(self, Self::Unreachable | Self::Withheld)
    }
}

#[derive(Debug, Clone)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    pub remedy: String,
}

impl Fault {
    /// Makes a fault of the kind [`FaultKind::Other`].
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind: FaultKind::Other, cause: cause.into(), remedy: remedy.into() }
    }
}

/// What tools print when they cannot reach a server or fetch a package.
struct Sign {
    texts: &'static [&'static str],
    kind: FaultKind,
    remedy: &'static str,
}

const SIGNS: &[Sign] = &[
    Sign {
        texts: &["but --offline was specified", "offline mode (via", "offline mode (--offline)"],
        kind: FaultKind::MissingDownload,
        remedy: "Fetch the crates first: `cargo fetch`.",
    },
    Sign {
        texts: &["error: unable to download '"],
        kind: FaultKind::MissingDownload,
        remedy: "Lock the flake and fetch what it needs first: `nix flake check`.",
    },
    Sign {
        texts: &["disabled by GOPROXY=off", "missing go.sum entry"],
        kind: FaultKind::MissingDownload,
        remedy: "Fetch the modules first: `go mod download`.",
    },
    Sign {
        texts: &["in offline mode and the artifact", "available for offline mode", "in offline mode and the metadata"],
        kind: FaultKind::MissingDownload,
        remedy: "Run the tests once yourself, to download what they need.",
    },
    Sign {
        texts: &[
            "Connection refused",
            "connection refused",
            "ECONNREFUSED",
            "could not connect to server",
            "Is the server running",
        ],
        kind: FaultKind::Unreachable,
        remedy: NO_SERVICE,
    },
    Sign {
        texts: &[
            "Network is unreachable",
            "failure in name resolution",
            "Name or service not known",
            "EAI_AGAIN",
            "could not translate host",
        ],
        kind: FaultKind::Unreachable,
        remedy: NO_SERVICE,
    },
];

/// Finds the fault that a command's output tells of, if it could not reach a server or fetch a package.
pub fn in_output(output: &str) -> Option<Fault> {
    SIGNS.iter().find_map(|sign| {
        let line = output.lines().find(|line| sign.texts.iter().any(|text| line.contains(text)))?;
        let cause = headline(line.trim_start_matches("E "), 200);
        Some(Fault { kind: sign.kind, cause, remedy: sign.remedy.to_owned() })
    })
}

/// Finds the fault in which a toolchain says that it cannot fetch a package.
pub fn missing_download(output: &str) -> Option<Fault> {
    in_output(output).filter(|fault| fault.kind == FaultKind::MissingDownload)
}

/// Whether an installer could not reach its registry.
pub fn is_offline(output: &str) -> bool {
    let more = [
        "Could not resolve host",
        "ENOTFOUND",
        "no such host",
        "dns error",
        "Couldn't connect to server",
        "UnknownHostException",
        "Unknown host ",
        "Could not reach host",
        "Could not fetch specs from",
        "ConnectionRefused",
    ];
    in_output(output).is_some_and(|fault| fault.kind == FaultKind::Unreachable)
        || more.iter().any(|sign| output.contains(sign))
}
