//! The folders that hold a person's files of every kind, and so are never shown whole.

use std::path::{Path, PathBuf};

use protocol::Environment;

/// The variables that move a folder in which every program keeps files, each with that folder's place in the home.
pub(crate) const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
];
/// The folders of a home that belong to no one program or project.
const SHARED: &str = ".config,.local,.local/share,.local/state,.cache,.var,snap,Desktop,Documents,Downloads,Dropbox,\
                      OneDrive,Library,Library/Application Support,Library/Caches,AppData,AppData/Local,\
                      AppData/Roaming";
/// Homes and whole drives, among them a Windows profile under WSL. `*` stands for any one name.
const HOMES_AND_DRIVES: &str = "/root /home/* /var/home/* /usr/home/* /Users/* /mnt/* /mnt/*/Users /mnt/*/Users/* \
                                /media/* /media/*/* /run/media/* /run/media/*/* /Volumes/* /run/user/*";
const COMMON: &str = "/ /home /Users /mnt /media /Volumes /opt /srv /tmp /var /var/lib /var/tmp /var/home /run \
                      /run/user /run/media /dev/shm /private /private/tmp /private/var";
/// Accounts below this number belong to the system's services.
const FIRST_PERSON: u32 = 1000;

#[derive(Clone)]
pub(crate) struct UserFolders {
    /// Real paths of people's homes, and of the user's XDG folders.
    homes: Vec<PathBuf>,
    /// The account's own home, which Java uses whatever `HOME` says.
    pub(crate) account_home: Option<PathBuf>,
}

impl UserFolders {
    pub(crate) fn find(env: &Environment) -> Self {
        let own_id = rustix::process::getuid().as_raw();
        let mut homes = Vec::new();
        let mut account_home = None;
        for account in fs_err::read_to_string("/etc/passwd").unwrap_or_default().lines() {
            let fields: Vec<&str> = account.split(':').collect();
            let [_, _, id, _, _, home, ..] = fields[..] else { continue };
            let Ok(id) = id.parse::<u32>() else { continue };
            if id == own_id {
                account_home = Path::new(home).canonicalize().ok();
            } else if id >= FIRST_PERSON && !fits("/home/*", Path::new(home)) {
                // The usual ones are known by their place, and looking at each could mount it from the network.
                homes.extend(Path::new(home).canonicalize());
            }
        }
        homes.extend(account_home.clone());
        homes.extend(real_path(env, "HOME"));
        homes.extend(XDG_FOLDERS.iter().filter_map(|(variable, _)| real_path(env, variable)));
        homes.retain(|home| !crate::system_folders::is_system_folder(home));
        Self { homes, account_home }
    }

    pub(crate) fn homes(&self) -> &[PathBuf] {
        &self.homes
    }

    /// Whether showing this real path would show much that no toolchain needs.
    pub(crate) fn is_broad(&self, real: &Path) -> bool {
        if is_common(real) || self.homes.iter().any(|home| home.starts_with(real)) || self.is_home(real) {
            return true;
        }
        let mut shared = SHARED.split(',').filter(|shared| real.ends_with(shared));
        shared.any(|shared| real.ancestors().nth(shared.split('/').count()).is_some_and(|home| self.is_home(home)))
    }

    fn is_home(&self, real: &Path) -> bool {
        self.homes.iter().any(|home| home == real) || HOMES_AND_DRIVES.split(' ').any(|pattern| fits(pattern, real))
    }
}

/// Whether everyone on the machine keeps files below this folder.
pub(crate) fn is_common(real: &Path) -> bool {
    COMMON.split(' ').any(|folder| real.as_os_str() == folder)
}

fn fits(pattern: &str, real: &Path) -> bool {
    let text = real.to_string_lossy();
    let mut names = text.split('/');
    let begins_alike =
        pattern.split('/').all(|wanted| names.next().is_some_and(|name| wanted == "*" || wanted == name));
    begins_alike && names.next().is_none()
}

pub(crate) fn real_path(env: &Environment, variable: &str) -> Option<PathBuf> {
    Path::new(env.get(variable)?).canonicalize().ok()
}

/// The place where programs look for a path that is usually at `relative` in the home folder.
pub(crate) fn usual_place(env: &Environment, relative: &str) -> Option<PathBuf> {
    for (variable, usual) in XDG_FOLDERS {
        if let Some(moved) = env.get(variable)
            && let Ok(below) = Path::new(relative).strip_prefix(usual)
        {
            return Some(Path::new(moved).join(below));
        }
    }
    Some(Path::new(env.get("HOME")?).join(relative))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn homes_drives_and_their_shared_folders_are_broad_but_a_toolchain_in_one_is_not() {
        let user_folders = UserFolders { homes: vec!["/data/people/me".into()], account_home: None };
        let broad = "/ /data /data/people/me /data/people/me/.local/share /home/other /home/other/.config /mnt/d \
                     /mnt/c/Users/me /mnt/c/Users/me/AppData/Local /media/me/stick /Volumes/Backup /run/user/1000";
        let narrow = "/data/people/me/.pyenv /data/people/me/.local/bin /home/linuxbrew/.linuxbrew /mnt/d/sdk /go \
                      /data/sdk/Library /run/user/1000/fnm_multishells";
        for path in broad.split(' ') {
            assert!(user_folders.is_broad(Path::new(path)), "{path}");
        }
        for path in narrow.split(' ') {
            assert!(!user_folders.is_broad(Path::new(path)), "{path}");
        }
    }
}
