//! Who signs a proof, and whose signature counts.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::text::headline;
use protocol::{Environment, Problem};
use repo::Repo;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

/// Keeps a signature of a proof from passing for one of a commit, and the reverse.
pub(super) const NAMESPACE: &str = "devagent-proof";
const OWN_KEY: &str = "signing-key";

pub struct Keys<'a> {
    pub repo: &'a Repo,
    pub env: &'a Environment,
    /// devagent's own data.
    pub home: &'a Path,
}

impl Keys<'_> {
    /// Signs with the user's key if git signs with SSH. If that fails, it signs with devagent's own, and a warning.
    pub(super) fn sign(&self, message: &[u8]) -> Result<(SshSig, Option<String>), Problem> {
        let warning = match self.users_key().map(|key| self.sign_as_user(&key, message)) {
            Some(Ok(signature)) => return Ok((signature, None)),
            Some(Err(why)) => {
                Some(format!("the proof is signed with devagent's key, because yours could not sign: {why}"))
            }
            None => None,
        };
        Ok((self.own_key()?.sign(NAMESPACE, HashAlg::Sha256, message).map_err(Problem::fault)?, warning))
    }

    /// Anyone can sign, so only these count: git's allowed signers, the user's own key, and devagent's.
    pub(super) fn owner(&self, key: &PublicKey) -> Option<String> {
        let is_it =
            |text: &str| PublicKey::from_openssh(text.trim()).is_ok_and(|parsed| parsed.key_data() == key.key_data());
        let is_its_secret = |path: &Path| {
            let secret = fs_err::read(path).ok().and_then(|text| PrivateKey::from_openssh(text).ok());
            secret.is_some_and(|private| private.public_key().key_data() == key.key_data())
        };
        let allowed =
            self.repo.config("gpg.ssh.allowedSignersFile").and_then(|file| fs_err::read(self.path(&file)).ok());
        let allowed = protocol::text::decode(&allowed.unwrap_or_default());
        let listed = allowed.lines().filter(|line| !line.trim_start().starts_with('#')).find_map(|line| {
            let words: Vec<&str> = line.split_whitespace().collect();
            // A key that is limited in time or use is left to ssh-keygen's own rules, and so is not taken here.
            let is_open = |option: &&str| {
                option.starts_with("namespaces=") && option.contains(NAMESPACE) && !option.contains('!')
            };
            let at = words.windows(2).position(|pair| is_it(&pair.join(" "))).filter(|at| *at > 0)?;
            words[1..at].iter().all(is_open).then(|| words[0].to_owned())
        });
        let is_users = self.users_key().is_some_and(|named| {
            let path = self.path(&named);
            let public = self.path(&format!("{}.pub", named.trim_end_matches(".pub")));
            is_it(named.trim_start_matches("key::"))
                || is_its_secret(&path)
                || fs_err::read_to_string(public).is_ok_and(|text| is_it(&text))
        });
        listed
            .or_else(|| is_users.then(|| "your SSH key".into()))
            .or_else(|| is_its_secret(&self.home.join(OWN_KEY)).then(|| "devagent's key on this machine".into()))
    }

    /// A path, or a public key whose secret an agent holds.
    fn users_key(&self) -> Option<String> {
        self.repo.config("user.signingKey").filter(|_| self.repo.config("gpg.format").as_deref() == Some("ssh"))
    }

    fn sign_as_user(&self, key: &str, message: &[u8]) -> Result<SshSig, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let file = |name: &str, content: &[u8]| {
            let path = folder.path().join(name);
            fs_err::write(&path, content).map(|()| path).map_err(|error| error.to_string())
        };
        let literal = key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key));
        let key = literal.map_or_else(|| Ok(self.path(key)), |text| file("key.pub", text.as_bytes()))?;
        let program = self.repo.config("gpg.ssh.program").unwrap_or_else(|| "ssh-keygen".into());
        let mut command = Command::new(self.env.find_program(&program).ok_or(format!("{program} is not installed"))?);
        command.args(["-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key).arg(file("proof", message)?);
        // A key with a passphrase must be in an agent: nobody may be there to type it.
        command.env_clear().envs(self.env.iter()).env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        let output = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
        let signature = fs_err::read(folder.path().join("proof.sig")).ok().and_then(|pem| SshSig::from_pem(pem).ok());
        signature.ok_or_else(|| {
            headline(String::from_utf8_lossy(&output.stderr).trim_end().rsplit('\n').next().unwrap_or_default(), 200)
        })
    }

    /// Made on first use, readable only by the user.
    fn own_key(&self) -> Result<PrivateKey, Problem> {
        let path = self.home.join(OWN_KEY);
        if !path.exists() {
            let mut seed = [0; 32];
            getrandom::fill(&mut seed).map_err(Problem::fault)?;
            let text = PrivateKey::from(Ed25519Keypair::from_seed(&seed))
                .to_openssh(LineEnding::LF)
                .map_err(Problem::fault)?;
            let mut file = tempfile::NamedTempFile::new_in(self.home).map_err(Problem::fault)?;
            file.write_all(text.as_bytes()).map_err(Problem::fault)?;
            // If another process was first, its key is the one.
            let _ = file.persist_noclobber(&path);
        }
        PrivateKey::from_openssh(fs_err::read(&path).map_err(Problem::fault)?).map_err(|error| {
            Problem::fault(format!("{} is not a usable key: {error}", path.display())).with_remedy(
                "Restore it, or delete it to get a new one. Proofs that it signed are then no longer trusted.",
            )
        })
    }

    fn path(&self, setting: &str) -> PathBuf {
        self.repo.root().join(self.env.expand(setting))
    }
}
