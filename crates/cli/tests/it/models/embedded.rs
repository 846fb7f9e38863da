//! A real, very small model. It shows that the parts fit, not what a model can do.

use std::path::Path;

use crate::support::driver::{Driver, Ran};
use crate::support::samples::red;

#[test]
fn the_embedded_model_writes_code_that_the_gate_judges() {
    let project = red();
    let cache = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests/models");
    std::fs::create_dir_all(&cache).unwrap();
    std::os::unix::fs::symlink(cache, project.scratch().join("models")).unwrap();
    let model = "embedded/HuggingFaceTB/SmolLM2-135M-Instruct";
    let mut command = project.command(&["fix", "tests", "--json", "--model", model]);
    let for_hub =
        |name: &str| name.starts_with("HF_") || name.starts_with("SSL_") || name.to_lowercase().ends_with("_proxy");
    command.env_remove("HF_HUB_OFFLINE");
    command.envs(std::env::vars().filter(|(name, _)| for_hub(name))).env("DEVAGENT_HOME", project.scratch());
    let ran = Ran::of(&mut command).ends(0, "proven");
    assert_eq!(ran.events("sprint_started")[0]["mode"], "direct");
}
