//! The environment that commands get: the user's, less secrets and whatever leads out or waits for a person.

use std::ffi::OsString;

use protocol::Environment;

use crate::secrets::{self, listed};

const DROPPED_PREFIXES: &str = "DEVAGENT_ GIT_ SSH_ GPG_ DBUS_ BASH_FUNC_";
const DROPPED: &str = "BASH_ENV ENV SHELLOPTS BASHOPTS CDPATH OLDPWD DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX \
                       XDG_RUNTIME_DIR DOCKER_HOST TMP TEMP FORCE_COLOR CLICOLOR_FORCE COLORTERM PY_COLORS \
                       PYTHONPYCACHEPREFIX";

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

fn is_dropped(name: &str, value: &str) -> bool {
    // Without this one, a git installed in an unusual place cannot find its own parts.
    name != "GIT_EXEC_PATH"
        && (listed(DROPPED, name)
            || DROPPED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || secrets::is_secret_variable(name, value))
}
