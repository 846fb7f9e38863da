//! Reads the issue that a run is for, and files one for a step that was escalated.

use forge::{Access, Comment, IssueRef};
use protocol::text::{clip, fenced, headline, inert};
use protocol::{Attachment, BlobId, Event, Message, Problem};

use crate::connection::ForgeConnection;
use crate::prose::markdown::{code_span, quote, quote_for_model};
use crate::run_log::RunLog;
use crate::settings::ForgeConfig;

const BODY_BYTES: usize = 24_000;
const DISCUSSION_BYTES: usize = 200_000;

/// An issue, as a run takes it. Anybody may have written its words.
pub struct IssueGoal {
    pub url: String,
    pub goal: String,
    pub comments: Option<Attachment>,
    pub is_open: bool,
}

/// `name` is a number, `OWNER/NAME#NUMBER` or a URL. `store` keeps the issue's comments as a blob.
pub async fn read_issue(
    config: ForgeConfig<'_>,
    name: &str,
    store: impl FnOnce(&Message) -> Result<BlobId, Problem>,
) -> Result<IssueGoal, Problem> {
    let here = if name.contains("://") { None } else { Some(config.find_remote(None)?.remote) };
    let wanted = IssueRef::parse(name, here.as_ref())?;
    let (forge, _) = config.client(&wanted.remote).await?;
    let issue = forge.issue(wanted.number).await?;
    let url = wanted.to_string();
    let goal = inert(&format!("{}\n\n{}", issue.title.trim(), clip(issue.body.trim(), BODY_BYTES)));
    let discussion = issue.comments.iter().map(quote_comment).collect::<Vec<_>>().join("\n\n");
    let text = clip(&discussion, DISCUSSION_BYTES).into_owned();
    let comments = match text.len() {
        0 => None,
        bytes => Some(Attachment {
            source: format!("the comments on {url}"),
            content: store(&Message::User { text })?,
            bytes,
        }),
    };
    Ok(IssueGoal { goal: format!("{}\n\nThis is {url}", goal.trim_end()), url, comments, is_open: issue.is_open })
}

fn quote_comment(Comment { author, access, body }: &Comment) -> String {
    let standing = if *access == Access::Write { "a maintainer" } else { "not known as a maintainer" };
    format!("{author}, {standing}, wrote:\n{}", quote_for_model(body))
}

/// Files an issue for each step that has given up, if the user's settings ask for that.
pub async fn file_issues(config: ForgeConfig<'_>, log: &dyn RunLog) -> Result<(), Problem> {
    let run = log.state();
    if !config.settings.file_issues || run.escalations().next().is_none() {
        return Ok(());
    }
    let connection = ForgeConnection::open(config, run.publication.pull().map(|pull| &*pull.remote)).await?;
    connection.forge().require_token()?;
    let redactor = connection.redactor();
    let id = log.id();
    for (step, question) in run.escalations() {
        let name = run.steps[step].name.clone();
        let goal = &run.steps[step].goal.text;
        let title = format!("devagent needs a person: {}", inert(&headline(&redactor.redact(goal), 150)));
        let body = format!(
            "Step {} of run `{id}` has stopped.\n\n## Goal\n\n{}\n\n## Why it stopped\n\n{}\n\n## What was tried\n\n{}\n\n\
             Where the run is, `devagent answer --run {id} TEXT` goes on with your advice.",
            code_span(&name),
            quote(goal, 4000),
            quote(&question.text, 4000),
            fenced("text", &inert(&question.trail.join("\n"))),
        );
        let filed = connection.forge().file_issue(&format!("{id}/{name}"), &title, &redactor.redact(&body)).await?;
        log.record(Event::IssueFiled { name, url: filed.url })?;
    }
    Ok(())
}
