//! Tests of what commands can see, write and reach.

use std::path::Path;

use crate::fixture::{ALL, Fixture, MOUNTED, Mode, contents, fails, ok, write};

#[tokio::test]
async fn the_worktree_stands_at_the_checkouts_path_and_the_rest_is_read_only() {
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        write(&user.home.join("notes"), "mine\n");
        let sandbox = user.start().await;
        let before = contents(&user.layout.checkout);
        assert_eq!(ok(&sandbox, "pwd -P").await.trim_end(), user.layout.checkout.to_str().unwrap());
        assert_eq!(user.backend().workdir(&user.layout), user.layout.checkout);
        ok(&sandbox, "echo changed >README; git add README").await;
        assert_eq!(fs_err::read_to_string(user.layout.worktree.join("README")).unwrap(), "changed\n");

        assert!(fails(&sandbox, "cat ~/notes").await.contains("No such file"));
        assert!(fails(&sandbox, "touch ~/../notes").await.contains("Read-only"));
        let objects = user.backend().object_paths(&user.layout).remove(0);
        assert!(ok(&sandbox, &format!("ls {}", objects.display())).await.contains("pack"));
        assert!(fails(&sandbox, &format!("touch {}/new", objects.display())).await.contains("Read-only"));
        assert_eq!(contents(&user.layout.checkout), before);
    }
}

#[tokio::test]
async fn temporary_files_are_private_and_last_as_long_as_the_sandbox() {
    let mut user = Fixture::new(Mode::Current);
    let hosts = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let sandbox = user.start().await;
    fails(&sandbox, &format!("test -e {}", hosts.path().display())).await;
    let made = ok(&sandbox, "mktemp").await;
    assert!(!Path::new(made.trim()).exists());
    ok(&sandbox, &format!("test -e {made}")).await;
    sandbox.close().await;
    fails(&user.start().await, &format!("test -e {made}")).await;
}

#[tokio::test]
async fn credentials_and_devagents_data_are_hidden() {
    for mode in MOUNTED {
        for mut user in [Fixture::new(mode), Fixture::under(Path::new("/tmp"), mode)] {
            let places = ".ssh/id_ed25519 .aws/credentials .netrc .gitconfig .git-credentials .npmrc .pypirc \
                          .config/gh/hosts.yml .config/devagent/config.toml .cargo/credentials.toml \
                          .cache/huggingface/token dotfiles/docker/config.json kube.yml data/ledger plain";
            for place in places.split(' ') {
                write(&user.home.join(place), "# made-up-secret\n");
            }
            user.host("ln -s dotfiles/docker ~/.docker; git config http.extraHeader made-up-secret");
            user.set("KUBECONFIG", user.home.join("kube.yml"));
            // Known credentials stay hidden even within what the user names.
            user.layout.services.paths = ["plain", "dotfiles", ".config"].map(|name| user.home.join(name)).into();
            let sandbox = user.start().await;
            assert_eq!(ok(&sandbox, "cd; grep -Rl made-up-secret .").await, "./plain\n", "{mode:?}");
        }
    }
}

#[tokio::test]
async fn keys_are_taken_out_of_the_environment() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        let names = "OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GITHUB_TOKEN GH_TOKEN HF_TOKEN \
                     AWS_SECRET_ACCESS_KEY DEVAGENT_API_KEY PGPASSWORD SSH_AUTH_SOCK npm_config__authToken";
        for name in names.split(' ') {
            user.set(name, "made-up-secret");
        }
        user.set("DATABASE_URL", "postgres://me:made-up-secret@localhost/db");
        user.set("KEYBOARD", "plain");
        let text = ok(&user.start().await, "env; tr '\\0' '\\n' </proc/$PPID/environ").await;
        assert_eq!(text.contains("KEYBOARD=plain"), mode.engine().is_none(), "{mode:?}: {text}");
        assert!(text.contains("NO_COLOR=1") && !text.contains("made-up-secret"), "{mode:?}: {text}");
    }
}

#[tokio::test]
async fn the_network_and_the_processes_are_the_sandboxs_own() {
    let mut user = Fixture::new(Mode::Current);
    let sandbox = user.start().await;
    for kind in ["net", "pid", "ipc", "mnt"] {
        let link = format!("/proc/self/ns/{kind}");
        let inside = ok(&sandbox, &format!("readlink {link}")).await;
        assert_ne!(Path::new(inside.trim()), fs_err::read_link(link).unwrap());
    }
    // Some kernels put idle tunnel devices in every namespace, so the routes are what tells.
    assert!(ok(&sandbox, "cat /proc/net/dev").await.contains(" lo:"));
    assert_eq!(ok(&sandbox, "tail -n +2 /proc/net/route").await, "");

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    assert!(fails(&sandbox, &format!(": </dev/tcp/127.0.0.1/{port}")).await.contains("refused"));
}

#[tokio::test]
async fn a_check_finds_a_hardware_address_and_still_no_route() {
    let mut user = Fixture::new(Mode::Current);
    let sandbox = user.start().await;
    let check = sandbox::Command { is_check: true, ..sandbox::Command::new("cat /proc/net/dev") };
    let cards = sandbox.run(&check).await.unwrap().text;
    assert!(cards.contains("veth0:"), "the kernel needs its veth module: {cards}");
    assert_eq!(ok(&sandbox, "tail -n +2 /proc/net/route").await, "");
}

#[tokio::test]
async fn a_server_started_by_one_command_answers_the_next_on_loopback() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        let server = "import socket\n\
                      server = socket.create_server(('127.0.0.1', 0))\n\
                      open('port', 'w').write(str(server.getsockname()[1]))\n\
                      client, _ = server.accept()\n\
                      print('a client came')\n\
                      client.sendall(b'served')\n";
        user.files(&[("server.py", server)]);
        let sandbox = user.start().await;
        ok(&sandbox, "/usr/bin/python3 server.py & until [ -s port ]; do sleep 0.01; done").await;
        assert_eq!(ok(&sandbox, "cat </dev/tcp/127.0.0.1/$(cat port)").await, "served", "{mode:?}");
    }
}
