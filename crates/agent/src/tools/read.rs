//! `read`: a file or a range of its lines, with its secrets masked.

use protocol::text::count;
use repo::edit::Files;
use serde::Deserialize;
use workspace::Workbench;

use super::relative;
use crate::arguments::parse;
use crate::fence::Fence;
use crate::tool_result::ToolOutput;

const SECRET: &str = "That file holds secrets, so it is not shown. The project's code and tests can still use it.";

#[derive(Deserialize)]
struct Read {
    #[serde(alias = "file_path", alias = "file")]
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

pub(super) fn read(
    arguments: &str,
    bench: &Workbench,
    fence: Option<&Fence>,
    room: usize,
) -> Result<ToolOutput, String> {
    let Read { path, start_line, end_line } = parse(arguments, r#"{"path": "src/a.py"}"#)?;
    let asked = relative(&path, bench);
    let path = fence.map_or_else(|| Ok(asked.to_owned()), |fence| fence.resolve(bench.path(), asked))?;
    let text = Files::open(bench.path()).and_then(|files| files.read(&path));
    let is_private = |path: &str| {
        secrets::is_secret_file(path) && secrets::holds_secret_value(path, text.as_deref().unwrap_or_default())
    };
    if is_private(asked) || is_private(&path) {
        return Err(SECRET.to_owned());
    }
    let mut text = text.map_err(|error| error.to_string())?;
    // A range of lines could leave out the header by which a private key is known.
    bench.secrets().hide(&mut text);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let first = start_line.unwrap_or(1).max(1);
    let total = lines.len();
    if lines.is_empty() {
        return Ok(ToolOutput::new(true, "empty", "[The file is empty.]"));
    }
    let wanted = lines.get(first - 1..end_line.unwrap_or(total).min(total)).filter(|lines| !lines.is_empty());
    let wanted = wanted.ok_or_else(|| format!("Those lines do not exist: the file has {total}."))?;
    let mut size = 0;
    let fits = wanted.iter().take_while(|line| {
        size += line.len();
        // The rest of the room is for the notice.
        size <= room - room / 13
    });
    let shown = &wanted[..fits.count().max(1)];
    let part = format!("[Lines {first} to {} of {total}.]\n", first + shown.len() - 1);
    let text = if shown.len() == total { text.clone() } else { part + &shown.concat() };
    Ok(ToolOutput::new(true, count(shown.len(), "line"), text))
}
