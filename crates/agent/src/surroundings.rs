//! The end of the opening of a role that has to find its own way about.

use protocol::text::clip;
use repo::edit::Files;

use crate::brief;
use crate::sprint::AgentSession;

const GUIDE_BYTES: u64 = 6000;
const LISTING_BYTES: u64 = 3000;

impl AgentSession<'_> {
    /// What it is shown of the files that it may read: their names, and the notes that are kept for agents.
    pub(crate) fn surroundings(&self) -> Vec<String> {
        let fence = self.reach.fence;
        let context = self.context();
        let mut files = self.brief.files.to_vec();
        files.retain(|path| fence.is_none_or(|fence| fence.admits(path)));
        let is_guide = |path: &&String| {
            let name = path.strip_prefix(fence.map_or("", |fence| fence.home()));
            matches!(name, Some("AGENTS.md" | "CLAUDE.md")) && fence.is_none_or(|it| it.shows(self.bench.path(), path))
        };
        let guide = files.iter().find(is_guide).and_then(|path| {
            let text = Files::open(self.bench.path()).ok()?.read(path).ok()?;
            Some(format!("## {path}\n{}", clip(text.trim(), brief::cap(GUIDE_BYTES, context))))
        });
        let listing = format!("## Files\n{}", brief::listing(&files, brief::cap(LISTING_BYTES, context)));
        self.brief.memories(context).into_iter().chain(guide).chain([listing]).collect()
    }
}
