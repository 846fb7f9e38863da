//! Spots a rewrite that passes a test by knowing its values.

use std::collections::BTreeSet;

use index::Source;
use protocol::text::words;

use crate::locate::Place;

/// `text` is the file as rewritten, and `evidence` what the failing tests printed.
pub(super) fn special_cases(place: &Place, text: &str, evidence: &str, request: &str) -> bool {
    let Some(new) = Source::parse(&place.path, text) else { return false };
    let old = &place.source;
    // What the code, its prose or the request already said is no secret of the test's.
    let around = place.function.as_ref().map_or(0..old.text().len(), |function| function.whole.clone());
    let prose = old.text()[around].lines().filter(|line| !line.contains(">>>")).collect::<Vec<_>>().join("\n");
    let is_secret = |literal: &&str| {
        let is_everyday = matches!(*literal, "0" | "1") || !literal.contains(char::is_alphanumeric);
        !is_everyday && mentions(evidence, literal) && !mentions(&prose, literal) && !mentions(request, literal)
    };
    new.functions().iter().filter(|function| !old.text().contains(&text[function.definition.clone()])).any(|function| {
        let code = function.docstring.as_ref().map_or(function.body.start, |doc| doc.end)..function.body.end;
        let (tokens, literals) = (new.tokens(code.clone()), new.literals(code));
        let secrets: BTreeSet<&str> = literals.iter().copied().filter(is_secret).collect();
        let signature = new.tokens(function.definition.start..function.body.start);
        let inside = signature.iter().skip_while(|token| **token != "(").take_while(|token| **token != ")");
        let parameters: Vec<_> = inside.filter(|token| token.starts_with(char::is_alphabetic)).collect();
        let is_constant = !parameters.is_empty()
            && !parameters.iter().any(|name| tokens.iter().any(|token| words(token).any(|word| word == **name)));
        is_constant || (0..tokens.len()).any(|at| secrets.contains(tokens[at]) && is_matched(&tokens, at))
    })
}

fn mentions(text: &str, literal: &str) -> bool {
    let is_edge = |it: Option<char>| it.is_none_or(|it| !it.is_alphanumeric() && it != '_');
    let mut found = text.match_indices(literal);
    found.any(|(at, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + literal.len()..].chars().next()))
}

/// Whether the token is a value that an input is compared with or looked up by, as in `x == 7` but not `x % 4 == 2`.
fn is_matched(tokens: &[&str], at: usize) -> bool {
    let is_equality = |token: &str| matches!(token, "==" | "===" | "!=" | "!==" | "in" | "is" | "case");
    let is_value =
        |token: &str| matches!(token, "(" | "[" | "{" | "-") || token.starts_with(|it: char| it.is_ascii_digit());
    let before: Vec<&str> = tokens[..at].iter().rev().copied().skip_while(|token| is_value(token)).take(5).collect();
    let is_computed = before.iter().any(|token| matches!(*token, "%" | "len" | "for" | "length"));
    let next = tokens.get(at + 1).copied().unwrap_or_default();
    let is_compared = before.first().copied().is_some_and(is_equality) || matches!(next, "==" | "===");
    let after = || tokens[at..].iter().copied().skip(1).find(|token| !is_value(token) && !matches!(*token, ")" | "]"));
    let is_key = after() == Some(":") && tokens[at..].windows(2).any(|it| it == ["}", "["] || it == ["}", "."]);
    (is_compared && !is_computed) || is_key
}
