//! Why a change can be trusted, or cannot: the verdict, what the gate saw, and what a person can do about it.

use maud::{Markup, html};
use protocol::text::{clip, count, inert, some_of};
use protocol::{FileGroup, Judgement, Opinion, Reach, Status, Verdict, WitnessKind};
use schedule::Run;
use serde_json::json;

use super::run_page::{PageQuery, RunPage};
use super::{alarms, diff, parts, prompt};
use crate::failure::Result;

const MOST_LISTED: usize = 50;
const REFUSAL: &str =
    "That is refused. Leave the existing tests as they were, and meet the goal without changing them.";

pub fn pane(page: &RunPage<'_>, params: &PageQuery) -> Result<Markup> {
    let run = &page.view.run;
    let patch = app::runs::diff(page.engine, &page.view.run)?;
    if run.judgement().is_none() && patch.is_empty() {
        return Ok(parts::empty("No changes yet", "Each change appears here with the tests that prove it."));
    }
    let missed =
        run.judgement().and_then(|judgement| judgement.coverage.as_ref()).map_or(&[][..], |coverage| &coverage.missed);
    let is_in_step = run.has_plan() && run.final_gate.check().is_none();
    Ok(html! {
        @if let Some(judgement) = run.judgement() {
            .verdict.(parts::tone(judgement.verdict())) {
                .heading {
                    span.mark.(parts::tone(judgement.verdict())) aria-hidden="true" {}
                    .what {
                        h2 {
                            (parts::words(&judgement.verdict().to_string()))
                            @if let Some(step) = run.focus().filter(|_| is_in_step) { small { "step " (run.steps[step].name) } }
                        }
                        p { (parts::sentence(&judgement.reason())) "." }
                    }
                    .actions { (delivery(page)) }
                }
                (glance(run, judgement))
            }
            (what_ran(judgement))
            @if !judgement.alarms.is_empty() { h2 { "Bent tests" small { "only a person can accept these" } } }
            (alarms::cards(&judgement.alarms))
            (decisions(page))
            (findings(judgement))
        } @else { .heading { h2 { "So far" } .actions { (delivery(page)) } } }
        (requirements(run))
        @let issues = page.view.run.open_issues();
        @if !issues.is_empty() { h2 { "Left open by the reviewer" } .card { @for issue in issues { p { (inert(&issue)) } } } }
        (diff::section(page, &patch, missed, &params.has))
    })
}

fn delivery(page: &RunPage<'_>) -> Markup {
    let run = &page.view.run;
    let has_change = run.checkpoint().is_some() && page.view.whereabouts != engine::Whereabouts::Gone;
    let is_ready = has_change && run.final_gate.refusal().is_none() && !page.view.is_applied();
    let can_undo = run.applied.is_some() || matches!(page.view.whereabouts, engine::Whereabouts::Returned(_));
    let pull = run.publication.pull();
    let is_published = page.view.is_published();
    let has_remote =
        || page.server.store.repo(page.engine.root()).is_ok_and(|repo| repo.remotes().is_ok_and(|all| !all.is_empty()));
    html! {
        @if let Some(pull) = pull { (parts::pull("button", pull)) }
        @if page.view.status == Status::Done && run.checkpoint().is_some() && !is_published && has_remote() {
            (page.button("", if pull.is_some() { "Update the pull request" } else { "Open a pull request" }, json!({"type": "pr"})))
        }
        @if page.view.status != Status::Running {
            @if can_undo { (page.button("", "Undo", json!({"type": "undo"}))) }
            @if page.view.is_applied() { span.pill.good { "Applied" } }
            @if is_ready && page.view.status == Status::Done { (page.button("primary", "Apply", json!({"type": "apply"}))) }
            @else if is_ready { (page.button("", "Apply the finished steps", json!({"type": "apply"}))) }
        }
    }
}

