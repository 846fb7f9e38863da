//! Tools that cannot work offline without their downloads keep them where there are no overlays.

use std::path::Path;

use crate::fixture::{Fixture, Mode, contents, ok, write};

#[tokio::test]
async fn gradle_resolves_offline_what_the_user_has_downloaded() {
    let mut user = Fixture::new(Mode::Old);
    assert!(user.env.find_program("gradle").is_some(), "these tests need Gradle: sudo apt install gradle");
    let pom = "<project><groupId>g</groupId><artifactId>a</artifactId><version>1</version></project>";
    write(&user.root.join("maven/g/a/1/a-1.pom"), pom);
    write(&user.root.join("maven/g/a/1/a-1.jar"), "downloaded");
    let build = "repositories { maven { url = file('address').text.trim()
                   if (delegate.hasProperty('allowInsecureProtocol')) allowInsecureProtocol = true } }
                 configurations { wanted }
                 dependencies { wanted 'g:a:1' }
                 task show { doLast { println configurations.wanted.singleFile.text } }";
    let server = "import http.server as h, os, subprocess, sys, threading
server = h.HTTPServer(('127.0.0.1', 0), lambda *it: h.SimpleHTTPRequestHandler(*it, directory='../../maven'))
open('address', 'w').write(f'http://127.0.0.1:{server.server_port}')
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))";
    user.files(&[("build.gradle", build), ("settings.gradle", ""), (".gitignore", ".gradle\n"), ("serve.py", server)]);
    user.set("JAVA_OPTS", "-XX:TieredStopAtLevel=1");
    let gradle = "gradle -q --no-daemon -g ~/.gradle show";
    assert!(user.host(&format!("python3 serve.py {gradle}")).ends_with("downloaded\n"));
    let before = contents(&user.home.join(".gradle"));
    assert!(ok(&user.start().await, &format!("{gradle} --offline")).await.ends_with("downloaded\n"));
    assert_eq!(contents(&user.home.join(".gradle")), before);
}

#[tokio::test]
async fn gradles_wrapper_finds_its_distribution_and_can_lock_it() {
    for mode in [Mode::Current, Mode::Old, Mode::Seatbelt] {
        let mut user = Fixture::new(mode);
        for file in ["gradle-8/lib/launcher.jar", "gradle-8-bin.zip.ok", "gradle-8-bin.zip.lck"] {
            write(&user.home.join(".gradle/wrapper/dists/gradle-8-bin/hash").join(file), "");
        }
        let before = contents(&user.home.join(".gradle"));
        let script = r#"cd "${GRADLE_USER_HOME:-$HOME/.gradle}"/wrapper/dists/gradle-8-bin/hash
                        echo locked > gradle-8-bin.zip.lck; ls *.ok */lib/*"#;
        assert_eq!(ok(&user.start().await, script).await, "gradle-8-bin.zip.ok\ngradle-8/lib/launcher.jar\n");
        assert_eq!(contents(&user.home.join(".gradle")), before, "{mode:?}");
    }
}

#[tokio::test]
async fn pre_commit_runs_a_hook_whose_repository_is_out_of_reach() {
    let tools = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/python/bin");
    assert!(tools.join("pre-commit").exists(), "pre-commit is missing: scripts/test installs it");
    for mode in [Mode::Old, Mode::Seatbelt] {
        let mut user = Fixture::new(mode);
        user.set("PATH", format!("{}:{}", user.env.get("PATH").unwrap(), tools.display()));
        let hooks = user.root.join("hooks");
        write(&hooks.join(".pre-commit-hooks.yaml"), "- {id: a, name: greets, entry: 'true', language: system}\n");
        let settings = format!("repos: [{{repo: '{}', rev: v1.0, hooks: [{{id: a}}]}}]\n", hooks.display());
        user.files(&[(".pre-commit-config.yaml", &settings)]);
        user.host(
            "(cd ../../hooks; git init -q; git add -A; git -c user.name=a -c user.email=a@a.test commit -qm a; git tag v1.0)
            pre-commit install-hooks; rm -rf ../../hooks",
        );
        let before = contents(&user.home.join(".cache"));
        let output = ok(&user.start().await, "git add -A; pre-commit run --all-files").await;
        assert!(output.starts_with("greets") && output.contains("Passed"), "{mode:?}: {output}");
        assert_eq!(contents(&user.home.join(".cache")), before, "{mode:?}");
    }
}
