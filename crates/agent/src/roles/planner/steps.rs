//! Steps as a planner writes them. A slip of form is passed over; what matters is checked afterwards.

use protocol::text::words;
use protocol::{Details, PlanStep, PlannedTest, StepKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{clipped_text, items, list_schema, object_schema, text_schema, texts};

#[derive(Debug, Clone, Default)]
pub struct PlanDraft {
    pub answer: String,
    pub steps: Vec<PlanStep>,
    /// The paths that are said not to exist yet.
    pub new_paths: Vec<String>,
}

pub(super) fn schema() -> Value {
    let array = |items: Value| json!({"type": "array", "items": items});
    let string = json!({"type": "string"});
    let numbers = array(json!({"type": "integer"}));
    let file = json!({"path": string, "why": string, "new": {"type": "boolean"}});
    let step = json!({
        "name": text_schema("A word or two, with hyphens"),
        "goal": string,
        "kind": {"type": "string", "enum": ["feature", "fix", "refactor", "test", "docs", "chore"]},
        "files": array(object_schema(&file, &["path", "why"])),
        "requirements": numbers,
        "tests": array(object_schema(&json!({"name": text_schema("FILE::FUNCTION"), "shows": numbers}), &["name"])),
        "commands": list_schema("What to run, if not the usual checks"),
        "changes_tests": list_schema("Existing tests that must change"),
        "after": list_schema("The steps that it waits for; by default, the one before"),
        "steps": {"type": "array", "items": {"type": "object"}, "description": "Its parts, of the same form, if it is large"},
    });
    array(object_schema(&step, &["name", "goal", "kind", "files", "requirements"]))
}

pub(super) fn read(steps: &Value) -> PlanDraft {
    let mut new = Vec::new();
    // Some models encode a nested list twice.
    let decoded = steps.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    PlanDraft {
        steps: siblings(decoded.as_ref().unwrap_or(steps), StepKind::Feature, &mut new),
        new_paths: new,
        answer: String::new(),
    }
}

fn siblings(steps: &Value, usual: StepKind, new: &mut Vec<String>) -> Vec<PlanStep> {
    let mut read: Vec<PlanStep> = Vec::new();
    for step in items(steps) {
        let kind = StepKind::deserialize(&step["kind"]).unwrap_or(usual);
        let mut paths = Vec::new();
        let mut details = details(step);
        for file in items(step.get("files").unwrap_or(&step["paths"])) {
            let path = clipped_text(file.get("path").unwrap_or(file), 1000).trim_start_matches("./").to_owned();
            if file["new"] == true {
                new.push(path.clone());
            }
            details
                .reasons
                .extend(Some((path.clone(), clipped_text(&file["why"], 300))).filter(|reason| !reason.1.is_empty()));
            paths.push(path);
        }
        read.push(PlanStep {
            name: Some(name(&clipped_text(&step["name"], 100)))
                .filter(|own_name| !own_name.is_empty())
                .unwrap_or((read.len() + 1).to_string()),
            goal: clipped_text(&step["goal"], 8000),
            kind: Some(kind),
            paths,
            after: match &step["after"] {
                Value::Null => read.last().map(|previous| previous.name.clone()).into_iter().collect(),
                after => texts(after).iter().map(|earlier| name(earlier)).collect(),
            },
            details,
            steps: siblings(&step["steps"], kind, new),
            ..PlanStep::default()
        });
    }
    read
}

fn details(step: &Value) -> Details {
    let test = |planned: &Value| PlannedTest {
        name: clipped_text(planned.get("name").unwrap_or(planned), 300),
        shows: numbers(&planned["shows"]),
    };
    let tests: Vec<_> = items(&step["tests"]).iter().map(test).filter(|test| !test.name.is_empty()).collect();
    let mut requirements = numbers(&step["requirements"]);
    requirements.extend(tests.iter().flat_map(|test| &test.shows));
    requirements.sort_unstable();
    requirements.dedup();
    let commands = texts(&step["commands"]);
    let accept_tests = texts(&step["changes_tests"]);
    Details { requirements, tests, commands, accept_tests, ..Details::default() }
}

fn name(given: &str) -> String {
    words(given).collect::<Vec<_>>().join("-")
}

/// A requirement's number may be written as 3 or as "R3".
pub(super) fn numbers(value: &Value) -> Vec<u32> {
    let number =
        |value: &Value| value.to_string().trim_matches(|character: char| !character.is_ascii_digit()).parse().ok();
    items(value).iter().filter_map(number).collect()
}

/// Writes steps as a planner would, for a planner that is to change them.
pub fn steps_to_json(steps: &[PlanStep], exists: &dyn Fn(&str) -> bool) -> Value {
    let step = |step: &PlanStep| {
        let Details { reasons, requirements, tests, commands, accept_tests } = &step.details;
        let file = |path: &String| json!({"path": path, "why": reasons.get(path), "new": !exists(path)});
        let mut json = json!({
            "name": step.name, "goal": step.goal, "kind": step.kind, "files": step.paths.iter().map(file).collect::<Value>(),
            "requirements": requirements, "tests": tests, "commands": commands, "changes_tests": accept_tests,
            "after": step.after, "steps": steps_to_json(&step.steps, exists),
        });
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|key, value| key == "after" || !items(value).is_empty());
        }
        json
    };
    steps.iter().map(step).collect()
}
