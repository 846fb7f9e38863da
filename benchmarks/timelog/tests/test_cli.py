def test_entries_are_numbered(run):
    assert [run("add", "site", "1h").output for _ in "ab"] == ["added 1\n", "added 2\n"]


def test_the_report_sums_by_project(run):
    for project, duration in [("site", "1h"), ("app", "45m"), ("site", "30m")]:
        run("add", project, duration)
    assert run("report").output == "app 0:45\nsite 1:30\n"


def test_the_report_can_start_on_a_day(run):
    run("add", "old", "15m", "--day", "2024-02-28")
    run("add", "new", "15m", "--day", "2024-03-01")
    assert run("report", "--since", "2024-03-01").output == "new 0:15\n"


def test_a_bad_duration_is_a_usage_error(run):
    assert run("add", "site", "soon").exit_code == 2


def test_repeats_are_found(run):
    for _ in "ab":
        run("add", "site", "1h", "--day", "2024-03-01")
    assert run("check").output == "2 repeats an earlier entry\n"
