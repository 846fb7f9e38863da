//! What all the workbenches on one base have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use protocol::{Environment, Oid, SandboxKind};
use repo::{Repo, together};
use sandbox::{Backend, Kind, Services};

use crate::error::Result;
use crate::python::Python;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::tree::Tree;
use crate::{node, sides};

pub struct Site {
    pub(crate) repo: Repo,
    /// Its id is the base's commit.
    pub(crate) base: Tree,
    pub(crate) settings: Settings,
    /// The build that comes before any command.
    pub(crate) prepare: Vec<String>,
    pub(crate) secrets: Secrets,
    pub(crate) services: Services,
    pub(crate) backend: Backend,
    pub(crate) python: Python,
    pub(crate) env: Environment,
    pub(crate) ignored: Vec<String>,
    /// devagent's own data, which commands must not see.
    pub(crate) home: PathBuf,
}

impl Site {
    /// `base` is a commit.
    pub fn new(
        repo: &Repo,
        base: &Oid,
        kind: SandboxKind,
        env: &Environment,
        home: &Path,
        services: &Services,
    ) -> Result<Arc<Self>> {
        let kind = match kind {
            SandboxKind::Bubblewrap => Kind::Bubblewrap,
            SandboxKind::None => Kind::None,
        };
        let ((backend, base), ignored) =
            together(|| together(|| Backend::detect(kind, env), || Tree::open(repo, base)), || repo.ignored());
        let backend = backend?;
        let (base, mut ignored) = (base?, ignored?);
        // Such a file would bend the base's run as well as the candidate's, and so go unseen.
        ignored.retain(|path| !sides::is_runners_name(path));
        let settings = Settings::of(&base)?;
        let passed = services.files.iter().filter_map(|file| fs_err::read_to_string(repo.root().join(file)).ok());
        let named = services.variables.iter().filter_map(|name| Some(format!("{name}={}", env.get(name)?)));
        let secrets = Secrets::of(&base, passed.chain(named))?;
        let python = Python::find(repo.root(), &ignored, &base, env);
        let (repo, env, home, prepare) = (repo.clone(), env.clone(), home.to_owned(), settings.prepare.clone());
        let mut site = Self {
            repo,
            base,
            settings,
            prepare,
            secrets,
            services: services.clone(),
            backend,
            python,
            env,
            ignored,
            home,
        };
        if site.prepare.is_empty() {
            site.prepare = node::build_for_tests(&site).into_iter().collect();
        }
        Ok(Arc::new(site))
    }

    /// The base's files, sorted.
    pub fn files(&self) -> &[String] {
        &self.base.files
    }
}
