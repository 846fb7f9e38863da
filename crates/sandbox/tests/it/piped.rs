//! Processes that run beside the commands, with pipes to the host.

use sandbox::{Command, End};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::{ALL, Fixture, Mode, eventually, ok};

#[tokio::test]
async fn a_process_converses_while_commands_run_and_ends_with_its_leash() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let script = format!("sleep {} & cat README >&2; exec cat", user.nap);
        let (mut piped, leash) = sandbox.spawn(&Command::new(script)).await.unwrap();
        let mut heard = [0; 6];
        piped.errors.read_exact(&mut heard).await.unwrap();
        assert_eq!(&heard, b"hello\n", "{mode:?}");

        let brief = Command { timeout: std::time::Duration::from_millis(50), ..Command::new("sleep 600") };
        assert_eq!(sandbox.run(&brief).await.unwrap().end, End::TimedOut);
        piped.input.write_all(b"a\0b\r\n\xff").await.unwrap();
        piped.output.read_exact(&mut heard).await.unwrap();
        assert_eq!(&heard, b"a\0b\r\n\xff", "{mode:?}");

        eventually("its child runs", || user.sleepers() == 1).await;
        drop(leash);
        eventually("its child is gone", || user.sleepers() == 0).await;
        assert_eq!(piped.output.read(&mut heard).await.unwrap(), 0, "{mode:?}");
        ok(&sandbox, "true").await;
    }
}

#[tokio::test]
async fn a_process_ends_with_its_sandbox_and_is_not_the_next_ones() {
    let mut user = Fixture::new(Mode::Current);
    let sandbox = user.start().await;
    let (mut piped, leash) = sandbox.spawn(&Command::new("exec cat")).await.unwrap();
    assert!(sandbox.holds(&leash));
    assert!(!Fixture::new(Mode::Current).start().await.holds(&leash));
    sandbox.close().await;
    assert_eq!(piped.output.read(&mut [0]).await.unwrap(), 0);
    assert!(!user.start().await.holds(&leash));
}
