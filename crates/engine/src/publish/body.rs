//! A pull request's title and body. The verdict comes first and the log last, since a long body loses its end.

use protocol::text::{clip, count, decode, fenced, headline, inert};
use protocol::{Event, Judgement, Problem, Replay, SprintEnd, WitnessKind};
use repo::Commit;

use super::text::{bullets, quote, span};
use crate::runs::Engine;
use crate::view::RunView;

const MOST_ITEMS: usize = 20;
const GOAL_BYTES: usize = 4000;
/// For all the commits together.
const STORY_BYTES: usize = 14_000;
const TEMPLATE_BYTES: usize = 12_000;
const LOG_BYTES: usize = 16_000;
const TEMPLATE_FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];

/// What there is to say of what was pushed.
pub(super) struct Account<'a> {
    pub view: &'a RunView,
    pub replay: &'a Replay,
    pub judgement: &'a Judgement,
    /// Without the merges.
    pub commits: &'a [Commit],
    pub base: &'a str,
    /// Why it is a draft.
    pub reservation: Option<&'a str>,
    /// The repository that has the proof.
    pub proof_at: Option<String>,
}

/// A commit's message, taken apart.
pub(super) struct Story<'a> {
    pub subject: &'a str,
    pub why: &'a str,
    pub risks: Option<&'a str>,
}

impl<'a> Story<'a> {
    pub fn of(commit: &'a Commit) -> Self {
        let text = commit.message.rsplit_once("\n\nDevagent-").map_or(&*commit.message, |(text, _)| text);
        let (text, risks) = text.rsplit_once("\n\nRisks: ").map_or((text, None), |(text, it)| (text, Some(it)));
        let (subject, why) = text.split_once('\n').unwrap_or((text, ""));
        let is_real = |it: &&str| !matches!(&*it.trim_end_matches('.').to_lowercase(), "none" | "none known" | "n/a");
        Self { subject, why: why.trim(), risks: risks.filter(is_real) }
    }
}

