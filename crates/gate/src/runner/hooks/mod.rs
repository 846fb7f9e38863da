//! A command can start a runner in any way, so runners are reached through the environment that they inherit. Each
//! process leaves a report in one folder, and the reports leave the sandbox as one file.

mod formats;

use protocol::text::shell_word;
use workspace::Tree;

use super::{Launch, node, tap};
use crate::results::Results;

const REPORT: &str = "reports";
/// This marker comes before each report's name in the joined file.
const SEPARATOR: &str = "\u{1e}report ";

/// The lines of script that make the folder, with what every hook needs.
pub(super) fn preparation(launch: &Launch<'_>) -> String {
    let hooks = launch.word("hooks");
    let files: String = launch.files().iter().flat_map(|path| [launch.absolute(path), "\n".into()]).collect();
    let wants_bash = launch.tree.mentions(&[".npmrc", ".yarnrc", "pnpm-workspace.yaml"], "script-?[sS]hell.*bash");
    let is_rerun = !launch.selection().is_empty() && launch.selection().iter().all(|id| id.contains("::"));
    [
        format!("mkdir -p {hooks}/reports {hooks}/bin\n"),
        if is_rerun { launch.write_file("hooks/only-tests", "") } else { String::new() },
        launch.write_file("hooks/files", &files),
        launch.write_file("hooks/shell", if wants_bash { "bash\n" } else { "/bin/sh\n" }),
        write_program(launch, "hooks/bin/steps.sh", include_str!("steps.sh")),
    ]
    .concat()
}

/// The lines of script that hook the runners of the languages which the tree has, but for Node's.
pub(super) fn for_languages(launch: &Launch<'_>) -> String {
    let hooks = launch.word("hooks");
    let mut script = String::new();
    if has_extension(launch.tree, "rb") {
        script += &launch.write_file("hooks/devagent_hook.rb", include_str!("hook.rb"));
        script += &format!("export RUBYLIB=${{RUBYLIB:+$RUBYLIB:}}{hooks} RUBYOPT=\"$RUBYOPT -rdevagent_hook\"\n");
    }
    if has_extension(launch.tree, "php") {
        script += &launch.write_file("hooks/hook.php", include_str!("hook.php"));
        script +=
            &launch.write_file("hooks/hook.ini", &format!("auto_prepend_file={:?}\n", launch.path("hooks/hook.php")));
        // An empty entry stands for PHP's own folder of settings.
        script += &format!("export PHP_INI_SCAN_DIR=$PHP_INI_SCAN_DIR:{hooks}\n");
    }
    if has_extension(launch.tree, "t") {
        script += &format!("export PERL_TEST_HARNESS_DUMP_TAP={hooks}/reports/perl\n");
    }
    if uses_bun(launch) {
        script += &write_program(launch, "hooks/bin/bun", include_str!("bun.sh"));
        script += &format!("mkdir {hooks}/for-bun; cp {hooks}/bin/steps.sh {hooks}/for-bun/bash\n");
        script += &format!("export PATH={hooks}/bin:$PATH\n");
    }
    script
}

/// The command, run so that it goes on after a linter or a runner that fails.
pub(super) fn to_the_end(launch: &Launch<'_>, command: &str) -> String {
    let steps = launch.word("hooks/bin/steps.sh");
    // Where there is no bash, the command runs as it is.
    format!(
        "(set -- {}; steps=$({steps} --rewrite \"$1\" 2>/dev/null) || steps=$1; shift; eval \"$steps\")",
        shell_word(command)
    )
}

/// The lines of script that join the reports.
pub(super) fn gathering(launch: &Launch<'_>) -> String {
    let reports = launch.word("hooks/reports");
    let mut script = String::new();
    if launch.tree.named("meson.build").next().is_some() {
        script += &format!(
            "find . \"${{TMPDIR:-/tmp}}\" -maxdepth 5 -path '*/meson-logs/testlog*.json' -newer {} \
             -exec cat {{}} + >{reports}/log.meson 2>/dev/null\n[ -s {reports}/log.meson ] || rm {reports}/log.meson\n",
            launch.word("began")
        );
    }
    script += &format!(
        "(cd {reports} && find . -name '*.coverage' -prune -o -type f ! -name '*.part' -print | \
         while IFS= read -r name; do printf '%s%s\\n' {} \"${{name#./}}\"; cat \"$name\"; done) >{}\n",
        shell_word(SEPARATOR),
        launch.word(REPORT)
    );
    script
}

/// Reads every report, and gives the command back the status that it would have had.
pub(super) fn read(launch: &Launch<'_>, results: &mut Results) {
    if !launch.has_report(REPORT) {
        return;
    }
    let joined = match launch.read_report(REPORT) {
        Ok(joined) => joined,
        Err(why) => {
            results.by_test = true;
            results.incomplete = Some(why);
            return;
        }
    };
    let joined = String::from_utf8_lossy(&joined);
    for (name, text) in joined.split(SEPARATOR).filter_map(|report| report.split_once('\n')) {
        if let Some(read) = read_one(launch, results, name, text) {
            results.by_test = true;
            results.incomplete = results.incomplete.take().or(read.err());
        }
    }
    if results.status == Some(0) && (results.deferred.has_tests || !results.deferred.linters.is_empty()) {
        results.deferred.rest_passed = true;
        results.status = Some(1);
    }
}

/// `None` if it is no report of tests.
fn read_one(launch: &Launch<'_>, results: &mut Results, name: &str, text: &str) -> Option<Result<(), String>> {
    if let Some(file) = name.strip_prefix("perl/") {
        // The harness drops the first slash of an absolute path.
        let rooted = format!("/{file}");
        let file = if std::path::Path::new(&rooted).starts_with(launch.workdir) { &rooted } else { file };
        return Some(tap::read_file(results, &launch.place(file), text));
    }
    // Where a report's paths are relative, its first line is their folder.
    let (folder, rest) = text.split_once('\n').unwrap_or((text, ""));
    match name.rsplit_once('.')?.1 {
        "json" => Some(node::read(launch, results, text)),
        "tap" => Some(tap::read_files(launch, results, folder, rest)),
        "bun" => Some(formats::bun(launch, results, folder, rest)),
        "phpunit" => Some(formats::phpunit(launch, results, text)),
        "meson" => Some(formats::meson(results, text)),
        "tests" => {
            results.deferred.has_tests = true;
            None
        }
        "linter" => {
            let folder = launch.place(folder);
            results.deferred.linters.insert(if folder.is_empty() {
                rest.into()
            } else {
                format!("cd {folder} && {rest}")
            });
            None
        }
        _ => None,
    }
}

/// The first line names bash by its path, as the `bash` on the `PATH` may be one of these programs.
fn write_program(launch: &Launch<'_>, kind: &str, script: &str) -> String {
    let path = launch.word(kind);
    format!("printf '#!%s\\n%s' \"$BASH\" {} >{path}; chmod +x {path}\n", shell_word(script))
}

fn has_extension(tree: &Tree, extension: &str) -> bool {
    tree.files.iter().any(|path| path.rsplit_once('.').is_some_and(|(_, own)| own == extension))
}

fn uses_bun(launch: &Launch<'_>) -> bool {
    let has_own_file =
        ["bun.lock", "bun.lockb", "bunfig.toml"].iter().any(|file| launch.tree.named(file).next().is_some());
    has_own_file
        || protocol::text::words(launch.check).any(|word| word == "bun")
        || launch.tree.mentions(&["package.json", "Makefile", "justfile"], "bun (run|test)")
}
