//! The scout: it works out how a project's tests are run, where no guess did.

use model::ToolSpec;
use protocol::text::{clip, fenced};
use protocol::{Message, Problem, SetUp, SetUpProposal};
use serde_json::{Value, json};

use crate::brief::cap;
use crate::host::Halt;
use crate::role::Role;
use crate::sprint::AgentSession;
use crate::tools::{Tool, field, finish_spec, list, parse, text, texts};

const TRIED_BYTES: u64 = 8000;
const COMMENT_BYTES: u64 = 6000;

const ROLE: Role<Report> = Role {
    name: protocol::Role::Scout,
    prompt: include_str!("prompt.md"),
    tools: &[Tool::Read, Tool::Search, Tool::Shell],
    finish,
    result,
    at_limit: "Call finish now, with the best commands that you have, or with none.",
    turns: 25,
    answers_in_words: false,
};

enum Report {
    Untried(SetUp),
    Accepted(SetUpProposal),
    /// The scout gave up, for this reason.
    Nothing(String),
}

impl AgentSession<'_> {
    /// `tried` lists the guesses that failed, and `comments` is what a person said of earlier proposals. `validate`
    /// runs a set-up, and its refusal goes back to the model. The inner error says why there is no proposal.
    pub async fn find_set_up(
        mut self,
        tried: &str,
        comments: &[String],
        validate: impl AsyncFn(SetUp) -> Result<Result<SetUpProposal, String>, Problem>,
    ) -> Result<Result<SetUpProposal, String>, Halt> {
        let opening = |sprint: &Self| {
            let context = sprint.context();
            let mut sections = sprint.brief.task(context);
            sections.push(format!("## What was tried\n{}", fenced("", &clip(tried, cap(TRIED_BYTES, context)))));
            if !comments.is_empty() {
                let comments = comments.join("\n\n");
                sections.push(format!("## Earlier proposals\n{}", clip(&comments, cap(COMMENT_BYTES, context))));
            }
            sections.extend(sprint.surroundings());
            Ok(sections.join("\n\n"))
        };
        let check = async |report: Report, _: &[Message]| match report {
            Report::Untried(set_up) => validate(set_up).await.map(|outcome| outcome.map(Report::Accepted)),
            other => Ok(Ok(other)),
        };
        Ok(match self.play_validated(&ROLE, opening, &check).await?.result() {
            Ok(Report::Accepted(proposal)) => Ok(proposal),
            Ok(Report::Nothing(reason)) | Err(reason) => Err(reason),
            Ok(Report::Untried(_)) => unreachable!("every result passes through `check`"),
        })
    }
}

fn finish() -> ToolSpec {
    let properties = json!({
        "checks": list("The commands that run the tests. None, if they cannot run here"),
        "prepare": list("The build that must come before them, if any"),
        "missing": text("With no checks: what the tests lack here"),
    });
    finish_spec(&properties, &["checks"])
}

fn result(arguments: &str) -> Result<Report, String> {
    let finish: Value = parse(arguments, r#"{"checks": ["..."], "prepare": []}"#)?;
    let set_up = SetUp { checks: texts(&finish["checks"]), prepare: texts(&finish["prepare"]) };
    if !set_up.checks.is_empty() {
        return Ok(Report::Untried(set_up));
    }
    let missing = field(&finish["missing"], 1000);
    Ok(Report::Nothing(if missing.is_empty() { "it named no command".into() } else { format!("it says: {missing}") }))
}
