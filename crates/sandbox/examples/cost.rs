//! Measures what a sandbox costs, with your own environment: `cost [SCRIPT]`. The script is `true` unless given.
#![allow(clippy::print_stdout)]

use std::time::{Duration, Instant};

use protocol::Environment;
use sandbox::{Backend, Command, End, Kind, Layout, Limits};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let env: Environment = std::env::vars_os().collect();
    let command = Command::new(std::env::args().nth(1).unwrap_or_else(|| "true".into()));
    for kind in [Kind::Bubblewrap, Kind::None] {
        let folder = tempfile::tempdir()?;
        let root = folder.path().canonicalize()?;
        let layout = Layout {
            services: sandbox::Services::default(),
            checkout: root.join("checkout"),
            worktree: root.join("worktree"),
            state: root.join("state"),
            ignored: vec!["node_modules".into()],
            objects: Vec::new(),
            hidden: Vec::new(),
            limits: Limits::default(),
            network: false,
            substitutes: Vec::new(),
            downloads: Vec::new(),
        };
        fs_err::create_dir_all(layout.checkout.join("node_modules/package"))?;
        fs_err::create_dir_all(&layout.worktree)?;
        let backend = Backend::detect(kind, None, &env)?;
        let mut starts = Vec::new();
        let mut commands = Vec::new();
        let mut closes = Vec::new();
        for _ in 0..20 {
            let sandbox = timed(&mut starts, backend.start(&layout, &env)).await?;
            for _ in 0..10 {
                let output = timed(&mut commands, sandbox.run(&command)).await?;
                if output.end != End::Exited(0) {
                    return Err(format!("{}: {}", output.end, output.text).into());
                }
            }
            timed(&mut closes, sandbox.close()).await;
        }
        println!("{kind:?} first start: {:.1?}", starts[0]);
        for (what, mut times) in [("start", starts), ("command", commands), ("close", closes)] {
            times.sort();
            println!("{kind:?} {what}: median {:.1?}, least {:.1?}", times[times.len() / 2], times[0]);
        }
        sandbox::remove_tree(&root)?;
    }
    Ok(())
}

async fn timed<T>(times: &mut Vec<Duration>, work: impl Future<Output = T>) -> T {
    let begun = Instant::now();
    let result = work.await;
    times.push(begun.elapsed());
    result
}
