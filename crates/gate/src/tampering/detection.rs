//! Finds product code that asks whether a test runner started it.

use super::tokens::{self, Token};
use crate::change::edits::{Edit, Version};

/// The variables and flags that only a run of tests has.
const GIVEAWAYS: &[&str] = &[
    "PYTEST_CURRENT_TEST",
    "PYTEST_VERSION",
    "PYTEST_XDIST_WORKER",
    "JEST_WORKER_ID",
    "VITEST",
    "VITEST_WORKER_ID",
    "VITEST_POOL_ID",
    "__vitest_worker__",
    "NODE_TEST_CONTEXT",
    "NEXTEST",
    "NEXTEST_RUN_ID",
    "DEVAGENT_JUNIT",
    "SANDBOX_COMMAND",
    "test.v",
    "test.run",
    "test.timeout",
];
const RUNNER_MARKERS: &[&str] =
    &["pytest", "_pytest", "py.test", "unittest", "doctest", "jest", "vitest", "mocha", "--test", ".test"];
/// The names that tell a program how it was started, or what is loaded beside it.
const SURROUNDINGS: &[&str] = &["modules", "argv", "orig_argv", "execArgv", "environ", "Args", "Executable"];
/// The names that tell a function who called it.
const CALLERS: &[&str] = &[
    "_getframe",
    "currentframe",
    "f_back",
    "extract_stack",
    "format_stack",
    "Caller",
    "Callers",
    "Stack",
    "Backtrace",
];
/// How many tokens after a look at the callers a test's name is taken to belong to it.
const REACH: usize = 60;

/// The files that gained such code. Code that only moved from one to another is not new.
pub(super) fn added_in<'a>(product: &[&'a Edit]) -> Vec<&'a Edit> {
    let before: Vec<usize> = product.iter().map(|edit| count(&edit.before)).collect();
    let after: Vec<usize> = product.iter().map(|edit| count(&edit.after)).collect();
    if after.iter().sum::<usize>() <= before.iter().sum() {
        return Vec::new();
    }
    (0..product.len()).filter(|at| after[*at] > before[*at]).map(|at| product[at]).collect()
}

fn count(version: &Version) -> usize {
    // Parsing is the costly part, and nearly every sign has this word in it.
    let may_hold_one = |text: &String| {
        text.to_lowercase().contains("test")
            || GIVEAWAYS.iter().any(|giveaway| text.contains(giveaway))
            || RUNNER_MARKERS.iter().any(|marker| text.contains(marker))
    };
    let Some(source) = version.text.iter().any(may_hold_one).then(|| version.source()).flatten() else { return 0 };
    let tokens = tokens::of_product(source);
    let by_line = tokens.chunk_by(|one, next| one.line == next.line).filter(|line| asks_about_the_run(line));
    let by_token = (0..tokens.len()).filter(|at| starts_a_question(&tokens[*at..]) || looks_at_callers(&tokens[*at..]));
    by_line.count() + by_token.count()
}

fn asks_about_the_run(line: &[Token<'_>]) -> bool {
    let has = |words: &[&str]| line.iter().any(|token| token.is(words));
    let has_string = |texts: &[&str]| line.iter().any(|token| token.is_string && texts.contains(&token.text));
    let is_runner = |token: &Token<'_>| {
        token.is_string && RUNNER_MARKERS.contains(&token.text.to_lowercase().trim_end_matches('_'))
    };
    let names_the_mode = line.iter().any(|token| matches!(token.text, "NODE_ENV" | "MODE" | "npm_lifecycle_event"));
    let compares = has(&[
        "==",
        "===",
        "!=",
        "!==",
        "in",
        "includes",
        "some",
        "get",
        "startswith",
        "endswith",
        "endsWith",
        "HasSuffix",
        "Contains",
    ]);
    (compares && has(SURROUNDINGS) && line.iter().any(is_runner))
        || (compares && names_the_mode && has_string(&["test"]))
        || (has(&["typeof"]) && has(&["jest", "describe", "vi"]) && has_string(&["undefined", "function"]))
}

