//! The user's own settings. Flags and variables come before them.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use protocol::text::decode;
use protocol::{Environment, Price, Problem, Usd};
use serde::Deserialize;

const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub stronger_model: Option<String>,
    pub max_cost: Option<Usd>,
    /// By `PROVIDER/NAME`.
    pub prices: HashMap<String, Price>,
}

impl Settings {
    /// A file that cannot be used is an error, and never passed over.
    pub fn load(env: &Environment) -> Result<Self, Problem> {
        let Some(path) = path(env) else { return Ok(Self::default()) };
        let unusable = |why: String| {
            Problem::usage(format!("{} cannot be used: {why}", path.display())).with_remedy("Mend that file.")
        };
        let mut bytes = Vec::new();
        match std::fs::File::open(&path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(unusable(error.to_string())),
            Ok(size) if size > MAX_BYTES => return Err(unusable(format!("it is over {} KiB", MAX_BYTES >> 10))),
            Ok(_) => {}
        }
        let text = decode(&bytes);
        toml::from_str(&text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            unusable(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })
    }
}

fn path(env: &Environment) -> Option<PathBuf> {
    let folder =
        env.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(".config")));
    Some(folder?.join("devagent/config.toml"))
}
