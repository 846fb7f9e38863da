//! What `verify` found, and the proofs of it.

use app::proofs::OpenedProof;
use app::verify::Verification;
use protocol::Verdict;

use super::{alarms, diff, evidence, markdown};
use crate::console::{GREEN, PLAIN, Page, YELLOW};

pub fn verification(verification: &Verification, as_markdown: bool) -> Page {
    let Verification { base, origin, diff, judgement, .. } = verification;
    let facts = [("base", format!("{}, {origin}", base.short())), ("change", diff::summary(diff))];
    let mut page = Page::default();
    if as_markdown {
        page.put(PLAIN, markdown::report(judgement, &facts));
    } else {
        evidence::headline(&mut page, judgement);
        for (label, value) in &facts {
            page.row(label, value);
        }
        evidence::rows(&mut page, judgement);
        evidence::causes(&mut page, judgement);
        if judgement.verdict() == Verdict::NeedsReview {
            page.line(PLAIN, "\nIf that is meant, a person can say so with --accept-tests PATTERN.");
        }
    }
    page
}

pub fn proof(opened: &OpenedProof) -> Page {
    let mut page = Page::default();
    let proof = &opened.statement.predicate;
    let tree = opened.statement.tree();
    evidence::headline(&mut page, &proof.judgement);
    page.row("base", format!("commit {}, tree {}", proof.base_commit.short(), proof.base_tree.short()));
    page.row("candidate", format!("tree {}", tree.short()));
    page.row("run", proof.run.as_ref().map_or("", |run| run.as_str()));
    page.row("approved", proof.approved_by.as_ref().map(|person| format!("by {person}")).unwrap_or_default());
    evidence::rows(&mut page, &proof.judgement);
    page.row("tools", proof.checks.iter().map(|check| check.tools.join(", ")).collect::<Vec<_>>().join("\n"));
    page.row("signed", signer(opened)).row("digest", &opened.digest);
    alarms::show(&mut page, &proof.judgement.alarms);
    if *tree != opened.tree {
        page.line(YELLOW, format!("\nThe proof is out of date: it is not of {} as they are now.", opened.subject));
    }
    page
}

pub fn valid_proof(opened: &OpenedProof, was_rerun: bool) -> Page {
    let mut page = Page::default();
    let proof = &opened.statement.predicate;
    let again = if was_rerun { ", and the gate finds the same again" } else { "" };
    page.put(GREEN.bold(), "valid: ").line(PLAIN, format!("the proof is of {}{again}", opened.subject));
    page.row("verdict", format!("{}: {}", proof.verdict, proof.judgement.reason()));
    page.row("base", proof.base_commit.short()).row("signed", signer(opened));
    page
}

fn signer(OpenedProof { signer, .. }: &OpenedProof) -> String {
    format!("by {} ({})", signer.name.as_deref().unwrap_or("an unknown key"), signer.fingerprint)
}
