//! Turns a model's name into a GGUF file on this machine.
//!
//! Each model has a folder in the cache. Its finished file appears by a rename, under the folder's lock.

mod download;
mod encoder;
mod hub;
mod name;

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::Duration;

use model::{Notice, Notices};
use protocol::Environment;
use ring::digest;

use crate::checkpoint::{Checkpoint, Config, DESCRIPTIONS, is_weights};
use crate::error::{Error, Result};
use crate::job::Job;
use hub::{Hub, Remote};
use name::{Choice, Repository, Source};

const FINISHED: &str = "model.gguf";
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct Store {
    cache: PathBuf,
    hub: Hub,
}

impl Store {
    pub fn new(cache: PathBuf, env: &Environment) -> Self {
        Self { cache, hub: Hub::new(env) }
    }

    /// Where the model's files are, for a message.
    pub fn location(&self, name: &str) -> PathBuf {
        let Ok(Source::Hub(repository)) = Source::parse(name) else { return name.into() };
        let folder = self.cache.join(repository.folder_name());
        self.shared_gguf(&repository).filter(|_| !folder.join(FINISHED).exists()).unwrap_or(folder)
    }

    pub async fn obtain(&self, name: &str, notices: Notices<'_>) -> Result<PathBuf> {
        match Source::parse(name)? {
            Source::Local(path) if path.is_dir() => self.obtain_folder(path, notices).await,
            Source::Local(path) => Ok(path),
            Source::Hub(repository) => self.obtain_repository(&repository, notices).await,
        }
    }

    async fn obtain_folder(&self, path: PathBuf, notices: Notices<'_>) -> Result<PathBuf> {
        let files = file_names(&path)?;
        if !files.iter().any(|name| is_weights(name)) {
            let file = Choice::Default.pick(files.iter().map(String::as_str)).ok_or_else(|| {
                Error::unavailable(
                    "the folder has neither model.safetensors nor one clear GGUF file",
                    "Give the path of a GGUF file, or of a checkpoint's folder.",
                )
            })?;
            return Ok(path.join(file));
        }
        let folder = self.cache.join(format!("local-{}", fingerprint(&path, &files)?));
        if let Some(claim) = Claim::unless_finished(&folder, notices).await? {
            Job::run(notices, move |job| claim.quantise(&Checkpoint::open(&path)?, job)).await?;
        }
        Ok(folder.join(FINISHED))
    }

    async fn obtain_repository(&self, repository: &Repository, notices: Notices<'_>) -> Result<PathBuf> {
        let folder = self.cache.join(repository.folder_name());
        let finished = folder.join(FINISHED);
        if let Some(file) = self.shared_gguf(repository).filter(|_| !finished.exists()) {
            return Ok(file);
        }
        let Some(claim) = Claim::unless_finished(&folder, notices).await? else { return Ok(finished) };
        let snapshot = self.hub.snapshot(&repository.id).filter(|_| repository.choice == Choice::Default);
        // A snapshot holds only the files that some other program asked for, which may be too few.
        match Job::run(notices, |_| Ok(snapshot.and_then(|path| Checkpoint::open(&path).ok()))).await? {
            Some(checkpoint) => Job::run(notices, move |job| claim.quantise(&checkpoint, job)).await?,
            None => self.download(repository, claim, notices).await?,
        }
        Ok(finished)
    }

    /// The wanted GGUF file, if the user's Hugging Face cache has it.
    fn shared_gguf(&self, repository: &Repository) -> Option<PathBuf> {
        let snapshot = self.hub.snapshot(&repository.id)?;
        let files = file_names(&snapshot).ok()?;
        Some(snapshot.join(repository.choice.pick(files.iter().map(String::as_str))?))
    }

    async fn download(&self, repository: &Repository, claim: Claim, notices: Notices<'_>) -> Result<()> {
        let remote = self.hub.connect(&repository.id)?;
        let files = remote.list(notices).await?;
        let downloads = claim.folder.join("downloads");
        fs_err::create_dir_all(&downloads)?;
        let fetch = async |remote: &Remote, wanted: fn(&str) -> bool| -> Result<()> {
            for file in files.iter().filter(|file| wanted(&file.path)) {
                download::fetch(remote, file, &downloads.join(&file.path), notices).await?;
            }
            Ok(())
        };
        if repository.choice == Choice::Default && files.iter().any(|file| is_weights(&file.path)) {
            fetch(&remote, |name| DESCRIPTIONS.contains(&name)).await?;
            // Refuse an architecture before gigabytes of it arrive.
            Config::read(&downloads)?;
            fetch(&remote, is_weights).await?;
            return Job::run(notices, move |job| {
                claim.quantise(&Checkpoint::open(&downloads)?, job)?;
                Ok(fs_err::remove_dir_all(downloads)?)
            })
            .await;
        }
        let path = repository.choice.pick(files.iter().map(|file| file.path.as_str()));
        let file = files.iter().find(|file| Some(file.path.as_str()) == path).ok_or_else(|| {
            Error::unavailable(
                "the repository has neither model.safetensors nor a matching GGUF file in one part",
                "Name one of its files, as OWNER/REPO/FILE.gguf.",
            )
        })?;
        download::fetch(&remote, file, &downloads.join(FINISHED), notices).await?;
        fs_err::rename(downloads.join(FINISHED), claim.folder.join(FINISHED))?;
        Ok(fs_err::remove_dir_all(downloads)?)
    }
}

/// The sole right to write in a model's folder. It ends when this is dropped, or with the process.
struct Claim {
    folder: PathBuf,
    _lock: std::fs::File,
}

impl Claim {
    /// Waits for any other writer, which may finish the model meanwhile.
    async fn unless_finished(folder: &Path, notices: Notices<'_>) -> Result<Option<Self>> {
        Self::unless_it_has(folder, FINISHED, notices).await
    }

    async fn unless_it_has(folder: &Path, finished: &str, notices: Notices<'_>) -> Result<Option<Self>> {
        let is_finished = || folder.join(finished).exists();
        if is_finished() {
            return Ok(None);
        }
        fs_err::create_dir_all(folder)?;
        let (lock, _) = fs_err::File::create(folder.join("lock"))?.into_parts();
        let mut notice = Some(Notice::Preparing { what: "waiting for another process to prepare the model".into() });
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok((!is_finished()).then(|| Self { folder: folder.to_owned(), _lock: lock })),
                Err(TryLockError::WouldBlock) => notice.take().into_iter().for_each(notices),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    fn quantise(&self, checkpoint: &Checkpoint, job: &Job) -> Result<()> {
        job.announce("quantising the model to 8 bits, which is done only once".into())?;
        checkpoint.quantise(&self.folder.join(FINISHED), job)
    }
}

fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        names.extend(entry?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}

/// Changes when the checkpoint does, without reading its weights.
fn fingerprint(folder: &Path, files: &[String]) -> Result<String> {
    let mut hash = digest::Context::new(&digest::SHA256);
    hash.update(fs_err::canonicalize(folder)?.as_os_str().as_encoded_bytes());
    for name in files.iter().filter(|name| is_weights(name) || DESCRIPTIONS.contains(&name.as_str())) {
        let metadata = fs_err::metadata(folder.join(name))?;
        let modified = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        hash.update(format!("\0{name}\0{}\0{}", metadata.len(), modified.as_nanos()).as_bytes());
    }
    Ok(download::hex(&hash.finish().as_ref()[..8]))
}
