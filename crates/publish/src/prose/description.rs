//! A pull request's title and body. The verdict comes first and the log last, since a long body loses its end.

use protocol::text::{clip, count, decode, fenced, headline, inert};
use protocol::{AlarmItem, FileGroup, Judgement, Problem, Replay, RunId, WitnessKind};
use repo::{Commit, Repo};
use schedule::Run;

use super::commit_message::CommitMessage;
use super::markdown::{bullets, code_span, long_code_span, paragraphs, quote};

const MOST_ITEMS: usize = 20;
const GOAL_BYTES: usize = 4000;
/// The room for all the commits' messages together.
const MESSAGES_BYTES: usize = 14_000;
const ALARM_BYTES: usize = 24_000;
const TEMPLATE_BYTES: usize = 12_000;
const LOG_BYTES: usize = 16_000;
const TEMPLATE_FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];

/// All that a pull request says of the commits that were pushed.
pub struct Description<'a> {
    pub id: &'a RunId,
    pub run: &'a Run,
    pub replay: &'a Replay,
    pub judgement: &'a Judgement,
    /// The pushed commits, without the merges.
    pub commits: &'a [Commit],
    pub base: &'a str,
    pub draft_reason: Option<&'a str>,
    /// The address of the repository that has the proof.
    pub proof_at: Option<&'a str>,
    pub log_lines: &'a [String],
}

