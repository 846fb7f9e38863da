//! The permissions that a person gave for good, by repository. They are in a file of their own, for people to edit.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use protocol::text::decode;
use protocol::{Grant, Grants, Problem, Request};

use crate::pool::Call;
use crate::runs::Engine;

const FILE: &str = "grants.json";

impl Engine {
    /// Those of a run, with the repository's.
    pub(crate) fn grants(&self, mut grants: Grants) -> Result<Grants, Problem> {
        for request in self.standing_grants()? {
            grants.add(request, Grant::Always);
        }
        Ok(grants)
    }

    pub(crate) fn standing_grants(&self) -> Result<Vec<Request>, Problem> {
        match &self.uplink {
            Some(uplink) => uplink.ask(Call::Grants),
            None => Ok(self.stored_grants()?.remove(&*self.root().to_string_lossy()).unwrap_or_default()),
        }
    }

    pub(crate) fn grant_always(&self, request: Request) -> Result<(), Problem> {
        let mut all = self.stored_grants()?;
        let request = Request { detail: String::new(), ..request };
        let own = all.entry(self.root().to_string_lossy().into_owned()).or_default();
        own.retain(|known| *known != request);
        own.push(request);
        self.store_grants(&all)
    }

    /// Takes over the permissions that this checkout was given while it was at another path.
    pub fn take_grants_from(&self, old_root: &Path) -> Result<(), Problem> {
        let mut all = self.stored_grants()?;
        let Some(mut moved) = all.remove(&*old_root.to_string_lossy()) else { return Ok(()) };
        let own = all.entry(self.root().to_string_lossy().into_owned()).or_default();
        moved.retain(|request| !own.contains(request));
        own.extend(moved);
        self.store_grants(&all)
    }

    fn store_grants(&self, all: &BTreeMap<String, Vec<Request>>) -> Result<(), Problem> {
        let mut file = tempfile::NamedTempFile::new_in(&self.home).map_err(Problem::fault)?;
        serde_json::to_writer_pretty(&mut file, all).map_err(Problem::fault)?;
        file.persist(self.home.join(FILE)).map(drop).map_err(Problem::fault)
    }

    fn stored_grants(&self) -> Result<BTreeMap<String, Vec<Request>>, Problem> {
        let path = self.home.join(FILE);
        match fs_err::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
            bytes => serde_json::from_str(&decode(&bytes.map_err(Problem::fault)?)).map_err(|error| {
                Problem::usage(format!("{} cannot be used: {error}", path.display()))
                    .with_remedy("Mend that file, or delete it to be asked again.")
            }),
        }
    }
}
