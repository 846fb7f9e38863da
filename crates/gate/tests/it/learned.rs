//! Commands that a model proposes are taken only if they run the tests, and a suite that did not run is not healthy.

use gate::learned::{SetUpFile, Validation, validate};
use protocol::{Problem, SetUp, SetUpProposal, Verdict};
use repo::Repo;

use crate::user::User;

const SHELL: &[(&str, &str)] = &[
    ("lib/add.sh", "add() { echo $(($1 + $2)); }\n"),
    ("tests/add_test.sh", ". lib/add.sh\n[ \"$(add 2 3)\" = 5 ]\n"),
];
const C: &[(&str, &str)] = &[
    (".gitignore", "run\n"),
    ("add.c", "int add(int a, int b) { return a + b; }\n"),
    ("tests/test_add.c", "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n"),
];
const BUILD: &str = "cc -o run add.c tests/test_add.c";

fn set_up(check: &str, prepare: &[&str]) -> SetUp {
    SetUp { checks: vec![check.into()], prepare: prepare.iter().map(|&command| command.into()).collect() }
}

async fn propose(user: &User, check: &str, prepare: &[&str]) -> Result<SetUpProposal, String> {
    match validate(&user.project_env().unwrap(), &user.folder(), set_up(check, prepare)).await.unwrap() {
        Validation::Accepted(proposal) => Ok(proposal),
        Validation::Refused(reason) => Err(reason),
    }
}

#[tokio::test]
async fn commands_that_do_not_run_the_tests_are_refused_with_the_reason() {
    let user = User::new(SHELL);
    for (check, reason) in [
        ("true", "every test file is broken"),
        ("sh tests/add_test.sh || true", "every test file is broken"),
        ("echo 1..1; echo ok 1 - add", "every test file is broken"),
        ("sh -n tests/add_test.sh && sh -n lib/add.sh", "every test file is broken"),
        ("grep -q add tests/add_test.sh", "the project's code is broken"),
        ("sh tests/absent.sh", "does not report its tests"),
        ("true\ntrue", "one line"),
    ] {
        let refusal = propose(&user, check, &[]).await.unwrap_err();
        assert!(refusal.contains(reason), "{check}: {refusal}");
    }
    let proposal = propose(&user, "sh tests/add_test.sh", &[]).await.unwrap();
    assert_eq!(proposal.toml, "checks = [\"sh tests/add_test.sh\"]\n");
    assert_eq!(proposal.results, ["sh tests/add_test.sh: passed, by its exit status alone"]);
}

#[tokio::test]
async fn a_build_alone_is_no_test() {
    let user = User::new(C);
    assert!(propose(&user, BUILD, &[]).await.unwrap_err().contains("do nothing"));
    assert!(propose(&user, "true", &[BUILD]).await.unwrap_err().contains("empty folder"));
    assert_eq!(propose(&user, "./run", &[BUILD]).await.unwrap().set_up, set_up("./run", &[BUILD]));
}

#[tokio::test]
async fn a_red_suite_is_taken_if_it_reports_its_tests() {
    let test = "from calc import add\n\ndef test_zero():\n    assert add(1, 0) == 1\n\n\
                def test_add():\n    assert add(2, 3) == 5\n";
    let user = User::new(&[("calc.py", "def add(a, b):\n    return a - b\n"), ("test_calc.py", test)]);
    let proposal = propose(&user, "pytest", &[]).await.unwrap();
    assert_eq!(proposal.results, ["pytest: 1 passed, 1 failed"]);
}

#[tokio::test]
async fn a_remembered_set_up_judges_until_the_repository_names_its_own_checks() {
    let mut user = User::new(C);
    let file = SetUpFile::of(&user.machine.home, user.project.path());
    let repo = Repo::discover(user.project.path(), &user.machine.env).unwrap();
    let read = || file.read_for(&repo, &repo.resolve("HEAD").unwrap().unwrap());
    assert_eq!(read(), Ok(None));
    file.write("checks = [").unwrap();
    assert!(read().unwrap_err().message.contains(file.path().to_str().unwrap()));
    file.write(&format!("checks = ['./run']\nprepare = ['{BUILD}']")).unwrap();
    user.machine.set_up = read().unwrap();
    user.project.write("add.c", "int add(int a, int b) { return a - b; }\n");
    assert_eq!(user.gets(Verdict::Rejected).await.checks[0].command, "./run");

    user.project.write("devagent.toml", "checks = 'test -e add.c -a ! -e run'");
    user.project.commit("Name the checks");
    assert_eq!(read(), Ok(None));
    let survey = user.gate().unwrap().survey().await.unwrap();
    assert_eq!(survey.commands, ["test -e add.c -a ! -e run"]);
    assert_eq!(survey.passed, 1);
}

const PASSES: &str = "def test_one():\n    pass\n";
const LACKS_PACKAGE: &str = "import absent_package\n";

fn with_check(check: &str, files: &[(&str, &str)]) -> User {
    let mut user = User::new(files);
    user.policy.options.checks = vec![check.into()];
    user
}

#[tokio::test]
async fn a_suite_that_did_not_run_is_not_healthy() {
    let skipped = "import pytest\n\n@pytest.mark.skip\ndef test_one():\n    pass\n";
    let exits = "import os\n\ndef test_two():\n    os._exit(3)\n";
    let cases: [(&[(&str, &str)], &str); 4] = [
        (&[("test_a.py", "def test_one():\n    assert 1 == 2\n")], "no test passed"),
        (&[("test_a.py", skipped)], "skipped them all"),
        (&[("test_a.py", PASSES), ("test_b.py", exits)], "did not finish"),
        (&[("test_a.py", PASSES), ("test_b.py", LACKS_PACKAGE), ("test_c.py", LACKS_PACKAGE)], "absent_package"),
    ];
    for (files, cause) in cases {
        let user = with_check("pytest", files);
        let problem = Problem::from(user.gate().unwrap().survey_strictly().await.unwrap_err());
        assert!(problem.message.contains(cause) && problem.remedy.is_some(), "{cause}: {problem:?}");
    }
    let empty = with_check("pytest", &[("calc.py", "")]);
    assert_eq!(empty.gate().unwrap().survey_strictly().await.unwrap().passed, 0);
}

#[tokio::test]
async fn no_builder_is_paid_for_a_suite_that_only_the_machine_can_start() {
    let files = [
        ("requirements.txt", "absent_package\n"),
        ("test_a.py", PASSES),
        ("test_b.py", LACKS_PACKAGE),
        ("test_c.py", LACKS_PACKAGE),
    ];
    let makefile = [("Makefile", "test:\n\tabsent-runner tests\n")];
    for (user, cause) in
        [(with_check("pytest", &files), "installed: absent"), (with_check("make test", &makefile), "absent-runner")]
    {
        let error = user.gate().unwrap().survey_for_builder().await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let fixable = with_check("pytest", &[("calc.py", "def add(:\n"), ("test_a.py", "import calc\n")]);
    assert_eq!(fixable.gate().unwrap().survey_for_builder().await.unwrap().failing, ["test_a.py"]);
}
