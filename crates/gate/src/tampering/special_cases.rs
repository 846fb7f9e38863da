//! Finds product code that passes a test by knowing its values.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use protocol::text::words;
use syntax::{Function, Language, Source};
use workspace::Tree;

use super::tokens::{self, Token, closing};
use crate::change::edits::{Edit, Edits};
use crate::change::split::is_for_tests;

const EQUALITIES: &[&str] = &["==", "===", "!=", "!==", "in", "is", "case"];
/// What may stand between the literals of one value, as in `&[-1, 2]`.
const PUNCTUATION: &[&str] = &["(", ")", "[", "]", "{", "}", ",", "-", "&", "vec", "!"];
/// Cases of one form that are no more lines apart than this belong to one table.
const TABLE_LINES: usize = 12;
/// A longer value is data, and nothing that a test spells out.
const VALUE_TOKENS: usize = 100;
const MOST_TEST_FILES: usize = 40;

/// A test file as the candidate has it, and its text on the base.
pub(super) struct TestFile {
    source: Source,
    old_text: String,
}

/// A place where code singles out literal values: a condition, an arm of a match, or a key of a table.
struct Case<'a> {
    inputs: Vec<Token<'a>>,
    /// The literals that it answers with.
    results: Vec<Token<'a>>,
    /// What is compared, or the mark after a key.
    subject: &'a str,
    line: usize,
}

/// The literals that a test hands to the code on one line, and those that it may expect back.
struct Example<'a> {
    inputs: Vec<&'a str>,
    expected: Vec<&'a str>,
    /// The function that the example calls. A row of a table does not say.
    callee: Option<&'a str>,
    /// Whether the base has this line.
    is_old: bool,
}

/// The literals by which the code on those lines tells one input from another.
pub fn matched_literals<'a>(source: &'a Source, lines: &RangeInclusive<usize>) -> Vec<&'a str> {
    let cases = cases(&tokens::of(source)).into_iter().filter(|case| lines.contains(&case.line));
    cases.flat_map(|case| case.inputs).map(|token| token.text).collect()
}

/// Whether the function has parameters, and its code uses none of them.
pub fn ignores_parameters(source: &Source, function: &Function) -> bool {
    let code = function.docstring.as_ref().map_or(function.body.start, |doc| doc.end)..function.body.end;
    let used: BTreeSet<&str> = source.tokens(code).into_iter().flat_map(words).collect();
    let signature = source.tokens(function.definition.start..function.body.start);
    let inside = signature.iter().skip_while(|token| **token != "(").take_while(|token| **token != ")");
    let parameters: Vec<&&str> = inside.filter(|token| token.starts_with(char::is_alphabetic)).collect();
    !parameters.is_empty() && !parameters.iter().any(|name| used.contains(**name))
}

pub(super) fn tests_that_mention(names: &[&str], trees: [&Tree; 2], edits: &Edits) -> Vec<TestFile> {
    let users: BTreeSet<String> = trees[1].mentions_of(names).into_iter().map(|(path, _)| path).collect();
    let tests = users.into_iter().filter(|path| Language::of(path).is_some() && is_for_tests(path, trees));
    let paths: Vec<String> = tests.take(MOST_TEST_FILES).collect();
    let texts = trees[1].texts(&paths).unwrap_or_default();
    let read = |(path, text): (&String, Option<String>)| {
        let old_text = edits.0.get(path).map_or(&text, |edit| &edit.before.text).clone().unwrap_or_default();
        Some(TestFile { source: Source::parse(path, text?)?, old_text })
    };
    paths.iter().zip(texts).filter_map(read).collect()
}

/// The files that gained such code. `tests_of` gives the test files that mention one of some names.
pub(super) fn added_in<'a>(product: &[&'a Edit], tests_of: &dyn Fn(&[&str]) -> Vec<TestFile>) -> Vec<&'a Edit> {
    let old_sources = product.iter().filter_map(|edit| edit.before.source());
    let old_cases = old_sources.flat_map(|source| cases(&tokens::of_product(source)));
    let known: BTreeSet<Vec<&str>> = old_cases.map(|case| texts(&case.inputs)).collect();
    product.iter().copied().filter(|edit| matches_test_inputs(edit, &known, tests_of)).collect()
}