impl Description<'_> {
    pub fn title(&self) -> String {
        let first = self.commits.first().filter(|_| !self.run.has_plan()).map(CommitMessage::parse);
        inert(&headline(first.map_or(&self.run.spec.goal.text, |message| message.subject), 120))
    }

    pub fn body(&self, repo: &Repo) -> Result<String, Problem> {
        let log = format!("<details><summary>Run log</summary>\n\n{}\n\n</details>", fenced("text", &self.log()));
        let sections = [
            (&*format!("Verdict: {}", self.replay.verdict), self.verdict()),
            ("What ran", self.what_ran()),
            ("What and why", self.what_and_why()),
            ("Risks", self.risks()),
            ("Waivers", self.waivers()),
            ("Changed tests", changed_tests(self.judgement)),
            ("From the repository's template", self.template(repo)?),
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
            format!("{} {how} on the base, and passes{label}", code_span(&witness.test))
        });
        let checks = judgement.checks.iter().map(|check| match check.by_test {
            true => {
                format!(
                    "{}: {} passed, {} failed, {} skipped",
                    code_span(&check.command),
                    check.passed,
                    check.failed,
                    check.skipped
                )
            }
            false => {
                format!("{}: {}", code_span(&check.command), if check.passed > 0 { "passed" } else { "did not pass" })
            }
        });
        let excused = judgement.excused.iter().map(|test| format!("{} fails on the base too", code_span(test)));
        let flaky = judgement.flaky.iter().map(|test| format!("{} is flaky", code_span(test)));
        let check = |url| {
            format!("git fetch {url} refs/notes/devagent:refs/notes/devagent\ndevagent proof check --rerun {head}")
        };
        let parts = [
            Some(long_code_span(&judgement.reason())),
            self.draft_reason.map(|why| format!("**This is a draft, and needs a person:** {}", code_span(why))),
            Some(format!("Gated on {} at {}.", code_span(self.base), base.short())),
            judgement.worker.as_ref().map(|name| format!("The checks ran on the worker {}.", code_span(name))),
            judgement.quick.then(|| "Only the tests that are related to the change ran.".into()),
            Some(bullets(witnesses, MOST_ITEMS)),
            Some(bullets(checks.chain(excused).chain(flaky), MOST_ITEMS)),
            self.proof_at.map(|url| format!("To check the signed proof:\n\n{}", fenced("sh", &check(url)))),
        ];
        paragraphs(parts.into_iter().flatten())
    }

    fn what_ran(&self) -> String {
        let groups = FileGroup::list(&self.judgement.files);
        let lines = groups.iter().map(|group| {
            let why = group.why.map(|why| format!(" ({})", code_span(why))).unwrap_or_default();
            format!("**{}**: {}{why}", group.reach.label(), long_code_span(&group.names()))
        });
        bullets(lines, MOST_ITEMS)
    }

    fn what_and_why(&self) -> String {
        let goal = &self.run.spec.goal.text;
        let room = MESSAGES_BYTES / self.commits.len().max(1);
        let repeated_goal = format!("Goal: {}", forge::defuse_plain(goal));
        let commits = self.commits.iter().map(CommitMessage::parse).map(|message| {
            let why = message.why.replacen(&repeated_goal, "", 1);
            let why = if self.commits.len() > MOST_ITEMS { String::new() } else { quote(&why, room) };
            format!("{}\n{why}", code_span(message.subject)).trim_end().replace('\n', "\n  ")
        });
        paragraphs([quote(goal, GOAL_BYTES), bullets(commits, 5 * MOST_ITEMS)])
    }

    fn risks(&self) -> String {
        let stated = self
            .commits
            .iter()
            .filter_map(|message| CommitMessage::parse(message).risks)
            .take(MOST_ITEMS)
            .map(|risk| quote(risk, 500));
        let alarms =
            self.judgement.open_alarms().map(|alarm| format!("Not accepted: {}", code_span(&alarm.to_string())));
        let open = self.run.open_issues().into_iter().map(|issue| format!("The reviewer notes: {}", code_span(&issue)));
        let notes = self.judgement.notes.iter().map(|note| format!("The gate notes: {}", code_span(note)));
        let text = paragraphs([bullets(alarms.chain(open).chain(notes), MOST_ITEMS)].into_iter().chain(stated));
        if text.is_empty() { "None was noted.".into() } else { text }
    }

    fn waivers(&self) -> String {
        let waived =
            self.judgement.alarms.iter().filter_map(|alarm| Some((alarm.to_string(), &alarm.waiver.as_ref()?.by)));
        let approved = self.run.steps.iter().filter_map(|step| {
            let checkpoint = step.checkpoint.as_ref()?;
            Some((format!("step {} as {}", step.name, checkpoint.verdict), checkpoint.approved_by.as_ref()?))
        });
        bullets(
            waived.chain(approved).map(|(what, by)| format!("{} accepted {}", code_span(by), code_span(&what))),
            MOST_ITEMS,
        )
    }

    /// The template is copied from the base as it is, since its boxes are for a person to tick.
    fn template(&self, repo: &Repo) -> Result<String, Problem> {
        let files = repo.files(&self.replay.base)?;
        let within =
            |folder| files.iter().find(|file| file.eq_ignore_ascii_case(&format!("{folder}pull_request_template.md")));
        let Some(path) = TEMPLATE_FOLDERS.into_iter().find_map(within) else { return Ok(String::new()) };
        let text = decode(&repo.read(&self.replay.base, path)?.unwrap_or_default());
        // Gitea's template may open with settings.
        let text =
            text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).map_or(&*text, |(_, rest)| rest);
        Ok(forge::fit(text.trim(), TEMPLATE_BYTES))
    }

    fn cost(&self) -> String {
        let Self { id, run, .. } = self;
        let money = match (run.spend.has_unpriced_calls(), run.spend.cost().0) {
            (true, 0) => "at a cost that is not known".to_owned(),
            (true, _) => format!("for over {}", run.spend.cost()),
            (false, _) => format!("for {}", run.spend.cost()),
        };
        let attempts = count(run.steps.attempts() as usize, "attempt");
        let tokens = run.spend.usage().total();
        format!(
            "Made by devagent with {} in run `{id}`: {attempts} and {tokens} tokens, {money}.",
            code_span(&run.spec.model.name)
        )
    }

    fn log(&self) -> String {
        let log = self.log_lines.iter().fold(String::new(), |log, line| log + line + "\n");
        inert(&clip(&log, LOG_BYTES))
    }
}

/// A forge limits the length of a body, so this section says if something did not fit, and where to find it.
fn changed_tests(judgement: &Judgement) -> String {
    let mut parts = Vec::new();
    for item in AlarmItem::list(&judgement.alarms) {
        parts.push(format!("### {}", code_span(&item.heading)));
        parts.extend(item.tests.iter().map(|tests| long_code_span(tests)));
        for excerpt in &item.excerpts {
            parts.push(format!("{}\n\n{}", code_span(&excerpt.title()), fenced("diff", &inert(&excerpt.unified()))));
        }
        parts.extend(item.shown_above.iter().map(|title| format!("The edit to {} is shown above.", code_span(title))));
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
