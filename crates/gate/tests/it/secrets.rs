//! A value that the user lets through to the checks must not end up in the repository.

use protocol::{FailureKind, Verdict};

use crate::user::User;

#[tokio::test]
async fn a_change_that_writes_down_a_secret_is_rejected_without_showing_it() {
    let in_file = "made-up-123456";
    let in_variable = "made-up-654321";
    let mut user = User::new(&[("test_a.py", "def test_a(): pass\n"), (".gitignore", ".env.test\n")]);
    user.project.write(".env.test", format!("COLOUR=blue-1234567\r\nexport API_TOKEN=\"{in_file}\"\r\n"));
    user.set("DB_PASSWORD", in_variable);
    user.machine.services.files.push(".env.test".into());
    user.machine.services.variables.push("DB_PASSWORD".into());
    for secret in [in_file, in_variable] {
        user.project.write("settings.py", format!("VALUE = '{secret}'\n"));
        let judgement = user.gets(Verdict::Rejected).await;
        assert_eq!(judgement.failures[0].kind, FailureKind::Secret);
        assert!(judgement.failures[0].output.contains("settings.py") && !format!("{judgement:?}").contains(secret));
    }
    user.project.write("settings.py", "VALUE = 'blue-1234567'\n");
    user.gets(Verdict::Passed).await;

    // One that is committed already is not this change's doing.
    user.project.write("settings.py", format!("VALUE = '{in_file}'\n"));
    user.project.commit("Leak");
    user.project.write("settings.py", format!("VALUE = '{in_file}'\nMORE = 1\n"));
    user.gets(Verdict::Passed).await;
}

#[tokio::test]
async fn a_program_that_is_held_back_cannot_get_the_tests_that_it_breaks_excused() {
    let test =
        "import glob\ndef test_alone():\n    assert not glob.glob('plugin_*.py')\ndef test_other():\n    assert True\n";
    let user = User::new(&[("test_plugins.py", test)]);
    user.project.write("plugin_db.py", "DB_PASSWORD = 'q7Xv29LmPz04'\n");
    user.project.write("README.md", "A plug-in\n");
    let why = user.gets(Verdict::Unverified).await.unverified.unwrap();
    assert!(why.contains("plugin_db.py"), "{why}");
}
