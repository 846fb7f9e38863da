//! Commands see the toolchains and packages that they need, and nothing else of the user's.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use sandbox::{Command, hidden_paths, withheld_variables};

use crate::fixture::{Fixture, MOUNTED, Mode, contents, fails, ok, program, write};

const SECRET: &str = "made-up-secret";

/// Files that are a secret as a whole, below the home folder.
const WHOLE: &str = "\
    .bashrc .zshenv .profile .histfile .bash_history .envrc notes.txt .ssh/id_ed25519 .aws/credentials .netrc \
    .git-credentials .pypirc .docker/config.json .config/tool/credentials.json .config/gh/hosts.yml \
    .config/fish/config.fish .local/share/tool/db .local/state/tool/log Documents/passwords.csv Downloads/keys.csv \
    code/other/.env code/other/settings.py data/ledger .cache/tool/session .cache/huggingface/token \
    .cargo/credentials.toml .cargo/credentials.toml.bak .npm/_logs/debug.log .gradle/daemon/8/out.log \
    .m2/settings-security.xml .m2/settings.xml.old go/src/other/config.yml .pyenv/vars .pyenv/.env \
    .nvm/.npmrc bin/.env bin/notes.txt bin/old/deploy bin/server.pem tools/notes.txt tools/client/config.yml conda/conda-meta/state \
    conda/envs/a/etc/conda/activate.d/env_vars.sh conda/pkgs/urls.txt envs/a/bin/postactivate \
    code/library/.env code/library/.git/config code/library/deploy/key.pem code/library/secrets/production.yml \
    ../other-user/.bashrc ../other-user/.pyenv/version ../drive/backup/passwords.txt ../config/tool/settings";

/// Settings that toolchains need, with a login where `#` stands.
const AMONG_SETTINGS: [(&str, &str); 14] = [
    (".npmrc", "registry=https://mirror.test/\n//mirror.test/:_authToken=#\n"),
    (".yarnrc.yml", "npmRegistryServer: https://mirror.test\nnpmAuthToken: #\n"),
    (".condarc", "channels:\n  - https://mirror.test\n  - https://me:#@other.test\n"),
    (".cargo/config.toml", "[source.own]\nregistry = 'sparse+https://mirror.test/'\n[registry]\ntoken = '#'\n"),
    (
        ".m2/settings.xml",
        "<settings><url>https://mirror.test</url><servers><password>#</password></servers></settings>",
    ),
    (".gradle/gradle.properties", "systemProp.https.proxyHost=mirror.test\nnexusPw=#\n"),
    ("../config/pip/pip.conf", "[global]\nindex-url = https://mirror.test\nproxy = me:#@proxy.test\n"),
    ("../config/uv/uv.toml", "index-url = 'https://mirror.test'\npublish-url = 'https://me:#@other.test'\n"),
    ("../config/go/env", "GOPROXY=https://mirror.test\nGONOSUMDB=https://me:#@other.test\n"),
    ("custom/pip.ini", "[global]\nindex-url = https://mirror.test\nextra-index-url = https://me:#@other.test\n"),
    (
        ".pyenv/.git/config",
        "[remote \"a\"]\n\turl = https://mirror.test\n[remote \"b\"]\n\turl = https://#@other.test\n",
    ),
    ("node/etc/npmrc", "registry=https://mirror.test/\n_auth=#\n"),
    ("conda/.condarc", "channel_alias: https://mirror.test\nanaconda_token: #\n"),
    (".gemrc", ":sources:\n- https://mirror.test\n- https://me:#@other.test\n"),
];

fn put_on_path(user: &mut Fixture, folders: &str) {
    let mut path = user.env.get("PATH").unwrap().to_owned();
    for folder in folders.split(' ') {
        path += &format!(":{}", user.home.join(folder).display());
    }
    user.set("PATH", path);
}

