//! The part of the machine that every command sees: the operating system, less its own secrets and sockets.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::settings;
use crate::system_folders::FOLDERS;
use crate::tree::children;
use crate::visibility::{Visibility, real_path_of};

const MAC_FOLDERS: &str = "/System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Apple /Library/Developer \
                           /Library/Frameworks /Library/Java /Library/Fonts /Library/Perl /Library/Ruby \
                           /Library/Preferences /Applications /var/db/timezone /var/db/dyld /var/select \
                           /var/db/xcode_select_link";
/// Links by which programs reach folders that the sandbox has of its own.
const LINKS: &str = "/tmp /var/tmp /var/run /var/lock";
const OWN_FOLDERS: &str = "/proc /dev /run /var/run /var/lock /var/tmp";
/// The folders in which the system keeps keys. Files there that only their owner may read are covered, which matters
/// when the owner is the user.
const WITH_KEYS: &str = "/etc /etc/ssh /etc/ssl /etc/pki/tls /etc/apt /etc/nix /etc/NetworkManager";
const KEY_FOLDERS: &str = "/etc/apt/auth.conf.d /etc/kubernetes /etc/rancher /etc/letsencrypt /etc/wireguard";
const SETTINGS: &str = "/etc/environment /etc/gitconfig /etc/pip.conf /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc \
                        /etc/nix/nix.conf /etc/maven/settings.xml";

/// Whether commands find this path among the system's files, or have a folder of their own in its place.
pub fn is_system_path(path: &Path) -> bool {
    let is_listed = FOLDERS.split(' ').chain(OWN_FOLDERS.split(' ')).any(|folder| path.starts_with(folder));
    is_listed || (path.starts_with("/opt") && optional_software().iter().any(|top| path.starts_with(top)))
}

pub(crate) fn show(visibility: &mut Visibility) {
    let mac_folders = MAC_FOLDERS.split(' ').filter(|_| cfg!(target_os = "macos"));
    for folder in FOLDERS.split(' ').chain(mac_folders) {
        visibility.show(Path::new(folder));
    }
    for link in LINKS.split(' ') {
        visibility.follow(Path::new(link));
    }
    for top in optional_software() {
        visibility.show(&top);
    }
    cover_keys(visibility);
    for file in SETTINGS.split(' ') {
        settings::take_logins_out(visibility, Path::new(file));
    }
}

/// People also keep projects and the data of services in `/opt`, so only what looks installed is shown.
fn optional_software() -> Vec<PathBuf> {
    installed_below(Path::new("/opt"), 2)
}

fn installed_below(folder: &Path, depth: u8) -> Vec<PathBuf> {
    let mut installed = Vec::new();
    for child in children(folder) {
        let has = |name: &str| child.join(name).exists();
        if has(".git") || has(".env") {
            continue;
        }
        if (has("lib") || has("lib64")) && (has("bin") || has("include")) {
            installed.push(child);
        } else if depth > 1 {
            installed.extend(installed_below(&child, depth - 1));
        }
    }
    installed
}

fn cover_keys(visibility: &mut Visibility) {
    let folders = WITH_KEYS.split(' ').filter_map(|folder| real_path_of(Path::new(folder)));
    for entry in folders.flat_map(std::fs::read_dir).flatten().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let is_private = metadata.permissions().mode() & 0o004 == 0 && metadata.len() > 0;
        if is_private && rustix::fs::access(entry.path(), rustix::fs::Access::READ_OK).is_ok() {
            visibility.cover(entry.path());
        }
    }
    for folder in KEY_FOLDERS.split(' ').filter_map(|folder| real_path_of(Path::new(folder))) {
        if children(&folder).next().is_some() {
            visibility.cover(folder);
        }
    }
}

/// Covers the sockets that programs are listening on, since a read-only mount does not stop a connection.
pub(crate) fn cover_sockets(visibility: &mut Visibility) {
    let table = fs_err::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<&str> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    paths.sort_unstable();
    paths.dedup();
    for real in paths.into_iter().filter_map(|path| real_path_of(Path::new(path))) {
        if real.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
            visibility.cover(real);
        }
    }
}
