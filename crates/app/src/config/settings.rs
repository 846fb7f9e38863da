//! The user's own settings. Flags and variables come before them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use engine::{Limits, Research, Rules, Services, ToolSettings};
use model::Provider;
use protocol::text::{decode, line_at};
use protocol::{Environment, Price, Problem, Usd};
use serde::Deserialize;

const MAX_BYTES: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub stronger_model: Option<String>,
    pub reviewer_model: Option<String>,
    pub planner_model: Option<String>,
    pub max_cost: Option<Usd>,
    /// The prices of models, by `PROVIDER/NAME`.
    pub prices: HashMap<String, Price>,
    /// What commands may reach, by the repository's path.
    services: HashMap<String, ServiceSettings>,
    pub limits: Limits,
    pub forge: publish::ForgeSettings,
    pub notify: Option<String>,
    permissions: Rules,
    mcp: BTreeMap<String, mcp::Settings>,
    /// Folders of skills, besides the usual one.
    skills: Vec<String>,
    pub memory: MemorySettings,
    pub approve_plans: bool,
    pub ask_rating: bool,
    pub jobs: Option<std::num::NonZeroU8>,
    pub max_depth: Option<u32>,
    pub max_agents: Option<u32>,
    research: research::Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// With `false`, runs neither read nor write the memory.
    pub enabled: Option<bool>,
    pub store: memory::StoreKind,
    pub embedder: Option<String>,
    pub embeddings_url: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ServiceSettings {
    ports: BTreeSet<u16>,
    sockets: Vec<String>,
    files: Vec<PathBuf>,
    variables: Vec<String>,
    paths: Vec<String>,
}

impl Settings {
    /// What commands may reach in that repository. `relay` is the program that carries ports into a sandbox.
    pub fn services(&self, repository: &Path, env: &Environment, relay: &Path) -> Result<Services, Problem> {
        let is_repository =
            |path: PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == repository);
        self.services_where(|key| is_repository(env.expand(key)), env, relay)
    }

    /// On a worker, a repository goes by its remote.
    pub fn services_of_remote(&self, remote: &str, env: &Environment, relay: &Path) -> Result<Services, Problem> {
        self.services_where(|key| key == remote, env, relay)
    }

    fn services_where(
        &self,
        is_repository: impl Fn(&str) -> bool,
        env: &Environment,
        relay: &Path,
    ) -> Result<Services, Problem> {
        let expanded = |text: &String| env.expand(text);
        let Some((_, given)) = self.services.iter().find(|(key, _)| is_repository(key)) else {
            return Ok(Services::default());
        };
        let is_key = |name: &&String| Provider::ALL.iter().any(|provider| provider.key_variable() == *name);
        let escapes = |file: &&PathBuf| !file.components().all(|part| matches!(part, Component::Normal(_)));
        let home = env.expand("~/");
        let is_too_wide = |path: &&String| !env.expand(path).is_absolute() || home.starts_with(env.expand(path));
        let refusals =
            [
                given.paths.iter().find(is_too_wide).map(|path| {
                    format!("{path} is not the full path of a file or folder, or it holds your whole home")
                }),
                given
                    .variables
                    .iter()
                    .find(is_key)
                    .map(|name| format!("{name} is a model's key, which no command may see")),
                given
                    .files
                    .iter()
                    .find(escapes)
                    .map(|file| format!("{} is not a plain path within the repository", file.display())),
                given
                    .ports
                    .first()
                    .filter(|port| **port < 1024)
                    .map(|port| format!("port {port} is below 1024, which a sandbox cannot open")),
            ];
        if let Some(why) = refusals.into_iter().flatten().next() {
            return Err(Problem::usage(why).with_remedy("Take it out of [services] in your config.toml."));
        }
        Ok(Services {
            ports: given.ports.iter().copied().collect(),
            sockets: given.sockets.iter().map(expanded).collect(),
            files: given.files.clone(),
            variables: given.variables.clone(),
            paths: given.paths.iter().map(expanded).collect(),
            relay: relay.to_owned(),
        })
    }

    /// The agents' tools. No MCP server is started until a role needs it.
    pub fn tools(&self, env: &Environment, home: &Path, checkout: &Path) -> Result<ToolSettings, Problem> {
        let server =
            |(name, settings): (&String, &mcp::Settings)| mcp::Server::new(name.clone(), settings.clone(), env.clone());
        let usual = path(env).map(|file| file.with_file_name("skills"));
        let skill_folders = usual.into_iter().chain(self.skills.iter().map(|folder| env.expand(folder))).collect();
        let servers = self.mcp.iter().map(server).collect();
        let research = self.research(env, checkout)?;
        Ok(ToolSettings {
            rules: self.permissions.clone(),
            servers,
            skill_folders,
            index: engine::index_folder(home),
            research,
        })
    }

    pub fn research(&self, env: &Environment, checkout: &Path) -> Result<Research, Problem> {
        let key = self.research.provider.key_variable().and_then(|name| env.get(name)).map(Into::into);
        let web = research::Web::new(&self.research, key)
            .map_err(|error| Problem::usage(error).with_remedy("Mend [research] in your config.toml."))?;
        let path = std::env::split_paths(env.get("PATH").unwrap_or_default()).collect();
        let places =
            research::SearchPaths { checkout: checkout.to_owned(), home: env.get("HOME").map(Into::into), path };
        Ok(Research { is_online: web.can_search() || !self.research.allow.is_empty(), web, places })
    }

    /// A file that cannot be used is an error, and never passed over.
    pub fn load(env: &Environment) -> Result<Self, Problem> {
        let Some(path) = path(env) else { return Ok(Self::default()) };
        let unusable = |why: String| {
            Problem::usage(format!("{} cannot be used: {why}", path.display())).with_remedy("Mend that file.")
        };
        let text = match crate::files::read(&path, MAX_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => decode(&bytes.map_err(|error| unusable(error.to_string()))?),
        };
        let settings: Self = toml::from_str(&text).map_err(|error| {
            unusable(format!("line {}: {}", line_at(&text, error.span().map_or(0, |span| span.start)), error.message()))
        })?;
        match settings.mcp.iter().find(|(_, server)| !server.is_complete()) {
            Some((name, _)) => Err(unusable(format!("[mcp.{name}] needs either a command or a url"))),
            None if settings.max_depth > Some(8) => Err(unusable("max_depth can be 8 at most".into())),
            None => Ok(settings),
        }
    }
}

fn path(env: &Environment) -> Option<PathBuf> {
    let folder =
        env.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(".config")));
    Some(folder?.join("devagent/config.toml"))
}
