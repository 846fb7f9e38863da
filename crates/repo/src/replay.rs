//! Copies a graph of commits onto another base.

use std::collections::{BTreeMap, HashMap, HashSet};

use protocol::Oid;

use crate::objects::{Difference, Entry};
use crate::raw_path::{RawPath, lossy};
use crate::{Repo, RepoError, Result, git};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: String,
    /// The author's and the committer's lines, with their times.
    people: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Replayed {
    /// The copy of the tip, or of one tree.
    Clean(Oid),
    /// The paths that both the commits and the new base have changed, in ways that do not merge.
    Conflict(Vec<String>),
}

impl Commit {
    fn parse(id: Oid, raw: &[u8]) -> Self {
        let end = raw.windows(2).position(|pair| pair == b"\n\n").map_or(raw.len(), |at| at + 1);
        let headers = || raw[..end].split_inclusive(|&byte| byte == b'\n');
        let ids = |key: &'static [u8]| headers().filter_map(move |line| line.strip_prefix(key)).map(git::oid);
        let people = headers().filter(|line| line.starts_with(b"author ") || line.starts_with(b"committer "));
        Self {
            tree: ids(b"tree ").next().unwrap_or_else(|| id.clone()),
            parents: ids(b"parent ").collect(),
            message: String::from_utf8_lossy(&raw[end..]).trim().to_owned(),
            people: people.flatten().copied().collect(),
            id,
        }
    }
}

impl Repo {
    pub fn read_commit(&self, id: &Oid) -> Result<Commit> {
        Ok(Commit::parse(id.clone(), &self.git.run(&["cat-file", "commit", id.as_str()])?))
    }

    /// The commits that `tip` has and `from` lacks, each after its parents.
    pub fn commits(&self, from: &Oid, tip: &Oid) -> Result<Vec<Commit>> {
        let ids = lossy(&self.git.run(&["rev-list", "--topo-order", "--reverse", &format!("{from}..{tip}"), "--"])?);
        let commit = |(id, object): (&str, Option<crate::objects::Object>)| match object {
            Some(object) => Ok(Commit::parse(Oid::new(id), &object.content)),
            None => Err(RepoError::UnknownRevision(id.to_owned())),
        };
        ids.lines().zip(self.objects(ids.lines().map(str::to_owned))?).map(commit).collect()
    }

    /// Stores a commit with its author, committer and times as they were, so that the same content always gets the same
    /// id.
    pub fn write_commit(&self, commit: &Commit) -> Result<Oid> {
        let parents = commit.parents.iter().fold(String::new(), |all, parent| format!("{all}parent {parent}\n"));
        let start = format!("tree {}\n{parents}", commit.tree);
        let end = format!("\n{}\n", commit.message);
        let raw = [start.as_bytes(), &commit.people, end.replace('\0', "").as_bytes()].concat();
        Ok(git::oid(&self.git.feed(&["hash-object", "-t", "commit", "-w", "--stdin"], &raw)?))
    }

