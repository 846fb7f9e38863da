//! Pull requests, reviews, CI results and issues, alike on GitHub, GitHub Enterprise, Gitea and Forgejo.
//!
//! Whatever is posted is first defused and cut to size, and is looked up before it is created. So any call is safe to
//! repeat, also after a crash or a lost answer.

mod access;
mod answer;
mod api;
mod body;
mod ci;
mod defuse;
mod detect;
mod error;
mod feedback;
mod issues;
mod logs;
mod merge;
mod posts;
mod propose;
mod pulls;
mod remote;
mod repository;
mod review;
mod secrets;
mod site;
mod timeouts;
mod token;

pub use access::{Access, COPILOT};
pub use api::Options;
pub use body::{BODY_LIMIT, fit};
pub use ci::{Check, Ci, CiState};
pub use defuse::{defuse, defuse_plain};
pub use detect::detect;
pub use error::{Error, Result};
pub use feedback::{Feedback, Remark};
pub use issues::{Comment, Filed, Issue};
pub use logs::{FailedJob, LOG_LIMIT};
pub use merge::MergeMethod;
pub use posts::{Place, PostId, Side};
pub use propose::{Outcome, Proposal};
pub use pulls::{Head, Pull, PullState};
pub use remote::{IssueRef, Remote, RepoName};
pub use repository::{Branch, Repository};
pub use review::{InlineComment, Review, Reviewed};
pub use secrets::{Leak, scan_diff, scan_text};
pub use site::{Kind, Site};
pub use timeouts::Timeouts;
pub use token::Token;

/// One repository on one forge.
pub struct Forge {
    api: api::Api,
    repo: RepoName,
    review_bot: Option<String>,
    login: tokio::sync::OnceCell<Option<String>>,
}

impl Forge {
    /// Makes no request. Without a token, only what is public can be read.
    pub fn new(remote: &Remote, kind: Kind, token: Option<Token>, options: &Options) -> Result<Self> {
        Ok(Self {
            api: api::Api::new(&remote.site, kind, token, options)?,
            repo: remote.repo.clone(),
            review_bot: options.review_bot.clone(),
            login: tokio::sync::OnceCell::new(),
        })
    }

    /// For failing early, before work that will end in a write.
    pub fn require_token(&self) -> Result<()> {
        if self.api.has_token() { Ok(()) } else { Err(self.api.no_token()) }
    }

    pub fn kind(&self) -> Kind {
        self.api.kind
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.repo)
    }
}
