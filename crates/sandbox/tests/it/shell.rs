//! How commands run: their input, output and status.

use sandbox::{Command, End, SandboxError};

use crate::fixture::{Fixture, Mode, RUNNERS, eventually, fails, ok};

#[tokio::test]
async fn output_is_merged_and_the_status_is_the_scripts() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        for (script, text, status) in [
            ("echo a; echo b >&2; echo c >/dev/stderr; exit 7", "a\nb\nc\n", 7),
            ("", "", 0),
            ("kill -TERM $$", "", 143),
            ("kill -KILL 0", "", 137),
            ("yes | head -1", "y\n", 0),
            ("cd /; export LEFT=over", "", 0),
            ("echo \"[$LEFT]\"; cat README", "[]\nhello\n", 0),
        ] {
            let output = sandbox.run(&Command::new(script)).await.unwrap();
            assert_eq!((output.text.as_str(), output.end), (text, End::Exited(status)), "{mode:?}: {script}");
        }
        // The sandbox must not make commands ignore SIGINT, but tests started as a background job already do.
        let interrupt = "sh -c 'kill -INT $$' || echo $?";
        let expected = if mode.engine().is_some() { "130\n".into() } else { user.host(interrupt) };
        assert_eq!(ok(&sandbox, interrupt).await, expected, "{mode:?}");
    }
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        for name in ["PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"] {
            user.set(name, "sleep 600 #");
        }
        let sandbox = user.start().await;
        fails(&sandbox, "read x").await;
        fails(&sandbox, ": </dev/tty").await;
        ok(&sandbox, "git config user.name A; git config user.email a@localhost; git add README").await;
        assert!(fails(&sandbox, "git commit").await.contains("editor"));
        assert!(ok(&sandbox, "git commit -qm first; git --paginate log").await.contains("first"));
        assert_eq!(ok(&sandbox, "echo $PAGER $GIT_PAGER").await, "cat cat\n");
    }
}

#[tokio::test]
async fn a_background_child_does_not_hold_up_its_command_or_print_into_the_next() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let later = format!("until [ -e go ]; do sleep 0.01; done; seq 100000 && touch said && sleep {}", user.nap);
        assert_eq!(ok(&sandbox, &format!("({later}) & echo up")).await, "up\n");
        assert_eq!(ok(&sandbox, "touch go; until [ -e said ]; do sleep 0.01; done; echo next").await, "next\n");
        eventually("the child sleeps", || user.sleepers() == 1).await;
    }
}

#[tokio::test]
async fn huge_output_keeps_its_head_and_tail() {
    let mut user = Fixture::new(Mode::Current);
    let text = ok(&user.start().await, "seq 3000000").await;
    assert!(text.starts_with("1\n2\n") && text.ends_with("2999999\n3000000\n"), "{text}");
    assert!(text.contains("22888896 bytes in 3000000 lines") && text.len() < 16_100, "{text}");
}

#[tokio::test]
async fn one_giant_line_is_cut_between_characters() {
    let mut user = Fixture::new(Mode::Current);
    let command = Command { keep_bytes: 1002, ..Command::new("yes é | head -150000 | tr -d '\\n'") };
    let text = user.start().await.run(&command).await.unwrap().text;
    assert!(text.starts_with('é') && text.ends_with('é') && !text.contains('\u{fffd}'), "{text}");
    assert!(text.contains("300000 bytes") && text.len() < 1100, "{text}");
}

#[tokio::test]
async fn variables_and_long_scripts_arrive_unchanged() {
    let mut user = Fixture::new(Mode::Current);
    let sandbox = user.start().await;
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = ["'", "\"", "\\", "$(echo no)", "`echo no`", "$HOME", "\n", " ", "é", "*", "!", "-"];
    for _ in 0..40 {
        let value: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let command = Command { env: vec![("VALUE".into(), value.clone())], ..Command::new("printf %s \"$VALUE\"") };
        assert_eq!(sandbox.run(&command).await.unwrap().text, value);
    }
    assert_eq!(ok(&sandbox, &format!("wc -c <<END\n{}\nEND", "x".repeat(300_000))).await, "300001\n");
}

#[tokio::test]
async fn a_command_that_no_shell_could_take_is_refused_and_the_next_runs() {
    let mut user = Fixture::new(Mode::Current);
    let sandbox = user.start().await;
    let with = |name: &str, value: String| Command { env: vec![(name.into(), value)], ..Command::new("true") };
    for (command, cause) in [
        (Command::new("echo \0"), "NUL"),
        (with("A;B", String::new()), "A;B"),
        (with("", String::new()), "not a name"),
        (with("LONG", "x".repeat(200_000)), "LONG"),
    ] {
        let error = sandbox.run(&command).await.unwrap_err();
        assert!(matches!(error, SandboxError::BadCommand(_)) && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(ok(&sandbox, "echo fine").await, "fine\n");
}

#[tokio::test]
async fn the_exchange_folder_gives_only_plain_files_within_the_cap() {
    for mode in RUNNERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let exchange = sandbox.exchange();
        ok(&sandbox, &format!("cd \"{}\"; printf 12345 >report; ln -s report link", exchange.inside.display())).await;
        assert_eq!(exchange.read("report", 5).unwrap(), b"12345");
        assert_eq!(exchange.read("report", 4).unwrap_err().kind(), std::io::ErrorKind::FileTooLarge);
        assert!(!exchange.host.join("link").is_symlink());
        std::os::unix::fs::symlink("report", exchange.host.join("late")).unwrap();
        assert!(exchange.read("late", 5).is_err() && exchange.read("../exchange/report", 5).is_err());
    }
}
