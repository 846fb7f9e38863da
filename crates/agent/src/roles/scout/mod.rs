//! The scout: it works out how a project's tests are run, where no guess did.

use model::ToolSpec;
use protocol::text::{clip, fenced};
use protocol::{Message, SetUp, SetUpProposal};
use serde_json::{Value, json};

use super::surroundings::opening_with_surroundings;
use crate::arguments::{clipped_text, finish_spec, list_schema, parse, text_schema, texts};
use crate::brief::cap;
use crate::host::Halt;
use crate::role::{Role, RoleOutcome, Turns};
use crate::session::AgentSession;
use crate::tool_result::ToolError;
use crate::tools::{Tool, ToolPolicy};

const TRIED_BYTES: u64 = 8000;
const COMMENT_BYTES: u64 = 6000;

const ROLE: Role<Report> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy {
        may_request_network: false,
        ..ToolPolicy::new(protocol::Role::Scout, &[Tool::Read, Tool::Search, Tool::Shell])
    },
    finish,
    parse_result,
    turns: Turns::UpTo { most: 25, at_limit: "Call finish now, with the best commands that you have, or with none." },
    hears_person: true,
    answers_in_words: false,
};

enum Report {
    SetUp(SetUp),
    /// The scout gave up, for this reason.
    Nothing(String),
}

/// `tried` lists the guesses that failed, and `comments` is what a person said of earlier proposals. `validate` runs a
/// set-up, and its failure goes back to the model.
pub async fn find_set_up(
    mut session: AgentSession<'_>,
    tried: &str,
    comments: &[String],
    validate: impl AsyncFn(SetUp) -> Result<SetUpProposal, ToolError>,
) -> Result<RoleOutcome<SetUpProposal>, Halt> {
    let opening = async |session: &AgentSession<'_>| {
        let context = session.context();
        let mut sections = vec![format!("## What was tried\n{}", fenced("", &clip(tried, cap(TRIED_BYTES, context))))];
        if !comments.is_empty() {
            let comments = comments.join("\n\n");
            sections.push(format!("## Earlier proposals\n{}", clip(&comments, cap(COMMENT_BYTES, context))));
        }
        Ok(opening_with_surroundings(session, &sections))
    };
    let try_out = async |report: Report, _: &[Message]| match report {
        Report::SetUp(set_up) => validate(set_up).await.map(RoleOutcome::Done),
        Report::Nothing(reason) => Ok(RoleOutcome::Failed(reason)),
    };
    Ok(match session.run_validated(&ROLE, opening, try_out).await?.outcome() {
        RoleOutcome::Done(outcome) => outcome,
        RoleOutcome::Failed(reason) => RoleOutcome::Failed(reason),
    })
}

fn finish() -> ToolSpec {
    let properties = json!({
        "checks": list_schema("The commands that run the tests. None, if they cannot run here"),
        "prepare": list_schema("The build that must come before them, if any"),
        "missing": text_schema("With no checks: what the tests lack here"),
    });
    finish_spec(&properties, &["checks"])
}

fn parse_result(arguments: &str) -> Result<Report, String> {
    let finish: Value = parse(arguments, r#"{"checks": ["..."], "prepare": []}"#)?;
    let set_up = SetUp { checks: texts(&finish["checks"]), prepare: texts(&finish["prepare"]) };
    if !set_up.checks.is_empty() {
        return Ok(Report::SetUp(set_up));
    }
    let missing = clipped_text(&finish["missing"], 1000);
    Ok(Report::Nothing(if missing.is_empty() { "it named no command".into() } else { format!("it says: {missing}") }))
}
