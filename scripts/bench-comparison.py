#!/usr/bin/env python3
"""Time `devagent verify` on a huge suite whose runner only copies a ready report.

The baseline is the same change with a suite of ten tests.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

# The report depends on the code and on the tests, so all four runs are needed.
CHECK = 'cp ~/"$(cat code tests/case)".xml "$DEVAGENT_JUNIT"'


def report(tests: int, has_new_test: bool, is_mended: bool) -> str:
    cases = [
        f'<testcase classname="suite.module_{n // 100}.TestPart" time="0.01" '
        f'name="test_behaviour_{n // 10}[case-{n % 10}]"/>'
        for n in range(tests)
    ]
    if has_new_test:
        outcome = "" if is_mended else "<failure/>"
        cases.append(f'<testcase classname="new" name="test">{outcome}</testcase>')
    return f'<testsuite name="all">{"".join(cases)}</testsuite>'


def measure(program: str, tests: int) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in MB."""
    with tempfile.TemporaryDirectory() as name:
        home, project = Path(name, "home"), Path(name, "project")
        (project / "tests").mkdir(parents=True)
        home.mkdir()
        for code in "01":
            for case in "01":
                xml = report(tests, case == "1", code == "1")
                (home / f"{code}{case}.xml").write_text(xml)
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        script = (
            "git init -q; printf 0 | tee code >tests/case; git add .; "
            "git -c user.name=b -c user.email=b@example.com commit -qm Base; "
            "printf 1 | tee code >tests/case"
        )
        subprocess.run(["sh", "-ec", script], cwd=project, env=env, check=True)
        command = [program, "verify", "--json", "--check", CHECK]
        start = time.monotonic()
        child = subprocess.Popen(command, cwd=project, env=env, stdout=subprocess.PIPE)
        assert child.stdout
        result = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
        if b'"verdict":"proven"' not in result:
            raise SystemExit(f"the change was not proven: {result[:500]!r}")
        return time.monotonic() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=os.path.abspath, help="a release build")
    parser.add_argument("--tests", type=int, default=50_000)
    args = parser.parse_args()
    print("| tests | seconds | peak MB |\n| --- | --- | --- |")
    for tests in (10, args.tests):
        seconds, memory = zip(
            *(measure(args.program, tests) for _ in range(5)), strict=True
        )
        print(f"| {tests:,} | {statistics.median(seconds):.2f} | {max(memory):.0f} |")


if __name__ == "__main__":
    main()
