//! The guard's decisions. Nothing here touches the network.

use std::net::IpAddr;

use research::{ChosenBy, Guard, is_public};

use crate::fixture::fails;

fn addresses(list: &str) -> Vec<IpAddr> {
    list.split_whitespace().map(|address| address.parse().unwrap()).collect()
}

fn admits(allow: &str, url: &str, resolved: &str) -> bool {
    let guard = Guard::new(&allow.split_whitespace().map(String::from).collect::<Vec<_>>()).unwrap();
    guard.admit(&url.parse().unwrap(), &addresses(resolved), ChosenBy::Model).is_ok()
}

#[test]
fn only_addresses_of_the_internet_are_public() {
    let private = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 \
                   172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.168.0.1 198.19.0.1 203.0.113.1 224.0.0.1 \
                   255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: \
                   2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    for address in addresses(private) {
        assert!(!is_public(address), "{address}");
    }
    let public = "1.1.1.1 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255 \
                  2606:4700::1 2001:4860::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::";
    for address in addresses(public) {
        assert!(is_public(address), "{address}");
    }
}

#[test]
fn the_model_reaches_only_what_is_public_or_listed() {
    for (allow, url, resolved, admitted) in [
        ("", "http://docs.test/", "1.1.1.1", true),
        ("", "http://docs.test/", "1.1.1.1 10.0.0.1", false),
        ("wiki.lan", "http://WIKI.lan.:81/", "10.0.0.1", true),
        ("Wiki.LAN", "http://wiki.lan/", "10.0.0.1", true),
        ("wiki.lan", "http://sub.wiki.lan/", "10.0.0.1", false),
        ("wiki.lan", "http://10.0.0.1/", "10.0.0.1", false),
        ("wiki.lan:443", "https://wiki.lan/", "10.0.0.1", true),
        ("wiki.lan:443", "http://wiki.lan/", "10.0.0.1", false),
        ("10.0.0.0/8", "http://wiki.lan/", "10.2.3.4 ::ffff:10.2.3.4", true),
        ("10.0.0.0/8", "http://wiki.lan/", "10.2.3.4 127.0.0.1", false),
        ("127.0.0.1:81", "http://127.0.0.1:82/", "127.0.0.1", false),
        ("::1", "http://[::1]:82/", "::1", true),
        ("[::1]", "http://[::1]:82/", "::1", true),
        ("[::1]:81", "http://[::1]:82/", "::1", false),
    ] {
        assert_eq!(admits(allow, url, resolved), admitted, "{allow:?} {url} {resolved}");
    }
}

#[test]
fn the_entry_that_a_refusal_names_permits_the_link() {
    for (url, resolved) in [("https://wiki.lan./a", "10.0.0.1"), ("http://[fd00::1]:81/", "fd00::1")] {
        let refusal = Guard::default().admit(&url.parse().unwrap(), &addresses(resolved), ChosenBy::Model);
        let message = refusal.unwrap_err().to_string();
        assert!(admits(message.split('"').nth(1).unwrap(), url, resolved), "{message}");
    }
}

#[test]
fn a_redirect_keeps_a_persons_trust_only_within_their_network() {
    assert_eq!(ChosenBy::Person.after(&addresses("10.0.0.1 ::1")), ChosenBy::Person);
    for from in ["1.1.1.1", "10.0.0.1 1.1.1.1", ""] {
        assert_eq!(ChosenBy::Person.after(&addresses(from)), ChosenBy::Model, "{from}");
    }
    assert_eq!(ChosenBy::Model.after(&addresses("10.0.0.1")), ChosenBy::Model);
}

#[test]
fn an_entry_that_could_never_match_is_refused() {
    for entry in ["", "*.lan", "http://wiki.lan", "wiki.lan/docs", "wiki.lan:http", "wiki.lan:70000", "10.0.0.0/33"] {
        fails(Guard::new(&[entry.into()]), "write a host, host:port or range");
    }
}
