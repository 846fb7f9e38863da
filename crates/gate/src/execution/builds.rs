//! Builds what a check needs of the components, upstream first.

use std::collections::BTreeMap;
use std::sync::Mutex;

use protocol::Oid;
use sandbox::Output;
use syntax::Language;
use workspace::{Build, Workbench};

use super::memo::lock;
use crate::check::Check;
use crate::error::Result;
use crate::monorepo;

pub(crate) struct Builds {
    base: Oid,
    /// Whether each discovered build works on the base, by its label.
    on_base: Mutex<BTreeMap<String, bool>>,
}

impl Builds {
    pub fn new(base: &Oid) -> Self {
        Self { base: base.clone(), on_base: Mutex::default() }
    }

    /// Gives the output of the build that failed. One that was only discovered counts if it works on the base.
    pub async fn run(&self, bench: &mut Workbench, tree: &Oid, check: &Check) -> Result<Option<Output>> {
        bench.exchange().await?;
        // A build that nobody named was found for the JavaScript tests, and those of other languages do without it.
        let abilities = check.runner.abilities();
        let is_for_others = !abilities.languages.is_empty() && !abilities.supports(Language::JavaScript);
        let is_needed = !bench.project_env().settings.prepare.is_empty() || !is_for_others;
        if let Some(failure) = bench.failed_build().filter(|_| is_needed) {
            return Ok(Some(failure.clone()));
        }
        let builds = monorepo::builds_for(bench.project_env(), check);
        let mut at = 0;
        while let Some(build) = builds.get(at) {
            at += 1;
            let works_on_base = lock(&self.on_base).get(&build.label).copied();
            let failure = if works_on_base == Some(false) { None } else { bench.build(build).await? };
            if build.discovered && works_on_base.is_none() {
                if *tree == self.base {
                    lock(&self.on_base).insert(build.label.clone(), failure.is_none());
                } else if failure.is_some() {
                    self.try_on_base(bench, &builds[..at], tree).await?;
                    at = 0;
                }
            } else if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    async fn try_on_base(&self, bench: &mut Workbench, builds: &[Build], tree: &Oid) -> Result<()> {
        bench.switch(&self.base).await?;
        for build in builds {
            let works = bench.build(build).await?.is_none();
            if build.discovered {
                lock(&self.on_base).insert(build.label.clone(), works);
            }
        }
        Ok(bench.switch(tree).await?)
    }

    pub fn notes(&self) -> Vec<String> {
        let on_base = lock(&self.on_base);
        let failed = on_base.iter().filter(|(_, works)| !**works);
        failed.map(|(label, _)| format!("`{label}` fails on the base, so the checks ran without that build")).collect()
    }
}
