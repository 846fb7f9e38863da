//! Every set of requirements that one Python project declares, in whichever file.

use serde_json::Value;

use super::list_of;
use crate::error::Result;
use crate::paths::{folder, normalised};
use crate::projects::strings;
use crate::python::package;
use crate::tree::Tree;

/// Groups and lists can include one another in a circle.
const DEEPEST_INCLUDE: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    /// What the code itself needs.
    Runtime,
    Extra,
    /// A dependency group, or one of PDM's or pipenv's for development.
    Group,
    /// A Poetry group's lines give only names and ranges, and are of no use to pip.
    PoetryGroup,
    /// A file of requirements, by its path from the project's folder.
    List(String),
    /// What tox or hatch puts into the tests' environment.
    Loose,
}

#[derive(Debug, Clone)]
pub(crate) struct Set {
    pub kind: Kind,
    pub name: String,
    pub lines: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Declared {
    /// The project's own name, normalised.
    pub name: Option<String>,
    pub is_buildable: bool,
    pub pyproject: Value,
    pub sets: Vec<Set>,
    /// The extras, groups and lists that tox or hatch installs for the tests.
    pub named: Vec<String>,
    pub entry_points: String,
}

pub(crate) fn read_toml(tree: &Tree, path: &str) -> Result<Value> {
    Ok(toml::from_str(&tree.text(path)?.unwrap_or_default()).unwrap_or_default())
}

impl Declared {
    pub fn read(tree: &Tree, top: &str) -> Result<Self> {
        let text =
            |name: &str| Ok::<_, crate::error::WorkspaceError>(tree.text(&format!("{top}{name}"))?.unwrap_or_default());
        let toml = |name: &str| read_toml(tree, &format!("{top}{name}"));
        let pyproject = toml("pyproject.toml")?;
        let setup_cfg = text("setup.cfg")?;
        let mut this = Self {
            is_buildable: tree.has(&format!("{top}setup.py")) || pyproject.get("build-system").is_some(),
            ..Self::default()
        };
        this.read_pyproject(&pyproject);
        this.read_setup_cfg(&setup_cfg);
        this.read_setup_py(&text("setup.py")?);
        let pipfile = toml("Pipfile")?;
        this.add(Kind::Runtime, "", ranges(&pipfile["packages"]));
        this.add(Kind::Group, "dev", ranges(&pipfile["dev-packages"]));

        let tool = &pyproject["tool"];
        let legacy = tool["tox"]["legacy_tox_ini"].as_str().unwrap_or_default();
        this.read_tox_ini(&format!("{}\n{setup_cfg}\n{legacy}", text("tox.ini")?));
        for tox in [&toml("tox.toml")?, &tool["tox"]] {
            this.read_environment(&tox["env_run_base"]);
        }
        for hatch in [&toml("hatch.toml")?, &tool["hatch"]] {
            let own = ["hatch-test", "test", "tests", "default"].iter().find_map(|name| hatch["envs"].get(name));
            this.read_environment(own.unwrap_or(&Value::Null));
        }
        for path in tree.under(top) {
            let below = &path[top.len()..];
            let name = list_of(path).filter(|(owner, _)| *owner == top).map(|(_, name)| name);
            if name.is_some() || this.named.iter().any(|named| named == below) {
                let name = name.unwrap_or_else(|| below.to_owned());
                this.sets.push(Set { kind: Kind::List(below.to_owned()), name, lines: list(tree, path, 0)? });
            }
        }
        this.pyproject = pyproject;
        Ok(this)
    }

    fn add(&mut self, kind: Kind, name: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.sets.push(Set { kind, name: name.to_owned(), lines });
        }
    }

