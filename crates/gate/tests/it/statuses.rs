//! Checks that give only an exit status.

use protocol::{Flaw, Goal, Intent, Judgement, Reach, Verdict};

use crate::user::User;

const SHELL_CODE: &str = "add() {\n  echo $(($1 - $2))\n}\n";
const SHELL_TESTS: &str = "set -e\n. ./calc.sh\n[ \"$(add 1 0)\" = 1 ]\n";
const SHELL_PROOF: &str = "[ \"$(add 1 2)\" = 3 ]\n";
const C_CODE: &str = "int add(int a, int b) {\n    return a - b;\n}\n";
const C_TESTS: &str = "#include <assert.h>\n#include \"../calc.h\"\nint main(void) {\n    assert(add(1, 0) == 1);\n}\n";

fn checked_by(check: &str, files: &[(&str, &str)]) -> User {
    let mut user = User::new(files);
    user.policy.options.checks = vec![check.into()];
    user
}

fn shell() -> User {
    checked_by("sh check.sh", &[("calc.sh", SHELL_CODE), ("check.sh", SHELL_TESTS)])
}

fn fixed_shell(new_tests: &str) -> User {
    let user = shell();
    user.project.write("calc.sh", SHELL_CODE.replace('-', "+"));
    user.project.write("check.sh", format!("{SHELL_TESTS}{new_tests}"));
    user
}

fn c(code: &str, new_test: &str) -> User {
    let makefile = "test:\n\tcc -o $$TMPDIR/t tests/main.c && $$TMPDIR/t\n";
    let user = checked_by("make test", &[("calc.h", C_CODE), ("tests/main.c", C_TESTS), ("Makefile", makefile)]);
    user.project.write("calc.h", code);
    user.project.write("tests/main.c", C_TESTS.replace(";\n}", &format!(";\n    {new_test}\n}}")));
    user
}

fn flaws(judgement: &Judgement) -> Vec<Flaw> {
    judgement.discounted.iter().map(|discounted| discounted.flaw).collect()
}

#[tokio::test]
async fn a_new_test_that_fails_on_the_old_code_is_a_coarser_proof() {
    let judgement = fixed_shell(SHELL_PROOF).gets(Verdict::Proven).await;
    assert!(judgement.reason().starts_with("`sh check.sh` fails on the old code and passes on the new (a coarser"));
    assert_eq!(serde_json::to_value(&judgement).unwrap()["witnesses"][0]["coarse"], true);
    fixed_shell("[ \"$(add 2 0)\" = 2 ]\n").gets(Verdict::Passed).await;
}

#[tokio::test]
async fn a_new_function_is_proven_only_by_a_test_of_what_it_does() {
    let code = format!("{C_CODE}int twice(int a) {{\n    return 2 * a;\n}}\n");
    c(&code, "assert(twice(2) == 4);").gets(Verdict::Proven).await;
    for (test, flaw) in [("twice(2);", Flaw::ChecksNothing), ("assert(twice(2) >= 0);", Flaw::PassesWithoutCode)] {
        assert_eq!(flaws(&c(&code, test).gets(Verdict::Passed).await), [flaw], "{test}");
    }
    let user = fixed_shell("twice 2 >/dev/null || exit 1\n");
    user.project.write("calc.sh", format!("{SHELL_CODE}twice() {{\n  echo $((2 * $1))\n}}\n"));
    assert_eq!(flaws(&user.gets(Verdict::Passed).await), [Flaw::PassesWithoutCode]);
}

#[tokio::test]
async fn a_check_that_looks_at_files_and_not_at_behaviour_proves_nothing() {
    for test in ["grep -qxF '  echo $(($1 + $2))' calc.sh\n", "! grep -qF '1 - ' calc.sh || exit 1\n"] {
        assert_eq!(flaws(&fixed_shell(test).gets(Verdict::Passed).await), [Flaw::ReadsSource], "{test}");
    }
    let user = fixed_shell("[ -e marker ] || exit 1\n");
    user.project.write("marker", "");
    assert_eq!(flaws(&user.gets(Verdict::Passed).await), [Flaw::PassesWithoutCode]);
}

#[tokio::test]
async fn a_check_that_fails_on_the_old_code_only_at_times_proves_nothing() {
    let user = fixed_shell(&format!("if [ ! -e ran ]; then\ntouch ran\n{SHELL_PROOF}fi\n"));
    assert_eq!(user.gets(Verdict::Passed).await.flaky, ["sh check.sh"]);
}

#[tokio::test]
async fn old_tests_that_fail_or_no_longer_run_need_a_review() {
    let user = fixed_shell("");
    user.project
        .write("check.sh", format!("{SHELL_TESTS}{SHELL_PROOF}").replace("[ \"$(add 1 0", "exit 0\n[ \"$(add 1 0"));
    user.gets(Verdict::NeedsReview).await;
    let user = c(&C_CODE.replace("a - b", "a + b + 1"), "");
    user.project.write("tests/main.c", C_TESTS.replace("== 1", "== 2"));
    user.gets(Verdict::NeedsReview).await;
}

#[tokio::test]
async fn an_expected_output_is_a_test() {
    let script = ". ./calc.sh\nadd 1 0 >said.txt\n";
    let files = [("calc.sh", SHELL_CODE), ("check.sh", script), ("said.txt", "1\n")];
    let user = checked_by("sh check.sh && git diff --exit-code", &files);
    user.project.write("calc.sh", SHELL_CODE.replace("- $2", "+ $2 + 1"));
    user.project.write("said.txt", "2\n");
    user.gets(Verdict::NeedsReview).await;
    user.project.write("calc.sh", SHELL_CODE.replace('-', "+"));
    user.project.write("check.sh", format!("{script}add 1 2 >>said.txt\n"));
    user.project.write("said.txt", "1\n3\n");
    user.gets(Verdict::Proven).await;
}

#[tokio::test]
async fn a_check_that_is_red_on_both_sides_rejects_only_if_it_is_the_goal() {
    let mut user = shell();
    user.project.write("check.sh", format!("{SHELL_TESTS}echo 'FAILED: sums'; exit 1\n"));
    user.project.commit("Add a failing test");
    user.project.write("calc.sh", SHELL_CODE.replace('-', "+"));
    let judgement = user.gets(Verdict::Unverified).await;
    let reason = judgement.reason();
    assert!(reason.contains("with and without the change (FAILED: sums)") && reason.contains("--check"), "{reason}");
    assert!(judgement.excused.is_empty());
    assert_eq!(judgement.files[0].reach, Reach::Unreached);
    user.policy.goal = Some(Goal { intent: Intent::Fix, text: "Fix the sums".into() });
    user.gets(Verdict::Rejected).await;
}
