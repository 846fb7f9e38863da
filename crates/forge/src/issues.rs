//! Reads an issue with its comments, and files one.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Forge;
use crate::access::{Access, User};
use crate::api::escape;
use crate::body::{self, Marker};
use crate::error::{Error, Result};
use crate::site::Kind;

/// Anybody may have written an issue's text.
#[derive(Debug, Clone)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: String,
    pub is_open: bool,
    pub labels: Vec<String>,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub author: String,
    pub access: Access,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filed {
    pub number: u64,
    pub url: String,
    pub is_new: bool,
}

#[derive(Deserialize)]
struct Listed {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    user: Option<User>,
    /// Names, or objects that have one.
    labels: Option<Vec<Value>>,
    pull_request: Option<Value>,
}

impl Forge {
    pub async fn issue(&self, number: u64) -> Result<Issue> {
        let action = format!("read issue {number} of {}", self.repo);
        let issue: Listed = self.api.get(&self.path(&format!("/issues/{number}")), &action).await?;
        if issue.pull_request.is_some() {
            return Err(Error::NotAnIssue { url: issue.html_url });
        }
        let mut authors = self.authors();
        let mut comments = Vec::new();
        for post in self.comments(number).await? {
            let access = authors.access(&post.author).await?;
            comments.push(Comment { author: post.author.login, access, body: post.body });
        }
        let name = |label: &Value| label.as_str().or(label["name"].as_str()).map(str::to_owned);
        Ok(Issue {
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            author: issue.user.unwrap_or_default().login,
            is_open: issue.state == "open",
            labels: issue.labels.iter().flatten().filter_map(name).collect(),
            comments,
        })
    }

    /// Files an issue, unless one with this key was filed before, be it open or closed.
    pub async fn file_issue(&self, key: &str, title: &str, text: &str) -> Result<Filed> {
        let mark = Marker::of(&["issue", key]);
        let action = format!("file an issue in {}", self.repo);
        // The search API is not used, because its index lags behind.
        let (query, by) = match self.kind() {
            Kind::GitHub => ("/issues?state=all", "creator"),
            Kind::Gitea => ("/issues?state=all&type=issues", "created_by"),
        };
        let own = self.login().await?.map(|login| format!("&{by}={}", escape(login))).unwrap_or_default();
        let mut authors = self.authors();
        for issue in self.api.list::<Listed>(&self.path(&format!("{query}{own}")), &action).await? {
            let has_key = Marker::all_in(issue.body.as_deref().unwrap_or_default()).any(|other| other == mark);
            if has_key && authors.may_be_devagent(&issue.user.unwrap_or_default()).await? {
                return Ok(Filed { number: issue.number, url: issue.html_url, is_new: false });
            }
        }
        let request = json!({"title": body::title(title), "body": Marker::before(&[mark], text)});
        let issue: Listed = self.api.write(Method::POST, &self.path("/issues"), &request, &action).await?;
        Ok(Filed { number: issue.number, url: issue.html_url, is_new: true })
    }
}
