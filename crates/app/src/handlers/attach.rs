//! Gathers what goes with a message: `--attach`, uploads, and the files and links that its words name.

use std::cell::RefCell;
use std::path::Path;

use base64::Engine as _;
use engine::Driver;
use protocol::text::some_of;
use protocol::{Command, Problem};
use tempfile::TempDir;

use super::Context;
use crate::attachments;
use crate::frontend::Frontend;
use crate::interrupt::Abort;
use crate::request::Upload;

/// The sources that go with the next message only.
pub(crate) struct PendingAttachments(RefCell<Vec<String>>);

impl PendingAttachments {
    pub fn new(sources: Vec<String>) -> Self {
        Self(sources.into())
    }

    pub fn replace(&self, sources: Vec<String>) {
        self.0.replace(sources);
    }
}

/// Says what was left out, if it is dropped with sources because an interruption ended the reading.
struct Unread<'a> {
    sources: &'a [String],
    frontend: &'a dyn Frontend,
}

impl Drop for Unread<'_> {
    fn drop(&mut self) {
        if !self.sources.is_empty() {
            let sources = some_of(self.sources, 8);
            self.frontend.note(format!("your words are kept, but these were not attached: {sources}"));
        }
    }
}

/// Reads and stores the pending sources and those that the words name, and returns the command that attaches them.
pub(crate) async fn read(cx: Context<'_>, words: &str) -> Result<Option<Command>, Problem> {
    let env = &cx.config.platform.env;
    let mut sources = cx.attachments.0.take();
    sources.extend(attachments::sources_in(words, &cx.config.invocation.folder, env.get("HOME").map(Path::new)));
    if sources.is_empty() {
        return Ok(None);
    }
    let web = cx.config.settings.research(env, cx.engine.root())?.web;
    let mut unread = Unread { sources: &sources, frontend: cx.frontend };
    let (attachments, notes) = attachments::store(cx.engine, &web, &sources).await?;
    unread.sources = &[];
    drop(unread);
    cx.notes(&notes);
    Ok((!attachments.is_empty()).then_some(Command::Attach { attachments }))
}

/// Attaches what goes with the words to a run that this process drives.
pub(super) async fn to_run(cx: Context<'_>, driver: &Driver<'_>, words: &str) -> Result<(), Abort> {
    if let Some(command) = cx.interrupt.guard(read(cx, words)).await? {
        driver.obey(command)?;
    }
    Ok(())
}

/// Writes uploads below `home`, which only its owner reads, and returns their paths. They last as long as the folder.
pub(crate) fn save_uploads(files: Vec<Upload>, home: &Path) -> Result<(TempDir, Vec<String>), Problem> {
    let uploads = home.join("uploads");
    let folder = fs_err::create_dir_all(&uploads).and_then(|()| TempDir::new_in(uploads)).map_err(Problem::fault)?;
    let mut paths = Vec::new();
    for (index, file) in files.into_iter().enumerate() {
        let bytes = base64::prelude::BASE64_STANDARD.decode(&file.base64);
        let bytes = bytes.map_err(|error| Problem::usage(format!("a file is not in base64: {error}")))?;
        let name = Path::new(&file.name).file_name().filter(|name| name.len() <= 200 && !file.name.contains('\0'));
        // Each file has a folder of its own, since two may have the same name.
        let own_folder = folder.path().join(index.to_string());
        let path = own_folder.join(name.unwrap_or("file".as_ref()));
        fs_err::create_dir(own_folder).and_then(|()| fs_err::write(&path, bytes)).map_err(Problem::fault)?;
        paths.push(path.display().to_string());
    }
    Ok((folder, paths))
}
