//! The opening of a role that has to find its own way about the repository.

use protocol::text::clip;
use repo::edit::Files;

use crate::brief::{cap, listing};
use crate::session::AgentSession;

const GUIDE_BYTES: u64 = 6000;
const LISTING_BYTES: u64 = 3000;

/// The task, then the role's own sections, then memories, the notes for agents and the names of the readable files.
pub(super) fn opening_with_surroundings(session: &AgentSession<'_>, own_sections: &[String]) -> String {
    let context = session.context();
    let mut files = session.brief.files.to_vec();
    files.retain(|path| session.access.fence.is_none_or(|fence| fence.admits(path)));
    let mut sections = session.brief.task(context);
    sections.extend_from_slice(own_sections);
    sections.extend(session.brief.memories(context));
    sections.extend(notes_for_agents(session, &files));
    sections.push(format!("## Files\n{}", listing(&files, cap(LISTING_BYTES, context))));
    sections.join("\n\n")
}

fn notes_for_agents(session: &AgentSession<'_>, files: &[String]) -> Option<String> {
    let fence = session.access.fence;
    let root = session.bench.path();
    let path = files.iter().find(|path| {
        let name = path.strip_prefix(fence.map_or("", |fence| fence.home()));
        matches!(name, Some("AGENTS.md" | "CLAUDE.md")) && fence.is_none_or(|fence| fence.shows(root, path))
    })?;
    let text = Files::open(root).ok()?.read(path).ok()?;
    Some(format!("## {path}\n{}", clip(text.trim(), cap(GUIDE_BYTES, session.context()))))
}
