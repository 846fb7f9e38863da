//! `verify` and `proof`, which need no model.

use app::proofs::Subject;
use protocol::{Problem, Status, Verdict};
use serde_json::json;

use super::{Session, Signals};
use crate::args::ProofCommand;
use crate::exit::Exit;
use crate::render;

impl Session {
    pub(super) async fn verify(
        &self,
        base: Option<&str>,
        markdown: bool,
        signals: &mut Signals,
    ) -> Result<Exit, Problem> {
        let Some(verification) = signals.or(app::verify::verify(&self.engine, base, self.flags.options())).await?
        else {
            self.console.data(
                &json!({"type": "result", "status": Status::Interrupted, "verdict": null, "run": null, "branch": null}),
            );
            return Ok(Exit::Interrupted);
        };
        let status = match verification.judgement.verdict() {
            Verdict::Proven | Verdict::Passed => Status::Done,
            Verdict::Unverified if self.flags.accept() == Some(Verdict::Unverified) => Status::Done,
            Verdict::Unverified | Verdict::NeedsReview => Status::Waiting,
            Verdict::Rejected => Status::Failed,
        };
        render::verification(self.console, &verification, status, markdown);
        Ok(status.into())
    }

    pub(super) async fn proof(&self, command: Option<ProofCommand>, signals: &mut Signals) -> Result<Exit, Problem> {
        let command = command.unwrap_or(ProofCommand::Show { revision: None });
        let (ProofCommand::Show { revision } | ProofCommand::Check { revision, .. }) = &command;
        let subject = match (revision, &self.flags.run) {
            (Some(revision), _) => Subject::Revision(revision),
            (None, Some(_)) => Subject::Run(self.chosen_run()?),
            (None, None) => Subject::Latest,
        };
        let opened = app::proofs::find(&self.engine, subject)?;
        let ProofCommand::Check { rerun, .. } = command else {
            render::proof(self.console, &opened);
            return Ok(Exit::Done);
        };
        let sandbox = rerun.then(|| self.flags.options());
        if signals.or(app::proofs::check(&self.engine, &opened, sandbox)).await?.is_none() {
            return Ok(Exit::Interrupted);
        }
        render::sound_proof(self.console, &opened, rerun);
        Ok(Exit::Done)
    }
}