/// Answers the four questions that trust in a change rests on, and gives the review.
fn glance(run: &Run, judgement: &Judgement) -> Markup {
    let sum = |of: fn(&protocol::CheckSummary) -> usize| judgement.checks.iter().map(of).sum::<usize>();
    let passed = sum(|check| check.passed);
    let failed = sum(|check| check.failed);
    let suite = match (judgement.failures.is_empty(), passed, failed) {
        (_, 0, 0) => ("warn", "None ran".into()),
        (true, _, 0) => ("good", format!("All {passed} pass")),
        (true, ..) => ("good", format!("{passed} pass, {failed} excused")),
        (false, ..) => ("bad", format!("{passed} pass, {failed} fail")),
    };
    let proof = match judgement.witnesses.len() {
        0 => ("plain", "No test".into()),
        tests => ("good", format!("{}, red to green", count(tests, "test"))),
    };
    let bent: usize = judgement.alarms.iter().map(|alarm| alarm.tests.len().max(1)).sum();
    let is_rejected = judgement.verdict() == Verdict::Rejected;
    let honesty = match (bent, judgement.open_alarms().count()) {
        (0, _) if is_rejected || passed == 0 => ("plain", "Not established".into()),
        (0, _) => ("good", "None bent".into()),
        (_, 0) => ("warn", format!("{bent} changed, accepted")),
        _ => ("warn", format!("{bent} bent")),
    };
    let coverage = match judgement.coverage.as_ref().filter(|coverage| coverage.lines > 0) {
        None => ("plain", "Not measured".into()),
        Some(coverage) => (
            if coverage.missed.is_empty() { "good" } else { "warn" },
            format!("{} of {} are run", coverage.covered, coverage.lines),
        ),
    };
    let review =
        run.result().and_then(schedule::Sprint::opinion).filter(|_| run.final_gate.check().is_none()).map(|opinion| {
            match opinion {
                Opinion::NoObjection => ("good", "No objection".to_owned()),
                Opinion::Veto => ("bad", "Objects".into()),
                Opinion::Unreadable => ("warn", "No verdict".into()),
                Opinion::NotRun => ("plain", "None ran".into()),
            }
        });
    let all = [("Checks", suite), ("Proof", proof), ("Existing tests", honesty), ("Changed lines", coverage)];
    html! {
        dl.glance { @for (label, (tone, text)) in all.into_iter().chain(review.map(|opinion| ("Reviewer", opinion))) { div { dt { (label) } dd.state.(tone) { (text) } } } }
    }
}

fn what_ran(judgement: &Judgement) -> Markup {
    let tone = |reach| match reach {
        Reach::Unreached => "bad",
        Reach::Untested | Reach::Loaded => "warn",
        Reach::Run => "good",
        Reach::NotCode => "plain",
    };
    html! {
        @if !judgement.files.is_empty() {
            h2 { "What ran" small { "of each changed file" } }
            .card { dl.facts.files { @for group in FileGroup::list(&judgement.files) {
                dt { span.pill.(tone(group.reach)) { (parts::sentence(group.reach.label())) } }
                dd { code { (inert(&group.names())) } @if let Some(why) = group.why { p.muted { (parts::advice(why)) } } }
            } } }
        }
    }
}

/// The buttons that accept or refuse a change. Only the change whose evidence is on the page gets them.
fn decisions(page: &RunPage<'_>) -> Markup {
    let run = &page.view.run;
    let shown = run.focus().filter(|_| run.final_gate.check().is_none()).map(|at| run.steps[at].name.as_str());
    let objection = prompt::objections(page).into_iter().find(|(step, _)| *step == shown);
    let Some((step, why)) = objection.filter(|_| page.view.status != Status::Cancelled && page.root().is_none()) else {
        return html! {};
    };
    let text = if run.verdict() == Some(Verdict::NeedsReview) {
        REFUSAL.into()
    } else {
        format!("That is refused, since {why}.")
    };
    html! {
        .prompt {
            h2 { "Take this change?" }
            p { (parts::sentence(&why)) ". The proof records who accepted it. If you refuse, a builder tries again." }
            .actions {
                (page.button("primary", "Accept", json!({"type": "approve", "step": step})))
                (page.button("", "Refuse", json!({"type": if step.is_some() { "answer" } else { "steer" }, "step": step, "text": text})))
            }
        }
    }
}

