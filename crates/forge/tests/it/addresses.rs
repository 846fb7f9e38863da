//! Remotes, references to issues, and whose token is whose.

use std::cell::Cell;
use std::collections::HashMap;

use forge::{Error, Forge, IssueRef, Kind, Options, Remote, Site, Token};
use proptest::prelude::*;
use testkit::{property_config, text_of};

use crate::{fails, jumble};

#[test]
fn remotes_are_read_in_every_form() {
    for (text, site) in [
        ("https://github.com/o/r", "https://github.com"),
        ("https://me:pw@GitHub.com/o/r.git/\n", "https://github.com"),
        ("git@github.com:o/r.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/o/r.git", "https://github.com"),
        ("git://a.test/o/r", "https://a.test"),
        ("a.test:/o/r", "https://a.test"),
        ("git@[::1]:o/r.git", "https://[::1]"),
        ("ssh://git@a.test:2222/srv/git/o/r.git", "https://a.test"),
        ("http://a.test:3000/tools/git/o/r.git", "http://a.test:3000/tools/git"),
        ("https://github.com@a.test/o/r", "https://a.test"),
    ] {
        let remote = Remote::parse(text).unwrap();
        assert_eq!((remote.site.to_string(), remote.repo.to_string()), (site.into(), "o/r".into()), "{text}");
    }
}

#[test]
fn a_bad_remote_is_named_without_its_password() {
    for text in
        ["", "/srv/o/r.git", "../a:o/r", r"C:\o\r", "file:///o/r", "ftp://a.test/o/r", "https://me:hunter2@a.test/r"]
    {
        let message = fails!(Remote::parse(text), Error::BadRemote { .. });
        assert!(message.contains("git remote set-url") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn issues_are_named_by_number_or_url() {
    let here = Remote::parse("git@a.test:o/r.git").unwrap();
    for (text, url) in [
        ("7", "https://a.test/o/r/issues/7"),
        (" #7 ", "https://a.test/o/r/issues/7"),
        ("x/y#7", "https://a.test/x/y/issues/7"),
        ("http://b.test:81/git/x/issues/issues/7/?a=1#issuecomment-9", "http://b.test:81/git/x/issues/issues/7"),
    ] {
        assert_eq!(IssueRef::parse(text, Some(&here)).unwrap().to_string(), url);
    }
    for text in ["", "#", "0", "-1", "+7", "7x", "x#7", "99999999999999999999", "https://a.test/o/r/pull/7"] {
        fails!(IssueRef::parse(text, Some(&here)), Error::BadIssue { .. });
    }
    fails!(IssueRef::parse("7", None), Error::BadIssue { .. });
}

#[test]
fn whatever_is_read_as_a_remote_survives_a_round_trip() {
    let starts = ["https://", "http://u:p@", "ssh://git@", "git@", ""];
    let pieces = ["a.test", "[::1]", ":", ":22", "/", "/o", "/r", "/r.x", "..", "@", "é", "%2f", "?", "#", "\\", " "];
    let read = Cell::new(0);
    proptest!(property_config(40_000), |(start in text_of(&starts, 1), rest in text_of(&pieces, 7), number in 1_u64..)| {
        if let Ok(remote) = Remote::parse(&(start + &rest)) {
            let issue = IssueRef { remote, number };
            prop_assert_eq!(&IssueRef::parse(&issue.to_string(), None).unwrap(), &issue);
            prop_assert!(!issue.remote.site.authority().contains('@'));
            read.set(read.get() + 1);
        }
    });
    assert!(read.get() > 100, "{read:?}");
}

#[test]
fn a_token_is_found_only_for_its_own_host() {
    let check = |site: &str, set: &[(&str, &str)], expected: Option<&str>| {
        let read =
            |name: &str| set.iter().find(|(variable, _)| *variable == name).map(|(_, value)| (*value).to_owned());
        let token = Token::find(&Site::parse(site).unwrap(), read);
        assert_eq!(token.as_ref().map(Token::secret), expected, "{site} with {set:?}");
    };
    let all = [("GH_TOKEN", " "), ("GITHUB_TOKEN", "hub\n"), ("GH_ENTERPRISE_TOKEN", "big"), ("GITEA_TOKEN", "tea")];
    let with = |name, value| [&all[..], &[(name, value)]].concat();
    check("github.com", &all, Some("hub"));
    check("github.com", &with("GH_HOST", "a.test"), Some("hub"));
    check("github.com", &with("GH_HOST", "acme.ghe.com"), None);
    check("github.com", &with("GITHUB_SERVER_URL", "https://a.test"), None);
    check("github.com.a.test", &all, None);
    check("acme.ghe.com", &all, None);
    check("acme.ghe.com", &with("GH_HOST", "acme.ghe.com"), Some("hub"));
    check("a.test", &with("GITHUB_SERVER_URL", "https://a.test"), Some("hub"));
    check("a.test", &with("GH_HOST", "a.test"), Some("big"));
    check("a.test", &with("GITEA_URL", "https://a.test/git"), Some("tea"));
    check("a.test:8443", &with("GITEA_HOST", "a.test"), None);
    check("http://a.test", &with("GITEA_HOST", "a.test"), None);
    check("http://a.test", &with("GITEA_HOST", "http://a.test"), Some("tea"));
    check("http://localhost:3000", &with("GITEA_HOST", "localhost:3000"), Some("tea"));
    check("my-git.test:3000", &with("DEVAGENT_TOKEN_MY__GIT_TEST_3000", "own"), Some("own"));
}

#[test]
fn no_two_hosts_share_a_variable() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut owners = HashMap::new();
    for _ in 0..10_000 {
        let Some(site) = Site::parse(&jumble(&mut random, &["a", "1", ".", "-", "_", ":"], 6)) else { continue };
        let variable = Token::variables(&site, |_| None).remove(0);
        assert_eq!(owners.entry(variable).or_insert_with(|| site.authority().to_owned()), site.authority());
    }
    assert!(owners.len() > 500);
}

#[test]
fn a_token_is_neither_shown_nor_used_elsewhere() {
    let token = Token::new(&Site::parse("a.test").unwrap(), "hunter2");
    assert_eq!(format!("{token:?}"), "Token for https://a.test");
    let forge = |remote, token| {
        Forge::new(&Remote::parse(remote).unwrap(), Kind::Gitea, Some(token), &Options::default()).map(drop)
    };
    fails!(forge("https://b.test/o/r", token.clone()), Error::ForeignToken { .. });
    fails!(forge("http://a.test/o/r", token), Error::ForeignToken { .. });
    fails!(forge("a.test:o/r", Token::new(&Site::parse("a.test").unwrap(), "two\nlines")), Error::BadToken { .. });
}
