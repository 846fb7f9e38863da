//! The suites of Ruby, PHP and Perl.

use std::collections::BTreeSet;

use workspace::Tree;
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, folder};

use super::GuessInputs;
use super::declared::literal;
use crate::check::Check;

const RUBY: &[&str] = &["rb", "erb", "rake", "gemspec"];
/// Loads each file that follows it, which is what Rake's task for tests does.
const LOAD_FILES: &str =
    r#"-e 'Dir["{test,spec}/**/{test_*,*_test,spec_*,*_spec}.rb"].sort.each { |file| require "./#{file}" }'"#;
const PHPUNIT_FILES: &[&str] = &["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

pub(super) fn checks(project: &GuessInputs<'_>) -> Vec<Check> {
    let tree = project.tree;
    let ruby = tops(tree, &["Gemfile"]).into_iter().flat_map(|top| ruby(project, top));
    let php = tops(tree, &["composer.json"]).into_iter().filter_map(|top| php(project, top));
    ruby.chain(php).chain(perl(project)).collect()
}

/// The folders of the outermost of those manifests, or else the top.
fn tops<'a>(tree: &'a Tree, manifests: &[&'a str]) -> BTreeSet<&'a str> {
    let tops: BTreeSet<&str> = manifests.iter().flat_map(|name| tree.outermost(name)).map(folder).collect();
    if tops.is_empty() { [""].into() } else { tops }
}

fn ruby(project: &GuessInputs<'_>, top: &str) -> Vec<Check> {
    let tree = project.tree;
    let has = |name: &str| tree.has(&format!("{top}{name}"));
    let has_files = |below: &str| tree.under(&format!("{top}{below}/")).any(|path| path.strip_suffix(".rb").is_some());
    // Bundler refuses to start without every gem in the Gemfile, though the tests may need few of them.
    let with_and_without_bundler = |commands: &[String]| {
        let bundled = commands.iter().filter(|_| has("Gemfile")).map(|command| format!("bundle exec {command}"));
        bundled.chain(commands.iter().cloned()).map(|command| in_folder_of(top, &command)).collect::<Vec<_>>()
    };
    let uses_minitest = |below: &str| tree.mentions(&[&format!("{top}{below}/*.rb")], "minitest|test.unit");
    let uses_rspec = has_files("spec") && (has(".rspec") || !uses_minitest("spec"));
    let mut checks = Vec::new();
    if uses_rspec {
        checks.extend(project.check(RUBY, with_and_without_bundler(&["rspec".into()])));
    }
    let is_test = |path: &str| crate::change::split::is_test_file(path) && path.strip_suffix(".rb").is_some();
    if tree.under(&format!("{top}test/")).any(is_test) || (has_files("spec") && !uses_rspec) {
        let has_task = tree.mentions(&[&format!("{top}Rakefile")], "TestTask|task.{1,3}test");
        let mut commands = Vec::from_iter(has_task.then(|| "rake test".to_owned()));
        commands.push(format!("ruby -Ilib -Itest -Ispec {LOAD_FILES}"));
        let rails = has("bin/rails").then(|| in_folder_of(top, "bin/rails test"));
        checks.extend(project.check(RUBY, rails.into_iter().chain(with_and_without_bundler(&commands))));
    }
    checks
}

fn php(project: &GuessInputs<'_>, top: &str) -> Option<Check> {
    let tree = project.tree;
    let is_configured = PHPUNIT_FILES.iter().any(|name| tree.has(&format!("{top}{name}")));
    let is_tested = |below: &&str| tree.under(&format!("{top}{below}/")).any(|path| path.ends_with("Test.php"));
    let target = if is_configured {
        String::new()
    } else {
        format!(" {}", ["tests", "test", "Tests"].into_iter().find(is_tested)?)
    };
    let is_pests = tree.has(&format!("{top}tests/Pest.php"));
    let programs: &[&str] = if is_pests { &["vendor/bin/pest"] } else { &["vendor/bin/phpunit", "phpunit"] };
    let usual = programs.iter().map(|program| in_folder_of(top, &format!("{program}{target}")));
    let own = project.declared.tests().filter(|step| file_name(&step.words[0]) == "phpunit" && step.folder == top);
    project.check(&["php"], usual.chain(own.filter_map(literal).take(1)))
}

fn perl(project: &GuessInputs<'_>) -> Option<Check> {
    let tree = project.tree;
    tree.under("t/").find(|path| path.strip_suffix(".t").is_some())?;
    let after_build = tree.has("Makefile.PL").then(|| "perl Makefile.PL && make && prove -br t".to_owned());
    let is_compiled = tree.files.iter().any(|path| path.strip_suffix(".xs").is_some());
    let plain = (!is_compiled || after_build.is_none()).then(|| "prove -lr t".to_owned());
    project.check(&["pl", "pm", "t", "xs"], plain.into_iter().chain(after_build))
}