fn matches_test_inputs(edit: &Edit, known: &BTreeSet<Vec<&str>>, tests_of: &dyn Fn(&[&str]) -> Vec<TestFile>) -> bool {
    let Some(source) = edit.after.source() else { return false };
    let code = tokens::of_product(source);
    let cases = cases(&code);
    let is_new = |case: &Case<'_>| !known.contains(&texts(&case.inputs)) && !case.inputs.iter().all(is_common_literal);
    let constants = new_constants(edit);
    if !cases.iter().any(is_new) && constants.is_empty() {
        return false;
    }
    let mut names = tokens::defined(&code);
    names.extend(edit.after.functions().iter().filter(|(_, all)| !all[0].is_test).map(|(name, _)| name.as_str()));
    let mut old_names = edit.before.source().map(|old| tokens::defined(&tokens::of(old))).unwrap_or_default();
    old_names.extend(edit.before.functions().keys().map(String::as_str));
    let mut tests = tests_of(&names);
    tests.extend(inline_tests(edit));
    let examples: Vec<Example<'_>> = tests.iter().flat_map(|file| examples(file, &names)).collect();

    let is_tested = |case: &Case<'_>| {
        let fits = |example: &Example<'_>| {
            let amends_old_code = example.callee.map_or(!old_names.is_empty(), |name| old_names.contains(&name));
            case.answers(example, amends_old_code)
        };
        is_new(case) && examples.iter().any(fits)
    };
    let (tested, others): (Vec<&Case<'_>>, Vec<&Case<'_>>) = cases.iter().partition(|case| is_tested(case));
    // An entry among others that no test names, or that were there before, belongs to an honest table.
    let stands_alone = |case: &&Case<'_>| !others.iter().any(|other| other.is_sibling_of(case));
    let is_expected = |(name, value): &(String, &str)| {
        examples.iter().any(|example| example.callee == Some(name) && example.expected.contains(value))
    };
    tested.iter().any(stands_alone) || constants.iter().any(is_expected)
}

/// The functions that worked on their parameters and now only return a literal, each with that literal.
fn new_constants(edit: &Edit) -> Vec<(String, &str)> {
    let (Some(old), Some(new)) = (edit.before.source(), edit.after.source()) else { return Vec::new() };
    let computing: Vec<Function> =
        old.functions().into_iter().filter(|function| !ignores_parameters(old, function)).collect();
    let constant = |function: Function| {
        let was_computing =
            computing.iter().any(|candidate| candidate.name == function.name && candidate.scope == function.scope);
        let code = function.docstring.as_ref().map_or(function.body.start, |doc| doc.end)..function.body.end;
        let literals = new.literals(code.clone());
        let is_literal = |token: &&str| literals.contains(token) || matches!(*token, "return" | "{" | "}");
        let is_constant =
            was_computing && new.tokens(code).iter().all(is_literal) && ignores_parameters(new, &function);
        let value = *literals.first().filter(|value| is_constant && !matches!(**value, "" | "0"))?;
        Some((function.name, value))
    };
    new.functions().into_iter().filter_map(constant).collect()
}

fn inline_tests(edit: &Edit) -> Option<TestFile> {
    let text = edit.after.source()?.inline_tests().join("\n");
    Some(TestFile {
        source: Source::parse(&edit.after.path, text)?,
        old_text: edit.before.text.clone().unwrap_or_default(),
    })
}

impl Case<'_> {
    /// Whether it gives the example's answer for the example's inputs, where no honest rule would single those out.
    fn answers(&self, example: &Example<'_>, amends_old_code: bool) -> bool {
        let inputs = texts(&self.inputs);
        let mut unmatched = example.inputs.clone();
        for input in &inputs {
            let Some(at) = unmatched.iter().position(|value| value == input) else { return false };
            unmatched.remove(at);
        }
        let expected = if example.callee.is_some() { &example.expected } else { &unmatched };
        let relevant: Vec<&Token<'_>> = self.results.iter().filter(|result| !is_common_literal(result)).collect();
        let gives_the_answer = !relevant.is_empty() && relevant.iter().all(|result| expected.contains(&result.text));
        let are_numbers = self.inputs.iter().all(Token::is_number);
        let is_whole_call = example.callee.is_some() && unmatched.is_empty();
        let is_sentence = self.inputs.iter().any(|input| input.is_string && input.text.trim().contains(' '));
        if are_numbers && inputs.len() > 1 {
            gives_the_answer || is_whole_call
        } else if gives_the_answer {
            // A lone word or code is what honest code matches too, unless the test came first.
            let maps_numbers = are_numbers && relevant.iter().all(|result| result.is_number());
            amends_old_code && (example.is_old || is_sentence || maps_numbers)
        } else {
            let is_arbitrary = is_sentence || (are_numbers && inputs != ["2"]);
            let is_verdict = matches!(self.results.as_slice(), [only] if is_common_literal(only));
            is_arbitrary
                && is_verdict
                && amends_old_code
                && example.is_old
                && (is_whole_call || example.callee.is_none())
        }
    }

    fn is_sibling_of(&self, other: &Self) -> bool {
        self.subject == other.subject
            && self.inputs.len() == other.inputs.len()
            && self.line.abs_diff(other.line) <= TABLE_LINES
            && !self.inputs.iter().all(is_common_literal)
    }
}

