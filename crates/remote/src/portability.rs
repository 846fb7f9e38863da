//! Whether a worker can have all that the checkout's checks need.

use std::path::Path;

use engine::Engine;
use protocol::{Options, Problem};

/// What only this checkout has would make a worker's gate weaker than the one here, or never pass.
pub fn refuse_unportable(engine: &Engine, options: &Options) -> Result<(), Problem> {
    if let Some(head) = engine.repo.resolve("HEAD")? {
        let lfs = engine.repo.grep(&head, "^[^#].*filter=lfs", &[".gitattributes", "*/.gitattributes"])?;
        if !lfs.is_empty() || engine.repo.has_submodules(&head)? {
            return Err(Problem::usage("workers get neither submodules nor LFS files, and this checkout has some")
                .with_remedy("Run it without --temporal."));
        }
    }
    let hook = engine.repo.pre_commit_hook()?.filter(|_| !options.no_hooks);
    let is_of_checkout =
        |folder: &&Path| folder.strip_prefix(engine.root()).is_ok_and(|relative| !relative.starts_with(".git"));
    match hook.as_deref().and_then(Path::parent).filter(is_of_checkout) {
        Some(folder) if engine.repo.ignores(folder) => Err(Problem::usage(format!(
            "the pre-commit hook is in {}, which git ignores, so no worker has it",
            folder.display()
        ))
        .with_remedy("Pass --no-hooks, and name what it runs with --check.")),
        _ => Ok(()),
    }
}
