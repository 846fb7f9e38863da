//! `SKILL.md` folders, the user's and the repository's. The model sees their names, and reads one when it needs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use protocol::text::headline;
use repo::edit::Files;

const IN_REPOSITORY: [&str; 2] = [".agents/skills/", ".claude/skills/"];
const MOST_SKILLS: usize = 40;

/// The skills, by name.
pub(crate) struct Skills(BTreeMap<String, Skill>);

struct Skill {
    /// No link may lead out of this folder.
    root: PathBuf,
    /// The skill's folder below that, with a slash at its end unless it is empty.
    folder: String,
    description: String,
}

impl Skills {
    /// `user_folders` hold the user's skills, which win over the repository's.
    pub fn find(user_folders: &[PathBuf], worktree: &Path, files: &[String]) -> Self {
        let in_repository = files.iter().filter_map(|path| {
            let folder = path.strip_suffix("SKILL.md")?;
            let name = IN_REPOSITORY.iter().find_map(|parent| folder.strip_prefix(parent))?.strip_suffix('/')?;
            Some((name.to_owned(), worktree.to_owned(), folder.to_owned()))
        });
        let entries = user_folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let of_user =
            entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path(), String::new()));
        let skills = in_repository.take(MOST_SKILLS).chain(of_user).filter_map(|(name, root, folder)| {
            let text = Files::open(&root).ok()?.read(&format!("{folder}SKILL.md")).ok()?;
            Some((headline(&name, 64), Skill { root, folder, description: description(&text) }))
        });
        Self(skills.collect::<BTreeMap<_, _>>().into_iter().take(MOST_SKILLS).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn listing(&self) -> String {
        self.0.iter().fold(String::new(), |all, (name, skill)| format!("{all}\n{name}: {}", skill.description))
    }

    pub fn read(&self, name: &str, file: Option<&str>) -> Result<String, String> {
        let skill = self.0.get(name).ok_or("There is no skill of that name.")?;
        let path = format!("{}{}", skill.folder, file.filter(|file| !file.is_empty()).unwrap_or("SKILL.md"));
        if secrets::is_secret_file(&path) {
            return Err("That file holds secrets, so it is not shown.".into());
        }
        Files::open(&skill.root).and_then(|files| files.read(&path)).map_err(|error| error.to_string())
    }
}

/// The description is in the front matter, where it may go on over indented lines. Otherwise the first line serves.
fn description(text: &str) -> String {
    let text = protocol::text::decode(text.as_bytes());
    let (front, body) = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", &text));
    let mut lines = front.lines().skip_while(|line| !line.starts_with("description:"));
    let Some(first) = lines.next().and_then(|line| line.strip_prefix("description:")) else {
        return headline(body.trim_start_matches(['#', '\n']), 200);
    };
    let lines = [first.trim().trim_start_matches(['>', '|', '-'])]
        .into_iter()
        .chain(lines.take_while(|line| line.starts_with(' ')));
    headline(lines.map(str::trim).collect::<Vec<_>>().join(" ").trim().trim_matches(['"', '\'']), 200)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_description_reads_the_same_however_it_is_written() {
        for text in [
            "---\nname: a\ndescription: Cut a release\n---\nBody",
            "\u{feff}---\r\ndescription: \"Cut a release\"\r\nname: a\r\n---\r\n",
            "---\ndescription: >-\n  Cut a\n  release\nname: a\n---\n",
            "---\nname: a\n---\n# Cut a release\n",
            "# Cut a release\nBody",
        ] {
            assert_eq!(super::description(text), "Cut a release", "{text}");
        }
    }
}
