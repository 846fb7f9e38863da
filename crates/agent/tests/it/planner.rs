//! Code checks a plan, and the planner repairs it.

use agent::roles::planner::{self, PlanDraft};
use agent::{Fence, Halt, RoleOutcome};
use protocol::{Reflection, Reply};
use serde_json::json;

use crate::harness::{Fixture, ScriptedChat, call, read, script, words};

fn steps(names: &[&str]) -> Reply {
    let steps: Vec<_> = names.iter().map(|name| json!({"name": name, "goal": "Do it", "files": ["calc.py"]})).collect();
    call("finish", &json!({"answer": "A plan", "steps": steps}))
}

/// Code accepts only a plan of two steps.
async fn plan(fixture: &mut Fixture, chat: &ScriptedChat) -> Result<RoleOutcome<PlanDraft>, Halt> {
    let validate = |draft: PlanDraft| match draft.steps.len() {
        2 => Ok(draft),
        count => Err(format!("- it has {count} steps")),
    };
    fixture.run(chat, async |session| planner::plan(session, &[], &validate).await).await
}

#[tokio::test]
async fn a_flawed_plan_goes_back_with_its_flaws() {
    let chat = script([steps(&[]), steps(&["First step", "second"])]);
    let RoleOutcome::Done(draft) = plan(&mut Fixture::new().await, &chat).await.unwrap() else { panic!("no plan") };
    let order: Vec<_> = draft.steps.iter().map(|step| format!("{} after {:?}", step.name, step.after)).collect();
    assert_eq!(order, ["First-step after []", r#"second after ["First-step"]"#]);
    let [_, last] = chat.requests();
    insta::assert_snapshot!(last.transcript(), @"
    model calls finish
    tool: That cannot be used yet. Mend this, and call finish again with all of it: / - it has 0 steps
    ");
}

#[tokio::test]
async fn a_planner_gets_three_repairs_in_all_however_often_it_is_resumed() {
    let mut fixture = Fixture::new().await;
    let chat = script(["a", "b", "c", "d"].map(|name| steps(&[name])));
    fixture.host.state().calls_left = Some(2);
    assert!(matches!(plan(&mut fixture, &chat).await, Err(Halt::BudgetSpent)));

    fixture.host.state().calls_left = None;
    fixture.resume();
    let outcome = plan(&mut fixture, &chat).await.unwrap();
    assert!(matches!(&outcome, RoleOutcome::Failed(why) if why == "after 3 repairs:\n- it has 1 steps"), "{outcome:?}");
    chat.requests::<4>();
}

#[tokio::test]
async fn a_components_planner_sees_only_its_component() {
    let mut fixture = Fixture::new().await;
    fixture.add_skill("release");
    fixture.fence = Some(Fence { own: vec!["api/".into()], others: vec![String::new()] });
    let search = call("search", &json!({"pattern": "notes"}));
    let chat = script([read("notes.txt"), read("calc.py"), search, steps(&["one", "two"])]);
    assert!(matches!(plan(&mut fixture, &chat).await.unwrap(), RoleOutcome::Done(_)));
    let [.., last] = chat.requests::<4>();
    assert_eq!(last.tool_names(), ["read", "search", "finish"]);
    assert!(last.opening().ends_with("## Files\n1 file: api/notes.txt"), "{}", last.opening());
    insta::assert_snapshot!(last.transcript(), @"
    model calls read
    tool: The api's notes.
    model calls read
    tool: There is no such file in what you may read, which is only api/
    model calls search
    tool: api/notes.txt:1: The api's notes.
    ");
}

#[tokio::test]
async fn a_planner_with_nothing_to_say_holds_nothing_up() {
    let chat = script(vec![words(""); 3]);
    let mut fixture = Fixture::new().await;
    let reflection = fixture.run(&chat, async |session| planner::reflect(session, &[]).await).await;
    assert_eq!(reflection.unwrap(), Reflection::default());
}
