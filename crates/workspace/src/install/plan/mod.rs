//! How a project's packages are installed: the command for a person, and the script for a layer.

mod mirrors;
mod node;
mod python;

use std::path::PathBuf;

use protocol::text::shell_word;

pub(super) use self::mirrors::names_withheld;
pub(super) use self::node::{recopy, regenerate};
pub use self::python::how_to_add;
pub(super) use self::python::{INDEX_IS_DOWN, INDEX_REFUSES};
use crate::commands::in_folder_of;
use crate::error::Result;
use crate::project_env::ProjectEnv;
use crate::projects::{Ecosystem, Project};
use crate::tree::Tree;

const BUNDLE: &str = "vendor/bundle";
const MAVEN_HOME: &str = ".repository";
const GRADLE_HOME: &str = ".gradle-home";

/// Surefire fetches its provider only when it finds a test class, so this names every class and no test.
const MAVEN_FETCH: &str = "--batch-mode --quiet test '-Dtest=*#noSuchTest' -DfailIfNoTests=false \
                           -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.compiler.failOnError=false";
/// Gradle resolves a task's inputs before it runs the task, so no test has to run.
const GRADLE_FETCH: &str = "allprojects {
    tasks.withType(JavaCompile) { options.failOnError = false }
    tasks.withType(Test) { doFirst { throw new StopExecutionException() } }
}";
/// `mvn` splits `MAVEN_OPTS` at spaces. Java's own variable takes quotes, but makes every JVM print a notice.
const MAVEN_EXPORTS: &str = r#"export MAVEN_USER_HOME="$PWD/.repository"; case $PWD in *' '*) export JDK_JAVA_OPTIONS="$JDK_JAVA_OPTIONS '-Dmaven.repo.local=$MAVEN_USER_HOME/repository'";; *) export MAVEN_OPTS="$MAVEN_OPTS -Dmaven.repo.local=$MAVEN_USER_HOME/repository";; esac; "#;
/// The user's settings choose the mirror, so the new home needs them.
const GRADLE_SETTINGS: &str = r#"mkdir -p .gradle-home; own=${GRADLE_USER_HOME:-$HOME/.gradle}
for name in gradle.properties init.gradle init.gradle.kts init.d; do
  [ ! -e "$own/$name" ] || cp -RL "$own/$name" .gradle-home || exit
done
[ ! -d "$own/jdks" ] || ln -s "$own/jdks" .gradle-home/jdks
"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lock {
    /// The lock file says what is installed, as it does for the base.
    Frozen,
    /// The lock file may be updated, since a change's manifests may be ahead of it.
    Updated,
}

#[derive(Default)]
pub(super) struct InstallPlan {
    /// The command that a person would run at the top of the checkout, to the same effect.
    pub command: String,
    /// The program without which it cannot start.
    pub program: &'static str,
    /// What the installer's sandbox runs, at the top of the tree.
    pub script: String,
    /// The folders in the tree that it fills. A virtual environment comes first.
    pub folders: Vec<String>,
    /// What the first of them starts as a copy of.
    pub seed: Option<PathBuf>,
    /// A line of shell that sends later commands to those folders.
    pub exports: String,
    pub uses_pip: bool,
}

