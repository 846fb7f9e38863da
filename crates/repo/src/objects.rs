//! Reading, comparing and building trees, with no working files involved.

use std::collections::{BTreeMap, HashMap, HashSet};

use protocol::Oid;

use crate::raw_path::{self, RawPath, lossy};
use crate::{Repo, RepoError, Result, git};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

const FILE: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;
const LINK: u32 = 0o120_000;
const GITLINK: u32 = 0o160_000;

/// The mode and the object that a tree has at one path.
#[derive(Clone)]
pub struct Entry {
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    /// Git writes mode 0 for the side of a change that has no entry.
    pub fn parse(mode: &str, oid: &str) -> Option<Self> {
        Some(Self { mode: u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?, oid: Oid::new(oid) })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, FILE | EXECUTABLE)
    }

    pub fn is_gitlink(&self) -> bool {
        self.mode == GITLINK
    }
}

pub type Entries = BTreeMap<RawPath, Entry>;

pub struct Difference {
    pub path: RawPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub fn is_lfs_pointer(content: &[u8]) -> bool {
    content.len() < 1024 && content.starts_with(b"version https://git-lfs.github.com/spec/")
}

/// Parses `ls-tree` or `ls-files --stage`, which differ in the column that holds the object.
pub fn parse_entries(listing: &[u8], oid_column: usize) -> Entries {
    let parse = |record: &[u8]| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let columns: Vec<_> = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
        Some((record[tab + 1..].to_vec(), Entry::parse(columns.first()?, columns.get(oid_column)?)?))
    };
    raw_path::split(listing).filter_map(parse).collect()
}

impl Repo {
    /// Every file and symbolic link in a tree. Submodules are not files, nor is what a sparse checkout leaves out.
    pub fn files(&self, tree: &Oid) -> Result<Vec<String>> {
        let sparse = self.sparse()?;
        let listing = self.inspect(&["ls-tree", "-r", "-z", "--full-tree"], &[tree])?;
        let gitlink = format!("{GITLINK:o} ");
        let files = raw_path::split(&listing).filter(|record| !record.starts_with(gitlink.as_bytes()));
        let paths = files.filter_map(|record| record.splitn(2, |&byte| byte == b'\t').nth(1));
        Ok(paths.filter(|path| !sparse.hides(path)).map(lossy).collect())
    }

    /// Whether the user has initialised any of the tree's submodules.
    pub fn has_submodules(&self, tree: &Oid) -> Result<bool> {
        Ok(self.entries(tree)?.iter().any(|(path, entry)| entry.is_gitlink() && self.submodule(path).is_some()))
    }

    /// The symbolic links in a tree.
    pub fn links(&self, tree: &Oid) -> Result<Vec<String>> {
        let entries = self.visible_entries(tree)?;
        Ok(entries.iter().filter(|(_, entry)| entry.mode == LINK).map(|(path, _)| lossy(path)).collect())
    }

    /// The id of each file's content, by its path.
    pub fn blobs(&self, tree: &Oid) -> Result<BTreeMap<String, Oid>> {
        Ok(self.entries(tree)?.into_iter().map(|(path, entry)| (lossy(&path), entry.oid)).collect())
    }

