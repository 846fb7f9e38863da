//! The user's settings for toolchains, less their logins, so that an installer still uses the user's registry.

use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::addresses::{self, WITHHELD};
use crate::logins::{has_token, is_like_password, is_local_path, is_login_name, may_hold_login, words};
use crate::tree::{self, children};
use crate::user_folders::usual_place;
use crate::visibility::Visibility;
use secrets::is_secret_variable;

/// The usual places of settings files in the home folder.
const USUAL: &str = ".npmrc,.yarnrc,.yarnrc.yml,.config/pnpm/rc,.config/pnpm/config.yaml,.bunfig.toml,.pip/pip.conf,\
                     .config/pip/pip.conf,.config/uv/uv.toml,.config/pypoetry/config.toml,.config/pdm/config.toml,\
                     .condarc,.mambarc,.config/go/env,.m2/settings.xml,.m2/toolchains.xml,.gemrc,.bundle/config,.config/nix/nix.conf,\
                     .asdfrc,.config/mise/config.toml,.config/mise/settings.toml,\
                     Library/Application Support/pip/pip.conf,Library/Application Support/go/env,\
                     Library/Application Support/pypoetry/config.toml";
/// The variables that name a settings file.
const VARIABLES: &str = "PIP_CONFIG_FILE NPM_CONFIG_USERCONFIG npm_config_userconfig \
                                    NPM_CONFIG_GLOBALCONFIG UV_CONFIG_FILE CONDARC GOENV MISE_GLOBAL_CONFIG_FILE";
/// Toolchains look for these in every folder above a project.
const INHERITED: &str = ".tool-versions .python-version .node-version .nvmrc .ruby-version .java-version .go-version \
                         rust-toolchain rust-toolchain.toml mise.toml .mise.toml .cargo/config.toml .cargo/config";
/// The endings of the names of settings whose value may be a path that the toolchain reads.
const PATH_SETTINGS: &str = "cert cafile cafilepath cainfo ssl_verify links index-url registry directory repository \
                             store-dir cache-dir nodedir java.home jdkhome linker wrapper gopath gomodcache goproxy \
                             bundle_path";
