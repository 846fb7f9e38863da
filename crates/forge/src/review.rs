//! Posts a review with inline comments, and asks the bot for one.

use repo::diff::{self, FileDiff};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Forge;
use crate::body::{BODY_LIMIT, Marker, fit};
use crate::error::{Error, Result};
use crate::posts::{Place, PostId, Side};
use crate::site::Kind;

/// More go into further reviews, so that those in a body keep a fair share of it.
const MAX_COMMENTS: usize = 40;

#[derive(Debug, Clone)]
pub struct Review {
    /// The head that the lines refer to.
    pub commit: String,
    pub summary: String,
    pub comments: Vec<InlineComment>,
}

#[derive(Debug, Clone)]
pub struct InlineComment {
    pub place: Place,
    pub body: String,
}

/// How many of the comments went where.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reviewed {
    pub inline: usize,
    pub in_body: usize,
    pub already_posted: usize,
}

struct Unposted<'a> {
    comment: &'a InlineComment,
    mark: Marker,
    is_in_diff: bool,
}

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    /// A binary or very large file has none.
    patch: Option<String>,
}

/// A diff as a forge sends it.
enum Patch {
    /// Gitea sends one diff for the whole pull request.
    Whole(String),
    /// GitHub sends each file's hunks, without a file header.
    Hunks { path: String, hunks: String },
}

impl Patch {
    fn files(&self) -> Vec<FileDiff<'_>> {
        match self {
            Self::Whole(text) => diff::parse(text),
            Self::Hunks { path, hunks } => {
                diff::parse(hunks).into_iter().map(|file| FileDiff { path: path.clone(), ..file }).collect()
            }
        }
    }
}

/// A forge takes an inline comment only on a line that the diff shows.
fn shows(file: &FileDiff<'_>, place: &Place) -> bool {
    file.path == place.path
        && file.hunks.iter().any(|hunk| match place.side {
            Side::Old => hunk.old.contains(&place.line),
            Side::New => hunk.new.contains(&place.line),
        })
}

impl Forge {
    /// Posts the comments that are not there yet. The review only comments, because nobody can approve or reject their
    /// own pull request.
    pub async fn review(&self, number: u64, review: &Review) -> Result<Reviewed> {
        self.require_token()?;
        self.pull_at(number, &review.commit).await?;
        let posted = self.authors().marks(&self.reviews(number).await?).await?;
        let patches = self.patches(number).await?;
        let files: Vec<_> = patches.iter().flat_map(Patch::files).collect();
        let mut unposted = Vec::new();
        for (index, comment) in review.comments.iter().enumerate() {
            let path = &comment.place.path;
            // The line is no part of the key, because later commits move it.
            let twins =
                review.comments[..index].iter().filter(|other| other.place.path == *path && other.body == comment.body);
            let mark = Marker::of(&["inline", path, &comment.body, &twins.count().to_string()]);
            if !posted.contains(&mark) {
                let is_in_diff = files.iter().any(|file| shows(file, &comment.place));
                unposted.push(Unposted { comment, mark, is_in_diff });
            }
        }
        let mut done = Reviewed { already_posted: review.comments.len() - unposted.len(), ..Reviewed::default() };
        let is_new = |summary: &&str| !summary.is_empty() && !posted.contains(&Marker::of(&["summary", summary]));
        let mut summary = Some(review.summary.trim()).filter(is_new);
        while summary.is_some() || !unposted.is_empty() {
            let mut batch: Vec<_> = unposted.drain(..unposted.len().min(MAX_COMMENTS)).collect();
            let mut result = self.post_review(number, &review.commit, summary, &batch).await;
            // One comment that GitHub cannot place fails them all, and it does not say which.
            if matches!(result, Err(Error::Refused { status: 422, .. }))
                && batch.iter().any(|comment| comment.is_in_diff)
            {
                for comment in &mut batch {
                    comment.is_in_diff = false;
                }
                result = self.post_review(number, &review.commit, summary, &batch).await;
            }
            result?;
            let inline = batch.iter().filter(|comment| comment.is_in_diff).count();
            done.inline += inline;
            done.in_body = done.in_body + batch.len() - inline;
            summary = None;
        }
        Ok(done)
    }

