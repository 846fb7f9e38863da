//! The `--json` result, and its published schema.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::roadmaps::{diligent, project, save};
use crate::support::samples::{mend, red};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schemas/result.schema.json");

/// Checks a line against the whole schema, and against the definition of the form that it should have.
fn validate(line: &Value, form: &str) -> Result<(), String> {
    let root = app::result::schema();
    check(&root, &root, line)?;
    check(&root, &root["$defs"][form], line)
}

/// A validator for the keywords that the schema uses. Any other keyword fails the test, so none goes unchecked.
fn check(root: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    for (keyword, wanted) in schema.as_object().unwrap() {
        let options = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
        let fitting = || options.iter().filter(|option| check(root, option, value).is_ok()).count();
        let holds = match keyword.as_str() {
            "$ref" => {
                check(root, root.pointer(&wanted.as_str().unwrap()[1..]).unwrap(), value)?;
                true
            }
            "properties" | "additionalProperties" => {
                for (name, field) in value.as_object().into_iter().flatten() {
                    if let Some(inner) = schema["properties"].get(name).or(schema.get("additionalProperties")) {
                        check(root, inner, field).map_err(|why| format!("{name}: {why}"))?;
                    }
                }
                true
            }
            "items" => {
                for item in value.as_array().into_iter().flatten() {
                    check(root, wanted, item)?;
                }
                true
            }
            "type" => options.iter().any(|name| has_type(value, name.as_str().unwrap())),
            "required" => !value.is_object() || options.iter().all(|name| value.get(name.as_str().unwrap()).is_some()),
            "enum" | "const" => options.contains(value),
            "anyOf" => fitting() > 0,
            "oneOf" => fitting() == 1,
            "minimum" => !value.is_number() || value.as_f64() >= wanted.as_f64(),
            "maximum" => !value.is_number() || value.as_f64() <= wanted.as_f64(),
            "$schema" | "$defs" | "title" | "description" | "default" | "format" => true,
            other => panic!("the schema uses {other}, which this test does not check"),
        };
        if !holds {
            return Err(format!("{value} does not fit {keyword}: {wanted}"));
        }
    }
    Ok(())
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

fn keys(line: &Value) -> String {
    line.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let text = serde_json::to_string_pretty(&app::result::schema()).unwrap() + "\n";
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(SCHEMA, &text).unwrap();
    }
    assert!(std::fs::read_to_string(SCHEMA).unwrap() == text, "UPDATE_SNAPSHOTS=1 accepts the change");
}

#[test]
fn real_results_fit_the_schema_and_keep_their_order() {
    let project = red();
    let fixed = project.play([mend()], &["fix", "tests", "--apply"]).exits(0).result();
    validate(&fixed, "RunSummary").unwrap();
    let summary = "type status verdict run branch goal reason message remedy commit applied conflicts pull_request \
                   attempts usage cost steps questions open_issues answer components spec plan proposal set_up \
                   requirements estimate score tree";
    assert_eq!(keys(&fixed), summary);
    assert_eq!(keys(&fixed["steps"][0]), "name status verdict commit goal component origin millis tokens cost");

    let shown = project.devagent(&["show", "--json"]).exits(0).lines().remove(0);
    validate(&shown, "RunDetails").unwrap();
    assert_eq!(keys(&shown), format!("{summary} base report judgement review baton diff"));

    let verified = project.verify(&[]).exits(0).result();
    validate(&verified, "VerifyResult").unwrap();
    assert_eq!(keys(&verified), "type status verdict run branch message base base_origin tree proof judgement");

    let refused = project.devagent(&["edit", "--json"]).exits(1).result();
    validate(&refused, "ShortResult").unwrap();
    assert_eq!(keys(&refused), "type status verdict run branch");

    let mut wrong = fixed;
    wrong["steps"][0]["status"] = json!("finished");
    assert!(validate(&wrong, "RunSummary").is_err());
}

#[test]
fn the_result_of_a_tree_fits_the_schema() {
    let project = project();
    let plan = json!({"goal": "Write the notes", "steps": [
        {"name": "a", "goal": "Write ants", "paths": ["ants.txt"]},
        {"name": "b", "goal": "Write bees", "paths": ["bees.txt"]},
    ]});
    let plan = save(&project, plan.to_string());
    let result = project.with(&diligent(), &["run", "--plan", &plan, "-j", "2", "--json"]).exits(0).result();
    assert_eq!(result["tree"].as_array().unwrap().len(), 2);
    validate(&result, "RunSummary").unwrap();
}
