//! Tests of the profile that `sandbox-exec` is given. Only a Mac can show that the profile is enforced.

use std::path::{Path, PathBuf};

use sandbox::{Backend, Kind};

use crate::fixture::{Fixture, Mode, contents, ok, program, write};

/// The last profile that the stand-in was given, and its parameters.
fn last_profile(user: &Fixture) -> (String, Vec<(String, PathBuf)>) {
    let arguments = fs_err::read_to_string(user.root.join("wrappers/sandbox-exec.arguments")).unwrap();
    let arguments: Vec<_> = arguments.split('\0').collect();
    assert_eq!(arguments[0], "-p");
    let pairs = arguments[2..].chunks(2).take_while(|pair| pair[0] == "-D").filter_map(|pair| pair[1].split_once('='));
    (arguments[1].to_owned(), pairs.map(|(name, path)| (name.to_owned(), path.into())).collect())
}

/// The verdict of the last rule on `operation` whose folder holds the path.
fn verdict(user: &Fixture, operation: &str, path: &Path) -> Option<String> {
    let (profile, parameters) = last_profile(user);
    let holds = |rule: &str| {
        parameters.iter().any(|(name, place)| rule.contains(&format!("\"{name}\"")) && path.starts_with(place))
    };
    let rule = profile.lines().rfind(|rule| rule.contains(operation) && holds(rule))?;
    Some(rule[1..].split(' ').next()?.to_owned())
}

#[tokio::test]
async fn the_profile_opens_only_private_folders_and_holds_no_path() {
    let mut user = Fixture::new(Mode::Seatbelt);
    user.layout.worktree = user.layout.hidden[0].join("\")) (allow default");
    for file in [".ssh/key", "notes", ".pyenv/version", ".pyenv/vars"] {
        write(&user.home.join(file), "");
    }
    let servers = "tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp46 0 0 *.6379 *.* LISTEN";
    program(&user.root.join("wrappers/netstat"), &format!("#!/bin/sh\necho '{servers}'\n"));
    user.layout.services.ports = vec![5432];
    let sandbox = user.start().await;
    let (profile, _) = last_profile(&user);
    assert!(profile.starts_with("(version 1)\n(deny default)\n") && !profile.contains("allow default"), "{profile}");
    assert!(!profile.contains(user.root.to_str().unwrap()) && !profile.contains("(remote ip)"), "{profile}");
    assert_eq!(profile.matches('(').count(), profile.matches(')').count());

    let named = ok(&sandbox, r#"printf '%s\n' "$PWD" "$TMPDIR" "$HOME" "$CARGO_HOME" "$GOCACHE""#).await;
    for place in named.lines().map(Path::new).chain([&*sandbox.exchange().inside]) {
        for operation in ["file-read-data", "file-write*"] {
            assert_eq!(verdict(&user, operation, place).as_deref(), Some("allow"), "{}", place.display());
        }
    }
    // Where no rule fits, the profile's default denies.
    let suffix = format!("/{}(/|$)", ok(&sandbox, "printf %s $DIRHELPER_USER_DIR_SUFFIX").await);
    let wide: Vec<&str> =
        profile.lines().filter(|line| line.contains("file-read*") && !line.contains("(subpath")).collect();
    assert!(
        matches!(wide[..], [rule] if rule.contains("^/private/var/folders/") && rule.contains(&suffix)),
        "{wide:?}"
    );
    assert!(profile.contains(r#"(regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")"#));
    for (place, due) in [
        (user.home.join(".ssh/key"), None),
        (user.home.join("notes"), None),
        (user.layout.state.join("lock"), None),
        (user.layout.checkout.join(".env"), Some("deny")),
        (user.home.join(".pyenv/vars"), Some("deny")),
        (user.home.join(".pyenv/version"), Some("allow")),
        ("/usr/bin/env".into(), Some("allow")),
    ] {
        assert_eq!(verdict(&user, "file-read-data", &place).as_deref(), due, "{}", place.display());
        assert_eq!(verdict(&user, "file-write", &place), None);
    }
    assert!(profile.contains(r#"(deny network-outbound (remote ip "localhost:6379"))"#) && !profile.contains(":5432"));
    assert_eq!(verdict(&user, "file-read-data", &user.layout.objects[0]).as_deref(), Some("allow"));
    sandbox.close().await;

    user.layout.network = true;
    user.start().await.close().await;
    assert!(last_profile(&user).0.contains("(allow network-outbound (remote ip)"));
}

#[tokio::test]
async fn toolchains_get_private_caches_with_the_users_packages_and_no_logins() {
    let mut user = Fixture::new(Mode::Seatbelt);
    write(&user.home.join(".cargo/registry/cache/a.crate"), "a\n");
    write(&user.home.join(".cargo/credentials.toml"), "made-up-secret");
    write(&user.home.join(".gitconfig"), "[user]\nname = made-up-secret\n");
    let before = contents(&user.home.join(".cargo"));
    let script = r#"cd "$CARGO_HOME"; cat registry/cache/a.crate; ls; git config user.name; mkdir registry/src
                    rm -r registry; ln -s ~/.cargo/registry"#;
    for _ in 0..2 {
        assert_eq!(ok(&user.start().await, script).await, "a\nregistry\ndevagent\n");
    }
    assert_eq!(contents(&user.home.join(".cargo")), before);
}

#[test]
fn a_missing_or_refused_seatbelt_says_what_to_do() {
    let user = Fixture::new(Mode::Seatbelt);
    user.backend().probe().unwrap();
    program(&user.root.join("wrappers/sandbox-exec"), "#!/bin/sh\necho 'sandbox_apply: not permitted' >&2; exit 71");
    let error = user.backend().probe().unwrap_err();
    assert!(error.to_string().contains("sandbox_apply") && error.remedy().unwrap().contains("--sandbox docker"));
    let error = Backend::detect(Kind::Seatbelt, None, &user.env.clone().with("PATH", &user.home)).unwrap_err();
    assert!(error.remedy().unwrap().contains("macOS"), "{error}");
}

#[tokio::test]
async fn maven_is_sent_to_the_stand_in_and_the_real_settings_seem_absent() {
    let mut user = Fixture::new(Mode::Seatbelt);
    user.layout.state = user.layout.hidden[0].join("a state");
    let settings = "<settings><!-- made-up-secret --><localRepository>/kept</localRepository></settings>";
    write(&user.home.join(".m2/settings.xml"), settings);
    write(&user.home.join(".yarnrc.yml"), "npmAuthToken: made-up-secret\n");
    user.set("MAVEN_OPTS", "-Xmx256m");
    let sandbox = user.start().await;
    let said = ok(&sandbox, r#"echo "$MAVEN_OPTS"; cat "${MAVEN_OPTS#*=}/.m2/settings.xml""#).await;
    assert!(said.starts_with("-Xmx256m -Duser.home=") && said.contains("/kept") && !said.contains("made-up"), "{said}");
    for file in [".m2/settings.xml", ".yarnrc.yml"] {
        assert_eq!(verdict(&user, "file-read-metadata", &user.home.join(file)).as_deref(), Some("deny"), "{file}");
    }
}
