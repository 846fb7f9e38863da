//! The backtrace in a core file that came with the request. The file is the user's own, so gdb reads it outside the
//! sandbox; it runs nothing.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use protocol::text::{clip, headline};
use protocol::{Environment, Problem};

const TIMEOUT: Duration = Duration::from_mins(2);
/// Strings are cut to nothing, since a process's memory can hold keys.
const SETTINGS: [&str; 3] = ["set auto-load off", "set debuginfod enabled off", "set print elements 1"];

pub async fn backtrace(file: &Path, env: &Environment) -> Result<String, Problem> {
    let unusable = |why: &str| {
        Problem::usage(format!("{} cannot be used: {why}", file.display()))
            .with_remedy("Give an uncompressed core file, on the machine that still has the program that crashed.")
    };
    let file = std::fs::canonicalize(file).map_err(|error| unusable(&error.to_string()))?;
    let (mappings, errors) = gdb(&file, None, "info proc mappings", env).await?;
    let mut paths = mappings.lines().filter(|line| line.trim_start().starts_with("0x"));
    let program = paths.find_map(|line| Some(line[line.find(" /")?..].trim()));
    let program = program.ok_or_else(|| unusable(&headline(&format!("{errors}\nit names no program"), 200)))?;
    if !Path::new(program).is_file() {
        return Err(unusable(&format!("its program, {}, is gone", headline(program, 200))));
    }
    let (frames, _) = gdb(&file, Some(program), "backtrace 40", env).await?;
    let signal = frames.lines().filter(|line| line.starts_with("Program terminated"));
    let stack =
        frames.rfind("\n#0 ").map(|at| &frames[at + 1..]).ok_or_else(|| unusable("gdb finds no stack in it"))?;
    Ok(clip(signal.chain([stack]).collect::<Vec<_>>().join("\n").trim(), 6000).into())
}

/// Runs one command in gdb, and returns gdb's standard output and standard error.
async fn gdb(
    core: &Path,
    program: Option<&str>,
    command: &str,
    env: &Environment,
) -> Result<(String, String), Problem> {
    let missing = || Problem::fault("a core file needs gdb").with_remedy("Install gdb with your system's packages.");
    let mut gdb = tokio::process::Command::new(env.find_program("gdb").ok_or_else(missing)?);
    gdb.args(["-nx", "-batch"]).args(SETTINGS.into_iter().flat_map(|setting| ["-iex", setting])).args(["-ex", command]);
    gdb.args(program).arg("-c").arg(core).env_clear().env("LC_ALL", "C.UTF-8").stdin(Stdio::null()).kill_on_drop(true);
    let slow = |_| Problem::fault("gdb took over two minutes").with_remedy("Put the backtrace in the request instead.");
    let output = tokio::time::timeout(TIMEOUT, gdb.output()).await.map_err(slow)?.map_err(Problem::fault)?;
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into())
}
