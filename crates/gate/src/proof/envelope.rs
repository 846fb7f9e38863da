//! A DSSE envelope whose signature is an SSH one, as `ssh-keygen -Y sign` makes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::{Problem, ProblemKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use ssh_key::{HashAlg, PublicKey, SshSig};

use super::Statement;
use super::keys::{Keys, NAMESPACE};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Signature; 1],
}

#[derive(Serialize, Deserialize)]
struct Signature {
    keyid: String,
    sig: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Signer {
    pub fingerprint: String,
    /// The public key, as a line of an `allowed_signers` file has it.
    pub key: String,
    /// Whose key it is, if this user trusts it.
    pub name: Option<String>,
}

impl Envelope {
    /// The envelope, the statement's digest, and a warning if the user's own key could not be used.
    pub fn seal(statement: &Statement, keys: &Keys<'_>) -> Result<(Self, String, Option<String>), Problem> {
        let payload = serde_json::to_vec(statement).map_err(Problem::fault)?;
        let (signature, warning) = keys.sign(&signed_form(&payload))?;
        let pem = signature.to_pem(ssh_key::LineEnding::LF).map_err(Problem::fault)?;
        let keyid = signature.public_key().fingerprint(HashAlg::Sha256).to_string();
        let signatures = [Signature { keyid, sig: BASE64_STANDARD.encode(pem) }];
        let envelope =
            Self { payload_type: PAYLOAD_TYPE.into(), payload: BASE64_STANDARD.encode(&payload), signatures };
        Ok((envelope, digest(&payload), warning))
    }

    /// The statement, its digest and its signer, if the signature is of these very bytes.
    pub fn open(note: &[u8], keys: &Keys<'_>) -> Result<(Statement, String, Signer), Problem> {
        let invalid = |why: &str| {
            Problem::new(ProblemKind::Refused, format!("the proof {why}"))
                .with_remedy("`devagent verify` issues a new one.")
        };
        let decoded = serde_json::from_slice::<Self>(note)
            .ok()
            .filter(|envelope| envelope.payload_type == PAYLOAD_TYPE)
            .and_then(|envelope| {
                let signature = SshSig::from_pem(BASE64_STANDARD.decode(&envelope.signatures[0].sig).ok()?).ok()?;
                Some((BASE64_STANDARD.decode(&envelope.payload).ok()?, signature))
            });
        let (payload, signature) = decoded.ok_or_else(|| invalid("is damaged: its note is not a signed envelope"))?;
        let key = PublicKey::from(signature.public_key().clone());
        key.verify(NAMESPACE, &signed_form(&payload), &signature)
            .map_err(|_| invalid("was changed after it was signed"))?;
        let statement = serde_json::from_slice(&payload).ok().filter(Statement::is_known);
        let statement = statement.ok_or_else(|| invalid("is of a kind that this version does not know"))?;
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let name = keys.owner(&key);
        Ok((statement, digest(&payload), Signer { fingerprint, key: key.to_openssh().map_err(Problem::fault)?, name }))
    }
}

/// DSSE's pre-authentication encoding.
fn signed_form(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

fn digest(payload: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(payload)))
}
