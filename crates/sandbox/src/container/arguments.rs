//! The command line that starts a container: all of its isolation.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use super::Launch;
use crate::mounts::{Mount, Mounts};
use crate::variables::PROXIES;

/// Labels are off because the other way past `SELinux` is to relabel the user's files.
pub(super) const ISOLATION: &str = "run --rm --interactive --pull=never --log-driver=none --no-healthcheck --init=false \
                         --sig-proxy=false --cap-drop=ALL --security-opt=no-new-privileges \
                         --security-opt=label=disable --userns=host --workdir=/ --entrypoint=/bin/sh";
const PIPES: &str = "/run/devagent-pipes";
/// Hands the supervisor, which is `$0`, to bash if the image has it.
const BOOT: &str = r#"exec "$(command -v bash || echo /bin/sh)" -c "$0" sh "$@""#;
/// The smallest limits that engines accept.
const MIN_MEMORY_BYTES: u64 = 6 << 20;
const MIN_CPUS: f64 = 0.01;

pub(super) fn name(mark: &str) -> String {
    format!("devagent-{mark}")
}

pub(super) fn run(launch: &Launch, mark: &str) -> io::Result<Command> {
    let Launch { engine, limits, .. } = launch;
    let memory = limits.memory_bytes.clamp(MIN_MEMORY_BYTES, 1 << 60);
    let mut command = engine.command();
    command.args(ISOLATION.split(' ')).args([
        format!("--name={}", name(mark)),
        format!("--user={}", engine.user()),
        format!("--network={}", if launch.has_network { "host" } else { "none" }),
        format!("--tmpfs={PIPES}:mode=1777"),
        format!("--memory={memory}"),
        format!("--memory-swap={memory}"),
        // This limit counts threads too, so it is only a backstop between the supervisor's checks.
        format!("--pids-limit={}", (u64::from(limits.processes) * 16 + 1024).min(1 << 22)),
    ]);
    command.args(limits.cpus.map(|cpus| format!("--cpus={:.2}", cpus.min(engine.cpus).max(MIN_CPUS))));
    // Clients pass on the user's proxies, logins and all, unless they are set.
    for proxy in PROXIES.split(' ').chain(PROXIES.to_lowercase().split(' ')) {
        command.arg(format!("--env={proxy}="));
    }
    bind(&launch.mounts, &mut command)?;
    command
        .args([&engine.image_id, "-c", BOOT, include_str!("supervisor.sh")])
        .arg(&launch.request_folder.control_inside);
    command.args([PIPES, mark, &limits.processes.to_string(), &memory.to_string()]);
    Ok(command)
}

fn bind(mounts: &Mounts, command: &mut Command) -> io::Result<()> {
    let mut made: Vec<(&Path, &Path)> = Vec::new();
    for (place, mount) in mounts.nested() {
        let (source, access) = match mount {
            Mount::Writable(source) | Mount::Worktree(source) => (source, ""),
            Mount::ReadOnly(source) => (source, ",readonly"),
            _ => return Err(io::Error::other(format!("a container cannot have the mount at {}", place.display()))),
        };
        // A mount point that the engine made in one of our folders would belong to root.
        let point = made.iter().rev().find_map(|(outer, folder)| Some(folder.join(place.strip_prefix(outer).ok()?)));
        if let Some(point) = point.filter(|_| source.is_dir()) {
            fs_err::create_dir_all(point)?;
        }
        made.push((place, source));
        let fields = [&b"--mount=type=bind"[..], &field("source", source), &field("target", place), access.as_bytes()];
        command.arg(OsString::from_vec(fields.concat()));
    }
    Ok(())
}

/// The value of `--mount` is a line of CSV.
fn field(name: &str, path: &Path) -> Vec<u8> {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|byte| *byte == b'"').collect();
    [b",\"", name.as_bytes(), b"=", &pieces.join(&b"\"\""[..]), b"\""].concat()
}
