//! A run of one step, from its start to its stop.

use std::os::unix::fs::PermissionsExt;

use engine::Driver;
use protocol::{Command, Event, StopReason, Verdict};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::{Fixture, diligent_model, order, prompt, services, time_limit, until, write_note};

#[tokio::test]
async fn a_step_that_passes_ends_on_the_branch_and_leaves_nothing_behind() {
    let fixture = Fixture::new();
    let before = fixture.project.fingerprint();
    let driver = fixture.start(order("ants")).await;

    let stop = fixture.drive(&driver, &diligent_model()).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(fixture.notes(driver.id()), ["ants"]);
    assert_eq!(fixture.project.fingerprint(), before);
    assert!(!fixture.engine.workspace(driver.id()).exists());
    assert_eq!(fixture.engine.replay(driver.id()).unwrap(), *driver.run());
}

#[tokio::test]
async fn a_candidate_that_fails_its_check_is_built_again() {
    let fixture = Fixture::new();
    let model = ScriptedModel::with(|request| {
        let is_retry = prompt(request).contains("The last attempt did not hold");
        write_note(request, if is_retry { "fine\n" } else { "BROKEN\n" })
    });
    let driver = fixture.start(order("ants")).await;

    let stop = fixture.drive(&driver, &model).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    let verdict = |event| if let Event::Judged { verdict, .. } = event { Some(verdict) } else { None };
    let verdicts: Vec<_> = fixture.events(driver.id()).into_iter().filter_map(verdict).collect();
    assert_eq!(verdicts, [Verdict::Rejected, Verdict::Passed]);
}

#[tokio::test]
async fn an_interrupted_run_goes_on_without_repeating_a_call_that_was_answered() {
    let fixture = Fixture::new();
    let stalling = ScriptedModel::start([Turn::write("ants.txt", "fine\n"), Turn::hang()]);
    let driver = fixture.start(order("ants")).await;
    let id = driver.id().clone();
    let services = services(stalling.url(), fixture.project.path(), &fixture.engine.home);
    let interrupt = until("the second call has begun", || stalling.requests().len() == 2);
    assert_eq!(Box::pin(driver.drive(&services, None, interrupt)).await.reason, StopReason::Interrupted);
    drop(driver);

    let driver = Driver::take(&fixture.engine, &id).unwrap();
    driver.resume(vec![Event::Resumed { model: None, max_tokens: None, max_cost: None, allow: Vec::new() }]).unwrap();
    let model = diligent_model();
    let stop = fixture.drive(&driver, &model).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(model.requests().len(), 1);
    assert_eq!(fixture.notes(&id), ["ants"]);
}

/// While the file `stall` is in the scratch folder, this git makes `stalled` there, and holds up every checkout.
fn with_stalling_git(project: &Project) -> protocol::Environment {
    let env = project.env();
    let scratch = project.scratch().display();
    let script = format!(
        r#"#!/bin/sh
case "$*" in *"read-tree --reset -u"*)
    while [ -e {scratch}/stall ]; do touch {scratch}/stalled; sleep 0.05; done
esac
exec {} "$@"
"#,
        env.find_program("git").unwrap().display()
    );
    let git = project.scratch().join("git");
    fs_err::write(&git, script).unwrap();
    fs_err::set_permissions(git, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{scratch}:{}", env.get("PATH").unwrap());
    env.with("PATH", path)
}

#[tokio::test]
async fn cancel_does_not_wait_for_a_slow_checkout_whose_folder_goes_when_it_ends() {
    let fixture = Fixture::with_env(with_stalling_git);
    let scratch = fixture.project.scratch();
    let driver = fixture.start(order("ants")).await;
    let model = diligent_model();
    let services = services(model.url(), fixture.project.path(), &fixture.engine.home);
    fs_err::write(scratch.join("stall"), "").unwrap();
    let cancel = async {
        until("a checkout has stalled", || scratch.join("stalled").exists()).await;
        assert!(Driver::send(&fixture.engine, driver.id(), &Command::Cancel).unwrap().is_none());
    };

    let (stop, ()) = tokio::join!(Box::pin(driver.drive(&services, None, time_limit())), cancel);

    assert_eq!(stop.reason, StopReason::Cancelled);
    assert_eq!(fixture.engine.replay(driver.id()).unwrap().stop, Some(stop));
    let workspace = fixture.engine.workspace(driver.id());
    assert!(workspace.exists(), "git is still writing there");
    fs_err::remove_file(scratch.join("stall")).unwrap();
    until("the workspace is gone", || !workspace.exists()).await;
    assert_eq!(model.requests().len(), 0);
}

#[tokio::test]
async fn events_that_do_not_fit_the_run_are_refused_before_any_is_stored() {
    let fixture = Fixture::new();
    let driver = fixture.start(order("ants")).await;
    let before = fixture.events(driver.id());
    let events = vec![Event::Steered { text: "words".into() }, Event::PostMortem { step: 9, text: String::new() }];

    let problem = driver.journal().record_all(events).unwrap_err();

    assert!(problem.message.ends_with("the run has no step 9"), "{problem:?}");
    assert_eq!(fixture.events(driver.id()), before);
}
