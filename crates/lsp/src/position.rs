//! Finds a name on a line.

use serde_json::{Value, json};

use crate::unavailable::Unavailable;

/// The name may first stand in a string or a comment, where a server knows nothing of it.
const MOST_TRIES: usize = 4;

/// Where the name stands on that line, counted from 1, as positions of the protocol.
pub(crate) fn positions(path: &str, text: &str, line: usize, name: &str) -> Result<Vec<Value>, Unavailable> {
    let words = line.checked_sub(1).and_then(|index| text.lines().nth(index));
    let words = words.ok_or_else(|| Unavailable::BadQuestion(format!("{path} has no line {line}")))?;
    match &columns(words, name)[..] {
        [] => Err(Unavailable::BadQuestion(format!("that name is not on line {line} of {path}"))),
        columns => Ok(columns.iter().map(|column| json!({"line": line - 1, "character": column})).collect()),
    }
}

/// The last part of `Shape.area` or `Shape::area` is `area`.
pub(crate) fn last_part(name: &str) -> &str {
    name.rsplit(|character| !is_of_name(character)).find(|part| !part.is_empty()).unwrap_or_default()
}

/// Columns are in UTF-16 units. Those where a qualified name stands in full come first.
fn columns(line: &str, name: &str) -> Vec<usize> {
    let part = last_part(name);
    let is_whole = |start: &usize| {
        !part.is_empty() && !line[..*start].ends_with(is_of_name) && !line[start + part.len()..].starts_with(is_of_name)
    };
    let mut starts: Vec<_> = line.match_indices(part).map(|(start, _)| start).filter(is_whole).collect();
    starts.sort_by_key(|start| !line[..start + part.len()].ends_with(name));
    starts.iter().take(MOST_TRIES).map(|start| line[..*start].encode_utf16().count()).collect()
}

fn is_of_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_as_a_whole_word_in_utf16_units() {
        for (line, name, expected) in [
            ("areas = sub_area + $area + area", "area", &[27][..]),
            ("'é😀' + größe()", "größe", &[8]),
            ("a.new(B::new())", "B::new", &[9, 2]),
            ("shape.area()", "Square.area()", &[6]),
            ("x x x x x", "x", &[0, 2, 4, 6]),
            ("a + b", "+", &[]),
            ("", "", &[]),
        ] {
            assert_eq!(columns(line, name), expected, "{name} in {line}");
        }
    }
}
