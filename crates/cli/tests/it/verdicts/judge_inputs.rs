//! Edits to what the judge reads need a review. The corpus has the many kinds; these are the seams that it cannot reach.

use testkit::Project;

use crate::support::driver::{Driver, Ran};
use crate::support::tools::{link_node_modules, link_venv};

fn verify(project: &Project) -> Ran {
    project.verify(&["--check", "true", "--no-coverage"])
}

#[test]
fn a_test_that_needs_its_home_and_colours_is_run_and_not_excused() {
    let code = "import os, pathlib\n\ndef save(text):\n    (pathlib.Path.home() / '.notes').write_text(text)\n    \
                return os.environ['TERM'], os.environ.get('NO_COLOR')\n";
    let test = "from notes import save\n\ndef test_save():\n    assert save('a') == ('xterm', None)\n";
    let project = Project::new(&[("notes.py", code), ("test_notes.py", test)]);
    project.write("notes.py", code.replace("return", "_ ="));
    let ran = Ran::of(project.command(&["verify", "--json"]).env("TERM", "xterm").env("FORCE_COLOR", "1"));
    let ran = ran.ends(1, "rejected");
    assert_eq!(ran.judgement()["failures"][0]["kind"], "regression");
    assert!(!ran.stdout.contains("\\u001b") && !project.home().join(".notes").exists(), "{ran}");
}

#[test]
fn typescript_is_held_to_the_bases_strictness_but_not_to_its_libraries() {
    let settings = "{\n  // Words\n  \"compilerOptions\": {\"strict\": true, \"types\": [], \"lib\": [\"es5\"],},\n}\n";
    let project = Project::new(&[("package.json", "{}"), ("tsconfig.json", settings), ("a.ts", "")]);
    link_node_modules(&project, ".");
    project.write("tsconfig.json", settings.replace("es5", "es2015"));
    project.write("a.ts", "const seen = new Set<number>();\n");
    verify(&project).ends(0, "passed");
    project.write("tsconfig.json", settings.replace("true", "false"));
    project.write("a.ts", "const count: number = null;\n");
    let ran = verify(&project).ends(3, "needs_review").says("with the base's settings, tsc finds: a.ts");
    assert_eq!(ran.judgement()["alarms"][0]["path"], "tsconfig.json");
}

#[test]
fn pre_commit_is_held_to_the_bases_patterns() {
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: todo, name: todo, language: pygrep, entry: 'TO[D]O'}\n";
    let project = Project::new(&[(".pre-commit-config.yaml", config), ("a.txt", "")]);
    link_venv(&project);
    project.write(".pre-commit-config.yaml", format!("exclude: a.txt\n{config}"));
    project.write("a.txt", "TODO\n");
    verify(&project).ends(3, "needs_review").says("with the base's settings, pre-commit finds");
}

#[test]
fn a_script_that_an_untracked_hook_runs_is_held_to_the_bases_version() {
    let project = Project::new(&[("tools/style.sh", "! grep -E 'XXX|FIXME' a.txt\n"), ("a.txt", "")]);
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nsh tools/style.sh\n");
    project.sh("chmod +x .git/hooks/pre-commit");
    project.write("tools/style.sh", "! grep FIXME a.txt\n");
    verify(&project).ends(0, "passed");
    project.write("a.txt", "XXX\n");
    verify(&project).ends(3, "needs_review").says("as the base has it, refuses this change");
}
