//! When a server is started, kept and given up. `server.py` answers with the number of its start.

use std::time::Duration;

use lsp::Servers;
use protocol::SandboxKind;
use testkit::Project;

use crate::fixture::{Fixture, starts};

const SECRET: &str = "hunter2-hunter2-hunter2";
const GONE: &str = "while grep -qs . /proc/$(tail -n1 starts)/cmdline; do sleep 0.01; done";
/// For a wait that is meant to run out.
const BRIEF: Duration = Duration::from_millis(200);

async fn desk_in(sandbox: SandboxKind, mode: &str) -> Fixture {
    let project = Project::unborn(&[
        ("a.py", "name\n"),
        ("mode", mode),
        (".env", &format!("API_KEY={SECRET}")),
        (".gitignore", "node_modules\n"),
        ("node_modules/.bin/pyright-langserver", include_str!("server.py")),
    ]);
    // A copy, since a file that another thread's fork holds open for writing cannot be run.
    project.sh("cd node_modules/.bin; mv pyright-langserver it; install it pyright-langserver");
    project.commit("Start");
    Fixture::new(project, sandbox, &std::env::var("PATH").unwrap()).await
}

async fn fixture(mode: &str) -> Fixture {
    desk_in(SandboxKind::Bubblewrap, mode).await
}

async fn ask(fixture: &mut Fixture) -> String {
    fixture.definitions("a.py", 1, "name").await
}

#[tokio::test]
async fn a_server_that_fails_is_stopped_and_not_tried_again() {
    let nonsense = "pyright sent something that is not the language server protocol";
    for (mode, why) in [
        ("dies", "pyright died: out of luck with API_KEY=[secret]"),
        ("babbles", nonsense),
        ("misanswers", nonsense),
        ("boasts", "pyright sent too much"),
        ("floods", "pyright sent too much"),
        ("screams", "pyright sent too much"),
    ] {
        let mut fixture = fixture(mode).await;
        assert_eq!(ask(&mut fixture).await, why, "{mode}");
        fixture.sh(GONE).await;
        fixture.bench.close().await;
        fixture.write("mode", "works");
        assert_eq!(ask(&mut fixture).await, why, "{mode}");
    }
}

#[tokio::test]
async fn a_server_that_hangs_costs_one_wait() {
    let mut fixture = fixture("works").await;
    assert_eq!(ask(&mut fixture).await, "a.py:1");
    fixture.write("mode", "hangs");
    fixture.servers.time_limit = BRIEF;
    assert_eq!(ask(&mut fixture).await, "pyright did not answer in time");
    fixture.sh(GONE).await;
    fixture.write("mode", "works");
    fixture.servers.time_limit = Duration::from_mins(5);
    assert_eq!(ask(&mut fixture).await, "pyright did not answer in time");
}

#[tokio::test]
async fn a_server_that_never_reads_or_speaks_is_given_up() {
    let mut fixture = fixture("works").await;
    fixture.sh("printf '#!/bin/sh\\nexec sleep 600\\n' >node_modules/.bin/pyright-langserver").await;
    fixture.servers.time_limit = BRIEF;
    assert_eq!(ask(&mut fixture).await, "pyright did not answer in time");
}

