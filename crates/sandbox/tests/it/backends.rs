//! Machines where bubblewrap is missing, refused or partly working.

use sandbox::{Backend, Kind, SandboxError};

use crate::fixture::{Fixture, Mode, ok};

#[test]
fn a_missing_bubblewrap_says_how_to_install_it() {
    let user = Fixture::new(Mode::Current);
    let env = user.env.clone().with("PATH", &user.home);
    let error = Backend::detect(Kind::Bubblewrap, None, &env).unwrap_err();
    let remedy = error.remedy().unwrap();
    assert!(matches!(error, SandboxError::Missing), "{error}");
    assert!(remedy.contains("apt install bubblewrap") && remedy.contains("--sandbox none"), "{remedy}");
    Backend::detect(Kind::None, None, &env).unwrap().probe().unwrap();
}

#[tokio::test]
async fn refused_namespaces_come_with_their_remedy() {
    for (complaint, advice) in [
        ("setting up uid map: Permission denied", "AppArmor"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("No permissions to create new namespace", "unprivileged_userns_clone"),
        ("Creating new namespace failed: No space left on device", "max_user_namespaces"),
        ("Creating new namespace failed: nesting depth exceeded (ENOSPC)", "max_user_namespaces"),
    ] {
        let mut user = Fixture::new(Mode::Current);
        user.wrap_bwrap(&format!("[ \"$1\" = --version ] || {{ echo 'bwrap: {complaint}' >&2; exit 1; }}"));
        user.reset();
        let backend = user.backend();
        for error in [backend.probe().unwrap_err(), backend.start(&user.layout, &user.env).await.err().unwrap()] {
            assert!(
                matches!(&error, SandboxError::NamespacesRefused { why, .. } if why.contains(complaint)),
                "{error}"
            );
            assert!(error.remedy().is_some_and(|remedy| remedy.contains(advice) && remedy.contains("--sandbox none")));
        }
        assert_eq!(user.traces(), 0);
    }
}

#[test]
fn the_apparmor_remedy_can_be_pasted_and_names_the_real_program() {
    let user = Fixture::new(Mode::Current);
    user.wrap_bwrap("[ \"$1\" = --version ] || { echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1; }");
    user.host(r#"cd ~/../wrappers; mv bwrap "it's real"; ln -s "it's real" bwrap"#);
    let remedy = user.backend().probe().unwrap_err().remedy().unwrap();
    let pasted: Vec<_> = remedy.lines().filter(|line| line.starts_with(' ')).collect();
    let done = user.host(&format!("sudo() {{ echo \"$*\"; cat; }}\n{}", pasted.join("\n")));
    let profile =
        format!("profile bwrap \"{}/wrappers/it's real\" flags=(unconfined) {{\n  userns,\n}}", user.root.display());
    let file = "/etc/apparmor.d/bwrap";
    assert_eq!(done, format!("tee {file}\nabi <abi/4.0>,\n{profile}\napparmor_parser -r {file}\n"));
}

#[tokio::test]
async fn a_flag_that_the_system_refuses_is_done_without() {
    for flag in ["--overlay", "--disable-userns"] {
        let mut user = Fixture::new(Mode::Current);
        user.files(&[(".gitignore", "node_modules\n"), ("node_modules/a", "a\n")]);
        user.wrap_bwrap(&format!("for it; do [ \"$it\" != {flag} ] || {{ echo 'bwrap: no' >&2; exit 1; }}; done"));
        ok(&user.start().await, "echo more >>node_modules/a").await;
        user.wrap_bwrap("");
        assert_eq!(ok(&user.start().await, "cat node_modules/a").await, "a\nmore\n", "{flag}");
        assert_eq!(user.host("cat node_modules/a"), "a\n");
    }
}

#[tokio::test]
async fn one_state_folder_serves_one_sandbox_at_a_time() {
    let mut user = Fixture::new(Mode::Current);
    let first = user.start().await;
    let error = user.backend().start(&user.layout, &user.env).await.err().unwrap();
    assert!(matches!(error, SandboxError::Busy(_)), "{error}");
    assert_eq!(ok(&first, "cat README").await, "hello\n");
}

#[tokio::test]
async fn a_missing_worktree_is_named() {
    let user = Fixture::new(Mode::Current);
    let error = user.backend().start(&user.layout, &user.env).await.err().unwrap();
    assert!(error.to_string().contains("work tree"), "{error}");
}
