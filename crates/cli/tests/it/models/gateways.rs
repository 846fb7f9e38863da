//! The vendors' own variables for a server's address. A proxy stands where the vendor would be reached.

use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{diligent, project, roadmap};

#[test]
fn a_gateways_key_goes_only_to_the_gateway_also_after_a_resume() {
    for (vendor, path, header) in [("ANTHROPIC", "", "x-api-key"), ("OPENAI", "/v1", "authorization")] {
        let project = project();
        let plan = roadmap(&project, &["ants"]);
        let gateway = ScriptedModel::start([Turn::error(401, "Not yet")]);
        let proxy = ScriptedModel::start([Turn::error(502, "")]);
        let address = gateway.url().replace("/v1", path);
        let run = |args: &[&str], address: &str| {
            let mut command = project.command(args);
            command.env(format!("{vendor}_API_KEY"), "gateway-key").env("HTTPS_PROXY", proxy.url());
            Ran::of(command.env(format!("{vendor}_BASE_URL"), address))
        };
        run(&["run", "--plan", &plan], "gateway").exits(2).says(&format!("{vendor}_BASE_URL"));
        run(&["run", "--plan", &plan], &address).exits(4).says("Not yet");
        run(&["resume"], "").exits(4).says("Not yet");
        // This run begins at the vendor's address, with no budget for a call.
        run(&["run", "--plan", &plan, "--max-tokens", "0"], "").exits(3);
        run(&["resume", "--max-tokens", "90000"], &address).exits(4).says("Not yet");
        assert_eq!((gateway.requests().len(), proxy.connections()), (3, 0));
        assert!(gateway.last_header(header).unwrap().ends_with("gateway-key"));
    }
}

#[test]
fn ollama_is_found_at_its_variable_and_its_hosted_models_are_passed_over() {
    let project = project();
    let server = diligent();
    server.serve("/api/ps", json!({"models": []}));
    server.serve("/api/tags", json!({"models": [{"name": "big:cloud"}, {"name": "small:7b"}]}));
    let host = server.url().replace("http://", "").replace("/v1", "");
    let plan = roadmap(&project, &["ants"]);
    let mut command = project.command(&["run", "--plan", &plan, "--model", "ollama", "--no-review", "--json"]);
    let ran = Ran::of(command.env("OLLAMA_HOST", host)).exits(0).says("ollama/small:7b");
    assert_eq!(ran.result()["cost"], 0.0);
}
