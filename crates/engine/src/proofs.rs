//! Drafts proofs and signs them.

use std::time::SystemTime;

use gate::proof::{Envelope, Evidence, Keys, Proof, Statement};
use protocol::{Judgement, Oid, Options, Problem};

use crate::engine::Engine;
use crate::masking::masked;

/// A signed proof.
pub struct Sealed {
    /// The text of the git note.
    pub note: Vec<u8>,
    pub digest: String,
    pub warning: Option<String>,
}

/// A proof that names no run, goal or approver yet.
pub fn draft(
    engine: &Engine,
    base: &Oid,
    options: Options,
    judgement: Judgement,
    checks: Vec<Evidence>,
) -> Result<Proof, Problem> {
    Ok(Proof {
        verdict: judgement.verdict(),
        base_commit: base.clone(),
        base_tree: engine.repo.tree_of(base)?,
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

pub fn seal(engine: &Engine, tree: &Oid, proof: Proof) -> Result<Sealed, Problem> {
    let proof = masked(engine.secrets(), proof)?;
    let (envelope, digest, warning) = Envelope::seal(&Statement::new(tree.clone(), proof), &keys(engine))?;
    let note = serde_json::to_string(&envelope).map_err(Problem::fault)? + "\n";
    Ok(Sealed { note: note.into_bytes(), digest, warning })
}

pub fn keys(engine: &Engine) -> Keys<'_> {
    Keys { repo: &engine.repo, env: &engine.env, home: &engine.home }
}
