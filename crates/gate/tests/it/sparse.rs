//! A sparse, partial clone whose remote is gone, so that any fetch is a failure.

use protocol::Verdict;

use crate::user::User;

#[tokio::test]
async fn a_fix_is_proven_with_nothing_fetched() {
    let user = User::new(&[
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        ("test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"),
        ("other/package.json", r#"{"scripts": {"test": "false"}}"#),
        ("other/test_other.py", "def test_other():\n    assert False\n"),
    ]);
    user.project.become_sparse_clone("--cone");
    user.project.write("calc.py", "def add(a, b):\n    return a + b\n");
    user.gets(Verdict::Proven).await;
    assert_eq!(user.project.sh("git rev-list --objects --missing=print HEAD | grep -c '^?'"), "2");
}
