//! Builds what a check needs of the components, upstream first.

use protocol::Oid;
use sandbox::Output;
use syntax::Language;
use workspace::Build;

use super::CheckExecutor;
use crate::check::Check;
use crate::error::Result;
use crate::monorepo;

impl CheckExecutor {
    /// Gives the output of the build that failed. One that was only discovered counts if it works on the base.
    pub(super) async fn build_for(&mut self, tree: &Oid, check: &Check) -> Result<Option<Output>> {
        self.bench.exchange().await?;
        // A build that nobody named was found for the JavaScript tests, and those of other languages do without it.
        let abilities = check.runner.abilities();
        let is_for_others = !abilities.languages.is_empty() && !abilities.supports(Language::JavaScript);
        let is_needed = !self.project_env.settings.prepare.is_empty() || !is_for_others;
        if let Some(failure) = self.bench.failed_build().filter(|_| is_needed) {
            return Ok(Some(failure.clone()));
        }
        let builds = monorepo::builds_for(&self.project_env, check);
        let mut at = 0;
        while let Some(build) = builds.get(at) {
            at += 1;
            let is_useless = self.builds_on_base.get(&build.label) == Some(&false);
            let failure = if is_useless { None } else { self.bench.build(build).await? };
            if build.discovered && !self.builds_on_base.contains_key(&build.label) {
                if *tree == self.base {
                    self.builds_on_base.insert(build.label.clone(), failure.is_none());
                } else if failure.is_some() {
                    self.try_on_base(&builds[..at], tree).await?;
                    at = 0;
                }
            } else if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    async fn try_on_base(&mut self, builds: &[Build], tree: &Oid) -> Result<()> {
        self.bench.switch(&self.base).await?;
        for build in builds {
            let works = self.bench.build(build).await?.is_none();
            if build.discovered {
                self.builds_on_base.insert(build.label.clone(), works);
            }
        }
        Ok(self.bench.switch(tree).await?)
    }

    pub fn notes_on_builds(&self) -> impl Iterator<Item = String> {
        let failed = self.builds_on_base.iter().filter(|(_, works)| !**works);
        failed.map(|(label, _)| format!("`{label}` fails on the base, so the checks ran without that build"))
    }
}
