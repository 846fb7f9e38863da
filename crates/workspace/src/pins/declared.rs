//! Reads the versions that a project asks for.

use semver::{Version, VersionReq};

use super::{Tool, numbers, version_in};
use crate::error::Result;
use crate::paths::file_name;
use crate::tree::Tree;

/// Among the files in one folder, the earlier in this list decides.
const FILES: [&str; 9] = [
    ".nvmrc",
    ".node-version",
    ".ruby-version",
    ".java-version",
    ".sdkmanrc",
    "mise.toml",
    ".mise.toml",
    ".tool-versions",
    "package.json",
];
/// The names of Node's long-term releases, which are the even ones from 4 on.
const LONG_TERM: [&str; 11] =
    ["argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton"];

pub(super) struct Pin {
    pub tool: Tool,
    pub file: String,
    pub written: String,
    /// A version in any one of these ranges will do.
    ranges: Vec<VersionReq>,
}

impl Pin {
    /// `None` for what names no version, such as `system`, `lts/*` or a path.
    fn parse(tool: Tool, file: &str, written: &str) -> Option<Self> {
        let written = written.trim();
        let ranges = match tool {
            Tool::Node => node_ranges(written)?,
            Tool::Ruby => vec![ruby_range(written)?],
            // Vendors number their updates in ways of their own, and the feature release is what a build needs.
            Tool::Java => vec![starting_with(numbers(tool, written).get(..1)?)?],
        };
        Some(Self { tool, file: file.to_owned(), written: written.to_owned(), ranges })
    }

    pub fn is_met_by(&self, version: &Version) -> bool {
        self.ranges.iter().any(|range| range.matches(version))
    }

    /// Whether the pin is this very version, and not only one that allows it.
    pub fn names(&self, version: &Version) -> bool {
        self.tool == Tool::Java && version_in(self.tool, &self.written).as_ref() == Some(version)
    }
}

/// Finds at most one pin for each tool: the one that is nearest to the top.
pub(super) fn pins(base: &Tree) -> Result<Vec<Pin>> {
    let mut files: Vec<String> = FILES.iter().flat_map(|name| base.outermost(name)).map(str::to_owned).collect();
    files.sort_by_key(|path| path.matches('/').count());
    let mut pins: Vec<Pin> = Vec::new();
    for (file, text) in files.iter().zip(base.texts(&files)?) {
        for pin in pins_in(file, &text.unwrap_or_default()) {
            if pins.iter().all(|earlier| earlier.tool != pin.tool) {
                pins.push(pin);
            }
        }
    }
    Ok(pins)
}

fn pins_in(file: &str, text: &str) -> Vec<Pin> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split('#').next());
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    let pin = |name: &str, written: &str| Pin::parse(tool_named(name)?, file, written);
    let only_line = |name: &str| lines.clone().take(1).filter_map(|line| pin(name, line)).collect();
    match file_name(file) {
        ".nvmrc" | ".node-version" => only_line("node"),
        ".ruby-version" => only_line("ruby"),
        ".java-version" => only_line("java"),
        ".sdkmanrc" => {
            let settings = lines.clone().filter_map(|line| line.split_once('='));
            settings.filter_map(|(name, written)| pin(name.trim(), written)).collect()
        }
        ".tool-versions" => {
            let rows = lines.clone().map(str::split_whitespace);
            rows.filter_map(|mut words| pin(words.next()?, words.next()?)).collect()
        }
        "package.json" => {
            let manifest: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            ["volta", "engines"].iter().filter_map(|table| pin("node", manifest[table]["node"].as_str()?)).collect()
        }
        _ => {
            let settings: toml::Table = text.parse().unwrap_or_default();
            let tools = settings.get("tools").and_then(toml::Value::as_table).into_iter().flatten();
            tools.filter_map(|(name, value)| pin(name, mise_version(value)?)).collect()
        }
    }
}

fn tool_named(name: &str) -> Option<Tool> {
    match name.trim_start_matches("core:") {
        "node" | "nodejs" => Some(Tool::Node),
        "ruby" => Some(Tool::Ruby),
        "java" => Some(Tool::Java),
        _ => None,
    }
}

/// mise takes a version, a table with one, or a list of either, whose first is the one in use.
fn mise_version(value: &toml::Value) -> Option<&str> {
    let first = value.get(0).unwrap_or(value);
    first.get("version").unwrap_or(first).as_str()
}

