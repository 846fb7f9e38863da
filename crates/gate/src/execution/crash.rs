//! A native crash says little by itself, so the check is run once more, and gdb looks at the process that crashes.

use std::time::Duration;

use protocol::Oid;
use protocol::text::{clip, shell_word};
use sandbox::{Command, End};
use workspace::fault::COMMAND_NOT_FOUND;

use super::CheckExecutor;
use crate::check::Check;
use crate::error::Result;
use crate::results::Results;

const SIGNS: [&str; 12] = [
    "Segmentation fault",
    "core dumped",
    "SIGSEGV",
    "SIGABRT",
    "SIGBUS",
    "SIGILL",
    "SIGFPE",
    "SEGFAULT",
    "Aborted",
    "Subprocess aborted",
    "Bus error",
    "Floating point exception",
];
/// Death by SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV.
const STATUSES: [i32; 5] = [132, 134, 135, 136, 139];
const MOST_FRAMES: usize = 25;

/// `None` unless the results show a crash and gdb sees it too. Without a tree, the base is meant.
pub(crate) async fn backtrace(
    executor: &CheckExecutor,
    tree: Option<&Oid>,
    check: &Check,
    results: &Results,
) -> Result<Option<String>> {
    let Some(status) = results.status.filter(|status| *status != 0) else { return Ok(None) };
    let mut outputs = results.cases.values().map(|case| &case.output).chain([&results.output]);
    if !STATUSES.contains(&status) && !outputs.any(|output| SIGNS.iter().any(|sign| output.contains(sign))) {
        return Ok(None);
    }
    let mut bench = executor.benches.on(tree.unwrap_or(&executor.base)).await?;
    bench.record_use_by(check);
    let _phase = executor.progress.begin("looking at the crash with gdb");
    let words = [include_str!("crash.sh"), "sh", include_str!("crash.c"), &check.command].map(shell_word);
    let script = format!("sh -c {}", words.join(" "));
    let timeout = executor.project_env.limits.timeout().min(Duration::from_mins(2) + results.elapsed * 5);
    let output = bench.run(Command { timeout, keep_bytes: 64 << 10, ..Command::new(script) }).await?;
    if output.end == End::Exited(COMMAND_NOT_FOUND) {
        return Ok(Some(format!("There is none, because {} is not installed.", output.text.trim())));
    }
    Ok(frames(&output.text))
}

/// Gives the program's frames, without the signal handlers above them.
fn frames(report: &str) -> Option<String> {
    let (_, below) = report.rsplit_once("<signal handler called>\n")?;
    let frames = below.lines().filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1.trim_start()));
    let frames: Vec<String> =
        frames.take(MOST_FRAMES).enumerate().map(|(at, frame)| format!("#{at} {frame}")).collect();
    Some(clip(&frames.join("\n"), 3000).into_owned())
}