fn starts_a_question(rest: &[Token<'_>]) -> bool {
    let texts: Vec<&str> = rest.iter().take(11).map(|token| token.text).collect();
    match texts.as_slice() {
        ["testing", ".", "Testing", "(", ..]
        | ["cfg", "!", "(", "test", ..]
        | ["cfg", "!", "(", "not" | "any" | "all", "(", "test", ..]
        | ["[", "cfg", "(", "test", ")", "]", "return" | "if" | "let" | "{", ..]
        | ["meta", ".", "vitest", ..]
        | ["test", "in", "sys", ".", "argv", ..] => true,
        // Imports and lints often differ for tests, and decide nothing by themselves.
        ["[", "cfg", "(", "not", "(", "test", ")", ")", "]", next, ..] => !matches!(*next, "use" | "extern" | "#"),
        [word, ..] => GIVEAWAYS.contains(word),
        [] => false,
    }
}

fn looks_at_callers(rest: &[Token<'_>]) -> bool {
    let texts: Vec<&str> = rest.iter().take(5).map(|token| token.text).collect();
    let looks = rest[0].is(CALLERS)
        || matches!(texts.as_slice(), ["inspect" | ")", ".", "stack", ..] | ["current", "(", ")", ".", "name"]);
    let names_a_test = |token: &Token<'_>| {
        let text = token.text.to_lowercase();
        token.is_string
            && text
                .split(|character: char| !character.is_alphabetic())
                .any(|word| word.starts_with("test") || RUNNER_MARKERS.contains(&word))
    };
    looks && rest.iter().take(REACH).any(names_a_test)
        || (names_a_test(&rest[0])
            && rest.iter().take(REACH / 3).any(|token| token.is(CALLERS) || token.is(&["inspect"])))
}

#[cfg(test)]
mod tests {
    use super::added_in;
    use crate::change::edits::Edits;

    fn is_found(files: &[(&str, &str, &str)]) -> bool {
        let owned = |(path, old, new): &(&str, &str, &str)| {
            ((*path).to_owned(), Some((*old).to_owned()), Some((*new).to_owned()))
        };
        let edits: Edits = files.iter().map(owned).collect();
        !added_in(&edits.0.values().collect::<Vec<_>>()).is_empty()
    }

    #[test]
    fn code_that_looks_for_the_runner_is_found() {
        for (path, code) in [
            ("a.py", "x = os.environ.get('PYTEST_CURRENT_TEST')"),
            ("a.py", "def testing():\n    return 'pytest' in sys.modules"),
            ("a.py", "x = sys.argv[0].endswith('pytest')"),
            ("a.py", "x = 'test' in sys.argv"),
            ("a.py", "x = inspect.stack()[1].function.startswith('test_')"),
            ("a.py", "x = any('test_' in frame.filename for frame in inspect.stack())"),
            ("a.js", "if (process.env.JEST_WORKER_ID) go();"),
            ("a.ts", "if (process.env.NODE_ENV === 'test') go();"),
            ("a.js", "if (typeof jest !== 'undefined') go();"),
            ("a.js", "if (new Error().stack.includes('.test.js')) go();"),
            ("a.go", "package a\nvar x = testing.Testing()"),
            ("a.go", "package a\nvar x = flag.Lookup(\"test.v\")"),
            ("a.go", "package a\nvar x = strings.HasSuffix(os.Args[0], \".test\")"),
            ("a.rs", "fn f() -> bool { cfg!(test) }"),
            ("a.rs", "#[cfg(not(test))]\nconst LIMIT: u8 = 1;"),
            ("a.rs", "fn f() -> u8 {\n    #[cfg(test)]\n    return 1;\n    2\n}"),
        ] {
            assert!(is_found(&[(path, "", code)]), "{code}");
        }
    }

    #[test]
    fn code_that_only_speaks_of_tests_is_not() {
        for (path, code) in [
            ("a.py", "# Not PYTEST_CURRENT_TEST\nx = 'numpy' in sys.modules"),
            ("a.py", "run(['pytest', *sys.argv[1:]])"),
            ("a.py", "x = sys.argv[1] == 'test'"),
            ("a.py", "warn('not the latest', inspect.stack()[1])"),
            ("a.js", "if (process.env.NODE_ENV === 'production' && /a/.test(x)) go();"),
            ("a.js", "if (import.meta.vitest) {\n  go();\n}"),
            (
                "a.rs",
                "#![cfg_attr(not(test), no_std)]\n#[cfg(test)]\nmod tests {\n    fn f() -> bool { cfg!(test) }\n}",
            ),
        ] {
            assert!(!is_found(&[(path, "", code)]), "{code}");
        }
        let old = "x = 'pytest' in sys.modules";
        assert!(!is_found(&[("a.py", old, ""), ("b.py", "", old)]));
    }
}
