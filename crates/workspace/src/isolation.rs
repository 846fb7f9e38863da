//! Finds the backend for the kind of sandbox that was asked for.

use std::path::Path;

use protocol::text::decode;
use protocol::{Environment, Options, SandboxKind};
use sandbox::{Backend, DEV_CONTAINER_FILES, Image, Kind};

use crate::error::Result;

/// Starts an empty sandbox, and gives its name.
pub fn probe(options: &Options, env: &Environment, checkout: &Path) -> Result<String> {
    let read = |path: &str| Ok(fs_err::read(checkout.join(path)).ok().map(|bytes| decode(&bytes)));
    let backend = backend(options.sandbox, options.sandbox_image.as_deref(), env, read)?;
    backend.probe()?;
    Ok(backend.name())
}

/// `read` gives the text of a file in the repository.
pub(crate) fn backend(
    kind: SandboxKind,
    image: Option<&str>,
    env: &Environment,
    read: impl Fn(&str) -> Result<Option<String>>,
) -> Result<Backend> {
    let kind = match kind {
        SandboxKind::Bubblewrap => Kind::Bubblewrap,
        SandboxKind::Docker => Kind::Docker,
        SandboxKind::Podman => Kind::Podman,
        SandboxKind::Seatbelt => Kind::Seatbelt,
        SandboxKind::None => Kind::None,
    };
    let image = match image {
        _ if !kind.needs_image() => None,
        Some(name) => Some(name.parse()?),
        None => {
            let text = DEV_CONTAINER_FILES.into_iter().find_map(|path| read(path).transpose()).transpose()?;
            text.map(|text| Image::of_dev_container(&text)).transpose()?
        }
    };
    Ok(Backend::detect(kind, image.as_ref(), env)?)
}
