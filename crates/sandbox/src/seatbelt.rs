//! macOS's `sandbox-exec`, and the profile that it gets.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::Environment;

use crate::error::{SandboxError, WITHOUT_SANDBOX};
use crate::layout::Layout;
use crate::state::{State, Temporary};
use crate::visibility::Visibility;
use crate::{settings, tree};

/// Of the rules that fit an operation, the last one decides.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)
(allow file-read* (literal "/") (subpath "/dev"))
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-write* file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const NETWORK: &str = r#"(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

const OWN_FOLDER: &str = "allow file-read* file-read-data file-write* network-bind network-inbound network-outbound";

#[derive(Clone, Debug)]
pub(crate) struct Seatbelt(PathBuf);

impl Seatbelt {
    pub(crate) fn find(env: &Environment) -> Result<Self, SandboxError> {
        env.find_program("sandbox-exec").map(Self).ok_or_else(|| {
            let remedy = "It is part of macOS, in /usr/bin. On Linux, pass `--sandbox bubblewrap`.";
            SandboxError::unavailable("Seatbelt (`sandbox-exec`) is not on PATH", remedy)
        })
    }

    pub(crate) fn probe(&self) -> Result<(), SandboxError> {
        let mut profile = Profile::new(true);
        profile.rule("allow file-read*", [&PathBuf::from("/")]);
        let output = self.shell(&profile).args(["-c", ":"]).env_clear().stdin(Stdio::null()).output()?;
        if output.status.success() { Ok(()) } else { Err(Self::diagnose(&String::from_utf8_lossy(&output.stderr))) }
    }

    /// The command line, up to the shell's arguments.
    pub(crate) fn shell(&self, profile: &Profile) -> Command {
        let mut command = Command::new(&self.0);
        command.arg("-p").arg(&profile.text);
        for parameter in &profile.parameters {
            command.arg("-D").arg(parameter);
        }
        command.arg("/bin/sh");
        command
    }

    pub(crate) fn diagnose(error_output: &str) -> SandboxError {
        SandboxError::unavailable(
            format!("Seatbelt did not start: {}", error_output.trim()),
            format!("It cannot be used inside another sandbox. Try `--sandbox docker`. {WITHOUT_SANDBOX}"),
        )
    }
}

/// Paths are parameters, so that no file name can change the rules.
pub(crate) struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn new(has_network: bool) -> Self {
        Self { text: [BASE, if has_network { NETWORK } else { "" }].concat(), parameters: Vec::new() }
    }

    pub(crate) fn of(
        layout: &Layout,
        env: &Environment,
        visibility: &Visibility,
        state: &State,
        temporary: &Temporary,
    ) -> io::Result<Self> {
        let mut this = Self::new(layout.network);
        this.rule("allow file-read* file-read-data", visibility.outermost());
        // The checkout holds ignored secrets, and code that must not pass for the worktree's. Metadata stays
        // readable, because the way to the worktree may lead through a hidden folder.
        let with_logins = visibility.stand_ins().map(|stand_in| &stand_in.real);
        this.rule("deny file-read-data", visibility.covered().into_iter().chain(with_logins).chain([&layout.checkout]));
        // Yarn, npm and Cargo look for settings in every folder above the worktree, and stop at a file that they find
        // and cannot read. They have the stand-in from the throwaway home.
        this.rule("deny file-read-metadata", visibility.stand_ins().map(|stand_in| &stand_in.real));
        if !layout.network {
            for port in listening_ports(env).into_iter().filter(|port| !layout.services.ports.contains(port)) {
                this.text += &format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n");
            }
        }
        let control = state.session("control")?;
        let installed = layout.outer_substitutes().map(|substitute| &substitute.source);
        this.rule("allow file-read* file-read-data", layout.objects.iter().chain(installed).chain([&control]));
        // The supervisor opens its FIFOs there.
        this.rule("allow file-write-data", [&control]);
        let own = [
            layout.worktree.clone(),
            temporary.top.clone(),
            state.session("homes")?,
            state.session("exchange")?,
            state.root().join("caches"),
        ];
        let writable = own.iter().chain(layout.downloads.iter().map(|download| &download.source));
        this.rule(OWN_FOLDER, writable);
        let suffix = tree::name_of(&temporary.top);
        this.text += &format!("({OWN_FOLDER} (regex #\"^/private/var/folders/[^/]+/[^/]+/[TC0]/{suffix}(/|$)\"))\n");
        this.rule("allow network-outbound", &layout.services.sockets);
        Ok(this)
    }

    fn rule<'a>(&mut self, action: &str, places: impl IntoIterator<Item = &'a PathBuf>) {
        // The kernel compares real paths, and on macOS /tmp and /var are links.
        for real in places.into_iter().filter_map(|place| place.canonicalize().ok()) {
            let name = format!("PATH_{}", self.parameters.len());
            self.text += &format!("({action} (subpath (param \"{name}\")))\n");
            let mut parameter = OsString::from(name + "=");
            parameter.push(real);
            self.parameters.push(parameter);
        }
    }
}

/// Commands share the machine's loopback, so the servers that are on it already have to be refused one by one.
fn listening_ports(env: &Environment) -> BTreeSet<u16> {
    let netstat = env.find_program("netstat").unwrap_or_else(|| "/usr/sbin/netstat".into());
    let listing = Command::new(netstat).args(["-an", "-p", "tcp"]).env_clear().stdin(Stdio::null()).output();
    let listing = listing.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let servers = listing.lines().filter(|line| line.contains("LISTEN"));
    servers.filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok()).collect()
}

/// Sends the programs that ask the system for their folders, and heed neither `TMPDIR` nor `HOME`, to private ones.
pub(crate) fn with_system_folders(
    variables: Environment,
    home: &Path,
    temporary: &Temporary,
) -> io::Result<Environment> {
    // Maven splits its options at spaces, which the home's own path may have.
    let link = temporary.top.join("home");
    fs_err::os::unix::fs::symlink(home, &link)?;
    let maven = format!("{} -Duser.home={}", variables.get("MAVEN_OPTS").unwrap_or_default(), link.display());
    // Java and Apple's wrappers for git, python3 and cc then use a folder of this name within the user's own.
    let suffix = tree::name_of(&temporary.top);
    Ok(variables.with("MAVEN_OPTS", maven.trim_start()).with("DIRHELPER_USER_DIR_SUFFIX", suffix))
}

/// Sends tools to harmless copies of the settings and certificates that variables name.
pub(crate) fn with_stand_ins(
    mut variables: Environment,
    env: &Environment,
    visibility: &Visibility,
    state: &State,
) -> io::Result<Environment> {
    let mut copies = vec![(OsStr::new("GIT_CONFIG_GLOBAL"), settings::for_git(env))];
    for (variable, value) in env.iter() {
        let stand_in = visibility.stand_ins().find(|stand_in| stand_in.named == Path::new(value));
        copies.extend(stand_in.map(|stand_in| (variable, stand_in.text.clone())));
    }
    for (variable, text) in copies {
        let copy = state.session("control")?.join(variable);
        fs_err::write(&copy, text)?;
        variables = variables.with(variable, copy);
    }
    Ok(variables)
}
