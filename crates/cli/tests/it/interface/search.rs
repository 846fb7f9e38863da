//! `search`, as people and scripts use it.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use testkit::Project;

use crate::support::driver::{Driver, Ran};

fn shop() -> Project {
    Project::new(&[
        ("shop/cart.py", "class Cart:\n    def total(self):\n        return sum(self.prices)\n"),
        ("shop/mail.py", "def send(to, body):\n    smtp.deliver(to, subject, body)  # an email message\n"),
        ("shop/images.py", "def thumbnail(photo):\n    return photo.resize(width=64, height=64)\n"),
        ("tests/test_cart.py", "from shop.cart import Cart\n\ndef test_total():\n    assert Cart().total() == 0\n"),
    ])
}

fn piped(project: &Project, query: &[u8]) -> Ran {
    let mut child = project.command(&["search", "--json", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(query).unwrap();
    Ran::after(child)
}

fn first(ran: &Ran) -> String {
    let found = &ran.lines()[0];
    format!("{}:{}", found["path"].as_str().unwrap(), found["line"])
}

#[test]
fn json_is_only_places_with_the_best_first_and_the_repository_is_not_written() {
    let project = shop();
    project.write("logo.png", b"\x89PNG\0\0");
    let before = project.fingerprint();
    let ran = project.devagent(&["search", "--json", "Cart.total"]).exits(0).says("skipped as binary: logo.png");
    let lines = ran.lines();
    assert_eq!((first(&ran).as_str(), lines.len()), ("shop/cart.py:2", 2));
    assert!(lines[0]["score"].as_f64().unwrap() > lines[1]["score"].as_f64().unwrap());
    assert_eq!(project.devagent(&["search", "--json", "--limit", "1", "cart", "total"]).lines().len(), 1);
    project.devagent(&["search", "-C", "tests", "total"]).exits(0).says("shop/cart.py:2  Cart.total\n    def total");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_query_is_plain_text_of_a_limited_size() {
    let project = shop();
    assert_eq!(first(&piped(&project, b"\"smtp* NOT (deliver^ \xff\0 NEAR/2 col:").exits(0)), "shop/mail.py:2");
    assert_eq!(first(&piped(&project, b"\xff\xfes\0m\0t\0p\0").exits(0)), "shop/mail.py:2");
    piped(&project, b" \n").exits(2).says("the query is empty");
    piped(&project, &vec![b'a'; 64 << 10]).exits(0);
    piped(&project, &vec![b'a'; (64 << 10) + 1]).exits(2).says("longer than 64 KiB");
    project.devagent(&["search", "thumbnial"]).exits(0).says("The nearest names: thumbnail");
    project.devagent(&["search", "-C", "nowhere", "cart"]).exits(2).says("nowhere cannot be read");
}

#[test]
fn a_folder_that_is_no_repository_is_searched_too() {
    let project = shop();
    std::fs::remove_dir_all(project.path().join(".git")).unwrap();
    assert_eq!(first(&project.devagent(&["search", "--json", "thumbnail"]).exits(0)), "shop/images.py:1");
    assert!(!project.path().join(".git").exists());
}

#[test]
fn processes_that_build_one_index_at_once_agree() {
    let project = shop();
    (0..200).for_each(|at| project.write(&format!("more/m{at}.py"), format!("def f{at}(): pass\n")));
    let children = [(); 6].map(|()| project.command(&["search", "--json", "f77"]).spawn().unwrap());
    for child in children {
        let ran = Ran::after(child).exits(0);
        assert_eq!((first(&ran).as_str(), ran.stderr.as_str()), ("more/m77.py:1", ""));
    }
}

/// The first run downloads the real embedding model, of 91 MB.
#[test]
fn meaning_finds_code_that_shares_no_word_with_the_query() {
    let project = shop();
    let search = ["search", "--json", "shrinking pictures"];
    assert!(project.devagent(&search).exits(0).lines().is_empty());
    let semantic = |query| project.command(&["search", "--json", "--semantic", query]);
    Ran::of(&mut semantic(search[2])).says("HF_HUB_OFFLINE");

    let models = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/models");
    std::fs::create_dir_all(&models).unwrap();
    std::fs::create_dir_all(project.scratch().join("data")).unwrap();
    std::os::unix::fs::symlink(models, project.scratch().join("data/models")).unwrap();
    let online = |query| {
        let mut command = semantic(query);
        command.env_remove("HF_HUB_OFFLINE").envs(std::env::vars_os()).env("HOME", project.home());
        first(&Ran::of(command.env("DEVAGENT_HOME", project.scratch().join("data"))).exits(0))
    };
    assert_eq!(online(search[2]), "shop/images.py:1");
    assert_eq!(online("notify customers via their inbox"), "shop/mail.py:1");
}