fn starting_with(numbers: &[u64]) -> Option<VersionReq> {
    let parts: Vec<String> = numbers.iter().map(u64::to_string).collect();
    VersionReq::parse(&format!("={}", parts.join("."))).ok()
}

/// Other implementations, such as `jruby`, have version numbers of their own, and are left to their managers.
fn ruby_range(written: &str) -> Option<VersionReq> {
    let version = written.trim_start_matches("ruby-");
    if !version.starts_with(|character: char| character.is_ascii_digit()) {
        return None;
    }
    starting_with(&numbers(Tool::Ruby, version))
}

fn node_ranges(written: &str) -> Option<Vec<VersionReq>> {
    if let Some(name) = written.strip_prefix("lts/").or_else(|| written.strip_prefix("lts-")) {
        let (_, major) =
            LONG_TERM.iter().zip((4_u64..).step_by(2)).find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        return Some(vec![starting_with(&[major])?]);
    }
    written.split("||").map(npm_range).collect()
}

/// The library follows Cargo's rules, which want commas between the bounds and take a bare version for a range.
fn npm_range(range: &str) -> Option<VersionReq> {
    let range = range.replace('v', "");
    if let Some((least, most)) = range.split_once(" - ") {
        return VersionReq::parse(&format!(">={least}, <={most}")).ok();
    }
    let mut bounds = Vec::new();
    let mut words = range.split_whitespace();
    while let Some(word) = words.next() {
        if word.chars().all(|character| "<>=^~".contains(character)) {
            bounds.push(format!("{word}{}", words.next()?));
        } else if word.starts_with(|character: char| character.is_ascii_digit()) {
            bounds.push(format!("={word}"));
        } else {
            bounds.push(word.to_owned());
        }
    }
    VersionReq::parse(&bounds.join(", ")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_says_which_versions_will_do() {
        for (file, text, tool, met, unmet) in [
            (".nvmrc", "# Ours\nv20\n", Tool::Node, "20.11.1", "22.0.0"),
            (".nvmrc", "lts/iron", Tool::Node, "20.1.0", "18.1.0"),
            (".node-version", "20.11.1\r\n", Tool::Node, "20.11.1", "20.11.2"),
            (
                "package.json",
                r#"{"volta": {"node": "18.2.0"}, "engines": {"node": "*"}}"#,
                Tool::Node,
                "18.2.0",
                "18.3.0",
            ),
            ("package.json", r#"{"engines": {"node": ">= 18.12 <21"}}"#, Tool::Node, "20.9.0", "21.0.0"),
            ("package.json", r#"{"engines": {"node": "^16.1 || 20.x"}}"#, Tool::Node, "20.9.0", "18.0.0"),
            ("package.json", r#"{"engines": {"node": "18 - 20"}}"#, Tool::Node, "20.9.0", "21.0.0"),
            (".ruby-version", "ruby-3.2", Tool::Ruby, "3.2.4", "3.3.0"),
            (".java-version", "1.8", Tool::Java, "8.0.0", "11.0.0"),
            (".java-version", "openjdk64-17.0.2", Tool::Java, "17.0.9", "21.0.0"),
            (".sdkmanrc", "maven=3.9.6\njava=21.0.2-tem", Tool::Java, "21.0.5", "17.0.0"),
            (".tool-versions", "python 3.12\nnodejs 22.1.0 20.0.0 # two", Tool::Node, "22.1.0", "20.0.0"),
            (".tool-versions", "java graalvm-22.3.0+java17", Tool::Java, "17.0.5", "22.3.0"),
            ("mise.toml", "[tools]\nruby = [{ version = '3.3' }, '2.7']", Tool::Ruby, "3.3.1", "2.7.0"),
            ("mise.toml", "[tools]\njava = 'temurin-21'", Tool::Java, "21.0.1", "17.0.1"),
        ] {
            let pin = pins_in(file, text).into_iter().next().unwrap_or_else(|| panic!("no pin in {text}"));
            assert_eq!(pin.tool, tool, "{text}");
            assert!(pin.is_met_by(&met.parse().unwrap()) && !pin.is_met_by(&unmet.parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn what_names_no_version_is_no_pin() {
        for (file, text) in [
            (".nvmrc", "lts/*"),
            (".nvmrc", "../../../.ssh"),
            (".nvmrc", ""),
            (".ruby-version", "jruby-9.4.5.0"),
            (".tool-versions", "nodejs path:/home/me/20\nruby system\njava"),
            ("package.json", "[]"),
            ("mise.toml", "tools = 3"),
        ] {
            assert!(pins_in(file, text).is_empty(), "{text}");
        }
    }
}