    fn read_pyproject(&mut self, pyproject: &Value) {
        let project = &pyproject["project"];
        let poetry = &pyproject["tool"]["poetry"];
        self.name = project["name"].as_str().or(poetry["name"].as_str()).and_then(package);
        self.is_buildable &= poetry["package-mode"] != false && pyproject["tool"]["uv"]["package"] != false;
        let entry_points = [&project["scripts"], &project["entry-points"], &poetry["scripts"], &poetry["plugins"]];
        self.entry_points = format!("{entry_points:?}");
        self.add(Kind::Runtime, "", strings(&project["dependencies"]));
        self.add(Kind::Runtime, "", ranges(&poetry["dependencies"]));
        for (name, lines) in fields(&project["optional-dependencies"]).chain(fields(&poetry["extras"])) {
            self.add(Kind::Extra, name, strings(lines));
        }
        // The requirements of dynamic extras are in files that only the build reads.
        for (name, _) in fields(&pyproject["tool"]["setuptools"]["dynamic"]["optional-dependencies"]) {
            self.sets.push(Set { kind: Kind::Extra, name: name.clone(), lines: Vec::new() });
        }
        let groups = &pyproject["dependency-groups"];
        for (name, _) in fields(groups) {
            self.add(Kind::Group, name, group(groups, name, 0));
        }
        for (name, lines) in fields(&pyproject["tool"]["pdm"]["dev-dependencies"]) {
            self.add(Kind::Group, name, strings(lines));
        }
        self.add(Kind::Group, "dev", strings(&pyproject["tool"]["uv"]["dev-dependencies"]));
        for (name, group) in fields(&poetry["group"]) {
            self.add(Kind::PoetryGroup, name, ranges(&group["dependencies"]));
        }
        self.add(Kind::PoetryGroup, "dev", ranges(&poetry["dev-dependencies"]));
    }

    fn read_setup_cfg(&mut self, text: &str) {
        self.name = self.name.take().or_else(|| package(option(text, "metadata", "name").first()?));
        self.entry_points += &format!("{:?}", section(text, "options.entry_points"));
        self.add(Kind::Runtime, "", option(text, "options", "install_requires"));
        self.add(Kind::Loose, "test", option(text, "options", "tests_require"));
        for (name, lines) in section(text, "options.extras_require") {
            self.add(Kind::Extra, &name, lines);
        }
    }

    /// Only lists that are written out can be read without running it.
    fn read_setup_py(&mut self, text: &str) {
        let after = |word: &str| text.split_once(word).map_or("", |(_, rest)| rest);
        self.add(Kind::Runtime, "", literal_list(after("install_requires")));
        self.add(Kind::Loose, "test", literal_list(after("tests_require")));
        let extras = after("extras_require").split('}').next().unwrap_or_default();
        let mut rest = extras;
        while let Some((before, value)) = rest.split_once("\":").or_else(|| rest.split_once("':")) {
            let name = before.rsplit(['"', '\'']).next().unwrap_or_default();
            if package(name).is_some() && !name.contains(':') {
                self.sets.push(Set { kind: Kind::Extra, name: name.to_owned(), lines: literal_list(value) });
            }
            rest = value;
        }
    }

    fn read_tox_ini(&mut self, text: &str) {
        for key in ["extras", "dependency_groups"] {
            let lines = option(text, "testenv", key);
            self.named.extend(lines.iter().flat_map(|line| line.split(',')).map(|name| name.trim().to_owned()));
        }
        let mut lines = Vec::new();
        for line in option(text, "testenv", "deps") {
            let reference = line.strip_prefix("{[").and_then(|rest| rest.strip_suffix('}')?.split_once(']'));
            lines.extend(reference.map_or_else(|| vec![line.clone()], |(other, key)| option(text, other, key)));
        }
        self.add_test_requirements(&lines);
    }

    /// Reads one of tox's or hatch's environments from TOML.
    fn read_environment(&mut self, environment: &Value) {
        for key in ["extras", "features", "dependency_groups", "dependency-groups"] {
            self.named.extend(strings(&environment[key]));
        }
        let lines = ["deps", "dependencies", "extra-dependencies"].map(|key| strings(&environment[key]));
        self.add_test_requirements(&lines.concat());
    }

    fn add_test_requirements(&mut self, lines: &[String]) {
        let mut plain = Vec::new();
        for line in lines {
            let line = line.replace("{toxinidir}", ".").replace("{tox_root}", ".").replace("{/}", "/");
            if let Some(path) = included_list(&line) {
                self.named.push(normalised(path));
            } else if let Some(extras) = line.trim_start_matches("-e").trim().strip_prefix(".[") {
                self.named.extend(extras.trim_end_matches(']').split(',').map(|name| name.trim().to_owned()));
            } else if let Some((_, conditional)) = line.split_once(": ") {
                // Each of tox's environments has its own version, and any will do if the tests import the package.
                self.add(Kind::Loose, "conditional", package(conditional).into_iter().collect());
            } else if !line.contains('{') && !line.starts_with('-') {
                plain.push(line);
            }
        }
        self.add(Kind::Loose, "test", plain);
    }
}

