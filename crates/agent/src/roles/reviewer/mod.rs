//! The reviewer: it can veto a change that the gate let through, and never pass one that it did not.

mod passes;

use model::ToolSpec;
use protocol::text::{clip, fenced, headline, some_of};
use protocol::{Defect, ErrorType, FileGroup, Judgement, Message, Opinion, Review, Severity};
use serde::Deserialize;
use serde_json::{Value, json};

use self::passes::Unread;
use crate::arguments::{finish_spec, object_schema, parse, text_schema};
use crate::brief::cap;
use crate::conversation::HistoryEntry;
use crate::host::Halt;
use crate::role::{Role, RoleOutcome, Turns};
use crate::session::AgentSession;
use crate::tools::{Tool, ToolPolicy};

const DIFF_BYTES: u64 = 40_000;
/// One pass reports no more defects than this.
const MOST_DEFECTS: usize = 10;
const MOST_FILES: usize = 40;

const ROLE: Role<Review> = Role {
    prompt: include_str!("prompt.md"),
    tools: ToolPolicy::new(protocol::Role::Reviewer, &[Tool::Read, Tool::Search, Tool::Research]),
    finish,
    parse_result,
    turns: Turns::UpTo { most: 40, at_limit: "Call finish now." },
    hears_person: true,
    answers_in_words: false,
};

/// The brief's diff and baton are those of the sprint with that `number`, which is under review.
///
/// A large diff is read in several passes, each a conversation of its own. The passes that were stored before an
/// interruption are run again, which calls the model only for a pass that was not finished.
pub async fn review(mut session: AgentSession<'_>, number: u32, judgement: &Judgement) -> Result<Review, Halt> {
    let files = passes::files(session.brief.diff);
    let changed = repo::diff::parse(session.brief.diff);
    let paths: Vec<&str> = changed.iter().map(|file| file.path.as_str()).collect();
    let mut unread = Unread::new(&files);
    let mut stored = session.history.chunk_by(|_, next| !matches!(next, HistoryEntry::Message(Message::System { .. })));
    let mut reviews: Vec<Review> = Vec::new();
    loop {
        session.history = stored.find(|pass| stored_opening(pass).is_some()).unwrap_or_default();
        let mut part = String::new();
        match stored_opening(session.history) {
            Some(opening) => unread.skip_shown_in(opening),
            None => part = unread.take(cap(DIFF_BYTES, session.context())),
        }
        let is_whole = reviews.is_empty() && unread.is_empty();
        let heading = if is_whole { "## The change".to_owned() } else { part_heading(reviews.len() + 1, &paths) };
        let change = format!("{heading}\n{}", fenced("diff", &part));
        let review = match session.run(&ROLE, async |session| Ok(opening(session, judgement, change))).await?.outcome()
        {
            RoleOutcome::Done(review) => review,
            RoleOutcome::Failed(summary) => Review { opinion: Opinion::Unreadable, summary, defects: Vec::new() },
        };
        // A reviewer that gives no verdict has not consented, whatever it would say of the rest.
        let is_last = unread.is_empty() || review.opinion == Opinion::Unreadable;
        reviews.push(review);
        if is_last {
            return Ok(combined(number, reviews));
        }
    }
}

fn stored_opening(history: &[HistoryEntry]) -> Option<&str> {
    match history {
        [HistoryEntry::Message(Message::System { .. }), HistoryEntry::Message(Message::User { text }), ..] => {
            Some(text)
        }
        _ => None,
    }
}

/// The defects of all passes count, and the passes with the gravest opinion speak for the whole.
fn combined(number: u32, reviews: Vec<Review>) -> Review {
    let is_held = |opinion: &Opinion| reviews.iter().any(|review| review.opinion == *opinion);
    let opinion = [Opinion::Veto, Opinion::Unreadable].into_iter().find(is_held).unwrap_or(Opinion::NoObjection);
    let mut summaries: Vec<String> = Vec::new();
    let mut defects: Vec<Defect> = Vec::new();
    for review in reviews {
        if review.opinion == opinion && !summaries.contains(&review.summary) {
            summaries.push(review.summary);
        }
        for defect in review.defects {
            if !defects.contains(&defect) {
                defects.push(defect);
            }
        }
    }
    defects.sort_by_key(|defect| defect.defect_severity);
    for (at, defect) in defects.iter_mut().enumerate() {
        defect.defect_id = format!("D{number}.{}", at + 1);
    }
    Review { opinion, summary: clip(&summaries.join("\n"), 4000).into_owned(), defects }
}

fn part_heading(number: usize, paths: &[&str]) -> String {
    format!(
        "## The change, part {number}\n{}\nAll its files: {}",
        include_str!("part.md").trim(),
        some_of(paths, MOST_FILES)
    )
}

fn opening(session: &AgentSession<'_>, judgement: &Judgement, change: String) -> String {
    let brief = session.brief;
    let context = session.context();
    let mut sections = brief.task(context);
    sections.extend(brief.baton());
    sections.push(findings(judgement));
    sections.extend(brief.memories(context));
    sections.push(change);
    sections.join("\n\n")
}