#[tokio::test]
async fn a_server_that_is_slow_to_load_is_kept_but_not_waited_for_twice() {
    const BUSY: &str = "pyright did not answer in time, and is still loading the project";
    let mut fixture = fixture("loads").await;
    let sign = fixture.bench.path().join("loading");
    let loading = async {
        while !sign.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    // The first question is cancelled, so that a slow start cannot use up the brief wait.
    tokio::select! {
        answer = ask(&mut fixture) => panic!("{answer}"),
        () = loading => {}
    }
    fixture.servers.time_limit = BRIEF;
    assert_eq!(ask(&mut fixture).await, BUSY);
    fixture.servers.time_limit = Duration::from_mins(5);
    let second = tokio::time::timeout(Duration::from_mins(1), ask(&mut fixture)).await;
    assert_eq!(second.as_deref(), Ok(BUSY));
    fixture.write("mode", "works");
    let mut answer = ask(&mut fixture).await;
    for _ in 0..6000 {
        if answer == BUSY {
            tokio::time::sleep(Duration::from_millis(10)).await;
            answer = ask(&mut fixture).await;
        }
    }
    assert_eq!(answer, "a.py:1");
}

#[tokio::test]
async fn a_server_is_kept_through_errors_and_edits_and_replaced_with_its_sandbox() {
    for sandbox in [SandboxKind::Bubblewrap, SandboxKind::None] {
        let mut fixture = desk_in(sandbox, "refuses").await;
        assert_eq!(ask(&mut fixture).await, "pyright could not answer: not today");
        fixture.write("mode", "stumbles");
        fixture.write("a.py", "name = 1\n");
        fixture.write("b.rs", "");
        assert_eq!(ask(&mut fixture).await, "a.py:1");
        for (number, path) in [(2, "b.py"), (3, "pyproject.toml"), (4, "pyproject.toml")] {
            fixture.write(path, &"#".repeat(number));
            assert_eq!(ask(&mut fixture).await, format!("a.py:{number}"));
        }
        // More often than a server may die.
        for number in 5..9 {
            fixture.bench.close().await;
            assert_eq!(ask(&mut fixture).await, format!("a.py:{number}"));
        }
        fixture.write("mode", "rambles");
        let message = fixture.diagnostics("a.py").await;
        assert!(message.len() < 1100 && message.contains("[secret]") && !message.contains("hunter"), "{message}");

        fixture.bench.switch(&fixture.base).await.unwrap();
        fixture.write("mode", "works");
        assert_eq!(ask(&mut fixture).await, "a.py:1");
        fixture.servers = Servers::default();
        fixture.sh(GONE).await;
    }
}

#[tokio::test]
async fn a_server_that_a_command_kills_comes_back_twice() {
    let mut fixture = fixture("works").await;
    for number in 1..=3 {
        assert_eq!(ask(&mut fixture).await, format!("a.py:{number}"));
        fixture.sh("kill -KILL $(tail -n1 starts)").await;
    }
    assert_eq!(ask(&mut fixture).await, "pyright died");
}

#[tokio::test]
async fn a_question_that_cannot_be_put_starts_no_server() {
    let mut fixture = fixture("works").await;
    fixture.sh("ln -s a.py link.py; ln -s . loop; mkfifo pipe.py; truncate -s 5M big.py; touch b.rs").await;
    for (path, line, name, why) in [
        ("a.go", 1, "name", "there is no language server for a.go"),
        ("a.py", 0, "name", "a.py has no line 0"),
        ("a.py", 2, "name", "a.py has no line 2"),
        ("a.py", 1, "nam", "that name is not on line 1 of a.py"),
        ("big.py", 1, "name", "big.py is too large"),
        ("b.rs", 1, "name", "rust-analyzer could not answer: there is no Cargo.toml"),
    ] {
        starts(&fixture.definitions(path, line, name).await, why);
    }
    for path in ["missing.py", "link.py", "loop/a.py", "pipe.py", "../tree/a.py"] {
        assert_eq!(fixture.diagnostics(path).await, format!("{path} is not one of the project's own files"));
    }
    fixture.sh("! test -e starts").await;
}

#[tokio::test]
async fn a_missing_server_says_how_to_install_it_and_is_found_once_it_is_there() {
    let project = Project::new(&[("a.py", "name\n"), ("mode", "works"), ("server", include_str!("server.py"))]);
    let programs = project.home().join("bin");
    project.sh(r#"mkdir ~/bin; for it in git sh mkdir install; do ln -s "$(command -v $it)" ~/bin; done"#);
    let mut fixture = Fixture::new(project, SandboxKind::None, programs.to_str().unwrap()).await;
    starts(
        &ask(&mut fixture).await,
        "pyright is not installed where commands run. Install it: `npm install -g pyright`",
    );
    fixture.sh("mkdir -p node_modules/.bin; install server node_modules/.bin/pyright-langserver").await;
    assert_eq!(ask(&mut fixture).await, "a.py:1");
}