impl InstallPlan {
    pub fn of(project_env: &ProjectEnv, project: &Project, tree: &Tree, lock: Lock) -> Result<Self> {
        let top = &project.top;
        let roots = project.roots(tree);
        let plain = |program, command: &str| {
            let command = in_each(&roots, |_| command.to_owned());
            Self { script: command.clone(), command, program, ..Self::default() }
        };
        Ok(match project.ecosystem {
            Ecosystem::Python => python::plan(project_env, project, tree, lock)?,
            Ecosystem::Node => node::plan(project_env, top, tree, lock),
            Ecosystem::Cargo => plain("cargo", "cargo fetch"),
            Ecosystem::Go if lock == Lock::Frozen => plain("go", "go mod download"),
            Ecosystem::Go => plain("go", "go mod tidy"),
            Ecosystem::Ruby => {
                let exports = format!("export BUNDLE_PATH={BUNDLE}; ");
                Self {
                    script: format!(
                        "{}{exports}{}",
                        mirrors::for_bundler(project_env),
                        in_folder_of(top, "bundle install")
                    ),
                    folders: vec![format!("{top}{BUNDLE}")],
                    exports,
                    ..plain("bundle", &format!("bundle config set --local path {BUNDLE} && bundle install"))
                }
            }
            Ecosystem::Php => {
                let update = if lock == Lock::Updated { " || composer update" } else { "" };
                let plan = plain("composer", &format!("composer install{update}"));
                let settings = mirrors::for_composer(project_env);
                let script = format!("{settings}export COMPOSER_NO_INTERACTION=1\n{}", plan.script);
                Self { script, folders: vec![format!("{top}vendor")], ..plan }
            }
            Ecosystem::Maven => Self {
                command: in_each(&roots, |root| format!("{} {MAVEN_FETCH}", maven(project_env, tree, root))),
                program: if roots.iter().all(|root| tree.has(&format!("{root}mvnw"))) { "java" } else { "mvn" },
                script: format!("{MAVEN_EXPORTS}{}", jvm_fetch(project_env, project, tree, "")),
                folders: vec![MAVEN_HOME.to_owned()],
                exports: MAVEN_EXPORTS.to_owned(),
                ..Self::default()
            },
            Ecosystem::Gradle => {
                let exports = format!("export GRADLE_USER_HOME=\"$PWD/{GRADLE_HOME}\"; ");
                let has_wrappers = roots.iter().all(|root| tree.has(&format!("{root}gradlew")));
                Self {
                    command: in_each(&roots, |root| format!("{} test", gradle(tree, root))),
                    program: if has_wrappers { "java" } else { "gradle" },
                    script: format!("{GRADLE_SETTINGS}{exports}{}", jvm_fetch(project_env, project, tree, "")),
                    folders: vec![GRADLE_HOME.to_owned()],
                    exports,
                    ..Self::default()
                }
            }
        })
    }
}

/// A script that fails, with no network, if the toolchain has not all that the tree needs.
pub(super) fn probe(project_env: &ProjectEnv, project: &Project, tree: &Tree) -> Option<String> {
    let command = match project.ecosystem {
        Ecosystem::Python | Ecosystem::Node | Ecosystem::Php => return None,
        Ecosystem::Maven | Ecosystem::Gradle => return Some(jvm_fetch(project_env, project, tree, " --offline")),
        Ecosystem::Cargo => "cargo tree --offline --workspace >/dev/null",
        Ecosystem::Go => "GOPROXY=off go list -deps -test ./... >/dev/null",
        Ecosystem::Ruby => "bundle check --dry-run",
    };
    Some(in_each(&project.roots(tree), |_| command.to_owned()))
}

/// Maven and Gradle learn what the tests need only by building them.
fn jvm_fetch(project_env: &ProjectEnv, project: &Project, tree: &Tree, options: &str) -> String {
    let roots = project.roots(tree);
    if project.ecosystem == Ecosystem::Maven {
        return in_each(&roots, |root| format!("{}{options} {MAVEN_FETCH}", maven(project_env, tree, root)));
    }
    let fetch =
        |root: &str| format!("{}{options} --no-daemon --quiet --init-script \"$init\" test", gradle(tree, root));
    format!(
        "export GRADLE_USER_HOME=\"${{GRADLE_USER_HOME:-$HOME/.gradle}}\"\n\
         init=$(mktemp -d)/fetch.gradle; printf '%s\\n' {} >\"$init\"\n{}",
        shell_word(GRADLE_FETCH),
        in_each(&roots, fetch)
    )
}

fn maven(project_env: &ProjectEnv, tree: &Tree, root: &str) -> &'static str {
    if tree.has(&format!("{root}mvnw")) && !project_env.tools.has("mvn") { "./mvnw" } else { "mvn" }
}

fn gradle(tree: &Tree, root: &str) -> &'static str {
    if tree.has(&format!("{root}gradlew")) { "./gradlew" } else { "gradle" }
}

fn in_each(roots: &[String], command: impl Fn(&str) -> String) -> String {
    let commands: Vec<String> = roots.iter().map(|root| in_folder_of(root, &command(root))).collect();
    one_after_another(&commands)
}

/// Joins the commands into one that runs each from the top of the checkout.
pub(super) fn one_after_another(commands: &[String]) -> String {
    if let [only] = commands {
        return only.clone();
    }
    commands.iter().map(|command| format!("({command})")).collect::<Vec<_>>().join(" && ")
}
