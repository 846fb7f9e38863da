//! `eval predict`, on instances of the test's own in SWE-bench's form.

use serde_json::{Value, json};
use testkit::Project;

use super::{CALC, MEND, acting, eval};

#[test]
fn predictions_are_patches_on_the_base_commit() {
    let project = Project::new(&[("calc.py", CALC)]);
    let base = project.git(&["rev-parse", "HEAD"]);
    project.write("calc.py", CALC.replace("a - b", "b + a"));
    project.commit("The answer");
    project.sh("git clone -q --bare . ../scratch/org/calc.git");
    let instance =
        |id| json!({"instance_id": id, "repo": "org/calc", "base_commit": base, "problem_statement": id, "patch": "x"});
    project.write("instances.jsonl", format!("{}\r\n\r\n{}\r\n", instance("mend"), instance("crash")));
    let agent = acting(&[("mend", &format!("git log --all --format=%s >log; {MEND}")), ("crash", "touch x; exit 139")]);
    let source = project.scratch().to_str().unwrap();
    let predict =
        ["predict", "--instances", "instances.jsonl", "--agent", &agent, "--name", "my agent", "--clone-from", source];
    eval(&project, &[&predict[..], &["--instance", "mend"]].concat()).exits(0).says("cloning org/calc");
    let resumed = eval(&project, &predict).exits(0).says("2 predictions, 1 of them empty");
    assert!(!resumed.stderr.contains("mend:"), "{resumed}");

    let lines: Vec<Value> =
        project.read("predictions.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[1], json!({"instance_id": "crash", "model_name_or_path": "my-agent", "model_patch": ""}));
    project.write("found.patch", lines[0]["model_patch"].as_str().unwrap());
    project.sh(&format!("git checkout -q {base}; git apply found.patch"));
    assert_eq!((project.read("calc.py"), project.read("log")), (CALC.replace("a - b", "a + b"), "Start\n".into()));

    project.write("instances.jsonl", instance("x").to_string().replace("org/calc", "../calc"));
    eval(&project, &predict).exits(2).says("x: repo: it is not OWNER/NAME");
    project.write("instances.jsonl", r#"[{"instance_id": "x"}]"#);
    eval(&project, &predict).exits(2).says("missing field `repo`");
}
