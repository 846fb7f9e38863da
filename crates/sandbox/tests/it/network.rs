//! The network and the user's services, tried on servers that the tests start.

use std::io::Write;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;

use crate::fixture::{ALL, CONTAINERS, Fixture, MOUNTED, Mode, fails, ok, program};

/// The port of a server that greets one client.
fn greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.accept()?.0.write_all(b"served"));
    port
}

#[tokio::test]
async fn the_machines_network_is_there_only_when_granted() {
    for mode in ALL {
        let mut host = Fixture::new(mode);
        // The tests' Docker daemon has a network of its own, which only its containers can serve on.
        let (port, _server) = if mode == Mode::Docker {
            let server = "import socket; s = socket.create_server(('127.0.0.1', 0)); \
                          print(s.getsockname()[1]); s.accept()[0].sendall(b'served')";
            host.layout.network = true;
            let sandbox = host.start().await;
            (ok(&sandbox, &format!("{{ python3 -c \"{server}\" & }} | head -n 1")).await, Some(sandbox))
        } else {
            (greeter().to_string(), None)
        };
        let mut user = Fixture::new(mode);
        let client = format!("cat </dev/tcp/127.0.0.1/{port}");
        if user.backend().mounts() {
            assert!(fails(&user.start().await, &client).await.contains("refused"), "{mode:?}");
        }
        user.layout.network = true;
        assert_eq!(ok(&user.start().await, &client).await, "served", "{mode:?}");
    }
}

#[tokio::test]
async fn a_container_reaches_named_sockets_and_ports() {
    // In place of devagent's own program, which is not built for these tests.
    const RELAY: &str = "#!/usr/bin/python3
import socket, sys
server = socket.create_server(('127.0.0.1', int(sys.argv[2])))
print('ready')
client, outside = server.accept()[0], socket.socket(socket.AF_UNIX)
outside.connect('/run/devagent-control/port-' + sys.argv[2])
client.sendall(outside.recv(9))
";
    for mode in CONTAINERS {
        let mut user = Fixture::new(mode);
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let port = greeter();
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        std::thread::spawn(move || listener.accept()?.0.write_all(b"by socket"));
        let services = &mut user.layout.services;
        services.ports = vec![port];
        services.sockets = vec![socket.clone()];
        services.relay = user.root.join("relay");
        program(&services.relay, RELAY);
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, &format!("cat </dev/tcp/127.0.0.1/{port}")).await, "served", "{mode:?}");
        let client = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(9))";
        assert_eq!(ok(&sandbox, &format!("python3 -c '{client}' {}", socket.display())).await, "b'by socket'\n");
        sandbox.close().await;

        program(&user.layout.services.relay, "#!/not/in/the/image\n");
        let error = user.backend().start(&user.layout, &user.env).await.err().unwrap();
        assert!(error.remedy().unwrap().contains("an image must be able to run it"), "{error}");
    }
}

#[tokio::test]
async fn the_nix_daemon_is_out_of_reach_unless_it_is_a_service() {
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        let folder = user.root.join("nix/daemon-socket");
        fs_err::create_dir_all(&folder).unwrap();
        user.set("NIX_STATE_DIR", user.root.join("nix"));
        // The whole path may be too long for a socket's address.
        let opened = std::fs::File::open(&folder).unwrap();
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/socket", opened.as_raw_fd())).unwrap();
        std::thread::spawn(move || listener.incoming().take(2).try_for_each(|client| client?.write_all(b"daemon")));
        let client = "import socket; s = socket.socket(socket.AF_UNIX); s.connect(\"socket\"); print(s.recv(6))";
        let connect = format!("cd '{}' && python3 -c '{client}'", folder.display());

        let sandbox = user.start().await;
        assert!(fails(&sandbox, &connect).await.contains("FileNotFoundError"), "{mode:?}");
        sandbox.close().await;

        for listed in [folder.join("socket"), folder.clone()] {
            user.layout.services.sockets = vec![listed];
            let sandbox = user.start().await;
            assert_eq!(ok(&sandbox, &connect).await, "b'daemon'\n", "{mode:?}");
            sandbox.close().await;
        }
    }
}

#[tokio::test]
async fn a_socket_that_is_made_later_in_a_shown_folder_does_not_answer() {
    // A socket's address has room for only a short path.
    let mut user = Fixture::under("/var/tmp".as_ref(), Mode::Current);
    let folders = ["shared", "home/.config/shared", "tools/lib"].map(|folder| user.root.join(folder));
    for folder in &folders {
        fs_err::create_dir_all(folder).unwrap();
    }
    program(&user.root.join("tools/bin/tool"), "#!/bin/sh\n");
    user.set("PATH", format!("{}:{}/tools/bin", user.env.get("PATH").unwrap(), user.root.display()));
    user.layout.services.paths = folders[..2].to_vec();
    let sandbox = user.start().await;
    for folder in &folders {
        let socket = folder.join("late");
        let _listener = UnixListener::bind(&socket).unwrap();
        let client = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])";
        let connect = format!("python3 -c '{client}' {}", socket.display());
        user.host(&connect);
        assert!(fails(&sandbox, &connect).await.contains("ConnectionRefusedError"), "{}", folder.display());
    }
    assert!(fails(&sandbox, &format!("touch {}/a", folders[0].display())).await.contains("Read-only"));
}
