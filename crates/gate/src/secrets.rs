//! Secrets in files that git does not ignore. Tests may need those files, so their values are kept out of all output.

use std::cmp::Reverse;

use crate::edits::{Edit, Edits, Version};
use crate::error::Result;
use crate::tree::{Tree, file_name};

const MASK: &str = "[secret]";
const MOST_FILES: usize = 100;

/// It has no `Debug`, because it holds them.
pub struct Secrets {
    /// What to look for and what to show instead, longest first.
    masks: Vec<(String, String)>,
    /// Those that are not in the repository, and must not get there.
    unpublished: Vec<String>,
}

impl Secrets {
    /// `more` is the text of other files that commands can read.
    pub(crate) fn of(tree: &Tree, more: impl Iterator<Item = String>) -> Result<Self> {
        let paths: Vec<String> =
            tree.files.iter().filter(|path| Self::are_in(path)).take(MOST_FILES).cloned().collect();
        let masks_of = |text: String| text.lines().filter_map(|line| mask(line.trim(), &text)).collect::<Vec<_>>();
        let mut masks: Vec<_> = more.flat_map(masks_of).collect();
        let unpublished = masks.iter().map(|(secret, _)| secret.clone()).collect();
        masks.extend(tree.texts(&paths)?.into_iter().flatten().flat_map(masks_of));
        masks.sort_by_key(|(secret, _)| Reverse(secret.len()));
        Ok(Self { masks, unpublished })
    }

    pub(crate) fn has_unpublished(&self) -> bool {
        !self.unpublished.is_empty()
    }

    /// The files into which the change writes one.
    pub(crate) fn leaks<'a>(&self, edits: &'a Edits) -> Vec<&'a str> {
        let has = |version: &Version, secret: &str| version.text.as_ref().is_some_and(|text| text.contains(secret));
        let leaks = |edit: &Edit| self.unpublished.iter().any(|it| has(&edit.after, it) && !has(&edit.before, it));
        edits.0.iter().filter(|(_, edit)| leaks(edit)).map(|(path, _)| path.as_str()).collect()
    }

    /// Whether that file is for secrets. A template of one is not.
    pub fn are_in(path: &str) -> bool {
        let name = file_name(path).to_lowercase();
        let parts: Vec<&str> = name.split('.').collect();
        let is_template = parts.iter().any(|part| matches!(*part, "example" | "sample" | "template" | "dist" | "pub"));
        let is_key = ["id_rsa", "id_ecdsa", "id_ed25519"].contains(&parts[0]) || matches!(parts[1..], [.., "key"]);
        !is_template && (is_key || matches!(parts[..], ["", "env" | "pypirc", ..] | [_, .., "env"]))
    }

    pub fn hide(&self, text: &mut String) {
        for (secret, shown) in &self.masks {
            if text.contains(secret) {
                *text = text.replace(secret, shown);
            }
        }
    }
}

fn mask(line: &str, file: &str) -> Option<(String, String)> {
    if file.contains("PRIVATE KEY-----") && line.len() >= 16 && !line.contains(' ') {
        return Some((line.to_owned(), MASK.into()));
    }
    let (name, written) = line.split_once('=')?;
    let value = written.split(" #").next()?.trim().trim_matches(['"', '\'']);
    if value.is_empty() || !sandbox::is_secret_variable(name, value) {
        return None;
    }
    // A password such as `postgres` is also an ordinary word, which must stay readable elsewhere.
    let is_distinct = value.len() >= 16 || (value.len() >= 6 && value.contains(|it: char| it.is_ascii_digit()));
    Some(if is_distinct { (value.to_owned(), MASK.into()) } else { (line.to_owned(), format!("{name}={MASK}")) })
}