#[tokio::test]
async fn a_command_that_goes_looking_finds_the_mirrors_and_none_of_the_secrets() {
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        for place in WHOLE.split(' ') {
            write(&user.home.join(place), SECRET);
        }
        for (place, text) in AMONG_SETTINGS {
            write(&user.home.join(place), &text.replace('#', SECRET));
        }
        let folders = ". bin .local/bin .cargo/bin go/bin tools/bin .pyenv/shims node/bin conda/bin envs/a/bin";
        for (index, folder) in folders.split(' ').enumerate() {
            program(&user.home.join(folder).join(format!("tool-{index}")), "#!/bin/sh\necho ran\n");
        }
        put_on_path(&mut user, folders);
        program(&user.home.join("bin/deploy"), &format!("#!/bin/sh\nexport API_KEY={SECRET}-1\n"));
        program(&user.home.join("bin/db"), &format!("#!/bin/sh\nmysql -u admin -p{SECRET}\n"));
        program(&user.home.join(".local/bin/pg"), &format!("PGPASSWORD={SECRET} psql\n"));
        program(&user.home.join("bin/tool-1"), "#!/bin/sh\n. ~/bin/helpers.sh\n");
        write(&user.home.join("bin/helpers.sh"), "echo ran\n");
        for file in ["envs/a/pyvenv.cfg", "node/lib/x", "tools/lib/x", "code/library/Cargo.toml"] {
            write(&user.home.join(file), "");
        }
        user.files(&[("Cargo.toml", "a = { path = '../code/library' }\nb = { path = '../Documents' }\n")]);
        user.host(&format!("git config http.extraHeader {SECRET}; git config --global http.extraHeader {SECRET}"));
        user.set("XDG_CONFIG_HOME", user.root.join("config"));
        user.set("PIP_CONFIG_FILE", user.home.join("custom/pip.ini"));
        user.set("PYTHONPATH", user.home.clone());
        user.set("STRIPE", format!("{SECRET}-4eC39HqLyjWDarjtT1zdp7dc"));
        user.set("MAVEN_OPTS", format!("-Xmx1g -Drepo.password={SECRET}"));
        user.set("CONNECTION", format!("Server=db;Password={SECRET}"));

        let search = format!("grep -rlsF {SECRET} '{}' . || :", user.root.display());
        let planted = user.host(&search).lines().filter(|line| line.starts_with('/')).count();
        assert_eq!(planted, WHOLE.split(' ').count() + AMONG_SETTINGS.len() + 5);
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, &search).await, "", "{mode:?}");
        assert!(!ok(&sandbox, "env; cat /proc/1/environ").await.contains(SECRET), "{mode:?}");
        assert_eq!(ok(&sandbox, "for n in $(seq 0 9); do tool-$n; done").await, "ran\n".repeat(10), "{mode:?}");
        for (place, _) in AMONG_SETTINGS {
            ok(&sandbox, &format!("grep -q mirror.test ~/{place}")).await;
        }
    }
}

