//! Turns an embedding model's name into a folder on this machine. It is small, so it is kept as it was published.

use std::path::PathBuf;

use model::Notices;

use super::name::{Choice, Repository, Source};
use super::{Claim, Store, download};
use crate::encoder::{Config, OPTIONAL, REQUIRED, WEIGHTS};
use crate::error::{Error, Result};

/// It appears by a rename, under the lock of the model's folder.
const FINISHED: &str = "encoder";

impl Store {
    /// Where the model's files are, or will be.
    pub fn encoder_location(&self, name: &str) -> PathBuf {
        let Ok(Source::Hub(repository)) = Source::parse(name) else { return name.into() };
        let own = self.cache.join(repository.folder_name()).join(FINISHED);
        // A snapshot holds only the files that some other program asked for, and the optional ones change the vectors.
        let is_whole = |folder: &PathBuf| REQUIRED.iter().chain(&OPTIONAL).all(|file| folder.join(file).exists());
        self.hub.snapshot(&repository.id).filter(|folder| !own.exists() && is_whole(folder)).unwrap_or(own)
    }

    pub async fn obtain_encoder(&self, name: &str, notices: Notices<'_>) -> Result<PathBuf> {
        let location = self.encoder_location(name);
        match Source::parse(name)? {
            Source::Local(path) if path.is_dir() => {}
            Source::Hub(repository) if repository.choice == Choice::Default => {
                if !location.exists() {
                    self.download_encoder(&repository, notices).await?;
                }
            }
            _ => return Err(Error::Unsupported("an embedding model in a single file".into())),
        }
        Ok(location)
    }

    async fn download_encoder(&self, repository: &Repository, notices: Notices<'_>) -> Result<()> {
        let remote = self.hub.connect(&repository.id)?;
        let folder = self.cache.join(repository.folder_name());
        let Some(_claim) = Claim::unless_it_has(&folder, FINISHED, notices).await? else { return Ok(()) };
        let files = remote.list_if_online(notices).await?;
        let listed = |name: &str| files.iter().find(|file| file.path == name);
        if let Some(missing) = REQUIRED.iter().find(|name| listed(name).is_none()) {
            return Err(Error::Unsupported(format!("a repository without {missing}")));
        }
        let partial = folder.join(FINISHED).with_extension("partial");
        for file in OPTIONAL.iter().chain(&REQUIRED).filter_map(|name| listed(name)) {
            if file.path == WEIGHTS {
                // Refuse an architecture before its weights arrive.
                Config::read(&partial)?;
            }
            let target = partial.join(&file.path);
            fs_err::create_dir_all(target.parent().unwrap_or(&partial))?;
            download::fetch(&remote, file, &target, notices).await?;
        }
        Ok(fs_err::rename(partial, folder.join(FINISHED))?)
    }
}
