//! The errors of a forge. Each message says what happened, to what, and what to do next.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `action` completes "could not", and `said` is the forge's own message.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the remote `{remote}` {problem}; give it an address such as https://HOST/OWNER/NAME with `git remote set-url`"
    )]
    BadRemote { remote: String, problem: &'static str },
    #[error("`{text}` names no issue; give its number or its URL")]
    BadIssue { text: String },
    #[error("{site} answers as neither GitHub, Gitea nor Forgejo; check the remote, or push the branch yourself")]
    UnknownForge { site: String },
    #[error("there is no token for {site}; {remedy}")]
    NoToken { site: String, remedy: String },
    #[error("the token for {site} {problem}; make a new one, and {remedy}")]
    BadToken { site: String, problem: &'static str, remedy: String },
    #[error("a token for {owner} was not sent to {site}; {remedy}")]
    ForeignToken { owner: String, site: String, remedy: String },
    #[error("no permission to {action} ({said}); use a token that may, or ask the repository's owner for access")]
    Forbidden { action: String, said: String },
    #[error("could not {action}: not found; check the name, and that there is a token that can see the repository")]
    NotFound { action: String },
    #[error("could not {action}: the rate limit of {site} is spent; try again in {}", span(*.seconds))]
    RateLimited { action: String, site: String, seconds: u64 },
    #[error("could not {action}: the forge answered {status} ({said}); put that right, and try again")]
    Refused { action: String, status: u16, said: String },
    /// A write may have happened. Each is looked up before it is made, so calling again is safe.
    #[error("could not {action}: {cause}; check the network and {site}, and try again")]
    Unavailable { action: String, site: String, cause: String },
    #[error("could not {action}: the answer {problem}; check that the remote is the forge's current address")]
    Unreadable { action: String, problem: String },
    #[error("the fork {name} is not ready yet; try again in a few minutes")]
    ForkPending { name: String },
    #[error("{repo} has no branch `{branch}`; push it, or choose another")]
    NoBranch { repo: String, branch: String },
    #[error("`{head}` has no commits that `{base}` lacks, so there is nothing to propose")]
    NoCommits { head: String, base: String },
    #[error("{url} was closed without being merged; reopen it to go on, or publish from another branch")]
    ClosedByHand { url: String },
    #[error("{url} is at {found}, not at {expected}: somebody else has pushed to it; fetch the branch and look")]
    HeadMoved { url: String, expected: String, found: String },
    #[error(
        "{url} was not merged, because `{base}` is protected ({said}); meet its rules, or have a maintainer merge it"
    )]
    ProtectedBase { url: String, base: String, said: String },
    #[error("{url} is a draft; mark it as ready before it is merged")]
    Draft { url: String },
    #[error("{url} cannot be merged as it is ({said}); bring it up to date with `{base}`, and try again")]
    NotMergeable { url: String, base: String, said: String },
    #[error("{url} is a pull request; give an issue")]
    NotAnIssue { url: String },
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Unavailable { .. } | Self::ForkPending { .. })
    }
}

impl From<Error> for protocol::Problem {
    fn from(error: Error) -> Self {
        use Error as E;
        match error {
            E::BadRemote { .. }
            | E::BadIssue { .. }
            | E::UnknownForge { .. }
            | E::NoToken { .. }
            | E::BadToken { .. }
            | E::ForeignToken { .. }
            | E::NotFound { .. }
            | E::NoBranch { .. }
            | E::NotAnIssue { .. } => Self::usage(error),
            _ if error.is_transient() => Self::fault(error),
            _ => Self::refused(error),
        }
    }
}

fn span(seconds: u64) -> String {
    if seconds < 120 { format!("{seconds} s") } else { format!("{} minutes", seconds.div_ceil(60)) }
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}
