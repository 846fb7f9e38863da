//! Toolchains under the home folder work, and their caches are written privately.

use std::path::Path;

use crate::fixture::{Fixture, MOUNTED, contents, ok, program, write};

#[tokio::test]
async fn a_shim_on_path_finds_its_version_and_its_cache() {
    for mode in MOUNTED {
        for mut user in [Fixture::new(mode), Fixture::under(Path::new("/tmp"), mode)] {
            program(&user.home.join(".pyenv/shims/tool"), "#!/bin/sh\nexec ~/.pyenv/versions/1/bin/tool\n");
            let tool = "#!/bin/sh -e\nmkdir -p ~/.cache/pip; echo ran >>~/.cache/pip/log; cat ~/.cache/pip/log\n";
            program(&user.home.join(".pyenv/versions/1/bin/tool"), tool);
            write(&user.home.join(".cache/other"), "");
            user.set("PATH", format!("{}/.pyenv/shims:{}", user.home.display(), user.env.get("PATH").unwrap()));
            let before = contents(&user.home.join(".cache"));
            assert_eq!(ok(&user.start().await, "tool").await, "ran\n", "{mode:?}");
            assert_eq!(ok(&user.start().await, "tool").await, "ran\nran\n", "{mode:?}");
            assert_eq!(contents(&user.home.join(".cache")), before);
        }
    }
}

#[tokio::test]
async fn the_installed_cargo_builds_and_runs_a_project() {
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        user.files(&[
            ("Cargo.toml", "[package]\nname = \"p\"\nedition = \"2021\"\n[workspace]\n"),
            ("src/main.rs", "fn main() { println!(\"built\") }"),
        ]);
        user.use_installed_rust();
        assert!(ok(&user.start().await, "cargo run -q --offline").await.ends_with("built\n"), "{mode:?}");
        assert!(!user.layout.checkout.join("target").exists());
    }
}
