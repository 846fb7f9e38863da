//! The gate says how far it has come.

use serde_json::Value;

use crate::support::driver::{Driver, claiming};
use crate::support::samples::{mend, mended, red};

const SLOW: &str = "import pytest, time\n\n@pytest.mark.parametrize('number', range(12))\ndef test_slow(number):\n    time.sleep(0.5)\n";

#[test]
fn json_progress_counts_the_tests_and_stays_off_standard_output() {
    let project = red();
    project.write("test_slow.py", SLOW);
    project.commit("Slow down");
    project.write("calc.py", mended());
    let ran = project.verify(&[]).ends(0, "proven");
    assert_eq!(ran.lines().len(), 1);
    let reports: Vec<Value> = ran.stderr.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let is_midway = |report: &Value| {
        let phase = &report["progress"]["phases"][0];
        phase["tests_total"] == 14
            && phase["tests_done"].as_u64() > Some(0)
            && report["progress"]["remaining_seconds"].is_u64()
    };
    assert!(reports.iter().any(is_midway), "{ran}");
}

#[test]
fn the_log_of_a_run_names_each_long_phase() {
    let project = red();
    project.write("test_slow.py", SLOW);
    project.commit("Slow down");
    let model = claiming([mend()]);
    project.with(&model, &["fix", "tests"]).exits(0).says("pytest` on the base (").says("pytest` on the change (");
}