fn findings(judgement: &Judgement) -> Markup {
    let names = |label: &str, tests: &[String]| html! { @if !tests.is_empty() { dt { (label) } dd { (inert(&some_of(tests, 12))) } } };
    html! {
        @if !judgement.failures.is_empty() { h2 { "What fails" } }
        @for failure in judgement.failures.iter().take(MOST_LISTED) {
            .card.bad { h3 { (parts::advice(&failure.to_string())) } @if !failure.output.is_empty() { (parts::output(&clip(&failure.output, 6000))) } }
        }
        @if let Some(backtrace) = &judgement.backtrace { .card.bad { h3 { "It crashed here" } (parts::output(backtrace)) } }
        @if !judgement.witnesses.is_empty() {
            h2 { "Proving tests" small { "run by code, on both versions" } }
            table.witnesses {
                thead { tr { th { "Test" } th { "Before" } th { "After" } } }
                tbody { @for witness in judgement.witnesses.iter().take(MOST_LISTED) { tr {
                    td { code { (inert(&witness.test)) } @if witness.coarse { " (coarser: by exit status only)" } }
                    td { span.pill.bad { (if witness.kind == WitnessKind::DidNotLoad { "✕ Did not load" } else { "✕ Fails" }) } }
                    td { span.pill.good { "✓ Passes" } }
                } } }
            }
            (more(judgement.witnesses.len()))
        }
        @for hunk in judgement.unnoticed() {
            .card.warn { h3 { "No test misses " code { (inert(&hunk.path)) ":" (hunk.line) } } (diff::plain(&hunk.diff)) }
        }
        details.card.ran {
            summary { "What was run" }
            dl.facts {
                @for check in &judgement.checks {
                    dt { "Check" }
                    dd {
                        code { (inert(&check.command)) } " "
                        @if check.by_test { (check.passed) " passed, " (check.failed) " failed, " (check.skipped) " skipped" }
                        @else { (if check.passed > 0 { "passed" } else { "failed" }) " (exit status only)" }
                    }
                }
                @if let Some(worker) = &judgement.worker { dt { "Worker" } dd { (inert(worker)) } }
                @if judgement.quick { dt { "Quick" } dd { "Only the tests that are related to the change ran" } }
                (names("Linters", &judgement.linters)) (names("Failed before", &judgement.excused)) (names("Flaky", &judgement.flaky))
                @if let Some(coverage) = &judgement.coverage { (names("Not covered", &coverage.missed)) }
                (names("Installed by", &judgement.installs))
                @for note in &judgement.notes { dt { "Note" } dd { (parts::advice(note)) } }
            }
        }
    }
}

fn requirements(run: &Run) -> Markup {
    html! {
        @if run.final_gate.check().is_some() && !run.requirements.is_empty() {
            h2 { "Requirements" }
            ul.rows { @for coverage in schedule::progress::requirement_coverage(run) { li.row {
                span.mark.(if coverage.tests.is_empty() { "plain" } else { "good" }) aria-hidden="true" {}
                span.what {
                    span { (inert(&coverage.requirement.to_string())) }
                    small { @if coverage.tests.is_empty() { "No test shows it" } @else { "Shown by " (inert(&some_of(&coverage.tests, 4))) } }
                }
            } } }
        }
    }
}

fn more(all: usize) -> Markup {
    html! { @if all > MOST_LISTED { p.muted { "And " (all - MOST_LISTED) " more, which " code { "devagent show --json" } " lists." } } }
}

#[cfg(test)]
mod tests {
    use protocol::ChangedFile;

    use super::*;

    #[test]
    fn the_files_that_did_not_run_come_first_with_their_reason() {
        let ran = ChangedFile { is_opaque: false, is_test: false, path: "a.rs".into(), reach: Reach::Run, why: None };
        let missed = ChangedFile {
            is_opaque: false,
            is_test: false,
            path: "<b>.rs".into(),
            reach: Reach::Unreached,
            why: Some("it needs a feature".into()),
        };
        let page = what_ran(&Judgement { files: vec![ran, missed], ..Judgement::default() }).0;
        let positions =
            ["Unreached", "&lt;b&gt;.rs", "It needs a feature", "a.rs"].map(|text| page.find(text).unwrap());
        assert!(positions.is_sorted(), "{page}");
    }
}
