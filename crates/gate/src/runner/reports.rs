//! Maven, Gradle, CTest, meson, and whatever else leaves JUnit XML behind.

use std::collections::HashMap;

use sandbox::Command;
use syntax::Language;
use syntax::shell::{appended, simple_commands};
use workspace::paths::file_name;

use super::{Abilities, Launch, Runner, junit, read_any_report, with_all_hooks};
use crate::results::{Case, Results, function};

pub(super) const REPORT: &str = "junit.xml";

pub(super) struct Builds;

impl Runner for Builds {
    fn recognises(&self, command: &str) -> bool {
        simple_commands(command).iter().any(|words| tool(words).is_some())
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let tool_name = simple_commands(launch.check).iter().find_map(|words| tool(words));
        // Both Java tools decide by time stamps what to rebuild, and the user's build folder is in the sandbox.
        let (before, options) = match tool_name {
            Some("mvn") => (
                "for it in $(git ls-files --cached --others 'pom.xml' '*/pom.xml'); do \
                 rm -rf \"$(dirname \"$it\")\"/target/{classes,test-classes,maven-status}; done\n",
                "--batch-mode --offline -Dmaven.test.failure.ignore=true",
            ),
            // Java finds the home folder in /etc/passwd, and the sandbox makes writable only the one in HOME.
            Some("gradle") => (
                "export GRADLE_USER_HOME=${GRADLE_USER_HOME:-$HOME/.gradle}\n",
                "--offline --no-daemon --continue --rerun-tasks --no-build-cache",
            ),
            Some("meson") if launch.check.contains("--maxfail") => ("", "--maxfail=0"),
            Some("meson") => ("", ""),
            _ if launch.check.contains("--output-junit") => ("", ""),
            _ => ("", "--output-on-failure --output-junit \"$DEVAGENT_JUNIT\""),
        };
        let check = appended(launch.check, |words| tool(words).is_some(), options);
        let check = format!("{before}{}", check.as_deref().unwrap_or(launch.check));
        Command::new(with_all_hooks(launch, &check))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        read_any_report(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        match simple_commands(command).iter().find_map(|words| tool(words)) {
            Some("ctest") => "ctest --version | head -n 1".into(),
            Some("meson") => "echo meson $(meson --version)".into(),
            Some("mvn") => "mvn --batch-mode --version | grep -E 'Apache Maven|Java version'".into(),
            _ => "java -version 2>&1 | head -n 1".into(),
        }
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            languages: &[Language::Java, Language::C, Language::Cpp],
            runs_to_the_end: true,
            ..Abilities::default()
        }
    }
}

fn tool(words: &[String]) -> Option<&'static str> {
    let program = file_name(words.first()?).trim_end_matches('w');
    if program == "meson" {
        // A project that only builds with meson may run its tests another way.
        return (words.get(1)? == "test").then_some("meson");
    }
    ["mvn", "gradle", "ctest"].into_iter().find(|name| *name == program)
}

/// The lines of script before and after a command that gather the reports which it writes anywhere in the tree.
pub(super) fn wrapping(launch: &Launch<'_>) -> [String; 2] {
    let mark = launch.word("began");
    let report = launch.word(REPORT);
    let found = launch.word("found");
    // A time stamp is only as fine as the kernel's tick, hence the pause.
    let before =
        format!("export DEVAGENT_JUNIT={report} DEVAGENT_LCOV={}\n: >{mark}; sleep 0.011\n", launch.word("cov"));
    let after = format!(
        "find . \\( -name node_modules -o -name .git -o -name site-packages \\) -prune -o -type f -name '*.xml' \
         -newer {mark} -exec grep -q '<testsuite' {{}} \\; -exec cat {{}} + >{found} 2>/dev/null\n\
         [ -e {report} ] || [ ! -s {found} ] || mv {found} {report}\n"
    );
    [before, after]
}

pub(super) fn read(launch: &Launch<'_>, results: &mut Results) -> Result<(), String> {
    let mut places: HashMap<(String, String), String> = HashMap::new();
    // Build tools run every test, but in a rerun only a few are looked at.
    let few: Vec<&str> =
        launch.request.only.iter().map(|id| function(id)).filter(|_| launch.request.only.len() <= 50).collect();
    let mut cases = Vec::new();
    let read = junit::read(&launch.read_report(REPORT)?, |entry| {
        let class = if entry.class.is_empty() { entry.suite.to_string() } else { entry.class };
        let place = places.entry((entry.file, class)).or_insert_with_key(|(file, class)| place(launch, file, class));
        // JUnit 5 writes `adds()`, and `adds(int)[1]` for a case.
        let name = match entry.name.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?.1))) {
            Some((name, case)) if !name.contains(' ') && (case.is_empty() || case.starts_with('[')) => {
                name.to_owned() + case
            }
            _ => entry.name,
        };
        let id = if place.is_empty() || *place == name { name } else { [place, "::", &name].concat() };
        if few.is_empty() || few.iter().any(|wanted| id.starts_with(wanted)) {
            cases.push((id, Case::new(entry.outcome, entry.output, entry.seconds)));
        }
    });
    results.add_all(cases);
    read
}

/// A class is named by its file where that can be found.
fn place(launch: &Launch<'_>, file: &str, class: &str) -> String {
    if !file.is_empty() {
        return [&launch.place(file), class].join("::").trim_end_matches("::").to_owned();
    }
    let (outer, inner) =
        class.split_once('$').map_or((class, String::new()), |(outer, inner)| (outer, format!("::{inner}")));
    let extensions = ["java", "kt", "scala", "groovy", "py"];
    let found =
        extensions.iter().find_map(|extension| launch.tree.find(&format!("{}.{extension}", outer.replace('.', "/"))));
    found.map_or_else(|| class.to_owned(), |path| format!("{path}{inner}"))
}
