//! A pull request's title and body. The verdict comes first and the log last, since a long body loses its end.

use protocol::text::{backticks_around, clip, count, decode, fenced, headline, inert};
use protocol::{AlarmItem, Event, FileGroup, Judgement, Opinion, Problem, Replay, RunId, SprintEnd, WitnessKind};
use repo::Commit;

use super::text::{bullets, quote, span};
use crate::runs::Engine;
use crate::view::RunView;

const MOST_ITEMS: usize = 20;
const GOAL_BYTES: usize = 4000;
/// For all the commits together.
const STORY_BYTES: usize = 14_000;
const ALARM_BYTES: usize = 24_000;
const LINE_BYTES: usize = 4000;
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
        let run = &self.view.run;
        let first = self.commits.first().map(Story::of);
        inert(&headline(first.filter(|_| !run.has_plan).map_or(&run.spec.goal.text, |story| story.subject), 120))
    }

    pub fn body(&self, engine: &Engine) -> Result<String, Problem> {
        let log =
            format!("<details><summary>Run log</summary>\n\n{}\n\n</details>", fenced("text", &self.log(engine)?));
        let sections = [
            (&*format!("Verdict: {}", self.replay.verdict), self.verdict()),
            ("What ran", self.what_ran()),
            ("What and why", self.what_and_why()),
            ("Risks", self.risks()),
            ("Waivers", self.waivers()),
            ("Changed tests", changed_tests(self.judgement)),
            ("From the repository's template", self.template(engine)?),
            ("The run", format!("{}\n\n{log}", self.cost())),
        ]
        .map(|(title, text)| if text.is_empty() { text } else { format!("## {title}\n\n{text}\n\n") });
        Ok(sections.concat())
    }

    fn verdict(&self) -> String {
        let judgement = self.judgement;
        let Replay { base, head, .. } = self.replay;
        let witnesses = judgement.witnesses.iter().map(|witness| {
            let how = if witness.kind == WitnessKind::DidNotLoad { "did not load" } else { "failed" };
            let label = if witness.coarse { " (a coarser proof, by exit status only)" } else { "" };
            format!("{} {how} on the base, and passes{label}", span(&witness.test))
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
            Some(long_span(&judgement.reason())),
            self.reservation.map(|why| format!("**This is a draft, and needs a person:** {}", span(why))),
            Some(format!("Gated on {} at {}.", span(self.base), base.short())),
            judgement.worker.as_ref().map(|name| format!("The checks ran on the worker {}.", span(name))),
            judgement.quick.then(|| "Only the tests that are related to the change ran.".into()),
            Some(bullets(witnesses, MOST_ITEMS)),
            Some(bullets(checks.chain(excused).chain(flaky), MOST_ITEMS)),
            self.proof_at.as_ref().map(|url| format!("To check the signed proof:\n\n{}", fenced("sh", &check(url)))),
        ];
        paragraphs(parts.into_iter().flatten())
    }

    fn what_ran(&self) -> String {
        let groups = FileGroup::list(&self.judgement.files);
        let lines = groups.iter().map(|group| {
            let why = group.why.map(|why| format!(" ({})", span(why))).unwrap_or_default();
            format!("**{}**: {}{why}", group.reach.label(), long_span(&group.names()))
        });
        bullets(lines, MOST_ITEMS)
    }

    fn what_and_why(&self) -> String {
        let goal = &self.view.run.spec.goal.text;
        let room = STORY_BYTES / self.commits.len().max(1);
        let told = self.commits.iter().map(Story::of);
        let own_goal = format!("Goal: {}", forge::defuse_plain(goal));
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
        let attempts = count(run.attempts as usize, "attempt");
        let tokens = run.usage.total();
        format!(
            "Made by devagent with {} in run `{id}`: {attempts} and {tokens} tokens, {money}.",
            span(&run.spec.model.name)
        )
    }

    /// Without the agents' commands, which may show files that are not published.
    fn log(&self, engine: &Engine) -> Result<String, Problem> {
        let mut log = String::new();
        each_event(engine, &self.view.id, |event| log.extend(line(event).map(|line| line + "\n")))?;
        Ok(inert(&clip(&log, LOG_BYTES)))
    }
}

/// Whether the run's reviewer read that child's change and had no objection.
/// None reads it under `--no-review`, or with a model that cannot call tools.
pub(super) fn was_reviewed(engine: &Engine, id: &RunId, name: &str) -> Result<bool, Problem> {
    let mut opinion = None;
    each_event(engine, id, |event| match event {
        Event::Inspected { child, review } if child == name => opinion = Some(review.opinion),
        _ => {}
    })?;
    Ok(opinion == Some(Opinion::NoObjection))
}

fn each_event(engine: &Engine, id: &RunId, mut visit: impl FnMut(&Event)) -> Result<(), Problem> {
    let mut seq = 0;
    loop {
        let records = engine.ledger().events_after(id, seq)?;
        let Some(last) = records.last() else { return Ok(()) };
        seq = last.seq;
        for record in &records {
            visit(&record.event);
        }
    }
}

/// A forge limits the length of a body, so it says if something did not fit, and where that is.
fn changed_tests(judgement: &Judgement) -> String {
    let mut parts = Vec::new();
    for item in AlarmItem::list(&judgement.alarms) {
        parts.push(format!("### {}", span(&item.heading)));
        parts.extend(item.tests.iter().map(|tests| long_span(tests)));
        for excerpt in &item.excerpts {
            parts.push(format!("{}\n\n{}", span(&excerpt.title()), fenced("diff", &inert(&excerpt.unified()))));
        }
        parts.extend(item.shown_above.iter().map(|title| format!("The edit to {} is shown above.", span(title))));
    }
    let all = parts.len();
    let mut room = ALARM_BYTES;
    parts.retain(|part| {
        let fits = part.len() <= room;
        if fits {
            room -= part.len();
        }
        fits
    });
    if parts.len() < all {
        parts.push("**Not all of it fits here.** `devagent proof show` has every changed test.".into());
    }
    paragraphs(parts)
}

/// Like `span`, for a text whose end matters as much as its start.
fn long_span(text: &str) -> String {
    let line = inert(&clip(text, LINE_BYTES)).replace('\n', " ");
    let ticks = backticks_around(&line, 1);
    format!("{ticks} {line} {ticks}")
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

#[cfg(test)]
mod tests {
    use protocol::{Alarm, AlarmKind};

    use super::*;

    #[test]
    fn a_hunk_that_does_not_fit_is_owned_up_to_and_crowds_out_no_other() {
        let alarm = |path, text: &str| Alarm::about_file(AlarmKind::CheckChanged, path, Some("old"), Some(text));
        let alarms = vec![alarm("huge", &"row\n".repeat(ALARM_BYTES)), alarm("small", "```")];
        let text = changed_tests(&Judgement { alarms, ..Judgement::default() });
        assert!(text.contains("````diff\n@@ line 1 @@\n-old\n+```\n````"), "{text}");
        assert!(text.contains("Not all of it fits") && text.len() < ALARM_BYTES);
    }
}
