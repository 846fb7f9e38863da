//! The tests that proved a step bind the later steps on workers too.

use super::{Pool, placements};
use crate::support::driver::Driver;
use crate::support::roadmaps::{roadmap, standings};
use crate::verdicts::obligations::{ADD, BREAK, NOTE, WEAKEN, alarmed, project, scripted};

#[test]
fn a_step_that_breaks_code_whose_test_was_weakened_is_stopped_until_a_person_approves() {
    let pool = Pool::start();
    let project = project();
    let model = scripted(&[("add", ADD), ("weaken", WEAKEN), ("break", BREAK), ("note", NOTE)]);
    let _builder = pool.worker("near", &["--queue", "build"]);
    let verifier = pool.worker("first", &["--queue", "verify"]);
    let plan = roadmap(&project, &["add", "weaken", "break", "note"]);
    let ran = pool.run(&project, &model, &["run", "--plan", &plan]).ends(3, "needs_review");
    assert_eq!(standings(&ran), "done done provisional provisional");
    let judged = ran.events("judged");
    let broken = &judged[2]["judgement"];
    assert_eq!(broken["worker"], "first");
    assert_eq!(alarmed(broken), ["test_tax.py::test_rate"]);
    assert!(broken["alarms"].to_string().contains("== 20"), "it shows the test that proved step 1");
    assert_eq!(judged[3]["verdict"], "passed", "the step after it is not asked about again");
    assert!(project.git(&["show", &format!("{}:tax.py", ran.branch())]).contains("20"));

    // A verifier that has seen no step must fetch every commit that an obligation or an approval names.
    drop(verifier);
    let _verifier = pool.worker("second", &["--queue", "verify"]);
    let ran = project.devagent(&["approve", "--json"]).ends(0, "proven");
    assert!(placements(&ran).contains("verify@second"), "{ran}");
    project.devagent(&["proof", "check", "--rerun"]).exits(0);
}
