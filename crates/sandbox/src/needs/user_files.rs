//! Shows files of the user's that lie outside the checkout, without the secrets among them.

use std::collections::VecDeque;
use std::path::Path;

use crate::ignored;
use crate::tree::{children, name_of};
use crate::visibility::{Visibility, real_path_of};

const MAX_ENTRIES: usize = 50_000;

/// Shows a folder of the user's, less its git data, its sockets and the files that are named like secrets.
pub(super) fn show(visibility: &mut Visibility, path: &Path) {
    let was_visible = real_path_of(path).is_some_and(|real| visibility.shows(&real));
    let Some(real) = visibility.show(path).filter(|_| !was_visible) else { return };
    if real.is_file() && is_private(&real) {
        visibility.cover(real);
        return;
    }
    let mut pending = VecDeque::from([(real, false)]);
    let mut seen = 0;
    while let Some((folder, holds_secrets)) = pending.pop_front().filter(|_| seen < MAX_ENTRIES) {
        for child in children(&folder).filter(|child| !child.is_symlink()) {
            seen += 1;
            let is_folder = child.is_dir();
            let is_data = !is_folder && !secrets::is_program(&name_of(&child));
            if child.ends_with(".git") || is_private(&child) || (holds_secrets && is_data) {
                visibility.cover(child);
            } else if is_folder && !ignored::holds_dependencies(&child) {
                let holds_secrets = holds_secrets || secrets::is_named_like_secret(&name_of(&child));
                pending.push_back((child, holds_secrets));
            }
        }
    }
}

/// Shows a folder of code as [`show`] does, and also covers the local files that its git ignores.
pub(super) fn show_package(visibility: &mut Visibility, path: &Path) {
    let new = real_path_of(path).filter(|real| !visibility.shows(real));
    show(visibility, path);
    if let Some(real) = new.filter(|real| visibility.shows(real)) {
        for local in visibility.local_files.of(&real) {
            visibility.cover(local);
        }
    }
}

/// Whether this is a socket, a pipe, or named like a secret. A folder with such a name may hold code.
pub(super) fn is_private(path: &Path) -> bool {
    let Ok(kind) = path.symlink_metadata().map(|metadata| metadata.file_type()) else { return false };
    let name = name_of(path);
    if kind.is_file() {
        // Code may be named like local settings, as `credentials.py` is, so there its text decides.
        let holds_secret = || fs_err::read_to_string(path).is_ok_and(|text| secrets::is_private_file(&name, &text));
        secrets::is_secret_file(&name) || (secrets::is_local_settings(&name) && holds_secret())
    } else if kind.is_dir() {
        name.starts_with('.') && secrets::is_named_like_secret(&name)
    } else {
        !kind.is_symlink()
    }
}
