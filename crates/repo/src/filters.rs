//! Which files are behind a git filter, and what that means for storing them.

use std::collections::HashMap;

use crate::git::Git;
use crate::raw_path::{self, RawPath, lossy};
use crate::{Repo, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    /// Git LFS, which is run, and so stores only a pointer.
    Pointer,
    /// git-crypt, which is run, and so stores no clear text.
    Encrypting,
    /// Any other filter. It is not run, so git would store the very text that the filter may be there to hide.
    Skipped,
}

impl Repo {
    fn filter_named(&self, name: &str) -> Option<Filter> {
        let is_harmless = !secrets::may_encrypt(name);
        match (self.settings.runs_filter(name)?, is_harmless) {
            (true, true) => Some(Filter::Pointer),
            (true, false) => Some(Filter::Encrypting),
            (false, true) => None,
            (false, false) => Some(Filter::Skipped),
        }
    }

    /// The filter of each of these paths that has one, by the attributes in that git's working files.
    pub(crate) fn filters(&self, git: &Git, paths: &[&[u8]]) -> Result<HashMap<RawPath, Filter>> {
        if paths.is_empty() || self.settings.filter_names().all(|name| self.filter_named(name).is_none()) {
            return Ok(HashMap::new());
        }
        let output = git.feed(&["check-attr", "-z", "--stdin", "filter"], &raw_path::join(paths))?;
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let filter = |[path, _, name]: &[&[u8]; 3]| Some((path.to_vec(), self.filter_named(&lossy(name))?));
        Ok(fields.as_chunks().0.iter().filter_map(filter).collect())
    }

    /// The paths in the checkout whose files may be in the clear only on disk.
    pub(crate) fn encrypted(&self, paths: &[&[u8]]) -> Result<HashMap<RawPath, Filter>> {
        let may_encrypt = |name: &str| self.filter_named(name).is_some_and(|filter| filter != Filter::Pointer);
        if !self.settings.filter_names().any(may_encrypt) {
            return Ok(HashMap::new());
        }
        let mut filters = self.filters(&self.git, paths)?;
        filters.retain(|_, filter| *filter != Filter::Pointer);
        Ok(filters)
    }
}
