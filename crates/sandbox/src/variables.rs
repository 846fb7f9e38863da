//! The environment that commands get: the user's, less secrets and whatever leads out or waits for a person.

use std::ffi::OsString;

use protocol::Environment;

use crate::secrets::{self, listed};

const DROPPED_PREFIXES: &str = "DEVAGENT_ GIT_ SSH_ GPG_ DBUS_ BASH_FUNC_";
const DROPPED: &str = "BASH_ENV ENV SHELLOPTS BASHOPTS CDPATH OLDPWD DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX \
                       XDG_RUNTIME_DIR DOCKER_HOST TMP TEMP FORCE_COLOR CLICOLOR_FORCE COLORTERM PY_COLORS \
                       PYTHONPYCACHEPREFIX";

pub(crate) const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY";
const REGISTRIES: &str = "PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX npm_config_registry NPM_CONFIG_REGISTRY GOPROXY";

const FIXED: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("CARGO_TERM_COLOR", "never"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Bytecode is keyed on whole seconds and size, so it would outlive a quick edit.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // What a script printed before it was killed must not be lost in its buffer.
    ("PYTHONUNBUFFERED", "1"),
];

pub(crate) fn for_commands(env: &Environment) -> Environment {
    let kept = env.iter().filter(|(name, value)| !is_dropped(&name.to_string_lossy(), &value.to_string_lossy()));
    let fixed = FIXED.iter().map(|(name, value)| (OsString::from(name), OsString::from(value)));
    kept.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(fixed).collect()
}

/// For an image's programs, to which the host's paths mean nothing.
pub(crate) fn for_image(env: &Environment, has_network: bool) -> Environment {
    let is_wanted = |name: &str| {
        FIXED.iter().any(|(fixed, _)| *fixed == name)
            || listed("TZ CI", name)
            || (has_network && (listed(REGISTRIES, name) || listed(PROXIES, &name.to_ascii_uppercase())))
    };
    for_commands(env).iter().filter(|(name, _)| name.to_str().is_some_and(is_wanted)).collect()
}

/// For a container engine's client, which must still find its daemon and the user's session.
pub(crate) fn for_engine(env: &Environment) -> Environment {
    let is_needed =
        |name: &str| listed("DOCKER_HOST CONTAINER_HOST CONTAINER_SSHKEY SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS", name);
    let is_kept = |name: &str, value: &str| is_needed(name) || !secrets::is_secret_variable(name, value);
    env.iter().filter(|(name, value)| is_kept(&name.to_string_lossy(), &value.to_string_lossy())).collect()
}

fn is_dropped(name: &str, value: &str) -> bool {
    // Without this one, a git installed in an unusual place cannot find its own parts.
    name != "GIT_EXEC_PATH"
        && (listed(DROPPED, name)
            || DROPPED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || secrets::is_secret_variable(name, value))
}
