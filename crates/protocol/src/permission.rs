//! What reaches beyond the sandbox, and so needs a person's permission.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::headline;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Network,
    Install,
    /// A tool of an MCP server.
    Tool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub permission: Permission,
    /// The tool's name. A grant for more than once covers every request with the same permission and subject.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The command, or the tool's arguments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// A person's answer to a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Once,
    Run,
    /// For this repository.
    Always,
    No,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Yes,
    No,
    Ask,
}

/// All the answers that still hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants {
    standing: Vec<Request>,
    once: Vec<Request>,
    refused: Vec<Request>,
}

impl Request {
    pub fn new(permission: Permission, detail: impl Into<String>) -> Self {
        Self { permission, subject: String::new(), detail: detail.into() }
    }
}

impl Grant {
    /// Reads an answer as people type it.
    pub fn read(answer: &str) -> Option<Self> {
        Some(match answer.trim().trim_end_matches(['.', '!']).to_lowercase().as_str() {
            "once" | "o" | "yes" | "y" | "ok" => Self::Once,
            "run" | "r" | "this run" | "for this run" => Self::Run,
            "always" | "a" => Self::Always,
            "no" | "n" | "deny" => Self::No,
            _ => return None,
        })
    }
}

impl Grants {
    pub fn allow(&mut self, permissions: &[Permission]) {
        self.standing.extend(permissions.iter().map(|permission| Request::new(*permission, "")));
    }

    pub fn add(&mut self, request: Request, grant: Grant) {
        match grant {
            Grant::Once => self.once.push(request),
            Grant::Run | Grant::Always => self.standing.push(request),
            Grant::No => self.refused.push(request),
        }
    }

    /// Takes over what holds for a whole run. Permission for one call stays with the agent that asked for it.
    pub fn inherit(&mut self, parent: &Self) {
        let standing = self.standing.clone();
        let once = self.once.clone();
        self.standing.extend(parent.standing.iter().filter(|grant| !standing.contains(grant)).cloned());
        let installs = parent.once.iter().filter(|grant| grant.permission == Permission::Install);
        self.once.extend(installs.filter(|grant| !once.contains(grant)).cloned());
    }

    /// A call was made with that permission. Permission for one install is never used up: it is for those very packages.
    pub fn use_up(&mut self, request: &Request) {
        self.once.retain(|granted| granted != request);
    }

    /// Whether every command may use the network.
    pub fn has_network(&self) -> bool {
        self.standing.iter().any(|granted| granted.permission == Permission::Network)
    }

    /// Whether any install has been allowed.
    pub fn has_install(&self) -> bool {
        self.has_network()
            || self.standing.iter().chain(&self.once).any(|grant| grant.permission == Permission::Install)
    }

    pub fn decide(&self, request: &Request) -> Decision {
        let covers =
            |granted: &Request| (granted.permission, &granted.subject) == (request.permission, &request.subject);
        let is_implied = request.permission == Permission::Install && self.has_network();
        if is_implied || self.standing.iter().any(covers) || self.once.contains(request) {
            Decision::Yes
        } else if self.refused.contains(request) {
            Decision::No
        } else {
            Decision::Ask
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = &self.detail;
        match self.permission {
            Permission::Network => write!(f, "may this command use the network? {detail}"),
            Permission::Install => write!(f, "may packages be installed, with the network on? {detail}"),
            Permission::Tool => {
                write!(f, "may {} be called, outside the sandbox? {detail}", headline(&self.subject, 100))
            }
        }
    }
}
