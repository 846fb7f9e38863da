//! Reads what has been said on a pull request or an issue, in one form for both forges.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::Forge;
use crate::access::{Authors, User};
use crate::body::Marker;
use crate::error::Result;
use crate::site::Kind;

/// Each kind of post has numbers of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PostId {
    Comment(u64),
    Review(u64),
    Inline(u64),
}

/// The file before a change, or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// A line, by its number in the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    pub side: Side,
    pub line: u32,
}

pub(crate) struct Post {
    pub id: PostId,
    pub author: User,
    pub body: String,
    pub url: String,
    pub place: Option<Place>,
    /// The first comment of the post's thread.
    pub thread: Option<u64>,
    /// The commit that the post was made on.
    pub commit: Option<String>,
    /// Whether the post asks for nothing: it is an approval, or is dismissed, resolved or not yet submitted.
    pub asks_nothing: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    html_url: String,
    commit_id: Option<String>,
    state: String,
    dismissed: bool,
    comments_count: u64,
    path: Option<String>,
    line: Option<u32>,
    original_line: Option<u32>,
    side: Option<String>,
    position: Option<u32>,
    original_position: Option<u32>,
    in_reply_to_id: Option<u64>,
    pull_request_review_id: Option<u64>,
    resolver: Option<User>,
}

impl Listed {
    fn is_withdrawn(&self) -> bool {
        self.dismissed || matches!(self.state.as_str(), "PENDING" | "DISMISSED" | "REQUEST_REVIEW")
    }

    fn post(self, id: fn(u64) -> PostId, kind: Kind) -> Post {
        let asks_nothing = self.is_withdrawn() || self.state == "APPROVED" || self.resolver.is_some();
        let (side, line) = match kind {
            Kind::GitHub if self.side.as_deref() == Some("LEFT") => (Side::Old, self.line.or(self.original_line)),
            Kind::GitHub => (Side::New, self.line.or(self.original_line)),
            Kind::Gitea if self.position.unwrap_or(0) == 0 => (Side::Old, self.original_position),
            Kind::Gitea => (Side::New, self.position),
        };
        Post {
            id: id(self.id),
            author: self.user.unwrap_or_default(),
            body: self.body.unwrap_or_default(),
            url: self.html_url,
            // A comment on a whole file has no line.
            place: self.path.map(|path| Place { path, side, line: line.unwrap_or(1).max(1) }),
            thread: self.in_reply_to_id,
            commit: self.commit_id.filter(|_| !matches!(self.state.as_str(), "PENDING" | "REQUEST_REVIEW")),
            asks_nothing,
        }
    }
}

impl Forge {
    pub(crate) async fn comments(&self, number: u64) -> Result<Vec<Post>> {
        let listed = self.listed(&format!("/issues/{number}/comments")).await?;
        Ok(listed.into_iter().map(|comment| comment.post(PostId::Comment, self.kind())).collect())
    }

    /// Reviews, and then their inline comments.
    pub(crate) async fn reviews(&self, number: u64) -> Result<Vec<Post>> {
        let reviews = self.listed(&format!("/pulls/{number}/reviews")).await?;
        let mut inline = Vec::new();
        match self.kind() {
            Kind::GitHub => inline = self.listed(&format!("/pulls/{number}/comments")).await?,
            Kind::Gitea => {
                for review in reviews.iter().filter(|review| review.comments_count > 0) {
                    inline.extend(self.listed(&format!("/pulls/{number}/reviews/{}/comments", review.id)).await?);
                }
            }
        }
        inline.sort_by_key(|comment| comment.id);
        for comment in &mut inline {
            comment.dismissed =
                reviews.iter().any(|review| Some(review.id) == comment.pull_request_review_id && review.is_withdrawn());
        }
        let reviews = reviews.into_iter().map(|review| review.post(PostId::Review, self.kind()));
        Ok(reviews.chain(inline.into_iter().map(|comment| comment.post(PostId::Inline, self.kind()))).collect())
    }

    async fn listed(&self, path: &str) -> Result<Vec<Listed>> {
        self.api.list(&self.path(path), &format!("read {}{path}", self.repo)).await
    }
}

impl Post {
    pub fn is_marked(&self) -> bool {
        Marker::all_in(&self.body).next().is_some()
    }
}

impl Authors<'_> {
    /// The marks of all that devagent has posted.
    pub async fn marks(&mut self, posts: &[Post]) -> Result<HashSet<Marker>> {
        let mut marks = HashSet::new();
        for post in posts.iter().filter(|post| post.is_marked()) {
            if self.may_be_devagent(&post.author).await? {
                marks.extend(Marker::all_in(&post.body));
            }
        }
        Ok(marks)
    }
}
