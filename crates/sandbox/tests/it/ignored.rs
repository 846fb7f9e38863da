//! Tests of what a worktree gets of the files that git ignores in the checkout.

use crate::fixture::{ALL, Fixture, Mode, contents, fails, ok, program, write};

fn about_files(sandbox: &sandbox::Sandbox) -> Vec<&String> {
    sandbox.notes().iter().filter(|note| note.starts_with("Ignored")).collect()
}

/// A project with the two things that an editable install leaves: a `.pth` file and a script.
fn editable_project(mode: Mode) -> Fixture {
    let user = Fixture::new(mode);
    user.files(&[
        (".gitignore", ".venv\n__pycache__\n.pytest_cache\n"),
        ("src/p.py", "N = 1\n"),
        ("tests/test_p.py", "import p\ndef test_n():\n    assert p.N == 1\n"),
    ]);
    user.host(
        r#"/usr/bin/python3 -m venv --without-pip --system-site-packages .venv
        cd .venv/lib/python*/site-packages; echo "$OLDPWD/src" >__editable__.p.pth"#,
    );
    let python = user.layout.checkout.join(".venv/bin/python");
    let script = format!("#!/bin/sh\n'''exec' \"{}\" \"$0\"\n' '''\nimport p\nprint(p.N)\n", python.display());
    program(&user.layout.checkout.join(".venv/bin/show-n"), &script);
    user
}

#[tokio::test]
async fn an_editable_install_runs_the_worktrees_code() {
    for mode in ALL {
        let mut user = editable_project(mode);
        user.set("PATH", format!("{}/.venv/bin:{}", user.layout.checkout.display(), user.env.get("PATH").unwrap()));
        assert_eq!(user.host("show-n"), "1\n");
        // An image's own PATH holds unless the user lets theirs through.
        user.layout.services.variables.extend(mode.engine().map(|_| "PATH".into()));
        let sandbox = user.start().await;
        let before = contents(&user.layout.checkout);
        assert!(ok(&sandbox, "python -m pytest -q").await.contains("1 passed"));
        write(&user.layout.worktree.join("src/p.py"), "N = 2\n");
        assert!(fails(&sandbox, "python -m pytest -q").await.contains("1 failed"), "{mode:?}");
        assert_eq!(ok(&sandbox, "show-n").await, "2\n", "{mode:?}");
        let imported = ok(&sandbox, "python -c 'import p; print(p.__file__, end=\"\")'").await;
        assert_eq!(user.backend().workdir(&user.layout).join("src/p.py").to_str().unwrap(), imported);
        assert_eq!(contents(&user.layout.checkout), before);
    }
}

#[tokio::test]
async fn bytecode_never_outlives_an_edit_of_the_same_size_and_time() {
    for mode in ALL {
        let mut user = editable_project(mode);
        user.host("touch -d @1000000000 src/p.py; .venv/bin/show-n; ls src/__pycache__/p.*.pyc");
        let sandbox = user.start().await;
        for n in 2..5 {
            let script = format!("echo 'N = {n}' >src/p.py; touch -d @1000000000 src/p.py; .venv/bin/show-n");
            assert_eq!(ok(&sandbox, &script).await, format!("{n}\n"), "{mode:?}");
        }
    }
}

#[tokio::test]
async fn changes_to_dependencies_are_private_and_last_with_the_state() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[
            (".gitignore", "node_modules\n"),
            ("web/index.js", ""),
            ("web/node_modules/a/a.js", "a\n"),
            ("web/node_modules/b/b.js", "b\n"),
        ]);
        let sandbox = user.start().await;
        let before = contents(&user.layout.checkout);
        ok(&sandbox, "cd web/node_modules; echo more >>a/a.js; rm -r b; mkdir c; echo c >c/c.js").await;
        sandbox.close().await;
        assert_eq!(contents(&user.layout.checkout), before, "{mode:?}");
        assert_eq!(ok(&user.start().await, "cat web/node_modules/*/*").await, "a\nmore\nc\n", "{mode:?}");
        sandbox::remove_tree(&user.layout.state).unwrap();
        assert_eq!(ok(&user.start().await, "cat web/node_modules/*/*").await, "a\nb\n", "{mode:?}");
    }
}