impl Account<'_> {
    pub fn title(&self) -> String {
        let (run, first) = (&self.view.run, self.commits.first().map(Story::of));
        inert(&headline(first.filter(|_| !run.has_plan).map_or(&run.spec.goal.text, |story| story.subject), 120))
    }

    pub fn body(&self, engine: &Engine) -> Result<String, Problem> {
        let log =
            format!("<details><summary>Run log</summary>\n\n{}\n\n</details>", fenced("text", &self.log(engine)?));
        let sections = [
            (&*format!("Verdict: {}", self.replay.verdict), self.verdict()),
            ("What and why", self.what_and_why()),
            ("Risks", self.risks()),
            ("Waivers", self.waivers()),
            ("From the repository's template", self.template(engine)?),
            ("The run", format!("{}\n\n{log}", self.cost())),
        ]
        .map(|(title, text)| if text.is_empty() { text } else { format!("## {title}\n\n{text}\n\n") });
        Ok(sections.concat())
    }

    fn verdict(&self) -> String {
        let (judgement, Replay { base, head, .. }) = (self.judgement, self.replay);
        let witnesses = judgement.witnesses.iter().map(|witness| {
            let how = if witness.kind == WitnessKind::DidNotLoad { "did not load" } else { "failed" };
            format!("{} {how} on the base, and passes", span(&witness.test))
        });
        let checks = judgement.checks.iter().map(|it| match it.by_test {
            true => {
                format!("{}: {} passed, {} failed, {} skipped", span(&it.command), it.passed, it.failed, it.skipped)
            }
            false => format!("{}: {}", span(&it.command), if it.passed > 0 { "passed" } else { "did not pass" }),
        });
        let excused = judgement.excused.iter().map(|test| format!("{} fails on the base too", span(test)));
        let flaky = judgement.flaky.iter().map(|test| format!("{} is flaky", span(test)));
        let check = |url| {
            format!("git fetch {url} refs/notes/devagent:refs/notes/devagent\ndevagent proof check --rerun {head}")
        };
        let parts = [
            self.reservation.map(|why| format!("**This is a draft, and needs a person:** {}", span(why))),
            Some(format!("Gated on {} at {}: {}", span(self.base), base.short(), span(&judgement.reason()))),
            judgement.worker.as_ref().map(|name| format!("The checks ran on the worker {}.", span(name))),
            judgement.quick.then(|| "Only the tests that are related to the change ran.".into()),
            Some(bullets(witnesses, MOST_ITEMS)),
            Some(bullets(checks.chain(excused).chain(flaky), MOST_ITEMS)),
            self.proof_at.as_ref().map(|url| format!("To check the signed proof:\n\n{}", fenced("sh", &check(url)))),
        ];
        paragraphs(parts.into_iter().flatten())
    }

    fn what_and_why(&self) -> String {
        let (goal, room) = (&self.view.run.spec.goal.text, STORY_BYTES / self.commits.len().max(1));
        let (told, own_goal) = (self.commits.iter().map(Story::of), format!("Goal: {}", forge::defuse_plain(goal)));
        let told = told.map(|story| {
            let why = story.why.replacen(&own_goal, "", 1);
            let why = if self.commits.len() > MOST_ITEMS { String::new() } else { quote(&why, room) };
            format!("{}\n{why}", span(story.subject)).trim_end().replace('\n', "\n  ")
        });
        paragraphs([quote(goal, GOAL_BYTES), bullets(told, 5 * MOST_ITEMS)])
    }

    fn risks(&self) -> String {
        let stated = self.commits.iter().filter_map(|it| Story::of(it).risks).take(MOST_ITEMS).map(|it| quote(it, 500));
        let alarms = self.judgement.open_alarms().map(|alarm| format!("Not accepted: {}", span(&alarm.to_string())));
        let open = self.view.open_issues().into_iter().map(|it| format!("The reviewer notes: {}", span(&it)));
        let notes = self.judgement.notes.iter().map(|it| format!("The gate notes: {}", span(it)));
        let text = paragraphs([bullets(alarms.chain(open).chain(notes), MOST_ITEMS)].into_iter().chain(stated));
        if text.is_empty() { "None was noted.".into() } else { text }
    }

    fn waivers(&self) -> String {
        let waived = self.judgement.alarms.iter().filter_map(|it| Some((it.to_string(), &it.waiver.as_ref()?.by)));
        let approved = self.view.run.steps.iter().filter_map(|step| {
            let checkpoint = step.checkpoint.as_ref()?;
            Some((format!("step {} as {}", step.name, checkpoint.verdict), checkpoint.approved_by.as_ref()?))
        });
        bullets(waived.chain(approved).map(|(what, by)| format!("{} accepted {}", span(by), span(&what))), MOST_ITEMS)
    }

    /// As it is on the base. Its boxes are for a person to tick.
    fn template(&self, engine: &Engine) -> Result<String, Problem> {
        let files = engine.repo.files(&self.replay.base)?;
        let within =
            |folder| files.iter().find(|it| it.eq_ignore_ascii_case(&format!("{folder}pull_request_template.md")));
        let Some(path) = TEMPLATE_FOLDERS.into_iter().find_map(within) else { return Ok(String::new()) };
        let text = decode(&engine.repo.read(&self.replay.base, path)?.unwrap_or_default());
        // Gitea's may open with settings.
        let text = text.strip_prefix("---\n").and_then(|it| it.split_once("\n---\n")).map_or(&*text, |(_, rest)| rest);
        Ok(forge::fit(text.trim(), TEMPLATE_BYTES))
    }

    fn cost(&self) -> String {
        let RunView { id, run, .. } = self.view;
        let money = match (run.has_unpriced_calls, run.cost.0) {
            (true, 0) => "at a cost that is not known".to_owned(),
            (true, _) => format!("for over {}", run.cost),
            (false, _) => format!("for {}", run.cost),
        };
        let (attempts, tokens) = (count(run.attempts as usize, "attempt"), run.usage.total());
        format!(
            "Made by devagent with {} in run `{id}`: {attempts} and {tokens} tokens, {money}.",
            span(&run.spec.model.name)
        )
    }

    /// Without the agents' commands, which may show files that are not published.
    fn log(&self, engine: &Engine) -> Result<String, Problem> {
        let (mut log, mut seq) = (String::new(), 0);
        loop {
            let records = engine.ledger().events_after(&self.view.id, seq)?;
            let Some(last) = records.last() else { return Ok(inert(&clip(&log, LOG_BYTES))) };
            seq = last.seq;
            log.extend(records.iter().filter_map(|record| line(&record.event)).map(|line| line + "\n"));
        }
    }
}

fn line(event: &Event) -> Option<String> {
    let (label, text) = match event {
        Event::StepStarted { name, goal, .. } => (format!("step {name}"), goal.clone()),
        Event::SprintEnded { sprint, end: SprintEnd::Blocked { reason }, .. } => {
            (format!("  sprint {sprint}, blocked"), reason.clone())
        }
        Event::SprintEnded { sprint, baton, .. } => {
            (format!("  sprint {sprint}"), baton.state_synopsis.achieved.clone())
        }
        Event::Judged { verdict, judgement, .. } => (format!("  {verdict}"), judgement.reason()),
        Event::Reviewed { review, .. } => ("  reviewer".into(), review.summary.clone()),
        Event::Replanned(reflection) => ("  replan".into(), reflection.approach.clone()),
        Event::Spawned(child) => (format!("node {}", child.name), child.goal.text.clone()),
        Event::Inspected { child, review } => (format!("  reviewer of {child}"), review.summary.clone()),
        Event::Clashed { child, mend } => (format!("  {child} sent back"), mend.defect.to_string()),
        Event::Merged { child, commit } => (format!("  {child} merged"), commit.short().to_string()),
        Event::RunJudged { verdict, judgement, .. } => (format!("together, {verdict}"), judgement.reason()),
        _ => return None,
    };
    Some(format!("{label}: {}", headline(&text, 240)))
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
