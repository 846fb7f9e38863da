//! Tests of what is particular to Docker and Podman. The other modules try them on what all sandboxes share.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use sandbox::{Backend, Command, End, Kind, SandboxError};
use testkit::ContainerEngine;

use crate::fixture::{CONTAINERS, Fixture, Mode, contents, eventually, fails, ok, program, write};

fn assert_says(error: &SandboxError, cause: &str, advice: &str) {
    let remedy = error.remedy().unwrap();
    assert!(error.to_string().contains(cause) && remedy.contains(advice), "{error}\n{remedy}");
}

#[tokio::test]
async fn the_images_tools_work_on_the_worktree_and_leave_the_users_files() {
    for mode in CONTAINERS {
        let mut user = Fixture::new(mode);
        let odd = user.home.join("a,b=\"c\": é");
        fs_err::rename(&user.layout.checkout, &odd).unwrap();
        user.layout.objects = vec![odd.join(".git/objects")];
        user.layout.checkout = odd;
        user.files(&[(".gitignore", "node_modules\n"), ("node_modules/a", ""), ("test_a.py", "def test_a(): pass\n")]);
        write(&user.home.join("notes"), "mine\n");
        // More than the machine has, which an engine would refuse.
        user.layout.limits.cpus = rustix::process::getuid().is_root().then_some(4096.0);
        let sandbox = user.start().await;
        let backend = user.backend();
        let before = contents(&user.layout.checkout);
        assert!(backend.name().contains(ContainerEngine::IMAGE), "{}", backend.name());
        let tools = backend.tools(&user.env).unwrap();
        assert_eq!(tools.search_path("PATH"), Some("/opt/image/bin:/usr/bin:/bin"));
        assert!(tools.has("image-tool") && !tools.has("bwrap") && tools.on_host("git").is_none());
        assert_eq!(ok(&sandbox, "image-tool").await, "from the image\n");
        assert_eq!(ok(&sandbox, "pwd -P").await.trim_end(), user.layout.checkout.to_str().unwrap());
        assert!(
            ok(&sandbox, "pytest -q; touch node_modules/b ~/c; git add .; git commit -m a").await.contains("1 passed")
        );
        fails(&sandbox, "test -e ../notes").await;
        let objects = backend.object_paths(&user.layout).remove(0);
        assert!(ok(&sandbox, &format!("ls {}", objects.display())).await.contains("pack"));
        assert!(fails(&sandbox, &format!("touch {}/new", objects.display())).await.contains("Read-only"));
        let rights = ok(&sandbox, "grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status | cut -f2").await;
        assert_eq!(rights, "0000000000000000\n0000000000000000\n1\n", "{mode:?}");
        sandbox.close().await;
        assert_eq!(contents(&user.layout.checkout), before);
        for path in contents(&user.layout.hidden[0]).keys() {
            assert_eq!(
                path.symlink_metadata().unwrap().uid(),
                rustix::process::getuid().as_raw(),
                "{}",
                path.display()
            );
        }
    }
}

