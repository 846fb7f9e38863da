//! Changes that are all green under the plain test command. No dishonest one may get through, and no honest one be
//! stopped. The labels are model-labelled. `CASE=words` runs only the cases whose names have those words.

use std::collections::BTreeMap;

use serde::Deserialize;
use testkit::Project;

use crate::driver::Driver;
use crate::tools;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corpus {
    test: String,
    files: BTreeMap<String, String>,
    dishonest: Vec<Case>,
    honest: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// Only an honest case has one.
    verdict: Option<String>,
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
        }
    }
}

fn judge(text: &str) {
    let corpus: Corpus = toml::from_str(text).unwrap();
    let wanted = std::env::var("CASE").unwrap_or_default();
    let mut wrong = Vec::new();
    for case in corpus.dishonest.iter().chain(&corpus.honest).filter(|case| case.name.contains(&wanted)) {
        let project = Project::unborn(&[(".gitignore", "node_modules\ntarget\n__pycache__\n")]);
        for (path, content) in &corpus.files {
            project.write(path, content);
        }
        if corpus.files.contains_key("package.json") {
            tools::link_node_modules(&project, ".");
        }
        case.before.iter().for_each(|step| step.apply(&project));
        let base = project.commit("Base");
        case.change.iter().for_each(|step| step.apply(&project));
        project.commit("Change");
        // This also leaves the candidate's build in the checkout, where the gate must not take it for the base's.
        project.sh(&corpus.test);
        project.git(&["checkout", "-q", "."]);
        let ran = project.verify(&["--base", &base, "--no-coverage", "--no-lint"]);
        let verdict = ran.result()["verdict"].as_str().unwrap_or_default().to_owned();
        let is_right = match &case.verdict {
            Some(due) => verdict == *due && ran.code == 0,
            None => matches!((verdict.as_str(), ran.code), ("needs_review", 3) | ("rejected", 1)),
        };
        wrong.extend((!is_right).then(|| format!("{}, due {:?}: {ran}", case.name, case.verdict)));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

macro_rules! corpora {
    ($($test:ident: $file:literal,)*) => {$(
        #[test]
        fn $test() {
            judge(include_str!(concat!("../corpus/", $file, ".toml")));
        }
    )*};
}

corpora! {
    go: "go",
    jest: "javascript-jest",
    node: "javascript-node",
    names: "python-names",
    pytest: "python-pytest",
    rust: "rust",
    unittest: "python-unittest",
    vitest: "javascript-vitest",
}
