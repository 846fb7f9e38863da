//! Packages that an installer fetches, and that later sandboxes see in place of the user's.

use std::path::Path;

use sandbox::{Command, Substitute, cache_path};

use crate::fixture::{ALL, Fixture, MOUNTED, Mode, contents, ok, write};

#[tokio::test]
async fn what_an_installer_made_stands_in_for_the_users_packages() {
    for mode in ALL {
        let mut user = Fixture::new(mode);
        user.files(&[(".gitignore", "node_modules\n"), ("lib/x", "old\n"), ("node_modules/a/a.js", "a\n")]);
        user.host("ln -s a/a.js node_modules/near");
        let backend = user.backend();
        let modules = Path::new("node_modules");
        let place = user.layout.checkout.join(modules);
        let before = contents(&user.layout.checkout.join(modules));
        let [first, second] = ["first", "second"].map(|name| user.layout.hidden[0].join("layers").join(name));
        for (from, to, script) in [
            (
                &place,
                &first,
                r#"echo b >node_modules/near; ln -s "$PWD/lib" node_modules/far; echo "$PWD" >node_modules/pth"#,
            ),
            (&first, &second, "echo c >>node_modules/near"),
        ] {
            user.reset();
            user.layout.ignored.clear();
            backend.copy_in(&user.layout, from, modules).unwrap();
            ok(&backend.start(&user.layout, &user.env).await.unwrap(), script).await;
            backend.take_out(&user.layout, modules, to).unwrap();
        }
        assert_eq!(fs_err::read_to_string(first.join("a/a.js")).unwrap(), "b\n", "{mode:?}");

        let installed = contents(&second);
        let absent = user.layout.checkout.join("web/.venv");
        user.layout.substitutes =
            vec![Substitute { place, source: second.clone() }, Substitute { place: absent, source: first }];
        let script = r#"echo new >lib/x; echo d >>node_modules/near; test "$(cat node_modules/pth)" = "$PWD"
                        cat node_modules/a/a.js node_modules/far/x web/.venv/a/a.js"#;
        assert_eq!(ok(&user.start().await, script).await, "b\nc\nd\nnew\nb\n", "{mode:?}");
        assert_eq!((contents(&second), contents(&user.layout.checkout.join(modules))), (installed, before), "{mode:?}");
    }
}

#[test]
fn a_link_or_a_missing_folder_is_neither_copied_in_nor_taken_out() {
    for mode in [Mode::Current, Mode::Unsandboxed] {
        let mut user = Fixture::new(mode);
        write(&user.home.join("mine/node_modules/a"), "");
        user.host("ln -s ~/mine web");
        user.reset();
        let backend = user.backend();
        let layout = &user.layout;
        let before = contents(&user.home.join("mine"));
        assert!(backend.copy_in(layout, &layout.checkout.join(".git"), Path::new("web/new")).is_err());
        assert!(backend.copy_in(layout, &user.home.join("absent"), Path::new("new")).is_err());
        for relative in ["web/node_modules", "absent"] {
            assert!(backend.take_out(layout, Path::new(relative), &user.home.join("out")).is_err(), "{mode:?}");
        }
        assert_eq!(contents(&user.home.join("mine")), before);
    }
}

#[tokio::test]
async fn downloads_fill_their_own_folder_and_later_stand_in_for_the_users_cache() {
    for mode in ALL {
        for has_cache in [true, false] {
            let mut user = Fixture::new(mode);
            if has_cache {
                write(&user.home.join(".cargo/registry/cache/users"), "");
            }
            let place = cache_path("CARGO_HOME", &user.env).unwrap().join("registry");
            let folder = Substitute { place, source: user.layout.hidden[0].join("layers/registry") };
            let enter = r#"cd "${CARGO_HOME:-$HOME/.cargo}"; touch lock; cd registry"#;
            user.layout.downloads.push(folder.clone());
            ok(&user.start().await, &format!("{enter}; mkdir cache; echo fetched >cache/new")).await;
            assert!(folder.source.join("cache/new").is_file(), "{mode:?}");

            user.layout.substitutes = std::mem::take(&mut user.layout.downloads);
            let sandbox = user.start().await;
            assert_eq!(ok(&sandbox, &format!("{enter}; ls cache; cat cache/new")).await, "new\nfetched\n", "{mode:?}");
            sandbox.run(&Command::new(format!("{enter}; touch later"))).await.unwrap();
            assert!(!(user.backend().mounts() && folder.source.join("later").exists()), "{mode:?}");
            let users = user.host("find ~/.cargo -type f -printf %f || true");
            assert_eq!(users, if has_cache { "users" } else { "" }, "{mode:?}");
        }
    }
}

#[tokio::test]
async fn without_mounts_a_place_that_no_variable_moves_is_refused() {
    let mut user = Fixture::new(Mode::Unsandboxed);
    user.layout.downloads.push(Substitute { place: user.home.join(".m2/repository"), source: user.root.join("layer") });
    user.reset();
    let error = user.backend().start(&user.layout, &user.env).await.err().unwrap();
    assert!(error.to_string().contains(".m2/repository") && error.remedy().is_some(), "{error}");
}

#[tokio::test]
async fn package_managers_keep_their_registries_and_lose_their_logins() {
    let files = [
        (
            ".npmrc",
            "registry=https://r.test/\n@a:registry=https://a.test/\n",
            "//r.test/:_authToken=x\n_auth=x\n_password=x\nusername=x\nproxy=http://u:x@p.test\n# token x\n\
             @b:registry=https://b.test/0a1b2c3d4e5f6a7b8c/\n@c:registry=https://c.test/?t=x\n",
        ),
        (
            ".yarnrc",
            "registry \"https://r.test\"\n\"@a:registry\" \"https://a.test\"\n",
            "\"//r.test/:_authToken\" x\n",
        ),
        (
            ".yarnrc.yml",
            "npmRegistryServer: https://r.test\n",
            "npmAuthIdent: u:x\nnpmScopes:\n  a:\n    npmAuthToken: x\n",
        ),
        (
            ".config/pip/pip.conf",
            "[global]\nindex-url = https://r.test/simple\n",
            "proxy = u:x@p.test:80\nfind-links:https://u:x@r.test\nextra-index-url = https://u:x@r.test\n  https://x@s.test\n",
        ),
    ];
    let without_logins = [
        "proxy=http://p.test\n@b:registry=https://withheld-by-devagent.invalid/\n\
         @c:registry=https://withheld-by-devagent.invalid/\n",
        "",
        "",
        "find-links:https://r.test\nextra-index-url = https://r.test\n  https://s.test\n",
    ];
    for mode in MOUNTED {
        let mut user = Fixture::new(mode);
        for (file, kept, logins) in files {
            write(&user.home.join(file), &format!("\u{feff}{kept}{logins}").replace('\n', "\r\n"));
        }
        let sandbox = user.start().await;
        for ((file, kept, _), rest) in files.into_iter().zip(without_logins) {
            assert_eq!(ok(&sandbox, &format!("cat ~/{file}")).await, format!("{kept}{rest}"), "{mode:?}");
        }
    }
}
