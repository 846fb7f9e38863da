//! Turns failed checks and review comments into one more step, and replies once that step is over.

use forge::{Ci, CiState, Error, FailedJob, PostId, Remark};
use protocol::text::{clip, headline, inert};
use protocol::{Defect, ErrorType, Event, Feedback, Oid, Problem, PullRequest, Severity};
use schedule::Run;

use crate::connection::ForgeConnection;
use crate::prose::markdown::{quote, quote_for_model};
use crate::redact::Redactor;
use crate::run_log::RunLog;

/// Comments beyond this many wait for the next step.
const MOST_REMARKS: usize = 12;
const REMARK_BYTES: usize = 4000;
const LOG_BYTES: usize = 6000;
const WAY_OUT: &str = "If nothing should be changed, stop as blocked and say why: your reason is posted as the reply.";

pub(crate) struct Collected {
    pub feedback: Option<Feedback>,
    /// These authors are not known to have write access, so their comments are not heeded.
    pub ignored_authors: Vec<String>,
}

/// A commit's failed checks count once, and only if the commit is the run's.
pub(crate) async fn collect_feedback(
    connection: &ForgeConnection,
    run: &Run,
    pull: &PullRequest,
    ci: Option<&Ci>,
) -> Result<Collected, Problem> {
    let is_new = run.publication.failed_commit() != Some(&pull.head);
    let failed = ci.filter(|ci| is_new && ci.state() == CiState::Failed && ci.commit == pull.head.as_str());
    let jobs = match failed {
        Some(ci) => connection.forge().failed_jobs(ci).await?,
        None => Vec::new(),
    };
    let said = connection.forge().feedback(pull.number).await?;
    let failed_commit = failed.map(|ci| Oid::new(&ci.commit));
    Ok(Collected {
        feedback: feedback(&connection.redactor(), failed_commit, &jobs, &said.remarks),
        ignored_authors: said.ignored.into_keys().collect(),
    })
}

fn feedback(
    redactor: &Redactor,
    failed_commit: Option<Oid>,
    jobs: &[FailedJob],
    remarks: &[Remark],
) -> Option<Feedback> {
    let mut defects = Vec::new();
    let mut requests = Vec::new();
    let mut add_defect = |place: String, error_type, cause: String, remedy: &str| {
        defects.push(Defect {
            defect_id: format!("P{}", defects.len() + 1),
            defect_severity: Severity::Major,
            defect_location: inert(&place),
            error_type,
            root_cause_analysis: cause,
            remediation_steps: vec![remedy.to_owned()],
            repro_script: String::new(),
        });
    };
    for job in jobs {
        let name = inert(&headline(&job.name, 200));
        let log = redactor.redact(&job.log);
        let tail = &log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..];
        let cause = format!("{name} fails in CI:\n{}", inert(tail));
        requests.push(format!("The check `{name}` fails in CI."));
        add_defect(name, ErrorType::TestFailure, cause, "Find the cause in this log, and fix the code.");
    }
    let remarks = &remarks[..remarks.len().min(MOST_REMARKS)];
    for remark in remarks {
        let place = remark.place.as_ref().map(|place| format!("{}:{}", headline(&place.path, 300), place.line));
        let on = place.as_ref().map(|place| format!(" on {place}")).unwrap_or_default();
        let body = clip(&remark.body, REMARK_BYTES);
        requests.push(inert(&format!("{} comments{on}:\n{}", remark.author, quote_for_model(&body))));
        add_defect(place.unwrap_or_default(), ErrorType::LogicDrift, inert(&body), "Do what the comment asks.");
    }
    let goal = format!("Mend what was found on the pull request.\n\n{}\n\n{WAY_OUT}", requests.join("\n\n"));
    let comments = remarks.iter().map(|remark| post_key(remark.id)).collect();
    (!defects.is_empty()).then_some(Feedback { goal, failed_commit, defects, comments })
}

/// A post's id as the ledger stores it.
fn post_key(id: PostId) -> String {
    match id {
        PostId::Comment(id) => format!("comment:{id}"),
        PostId::Review(id) => format!("review:{id}"),
        PostId::Inline(id) => format!("inline:{id}"),
    }
}

fn parse_post_key(key: &str) -> Option<PostId> {
    let id = key.split_once(':')?.1.parse().ok()?;
    [PostId::Comment(id), PostId::Review(id), PostId::Inline(id)].into_iter().find(|post| post_key(*post) == key)
}

/// Replies to the comments of a feedback step that is over. The reply names the pushed commit, so it follows the push.
pub(crate) async fn answer_feedback(
    connection: &ForgeConnection,
    log: &dyn RunLog,
    pull: &PullRequest,
) -> Result<(), Problem> {
    let run = log.state();
    let Some(open) = run.feedback_to_answer() else { return Ok(()) };
    let checkpoint = run.feedback_step().and_then(|step| run.steps[step].checkpoint.as_ref());
    let head = pull.head.short();
    let text = match (checkpoint, &open.declined) {
        (Some(checkpoint), _) => {
            let commit = connection.repo().read_commit(&checkpoint.commit)?;
            let subject = quote(&headline(&commit.message, 200), 1000);
            format!("devagent pushed {head} for this. The gate's verdict is {}.\n\n{subject}", pull.verdict)
        }
        (None, Some(reason)) => format!("devagent changed nothing for this.\n\n{}", quote(reason, REMARK_BYTES)),
        (None, None) => format!("devagent gave up its step for this. The branch is at {head}."),
    };
    let text = connection.redactor().redact(&text);
    for post in open.feedback.comments.iter().filter_map(|key| parse_post_key(key)) {
        match connection.forge().reply(pull.number, post, &text).await {
            // The comment's author may have deleted it.
            Ok(_) | Err(Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    log.record(Event::FeedbackAnswered)
}
