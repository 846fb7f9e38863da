//! Tells who wrote a post: devagent, the review bot, somebody who may write to the repository, or an outsider.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::Forge;
use crate::api::escape;
use crate::error::{Error, Result, optional};
use crate::site::Kind;

/// The login by which a review is asked of GitHub's Copilot.
pub const COPILOT: &str = "copilot-pull-request-reviewer[bot]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    Outsider,
    /// The forge does not tell this token.
    Unknown,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot")
    }
}

/// Remembers answers for one call only, because access can be withdrawn.
pub(crate) struct Authors<'a> {
    forge: &'a Forge,
    known: HashMap<String, Access>,
}

impl Forge {
    /// The login that the token belongs to. The token of an app or a CI job has none, and a narrow token may not ask.
    pub(crate) async fn login(&self) -> Result<Option<&str>> {
        self.require_token()?;
        let ask = || async {
            match self.api.get::<User>("/user", "read the token's user").await {
                Err(Error::Forbidden { .. }) => Ok(None),
                user => user.map(|user| Some(user.login)),
            }
        };
        Ok(self.login.get_or_try_init(ask).await?.as_deref())
    }

    pub(crate) fn authors(&self) -> Authors<'_> {
        Authors { forge: self, known: HashMap::new() }
    }

    /// Copilot signs its inline comments with another login than its reviews.
    pub(crate) fn is_review_bot(&self, user: &User) -> bool {
        self.review_bot.as_deref().is_some_and(|bot| {
            bot.eq_ignore_ascii_case(&user.login) || (bot == COPILOT && user.login == "Copilot" && user.is_bot())
        })
    }

    async fn access(&self, user: &User) -> Result<Access> {
        if user.login.eq_ignore_ascii_case(self.repo.owner()) {
            return Ok(Access::Write);
        }
        if user.login.is_empty() || user.is_bot() {
            return Ok(Access::Outsider);
        }
        if !self.api.has_token() {
            return Ok(Access::Unknown);
        }
        let path = self.path(&format!("/collaborators/{}/permission", escape(&user.login)));
        let action = format!("read the access of {} to {}", user.login, self.repo);
        match self.api.get::<Value>(&path, &action).await {
            Ok(answer) if matches!(answer["permission"].as_str(), Some("write" | "admin" | "owner")) => {
                Ok(Access::Write)
            }
            Ok(_) | Err(Error::NotFound { .. }) => Ok(Access::Outsider),
            Err(Error::Forbidden { .. }) if self.kind() == Kind::Gitea => match self.assignable(user, &action).await {
                Err(Error::Forbidden { .. }) => Ok(Access::Unknown),
                other => other,
            },
            Err(Error::Forbidden { .. }) => Ok(Access::Unknown),
            Err(error) => Err(error),
        }
    }

    /// Gitea tells others' access only to admins. Its assignees are the writers, and an organization's teams as well.
    async fn assignable(&self, user: &User, action: &str) -> Result<Access> {
        let assignees: Vec<User> = self.api.get(&self.path("/assignees"), action).await?;
        if !assignees.iter().any(|assignee| assignee.login == user.login) {
            return Ok(Access::Outsider);
        }
        let organization = optional(self.api.get::<Value>(&format!("/orgs/{}", self.repo.owner()), action).await)?;
        Ok(if organization.is_some() { Access::Unknown } else { Access::Write })
    }
}

impl Authors<'_> {
    pub async fn access(&mut self, user: &User) -> Result<Access> {
        if let Some(&access) = self.known.get(&user.login) {
            return Ok(access);
        }
        let access = self.forge.access(user).await?;
        self.known.insert(user.login.clone(), access);
        Ok(access)
    }

    /// Whether devagent's marks count in what this user wrote. An outsider's copy of one must silence nothing.
    pub async fn may_be_devagent(&mut self, user: &User) -> Result<bool> {
        let is_us = match self.forge.login().await? {
            Some(login) => login.eq_ignore_ascii_case(&user.login),
            None => user.is_bot() || self.access(user).await? == Access::Unknown,
        };
        Ok(is_us || self.access(user).await? == Access::Write)
    }
}
