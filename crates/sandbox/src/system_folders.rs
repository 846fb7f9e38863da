//! The operating system's own folders, which every command may read.

use std::path::Path;

use crate::word_list::list_has;

/// Of `/var` only what package managers and libraries read is here. The rest is the data of services.
pub(crate) const FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys /usr/local /nix /gnu/store /snap \
                       /run/current-system /run/opengl-driver /var/lib/dpkg /var/lib/rpm /var/lib/pacman \
                       /var/lib/alternatives /var/lib/ca-certificates /var/lib/gems /var/lib/ghc /var/lib/texmf \
                       /var/lib/sss/mc /var/cache/fontconfig /opt/google /opt/microsoft";

/// Whether this is one of the system's own folders, which some accounts have for a home.
pub(crate) fn is_system_folder(real: &Path) -> bool {
    let text = real.to_string_lossy();
    list_has(FOLDERS, &text) || list_has("/ /usr/bin /usr/sbin /dev", &text)
}
