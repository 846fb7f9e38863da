//! `edit` and `write`, which say at once when they broke a file's syntax.

use protocol::text::headline;
use repo::edit::{EditError, Edited, Files, Replacement};
use serde::Deserialize;
use syntax::Source;
use workspace::Workbench;

use super::relative;
use crate::arguments::parse;
use crate::tool_result::ToolOutput;

const EXAMPLE: &str = r#"{"path": "a.py", "edits": [{"old": "x = 1", "new": "x = 2"}]} or {"diff": "--- a/a.py\n+++ b/a.py\n@@\n-x = 1\n+x = 2\n"}"#;

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path", alias = "file")]
    path: Option<String>,
    #[serde(alias = "patch")]
    diff: Option<String>,
    edits: Option<Vec<Pair>>,
    /// Models that were trained on other tools give one edit without the list.
    #[serde(flatten)]
    only: Option<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    #[serde(alias = "old_string", alias = "old_str", alias = "old_text", alias = "search")]
    old: String,
    #[serde(alias = "new_string", alias = "new_str", alias = "new_text", alias = "replace")]
    new: String,
}

pub(super) fn edit(arguments: &str, bench: &Workbench) -> Result<ToolOutput, String> {
    let Edit { path, diff, edits, only } = parse(arguments, EXAMPLE)?;
    let path = path.as_deref().filter(|path| !path.is_empty()).map(|path| relative(path, bench));
    let pairs = edits.into_iter().flatten().chain(only);
    let unmask = |text: String| unmasked(text, path, bench);
    let replacements = pairs.map(|Pair { old, new }| Ok(Replacement { old: unmask(old)?, new: unmask(new)? }));
    let replacements = replacements.collect::<Result<Vec<_>, String>>()?;
    let diff = diff.map(unmask).transpose()?;
    match (path, diff.filter(|diff| !diff.is_empty()), replacements.is_empty()) {
        (_, Some(diff), true) => change(bench, |files| files.patch(&diff, path)),
        (Some(path), None, false) => change(bench, |files| files.replace(path, &replacements)),
        (None, None, false) => Err(format!("The edits lack a path. The arguments must look like {EXAMPLE}")),
        (_, Some(_), false) => Err(format!("Give edits or a diff, not both: {EXAMPLE}")),
        (_, None, true) => {
            Err(format!("The call has neither edits nor a diff. The arguments must look like {EXAMPLE}"))
        }
    }
}

/// The model has read the file with its secrets masked, so its text matches only once they are put back. A diff names
/// its own files.
fn unmasked(text: String, path: Option<&str>, bench: &Workbench) -> Result<String, String> {
    if !secrets::may_hold_mask(&text) {
        return Ok(text);
    }
    let files = Files::open(bench.path()).map_err(|error| error.to_string())?;
    let named = text.lines().filter_map(|line| line.strip_prefix("--- ")?.split('\t').next());
    let paths = named.flat_map(|name| [Some(name), name.strip_prefix("a/")]).chain([path]).flatten();
    let source: String = paths.filter_map(|path| files.read(path).ok()).collect();
    bench.restore_masks(&text, &source).map_err(|error| error.to_string())
}

#[derive(Deserialize)]
struct Write {
    #[serde(alias = "file_path", alias = "file")]
    path: String,
    content: String,
}

pub(super) fn write(arguments: &str, bench: &Workbench) -> Result<ToolOutput, String> {
    let Write { path, content } = parse(arguments, r#"{"path": "a.py", "content": "x = 1\n"}"#)?;
    let path = relative(&path, bench);
    let content = unmasked(content, Some(path), bench)?;
    change(bench, |files| files.write(path, &content))
}

fn change(bench: &Workbench, how: impl FnOnce(&Files) -> Result<Vec<Edited>, EditError>) -> Result<ToolOutput, String> {
    let edited = Files::open(bench.path()).and_then(|files| how(&files)).map_err(|error| error.to_string())?;
    let broken: Vec<String> = edited.iter().filter_map(syntax_error).collect();
    let done = edited.iter().map(|file| match (&file.before, &file.after) {
        (before, after) if before == after => format!("{} is as it was.", file.path),
        (None, _) => format!("Created {}.", file.path),
        (_, None) => format!("Deleted {}.", file.path),
        _ => format!("Changed {}.", file.path),
    });
    let text = done.chain(broken.iter().cloned()).collect::<Vec<_>>().join("\n");
    Ok(ToolOutput::new(broken.is_empty(), headline(broken.first().unwrap_or(&text), 160), text))
}

fn syntax_error(file: &Edited) -> Option<String> {
    let parse = |text: &Option<String>| Source::parse(&file.path, text.as_deref()?);
    let error = parse(&file.after)?.new_error(parse(&file.before).as_ref())?;
    Some(format!("{} now has a syntax error at line {}: {}", file.path, error.line, headline(&error.text, 200)))
}
