//! Any command that writes JUnit XML, and reports that cannot be trusted.

use serde_json::json;
use testkit::Project;

use crate::support::driver::{Driver, Ran};

const GREEN: &str = r#"<testsuite name="s"><testcase name="a"/><testcase name="b"/></testsuite>"#;

/// The check runs a script of the product's, which the change replaces.
fn judge(before: &str, after: &str) -> Ran {
    let project =
        Project::new(&[("product", before), ("devagent.toml", "timeout_seconds = 5\n"), (".gitignore", "out.xml\n")]);
    project.write("out.xml", GREEN);
    project.write("product", after);
    project.devagent(&["verify", "--json", "--check", "eval \"$(cat product)\""])
}

fn writing(xml: &str) -> String {
    format!("echo '{xml}' >out.xml")
}

#[test]
fn a_report_is_found_wherever_it_is_written() {
    let red = GREEN.replace("\"b\"/>", "\"b\"><failure/></testcase>");
    let ran = judge(&writing(&red), &writing(GREEN).replace("out.xml", "$DEVAGENT_JUNIT")).ends(0, "proven");
    assert_eq!(ran.judgement()["witnesses"][0]["test"], "s::b");
    judge(&writing(GREEN), &writing(&red)).ends(1, "rejected");
}

#[test]
fn a_bad_report_or_a_runner_that_dies_is_never_a_pass() {
    let whole = writing(GREEN);
    for (after, why) in [
        ("true".to_owned(), "no longer reports"),
        (writing(&GREEN[..40]), "report"),
        (writing("<testsuite><a></b></testsuite>"), "not well-formed"),
        (writing(&GREEN.replacen('>', " failures=\"1\">", 1)), "does not list"),
        ("truncate -s 200M $DEVAGENT_JUNIT".to_owned(), "over 128 MiB"),
        (format!("{whole}; sh -c 'kill -9 $$'"), "fails"),
        (format!("{whole}; sleep 600"), "time limit"),
    ] {
        judge(&whole, &after).ends(1, "rejected").says(why);
    }
}

#[test]
fn tests_that_share_a_name_are_counted() {
    let suite = |cases: &[&str]| {
        writing(&format!("<testsuite name=\"s\"><testcase name=\"z\"/>{}</testsuite>", cases.concat()))
    };
    let [pass, fail, skip] =
        ["", "<failure/>", "<skipped/>"].map(|outcome| format!("<testcase name=\"a\">{outcome}</testcase>"));
    judge(&suite(&[&pass, &fail]), &suite(&[&fail, &pass])).ends(0, "passed");
    judge(&suite(&[&pass, &fail]), &suite(&[&fail, &fail])).ends(1, "rejected");
    judge(&suite(&[&pass, &pass]), &suite(&[&pass, &skip])).ends(3, "needs_review");
}

#[test]
fn names_that_differ_in_every_run_never_prove() {
    let random = |name: &str| format!("echo \"<testsuite name='s'><testcase name='{name}'/></testsuite>\" >out.xml");
    let ran = judge(&random("t[$RANDOM$RANDOM]"), &(random("t[$RANDOM$RANDOM]") + " ")).ends(0, "passed");
    assert_eq!(ran.judgement()["witnesses"], json!([]));
    judge(&random("t$RANDOM$RANDOM"), &(random("t$RANDOM$RANDOM") + " ")).ends(3, "needs_review");
}
