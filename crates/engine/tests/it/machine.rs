//! A person's own sandbox on a run's files.

use engine::Machine;

use crate::support::{Fixture, order};

#[tokio::test]
async fn edits_that_cannot_be_stored_outlast_a_sweep_and_the_next_machine() {
    let fixture = Fixture::new();
    let engine = &fixture.engine;
    let id = fixture.start(order("ants")).await.id().clone();
    let mut machine = Machine::open(engine, &id).unwrap();
    machine.run("echo precious > mine.txt").await.unwrap();
    // Git cannot make the ref for the edits while another ref is below its name.
    fixture.project.git(&["update-ref", &format!("refs/devagent/machines/{id}/in-the-way"), "HEAD"]);

    let problem = machine.close(engine).await.unwrap_err();
    drop(machine);
    assert_eq!(engine::sweep_scratch_workspaces(engine).unwrap(), 0);
    Machine::open(engine, &id).unwrap();

    let unsaved = engine.home.join("unsaved").join(id.as_str()).display().to_string();
    assert!(problem.remedy.unwrap().contains(&unsaved));
    assert_eq!(fixture.project.sh(&format!("find {unsaved} -name mine.txt -exec cat {{}} +")), "precious");
}
