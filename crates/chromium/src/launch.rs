//! The shell scripts that find and start Chromium. The caller runs them in a sandbox.

/// A shell script that prints Chromium's program, or fails.
pub const FIND_SCRIPT: &str = r#"for it in chromium chromium-browser google-chrome; do command -v $it && exit; done
    for folder in /Applications "$HOME/Applications"; do for name in Chromium 'Google Chrome'; do
        it="$folder/$name.app/Contents/MacOS/$name"; [ -x "$it" ] && echo "$it" && exit
    done; done; exit 1"#;

/// A shell script that runs Chromium with the protocol on its standard input and output. With `is_offline` it can
/// reach nothing by itself, whatever network the sandbox has.
pub fn launch_script(is_offline: bool) -> String {
    let offline =
        "'--host-resolver-rules=MAP * ~NOTFOUND' --no-proxy-server --webrtc-ip-handling-policy=disable_non_proxied_udp";
    // Chromium's own sandbox needs namespaces, which devagent's sandbox does not let it make.
    format!(
        r#"program=$({FIND_SCRIPT}) || {{ echo 'it is not installed (Debian: apt install chromium)' >&2; exit; }}
        HOME=$(mktemp -d) || exit; export HOME; unset XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME
        bare=--no-sandbox; [ "$(id -u)" != 0 ] && unshare -U true 2>/dev/null && bare=
        exec "$program" $bare --headless --remote-debugging-pipe --user-data-dir="$HOME/profile" --no-first-run \
            --disable-gpu --disable-quic --disable-dev-shm-usage --disable-background-networking --disable-sync \
            --disable-component-update --disable-breakpad --disable-extensions --password-store=basic --mute-audio \
            {} about:blank 3<&0 4>&1 </dev/null >&2"#,
        if is_offline { offline } else { "" }
    )
}
