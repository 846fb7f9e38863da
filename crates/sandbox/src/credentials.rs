//! The places where credentials are kept, which commands must never see.

use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::tree::children;

/// Places in the home folder, apart from those in [`IN_CONFIG`].
const IN_HOME: &str = "\
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .gitconfig .hgrc .subversion/auth .pgpass \
    .my.cnf .s3cfg .boto .vault-token .terraformrc .terraform.d/credentials.tfrc.json .password-store .pki .env \
    .Xauthority .npmrc .yarnrc .yarnrc.yml .pypirc .pip/pip.conf .gem/credentials .bundle/config .composer/auth.json \
    .cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties \
    .nuget/NuGet/NuGet.Config .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens .kaggle \
    .local/share/keyrings .local/share/kwalletd .local/share/python_keyring .local/share/uv/credentials \
    .local/share/opencode .local/share/fish/fish_history .claude .claude.json .codex .gemini .aider.conf.yml \
    .bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history \
    .mozilla .thunderbird .cache/mozilla .cache/google-chrome .cache/chromium .var/app snap/firefox snap/chromium";

const IN_CONFIG: &str = "\
    gh hub glab-cli tea git/config git/credentials gcloud doctl rclone op sops containers/auth.json pip/pip.conf \
    pypoetry/auth.toml composer/auth.json github-copilot devagent Code/User/globalStorage \
    google-chrome chromium BraveSoftware microsoft-edge vivaldi opera mozilla";

const IN_MAC_LIBRARY: &str = "\
    Keychains,Cookies,Mail,Messages,Safari,Application Support/Google/Chrome,Application Support/Firefox,\
    Application Support/pypoetry/auth.toml,Application Support/Code/User/globalStorage";

/// Variables that name a place with credentials, and where they are below it.
const NAMED: [(&str, &str); 12] = [
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("GRADLE_USER_HOME", "gradle.properties"),
    ("HF_HOME", "token"),
    ("XDG_CACHE_HOME", "huggingface/token"),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("GH_CONFIG_DIR", ""),
    ("GIT_CONFIG_GLOBAL", ""),
    ("GNUPGHOME", ""),
    ("KUBECONFIG", ""),
    ("TEMPORAL_TLS_CLIENT_KEY_PATH", ""),
];

/// The real paths of the credentials that exist on this machine. `shown` are the paths that the user names.
pub(crate) fn places(env: &Environment, shown: &[PathBuf]) -> Vec<PathBuf> {
    let profiles: Vec<PathBuf> = shown.iter().flat_map(|path| windows_profiles_in(path)).collect();
    let mut homes: Vec<_> = env.get("HOME").map(PathBuf::from).into_iter().chain(account_home()).collect();
    homes.dedup();
    homes.extend(profiles.iter().cloned());
    let configs = homes.iter().map(|home| home.join(".config")).chain(env.get("XDG_CONFIG_HOME").map(PathBuf::from));
    let in_homes = homes.iter().flat_map(|home| IN_HOME.split(' ').map(|place| home.join(place)));
    let in_configs = configs.flat_map(|config| IN_CONFIG.split(' ').map(move |place| config.join(place)));
    let in_libraries =
        homes.iter().flat_map(|home| IN_MAC_LIBRARY.split(',').map(|place| home.join("Library").join(place)));
    let named = NAMED.iter().filter_map(|(name, below)| Some(Path::new(env.get(name)?).join(below)));
    in_homes
        .chain(in_configs)
        .chain(profiles.iter().map(|profile| profile.join("AppData")))
        .chain(in_libraries.filter(|_| cfg!(target_os = "macos")))
        .chain(named.map(|path| path.components().collect()))
        // People link a history file to /dev/null, which must stay what it is.
        .filter(|path| path.is_file() || path.is_dir())
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// Under WSL, a drive, its `Users` folder or a profile itself may be named. No profile is visible otherwise.
fn windows_profiles_in(folder: &Path) -> Vec<PathBuf> {
    let users = if folder.ends_with("Users") { folder.to_owned() } else { folder.join("Users") };
    children(&users).chain([folder.to_owned()]).filter(|profile| profile.join("AppData").is_dir()).collect()
}

/// The account's own home folder, which still holds its keys when `HOME` points elsewhere.
fn account_home() -> Option<PathBuf> {
    let user = rustix::process::getuid().as_raw().to_string();
    let accounts = fs_err::read_to_string("/etc/passwd").ok()?;
    accounts.lines().find(|line| line.split(':').nth(2) == Some(&user))?.split(':').nth(5).map(PathBuf::from)
}