    async fn patches(&self, number: u64) -> Result<Vec<Patch>> {
        let action = format!("read the diff of pull request {number} of {}", self.repo);
        if self.kind() == Kind::Gitea {
            let response = self.api.open(&self.path(&format!("/pulls/{number}.diff")), &action).await?;
            let diff = self.api.bytes(response, &action).await?;
            return Ok(vec![Patch::Whole(String::from_utf8_lossy(&diff).into_owned())]);
        }
        let files: Vec<ChangedFile> = self.api.list(&self.path(&format!("/pulls/{number}/files")), &action).await?;
        Ok(files
            .into_iter()
            .filter_map(|file| Some(Patch::Hunks { path: file.filename, hunks: file.patch? }))
            .collect())
    }

    async fn post_review(
        &self,
        number: u64,
        commit: &str,
        summary: Option<&str>,
        batch: &[Unposted<'_>],
    ) -> Result<()> {
        let (inline, moved): (Vec<_>, Vec<_>) = batch.iter().partition(|comment| comment.is_in_diff);
        let mut marks = vec![Marker::of(&["summary", summary.unwrap_or_default()])];
        let mut text = fit(summary.unwrap_or("Notes on this change."), BODY_LIMIT / 4);
        for Unposted { comment, mark, .. } in &moved {
            let Place { path, side, line } = &comment.place;
            let before = if *side == Side::Old { ", before the change" } else { "" };
            let entry = format!("**`{path}`, line {line}{before}**\n\n{}", comment.body);
            text.push_str(&format!("\n\n{}", fit(&entry, BODY_LIMIT * 2 / 3 / moved.len())));
            marks.push(mark.clone());
        }
        let body = |unposted: &Unposted| Marker::before(std::slice::from_ref(&unposted.mark), &unposted.comment.body);
        let comments: Vec<_> = inline.into_iter().map(|unposted| (&unposted.comment.place, body(unposted))).collect();
        self.submit(number, Some(commit), &Marker::before(&marks, &text), &comments).await
    }

    pub(crate) async fn submit(
        &self,
        number: u64,
        commit: Option<&str>,
        body: &str,
        comments: &[(&Place, String)],
    ) -> Result<()> {
        let comment = |(Place { path, side, line }, body): &(&Place, String)| match (self.kind(), side) {
            (Kind::GitHub, Side::New) => json!({"path": path, "body": body, "line": line, "side": "RIGHT"}),
            (Kind::GitHub, Side::Old) => json!({"path": path, "body": body, "line": line, "side": "LEFT"}),
            (Kind::Gitea, Side::New) => json!({"path": path, "body": body, "new_position": line}),
            (Kind::Gitea, Side::Old) => json!({"path": path, "body": body, "old_position": line}),
        };
        let comments: Vec<Value> = comments.iter().map(comment).collect();
        let mut request = json!({"event": "COMMENT", "body": body, "comments": comments});
        if let Some(commit) = commit {
            request["commit_id"] = commit.into();
        }
        let action = format!("review pull request {number} of {}", self.repo);
        let path = self.path(&format!("/pulls/{number}/reviews"));
        self.api.write::<Value>(Method::POST, &path, &request, &action).await.map(drop)
    }

    /// Returns false if no bot is set. An error deserves only a warning, since the bot may not be part of the user's
    /// plan.
    pub async fn request_bot_review(&self, number: u64) -> Result<bool> {
        let Some(bot) = &self.review_bot else { return Ok(false) };
        let action = format!("ask {bot} to review pull request {number} of {}", self.repo);
        let path = self.path(&format!("/pulls/{number}/requested_reviewers"));
        self.api.write::<Value>(Method::POST, &path, &json!({"reviewers": [bot]}), &action).await.map(|_| true)
    }

    pub async fn bot_has_reviewed(&self, number: u64, commit: &str) -> Result<bool> {
        let posts = self.reviews(number).await?;
        let mut reviews = posts.iter().filter(|post| matches!(post.id, PostId::Review(_)));
        Ok(reviews.any(|review| self.is_review_bot(&review.author) && review.commit.as_deref() == Some(commit)))
    }
}
