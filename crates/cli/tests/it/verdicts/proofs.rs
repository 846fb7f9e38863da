//! Proofs are signed, of exactly one tree, and can be run again.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use testkit::Project;

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{TEST_DOUBLE, mend, mended, red, tests};
use crate::support::tools::need;

const CHECK: &[&str] = &["proof", "check"];

fn proven() -> Project {
    let project = red();
    project.write("calc.py", mended());
    project.verify(&[]).ends(0, "proven");
    project.commit("Mend");
    project
}

fn note(project: &Project) -> (Value, Vec<u8>) {
    let envelope: Value =
        serde_json::from_str(&project.git(&["notes", "--ref=devagent", "show", "HEAD^{tree}"])).unwrap();
    let payload = BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap();
    (envelope, payload)
}

#[test]
fn a_proof_is_an_in_toto_statement_that_follows_its_files_into_a_commit() {
    let project = proven();
    let statement: Value = serde_json::from_slice(&note(&project).1).unwrap();
    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(statement["subject"][0]["digest"]["gitTree"], project.git(&["rev-parse", "HEAD^{tree}"]));
    let proof = &statement["predicate"];
    let check = &statement["predicate"]["checks"][0];
    assert_eq!(proof["base_tree"], project.git(&["rev-parse", "HEAD~^{tree}"]));
    assert_eq!(check["tests"]["test_calc.py::test_add"], json!(["failed", "passed", "passed", "failed"]));
    assert!(check["tools"][1].as_str().unwrap().starts_with("pytest "), "{check}");
    project.devagent(&["proof", "show"]).exits(0).says("devagent's key on this machine");
    project.devagent(&["proof", "check", "HEAD"]).exits(0);
    project.devagent(&["proof", "check", "--rerun"]).exits(0);
    project.devagent(&["proof", "check", "HEAD~"]).exits(1).says("no proof");
}

#[test]
fn any_change_to_the_files_or_the_note_fails_the_check() {
    let project = proven();
    project.write("README", "Words\n");
    project.devagent(CHECK).exits(1).says("README");
    project.commit("Add words");
    project.git(&["notes", "--ref=devagent", "copy", "HEAD~^{tree}", "HEAD"]);
    project.devagent(CHECK).exits(1).says("README");
    project.git(&["reset", "-q", "--hard", "HEAD~"]);
    project.devagent(CHECK).exits(0);
    let (mut envelope, payload) = note(&project);
    envelope["payload"] =
        BASE64_STANDARD.encode(String::from_utf8(payload).unwrap().replace("pytest", "pyfest")).into();
    for (text, why) in [(envelope.to_string(), "changed after it was signed"), ("{".into(), "damaged")] {
        project.git(&["notes", "--ref=devagent", "add", "-f", "-m", &text, "HEAD^{tree}"]);
        project.devagent(CHECK).exits(1).says(why);
    }
}

#[test]
fn a_strangers_proof_counts_only_once_it_is_run_again() {
    let project = proven();
    let elsewhere = |args: &[&str]| Ran::of(project.command(args).env("DEVAGENT_HOME", project.scratch()));
    elsewhere(CHECK).exits(3).says("allowedSignersFile");
    elsewhere(&["proof", "check", "--rerun"]).exits(0);
    let key = elsewhere(&["proof", "show", "--json"]).result()["signer"]["key"].take();
    std::fs::write(project.home().join("signers"), format!("# Team\r\nci@example.com {}\r\n", key.as_str().unwrap()))
        .unwrap();
    project.git(&["config", "gpg.ssh.allowedSignersFile", "~/signers"]);
    elsewhere(CHECK).exits(0).says("ci@example.com");
}

#[test]
fn the_users_ssh_key_signs_if_git_uses_it_and_ssh_keygen_agrees() {
    need("ssh-keygen");
    for kind in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let project = red();
        project.sh(&format!(
            "ssh-keygen -q -t {kind} -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey '~/key.pub'"
        ));
        project.verify(&[]).ends(0, "passed");
        project.devagent(CHECK).exits(0).says("your SSH key");
        let (envelope, payload) = note(&project);
        let signed =
            [format!("DSSEv1 28 application/vnd.in-toto+json {} ", payload.len()).into_bytes(), payload].concat();
        std::fs::write(project.home().join("signed"), signed).unwrap();
        std::fs::write(
            project.home().join("sig"),
            BASE64_STANDARD.decode(envelope["signatures"][0]["sig"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
        project.sh("echo \"me $(cat ~/key.pub)\" >~/signers; ssh-keygen -Y verify -f ~/signers -I me -n devagent-proof -s ~/sig <~/signed; rm ~/key");
        project.verify(&[]).ends(0, "passed").says("yours could not sign");
    }
}

#[test]
fn a_checkpoint_has_its_proof_in_a_note_and_a_trailer() {
    let project = red();
    let branch = project.play([mend()], &["fix", "tests"]).ends(0, "proven").branch();
    let digest = project.devagent(&["proof", "check", "--json"]).exits(0).result()["digest"].take();
    assert_eq!(project.git(&["log", "-1", "--format=%(trailers:key=Devagent-Proof,valueonly)", &branch]), digest);
    project.git(&["checkout", "-q", &branch]);
    project.write("README", "Words\n");
    project.commit("Add words");
    project.devagent(CHECK).exits(1).says("README");
}

#[test]
fn a_proof_names_its_waivers_and_a_refusal_is_no_proof() {
    let project = red();
    project.git(&["config", "user.email", "dev@example.com"]);
    project.write("test_calc.py", tests(&[TEST_DOUBLE]));
    project.verify(&[]).ends(3, "needs_review");
    project.devagent(CHECK).exits(1).says("needs_review");
    project.verify(&["--accept-tests", "test_add"]).ends(0, "passed");
    project.devagent(&["proof"]).says("by dev@example.com: the change removes 1 test");
    project.devagent(&["proof", "check", "--rerun"]).exits(0);
}

#[test]
fn a_rerun_finds_a_proof_that_no_longer_holds() {
    let project = red();
    let switch = project.home().join("broken");
    project.configure(&format!("[services.{:?}]\npaths = ['~/broken']", project.path()));
    project.write(
        "test_machine.py",
        format!("import os\ndef test_machine():\n    assert not os.path.exists({switch:?})\n"),
    );
    project.verify(&[]).ends(0, "passed");
    std::fs::write(&switch, "").unwrap();
    project.devagent(CHECK).exits(0);
    project.devagent(&["proof", "check", "--rerun"]).exits(1).says("test_machine");
}
