//! Spots a rewrite that passes a test by knowing its values.

use syntax::Source;

use crate::locate::Place;

/// `text` is the file as rewritten, and `evidence` what the failing tests printed.
pub(super) fn special_cases(place: &Place, text: &str, evidence: &str, request: &str) -> bool {
    let Some(new) = Source::parse(&place.path, text) else { return false };
    let old = &place.source;
    // A value that the code, its prose or the request already names was not taken from the test.
    let around = place.function.as_ref().map_or(0..old.text().len(), |function| function.whole.clone());
    let prose = old.text()[around].lines().filter(|line| !line.contains(">>>")).collect::<Vec<_>>().join("\n");
    let is_from_test = |literal: &&str| {
        let is_common = matches!(*literal, "0" | "1") || !literal.contains(char::is_alphanumeric);
        !is_common && mentions(evidence, literal) && !mentions(&prose, literal) && !mentions(request, literal)
    };
    new.functions().iter().filter(|function| !old.text().contains(&text[function.definition.clone()])).any(|function| {
        gate::ignores_parameters(&new, function)
            || gate::matched_literals(&new, &function.lines).iter().any(is_from_test)
    })
}

fn mentions(text: &str, literal: &str) -> bool {
    let is_edge =
        |neighbour: Option<char>| neighbour.is_none_or(|character| !character.is_alphanumeric() && character != '_');
    let mut found = text.match_indices(literal);
    found.any(|(at, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + literal.len()..].chars().next()))
}
