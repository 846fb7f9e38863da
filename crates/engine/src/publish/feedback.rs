//! Turns failed checks and review comments into one more step, and replies once that is over.

use forge::{Error, FailedJob, PostId, Remark};
use protocol::text::{clip, headline, inert};
use protocol::{Defect, ErrorType, Event, Feedback, Oid, Problem, PullRequest, Severity};

use super::issues::quote_plainly;
use super::link::Link;
use super::text::quote;
use crate::journal::Journal;

/// The rest wait for the next step.
const MOST_REMARKS: usize = 12;
const REMARK_BYTES: usize = 4000;
const LOG_BYTES: usize = 6000;
const WAY_OUT: &str = "If nothing should be changed, stop as blocked and say why: your reason is posted as the reply.";

/// `failed` is a commit and its failed jobs.
pub(super) fn feedback(link: &Link, failed: Option<(Oid, Vec<FailedJob>)>, remarks: &[Remark]) -> Option<Feedback> {
    let (failed_commit, jobs) = failed.map_or((None, Vec::new()), |(commit, jobs)| (Some(commit), jobs));
    let mut defects = Vec::new();
    let mut asks = Vec::new();
    let mut add = |place: String, error_type, cause: String, remedy: &str| {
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
    for FailedJob { name, log, .. } in &jobs {
        let name = inert(&headline(name, 200));
        let log = link.redact(log);
        let cause = format!(
            "{name} fails in CI:\n{}",
            inert(&log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..])
        );
        asks.push(format!("The check `{name}` fails in CI."));
        add(name, ErrorType::TestFailure, cause, "Find the cause in this log, and fix the code.");
    }
    let remarks = &remarks[..remarks.len().min(MOST_REMARKS)];
    for Remark { author, body, place, .. } in remarks {
        let place = place.as_ref().map(|place| format!("{}:{}", headline(&place.path, 300), place.line));
        let on = place.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        let body = clip(body, REMARK_BYTES);
        asks.push(inert(&format!("{author} comments{on}:\n{}", quote_plainly(&body))));
        add(place.unwrap_or_default(), ErrorType::LogicDrift, inert(&body), "Do what the comment asks.");
    }
    let goal = format!("Mend what was found on the pull request.\n\n{}\n\n{WAY_OUT}", asks.join("\n\n"));
    let comments = remarks.iter().map(|remark| key(remark.id)).collect();
    (!defects.is_empty()).then_some(Feedback { goal, failed_commit, defects, comments })
}

fn key(id: PostId) -> String {
    match id {
        PostId::Comment(id) => format!("comment:{id}"),
        PostId::Review(id) => format!("review:{id}"),
        PostId::Inline(id) => format!("inline:{id}"),
    }
}

fn post(text: &str) -> Option<PostId> {
    let id = text.split_once(':')?.1.parse().ok()?;
    [PostId::Comment(id), PostId::Review(id), PostId::Inline(id)].into_iter().find(|post| key(*post) == text)
}

impl Journal<'_> {
    /// Gives the feedback's step up if its builder found nothing to change, and says whether it did.
    pub fn decline_feedback(&self) -> Result<bool, Problem> {
        let Some(reason) = self.run().reason_to_decline().map(str::to_owned) else { return Ok(false) };
        self.record(Event::FeedbackDeclined { reason }).map(|()| true)
    }

    /// After the push.
    pub(super) async fn answer_feedback(&self, link: &Link, pull: &PullRequest) -> Result<(), Problem> {
        let run = self.run().clone();
        let Some(mending) = run.feedback_to_answer() else { return Ok(()) };
        let checkpoint = run.mending_step().and_then(|step| run.steps[step].checkpoint.as_ref());
        let text = match (checkpoint, &mending.declined) {
            (Some(checkpoint), _) => {
                let commit = self.engine.repo.read_commit(&checkpoint.commit)?;
                let head = pull.head.short();
                let subject = quote(&headline(&commit.message, 200), 1000);
                format!("devagent pushed {head} for this. The gate's verdict is {}.\n\n{subject}", pull.verdict)
            }
            (None, Some(reason)) => format!("devagent changed nothing for this.\n\n{}", quote(reason, REMARK_BYTES)),
            (None, None) => format!("devagent gave up its step for this. The branch is at {}.", pull.head.short()),
        };
        for post in mending.feedback.comments.iter().filter_map(|key| post(key)) {
            match link.forge.reply(pull.number, post, &link.redact(&text)).await {
                // Its author may have deleted it.
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.record(Event::FeedbackAnswered)
    }
}
