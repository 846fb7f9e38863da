//! Reads the requests that writers and the review bot have made on a pull request, and replies to them.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::Forge;
use crate::access::Access;
use crate::body::Marker;
use crate::error::{Error, Result};
use crate::posts::{Place, Post, PostId};
use crate::site::Kind;

#[derive(Debug, Clone, Default)]
pub struct Feedback {
    /// The remarks that have no answer yet, from people with write access or from the review bot.
    pub remarks: Vec<Remark>,
    /// The authors whose remarks were left out, and why.
    pub ignored: BTreeMap<String, Access>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remark {
    pub id: PostId,
    pub author: String,
    pub body: String,
    pub url: String,
    pub place: Option<Place>,
}

fn reply_mark(to: PostId) -> Marker {
    let (kind, id) = match to {
        PostId::Comment(id) => ("comment", id),
        PostId::Review(id) => ("review", id),
        PostId::Inline(id) => ("inline", id),
    };
    Marker::of(&["reply", kind, &id.to_string()])
}

impl Forge {
    /// devagent often posts under the user's own name, so its posts are told by their marks.
    pub async fn feedback(&self, number: u64) -> Result<Feedback> {
        self.require_token()?;
        let posts = self.posts(number).await?;
        let mut authors = self.authors();
        let mut feedback = Feedback::default();
        let marks = authors.marks(&posts).await?;
        for post in posts {
            if post.asks_nothing
                || post.is_marked()
                || post.body.trim().is_empty()
                || marks.contains(&reply_mark(post.id))
            {
                continue;
            }
            let Post { id, author, body, url, place, .. } = post;
            match if self.is_review_bot(&author) { Access::Write } else { authors.access(&author).await? } {
                Access::Write => feedback.remarks.push(Remark { id, author: author.login, body, url, place }),
                access => _ = feedback.ignored.insert(author.login, access),
            }
        }
        Ok(feedback)
    }

    /// Answers a remark, in its thread if it has one. Returns false if the remark already has an answer.
    pub async fn reply(&self, number: u64, to: PostId, text: &str) -> Result<bool> {
        self.require_token()?;
        let action = format!("reply to a comment on pull request {number} of {}", self.repo);
        let posts = self.posts(number).await?;
        if self.authors().marks(&posts).await?.contains(&reply_mark(to)) {
            return Ok(false);
        }
        let Some(post) = posts.iter().find(|post| post.id == to) else { return Err(Error::NotFound { action }) };
        let marked = |text: &str| Marker::before(&[reply_mark(to)], text);
        let (path, body) = match (self.kind(), to, &post.place) {
            (Kind::GitHub, PostId::Inline(id), _) => {
                (format!("/pulls/{number}/comments/{}/replies", post.thread.unwrap_or(id)), marked(text))
            }
            // Gitea has no replies, but shows the comments on one line as a thread.
            (Kind::Gitea, _, Some(place)) => {
                return self.submit(number, None, "", &[(place, marked(text))]).await.map(|()| true);
            }
            _ => (format!("/issues/{number}/comments"), marked(&format!("In reply to {}\n\n{text}", post.url))),
        };
        self.api.write::<Value>(Method::POST, &self.path(&path), &json!({"body": body}), &action).await.map(|_| true)
    }

    async fn posts(&self, number: u64) -> Result<Vec<Post>> {
        let mut posts = self.reviews(number).await?;
        posts.extend(self.comments(number).await?);
        Ok(posts)
    }
}