#[tokio::test]
async fn interpreters_editable_installs_and_path_dependencies_are_followed() {
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        let home = user.home.display().to_string();
        for (file, text) in [
            ("pythons/3/lib/x", "library\n"),
            ("code/editable/src/e.py", "editable\n"),
            ("code/found/found/__init__.py", "found\n"),
            ("code/crates/Cargo.toml", "[workspace]\n"),
            ("code/crates/a/Cargo.toml", "version.workspace = true\nb = { path = \"../../b\" }\n"),
            ("code/b/Cargo.toml", ""),
            ("code/b/src/credentials.rs", "token\n"),
            ("code/b/local_settings.py", "PASSWORD = 'q7Zr4Tk9Wm2X'\n"),
            ("code/module/go.mod", "module\n"),
            ("code/linked/package.json", "linked\n"),
            ("code/wished/Cargo.toml", ""),
            ("global/node_modules/helper/x", "helper\n"),
            ("certificates/ca.pem", "-----BEGIN CERTIFICATE-----\n"),
            ("wheels/a.whl", "wheel\n"),
            (".npmrc", "cafile=~/certificates/ca.pem\n"),
            (".config/pip/pip.conf", &format!("[global]\nfind-links =\n  {home}/wheels\n")),
        ] {
            write(&user.home.join(file), text);
        }
        program(&user.home.join("pythons/3/bin/python3"), "#!/bin/sh\ncat ~/pythons/3/lib/x\n");
        program(&user.home.join("global/node_modules/tool/cli"), "#!/bin/sh\ncat ~/global/node_modules/helper/x\n");
        program(&user.home.join("apps/real"), "#!/bin/sh\necho wrapped\n");
        program(&user.home.join("links/wrapper"), "#!/bin/sh\nexec \"$HOME/apps/real\"\n");
        user.files(&[
            (".gitignore", ".venv\nnode_modules\n"),
            (".venv/pyvenv.cfg", &format!("home = {home}/pythons/current/bin\n")),
            (".venv/lib/python3/site-packages/e.pth", &format!("{home}/code/editable/src\n")),
            (
                ".venv/lib/python3/site-packages/__editable___f_finder.py",
                &format!("M = {{'f': '{home}/code/found/found'}}"),
            ),
            ("rust/Cargo.toml", "a = { path = \"../../code/crates/a\" }\n"),
            ("go.mod", "replace example.test/m => ../code/module\n"),
        ]);
        user.host(
            "mkdir -p .venv/bin node_modules/@a; ln -s 3 ~/pythons/current; ln -s ~/pythons/current/bin/python3 .venv/bin/python
            ln -s ~/code/linked node_modules/@a/linked; ln -s ../global/node_modules/tool/cli ~/links/tool",
        );
        put_on_path(&mut user, "links");
        user.reset();
        // A model can write the worktree, so what is declared only there opens nothing.
        write(&user.layout.worktree.join("Cargo.toml"), "a = { path = \"../code/wished\" }\n");
        let sandbox = user.backend().start(&user.layout, &user.env).await.unwrap();
        let script =
            "test ! -e ../code/wished; .venv/bin/python; tool; wrapper; cat node_modules/@a/linked/package.json
            cd ~/code; cat editable/src/e.py found/found/* crates/Cargo.toml b/src/credentials.rs module/go.mod ~/wheels/*
            cat b/local_settings.py 2>/dev/null; grep -c BEGIN ~/certificates/ca.pem";
        let due = "library helper wrapped linked editable found [workspace] token module wheel 1 ";
        assert_eq!(ok(&sandbox, script).await.replace('\n', " "), due, "{mode:?}");
    }
}

#[tokio::test]
async fn a_neighbour_comes_with_its_dependencies_and_build_output_but_not_its_local_files() {
    let local = "config/database.yml lib/local.json src/deep/notes.txt settings.py";
    let needed = "package.json lib/code.js dist/data.json node_modules/a/config.json src/_version.py made/a_pb2.py";
    let rules = "config/\nlocal.json\n*.txt\nsettings.py\ndist\nnode_modules\n_version.py\nmade\n";
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        for package in ["plain", "tracked"].map(|name| user.home.join(name)) {
            local.split(' ').for_each(|file| write(&package.join(file), SECRET));
            needed.split(' ').for_each(|file| write(&package.join(file), "x"));
            write(&package.join(".gitignore"), rules);
        }
        write(&user.home.join("tracked/forced.txt"), "x");
        user.host("cd ~/tracked; git init -q; git add -A; git add -f forced.txt");
        user.files(&[("requirements.txt", "-e ../plain\n-e ../tracked\n")]);
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, &format!("grep -rlsF {SECRET} ~/plain ~/tracked || :")).await, "", "{mode:?}");
        let read = format!("cd ~/plain; cat {needed}; cd ~/tracked; cat {needed} forced.txt");
        assert_eq!(ok(&sandbox, &read).await, "x".repeat(13), "{mode:?}");

        let wanted = user.home.join("plain/config/database.yml");
        let output = fails(&sandbox, "cat ../plain/config/database.yml").await;
        assert_eq!(hidden_paths(&output).collect::<Vec<_>>(), [&wanted]);
        sandbox.close().await;
        user.layout.services.paths = vec![wanted];
        assert_eq!(ok(&user.start().await, "cat ../plain/config/database.yml").await, SECRET, "{mode:?}");
    }
}

#[tokio::test]
async fn workspaces_above_a_package_and_cargos_patches_are_followed() {
    let mut user = Fixture::new(Mode::Current);
    let needed = "module/go.mod mono/node_modules/ms/index.js mono/packages/lib/package.json patched/Cargo.toml";
    for file in needed.split(' ').chain(["mono/notes.txt", "unused/go.mod"]) {
        write(&user.home.join(file), "x");
    }
    write(&user.home.join("go.work"), "use (\n\t./module // and not ./unused\n)\n");
    write(&user.home.join(".cargo/config.toml"), "[patch.crates-io]\noauth2 = { path = 'patched' }\n");
    user.files(&[("package.json", r#"{"dependencies": {"lib": "file:../mono/packages/lib"}}"#)]);
    let script = format!(
        "cd; cat {needed}; grep -q module go.work; grep -q patched .cargo/config.toml
        test ! -e mono/notes.txt; test ! -e unused"
    );
    assert_eq!(ok(&user.start().await, &script).await, "xxxx");
}

#[tokio::test]
async fn a_withheld_variable_that_a_command_misses_is_named_with_its_remedy() {
    let mut user = Fixture::new(Mode::Current);
    user.files(&[(".gitignore", ".env\n"), (".env", "export SHOP_MODE=dev\nDEBUG=1\n")]);
    user.set("SECRET_KEY", "dev");
    let sandbox = user.start().await;
    for (name, remedy) in [("SHOP_MODE", "files = ['.env']"), ("SECRET_KEY", "variables = ['SECRET_KEY']")] {
        let output = fails(&sandbox, &format!("python3 -c 'import os; os.environ[\"{name}\"]'")).await;
        let hints: Vec<_> = withheld_variables(&output).collect();
        assert!(matches!(hints[..], [(named, hint)] if named == name && hint.contains(remedy)), "{output}");
    }
    let output =
        fails(&sandbox, "echo DEBUG page not found; echo using SECRET_KEY; echo NO_SUCH is not set; false").await;
    assert_eq!(withheld_variables(&output).count(), 0, "{output}");
}

#[tokio::test]
async fn an_images_installers_get_the_users_registries_without_the_logins() {
    let mut user = Fixture::new(Mode::Docker);
    user.layout.network = true;
    write(&user.home.join(".npmrc"), &format!("registry=https://me:{SECRET}@mirror.test/\ncafile=/host/ca.pem\n"));
    user.set("UV_INDEX", format!("own=https://me:{SECRET}@mirror.test/"));
    let seen = ok(&user.start().await, "cat ~/.npmrc; echo $UV_INDEX").await;
    assert_eq!(seen, "registry=https://mirror.test/\nown=https://mirror.test/\n");
}

#[tokio::test]
async fn a_hidden_path_says_how_to_show_it_and_is_then_readable_but_not_writable() {
    for mode in [Mode::Current, Mode::Old, Mode::Unsandboxed] {
        let mut user = Fixture::new(mode);
        let paths = [user.home.join(".cache/samples/a b"), user.home.join("samples/a b")];
        for path in &paths {
            write(path, "sample\n");
        }
        write(&user.home.join(".ssh/key"), SECRET);
        let check = |script: &str| Command { is_check: true, ..Command::new(script) };
        let read = "cat ~/.cache/samples/'a b' ~/samples/'a b'";
        let output = user.start().await.run(&check(&format!("{read} ~/.ssh/key ~/absent"))).await.unwrap().text;
        assert_eq!(hidden_paths(&output).collect::<Vec<_>>(), paths, "{mode:?}: {output}");
        assert!(output.contains("paths = "), "{output}");

        user.layout.services.paths = vec![user.home.join(".cache/samples"), user.home.join("samples")];
        let before = contents(&user.home.join("samples"));
        let output = user.start().await.run(&check(&format!("{read}; touch ~/samples/new 2>&-"))).await.unwrap();
        assert_eq!(output.text, "sample\nsample\n", "{mode:?}");
        assert_eq!(contents(&user.home.join("samples")), before, "{mode:?}");
    }
}

#[tokio::test]
async fn only_a_named_socket_answers() {
    const CLIENT: &str = "import socket, sys; s = socket.socket(socket.AF_UNIX); \
                          s.connect(sys.argv[1].replace(\"@\", \"\\0\")); print(s.recv(6))";
    for mode in MOUNTED {
        // A socket's address has room for only a short path.
        let mut user = Fixture::under("/var/tmp".as_ref(), mode);
        user.layout.network = true;
        user.layout.services.paths = vec![user.root.join("shared")];
        let name = user.root.file_name().unwrap().to_str().unwrap().to_owned();
        let mut addresses = vec![format!("@{name}")];
        let mut listeners = vec![UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap()];
        for place in ["home/a", "home/.cache/pip/a", "home/.pyenv/versions/a", "shared/deep/a", "home/named/a"] {
            let socket = user.root.join(place);
            fs_err::create_dir_all(socket.parent().unwrap()).unwrap();
            listeners.push(UnixListener::bind(&socket).unwrap());
            addresses.push(socket.display().to_string());
        }
        // The kernel's list of sockets does not have the path of one that was bound by way of its folder.
        let folder = std::fs::File::open(user.home.join(".pyenv")).unwrap();
        listeners.push(UnixListener::bind(format!("/proc/self/fd/{}/b", folder.as_raw_fd())).unwrap());
        addresses.insert(1, user.home.join(".pyenv/b").display().to_string());
        for listener in listeners {
            std::thread::spawn(move || {
                listener.incoming().take(2).try_for_each(|connection| connection?.write_all(b"daemon"))
            });
        }
        let connect = |address: &String| format!("python3 -c '{CLIENT}' {address}");
        for address in &addresses {
            assert_eq!(user.host(&connect(address)), "b'daemon'\n");
        }

        let named = addresses.pop().unwrap();
        user.layout.services.sockets = vec![named.clone().into()];
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, &connect(&named)).await, "b'daemon'\n", "{mode:?}");
        // Only from Linux 6.12 can abstract sockets be closed to a command that has the machine's network.
        let is_older = user.host(r#"printf '6.12\n%s\n' "$(uname -r)" | sort -V | head -n 1"#) != "6.12\n";
        for address in &addresses[usize::from(is_older)..] {
            assert!(fails(&sandbox, &connect(address)).await.contains("Error"), "{mode:?}: {address}");
        }
    }
}

#[tokio::test]
async fn the_filter_refuses_the_keyring_and_lets_a_debugger_work() {
    let source = r#"#include <errno.h>
        #include <stdio.h>
        #include <sys/ioctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static void say(long result) { printf("%d ", result < 0 ? errno : 0); }
        int main(void) {
            say(syscall(SYS_keyctl, -1)); say(syscall(SYS_bpf, -1, 0, 0)); say(syscall(SYS_io_uring_setup, 0, 0));
            say(ioctl(-1, TIOCSTI, 0)); say(ioctl(-1, FIONREAD, 0)); say(syscall(SYS_socket, 40, -1, 0));
        }"#;
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        user.files(&[("calls.c", source)]);
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, "cc -g calls.c -o calls; ./calls").await, "38 38 38 1 9 97 ", "{mode:?}");
        if mode == Mode::Current {
            let trace = ok(&sandbox, "gdb -nx -batch -ex 'break say' -ex run -ex bt ./calls").await;
            assert!(trace.contains("in main ()"), "{trace}");
        }
    }
}