fn findings(judgement: &Judgement) -> String {
    let files: Vec<_> = FileGroup::list(&judgement.files).iter().map(ToString::to_string).collect();
    let witnesses: Vec<_> = judgement.witnesses.iter().map(|witness| &witness.test).collect();
    let alarms: Vec<_> = judgement.alarms.iter().map(ToString::to_string).collect();
    let lists = [
        ("What ran", clip(&files.join("; "), 3000).into_owned()),
        ("Proven by", some_of(&witnesses, 12)),
        ("Alarms", some_of(&alarms, 5)),
        ("Notes", some_of(&judgement.notes, 5)),
    ];
    let verdict = format!("## The gate\n{}: {}", judgement.verdict(), judgement.reason());
    let lists = lists.iter().filter(|(_, list)| !list.is_empty());
    lists.fold(verdict, |all, (label, list)| format!("{all}\n{label}: {list}"))
}

fn finish() -> ToolSpec {
    let types = ["LogicDrift", "Unfinished", "MissingTest", "OutOfScope", "SchemaViolation"];
    let defect = json!({
        "defect_severity": {"type": "string", "enum": ["CRITICAL", "MAJOR", "MINOR"]},
        "defect_location": text_schema("PATH:LINE"),
        "error_type": {"type": "string", "enum": types},
        "root_cause_analysis": text_schema("What is wrong, and why"),
        "remediation_steps": {"type": "array", "items": {"type": "string"}},
        "repro_script": text_schema("A command that shows it"),
    });
    let properties = json!({
        "verdict": {"type": "string", "enum": ["approve", "reject"]},
        "summary": text_schema("Why, in a sentence or two"),
        "defects": {"type": "array", "items": object_schema(&defect, &["defect_severity", "root_cause_analysis"])},
    });
    finish_spec(&properties, &["verdict", "summary"])
}

#[derive(Deserialize)]
struct Finish {
    verdict: Decision,
    summary: Option<String>,
    defects: Option<Vec<ReportedDefect>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Reject,
}

/// Only the severity and the cause decide anything, so a slip in the rest is passed over.
#[derive(Deserialize, Default)]
#[serde(default)]
struct ReportedDefect {
    #[serde(alias = "severity")]
    defect_severity: String,
    defect_location: Option<String>,
    error_type: Value,
    root_cause_analysis: String,
    remediation_steps: Value,
    repro_script: Option<String>,
}

impl From<ReportedDefect> for Defect {
    fn from(found: ReportedDefect) -> Self {
        let steps =
            found.remediation_steps.as_array().map_or(std::slice::from_ref(&found.remediation_steps), |items| items);
        Self {
            defect_id: String::new(),
            defect_severity: Severity::deserialize(json!(found.defect_severity.to_uppercase()))
                .unwrap_or(Severity::Major),
            defect_location: headline(&found.defect_location.unwrap_or_default(), 200),
            error_type: ErrorType::deserialize(found.error_type).unwrap_or(ErrorType::LogicDrift),
            root_cause_analysis: clip(&found.root_cause_analysis, 2000).into(),
            remediation_steps: steps
                .iter()
                .filter_map(Value::as_str)
                .take(8)
                .map(|step| clip(step, 500).into())
                .collect(),
            repro_script: clip(&found.repro_script.unwrap_or_default(), 1000).into(),
        }
    }
}

fn parse_result(arguments: &str) -> Result<Review, String> {
    let Finish { verdict, summary, defects } = parse(arguments, r#"{"verdict": "approve", "summary": "..."}"#)?;
    let summary = clip(summary.unwrap_or_default().trim(), 2000).into_owned();
    let mut found = defects.unwrap_or_default();
    if verdict == Decision::Reject && found.is_empty() {
        found.push(ReportedDefect::default());
    }
    found
        .iter_mut()
        .filter(|defect| defect.root_cause_analysis.is_empty())
        .for_each(|defect| defect.root_cause_analysis.clone_from(&summary));
    let mut defects: Vec<Defect> = found.into_iter().map(Into::into).collect();
    defects.sort_by_key(|defect| defect.defect_severity);
    defects.truncate(MOST_DEFECTS);
    let is_veto = defects.first().is_some_and(|worst| worst.defect_severity != Severity::Minor);
    Ok(Review { opinion: if is_veto { Opinion::Veto } else { Opinion::NoObjection }, summary, defects })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_brief_says_what_ran_after_the_reason() {
        let file = protocol::ChangedFile {
            is_opaque: false,
            is_test: false,
            path: "a.py".into(),
            reach: protocol::Reach::Untested,
            why: None,
        };
        let judgement = Judgement { files: vec![file], ..Judgement::default() };
        let expected = format!("## The gate\nunverified: {}\nWhat ran: untested: a.py", judgement.reason());
        assert_eq!(findings(&judgement), expected);
    }

    #[test]
    fn the_worst_defect_decides_and_no_verdict_is_no_consent() {
        let opinion = |arguments: Value| parse_result(&arguments.to_string()).ok().map(|review| review.opinion);
        let with = |verdict, severity| opinion(json!({"verdict": verdict, "defects": [{"defect_severity": severity}]}));
        assert_eq!(opinion(json!({"verdict": "approve"})), Some(Opinion::NoObjection));
        assert_eq!(opinion(json!({"verdict": "reject", "summary": "half of it"})), Some(Opinion::Veto));
        assert_eq!(with("approve", "critical"), Some(Opinion::Veto));
        assert_eq!(with("approve", "dreadful"), Some(Opinion::Veto));
        assert_eq!(with("reject", "MINOR"), Some(Opinion::NoObjection));
        assert_eq!(opinion(json!({"status": "success"})), None);
    }
}
