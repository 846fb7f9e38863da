//! However a command or a sandbox ends, no process or mount stays behind.

use std::process::Stdio;

use sandbox::{Command, Sandbox};

use crate::fixture::{Fixture, Mode, RUNNERS, eventually, ok, write};

/// Starts a job, a daemon in a session of its own, and an orphan with no variables.
fn three_sleepers(nap: &str) -> String {
    format!("sleep {nap} & (setsid sleep {nap} &); (env -i sleep {nap} &)")
}

/// A container's host name is the start of its id.
fn has_container(mode: Mode, name: &str) -> bool {
    mode.engine().is_some_and(|engine| engine.containers().iter().any(|id| id.starts_with(name.trim())))
}

async fn busy_sandbox(user: &mut Fixture) -> Sandbox {
    user.files(&[(".gitignore", "node_modules\n"), ("node_modules/a.js", "")]);
    let sandbox = user.start().await;
    ok(&sandbox, &three_sleepers(&user.nap)).await;
    eventually("all three sleep", || user.sleepers() == 3).await;
    assert!(user.traces() > 3);
    sandbox
}

#[tokio::test]
async fn closing_or_dropping_ends_everything_before_it_returns() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = busy_sandbox(&mut user).await;
        let name = ok(&sandbox, "uname -n").await;
        assert_eq!(has_container(mode, &name), mode.engine().is_some());
        sandbox.close().await;
        assert_eq!((user.traces(), has_container(mode, &name)), (0, false), "{mode:?}");
        drop(busy_sandbox(&mut user).await);
        assert_eq!(user.traces(), 0, "{mode:?}");
    }
}

#[tokio::test]
async fn cancelling_a_command_kills_its_processes_and_spares_earlier_ones() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = busy_sandbox(&mut user).await;
        let command = Command::new(format!("trap '' TERM INT; {}; wait", three_sleepers(&user.nap)));
        tokio::select! {
            output = sandbox.run(&command) => panic!("{output:?}"),
            () = eventually("all six sleep", || user.sleepers() == 6) => {}
        }
        assert_eq!(user.sleepers(), 3, "{mode:?}");
        assert_eq!(ok(&sandbox, "echo next").await, "next\n");
    }
}

#[tokio::test]
async fn a_command_cancelled_as_it_starts_does_not_hold_up_the_next() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let command = Command::new(format!("sleep {}", user.nap));
        for round in 0..if mode.engine().is_some() { 10 } else { 60 } {
            tokio::select! {
                biased;
                output = sandbox.run(&command) => panic!("{output:?}"),
                () = async { std::thread::sleep(std::time::Duration::from_micros(round * 40)) } => {}
            }
            let next = Command { timeout: std::time::Duration::from_secs(20), ..Command::new("echo next") };
            assert_eq!(sandbox.run(&next).await.unwrap().text, "next\n", "{mode:?}, round {round}");
            assert_eq!(user.sleepers(), 0, "{mode:?}, round {round}");
        }
    }
}

#[tokio::test]
async fn a_supervisor_that_was_killed_is_replaced() {
    let mut user = Fixture::new(Mode::Unsandboxed);
    let sandbox = user.start().await;
    let output = sandbox.run(&Command::new(format!("kill -KILL $PPID; sleep {}", user.nap))).await.unwrap();
    assert_eq!(output.end, sandbox::End::Exited(137));
    assert_eq!(user.sleepers(), 0);
    assert_eq!(ok(&sandbox, "cat README").await, "hello\n");
}

/// The test runs itself again as the owner.
#[tokio::test]
async fn killing_the_owner_ends_everything() {
    if let (Some(root), Ok(nap)) = (std::env::var_os("OWNER_ROOT"), std::env::var("OWNER_NAP")) {
        let mode = RUNNERS.into_iter().find(|mode| std::env::var("OWNER_MODE") == Ok(format!("{mode:?}"))).unwrap();
        let mut user = Fixture::at(root.into(), mode);
        user.env = std::env::vars_os().collect();
        user.nap.clone_from(&nap);
        let sandbox = busy_sandbox(&mut user).await;
        ok(&sandbox, &format!("uname -n >name; sleep {nap}")).await;
        return;
    }
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let mut owner = tokio::process::Command::new(std::env::current_exe().unwrap());
        owner.args(["--exact", "cleanup::killing_the_owner_ends_everything"]).stdout(Stdio::null()).kill_on_drop(true);
        owner.env_clear().envs(user.env.iter());
        owner.env("OWNER_ROOT", &user.root).env("OWNER_NAP", &user.nap).env("OWNER_MODE", format!("{mode:?}"));
        let mut owner = owner.spawn().unwrap();
        eventually("all four sleep", || user.sleepers() == 4).await;
        owner.kill().await.unwrap();
        eventually("nothing is left", || user.traces() == 0).await;
        let name = fs_err::read_to_string(user.layout.worktree.join("name")).unwrap();
        eventually("the container is removed", || !has_container(mode, &name)).await;

        write(&user.layout.checkout.join("README"), "again\n");
        assert_eq!(ok(&user.start().await, "cat README node_modules/a.js").await, "again\n");
    }
}
