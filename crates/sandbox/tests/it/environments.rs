//! Environments and packages that lie in the checkout or elsewhere in the home, and workspaces around the checkout.

use std::path::Path;

use crate::fixture::{Fixture, MOUNTED, Mode, contents, fails, ok, write};

/// A real environment on the interpreter in the user's home, with an editable install of the checkout's `src`.
fn make_environment(user: &Fixture, place: &Path) {
    user.host(&format!(
        r#"~/pythons/3/bin/python3 -m venv --without-pip "{0}"
        for packages in "{0}"/lib/*/site-packages; do echo "$PWD/src" > "$packages/app.pth"; done"#,
        place.display()
    ));
}

#[tokio::test]
async fn each_python_environment_has_its_interpreter_and_imports_the_judged_tree() {
    let inside = ["backend/.venv", ".tox/py311", ".nox/tests", ".pixi/envs/default"];
    let outside = [".cache/pypoetry/virtualenvs/x-1", ".local/share/hatch/env/virtual/x/1/x", "envs/x"];
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        user.files(&[("src/app.py", "print('old')\n"), ("backend/a", ""), (".gitignore", ".venv\n.?ox\n.pixi\n")]);
        user.host("mkdir -p ~/pythons/3/bin; cp /usr/bin/python3 ~/pythons/3/bin");
        user.layout.services.paths = outside.iter().map(|place| user.home.join(place)).collect();
        let mut places = user.layout.services.paths.clone();
        places.extend(inside.iter().map(|place| user.layout.checkout.join(place)));
        for place in &places {
            make_environment(&user, place);
        }
        let sandbox = user.start().await;
        ok(&sandbox, r#"echo "print('new')" > src/app.py"#).await;
        for place in &places {
            let script = format!(r#""{}/bin/python" -c 'import app'"#, place.display());
            assert_eq!(ok(&sandbox, &script).await, "new\n", "{mode:?}: {}", place.display());
        }
    }
}

#[tokio::test]
async fn a_named_conda_environment_has_its_editable_installs_and_not_its_variables() {
    let mut user = Fixture::new(Mode::Current);
    let environment = user.home.join("conda/envs/shop");
    write(&environment.join("conda-meta/state"), "made-up-secret");
    write(&environment.join("lib/python3.12/site-packages/a.pth"), user.home.join("library").to_str().unwrap());
    write(&user.home.join("library/a.py"), "code\n");
    user.layout.services.paths = vec![environment];
    assert_eq!(ok(&user.start().await, "cat ~/library/a.py ~/conda/envs/shop/conda-meta/state").await, "code\n");
}

#[tokio::test]
async fn packages_in_the_home_are_where_their_tools_look() {
    let files = ".config/composer/vendor/a .composer/vendor/a perl5/lib/perl5/A.pm .bun/install/global/node_modules/a \
                 .rvm/gems/a .bundle/ruby/a gems/ruby/a";
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        for file in files.split(' ') {
            write(&user.home.join(file), "");
        }
        write(&user.home.join(".config/composer/auth.json"), "made-up-secret");
        write(
            &user.home.join(".bundle/config"),
            "---\nBUNDLE_PATH: \"~/gems\"\nBUNDLE_A__TEST: \"me:made-up-secret\"\n",
        );
        let script = format!("cd; cat {files} .bundle/config; ls .config/composer");
        assert_eq!(ok(&user.start().await, &script).await, "---\nBUNDLE_PATH: \"~/gems\"\nvendor\n", "{mode:?}");
    }
}

#[tokio::test]
async fn a_check_finds_the_users_own_gems() {
    for mode in [Mode::Old, Mode::Unsandboxed, Mode::Seatbelt] {
        let mut user = Fixture::new(mode);
        assert!(user.env.find_program("ruby").is_some(), "these tests need Ruby: sudo apt install ruby");
        let gems = std::path::PathBuf::from(user.host("ruby -e 'print Gem.user_dir'"));
        let specification = "Gem::Specification.new { |it| it.name = 'own'; it.version = '1' }";
        write(&gems.join("specifications/own-1.gemspec"), specification);
        write(&gems.join("gems/own-1/lib/own.rb"), "puts 'found'");
        let check = sandbox::Command { is_check: true, ..sandbox::Command::new("ruby -e 'require \"own\"'") };
        assert_eq!(user.start().await.run(&check).await.unwrap().text, "found\n", "{mode:?}");
    }
}

#[tokio::test]
async fn a_member_of_a_cargo_workspace_builds_and_sees_nothing_else_of_it() {
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion.workspace = true\nedition = '2021'\n");
    for (mode, place) in [(Mode::Current, "home/all"), (Mode::Old, "all")] {
        let mut user = Fixture::new(mode);
        let top = user.root.join(place);
        user.layout.checkout = top.join("crates/app");
        user.files(&[
            ("Cargo.toml", &(package("app") + "[dependencies]\nwords.workspace = true\n")),
            ("src/main.rs", "fn main() { println!(\"{}\", words::BUILT) }"),
        ]);
        user.host("git init -q");
        let workspace = "[workspace]\nmembers = ['crates/*']\npackage.version = '1.0.0'\n\
                         dependencies.words.path = 'words'\n";
        for (file, text) in [
            ("Cargo.toml", package("top") + workspace),
            ("src/lib.rs", String::new()),
            ("crates/other/Cargo.toml", package("other")),
            ("crates/other/src/lib.rs", String::new()),
            ("words/Cargo.toml", package("words")),
            ("words/src/lib.rs", "pub const BUILT: &str = \"built\";".into()),
            ("Cargo.lock", "version = 3\n".into()),
            ("notes.txt", String::new()),
        ] {
            write(&top.join(file), &text);
        }
        user.use_installed_rust();
        let sandbox = user.start().await;
        assert!(ok(&sandbox, "cargo run -q --offline").await.ends_with("built\n"), "{mode:?}");
        fails(&sandbox, "test -e ../../notes.txt").await;
        assert_eq!(contents(&top)[&top.join("Cargo.lock")].0, b"version = 3\n");
        assert!(!top.join("target").exists());
    }
}

#[tokio::test]
async fn a_named_windows_drive_keeps_its_credentials_hidden() {
    let mut user = Fixture::new(Mode::Current);
    for file in [".ssh/id_ed25519", ".aws/credentials", "AppData/Roaming/GitHub CLI/hosts.yml"] {
        write(&user.root.join("c/Users/me").join(file), "made-up-secret");
    }
    write(&user.root.join("c/Users/me/data.csv"), "data\n");
    user.layout.services.paths = vec![user.root.join("c")];
    assert_eq!(ok(&user.start().await, "find ../../c -type f -exec cat {} +").await, "data\n");
}
