//! A package registry on loopback, and the variables that send every installer to it and nowhere else.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::user::User;

/// The server ends when the test process closes its input.
static REGISTRY: LazyLock<(String, Child)> = LazyLock::new(|| {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("registry.py")]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = python.spawn().expect("python3 is missing: scripts/test installs it");
    (BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap(), server)
});

pub fn address() -> &'static str {
    &REGISTRY.0
}

pub fn customer(files: &[(&str, &str)]) -> User {
    let mut user = User::new(&[files, &[(".gitignore", ".venv\nnode_modules\ntarget\n__pycache__\n")]].concat());
    let indexes = [("PIP_INDEX_URL", "python"), ("UV_DEFAULT_INDEX", "python"), ("npm_config_registry", "node")];
    for (name, part) in indexes.into_iter().chain([("GOPROXY", "go")]) {
        user.set(name, format!("{}/{part}", address()));
    }
    let settings = [
        ("PIP_CONFIG_FILE", "/dev/null"),
        ("UV_NO_CONFIG", "1"),
        ("UV_PYTHON_DOWNLOADS", "never"),
        ("GOSUMDB", "off"),
        // Or the folders of downloaded modules could not be removed afterwards.
        ("GOFLAGS", "-modcacherw"),
    ];
    for (name, value) in settings {
        user.set(name, value);
    }
    user
}