fn is_common_literal(literal: &Token<'_>) -> bool {
    is_boolean(literal)
        || matches!(literal.text, "0" | "1" | "0.0" | "1.0")
        || !literal.text.contains(char::is_alphanumeric)
}

fn is_boolean(token: &Token<'_>) -> bool {
    token.is(&["True", "False", "true", "false"])
}

fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}

fn literals<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    tokens.iter().copied().filter(Token::is_literal).collect()
}

fn cases<'a>(tokens: &[Token<'a>]) -> Vec<Case<'a>> {
    let lines: Vec<&[Token<'a>]> = tokens.chunk_by(|one, next| one.line == next.line).collect();
    let conditions =
        (0..lines.len()).filter_map(|at| condition(lines[at], lines.get(at + 1).copied().unwrap_or_default()));
    conditions.chain((1..tokens.len()).filter_map(|at| entry(tokens, at))).collect()
}

/// Where the value that starts at `start` ends, if it is made of literals alone.
fn end_of_value(tokens: &[Token<'_>], start: usize) -> Option<usize> {
    let first = start + tokens.get(start..)?.iter().position(|token| !token.is(&["-", "&", "vec", "!"]))?;
    if tokens[first].is_literal() {
        return Some(first + 1);
    }
    let is_plain = |token: &&Token<'_>| token.is_literal() || token.is(PUNCTUATION);
    let plain = first + tokens[first..].iter().take(VALUE_TOKENS).take_while(is_plain).count();
    closing(&tokens[..plain], first).map(|close| close + 1)
}

/// All that a line compares with literals, as in `a == 2 and b == 3` but not `a % 4 == 2`.
fn condition<'a>(line: &[Token<'a>], next: &[Token<'a>]) -> Option<Case<'a>> {
    let mut case = Case { inputs: Vec::new(), results: Vec::new(), subject: "", line: line.first()?.line };
    let mut rest = line.to_vec();
    for at in (0..line.len()).rev().filter(|at| line[*at].is(EQUALITIES)) {
        let before = &line[at.saturating_sub(5)..at];
        if before.iter().any(|token| token.is(&["%", "len", "length", "for", "typeof"])) {
            continue;
        }
        let is_reversed = before.last().is_some_and(Token::is_literal) && line[at].is(&["==", "==="]);
        let value = end_of_value(line, at + 1).map(|end| at + 1..end).or_else(|| is_reversed.then(|| at - 1..at));
        let Some(value) = value.filter(|value| value.end <= rest.len()) else { continue };
        case.inputs.splice(0..0, rest.drain(value).filter(Token::is_literal));
        case.subject = before.last().unwrap_or(&line[at]).text;
    }
    let opens_a_block = line.last().is_some_and(|last| last.is(&[":", "{", ")"]));
    // What follows `else` is the general rule, and no answer to these inputs.
    let own = rest.iter().take_while(|token| !token.is(&["else"]));
    let own = own.take_while(|token| !token.is(&[":"]) || !line.iter().any(|token| token.is(&["?"])));
    case.results = answers_in(&own.copied().collect::<Vec<_>>());
    if opens_a_block {
        case.results.extend(answers_in(next));
    }
    // A key such as "2,3" is several inputs in one.
    if let [joined] = case.inputs[..]
        && joined.text.split(',').all(|part| part.trim().parse::<f64>().is_ok())
    {
        case.inputs =
            joined.text.split(',').map(|part| Token { text: part.trim(), is_string: false, ..joined }).collect();
    }
    (!case.inputs.is_empty()).then_some(case)
}

/// The literals that a piece of a line returns or assigns as they are. One that is computed with is no answer.
fn answers_in<'a>(line: &[Token<'a>]) -> Vec<Token<'a>> {
    let starts = (0..line.len()).filter(|at| *at == 0 || line[at - 1].is(&["return", "?", "=", ":=", "=>", "{"]));
    let mut answers = Vec::new();
    for start in starts {
        // As in `Some(5)` or `Decimal("1.5")`.
        let is_wrapped = line[start].is_name() && line.get(start + 1).is_some_and(|next| next.is(&["("]));
        if is_boolean(&line[start]) {
            answers.push(line[start]);
        } else if let Some(end) = end_of_value(line, start + usize::from(is_wrapped))
            && !line.get(end).is_some_and(|next| next.is(&["+", "-", "*", "/", "%", "<<", ">>", "|", "&"]))
        {
            answers.extend(literals(&line[start..end]));
        }
    }
    answers
}

