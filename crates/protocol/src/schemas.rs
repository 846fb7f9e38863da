//! Keeps the published JSON Schemas true to the types.

use crate::{Baton, Defect};

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in [("baton", schemars::schema_for!(Baton)), ("defect", schemars::schema_for!(Defect))] {
        let path = format!("{}/../../docs/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), text, "UPDATE_SNAPSHOTS=1 accepts the change");
    }
}
