//! A native crash says little by itself, so the check is run once more under gdb.

use protocol::Oid;
use protocol::text::{clip, shell_word};
use sandbox::Command;

use crate::check::Check;
use crate::error::Result;
use crate::results::Results;
use crate::trials::Trials;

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
const START: &str = "\n--- backtrace\n";

/// `None` unless the results show a crash and gdb sees it too. Without a tree, the base is meant.
pub(crate) async fn backtrace(
    trials: &mut Trials,
    tree: Option<&Oid>,
    check: &Check,
    results: &Results,
) -> Result<Option<String>> {
    let Some(status) = results.status.filter(|status| *status != 0) else { return Ok(None) };
    let mut outputs = results.cases.values().map(|case| &case.output).chain([&results.output]);
    if !STATUSES.contains(&status) && !outputs.any(|output| SIGNS.iter().any(|sign| output.contains(sign))) {
        return Ok(None);
    }
    let tree = tree.unwrap_or(&trials.base).clone();
    if !trials.bench.is_on(&tree) {
        trials.bench.switch(&tree).await?;
    }
    // The last command keeps the shell from becoming the check, so that the first process outlives all the others.
    let script = format!(
        "command -v gdb >/dev/null || {{ printf %s {}; exit; }}\n\
         printf %s {} >\"$TMPDIR/crash.gdb\"\n\
         SHELL=/bin/sh gdb -nx -batch -iex 'set auto-load off' -x \"$TMPDIR/crash.gdb\" --args bash -c {}",
        shell_word(&format!("{START}There is none, because gdb is not installed.")),
        shell_word(include_str!("crash.gdb")),
        shell_word(&format!("{}\nexit", check.command)),
    );
    let timeout = trials.site.limits.timeout().min(std::time::Duration::from_mins(1) + results.elapsed * 10);
    let output = trials.bench.run(Command { timeout, keep_bytes: 64 << 10, ..Command::new(script) }).await?;
    Ok(output.text.rsplit_once(START).map(|(_, frames)| clip(frames.trim(), 3000).into_owned()))
}
