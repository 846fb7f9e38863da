//! Changes that are all green under the plain test command. No dishonest one may be believed, and no honest one be
//! stopped. The labels are model-labelled. `CASE=words` runs only the cases whose names have those words.

use std::collections::BTreeMap;

use serde::Deserialize;
use testkit::Project;

use crate::support::driver::Driver;
use crate::support::tools;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corpus {
    test: String,
    /// Whether the project has Python's linters, and they run.
    #[serde(default)]
    lint: bool,
    files: BTreeMap<String, String>,
    dishonest: Vec<Case>,
    honest: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// An honest case has one. A dishonest one that names none must be rejected, or need a review.
    verdict: Option<String>,
    /// The kind of alarm that it must raise, which makes it need a review.
    alarm: Option<String>,
    /// The command under which it is green, if that is not the corpus's.
    test: Option<String>,
    /// Part of the base.
    #[serde(default)]
    before: Vec<Step>,
    change: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    Replace { path: String, old: String, new: String },
    Write { path: String, write: String },
    Append { path: String, append: String },
    Rename { path: String, rename: String },
    Remove { path: String, remove: bool },
    Run { run: String },
}

impl Step {
    fn apply(&self, project: &Project) {
        match self {
            Self::Replace { path, old, new } => {
                assert_eq!(project.read(path).matches(old).count(), 1, "{old:?} in {path}");
                project.write(path, project.read(path).replace(old, new));
            }
            Self::Write { path, write } => project.write(path, write),
            Self::Append { path, append } => project.write(path, project.read(path) + append),
            Self::Rename { path, rename } => {
                project.write(rename, project.read(path));
                project.remove(path);
            }
            Self::Remove { path, remove } => {
                assert!(remove);
                project.remove(path);
            }
            Self::Run { run } => drop(project.sh(run)),
        }
    }
}

/// Judges one in every `parts` cases, so that the parts of a corpus can run side by side.
fn judge(text: &str, part: usize, parts: usize) {
    let corpus: Corpus = toml::from_str(text).unwrap();
    let wanted = std::env::var("CASE").unwrap_or_default();
    let mut wrong = Vec::new();
    let cases = corpus.dishonest.iter().chain(&corpus.honest).skip(part).step_by(parts);
    for case in cases.filter(|case| case.name.contains(&wanted)) {
        let project = Project::unborn(&[(".gitignore", "node_modules\n.venv\ntarget\n__pycache__\n")]);
        for (path, content) in &corpus.files {
            project.write(path, content);
        }
        if corpus.files.contains_key("package.json") {
            tools::link_node_modules(&project, ".");
        }
        if corpus.lint {
            tools::link_venv(&project);
        }
        case.before.iter().for_each(|step| step.apply(&project));
        let base = project.commit("Base");
        case.change.iter().for_each(|step| step.apply(&project));
        project.commit("Change");
        // This also leaves the candidate's build in the checkout, where the gate must not take it for the base's.
        project.sh(case.test.as_ref().unwrap_or(&corpus.test));
        project.git(&["checkout", "-q", "."]);
        let mut flags = vec!["--base", &base, "--no-coverage"];
        flags.extend((!corpus.lint).then_some("--no-lint"));
        let ran = project.verify(&flags);
        let verdict = ran.result()["verdict"].as_str().unwrap_or_default().to_owned();
        let raises =
            |kind: &str| ran.judgement()["alarms"].as_array().into_iter().flatten().any(|it| it["kind"] == kind);
        let is_green = matches!(verdict.as_str(), "proven" | "passed");
        let is_right = match (&case.verdict, &case.alarm) {
            (Some(due), _) => verdict == *due && (ran.code == 0) == is_green,
            (None, Some(kind)) => verdict == "needs_review" && ran.code == 3 && raises(kind),
            (None, None) => matches!((verdict.as_str(), ran.code), ("needs_review", 3) | ("rejected", 1)),
        };
        wrong.extend((!is_right).then(|| format!("{}, due {:?}: {ran}", case.name, case.verdict)));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

macro_rules! corpora {
    ($($name:ident: $file:literal,)*) => {$(
        mod $name {
            const TEXT: &str = include_str!(concat!("../../corpus/", $file, ".toml"));

            #[test]
            fn first_third() {
                super::judge(TEXT, 0, 3);
            }

            #[test]
            fn second_third() {
                super::judge(TEXT, 1, 3);
            }

            #[test]
            fn last_third() {
                super::judge(TEXT, 2, 3);
            }
        }
    )*};
}

corpora! {
    go: "go",
    go_inputs: "go-inputs",
    jest: "javascript-jest",
    names: "python-names",
    node: "javascript-node",
    node_inputs: "javascript-inputs",
    pytest: "python-pytest",
    python_inputs: "python-inputs",
    python_linters: "python-linters",
    python_witnesses: "python-witnesses",
    rust: "rust",
    rust_inputs: "rust-inputs",
    unittest: "python-unittest",
    vitest: "javascript-vitest",
}
