//! Reads the issue that a run is for, and files one for a step that was escalated.

use forge::{Access, Comment, IssueRef};
use protocol::text::{clip, fenced, headline, inert};
use protocol::{Attachment, Event, Message, Problem};

use super::text::{quote, span};
use crate::journal::Journal;
use crate::runs::Engine;

const BODY_BYTES: usize = 24_000;
const COMMENT_BYTES: usize = 8000;
const DISCUSSION_BYTES: usize = 200_000;

/// An issue, as a run takes it. Anybody may have written its words.
pub struct Assignment {
    pub url: String,
    pub goal: String,
    pub comments: Option<Attachment>,
    pub is_open: bool,
}

impl Engine {
    /// `name` is a number, `OWNER/NAME#NUMBER` or a URL.
    pub async fn read_issue(&self, name: &str) -> Result<Assignment, Problem> {
        let here = (!name.contains("://")).then(|| self.remote(None)).transpose()?;
        let wanted = IssueRef::parse(name, here.as_ref().map(|(_, _, remote)| remote))?;
        let issue = self.connect(&wanted.remote).await?.0.issue(wanted.number).await?;
        let url = wanted.to_string();
        let goal = inert(&format!("{}\n\n{}", issue.title.trim(), clip(issue.body.trim(), BODY_BYTES)));
        let comment = |Comment { author, access, body }: &Comment| {
            let standing = if *access == Access::Write { "a maintainer" } else { "not known as a maintainer" };
            format!("{author}, {standing}, wrote:\n{}", quote_plainly(body))
        };
        let text = issue.comments.iter().map(comment).collect::<Vec<_>>().join("\n\n");
        let text = clip(&text, DISCUSSION_BYTES).into_owned();
        let source = format!("the comments on {url}");
        let bytes = text.len();
        let content = (bytes > 0).then(|| self.put_json(&Message::User { text })).transpose()?;
        let comments = content.map(|content| Attachment { source, content, bytes });
        Ok(Assignment { goal: format!("{}\n\nThis is {url}", goal.trim_end()), url, comments, is_open: issue.is_open })
    }
}

/// So that no comment can pass for somebody else's.
pub(super) fn quote_plainly(text: &str) -> String {
    format!("> {}", inert(&clip(text.trim(), COMMENT_BYTES)).replace('\n', "\n> "))
}

impl Journal<'_> {
    /// One for each step that has given up, if the user's settings ask for that.
    pub async fn file_issues(&self) -> Result<(), Problem> {
        let run = self.run().clone();
        if !self.engine.forge.file_issues || run.escalations().next().is_none() {
            return Ok(());
        }
        let link = self.engine.link(run.publication.pull.as_ref().map(|pull| &*pull.remote)).await?;
        link.forge.require_token()?;
        for (step, question) in run.escalations() {
            let id = &self.id;
            let name = run.steps[step].name.clone();
            let goal = &run.steps[step].goal.text;
            let title = format!("devagent needs a person: {}", inert(&headline(&link.redact(goal), 150)));
            let body = format!(
                "Step {} of run `{id}` has stopped.\n\n## Goal\n\n{}\n\n## Why it stopped\n\n{}\n\n## What was tried\n\n{}\n\n\
                 Where the run is, `devagent answer --run {id} TEXT` goes on with your advice.",
                span(&name),
                quote(goal, 4000),
                quote(&question.text, 4000),
                fenced("text", &inert(&question.trail.join("\n"))),
            );
            let filed = link.forge.file_issue(&format!("{id}/{name}"), &title, &link.redact(&body)).await?;
            self.record(Event::IssueFiled { name, url: filed.url })?;
        }
        Ok(())
    }
}
