//! A test that passes in the checkout passes in the sandbox: it has a home to write in, and the user's variables.

use sandbox::{Command, End, Sandbox};

use crate::fixture::{ALL, Fixture, MOUNTED, Mode, contents, ok, program, write};

const ON_THE_HOST: [Mode; 4] = [Mode::Current, Mode::Old, Mode::Unsandboxed, Mode::Seatbelt];

async fn check(sandbox: &Sandbox, script: &str) -> String {
    let command = Command { is_check: true, ..Command::new(format!("set -e; {script}")) };
    let output = sandbox.run(&command).await.unwrap();
    assert_eq!(output.end, End::Exited(0), "{script}\n{}", output.text);
    output.text
}

#[tokio::test]
async fn what_a_check_writes_in_the_home_reaches_neither_the_user_nor_the_next_sandbox() {
    let script = r#"for folder in ~ ~/.app ~/new ~/.config/app ~/.local/share/app "${XDG_CACHE_HOME:-$HOME/.cache}/app" \
                                  "${XDG_STATE_HOME:-$HOME/.local/state}"; do
                        mkdir -p "$folder"; echo run >>"$folder/log"; grep -c run "$folder/log"
                    done"#;
    for mode in ALL {
        let mut user = Fixture::new(mode);
        let folders = [".app", "dotfiles/config/app", ".local/share/app", ".cache/app", "../state"];
        let folders = folders.map(|folder| user.home.join(folder));
        for folder in &folders {
            write(&folder.join("log"), "mine\n");
        }
        user.host("ln -s ~/dotfiles/config ~/.config; mkdir ~/.local/bin");
        user.set("PATH", format!("{}:{}/.local/bin", user.env.get("PATH").unwrap(), user.home.display()));
        if mode.engine().is_none() {
            user.set("XDG_STATE_HOME", user.root.join("state"));
        }
        let before = folders.each_ref().map(|folder| contents(folder));
        for _ in 0..2 {
            assert_eq!(check(&user.start().await, script).await, "1\n".repeat(7), "{mode:?}");
        }
        assert_eq!(folders.each_ref().map(|folder| contents(folder)), before, "{mode:?}");
        assert!(!user.home.join("log").exists() && !user.home.join("new").exists(), "{mode:?}");
    }
}

#[tokio::test]
async fn a_check_finds_the_users_toolchains_and_can_commit_but_has_none_of_their_other_files() {
    for mode in ON_THE_HOST {
        let mut user = Fixture::new(mode);
        program(&user.home.join(".rustup/toolchains/run"), "#!/bin/sh\necho ran\n");
        write(&user.home.join("large/file"), &"x".repeat(2 << 20));
        write(&user.home.join(".config/app/settings"), "mine\n");
        write(&user.home.join(".config/git/config"), "[init]\ndefaultBranch = trunk\n[http]\nextraHeader = secret\n");
        let before = contents(&user.home.join("large"));
        let script = r#""${RUSTUP_HOME:-$HOME/.rustup}/toolchains/run"; test ! -e ~/.config/app; mkdir ~/large
            echo new >~/large/file; cd $(mktemp -d); git init -q
            git commit -q --allow-empty -m first; git branch --show-current; git config -l | grep -c secret || :"#;
        assert_eq!(check(&user.start().await, script).await, "ran\ntrunk\n0\n", "{mode:?}");
        assert_eq!(contents(&user.home.join("large")), before, "{mode:?}");
    }
}

#[tokio::test]
async fn only_a_check_has_the_users_terminal_and_its_output_is_plain() {
    let script = r#"echo "$TERM ${NO_COLOR-unset} ${FORCE_COLOR-unset} ${EDITOR-unset} $PAGER""#;
    for mode in [Mode::Current, Mode::Unsandboxed, Mode::Podman] {
        let mut user = Fixture::new(mode);
        for (name, value) in [("TERM", "xterm"), ("FORCE_COLOR", "1"), ("PAGER", "less")] {
            user.set(name, value);
        }
        let sandbox = user.start().await;
        assert_eq!(check(&sandbox, script).await, "xterm unset 1 unset less\n", "{mode:?}");
        assert_eq!(check(&sandbox, r"printf '\033[31mred\033[0m'").await, "red", "{mode:?}");
        assert_eq!(ok(&sandbox, script).await, "dumb 1 unset false cat\n", "{mode:?}");
    }
}

#[tokio::test]
async fn a_proxy_is_named_only_where_it_can_be_reached() {
    for mode in ON_THE_HOST {
        for network in [false, true] {
            let mut user = Fixture::new(mode);
            user.layout.network = network;
            user.set("http_proxy", "http://proxy.test");
            user.set("ALL_PROXY", "http://proxy.test");
            let due = if network || mode == Mode::Unsandboxed { "2\n" } else { "0\n" };
            assert_eq!(check(&user.start().await, "env | grep -c proxy.test || :").await, due, "{mode:?}");
        }
    }
}

#[tokio::test]
async fn a_check_can_serve_on_the_machines_name_and_use_shared_memory_and_a_runtime_folder() {
    let script = r#"python3 -c 'import socket; socket.create_server((socket.gethostname(), 0))'
                    touch /dev/shm/block "$XDG_RUNTIME_DIR/lock"; stat -c %a "$XDG_RUNTIME_DIR""#;
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        user.set("XDG_RUNTIME_DIR", user.root.join("runtime"));
        assert_eq!(check(&user.start().await, script).await, "700\n", "{mode:?}");
    }
}

#[tokio::test]
async fn each_sandbox_has_a_fresh_temporary_folder_with_room_for_a_sockets_path() {
    let script = r#"test ! -e "$TMPDIR/left"; touch "$TMPDIR/left"; printf %s "$TMPDIR""#;
    for mode in crate::fixture::ALL {
        let mut user = Fixture::new(mode);
        user.set("TMPDIR", user.root.clone());
        for _ in 0..2 {
            let sandbox = user.start().await;
            let folder = ok(&sandbox, script).await;
            assert!((1..40).contains(&folder.len()), "{mode:?}: {folder}");
            sandbox.close().await;
            assert!(user.backend().mounts() || !std::path::Path::new(&folder).exists(), "{mode:?}");
        }
    }
}
