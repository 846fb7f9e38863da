//! A changed file that no check reads must still parse, if it did before.

use protocol::text::{clip, shell_word};
use protocol::{Failure, FailureKind, Oid};
use sandbox::{Command, End};
use serde::Deserialize;
use syntax::Language;
use workspace::fault::COMMAND_NOT_FOUND;
use workspace::paths::file_name;

use crate::change::Change;
use crate::change::edits::Edit;
use crate::change::split::is_for_tests;
use crate::error::Result;
use crate::execution::CheckExecutor;

const PYTHON: &str = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";
/// This script exits with 127 where the project has no TypeScript.
const TYPESCRIPT: &str = "let ts; const file = process.argv[1]; \
    try { ts = require(require.resolve('typescript', {paths: [require('path').dirname(file), '.']})) } catch { process.exit(127) } \
    const errors = ts.createSourceFile(file, require('fs').readFileSync(file, 'utf8'), 99).parseDiagnostics; \
    for (const error of errors) console.log(file + ': ' + ts.flattenDiagnosticMessageText(error.messageText, ' ')); \
    process.exit(errors.length ? 1 : 0)";

enum Parse {
    Sound,
    Broken(String),
    NoParser,
}

/// The failure, if the change leaves that source file with a syntax error.
pub(super) async fn of_code(executor: &CheckExecutor, change: &Change, path: &str) -> Result<Option<Failure>> {
    let edit = &change.edits.0[path];
    let is_new = edit.before.text.is_none();
    if is_template(edit) || (is_new && is_for_tests(path, [&executor.project_env.base, &change.tree])) {
        return Ok(None);
    }
    let language = Language::of(path);
    let by_grammar = edit.after.source().and_then(|source| source.new_error(edit.before.source()));
    // Node knows no JSX, and a C compiler needs the project's flags. So those only confirm what the grammar finds.
    let only_confirms =
        language.is_some_and(|language| language.is_script() || matches!(language, Language::C | Language::Cpp));
    if only_confirms && by_grammar.is_none() {
        return Ok(None);
    }
    let output = match parse(executor, &change.tree.id, path).await? {
        Parse::Sound => return Ok(None),
        Parse::Broken(output) if is_new || language.is_some_and(Language::is_script) => output,
        Parse::Broken(output) => match parse(executor, &executor.base.clone(), path).await? {
            Parse::Sound => output,
            Parse::Broken(_) | Parse::NoParser => return Ok(None),
        },
        Parse::NoParser => match by_grammar.filter(|_| !matches!(language, Some(Language::C | Language::Cpp))) {
            Some(error) => format!("{path}:{}: {}", error.line, error.text),
            None => return Ok(None),
        },
    };
    Ok(Some(failure(path, &output)))
}

/// Gives the failure, if the change leaves a JSON, TOML or YAML file with a syntax error. A new file may be meant as an
/// example of a bad one, or be in a looser dialect.
pub(super) fn of_data(path: &str, edit: &Edit) -> Option<Failure> {
    let error_in = |text: &str| match file_name(path).rsplit_once('.')?.1 {
        // Editors and TypeScript allow comments and trailing commas.
        "json" if path.contains(".vscode/") || path.contains("sconfig") || text.contains(" // ") => None,
        "json" => serde_json::from_str::<serde::de::IgnoredAny>(text).err().map(|error| error.to_string()),
        "toml" => text.parse::<toml::Table>().err().map(|error| error.to_string()),
        "yml" | "yaml" => serde_yaml_ng::Deserializer::from_str(text)
            .find_map(|document| serde::de::IgnoredAny::deserialize(document).err())
            .map(|error| error.to_string()),
        _ => None,
    };
    let before = edit.before.text.as_deref()?;
    let error = error_in(edit.after.text.as_deref()?)?;
    let is_helm = edit.after.text.as_deref()?.replace("${{", "").contains("{{");
    (error_in(before).is_none() && !is_template(edit) && !is_helm).then(|| failure(path, &error))
}

fn failure(path: &str, output: &str) -> Failure {
    Failure { tests: vec![path.to_owned()], ..Failure::new(FailureKind::SyntaxError, "", clip(output, 2000)) }
}

fn is_template(edit: &Edit) -> bool {
    edit.after.path.contains("{{") || edit.after.text.as_deref().is_some_and(|text| text.contains("{% "))
}

async fn parse(executor: &CheckExecutor, tree: &Oid, path: &str) -> Result<Parse> {
    let Some(script) = parser(&executor.project_env.python.program, path) else { return Ok(Parse::NoParser) };
    let output = executor.benches.on(tree).await?.run(Command::new(script)).await?;
    let lacks_header = output.text.contains("No such file or directory") || output.text.contains("file not found");
    Ok(match output.end {
        End::Exited(0) => Parse::Sound,
        End::Exited(status) if status != COMMAND_NOT_FOUND && !lacks_header => Parse::Broken(output.text),
        _ => Parse::NoParser,
    })
}

/// The command by which the language's own tool checks a file's syntax.
fn parser(python: &str, path: &str) -> Option<String> {
    let file = shell_word(&format!("./{path}")).into_owned();
    Some(match file_name(path).rsplit_once('.')?.1 {
        "py" | "pyi" => format!("{python} -c {} {file}", shell_word(PYTHON)),
        "js" | "cjs" | "mjs" => {
            format!(
                "node --check --input-type=commonjs <{file} 2>/dev/null || node --check --input-type=module <{file}"
            )
        }
        "jsx" | "ts" | "mts" | "cts" | "tsx" => format!("node -e {} {file}", shell_word(TYPESCRIPT)),
        "go" => format!("gofmt -e -l {file}"),
        "rs" => format!(
            "rustfmt --version >/dev/null 2>&1 || exit 127\n\
             rustfmt --edition 2021 <{file} >/dev/null || rustfmt --edition 2024 <{file} >/dev/null 2>&1 \
             || rustfmt --edition 2015 <{file} >/dev/null 2>&1"
        ),
        "c" => format!("cc -fsyntax-only -w -I. -Iinclude -Isrc {file}"),
        "h" | "cc" | "cpp" | "cxx" | "hpp" | "hh" => {
            format!("c++ -fsyntax-only -fpermissive -w -I. -Iinclude -Isrc {file}")
        }
        "sh" | "bash" => format!("bash -O extglob -n {file}"),
        "rb" => format!("ruby -c {file}"),
        "php" => format!("php -l {file}"),
        _ => return None,
    })
}