    pub fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read_many(tree, &[path.to_owned()])?.pop().flatten())
    }

    /// Each path's content, or `None` where the tree has no such file.
    pub fn read_many(&self, tree: &Oid, paths: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        // Requests are lines, so a name with a line break goes by its object's id.
        let is_awkward = |path: &String| path.contains(['\n', '\r', '\0']) || path.split('/').any(|part| part == "..");
        let entries = if paths.iter().any(is_awkward) { self.entries(tree)? } else { Entries::new() };
        let request = |path: &String| match entries.get(path.as_bytes()) {
            Some(entry) => entry.oid.to_string(),
            None if is_awkward(path) => format!("{tree}:"),
            None => format!("{tree}:{path}"),
        };
        let requests = std::iter::once(format!("{tree}^{{tree}}")).chain(paths.iter().map(request));
        let mut objects = self.objects(requests)?.into_iter();
        objects.next().flatten().ok_or_else(|| RepoError::UnknownRevision(tree.to_string()))?;
        Ok(objects.map(|object| object.filter(|object| object.is_blob).map(|object| object.content)).collect())
    }

    /// Each match of an extended regular expression in the text files that fit the globs, with its file.
    pub fn grep(&self, tree: &Oid, pattern: &str, globs: &[&str]) -> Result<Vec<(String, String)>> {
        let options = ["grep", "-IEoz", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"];
        let tree = self.visible_tree(tree)?;
        let args = [&options[..], &["-e", pattern, tree.as_str(), "--"], globs].concat();
        let listing = lossy(&self.git.query(&args, &[])?.unwrap_or_default());
        let hits = listing.lines().filter_map(|line| line.split_once(':')?.1.split_once('\0'));
        Ok(hits.map(|(path, text)| (path.to_owned(), text.to_owned())).collect())
    }

    /// A commit with no files and no parent.
    pub fn empty_commit(&self) -> Result<Oid> {
        self.commit(&git::oid(&self.git.run(&["mktree"])?), None, "Nothing")
    }

    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let change = |difference: Difference| {
            let kind = match (difference.old, difference.new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { path: lossy(&difference.path), kind }
        };
        Ok(self.differences(from, to)?.into_iter().map(change).collect())
    }

    pub fn diff(&self, from: &Oid, to: &Oid) -> Result<String> {
        let args = ["diff-tree", "-r", "-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"];
        Ok(lossy(&self.inspect(&args, &[from, to])?))
    }

    /// The tree `onto`, with those paths as they are in `from`. Entries that are in their way are removed.
    pub fn graft(&self, onto: &Oid, from: &Oid, paths: &[String]) -> Result<Oid> {
        let paths: HashSet<_> = paths.iter().collect();
        let mut differences = self.differences(onto, from)?;
        differences.retain(|difference| paths.contains(&lossy(&difference.path)));
        self.amend(onto, differences)
    }

    /// The tree `onto`, with these contents stored as they are. An executable stays executable.
    pub fn with_files(&self, onto: &Oid, files: &[(String, Vec<u8>)]) -> Result<Oid> {
        let entries = self.entries(onto)?;
        let mut differences = Vec::new();
        for (path, content) in files {
            let is_bad = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
            if path.contains('\0') || path.split('/').any(is_bad) {
                return Err(RepoError::BadPath(path.clone()));
            }
            let oid = git::oid(&self.git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], content)?);
            let old = entries.get(path.as_bytes()).cloned();
            let mode = if old.as_ref().is_some_and(|old| old.mode == EXECUTABLE) { EXECUTABLE } else { FILE };
            differences.push(Difference { path: path.clone().into_bytes(), old, new: Some(Entry { mode, oid }) });
        }
        self.amend(onto, differences)
    }

    pub(crate) fn amend(&self, onto: &Oid, mut differences: Vec<Difference>) -> Result<Oid> {
        if differences.is_empty() {
            return self.tree_of(onto);
        }
        differences.sort_by_key(|difference| difference.new.is_some());
        let records = differences.iter().filter_map(|Difference { path, old, new }| {
            let mode = new.as_ref().map_or(0, |new| new.mode);
            let oid = &new.as_ref().or(old.as_ref())?.oid;
            Some([format!("{mode:o} {oid}\t").as_bytes(), path].concat())
        });
        let scratch = self.scratch()?;
        let git = self.git.with_index(&scratch.path().join("index")).dense();
        self.fill_index(&git, onto)?;
        git.feed(&["update-index", "--add", "--replace", "-z", "--index-info"], &raw_path::join(records))?;
        git.write_tree()
    }

    pub(crate) fn entries(&self, tree: &Oid) -> Result<Entries> {
        Ok(parse_entries(&self.inspect(&["ls-tree", "-r", "-z", "--full-tree"], &[tree])?, 2))
    }

    pub(crate) fn differences(&self, from: &Oid, to: &Oid) -> Result<Vec<Difference>> {
        let args = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"];
        let output = self.inspect(&args, &[from, to])?;
        let mut records = raw_path::split(&output);
        let mut differences = Vec::new();
        while let (Some(header), Some(path)) = (records.next(), records.next()) {
            if let [old_mode, new_mode, old, new, _] = lossy(&header[1..]).split(' ').collect::<Vec<_>>()[..] {
                let old = Entry::parse(old_mode, old);
                let new = Entry::parse(new_mode, new);
                differences.push(Difference { path: path.to_vec(), old, new });
            }
        }
        Ok(differences)
    }

    /// The earlier path of each file that git takes for renamed, by its new path.
    pub(crate) fn old_names(&self, from: &Oid, to: &Oid) -> Result<HashMap<RawPath, RawPath>> {
        let args = ["diff-tree", "-r", "-z", "--name-status", "--find-renames=30%", "--diff-filter=R"];
        let output = self.inspect(&args, &[from, to])?;
        let records: Vec<&[u8]> = raw_path::split(&output).collect();
        Ok(records.as_chunks().0.iter().map(|[_, old, new]| (new.to_vec(), old.to_vec())).collect())
    }

    /// Runs a command on trees. If it fails because one of them is unknown, the error says so.
    fn inspect(&self, args: &[&str], trees: &[&Oid]) -> Result<Vec<u8>> {
        let names: Vec<_> = trees.iter().map(|tree| tree.as_str()).collect();
        self.git
            .run(&[args, &["--end-of-options"], &names].concat())
            .map_err(|error| trees.iter().find_map(|tree| self.tree_of(tree).err()).unwrap_or(error))
    }

    /// One answer for each request.
    pub(crate) fn objects(&self, requests: impl Iterator<Item = String>) -> Result<Vec<Option<Object>>> {
        let input: String = requests.map(|request| request + "\n").collect();
        let output = self.git.feed(&["cat-file", "--batch=%(objecttype) %(objectsize)"], input.as_bytes())?;
        let mut rest = &output[..];
        let mut objects = Vec::new();
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let header = lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let size = header.split_once(' ').and_then(|(_, size)| size.parse::<usize>().ok());
            objects.push(size.and_then(|size| {
                let content = rest.get(..size)?.to_vec();
                rest = rest.get(size + 1..)?;
                Some(Object { is_blob: header.starts_with("blob "), content })
            }));
        }
        Ok(objects)
    }
}

pub struct Object {
    is_blob: bool,
    pub content: Vec<u8>,
}
