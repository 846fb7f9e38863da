//! Events and commands keep their stored form, whatever their Rust names and types become.

use protocol::{Actor, Command, Event, Target};

fn read(json: &str) -> Event {
    let event = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&event).unwrap(), json);
    event
}

#[test]
fn a_target_is_stored_as_a_number_and_an_actor_as_a_name() {
    for (json, step, by) in [
        (r#"{"type":"approved","step":0,"by":"--yes"}"#, Target::Run, Actor::YesFlag),
        (r#"{"type":"approved","step":0,"by":"approve_plans"}"#, Target::Run, Actor::ApprovePlansSetting),
        (r#"{"type":"approved","step":1,"by":""}"#, Target::Step(0), Actor::Unnamed),
        (r#"{"type":"approved","step":3,"by":"ada"}"#, Target::Step(2), Actor::Person("ada".into())),
    ] {
        assert_eq!(read(json), Event::Approved { step, by, is_automatic: false });
    }
    let oldest = serde_json::from_str(r#"{"type":"approved","by":"ada"}"#).unwrap();
    assert!(matches!(oldest, Event::Approved { step: Target::Step(0), .. }));
}

#[test]
fn renamed_events_keep_their_stored_names() {
    let defect = r#"{"defect_id":"M1","defect_severity":"MAJOR","defect_location":"","error_type":"Clash","root_cause_analysis":"","remediation_steps":[],"repro_script":""}"#;
    let rework = format!(r#""defect":{defect},"base":"b","files":"f","conflicts":[],"checks":[]"#);
    let stop =
        r#"{"stop":{"reason":"stuck","message":"m","remedy":null},"question":null,"step":2,"is_approvable":false}"#;
    for json in [
        r#"{"type":"enlisted","child":"a"}"#,
        r#"{"type":"gathered","files":"f","conflicts":[]}"#,
        r#"{"type":"dispatched","way":"goal","intent":"fix"}"#,
        r#"{"type":"inspected","child":"a","review":{"opinion":"veto","summary":"s","defects":[]}}"#,
        &format!(r#"{{"type":"returned",{rework}}}"#),
        &format!(r#"{{"type":"clashed","child":"a","mend":{{{rework}}}}}"#),
        &format!(r#"{{"type":"child_stopped","child":"a","standstill":{stop}}}"#),
    ] {
        read(json);
    }
    let told = read(&format!(r#"{{"type":"told","child":"a","command":{{"type":"mend",{rework}}}}}"#));
    assert!(matches!(told, Event::Told { command: Command::Rework(_), .. }));
}