fn fields(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// Reads the requirements in a table of Poetry's or pipenv's. A package that is not needed everywhere gets a marker.
fn ranges(table: &Value) -> Vec<String> {
    const CONDITIONS: [&str; 5] = ["optional", "markers", "python", "platform", "sys_platform"];
    let line = |(name, value): (&String, &Value)| {
        let is_conditional = value.is_array() || CONDITIONS.iter().any(|key| value.get(key).is_some());
        let range = value.as_str().or(value["version"].as_str()).unwrap_or_default();
        format!("{name} {range}{}", if is_conditional { ";" } else { "" })
    };
    fields(table).filter(|(name, _)| *name != "python").map(line).collect()
}

fn group(groups: &Value, name: &str, depth: usize) -> Vec<String> {
    let mut lines = strings(&groups[name]);
    if depth < DEEPEST_INCLUDE {
        let included = groups[name].as_array().into_iter().flatten().filter_map(|item| item["include-group"].as_str());
        lines.extend(included.flat_map(|other| group(groups, other, depth + 1)));
    }
    lines
}

fn included_list(line: &str) -> Option<&str> {
    let path = line.strip_prefix("--requirement").or_else(|| line.strip_prefix("-r"))?;
    path.trim_start_matches('=').split_whitespace().next()
}

/// The lines of a file of requirements, with those of the files that it includes.
fn list(tree: &Tree, path: &str, depth: usize) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for line in tree.text(path)?.unwrap_or_default().lines().map(str::trim) {
        match included_list(line) {
            Some(other) if depth < DEEPEST_INCLUDE => {
                lines.extend(list(tree, &normalised(&format!("{}{other}", folder(path))), depth + 1)?);
            }
            _ => lines.push(line.to_owned()),
        }
    }
    Ok(lines)
}

/// The strings of the Python list that the text assigns.
fn literal_list(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let Some(mut rest) = text.trim_start_matches([' ', '=', ':', '"', '\'']).strip_prefix('[') else { return lines };
    loop {
        rest = rest.trim_start_matches(|character: char| character.is_whitespace() || character == ',');
        let parts = match rest.chars().next() {
            Some('#') => rest.split_once('\n').map(|(_, after)| ("", after)),
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote),
            _ => None,
        };
        let Some((line, after)) = parts else { return lines };
        if !line.is_empty() {
            lines.push(line.to_owned());
        }
        rest = after;
    }
}

/// The options of a section of an INI file, each with the lines of its value.
fn section(text: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let heading = format!("[{name}]");
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().skip_while(|line| line.trim() != heading);
    let margin = lines.next().map_or(0, indent);
    let mut options: Vec<(String, Vec<String>)> = Vec::new();
    for line in lines.take_while(|line| !line.trim_start().starts_with('[')) {
        let mut value = line.split(" #").next().unwrap_or_default().trim();
        if value.starts_with(['#', ';']) {
            continue;
        }
        if let Some((key, first)) = value.split_once('=').filter(|_| indent(line) <= margin) {
            options.push((key.trim().to_owned(), Vec::new()));
            value = first.trim();
        }
        if let Some((_, values)) = options.last_mut().filter(|_| !value.is_empty()) {
            values.push(value.to_owned());
        }
    }
    options
}

fn option(text: &str, name: &str, key: &str) -> Vec<String> {
    section(text, name).into_iter().find(|(other, _)| other == key).map(|(_, lines)| lines).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Declared;

    fn sets(read: impl Fn(&mut Declared)) -> Vec<String> {
        let mut declared = Declared::default();
        read(&mut declared);
        let sets = declared.sets.iter().map(|set| format!("{:?} {}: {}", set.kind, set.name, set.lines.join(" ")));
        sets.chain(declared.named).collect()
    }

    #[test]
    fn setuptools_files_give_their_requirements() {
        let settings = "[options]\ninstall_requires =\n  a>=1\n  b\nzip_safe = no\n[options.extras_require]\nci = c\n";
        assert_eq!(sets(|declared| declared.read_setup_cfg(settings)), ["Runtime : a>=1 b", "Extra ci: c"]);
        let script = "setup(install_requires=['a[x]', # why\n \"b\"], extras_require={'tests': ['c'], 'all': ALL})";
        assert_eq!(
            sets(|declared| declared.read_setup_py(script)),
            ["Runtime : a[x] b", "Extra tests: c", "Extra all: "]
        );
    }

    #[test]
    fn tox_gives_what_every_environment_has() {
        let text = "[base]\ndeps = a\n[testenv]\nextras = x, y\ndeps =\n  {[base]deps}\n  old: b<2\n  -r{toxinidir}/ci.txt\n\
                    [testenv:docs]\ndeps = sphinx\n";
        let expected = ["Loose conditional: b", "Loose test: a", "x", "y", "ci.txt"];
        assert_eq!(sets(|declared| declared.read_tox_ini(text)), expected);
    }
}
