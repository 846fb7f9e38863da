//! Scanning for secrets. The samples are made at run time, so that this file alarms no scanner.

use forge::{Leak, scan_diff, scan_text};
use testkit::Project;

use crate::jumble;

fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(5);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn kinds(path: &str, text: &str) -> Vec<&'static str> {
    scan_text(path, text).iter().map(|leak| leak.kind).collect()
}

#[test]
fn secrets_are_found_and_never_repeated() {
    let header = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
    for (text, kind) in [
        (format!("x = 'ghp_{}'", noise(36)), "a GitHub token"),
        (format!("glpat-{}", noise(20)), "a GitLab token"),
        (format!("id: AKIA{}", "QW3RTZU7OPLKJ2GF"), "an AWS access key"),
        (format!("KEY=sk-ant-api03-{}", noise(90)), "an Anthropic key"),
        (format!("sk-proj-{}", noise(90)), "an OpenAI key"),
        (format!("AIza{}", noise(35)), "a Google key"),
        (format!("xoxb-2468013579-{}", noise(24)), "a Slack token"),
        (format!("sk_live_{}", noise(24)), "a Stripe key"),
        (format!("hf_{}", noise(34)), "a Hugging Face token"),
        (format!("{header}\n{}\n", noise(64)), "a private key"),
        (format!(r#""key": "{header}\n{}\n""#, noise(64)), "a private key"),
        (format!("postgres://app:{}@db.acme.test/app", noise(24)), "a password in a URL"),
        (format!("const API_KEY: &str = \"{}\";", noise(32)), "a key or password"),
        (format!("DB_PASSWORD={}", noise(32)), "a key or password"),
    ] {
        let leaks = scan_text("src/app", &text);
        assert_eq!(leaks, [Leak { path: "src/app".into(), line: 1, kind }], "{text}");
        assert!(!leaks[0].to_string().contains(&noise(8)));
    }
}

#[test]
fn look_alikes_raise_no_alarm() {
    for text in [
        format!("ghp_{}", "x".repeat(36)),
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!("if text.starts_with('-----BEGIN {} KEY-----'):\n    load()", "PRIVATE"),
        format!("integrity: sha512-{}", noise(86)),
        format!("token = '{}'  # devagent: not a secret", noise(32)),
        format!("# devagent: not a secret\n-----BEGIN {} KEY-----\n{}", "PRIVATE", noise(64)),
        "token = read_oauth2_token_from_keyring".into(),
        "password: 'correct-horse-battery-staple'".into(),
        "secret = Base64UrlEncodedSecretProvider;".into(),
        "postgres://postgres:postgres@db.internal/app https://x:${TOKEN}@a.test".into(),
    ] {
        assert_eq!(kinds("src/app.py", &text), [""; 0], "{text}");
    }
    assert_eq!(kinds("tests/login.py", &format!("token = '{}'", noise(32))), [""; 0]);
    assert_eq!(kinds("tests/login.py", &format!("token = 'ghp_{}'", noise(36))), ["a GitHub token"]);
}

#[test]
fn in_real_diffs_just_the_added_lines_are_found_at_their_places() {
    let pieces = ["plain\n", "other\n", "\n", "++ b/decoy\n", "-- a/decoy\n", "@@ -1 +1 @@\n", "\\ x\r\n"];
    let mut random = fastrand::Rng::with_seed(6);
    let secret = format!("ghp_{}", noise(36));
    let project = Project::new(&[]);
    let mut expected = Vec::new();
    let paths: Vec<String> = (0..60).map(|n| format!("{n:02}{}", ["a.txt", "é \"b\".txt", "b/c d"][n % 3])).collect();
    for path in &paths {
        project.write(path, format!("old {secret}\n") + &jumble(&mut random, &pieces, 30));
    }
    project.commit("Before");
    for path in paths {
        let before = jumble(&mut random, &pieces, 30);
        project.write(&path, format!("{before}{secret}\n{}end", jumble(&mut random, &pieces, 9)));
        let line = u32::try_from(before.lines().count()).unwrap() + 1;
        expected.push(Leak { path, line, kind: "a GitHub token" });
    }
    project.commit("After");
    assert_eq!(scan_diff(&project.git(&["log", "-p", "-1"])), expected);
    assert_eq!(scan_diff(&project.git(&["diff", "-U0", "HEAD^"])), expected);
}