/// The endings of the names of settings that choose a registry.
const REGISTRY_SETTINGS: &str = "registry registryserver index-url index_url goproxy channel_alias";
/// A table with one of these keys describes a package or a registry, whose name may well be `oauth2`.
const SOURCE_KEYS: [&str; 5] = ["path", "git", "index", "registry", "url"];
/// The files that choose a registry for an image's installers, each with the variable that moves it, or "".
const FOR_IMAGE: [(&str, &str); 7] = [
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("", ".yarnrc"),
    ("", ".yarnrc.yml"),
    ("", ".pip/pip.conf"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
    ("GOENV", ".config/go/env"),
];
/// Anything else in `gradle.properties` is the user's own, and most often a login.
const GRADLE_PREFIXES: [&str; 4] = ["org.gradle.", "systemProp.", "kotlin.", "android."];
/// Bundler keeps a login under the name of its host, which no rule could tell from a setting's.
const BUNDLER_PREFIXES: [&str; 5] =
    ["---", "BUNDLE_PATH", "BUNDLE_WITH", "BUNDLE_MIRROR__", "BUNDLE_FORCE_RUBY_PLATFORM"];
const MAX_BYTES: u64 = 1 << 20;

/// Gives commands a stand-in for each of the user's files, and returns the paths that those name.
pub(crate) fn show(visibility: &mut Visibility, env: &Environment, checkout: &Path) -> Vec<PathBuf> {
    let mut files = files(env, checkout);
    let for_java = visibility.user_folders.account_home.iter().map(|home| home.join(".m2/settings.xml"));
    files.extend(for_java.filter(|file| file.is_file()));
    files.sort();
    files.dedup();
    let mut named = Vec::new();
    for file in files {
        let text = text_without_logins(&file);
        named.extend(paths_in(&text, env));
        visibility.stand_in(&file, text);
    }
    named
}

/// The text of a settings file, without its logins.
pub fn text_without_logins(file: &Path) -> String {
    without_logins(file, &read(file))
}

/// The settings for an image's installers, each with its place in the home. The host's paths mean nothing there.
pub(crate) fn for_image(env: &Environment) -> Vec<(&'static Path, String)> {
    let is_portable = |line: &&str| is_registry_setting(setting_name(line)) || !words(line).any(is_local_path);
    let mut all = Vec::new();
    for (variable, usual) in FOR_IMAGE {
        let file = env.get(variable).map(PathBuf::from).or_else(|| usual_place(env, usual));
        if let Some(file) = file.filter(|file| file.is_file()) {
            let text = text_without_logins(&file).lines().filter(is_portable).flat_map(|line| [line, "\n"]).collect();
            all.push((Path::new(usual), text));
        }
    }
    all
}

/// The user's settings files that apply to the checkout.
pub(crate) fn files(env: &Environment, checkout: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = USUAL.split(',').filter_map(|relative| usual_place(env, relative)).collect();
    files.extend(VARIABLES.split(' ').filter_map(|name| env.get(name)).map(PathBuf::from));
    for folder in checkout.ancestors().skip(1).chain(env.get("HOME").map(Path::new)) {
        files.extend(INHERITED.split(' ').map(|name| folder.join(name)));
    }
    if let Some(cargo) = env.get("CARGO_HOME").map(Path::new) {
        files.extend([cargo.join("config.toml"), cargo.join("config")]);
    }
    if let Some(gradle) = env.get("GRADLE_USER_HOME").map(PathBuf::from).or_else(|| usual_place(env, ".gradle")) {
        files.extend([gradle.join("gradle.properties"), gradle.join("init.gradle"), gradle.join("init.gradle.kts")]);
        files.extend(children(&gradle.join("init.d")));
    }
    files.retain(|file| file.is_file());
    files
}

/// Replaces a file that is visible already, if it holds a login.
pub(crate) fn take_logins_out(visibility: &mut Visibility, file: &Path) {
    let text = read(file);
    let harmless = without_logins(file, &text);
    let lines = |text: &str| {
        let text = without_spans(text, "<!--", "-->");
        text.lines()
            .filter(|line| !is_blank_or_comment(line))
            .flat_map(str::split_whitespace)
            .collect::<String>()
            .replace("<servers></servers>", "")
    };
    if lines(&harmless) != lines(&text) {
        visibility.stand_in(file, harmless);
    }
}

/// Replaces a visible script with a copy that lacks the unwanted lines, if it has any.
pub(crate) fn take_lines_out(visibility: &mut Visibility, file: &Path, is_unwanted: fn(&str) -> bool) {
    let text = read(file);
    if text.lines().any(is_unwanted) {
        visibility
            .stand_in(file, text.lines().filter(|line| !is_unwanted(line)).flat_map(|line| [line, "\n"]).collect());
    }
}

/// An identity, and the user's name for a first branch: tests that make repositories depend on both.
pub(crate) fn for_git(env: &Environment) -> String {
    let mut text = String::from("[user]\n\tname = devagent\n\temail = devagent@localhost\n");
    let settings = git_file(env).map(|file| read(&file)).unwrap_or_default();
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    if let Some((_, value)) = pairs.rfind(|(name, _)| name.trim().eq_ignore_ascii_case("defaultBranch")) {
        let branch = value.split_whitespace().next().unwrap_or_default().trim_matches('"');
        text += &format!("[init]\n\tdefaultBranch = {branch}\n");
    }
    text
}

/// The file with the user's own git settings, if there is one.
pub(crate) fn git_file(env: &Environment) -> Option<PathBuf> {
    let named = env.get("GIT_CONFIG_GLOBAL").map(|path| env.expand(path));
    let usual = [".gitconfig", ".config/git/config"].into_iter().filter_map(|relative| usual_place(env, relative));
    named.into_iter().chain(usual).find(|file| file.is_file())
}

pub(crate) fn read(file: &Path) -> String {
    tree::read_start(file, MAX_BYTES).trim_start_matches('\u{feff}').to_owned()
}

fn without_logins(file: &Path, text: &str) -> String {
    let extension = file.extension().unwrap_or_default();
    if extension == "toml" || file.ends_with(".cargo/config") {
        let mut table: toml::Table = text.parse().unwrap_or_default();
        table.retain(keep_in_toml);
        table.to_string()
    } else if extension == "xml" {
        xml_without_logins(&addresses::without_secrets(text))
    } else if extension == "gradle" || extension == "kts" {
        // A script with lines missing would not run, so it is kept whole or not at all.
        let has_login = |line: &str| is_login_name(line) || is_secret_variable("", line) || has_token(line);
        if text.lines().any(has_login) { String::new() } else { text.to_owned() }
    } else if extension == "properties" {
        harmless_lines(&lines_starting(text, &GRADLE_PREFIXES))
    } else if file.ends_with(".bundle/config") {
        harmless_lines(&lines_starting(text, &BUNDLER_PREFIXES))
    } else {
        harmless_lines(&text.lines().filter(|line| !is_blank_or_comment(line)).collect::<Vec<_>>())
    }
}

fn lines_starting<'a>(text: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    text.lines().filter(|line| prefixes.iter().any(|prefix| line.starts_with(prefix))).collect()
}

