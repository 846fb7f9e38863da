//! The environment that commands get: the user's, less secrets and whatever leads out or waits for a person.

use std::ffi::OsString;

use protocol::Environment;

use crate::addresses::{self, WITHHELD};
use crate::logins;
use crate::word_list::list_has;

const DROPPED_PREFIXES: &str = "DEVAGENT_ GIT_ SSH_ GPG_ DBUS_ BASH_FUNC_";
const DROPPED: &str = "BASH_ENV ENV SHELLOPTS BASHOPTS CDPATH OLDPWD DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX \
                       XDG_RUNTIME_DIR DOCKER_HOST TMP TEMP PYTHONPYCACHEPREFIX";
/// Git needs these to find its own parts, to trust the user's mirror, and to commit in a test.
const KEPT: &str = "GIT_EXEC_PATH GIT_SSL_CAINFO GIT_SSL_CAPATH \
                    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL";
/// Parts of the names of variables whose values look random, and are public.
const PUBLIC: [&str; 8] = ["SHA", "COMMIT", "HASH", "REV", "VERSION", "TOOLCHAIN", "PATH", "HOSTNAME"];
/// Only checks get these variables.
const COLOURS: &str = "FORCE_COLOR CLICOLOR_FORCE COLORTERM PY_COLORS";

pub(crate) const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY";
const TOOLS_PROXIES: &str = "NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY GLOBAL_AGENT_HTTP_PROXY GRPC_PROXY";
const REGISTRIES: &str = "PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX npm_config_registry NPM_CONFIG_REGISTRY GOPROXY";
/// A variable with one of these prefixes and one of these parts in its name chooses a registry.
const INSTALLERS: &str = "PIP_ PIPENV_ UV_ PDM_ POETRY_ NPM_ PNPM_ YARN_ BUN_ COREPACK_ CARGO_ CONDA_ MAMBA_ GOPROXY";
const REGISTRY_PARTS: &str = "INDEX REGISTR LINKS PYPI REPOSITORIES CHANNEL GOPROXY";

/// These variables keep output plain, and stop a command from waiting for a person. Tests can depend on them, so a
/// check gets the user's values.
const UNATTENDED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
];

const FIXED: [(&str, &str); 4] = [
    // The results of Rust's tests are read from what cargo prints.
    ("CARGO_TERM_COLOR", "never"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Bytecode is keyed on whole seconds and size, so it would outlive a quick edit.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // What a script printed before it was killed must not be lost in its buffer.
    ("PYTHONUNBUFFERED", "1"),
];

/// Variables to set, or with `None` to unset, in this order.
pub(crate) type Overrides = Vec<(&'static str, Option<OsString>)>;

/// Without the network a proxy is out of reach, and would take even the requests for a test's own server.
pub(crate) fn for_commands(env: &Environment, has_network: bool) -> Environment {
    let known = secret_values(env);
    let is_kept = |name: &str, value: &str| {
        let repeats_secret = known.iter().any(|secret| value.contains(secret));
        !is_dropped(name, value) && !repeats_secret && (has_network || !is_proxy(name))
    };
    let mut given = Vec::new();
    for (name, value) in env.iter() {
        let name_text = name.to_string_lossy();
        let text = value.to_string_lossy();
        if names_registry(&name_text, &text) {
            let harmless = addresses::without_secrets(&text);
            let address = if is_kept(&name_text, &harmless) { &harmless } else { WITHHELD };
            given.push((name.to_owned(), OsString::from(address)));
        } else if is_kept(&name_text, &text) {
            given.push((name.to_owned(), value.to_owned()));
        }
    }
    let fixed = UNATTENDED.iter().chain(&FIXED).map(|(name, value)| (OsString::from(name), OsString::from(value)));
    given.into_iter().chain(fixed).collect()
}

pub(crate) fn names_registry(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    value.contains("://")
        && INSTALLERS.split(' ').any(|prefix| name.starts_with(prefix))
        && REGISTRY_PARTS.split(' ').any(|part| name.contains(part))
        && !secrets::is_secret_variable(&name, "")
}

/// The names of the user's variables that are taken for secrets. A shell sets `PWD` by itself.
pub(crate) fn secret_names(env: &Environment) -> impl Iterator<Item = &str> {
    let all = env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
    let secret = all.filter(|(name, value)| secrets::is_secret_variable(name, value) || looks_secret(name, value));
    secret.map(|(name, _)| name).filter(|name| *name != "PWD" && !name.starts_with("DEVAGENT_"))
}

/// The overrides that give a check the user's own terminal, colours, pager and editor again.
pub(crate) fn for_checks(env: &Environment) -> Overrides {
    let own_value = |name: &str| {
        let (_, value) = env.iter().find(|(own, _)| *own == name)?;
        (!secrets::is_secret_variable(name, &value.to_string_lossy())).then(|| value.to_owned())
    };
    let names = UNATTENDED.iter().map(|(name, _)| *name).chain(COLOURS.split(' '));
    names.map(|name| (name, own_value(name))).collect()
}

/// The variables for an image's programs, to which the host's paths mean nothing.
pub(crate) fn for_image(env: &Environment, has_network: bool) -> Environment {
    let is_wanted = |name: &str| {
        UNATTENDED.iter().chain(&FIXED).any(|(fixed, _)| *fixed == name)
            // The image may have no account for the user, whose name programs then take from these.
            || list_has("TZ CI USER LOGNAME", name)
            || (has_network && env.get(name).is_some_and(|value| names_registry(name, value)))
            || (has_network && (list_has(REGISTRIES, name) || list_has(PROXIES, &name.to_ascii_uppercase())))
    };
    for_commands(env, has_network).iter().filter(|(name, _)| name.to_str().is_some_and(is_wanted)).collect()
}

/// The variables for a container engine's client, which must still find its daemon and the user's session.
pub(crate) fn for_engine(env: &Environment) -> Environment {
    let is_needed = |name: &str| {
        list_has("DOCKER_HOST CONTAINER_HOST CONTAINER_SSHKEY SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS", name)
    };
    let is_kept = |name: &str, value: &str| is_needed(name) || !secrets::is_secret_variable(name, value);
    env.iter().filter(|(name, value)| is_kept(&name.to_string_lossy(), &value.to_string_lossy())).collect()
}

fn is_proxy(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    list_has(PROXIES, &name) || list_has(TOOLS_PROXIES, &name)
}

fn is_dropped(name: &str, value: &str) -> bool {
    !list_has(KEPT, name)
        && (list_has(DROPPED, name)
            || list_has(COLOURS, name)
            || DROPPED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || secrets::is_secret_variable(name, value)
            || looks_secret(name, value))
}

/// Recognises a secret by its value, for a variable whose name does not give it away.
fn looks_secret(name: &str, value: &str) -> bool {
    let is_public = PUBLIC.iter().any(|ending| name.split('_').any(|word| word.ends_with(ending)));
    // Toolchains take flags with hashes in them, as under Nix.
    let is_flags = value.contains(" -");
    (!is_flags && !is_public && logins::has_token(value)) || logins::has_secret_option(value)
}

/// The values of the variables that are named like secrets, to know them again under another name.
fn secret_values(env: &Environment) -> Vec<&str> {
    let named = env.iter().filter(|(name, _)| secrets::is_secret_variable(&name.to_string_lossy(), ""));
    let values = named.filter_map(|(_, value)| value.to_str());
    // A plain word or a path would be found in many a harmless value.
    values.filter(|value| logins::has_token(value)).collect()
}
