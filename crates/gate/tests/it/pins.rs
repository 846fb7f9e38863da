//! The Node, Ruby or Java that a project pins is the one that its commands get.

use sandbox::Command;
use workspace::Workbench;

use crate::user::User;

/// A toolchain in the home, whose program prints a file of its own.
fn install(user: &User, top: &str, program: &str) {
    user.project.sh(&format!(
        r#"top="$HOME/{top}"; mkdir -p "$top/bin" "$top/lib"; echo '{top}' > "$top/lib/name"
        printf '#!/bin/sh\ncat "%s/lib/name"\n' "$top" > "$top/bin/{program}"; chmod +x "$top/bin/{program}""#
    ));
}

async fn output(user: &User, script: &str) -> String {
    let project_env = user.project_env().unwrap();
    let mut bench = Workbench::open(&project_env, &user.folder()).unwrap();
    bench.check_out(project_env.base()).unwrap();
    bench.run(Command::new(script)).await.unwrap().text.trim().to_owned()
}

#[tokio::test]
async fn each_managers_toolchain_is_found_and_shown() {
    for (file, pin, program, top) in [
        (".nvmrc", "90", "node", ".nvm/versions/node/v90.1.0"),
        ("web/.node-version", "90.1.0", "node", ".local/share/fnm/node-versions/v90.1.0/installation"),
        ("package.json", r#"{"volta": {"node": "90.1.0"}}"#, "node", ".volta/tools/image/node/90.1.0"),
        (".tool-versions", "nodejs 90.1.0", "node", ".asdf/installs/nodejs/90.1.0"),
        ("mise.toml", "tools.ruby = '90'", "ruby", ".local/share/mise/installs/ruby/90.1.0"),
        (".ruby-version", "90.1.0", "ruby", ".rbenv/versions/90.1.0"),
        (".ruby-version", "ruby-90.1", "ruby", ".rubies/ruby-90.1.0"),
        (".sdkmanrc", "java=90.0.1-tem", "java", ".sdkman/candidates/java/90.0.1-tem"),
        (".java-version", "90", "java", ".jenv/versions/90.0"),
    ] {
        let user = User::new(&[(file, pin)]);
        install(&user, top, program);
        install(&user, &top.replace("90", "91"), program);
        assert_eq!(output(&user, program).await, top);
        if program == "java" {
            assert_eq!(output(&user, "$JAVA_HOME/bin/java").await, top);
        }
    }
}

#[tokio::test]
async fn another_ruby_comes_with_its_own_gems() {
    let mut user = User::new(&[(".ruby-version", "90.1.0")]);
    install(&user, ".rvm/rubies/ruby-90.1.0", "ruby");
    install(&user, ".rvm/gems/ruby-90.1.0", "rspec");
    user.set("GEM_HOME", user.project.home().join(".rvm/gems/ruby-2.7.0"));
    assert_eq!(output(&user, "rspec; cat $GEM_HOME/lib/name").await, ".rvm/gems/ruby-90.1.0\n.rvm/gems/ruby-90.1.0");
}

#[tokio::test]
async fn the_one_on_path_stays_if_it_will_do_or_if_no_other_will() {
    let mut user = User::new(&[("package.json", r#"{"engines": {"node": ">=4"}}"#), ("a", "")]);
    install(&user, ".nvm/versions/node/v90.1.0", "node");
    let own = user.project.sh("node --version");
    assert_eq!(output(&user, "node --version").await, own);

    // Only the base is asked, and a path is no version.
    install(&user, "private/v90.1.0", "node");
    user.project.write(".nvmrc", "../../../private/v90.1.0");
    user.project.commit("Name a path");
    user.project.write(".nvmrc", "90");
    assert_eq!(output(&user, "node --version; ls ~/private 2>/dev/null").await, own);

    user.project.write(".nvmrc", "89");
    user.project.commit("Pin what is not installed");
    user.project.write("a", "changed");
    user.policy.options.checks = vec!["node --version".into()];
    let notes = user.judge().await.unwrap().notes.join("\n");
    assert!(notes.contains(".nvmrc asks for node 89, which is not installed"), "{notes}");
}