#[tokio::test]
async fn links_among_dependencies_never_lead_to_the_users_files() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[(".gitignore", "node_modules\n.venv\n"), ("lib/x", "old\n"), ("node_modules/.keep", "")]);
        write(&user.home.join("envs/p/pyvenv.cfg"), "outside\n");
        user.host("ln -s ../lib node_modules/near; ln -s \"$PWD/lib\" node_modules/far; ln -s ~/envs/p .venv");
        let sandbox = user.start().await;
        let script = "echo new >lib/x; echo more >>node_modules/far/x; echo too >>.venv/pyvenv.cfg
                      cat node_modules/near/x .venv/pyvenv.cfg";
        assert_eq!(ok(&sandbox, script).await, "new\nmore\noutside\ntoo\n", "{mode:?}");
        assert_eq!(user.host("cat lib/x .venv/pyvenv.cfg"), "old\noutside\n", "{mode:?}");
    }
}

#[tokio::test]
async fn generated_files_are_there_but_secrets_are_not() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[
            (".gitignore", "_version.py\n.env*\n*.pem\ngen\n"),
            ("p/__init__.py", ""),
            ("p/_version.py", "V = 1\n"),
            ("gen/table.c", "int n;\n"),
            ("gen/.env", "made-up-secret"),
            (".env", "made-up-secret"),
            (".env.local", "made-up-secret"),
            ("p/server.pem", "made-up-secret"),
        ]);
        user.host("touch -d @1000000000 p/_version.py");
        let sandbox = user.start().await;
        let found = ok(&sandbox, "cat p/_version.py gen/table.c; stat -c %Y p/_version.py").await;
        assert_eq!(found, "V = 1\nint n;\n1000000000\n", "{mode:?}");
        assert_eq!(fails(&sandbox, "grep -R made-up-secret .").await, "", "{mode:?}");
        let [taken, secret] = about_files(&sandbox)[..] else { panic!("{:?}", sandbox.notes()) };
        assert!(taken.contains("stale") && taken.ends_with("gen, p/_version.py"), "{taken}");
        assert!(secret.contains("secrets") && secret.ends_with(".env, .env.local, p/server.pem"), "{secret}");
    }
}

#[tokio::test]
async fn a_large_ignored_folder_comes_without_its_secrets_and_bytecode() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[
            (".gitignore", "local\n"),
            ("local/.env", "made-up-secret"),
            ("local/deep/server.pem", "made-up-secret"),
            ("local/.ssh/config", "made-up-secret"),
            ("local/__pycache__/p.pyc", "made-up-secret"),
        ]);
        user.host("cd local; seq 400 | xargs touch deep/plain");
        let sandbox = user.start().await;
        ok(&sandbox, "test -e local/400; echo new >local/1").await;
        assert_eq!(fails(&sandbox, "grep -R made-up-secret .").await, "", "{mode:?}");
        ok(&sandbox, "rm -r local/deep; mkdir local/deep").await;
        sandbox.close().await;
        assert_eq!(ok(&user.start().await, "ls -A local/deep; rmdir local/deep; cat local/1").await, "new\n");
        assert_eq!(user.host("cat local/1 local/.env"), "made-up-secret");
    }
}

#[tokio::test]
async fn the_trees_own_files_win_and_oversized_files_are_named() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[(".gitignore", "vendor\nbig\n"), ("vendor/x", "ignored\n")]);
        user.host("truncate -s 200M big");
        user.reset();
        write(&user.layout.worktree.join("vendor/x"), "tracked\n");
        let sandbox = user.backend().start(&user.layout, &user.env).await.unwrap();
        assert_eq!(ok(&sandbox, "test ! -e big; cat vendor/x").await, "tracked\n");
        let [large, blocked] = about_files(&sandbox)[..] else { panic!("{:?}", sandbox.notes()) };
        assert!(large.ends_with("size or number: big") && blocked.ends_with("their path: vendor"), "{large} {blocked}");
    }
}