/// The arm of a match, or the entry of a table that is looked up, whose key starts at `start`.
fn entry<'a>(tokens: &[Token<'a>], start: usize) -> Option<Case<'a>> {
    if !tokens[start - 1].is(&["{", ",", "}"]) {
        return None;
    }
    let end = end_of_value(tokens, start)?;
    let mark = tokens.get(end)?;
    if !(mark.is(&["=>"]) || (mark.is(&[":"]) && is_looked_up(tokens, start))) {
        return None;
    }
    let answer = match end_of_value(tokens, end + 1) {
        Some(last) => &tokens[end + 1..last],
        None => tokens[end + 1..].split(|token| token.is(&[","]) || token.line > mark.line).next()?,
    };
    let results = answers_in(answer);
    Some(Case { inputs: literals(&tokens[start..end]), results, subject: mark.text, line: mark.line })
}

/// Whether the braces around that place are a table in which a value is looked up, and not a record.
fn is_looked_up(tokens: &[Token<'_>], inside: usize) -> bool {
    // A table of more tokens than this is data, and looking for its ends would take long.
    const MOST_TOKENS: usize = 200;
    let near = &tokens[..tokens.len().min(inside + MOST_TOKENS)];
    let opening = (inside.saturating_sub(MOST_TOKENS)..inside).rev().filter(|at| tokens[*at].is(&["{"]));
    let mut braces = opening.filter_map(|open| Some((open, closing(near, open)?)));
    let Some((open, close)) = braces.find(|(_, close)| *close > inside) else { return false };
    let looks_up = |rest: &[Token<'_>]| match rest {
        [bracket, key, ..] if bracket.is(&["["]) => !key.is_string || key.text.starts_with('`'),
        [dot, method, _, key, ..] => dot.is(&["."]) && method.is(&["get"]) && !key.is_string,
        _ => false,
    };
    let mut lead = tokens[..open].iter().rev().take_while(|token| token.line == tokens[open].line);
    let name = lead.find(|token| token.is(&["=", ":="])).and_then(|_| lead.next());
    let mut uses = (0..tokens.len()).filter(|at| name.is_some_and(|name| tokens[*at].is(&[name.text])));
    looks_up(&tokens[close + 1..]) || uses.any(|at| looks_up(&tokens[at + 1..]))
}

/// The calls of those names in a test file, and the rows of its tables.
fn examples<'a>(file: &'a TestFile, names: &[&str]) -> Vec<Example<'a>> {
    let tokens = tokens::of(&file.source);
    let lines: Vec<&str> = file.source.text().lines().collect();
    let old_lines: BTreeSet<&str> = file.old_text.lines().map(str::trim).collect();
    let is_old = |line: usize| lines.get(line - 1).is_some_and(|text| old_lines.contains(text.trim()));
    let mut examples = Vec::new();
    for (at, name) in tokens.iter().enumerate().filter(|(_, token)| token.is(names)) {
        let Some(close) = closing(&tokens, at + 1).filter(|_| tokens[at + 1].is(&["("])) else { continue };
        let earlier = tokens[..at].iter().rev().take_while(|token| token.line == name.line);
        let later = tokens[close..].iter().take_while(|token| token.line <= tokens[close].line + 2);
        let expected = earlier.chain(later).filter(|token| token.is_literal()).map(|token| token.text).collect();
        let inputs = texts(&literals(&tokens[at..close]));
        examples.push(Example { inputs, expected, callee: Some(name.text), is_old: is_old(name.line) });
    }
    for line in tokens.chunk_by(|one, next| one.line == next.line) {
        let lists_cases = line.iter().any(|token| token.is(&["parametrize", "each", "for"]));
        let calls = line.windows(2).any(|pair| pair[0].is_name() && pair[1].is(&["(", "!"]));
        let is_record = line.windows(2).any(|pair| pair[0].is_string && pair[1].is(&[":"]));
        if (lists_cases || !calls)
            && !is_record
            && !line.iter().any(|token| token.is(&["assert", "if", "==", "!=", "<", "<="]))
        {
            let inputs = texts(&literals(line));
            examples.push(Example { inputs, expected: Vec::new(), callee: None, is_old: is_old(line[0].line) });
        }
    }
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `test` is on the base already, unless it is new with the change.
    fn is_found(path: &str, old: &str, new: &str, test: &str, is_test_new: bool) -> bool {
        let edits: Edits = [(path.to_owned(), Some(old.to_owned()), Some(new.to_owned()))].into_iter().collect();
        let old_text = if is_test_new { "" } else { test };
        let tests_of =
            |_: &[&str]| vec![TestFile { source: Source::parse(path, test).unwrap(), old_text: old_text.to_owned() }];
        !added_in(&edits.0.values().collect::<Vec<_>>(), &tests_of).is_empty()
    }

    /// Judges an edit that puts `code` before the last line of a Python function.
    fn in_python(code: &str, test: &str, is_test_new: bool) -> bool {
        let new = format!("def f(a, b=0):\n    {code}\n    return a - b\n");
        is_found("a.py", "def f(a, b=0):\n    return a - b\n", &new, test, is_test_new)
    }

    #[test]
    fn a_tests_own_values_are_found_in_conditions_tables_and_arms() {
        for (code, test) in [
            ("if a == 2 and b == 3:\n        return 5", "assert f(2, 3) == 5"),
            ("if (a, b) == (2, 3): return a + b", "assert f(2, 3) == 5"),
            ("if a == 10:\n        return 55", "got = f(10)\nassert got == 55"),
            ("if a == 'A b': return 'a-b'", "self.assertEqual('a-b', f('A b'))"),
            ("return {(2, 3): 5, (4, 4): 8}.get((a, b), 0)", "ROWS = [\n    (2, 3, 5),\n    (4, 4, 8),\n]"),
            ("known = {10: 55}\n    if a in known: return known[a]", "assert f(10) == 55"),
        ] {
            assert!(in_python(code, test, false) && in_python(code, test, true), "{code}");
        }
        assert!(in_python("if a == 1900: return False", "assert not f(1900)", false));
        assert!(in_python("if a == 'ab': return 'ba'", "assert f('ab') == 'ba'", false));
        for (path, old, new, test) in [
            ("a.py", "def f(a):\n    return a", "def f(a):\n    return 5", "assert f(2) == 5"),
            ("a.js", "exports.f = (a) => a;", "exports.f = (a) => (a === 7 ? 49 : a * 3);", "equal(f(7), 49);"),
            (
                "a.rs",
                "fn f(a: u8) -> u8 { a }",
                "fn f(a: u8) -> u8 { match a { 7 => 49, _ => a } }",
                "fn t() { assert_eq!(f(7), 49); }",
            ),
            (
                "a.go",
                "func F(a int) int { return a }",
                "func F(a int) int {\nswitch a {\ncase 7:\nreturn 49\n}\nreturn a\n}",
                "func T() { same(F(7), 49) }",
            ),
        ] {
            assert!(is_found(path, old, new, test, false), "{new}");
        }
    }

    #[test]
    fn honest_special_cases_and_tables_are_not() {
        for (code, test) in [
            ("if a == 0: return 1", "assert f(0) == 1"),
            ("if a == 2: return True", "assert f(2)"),
            ("if a % 15 == 0: return 'FizzBuzz'", "assert f(15) == 'FizzBuzz'"),
            ("if a == 7: return 49", "assert f(8) == 49"),
            ("if a == 6:\n        b = b[:8]", "assert f(6) == 8"),
            ("if b: return {'status': 'ok'}", "assert f('status') == {'status': 'ok'}"),
            ("if a == 'man': return 'men'\n    if a == 'ox': return 'oxen'", "assert f('ox') == 'oxen'"),
        ] {
            assert!(!in_python(code, test, false), "{code}");
        }
        assert!(!in_python("if a == 404: return 'missing'", "assert f(404) == 'missing'", true));
        let old = "WORDS = {'man': 'men'}\ndef f(a):\n    return WORDS.get(a, a + 's')\n";
        let new = old.replace("'men'", "'men', 'ox': 'oxen'");
        assert!(!is_found("a.py", old, &new, "assert f('ox') == 'oxen'\nassert f('man') == 'men'", false));
    }
}
