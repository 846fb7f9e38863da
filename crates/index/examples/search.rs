//! `devagent search --json` without the rest of devagent, for measuring: it builds in a fraction of the time.
//!
//! It takes `search`, `--json`, `--limit N` and a query or `-`, and keeps its index in `DEVAGENT_HOME`.

use std::io::Write;
use std::path::Path;

use index::Index;
use protocol::Environment;
use serde_json::{Map, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let env: Environment = std::env::vars_os().collect();
    let args: Vec<String> = std::env::args().skip(1).collect();
    let limit = args.iter().skip_while(|arg| *arg != "--limit").nth(1).map_or(Ok(10), |limit| limit.parse())?;
    let query = match args.last().ok_or("give a query")?.as_str() {
        "-" => std::io::read_to_string(std::io::stdin())?,
        query => query.to_owned(),
    };
    let cache = Path::new(env.get("DEVAGENT_HOME").ok_or("set DEVAGENT_HOME")?).join("index");
    let index = Index::open(&cache, Path::new("."), &env, &|_, _| ()).map_err(|problem| problem.message)?;
    for found in index.search(&query, limit) {
        let signals: Map<_, _> = found.signals.iter().map(|(name, value)| ((*name).to_owned(), json!(value))).collect();
        let line = json!({"path": found.path, "line": found.line, "score": found.score, "signals": signals});
        writeln!(std::io::stdout(), "{line}")?;
    }
    Ok(())
}
