//! The programs that commands can start: the user's, or in a container the image's.

use std::path::{Path, PathBuf};

use protocol::Environment;

/// Prints the two search paths, and then every program on the first.
pub(crate) const LISTING: &str = r#"printf '%s\n' "$PATH" "$PYTHONPATH"; IFS=:
for folder in $PATH; do for file in "$folder"/*; do [ ! -f "$file" ] || printf '%s\n' "$file"; done; done"#;

pub struct Tools {
    env: Environment,
    /// The image's programs. `None` stands for the user's own, which are looked up when asked for.
    in_image: Option<Vec<PathBuf>>,
}

impl Tools {
    pub(crate) fn of_host(env: &Environment) -> Self {
        Self { env: env.clone(), in_image: None }
    }

    pub(crate) fn of_image(listing: &str) -> Self {
        let mut lines = listing.lines();
        let env = ["PATH", "PYTHONPATH"].into_iter().zip(&mut lines).collect();
        Self { env, in_image: Some(lines.map(PathBuf::from).collect()) }
    }

    pub fn has(&self, name: &str) -> bool {
        match &self.in_image {
            Some(programs) => programs.iter().any(|path| path.ends_with(name)),
            None => self.on_host(name).is_some(),
        }
    }

    /// The program's file, unless it lies in an image.
    pub fn on_host(&self, name: &str) -> Option<PathBuf> {
        self.env.find_program(name).filter(|_| self.in_image.is_none())
    }

    /// Whether this is an image that has no program at that path.
    pub fn image_lacks(&self, program: &Path) -> bool {
        self.in_image.as_ref().is_some_and(|programs| !programs.iter().any(|path| path == program))
    }

    /// `PATH` or `PYTHONPATH`, as commands get it.
    pub fn search_path(&self, name: &str) -> Option<&str> {
        self.env.get(name)
    }
}
