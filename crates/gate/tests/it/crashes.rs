//! A check that dies of a signal is run again under gdb.

use protocol::Verdict;

use crate::user::User;

const SOUND: &str = "int peek(int *at) { return at ? *at : 0; }\nint main(void) { return peek(0); }\n";

fn c_project(check: &str) -> User {
    let makefile = "test:\n\tcc -g -o /tmp/peek peek.c && /tmp/peek\n";
    let mut user = User::new(&[("peek.c", SOUND), ("Makefile", makefile)]);
    assert!(user.machine.env.find_program("gdb").is_some(), "gdb is missing: scripts/test installs it");
    user.policy.options.checks = vec![check.into()];
    user
}

#[tokio::test]
async fn a_crash_comes_with_its_stack_however_deep_its_process_is() {
    for check in ["cc -g -o /tmp/peek peek.c && /tmp/peek", "make test"] {
        let user = c_project(check);
        user.project.write("peek.c", SOUND.replace("at ? *at : 0", "*at"));
        let backtrace = user.gets(Verdict::Rejected).await.backtrace.expect(check);
        assert!(backtrace.contains("in peek (at=0x0) at peek.c:1") && backtrace.contains("in main"), "{backtrace}");
    }
}

#[tokio::test]
async fn an_abort_in_a_thread_and_a_stack_that_overflows_have_theirs_too() {
    let in_thread = "#include <pthread.h>\n#include <stdlib.h>\nvoid *culprit(void *it) { abort(); }\n\
                     int main(void) { pthread_t it; pthread_create(&it, 0, culprit, 0); pthread_join(it, 0); }\n";
    for code in
        [in_thread, "int culprit(int n) { return culprit(n + 1) + 1; }\nint main(void) { return culprit(0); }\n"]
    {
        let user = c_project("cc -g -pthread -o /tmp/peek peek.c && /tmp/peek");
        user.project.write("peek.c", code);
        let backtrace = user.gets(Verdict::Rejected).await.backtrace.expect(code);
        assert!(backtrace.contains("in culprit ("), "{backtrace}");
    }
}

#[tokio::test]
async fn a_crash_on_the_base_is_in_the_survey() {
    let test = "import ctypes\n\ndef test_peek():\n    ctypes.string_at(0)\n";
    let user = User::new(&[("test_a.py", "def test_a(): pass\n"), ("test_peek.py", test)]);
    let output = user.gate().unwrap().survey().await.unwrap().output;
    assert!(
        output.split_once("gdb's backtrace:\n#0").is_some_and(|(_, frames)| frames.contains("ffi_call")),
        "{output}"
    );
}

#[tokio::test]
async fn a_failure_that_only_speaks_of_a_crash_has_no_backtrace() {
    let user = c_project("make test");
    user.project.write("peek.c", "#include <stdio.h>\nint main(void) { puts(\"Segmentation fault\"); return 1; }\n");
    assert_eq!(user.gets(Verdict::Rejected).await.backtrace, None);
}