pub(crate) fn is_blank_or_comment(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with(['#', ';'])
}

/// Removes logins from INI, YAML and their like. The lines that are indented below a line are removed with it.
fn harmless_lines(mut lines: &[&str]) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept = String::new();
    while let [line, rest @ ..] = lines {
        let inner_count = rest.iter().take_while(|next| indent(next) > indent(line)).count();
        let inner = harmless_lines(&rest[..inner_count]);
        lines = &rest[inner_count..];
        let line = harmless_line(line);
        let is_emptied = inner_count > 0 && inner.is_empty() && line.trim_end().ends_with(':');
        // A scope of packages may have any name.
        let name = setting_name(&line);
        let is_login = is_login_name(name) && !inner.contains("npmRegistryServer");
        let is_harmless = is_registry_setting(name) || !(is_login || may_hold_login(setting_of(&line)));
        if is_harmless && !is_emptied {
            kept += &format!("{line}\n{inner}");
        }
    }
    kept
}

/// A line that chooses a registry always comes out harmless, so that it is never dropped.
fn harmless_line(line: &str) -> String {
    let line = if line.contains("://") { line.split(" #").next().unwrap_or(line) } else { line };
    let line = addresses::without_secrets(line);
    let name = setting_name(&line);
    let value = setting_of(&line)[name.len()..].trim_start_matches([' ', '=']);
    if !is_registry_setting(name) || !may_hold_login(value) {
        return line;
    }
    format!("{}{WITHHELD}", &line[..line.len() - value.len()])
}

fn setting_of(line: &str) -> &str {
    line.trim_start().trim_start_matches(['"', '@'])
}

fn setting_name(line: &str) -> &str {
    setting_of(line).split(['=', ' ']).next().unwrap_or_default()
}

fn is_registry_setting(name: &str) -> bool {
    let name = name.trim_end_matches([':', '"']).to_lowercase();
    !name.contains("//") && REGISTRY_SETTINGS.split(' ').any(|ending| name.ends_with(ending))
}

/// Takes the logins out of a value, and says whether to keep what is left.
fn keep_in_toml(name: &str, value: &mut toml::Value) -> bool {
    let is_source = SOURCE_KEYS.iter().any(|key| value.get(key).is_some());
    match value {
        _ if is_login_name(name) && !is_source => false,
        toml::Value::Table(table) => {
            if name == "env" {
                // These are the user's own variables, under any names.
                table.retain(|_, value| !value.as_str().is_some_and(is_like_password));
            }
            table.retain(keep_in_toml);
            true
        }
        toml::Value::Array(items) => items.iter_mut().all(|item| keep_in_toml("", item)),
        toml::Value::String(text) => {
            *text = addresses::without_secrets(text);
            if may_hold_login(text) && (name == "url" || is_registry_setting(name)) {
                WITHHELD.clone_into(text);
            }
            !may_hold_login(text)
        }
        _ => true,
    }
}

