/* Preloaded into every process of a check. The first that crashes has gdb write its stack to $CRASH_REPORT.
   gdb could follow all the processes itself, but then it often hangs. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Copied at the start, since a program may change its variables. */
static char report[4096], gdb[4096];
/* The usual stack may be what overflowed. */
static char stack[1 << 16];

static void on_crash(int number) {
    int file = open(report, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file >= 0) {
        char thread[24];
        snprintf(thread, sizeof thread, "%ld", syscall(SYS_gettid));
        char *arguments[] = {gdb, "-nx", "-batch", "-iex", "set auto-load off", "-p", thread, "-ex", "backtrace 40", NULL};
        char *variables[] = {"LANG=C.UTF-8", NULL};
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        /* fork would wait for the allocator's locks, which this thread may hold. */
        pid_t child = vfork();
        if (child == 0) {
            sigset_t none;
            sigemptyset(&none);
            sigprocmask(SIG_SETMASK, &none, NULL);
            dup2(file, STDOUT_FILENO);
            execve(gdb, arguments, variables);
            _exit(127);
        }
        waitpid(child, NULL, 0);
    }
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor)) static void watch(void) {
    const char *report_path = getenv("CRASH_REPORT"), *gdb_path = getenv("CRASH_GDB");
    if (!report_path || !gdb_path) return;
    snprintf(report, sizeof report, "%s", report_path);
    snprintf(gdb, sizeof gdb, "%s", gdb_path);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_RESTART};
    int numbers[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE};
    for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++) sigaction(numbers[at], &action, NULL);
}