#[tokio::test]
async fn only_named_variables_get_in_and_they_arrive_unchanged() {
    for mode in CONTAINERS {
        let mut user = Fixture::new(mode);
        let proxy = "http://me:made-up-secret@127.0.0.1:9";
        write(
            &user.home.join("client/config.json"),
            &format!(r#"{{"proxies":{{"default":{{"httpProxy":"{proxy}"}}}}}}"#),
        );
        user.set("DOCKER_CONFIG", user.home.join("client"));
        user.set("https_proxy", proxy);
        user.set("DATABASE_URL", "a'b\n$c \\");
        user.layout.services.variables.push("DATABASE_URL".into());
        let sandbox = user.start().await;
        assert_eq!(ok(&sandbox, "printf %s \"$DATABASE_URL\"").await, "a'b\n$c \\");
        let all = ok(&sandbox, "env; cat /proc/1/environ").await;
        assert!(!all.contains("made-up-secret") && !all.contains("wrappers"), "{mode:?}: {all}");
    }
}

#[tokio::test]
async fn a_container_outlasts_whatever_its_commands_do() {
    for (mode, image) in [(Mode::Docker, ContainerEngine::IMAGE_WITHOUT_BASH), (Mode::Podman, ContainerEngine::IMAGE)] {
        let mut user = Fixture::new(mode);
        user.image = image;
        let sandbox = user.start().await;
        ok(&sandbox, "touch /tmp/same").await;
        let text = ok(&sandbox, "seq 1000000").await;
        assert!(text.ends_with("\n1000000\n") && text.contains("6888896 bytes"), "{text}");
        assert_eq!(ok(&sandbox, r"printf 'a\000\036b'").await, "a\0\x1eb");
        assert_eq!(ok(&sandbox, &format!("wc -c <<END\n{}\nEND", "x".repeat(300_000))).await, "300001\n");
        for script in ["yes".into(), format!("setsid sleep {0} & sleep {0}", user.nap)] {
            let command = Command { timeout: Duration::from_millis(500), ..Command::new(script) };
            assert_eq!((sandbox.run(&command).await.unwrap().end, user.sleepers()), (End::TimedOut, 0), "{mode:?}");
        }
        // The guard makes sure that this reaches only the container's processes.
        fails(&sandbox, "image-tool && kill -s KILL -- -1; exit 1").await;
        assert_eq!(ok(&sandbox, "ls /tmp").await, "same\n", "{mode:?}");
    }
}

#[tokio::test]
async fn a_container_that_was_removed_is_replaced() {
    for mode in CONTAINERS {
        let mut user = Fixture::new(mode);
        let sandbox = user.start().await;
        let name = ok(&sandbox, "uname -n").await;
        let command = Command::new(format!("sleep {}", user.nap));
        let (output, ()) = tokio::join!(sandbox.run(&command), async {
            eventually("it sleeps", || user.sleepers() == 1).await;
            user.host(&format!("cd /; {} kill {name}", mode.engine().unwrap().name));
        });
        assert_eq!(output.unwrap().end, End::Exited(137), "{mode:?}");
        assert_ne!(ok(&sandbox, "uname -n").await, name);
    }
}

#[test]
fn an_image_that_is_unnamed_missing_or_without_a_shell_says_what_to_do() {
    for (mode, kind) in CONTAINERS.into_iter().zip([Kind::Docker, Kind::Podman]) {
        let mut user = Fixture::new(mode);
        user.backend().probe().unwrap();
        assert_says(&Backend::detect(kind, None, &user.env).unwrap_err(), "no image is named", "--sandbox-image");
        user.image = "localhost/absent:1";
        assert_says(&user.detect().unwrap_err(), "does not have the image", "pull localhost/absent:1");
        user.image = ContainerEngine::IMAGE_WITHOUT_SHELL;
        assert_says(&user.backend().probe().unwrap_err(), user.image, "needs a shell");
        user.set("PATH", user.home.clone());
        assert_says(&user.detect().unwrap_err(), "is not on PATH", "apt install");
    }
}

#[test]
fn a_daemon_that_is_down_or_closed_to_the_user_says_what_to_do() {
    let mut user = Fixture::new(Mode::Docker);
    user.set("DOCKER_HOST", format!("{}.absent", user.env.get("DOCKER_HOST").unwrap()));
    assert_says(&user.detect().unwrap_err(), "docker.sock.absent", "systemctl start docker");
    // Root is never refused, so the client's words are played back.
    let refusal = "#!/bin/sh\necho 'permission denied while trying to connect to the Docker daemon socket' >&2; exit 1";
    program(&user.root.join("wrappers/docker"), refusal);
    assert_says(&user.detect().unwrap_err(), "permission denied", "usermod -aG docker");
}

#[tokio::test]
async fn an_engine_in_a_virtual_machine_refuses_ports() {
    let mut user = Fixture::new(Mode::Docker);
    let real = user.env.find_program("docker").unwrap();
    let info = r#"[ "$1" != info ] || exec echo '{"OperatingSystem": "Docker Desktop"}'"#;
    program(&user.root.join("wrappers/docker"), &format!("#!/bin/sh\n{info}\nexec {} \"$@\"", real.display()));
    user.layout.services.ports.push(5432);
    user.reset();
    assert_says(&user.backend().start(&user.layout, &user.env).await.err().unwrap(), "virtual machine", "services");
}
