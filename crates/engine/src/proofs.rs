//! Drafts proofs and signs them.

use std::time::SystemTime;

use gate::proof::{Envelope, Evidence, Keys, Proof, Statement};
use protocol::{Judgement, Oid, Options, Problem};

use crate::runs::Engine;

pub struct Sealed {
    pub note: Vec<u8>,
    pub digest: String,
    pub warning: Option<String>,
}

impl Engine {
    pub fn draft(
        &self,
        base: &Oid,
        options: Options,
        judgement: Judgement,
        checks: Vec<Evidence>,
    ) -> Result<Proof, Problem> {
        Ok(Proof {
            verdict: judgement.verdict(),
            base_commit: base.clone(),
            base_tree: self.repo.tree_of(base)?,
            run: None,
            goal: None,
            approved_by: None,
            options,
            judgement,
            checks,
            devagent: env!("CARGO_PKG_VERSION").into(),
            issued_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        })
    }

    pub fn seal(&self, tree: &Oid, proof: Proof) -> Result<Sealed, Problem> {
        let proof = crate::masking::masked(self.repo.secrets(), proof)?;
        let (envelope, digest, warning) = Envelope::seal(&Statement::new(tree.clone(), proof), &self.keys())?;
        let note = serde_json::to_string(&envelope).map_err(Problem::fault)? + "\n";
        Ok(Sealed { note: note.into_bytes(), digest, warning })
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys { repo: &self.repo, env: &self.env, home: &self.home }
    }
}
