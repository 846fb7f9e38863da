//! Takes the secrets out of web addresses. An address is never just dropped, because an installer that is told of no
//! registry uses the public one, where anyone can publish a package under a private one's name.

use crate::logins::may_hold_login;

/// The placeholder for an address that is itself a secret. No name under `.invalid` can be resolved.
pub(crate) const WITHHELD: &str = "https://withheld-by-devagent.invalid/";
const SHORTEST_CONDA_TOKEN: usize = 8;

/// The text, with a harmless version of each address in it.
pub(crate) fn without_secrets(text: &str) -> String {
    let mut harmless = String::new();
    let mut rest = text;
    while let Some((before, list, after)) = next_list(rest) {
        harmless += before;
        harmless += &harmless_list(list);
        rest = after;
    }
    harmless + rest
}

/// The host that commands are sent to for each address in the text that loses a secret.
pub(crate) fn hosts_without_login(text: &str) -> Vec<String> {
    let mut hosts = Vec::new();
    let mut rest = text;
    while let Some((_, list, after)) = next_list(rest) {
        let harmless = harmless_list(list);
        if harmless != list {
            hosts.push(host_of(&harmless).to_owned());
        }
        rest = after;
    }
    hosts
}

pub(crate) fn host_of(address: &str) -> &str {
    address.split(['/', ',', '|']).nth(2).unwrap_or_default()
}

/// Splits the text around the next address. Go and conda write several as one word.
fn next_list(text: &str) -> Option<(&str, &str, &str)> {
    let start = ["http://", "https://"].iter().filter_map(|scheme| text.find(scheme)).min()?;
    let (before, rest) = text.split_at(start);
    let quote = before.chars().next_back().filter(|character| ['"', '\''].contains(character));
    let word = rest
        .split(|character: char| character.is_whitespace() || character == '<' || Some(character) == quote)
        .next()?;
    let (list, after) = rest.split_at(word.trim_end_matches([',', ']', '"', '\'']).len());
    Some((before, list, after))
}

fn harmless_list(list: &str) -> String {
    let mut pieces = list.split("://");
    let mut harmless = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (authority, path) = piece.split_at(piece.find('/').unwrap_or(piece.len()));
        harmless += "://";
        harmless += authority.rsplit('@').next().unwrap_or_default();
        harmless += &without_conda_token(path);
    }
    // Azure's feeds have the public id of their project in the path.
    let has_key = harmless.split('/').any(ends_in_uuid) && !harmless.contains("/_packaging/");
    if has_key || may_hold_login(&harmless) { WITHHELD.to_owned() } else { harmless }
}

/// A channel's address is the same with and without its `/t/TOKEN`.
fn without_conda_token(path: &str) -> String {
    let Some((before, after)) = path.split_once("/t/") else { return path.to_owned() };
    let (token, rest) = after.split_at(after.find(['/', ',']).unwrap_or(after.len()));
    if token.len() < SHORTEST_CONDA_TOKEN { path.to_owned() } else { format!("{before}{rest}") }
}

fn ends_in_uuid(part: &str) -> bool {
    let groups = part.rsplit('-').take_while(|group| group.bytes().all(|byte| byte.is_ascii_hexdigit()));
    groups.map(str::len).take(5).eq([12, 4, 4, 4, 8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login_or_leads_nowhere() {
        let uuid = "0a1b2c3d-0a1b-4a1b-0a1b-0a1b2c3d4e5f";
        let feed = format!("https://r.test/o/{uuid}/_packaging/f");
        let cases = [
            ("a = http://me:p@ss,'@r.test:81/simple", "a = http://r.test:81/simple"),
            ("'sparse+https://token@r.test/'", "'sparse+https://r.test/'"),
            ("https://a:b@r.test,https://c:d@s.test/go|direct", "https://r.test,https://s.test/go|direct"),
            (&format!("[https://r.test/t/ab-{uuid}/acme, b]"), "[https://r.test/acme, b]"),
            (&feed, &feed),
            (&format!("https://r.test/{uuid}/simple"), WITHHELD),
            ("https://r.test/0a1b2c3d4e5f6a7b/simple", WITHHELD),
            ("https://r.test/simple?key=x", WITHHELD),
            ("https://me:pa/ss@r.test/simple", WITHHELD),
        ];
        for (text, due) in cases {
            assert_eq!(without_secrets(text), due);
        }
    }
}
