//! A model's edits to text files. Every byte outside an edit is kept, and a call changes all its files or none.

mod diff;
mod document;
mod error;
mod hunk;
mod locate;
mod placeholder;
mod replace;

use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt};

use self::diff::Action;
use self::document::Document;
pub use self::error::{EditError, Fault};
use crate::objects::is_lfs_pointer;
use crate::transaction::{self, Content, Write};

/// The most bytes in a file that is read or written, and in a diff.
const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

/// One file's text, as [`Files::read`] gives it, before and after. `None` means that there was no file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edited {
    /// The file's path, with links resolved.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The files below one folder. No path or link leads out of it, or into a `.git`.
pub struct Files {
    dir: Dir,
    root: PathBuf,
}

/// A file with changes that are not yet written.
struct Draft {
    path: PathBuf,
    executable: bool,
    before: Option<Document>,
    after: Option<Document>,
}

impl Files {
    pub fn open(root: &Path) -> Result<Self, EditError> {
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority());
        Ok(Self { dir: dir.map_err(|error| Fault::Io(error).at(&root.to_string_lossy()))?, root: root.to_owned() })
    }

    /// The text with LF endings and no byte-order mark. A file that is not UTF-8 is read as Latin-1.
    pub fn read(&self, path: &str) -> Result<String, EditError> {
        let document = self.draft(path).and_then(|draft| draft.before.ok_or(Fault::Missing));
        Ok(document.map_err(|fault| fault.at(path))?.shown().to_owned())
    }

    /// Creates or overwrites a file. One that exists keeps its encoding, line endings and mode.
    pub fn write(&self, path: &str, content: &str) -> Result<Vec<Edited>, EditError> {
        self.change(path, |before| before.map_or_else(|| Document::new(content), |before| before.rewritten(content)))
    }

    /// Each `old` must occur once in the file as it was before the call.
    pub fn replace(&self, path: &str, replacements: &[Replacement]) -> Result<Vec<Edited>, EditError> {
        self.change(path, |before| match (before, replacements) {
            (Some(before), _) => before.spliced(replace::splices(before, replacements)?, None),
            (None, [only]) if only.old.is_empty() => Document::new(&only.new),
            (None, _) => Err(Fault::Missing),
        })
    }

    /// Applies a unified diff. `default_path` is for hunks that no file header precedes.
    pub fn patch(&self, diff: &str, default_path: Option<&str>) -> Result<Vec<Edited>, EditError> {
        let mut drafts: Vec<(Draft, Vec<diff::Hunk>)> = Vec::new();
        for section in diff::parse(diff, default_path)? {
            let path = self.without_prefix(&section.path);
            let mut draft = self.draft(path).map_err(|fault| fault.at(path))?;
            match (section.action, &draft.before) {
                (Action::Create, Some(before)) if !before.text().is_empty() => return Err(Fault::Exists.at(path)),
                (Action::Delete | Action::Update, None) if !section.creates() => return Err(Fault::Missing.at(path)),
                (Action::Delete, _) => draft.path = self.resolve_folder_of(path).map_err(|fault| fault.at(path))?,
                _ => draft.after = Some(draft.before.clone().unwrap_or_default()),
            }
            draft.executable = section.executable.unwrap_or(draft.executable);
            match drafts.iter_mut().find(|(earlier, _)| earlier.path == draft.path) {
                Some((earlier, hunks)) if earlier.after.is_some() && draft.after.is_some() => {
                    hunks.extend(section.hunks);
                }
                Some(_) => return Err(EditError::Diff(format!("it deletes {path} and also names it a second time"))),
                None => drafts.push((draft, section.hunks)),
            }
        }
        let patched = |(mut draft, hunks): (Draft, Vec<_>)| {
            let after = draft.after.take().map(|document| hunk::apply(&document, &hunks)).transpose();
            draft.after = after.map_err(|fault| fault.at(&draft.path.to_string_lossy()))?;
            Ok(draft)
        };
        self.save(&drafts.into_iter().map(patched).collect::<Result<Vec<_>, EditError>>()?)
    }

    fn change(
        &self,
        path: &str,
        edit: impl FnOnce(Option<&Document>) -> Result<Document, Fault>,
    ) -> Result<Vec<Edited>, EditError> {
        let mut draft = self.draft(path).map_err(|fault| fault.at(path))?;
        draft.after = Some(edit(draft.before.as_ref()).map_err(|fault| fault.at(path))?);
        self.save(&[draft])
    }

    fn save(&self, drafts: &[Draft]) -> Result<Vec<Edited>, EditError> {
        let mut writes = Vec::new();
        let mut edited = Vec::new();
        for Draft { path, executable, before, after } in drafts {
            let name = path.to_string_lossy().into_owned();
            if before.as_ref().is_some_and(|before| is_lfs_pointer(before.text().as_bytes())) {
                return Err(Fault::LfsPointer.at(&name));
            }
            let bytes = after.as_ref().map(Document::encode).transpose().map_err(|fault| fault.at(&name))?;
            let content = bytes.map(|bytes| Content::File { bytes, executable: *executable });
            writes.push(Write { path: path.clone(), content });
            let [before, after] = [before, after].map(|text| text.as_ref().map(|text| text.shown().to_owned()));
            edited.push(Edited { path: name, before, after });
        }
        transaction::commit(&self.dir, &writes).map_err(EditError::Write)?;
        Ok(edited)
    }

    fn draft(&self, path: &str) -> Result<Draft, Fault> {
        let path = self.resolve(self.relative(path)?)?;
        let (before, executable) = match self.dir.metadata(Path::new(".").join(&path)) {
            Err(error) if transaction::is_absent(&error) => (None, false),
            Err(error) => return Err(error.into()),
            Ok(found) if found.is_dir() => return Err(Fault::Folder),
            Ok(found) if !found.is_file() => return Err(Fault::Binary),
            Ok(found) if found.len() > MAX_BYTES as u64 => return Err(Fault::TooLarge),
            Ok(found) => (Some(Document::decode(self.dir.read(&path)?)?), transaction::is_executable(found.mode())),
        };
        Ok(Draft { path, executable, before, after: None })
    }

    fn relative<'a>(&self, path: &'a str) -> Result<&'a Path, Fault> {
        let path = Path::new(path).strip_prefix(&self.root).unwrap_or(Path::new(path));
        if path.is_absolute() { Err(Fault::Outside) } else { Ok(path) }
    }

    /// Follows links, as far as the path exists.
    fn resolve(&self, path: &Path) -> Result<PathBuf, Fault> {
        let mut resolved = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir if !resolved.pop() => return Err(Fault::Outside),
                Component::Normal(name) => resolved.push(name),
                _ => {}
            }
            if self.dir.symlink_metadata(&resolved).is_ok_and(|found| found.is_symlink()) {
                let target = self.dir.canonicalize(&resolved).map_err(|error| match error.kind() {
                    std::io::ErrorKind::PermissionDenied => Fault::Outside,
                    _ => Fault::BrokenLink,
                })?;
                resolved = target.components().filter(|part| *part != Component::CurDir).collect();
            }
            if resolved.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
                return Err(Fault::GitFolder);
            }
        }
        Ok(resolved)
    }

    /// Deleting a link deletes the link, so its last part is not followed.
    fn resolve_folder_of(&self, path: &str) -> Result<PathBuf, Fault> {
        let path = self.relative(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Fault::Folder)?;
        Ok(self.resolve(folder)?.join(name))
    }

    /// Drops the `a/` or `b/` of a lone header, unless the project has such a file.
    fn without_prefix<'a>(&self, path: &'a diff::Name) -> &'a str {
        match path {
            diff::Name::Exact(path) => path,
            diff::Name::Prefixed(path) if self.dir.is_file(path) && !self.dir.is_file(&path[2..]) => path,
            diff::Name::Prefixed(path) => &path[2..],
        }
    }
}
