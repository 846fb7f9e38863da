//! Turns the difference between two trees into edits of working files.

use protocol::Oid;

use super::disk;
use super::edit::Edit;
use crate::objects::{Difference, Entry};
use crate::raw_path::{self, lossy};
use crate::transaction::Content;
use crate::{Repo, Result};

/// The files that differ between two trees, as git would check them out, and the paths of the submodules that do.
pub(super) fn edits_between(repo: &Repo, from: &Oid, to: &Oid) -> Result<(Vec<Edit>, Vec<String>)> {
    let is_submodule = |difference: &Difference| difference.old.iter().chain(&difference.new).any(Entry::is_gitlink);
    let (submodules, files): (Vec<_>, Vec<_>) = repo.differences(from, to)?.into_iter().partition(is_submodule);
    let olds = as_checked_out(repo, from, &files, |file| file.old.is_some())?;
    let news = as_checked_out(repo, to, &files, |file| file.new.is_some())?;
    let mut edits = Vec::new();
    for ((file, before), after) in files.into_iter().zip(olds).zip(news) {
        edits.push(Edit::new(file.path, before, after));
    }
    Ok((edits, submodules.iter().map(|submodule| lossy(&submodule.path)).collect()))
}

/// Each file as git would write it from that tree, with line endings and other conversions.
fn as_checked_out(
    repo: &Repo,
    tree: &Oid,
    files: &[Difference],
    is_present: fn(&Difference) -> bool,
) -> Result<Vec<Option<Content>>> {
    let scratch = repo.scratch()?;
    let folder = scratch.path().join("files");
    fs_err::create_dir(&folder)?;
    let paths = raw_path::join(files.iter().filter(|file| is_present(file)).map(|file| &file.path));
    if !paths.is_empty() {
        let git = repo.git.with_index(&scratch.path().join("index")).with_files_in(&folder).dense();
        git.run(&["read-tree", tree.as_str()])?;
        git.feed(&["checkout-index", "--force", "-z", "--stdin"], &paths)?;
    }
    files.iter().map(|file| Ok(disk::read(&folder, &file.path)?)).collect()
}
