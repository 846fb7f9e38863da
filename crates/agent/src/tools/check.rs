//! `check`: a planner runs its component's build and checks. The commands see the whole tree, but the planner is shown
//! only its own code.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use sandbox::{Command, End};
use workspace::Workbench;

use crate::blocking::blocking;
use crate::fence::Fence;
use crate::tool_result::{ToolError, ToolOutput};

const TIMEOUT: Duration = Duration::from_mins(10);
const MAX_FILE_BYTES: u64 = 8 << 20;
/// A quoted line of this length counts as code by itself. A shorter one must follow a gutter, such as a line number.
const DISTINCTIVE_BYTES: usize = 20;
const MOST_STARTS: usize = 64;
const CUT: &str = "[code of another component]";

pub(super) async fn check(
    commands: &[String],
    bench: &mut Workbench,
    fence: Option<&Fence>,
    files: &[String],
) -> Result<ToolOutput, ToolError> {
    let before = bench.snapshot().await?;
    let mut text = String::new();
    let mut ok = true;
    for script in commands {
        let output = bench.run(Command { timeout: TIMEOUT, ..Command::new(script) }).await?;
        text += &format!("$ {script}\n{}\n[{}]\n", output.text.trim_end(), output.end);
        ok &= output.end == End::Exited(0);
    }
    bench.switch(&before).await?;
    if let Some(fence) = fence {
        let root = bench.path().to_owned();
        let fence = fence.clone();
        let files = files.to_vec();
        text = blocking(move || without_foreign_code(&text, &root, &fence, &files)).await?;
    }
    Ok(ToolOutput::new(ok, if ok { "all pass" } else { "not all pass" }, text))
}

/// Cuts other components' lines out of a command's output. A line that is also the agent's own code stays.
fn without_foreign_code(output: &str, root: &Path, fence: &Fence, files: &[String]) -> String {
    let mut is_foreign: HashMap<&str, Option<bool>> =
        output.lines().flat_map(quotations).map(|quotation| (quotation, None)).collect();
    for path in files {
        let is_readable = fs_err::symlink_metadata(root.join(path))
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() < MAX_FILE_BYTES);
        let bytes = is_readable.then(|| fs_err::read(root.join(path)).ok()).flatten().unwrap_or_default();
        let is_own = fence.admits(path);
        for line in String::from_utf8_lossy(&bytes).lines() {
            if let Some(known) = is_foreign.get_mut(line.trim()) {
                *known = Some(!is_own && *known != Some(false));
            }
        }
    }
    let foreign: HashSet<&str> =
        is_foreign.into_iter().filter(|entry| entry.1 == Some(true)).map(|entry| entry.0).collect();
    let cut = |line: &str| match quotations(line).find(|quotation| foreign.contains(quotation)) {
        Some(code) => format!("{}{CUT}", &line[..line.trim_end().len() - code.len()]),
        None => line.to_owned(),
    };
    let mut lines: Vec<String> = output.lines().map(cut).collect();
    lines.dedup_by(|next, last| next.trim() == CUT && last.trim() == CUT);
    lines.join("\n")
}

/// The ends of a line that could be a line of code, longest first.
fn quotations(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_end();
    let is_gutter = |before: &str| {
        before.split_whitespace().all(|word| {
            let is_place = word.ends_with(':') && word.contains(|character: char| character.is_ascii_digit());
            is_place || word == "E" || !word.contains(char::is_alphabetic)
        })
    };
    let starts = line.match_indices([' ', '\t', ':', '|', '>', '+', '-']).map(|(at, _)| at + 1);
    let starts = [0].into_iter().chain(starts).filter(|at| !line[*at..].starts_with([' ', '\t'])).take(MOST_STARTS);
    let starts = starts.filter(move |at| line.len() - at >= DISTINCTIVE_BYTES || is_gutter(&line[..*at]));
    starts.map(move |at| &line[at..]).filter(|rest| rest.len() > 2 && rest.contains(char::is_alphabetic))
}
