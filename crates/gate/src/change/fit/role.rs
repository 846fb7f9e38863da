//! What one changed file is to the kinds of task.

use syntax::Source;
use workspace::paths::{file_name, stem};

use super::test_side::TestSide;
use crate::change::edits::{Edit, Version};
use crate::change::file_kind::FileKind;

/// Files that are no program, but that the product shows to its users.
const TEMPLATES: &[&str] = &["html", "htm", "css", "scss", "less", "jinja", "j2", "erb", "hbs", "ejs", "tmpl"];
const PICTURES: &[&str] = &["png", "jpg", "jpeg", "gif", "svg", "webp"];
/// Text files with one of these in their paths are read by tools or by the product.
const READ_BY_PROGRAMS: &[&str] =
    &["requirements", "constraints", "cmakelists", "version", "runtime", "robots", "src/", "data/", "templates/"];
const TOOL_SCRIPTS: &[&str] =
    &["setup.py", "noxfile.py", "dangerfile.js", "gulpfile.js", "gruntfile.js", "build.gradle.kts"];
const TOOL_FOLDERS: &[&str] =
    &[".github", ".gitlab", ".circleci", ".ci", "ci", ".husky", ".githooks", ".devcontainer", "doc", "docs"];

pub(super) enum Role {
    Prose,
    /// Only its comments or its layout differ.
    Comments,
    /// Configuration, CI, dependencies, data, or a version number in the code.
    Configuration,
    Tests,
    /// Product code, with the file's new text, in which any inline tests are as they were.
    Product(Option<String>),
}

impl Role {
    pub fn of(edit: &Edit, tests: &TestSide) -> Self {
        let path = edit.after.path.as_str();
        if tests.is_whole(path) {
            return if edit.keeps_code() { Self::Comments } else { Self::Tests };
        }
        if is_prose(path) {
            Self::Prose
        } else if edit.keeps_code() || only_line_comments_differ(edit) {
            Self::Comments
        } else if !is_program(edit) || serves_tools(path) || only_bumps_version(edit) {
            Self::Configuration
        } else {
            Self::of_code(edit, tests.is_mixed(path))
        }
    }

    fn of_code(edit: &Edit, is_mixed: bool) -> Self {
        let Some(after) = edit.after.source() else { return Self::Product(edit.after.text.clone()) };
        let path = &edit.after.path;
        let Some(before) = edit.before.source() else {
            let without_tests = Source::parse(path, "").map(|empty| after.with_tests_of(&empty));
            return if after.code().is_empty() { Self::Configuration } else { Self::Product(without_tests) };
        };
        if !is_mixed {
            return Self::Product(edit.after.text.clone());
        }
        let text = after.with_tests_of(before);
        let keeps_product = Source::parse(path, text.as_str()).is_some_and(|mixed| mixed.code() == before.code());
        if keeps_product { Self::Tests } else { Self::Product(Some(text)) }
    }
}

fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_prose(path: &str) -> bool {
    let extension = extension(path);
    let lower = path.to_lowercase();
    let is_in_docs = path.split('/').any(|folder| matches!(folder, "doc" | "docs"));
    FileKind::of(path) == FileKind::Prose
        || (extension == "txt" && !READ_BY_PROGRAMS.iter().any(|sign| lower.contains(sign)))
        || (PICTURES.contains(&extension) && (is_in_docs || !path.contains('/')))
        || (TEMPLATES.contains(&extension) && is_in_docs)
}

fn is_program(edit: &Edit) -> bool {
    let path = &edit.after.path;
    let is_script = |version: &Version| version.text.as_ref().is_some_and(|text| text.starts_with("#!"));
    FileKind::of(path) == FileKind::Code
        || TEMPLATES.contains(&extension(path))
        || is_script(&edit.before)
        || is_script(&edit.after)
}

/// Whether the file is configuration or CI that happens to be written in a programming language.
fn serves_tools(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let top = path.split_once('/').map(|(top, _)| top);
    let is_in_sources = path.split('/').any(|folder| matches!(folder, "src" | "lib" | "app"));
    let is_tools_own = name.contains(".config.") || (name.starts_with('.') && stem(path).ends_with("rc"));
    top.is_some_and(|top| TOOL_FOLDERS.contains(&top))
        || (!is_in_sources && (is_tools_own || TOOL_SCRIPTS.contains(&name.as_str())))
}

/// Compares whole lines, for the languages that have no grammar here.
fn only_line_comments_differ(edit: &Edit) -> bool {
    let texts = edit.before.text.as_deref().zip(edit.after.text.as_deref());
    edit.after.source().is_none()
        && texts.is_some_and(|(before, after)| before != after)
        && edit.keeps_uncommented_lines()
}

/// Whether each changed line gives a name with `version` in it another dotted number.
fn only_bumps_version(edit: &Edit) -> bool {
    let (Some(before), Some(after)) = (&edit.before.text, &edit.after.text) else { return false };
    let is_bump = |(old, new): (&str, &str)| {
        let declared = |line: &str| {
            let (name, value) = line.split_once(['=', ':'])?;
            let is_quoted_number = value.split(['"', '\'']).nth(1).is_some_and(|number| {
                number.contains('.') && number.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
            });
            let rest: Vec<&str> =
                value.split(['"', '\'']).enumerate().filter(|(at, _)| *at != 1).map(|(_, part)| part).collect();
            (name.to_lowercase().contains("version") && is_quoted_number).then(|| format!("{name}{}", rest.concat()))
        };
        old == new || declared(old).is_some_and(|declaration| Some(declaration) == declared(new))
    };
    before != after && before.lines().count() == after.lines().count() && before.lines().zip(after.lines()).all(is_bump)
}
