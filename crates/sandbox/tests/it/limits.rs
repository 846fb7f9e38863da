//! Limits on time, memory and processes, tried with loads that end by themselves.

use std::time::Duration;

use sandbox::{Command, End, Sandbox};

use crate::fixture::{Fixture, RUNNERS, ok};

/// Only an engine without root may be unable to, and then it must say so.
fn is_limited(sandbox: &Sandbox) -> bool {
    let is_limited = !sandbox.notes().iter().any(|note| note.contains("no limit on memory"));
    assert!(is_limited || !rustix::process::getuid().is_root());
    is_limited
}

#[tokio::test]
async fn cpu_is_limited_in_a_container_and_a_note_says_so_elsewhere() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        user.layout.limits.cpus = Some(0.5);
        user.reset();
        match user.backend().start(&user.layout, &user.env).await {
            Err(error) => {
                assert!(!rustix::process::getuid().is_root() && error.remedy().unwrap().contains("`cpus`"), "{error}");
            }
            Ok(sandbox) if mode.engine().is_none() => assert!(sandbox.notes()[0].contains("only in a container")),
            Ok(sandbox) if is_limited(&sandbox) => {
                let quota =
                    ok(&sandbox, "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu/cpu.cfs_quota_us").await;
                assert_eq!(quota.split_whitespace().next(), Some("50000"), "{mode:?}");
            }
            Ok(_) => {}
        }
    }
}

#[tokio::test]
async fn the_time_limit_kills_the_whole_command_and_keeps_its_output() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let script = format!("echo partial; setsid sleep {0} & sh -c 'sleep {0}; true'", user.nap);
        let output = sandbox.run(&Command { timeout: Duration::from_secs(2), ..Command::new(script) }).await.unwrap();
        assert_eq!((output.text.as_str(), output.end, user.sleepers()), ("partial\n", End::TimedOut, 0), "{mode:?}");
        assert_eq!(ok(&sandbox, "echo next").await, "next\n");
    }
}

#[tokio::test]
async fn memory_counts_across_processes_and_only_when_used() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        user.layout.limits.memory_bytes = 64 << 20;
        let sandbox = user.start().await;
        if !is_limited(&sandbox) {
            continue;
        }
        let hold =
            |seconds| format!("/usr/bin/python3 -c 'import time; x = b\"x\" * (30 << 20); time.sleep({seconds})'");
        ok(&sandbox, &hold(0.2)).await;
        let output = sandbox.run(&Command::new(format!("{0} & {0} & {0}", hold(20.0)))).await.unwrap();
        assert_eq!(output.end, End::OutOfMemory, "{mode:?}: {}", output.text);
        ok(&sandbox, "/usr/bin/python3 -c 'import mmap, time; x = mmap.mmap(-1, 256 << 20); time.sleep(0.2)'").await;
    }
}

#[tokio::test]
async fn too_many_processes_are_all_killed() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        user.layout.limits.processes = 10;
        let sandbox = user.start().await;
        ok(&sandbox, "for i in 1 2 3 4 5 6 7 8; do sleep 0.2 & done; wait").await;
        let command = Command::new(format!("for i in $(seq 30); do sleep {} & done; wait", user.nap));
        assert_eq!(sandbox.run(&command).await.unwrap().end, End::TooManyProcesses, "{mode:?}");
        assert_eq!(user.sleepers(), 0);
        assert_eq!(ok(&sandbox, "echo next").await, "next\n");
    }
}
