//! Says which of the user's registries commands cannot log in to, so that an install can fail with that cause.

use std::path::Path;

use protocol::Environment;

use crate::addresses::{self, WITHHELD};
use crate::layout::Layout;
use crate::tree::name_of;
use crate::visibility::real_path_of;
use crate::{settings, variables};

/// A registry whose address, as the user wrote it, holds a secret.
pub struct LockedRegistry {
    /// The variable or the file that has the address.
    pub origin: String,
    /// The host that commands are sent to.
    pub host: String,
    /// Whether pip has another index too. It takes a package from there if this one does not answer with it.
    pub pip_would_skip: bool,
}

impl LockedRegistry {
    /// The locked registries in the variables, and with `hides_files` in the settings files, unless the services name
    /// them.
    pub fn all(layout: &Layout, env: &Environment, hides_files: bool) -> Vec<Self> {
        let pip_has_extra = env.get("PIP_EXTRA_INDEX_URL").is_some()
            || settings::files(env, &layout.checkout).iter().any(|file| is_pips(file, env) && has_extra_index(file));
        let mut all = Vec::new();
        let given = variables::for_commands(env, true);
        for (name, value) in given.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())) {
            let is_named = layout.services.variables.iter().any(|named| named == name);
            if variables::names_registry(name, value) && env.get(name) != Some(value) && !is_named {
                let pip_would_skip = name.starts_with("PIP_") && (pip_has_extra || name == "PIP_FIND_LINKS");
                all.push(Self { origin: name.to_owned(), host: addresses::host_of(value).to_owned(), pip_would_skip });
            }
        }
        let named: Vec<_> = layout.services.paths.iter().filter_map(|path| real_path_of(path)).collect();
        for file in settings::files(env, &layout.checkout) {
            if !hides_files || real_path_of(&file).is_some_and(|real| named.contains(&real)) {
                continue;
            }
            let text = settings::read(&file);
            let lines = text.lines().filter(|line| !settings::is_blank_or_comment(line) && !is_proxy_setting(line));
            let mut hosts: Vec<String> = lines.flat_map(addresses::hosts_without_login).collect();
            if settings::text_without_logins(&file).contains(WITHHELD) {
                hosts.push(addresses::host_of(WITHHELD).to_owned());
            }
            let pip_would_skip = is_pips(&file, env) && (pip_has_extra || text.contains("find-links"));
            all.extend(hosts.into_iter().map(|host| Self { origin: file.display().to_string(), host, pip_would_skip }));
        }
        all
    }

    /// Whether the secret cannot be told from the address, so that commands get neither.
    pub fn is_withheld(&self) -> bool {
        self.host == addresses::host_of(WITHHELD)
    }
}

fn is_pips(file: &Path, env: &Environment) -> bool {
    name_of(file) == "pip.conf" || env.get("PIP_CONFIG_FILE").is_some_and(|named| file == Path::new(named))
}

fn has_extra_index(file: &Path) -> bool {
    settings::read(file).lines().any(|line| line.starts_with("extra-index-url") || line.starts_with("extra_index_url"))
}

fn is_proxy_setting(line: &str) -> bool {
    line.split('=').next().is_some_and(|name| name.trim_end().ends_with("proxy"))
}
