//! Without a sandbox, the checks may be running the user's own copy of the code.

use index::Language;
use protocol::{Judgement, Verdict};

use super::{Change, Gate};
use crate::check::Check;
use crate::error::Result;
use crate::is_test_file;
use crate::results::Outcome;

impl Gate {
    /// Ruins the changed source files on purpose, and requires some check to notice.
    pub(super) async fn make_sure_it_is_seen(
        &mut self,
        checks: &[Check],
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let sources =
            change.edits.0.iter().filter(|(path, it)| it.after.text.is_some() && Language::of(path).is_some());
        let mut sources: Vec<&String> = sources.map(|(path, _)| path).collect();
        if self.site.backend.mounts() || judgement.verdict() != Verdict::Passed || sources.is_empty() {
            return Ok(());
        }
        if sources.iter().any(|path| !is_test_file(path)) {
            sources.retain(|path| !is_test_file(path));
        }
        let ruined: Vec<_> = sources.into_iter().map(|path| (path.clone(), b"(((\n".to_vec())).collect();
        let tree = self.site.repo.with_files(&change.tree.id, &ruined)?;
        for check in checks {
            let whole = self.trials.results(&change.tree.id, check).await?.count(Outcome::Passed);
            if self.trials.results(&tree, check).await?.count(Outcome::Passed) < whole {
                return Ok(());
            }
        }
        judgement.unverified = Some(
            "the checks stay green when the changed files are broken on purpose, so without a sandbox they may be \
             running another copy of the code"
                .into(),
        );
        Ok(())
    }
}
