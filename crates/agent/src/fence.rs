//! The components that an agent may read. Neither `..`, an absolute path nor a link leads out of them.

use std::path::{Component, Path};

/// Each folder is empty, for the top of the repository, or ends in `/`. A file belongs to the innermost that holds it.
#[derive(Debug, Clone)]
pub struct Fence {
    pub own: Vec<String>,
    pub others: Vec<String>,
}

impl Fence {
    /// Whether the path is inside the fence, by its name alone.
    pub fn admits(&self, path: &str) -> bool {
        let path = format!("{path}/");
        let depth =
            |folders: &[String]| folders.iter().filter(|folder| path.starts_with(*folder)).map(String::len).max();
        depth(&self.own) > depth(&self.others)
    }

    /// Whether the path is inside the fence, and stays there when its links are followed.
    pub(crate) fn shows(&self, root: &Path, path: &str) -> bool {
        let real =
            || Some(root.join(path).canonicalize().ok()?.strip_prefix(root.canonicalize().ok()?).ok()?.to_owned());
        self.admits(path) && real().is_some_and(|real| real.to_str().is_some_and(|real| self.admits(real)))
    }

    /// The folder where the agent starts. With several components, that is the top.
    pub fn home(&self) -> &str {
        if let [only] = &self.own[..] { only } else { "" }
    }

    /// The path from the top, for one that is given from there or from the agent's folder. What lies outside is refused
    /// in the same words whether it exists or not.
    pub(crate) fn resolve(&self, root: &Path, path: &str) -> Result<String, String> {
        let from_top = (!matches!(path, "" | ".")).then(|| normalized(path)).flatten();
        let from_home = (!path.starts_with('/')).then(|| normalized(&format!("{}{path}", self.home()))).flatten();
        from_top.into_iter().chain(from_home).find(|path| self.shows(root, path)).ok_or_else(|| {
            let folders: Vec<&str> =
                self.own.iter().map(|folder| if folder.is_empty() { "the top" } else { folder }).collect();
            format!("There is no such file in what you may read, which is only {}", folders.join(", "))
        })
    }
}

/// The path without `.` and `..`, or `None` if it leaves the repository.
fn normalized(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}
