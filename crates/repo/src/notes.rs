//! devagent's own git notes.

use protocol::Oid;

use crate::{Repo, Result, git};

const NOTES: &str = "--ref=refs/notes/devagent";
const LATEST: &str = "refs/devagent/latest-note";
pub(crate) const REFS: [&str; 2] = ["refs/notes/devagent", LATEST];

impl Repo {
    /// Puts the note on each of those commits or trees, in place of any that they have.
    pub fn annotate(&self, objects: &[&Oid], note: &[u8]) -> Result<()> {
        // Compressing a large note is slow, and git does it anyway when it next packs its objects.
        let git = self.git.clone().with_settings((note.len() > 1 << 20).then_some(("core.looseCompression", "0")));
        let blob = git::oid(&git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], note)?);
        for object in objects {
            self.author().run(&["notes", NOTES, "add", "--force", "-C", blob.as_str(), object.as_str()])?;
        }
        self.set_ref(LATEST, &blob)
    }

    pub fn note(&self, object: &Oid) -> Result<Option<Vec<u8>>> {
        self.git.query(&["notes", NOTES, "show", object.as_str()], &[])
    }

    /// The note that was last written in this repository.
    pub fn latest_note(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.objects(std::iter::once(LATEST.to_owned()))?.pop().flatten().map(|object| object.content))
    }
}
