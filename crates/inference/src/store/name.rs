//! What a model's name points to.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Local(PathBuf),
    Hub(Repository),
}

/// Its parts are safe in a path and in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub id: String,
    pub choice: Choice,
}

/// Which GGUF file is meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    Default,
    Quantisation(String),
    File(String),
}

impl Source {
    /// A path that exists wins over a repository of the same name.
    pub fn parse(name: &str) -> Result<Self> {
        if Path::new(name).exists() {
            return Ok(Self::Local(name.into()));
        }
        Repository::parse(name).map(Self::Hub).ok_or_else(|| {
            Error::unavailable(
                "there is no such file or folder, and it is not the name of a Hugging Face repository",
                "Give a path, OWNER/REPO, OWNER/REPO:QUANT or OWNER/REPO/FILE.gguf.",
            )
        })
    }
}

impl Repository {
    fn parse(name: &str) -> Option<Self> {
        let (path, quantisation) = name.split_once(':').map_or((name, None), |(path, tag)| (path, Some(tag)));
        let parts: Vec<_> = path.split('/').collect();
        let choice = match (parts.get(2..)?, quantisation) {
            ([], None) if !is_gguf(path) => Choice::Default,
            ([], Some(tag)) => Choice::Quantisation(tag.to_ascii_uppercase()),
            (file @ [_, ..], None) if is_gguf(path) => Choice::File(file.join("/")),
            _ => return None,
        };
        parts.iter().copied().chain(quantisation).all(is_plain).then(|| Self { id: parts[..2].join("/"), choice })
    }

    pub fn folder_name(&self) -> String {
        match &self.choice {
            Choice::Default => self.id.clone(),
            Choice::Quantisation(detail) | Choice::File(detail) => format!("{}/{detail}", self.id),
        }
        .replace('/', "--")
    }
}

impl Choice {
    pub fn pick<'a>(&self, files: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let is_model = |name: &&str| is_gguf(name) && !name.contains("-of-0") && !name.starts_with("mmproj");
        let models: Vec<_> = files.into_iter().filter(is_model).collect();
        let tagged = |tag: &str| {
            let matching = models.iter().copied().filter(|name| {
                let upper = name.to_ascii_uppercase();
                upper.strip_suffix(&format!("{tag}.GGUF")).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric))
            });
            matching.min_by_key(|name| (name.len(), *name))
        };
        match self {
            Self::File(file) => models.iter().copied().find(|name| name == file),
            Self::Quantisation(tag) => tagged(tag),
            Self::Default if models.len() == 1 => Some(models[0]),
            Self::Default => tagged("Q8_0").or_else(|| tagged("Q4_K_M")),
        }
    }
}

fn is_gguf(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

fn is_plain(part: &str) -> bool {
    !part.is_empty() && !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_pick_their_file() {
        let files =
            ["m-BF16.gguf", "m-f16.gguf", "m-Q4_K_M.gguf", "m-q8_0.gguf", "m-Q6_K-00001-of-00002.gguf", "a/x.gguf"];
        for (name, file) in [
            ("o/r", Some("m-q8_0.gguf")),
            ("o/r:q4_k_m", Some("m-Q4_K_M.gguf")),
            ("o/r:F16", Some("m-f16.gguf")),
            ("o/r/a/x.gguf", Some("a/x.gguf")),
            ("o/r:Q6_K", None),
        ] {
            assert_eq!(Repository::parse(name).unwrap().choice.pick(files), file, "{name}");
        }
    }

    #[test]
    fn no_name_leaves_the_cache_or_changes_the_url() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["a", "b/", "/", "..", ".", ":", "?", "#", "%2f", " ", "\\", "x.gguf"];
        let names = (0..20_000).map(|_| (0..random.u8(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect());
        let accepted: Vec<_> = names.filter_map(|name: String| Repository::parse(&name)).collect();
        assert!(accepted.len() > 50);
        for repository in accepted {
            assert!(is_plain(&repository.folder_name()) && !repository.id.contains("/."), "{repository:?}");
        }
    }
}