/// Removes logins from Maven's settings. Maven needs the names of the user's mirrors even to work offline.
fn xml_without_logins(text: &str) -> String {
    let spans = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<servers>", "</servers>"), ("<properties>", "</properties>")];
    let text = spans.iter().fold(text.to_owned(), |text, (start, end)| without_spans(&text, start, end));
    let pieces = text.split('<').map(|piece| match piece.split_once('>') {
        Some((name, value)) if !value.trim().is_empty() && (is_login_name(name) || may_hold_login(value)) => {
            &piece[..=name.len()]
        }
        _ => piece,
    });
    pieces.collect::<Vec<_>>().join("<")
}

fn without_spans(text: &str, start: &str, end: &str) -> String {
    let mut pieces = text.split(start);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| all + piece.split_once(end).map_or("", |(_, after)| after))
}

fn paths_in(text: &str, env: &Environment) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut takes_path = false;
    for line in text.lines() {
        // A line that starts with a path goes on with the last setting.
        if let Some(name) = words(line).next().filter(|first| !is_local_path(first)) {
            let name = name.trim_end_matches(':').to_lowercase();
            takes_path = PATH_SETTINGS.split(' ').any(|ending| name.ends_with(ending));
        }
        if takes_path {
            let named = words(line).filter(|word| is_local_path(word));
            paths.extend(named.map(|word| env.expand(word.trim_start_matches("file://"))));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_keeps_its_registry_and_loses_its_logins() {
        let cases = [
            ("config.toml", "[registries.own]\nindex = 'sparse+https://kept.test/'\ntoken = 'lost'\n"),
            ("config.toml", "[http]\nproxy = 'me:lost@p.test'\ncainfo = '/kept/0a1b2c3d4e5f6a7b8c.pem'\n"),
            ("uv.toml", "[[index]]\nname = 'own'\nurl = 'https://u:lost@kept.test'\n"),
            ("pip.conf", "[global]\nindex-url = https://u:lost@kept.test/simple # ask lost@a.test\n"),
            (".npmrc", "@auth:registry=https://u:lost@kept.test/\n"),
            (".npmrc", "@kept:registry=${lost}\n"),
            ("config.toml", "[patch.crates-io]\noauth2 = { path = '/kept' }\n[env]\nDB = 'Alost2020x'\n"),
            (".condarc", "channels:\n  - https://kept.test/t/lost-0a1b-2c3d/x\n"),
            (".condarc", "channels:\n  - https://kept.test\n  - https://r.test/t/lost0a1b2c3d4e5f6a7b/x\n"),
            (".yarnrc.yml", "npmScopes:\n  a:\n    npmRegistryServer: https://kept.test\n    npmAuthToken: lost\n"),
            (".bundle/config", "---\nBUNDLE_PATH: \"kept\"\nBUNDLE_GEMS__A__TEST: \"me:lost\"\n"),
            ("env", "GOPROXY=https://kept.test\nGOAUTH=lost\n"),
            ("gradle.properties", "org.gradle.kept=true\nnexusPw=lost\nsystemProp.http.proxyPassword=lost\n"),
            ("config", "[core]\n\tkept = true\n[http]\n\textraheader = lost\n[remote \"o\"]\n\turl = https://lost@r\n"),
            (
                "settings.xml",
                "<settings><!-- lost --><servers><server><id>lost</id></server></servers><mirror><url>https://kept.test\
                 </url></mirror><proxy><password>lost</password></proxy><properties><a>lost</a></properties></settings>",
            ),
        ];
        for (name, text) in cases {
            let harmless = without_logins(Path::new(name), text);
            assert!(harmless.contains("kept") && !harmless.contains("lost"), "{name}: {harmless}");
        }
    }
}
