//! The permissions that a person gave for good, by repository. They are in a file of their own, for people to edit.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use protocol::text::decode;
use protocol::{Grant, Grants, Problem, Request};

const FILE: &str = "grants.json";

type ByRepository = BTreeMap<String, Vec<Request>>;

/// A run's grants, together with the lasting ones.
pub fn with_lasting(mut grants: Grants, lasting: Vec<Request>) -> Grants {
    for request in lasting {
        grants.add(request, Grant::Always);
    }
    grants
}

pub(crate) fn lasting(home: &Path, root: &Path) -> Result<Vec<Request>, Problem> {
    Ok(read(home)?.remove(&key(root)).unwrap_or_default())
}

pub(crate) fn grant_always(home: &Path, root: &Path, request: Request) -> Result<(), Problem> {
    let request = Request { detail: String::new(), ..request };
    update(home, |all| {
        let own = all.entry(key(root)).or_default();
        own.retain(|known| *known != request);
        own.push(request);
    })
}

/// Gives the checkout at `root` the permissions that it was given while it was at `old_root`.
pub fn take_over(home: &Path, old_root: &Path, root: &Path) -> Result<(), Problem> {
    update(home, |all| {
        let Some(mut moved) = all.remove(&key(old_root)) else { return };
        let own = all.entry(key(root)).or_default();
        moved.retain(|request| !own.contains(request));
        own.extend(moved);
    })
}

fn key(root: &Path) -> String {
    root.to_string_lossy().into_owned()
}

/// The file is replaced and not rewritten, so it is the folder that is locked against other processes.
fn update(home: &Path, change: impl FnOnce(&mut ByRepository)) -> Result<(), Problem> {
    let folder = fs_err::File::open(home).map_err(Problem::fault)?;
    // Some network file systems cannot lock a folder, and a permission must still be stored there.
    let _ = folder.file().lock();
    let before = read(home)?;
    let mut all = before.clone();
    change(&mut all);
    if all == before {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(home).map_err(Problem::fault)?;
    serde_json::to_writer_pretty(&mut file, &all).map_err(Problem::fault)?;
    file.persist(home.join(FILE)).map(drop).map_err(Problem::fault)
}

fn read(home: &Path) -> Result<ByRepository, Problem> {
    let path = home.join(FILE);
    match fs_err::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        bytes => serde_json::from_str(&decode(&bytes.map_err(Problem::fault)?)).map_err(|error| {
            Problem::usage(format!("{} cannot be used: {error}", path.display()))
                .with_remedy("Mend that file, or delete it to be asked again.")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permissions_that_are_given_at_the_same_time_are_all_kept() {
        let home = tempfile::tempdir().unwrap();
        let request =
            Request { permission: protocol::Permission::Network, subject: String::new(), detail: String::new() };
        std::thread::scope(|scope| {
            for number in 0..32 {
                let home = home.path();
                let request = request.clone();
                scope.spawn(move || grant_always(home, Path::new(&format!("/project-{number}")), request).unwrap());
            }
        });
        assert_eq!(read(home.path()).unwrap().len(), 32);
    }
}
