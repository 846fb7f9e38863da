//! `verify` and `proof`, which need no model.

use protocol::{Problem, Status, Verdict};

use super::Context;
use crate::exit::Exit;
use crate::interrupt::Abort;
use crate::proofs::{self, Subject};
use crate::update::Report;
use crate::verify;

pub(crate) async fn verify(cx: Context<'_>, base: Option<&str>) -> Result<Exit, Abort> {
    let verified = cx.interrupt.guard(verify::verify(cx.engine, base, cx.options().clone())).await;
    if matches!(verified, Err(Abort::Interrupted)) {
        cx.frontend.report(Report::VerifyInterrupted);
    }
    let verification = Box::new(verified?);
    let status = match verification.judgement.verdict() {
        Verdict::Proven | Verdict::Passed => Status::Done,
        Verdict::Unverified if cx.options().accept == Some(Verdict::Unverified) => Status::Done,
        Verdict::Unverified | Verdict::NeedsReview => Status::Waiting,
        Verdict::Rejected => Status::Failed,
    };
    cx.frontend.report(Report::Verified { verification, status });
    Ok(status.into())
}

pub(crate) fn show_proof(cx: Context<'_>, subject: Subject<'_>) -> Result<Exit, Problem> {
    cx.frontend.report(Report::Proof(Box::new(proofs::find(cx.engine, subject)?)));
    Ok(Exit::Done)
}

pub(crate) async fn check_proof(cx: Context<'_>, subject: Subject<'_>, rerun: bool) -> Result<Exit, Abort> {
    let proof = Box::new(proofs::find(cx.engine, subject)?);
    cx.interrupt.guard(proofs::check(cx.engine, &proof, rerun.then(|| cx.options().clone()))).await?;
    cx.frontend.report(Report::ProofChecked { proof, was_rerun: rerun });
    Ok(Exit::Done)
}
