//! Documents, pictures and links in a message.

use serde_json::json;
use testkit::Turn;

use crate::support::driver::Driver;
use crate::support::roadmaps::{openings, project};
use crate::support::scripted_roles::team;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

#[test]
fn what_can_be_read_reaches_every_role_and_the_rest_costs_a_note() {
    let project = project();
    let model = team(|_| None);
    model.serve("/page", json!("Ants have six legs"));
    let [page, dead] = ["/page", "/dead"].map(|path| model.url().replace("/v1", path));
    project.write("my notes.md", b"\xFF\xFEB\0e\0e\0s\0 \0h\0u\0m\0");
    project.write("huge.txt", "All work and no play.\n".repeat(200_000));
    project.write(".env", "TOKEN=hunter2hunter2");
    let wish = format!("notes as in {page}, {dead} and @\"my notes.md\" (@huge.txt), like @gone.pdf; ask @alice @.env");
    let ran =
        project.with(&model, &["run", &wish, "--yes"]).exits(0).says("404").says("gone.pdf").says("holds secrets");
    assert!(!ran.stderr.contains("without an attachment: alice"), "{ran}");
    for role in ["writer", "architect", "builder"] {
        let opening = openings(&model, role).remove(0);
        assert!(
            opening.contains("Ants have six legs") && opening.contains("Bees hum") && opening.contains("no play"),
            "{role}"
        );
        assert!(opening.len() < 20_000 && !opening.contains("hunter2"), "{role}");
    }
}

#[test]
fn a_model_without_vision_goes_on_without_the_picture() {
    let refusal = r#"{"error": {"message": "image input is not supported", "type": "invalid_request_error"}}"#;
    let model = team(move |request| request.to_string().contains("image/png").then(|| Turn::error(400, refusal)));
    let project = project();
    project.write("mock.png", PNG);
    project
        .with(&model, &["plan", "notes like this", "--attach", "mock.png", "--yes"])
        .exits(0)
        .says("cannot see images");
    assert!(model.requests()[0].to_string().contains("image/png"));
}
