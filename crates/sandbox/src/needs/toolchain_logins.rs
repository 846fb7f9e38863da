//! Takes out the logins that people keep inside a toolchain.

use std::path::Path;

use super::scripts::sets_secret;
use crate::settings;
use crate::visibility::{Visibility, real_path_of};

/// Files within a toolchain in which people put logins.
const SETTINGS_WITHIN: &str = ".git/config etc/npmrc pip.conf .condarc conf/settings.xml";
/// Files within a toolchain that hold the user's variables, or addresses with tokens.
const SECRETS_WITHIN: &str = "vars bin/postactivate conda-meta/state etc/conda/activate.d/env_vars.sh pkgs/urls \
                              pkgs/urls.txt .git/FETCH_HEAD corefx";

pub(super) fn hide(visibility: &mut Visibility, top: &Path) {
    for file in SETTINGS_WITHIN.split(' ').map(|name| top.join(name)).filter(|file| file.is_file()) {
        settings::take_logins_out(visibility, &file);
    }
    settings::take_lines_out(visibility, &top.join("bin/activate"), sets_secret);
    for real in SECRETS_WITHIN.split(' ').filter_map(|name| real_path_of(&top.join(name))) {
        visibility.cover(real);
    }
}