    /// `None` if the commits have no common ancestor, or if git has dropped either.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let output = self.git.attempt(&["merge-base", one.as_str(), other.as_str()], &[])?;
        Ok(output.status.success().then(|| git::oid(&output.stdout)))
    }

    /// A commit is its own ancestor.
    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> Result<bool> {
        Ok(self.merge_base(ancestor, of)?.as_ref() == Some(ancestor))
    }

    /// The patch of each of those commits against each of its parents, binary files included.
    pub fn patches(&self, from: &Oid, tip: &Oid) -> Result<String> {
        let ids = self.git.run(&["rev-list", &format!("{from}..{tip}"), "--"])?;
        let args =
            ["diff-tree", "--stdin", "-r", "-p", "-m", "--text", "--no-renames", "--no-ext-diff", "--no-textconv"];
        Ok(String::from_utf8_lossy(&self.git.feed(&args, &ids)?).into_owned())
    }

    /// Copies the commits from `from` to `tip` onto `onto`. Each tree is merged on its own, with `from` as the common
    /// ancestor, so a merge commit of any width keeps its shape and its resolutions. `reword` gives each message, and
    /// is told whether the commit has new parents. A commit in which nothing changes stays the same commit.
    pub fn replay(&self, from: &Oid, tip: &Oid, onto: &Oid, reword: impl Fn(&str, bool) -> String) -> Result<Replayed> {
        let moved: BTreeMap<_, _> =
            self.differences(from, onto)?.into_iter().map(|difference| (difference.path, difference.new)).collect();
        let mut copies: HashMap<Oid, Oid> = HashMap::new();
        for commit in self.commits(from, tip)? {
            let tree = match self.merge_tree(from, &commit.tree, onto, &moved)? {
                Replayed::Clean(tree) => tree,
                conflict @ Replayed::Conflict(_) => return Ok(conflict),
            };
            let mut parents = Vec::new();
            for parent in commit.parents.iter().map(|parent| copies.get(parent).unwrap_or(onto)) {
                if !parents.contains(parent) {
                    parents.push(parent.clone());
                }
            }
            let message = reword(&commit.message, parents != commit.parents);
            let copy = Commit { tree, parents, message, ..commit.clone() };
            let id = if copy == commit { copy.id } else { self.write_commit(&copy)? };
            copies.insert(commit.id, id);
        }
        Ok(Replayed::Clean(copies.remove(tip).unwrap_or_else(|| onto.clone())))
    }

    /// `moved` is what `onto` has where it differs from `from`.
    fn merge_tree(
        &self,
        from: &Oid,
        tree: &Oid,
        onto: &Oid,
        moved: &BTreeMap<RawPath, Option<Entry>>,
    ) -> Result<Replayed> {
        if moved.is_empty() {
            return Ok(Replayed::Clean(tree.clone()));
        }
        let mut changes = Vec::new();
        let mut conflicts = Vec::new();
        for change in self.differences(from, tree)? {
            match moved.get(&change.path) {
                None => changes.push(change),
                // Even two deletions conflict: one may be half of the renaming of a file that was never committed.
                Some(theirs) => match self.merge_entry(change.old.as_ref(), change.new.as_ref(), theirs.as_ref())? {
                    Some(entry) => changes.push(Difference { new: Some(entry), ..change }),
                    None => conflicts.push(lossy(&change.path)),
                },
            }
        }
        let touched: HashSet<RawPath> = changes.iter().map(|change| change.path.clone()).collect();
        let merged = self.amend(onto, changes)?;
        // A file and a folder of one name push each other out.
        let displaced =
            self.differences(onto, &merged)?.into_iter().filter(|difference| !touched.contains(&difference.path));
        conflicts.extend(displaced.map(|difference| lossy(&difference.path)));
        Ok(if conflicts.is_empty() { Replayed::Clean(merged) } else { Replayed::Conflict(conflicts) })
    }

    fn merge_entry(&self, base: Option<&Entry>, ours: Option<&Entry>, theirs: Option<&Entry>) -> Result<Option<Entry>> {
        let Some((ours, theirs)) = ours.zip(theirs) else { return Ok(None) };
        if (ours.mode, &ours.oid) == (theirs.mode, &theirs.oid) {
            return Ok(Some(ours.clone()));
        }
        let Some(base) = base.filter(|base| [*base, ours, theirs].iter().all(|entry| entry.is_file())) else {
            return Ok(None);
        };
        let objects = self.objects([ours, base, theirs].iter().map(|entry| entry.oid.to_string()))?;
        let texts: Vec<&[u8]> =
            objects.iter().flatten().map(|object| &object.content[..]).filter(|text| !text.contains(&0)).collect();
        let Ok(texts) = texts.try_into() else { return Ok(None) };
        let (text, true) = self.merge_lines(texts)? else { return Ok(None) };
        let oid = git::oid(&self.git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], &text)?);
        Ok(Some(Entry { mode: if ours.mode == base.mode { theirs.mode } else { ours.mode }, oid }))
    }
}
