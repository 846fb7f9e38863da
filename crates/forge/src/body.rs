//! Makes text fit to be posted, and marks it so that it is known again.

use sha2::{Digest, Sha256};

use crate::defuse::{defuse, defuse_plain};

/// The limit is in bytes. GitHub refuses more than 65,536 characters.
pub const BODY_LIMIT: usize = 60_000;
/// Gitea keeps 255 bytes of a title, and a draft's prefix takes some.
const TITLE_LIMIT: usize = 240;
const CUT: &str = "\n\n*(cut to fit)*";
const MARK: (&str, &str) = ("<!-- devagent:", " -->");

/// At most `limit` bytes of Markdown. The result keeps the start, closes the code block and the folds that the cut
/// leaves open, and says that it was cut.
pub fn fit(markdown: &str, limit: usize) -> String {
    if markdown.len() <= limit {
        return markdown.to_owned();
    }
    let mut room = limit.saturating_sub(CUT.len());
    while room > 0 {
        let start = &markdown[..markdown.floor_char_boundary(room)];
        let start = start.rfind('\n').filter(|&end| end > room / 2).map_or(start, |end| &start[..end]);
        let fitted = format!("{start}{}{CUT}", closing_tags(start));
        if fitted.len() <= limit {
            return fitted;
        }
        room = start.len().saturating_sub((fitted.len() - limit).min(room.div_ceil(4)));
    }
    markdown[..markdown.floor_char_boundary(limit)].to_owned()
}

fn closing_tags(markdown: &str) -> String {
    let mut fence = None::<&str>;
    let mut folds = 0;
    for line in markdown.lines() {
        let text = line.trim_start();
        let info = text.trim_start_matches(if text.starts_with('~') { '~' } else { '`' });
        let is_fence = text.len() - info.len() >= 3 && !info.contains('`');
        match fence {
            Some(open) if text.starts_with(open.trim_start()) && info.trim().is_empty() => fence = None,
            Some(_) => {}
            None if is_fence => fence = Some(&line[..line.len() - info.len()]),
            None => {
                folds = (folds + line.matches("<details").count()).saturating_sub(line.matches("</details").count());
            }
        }
    }
    fence.map(|fence| format!("\n{fence}")).unwrap_or_default() + &"\n\n</details>".repeat(folds)
}

/// Defusing comes last, because a cut can turn code into prose. Defusing lengthens the text, so the cut may be made
/// again.
pub(crate) fn safe(markdown: &str, limit: usize) -> String {
    let mut room = limit;
    loop {
        let text = defuse(&fit(markdown, room));
        if text.len() <= limit {
            return text;
        }
        room = room.min(markdown.len()).saturating_sub((text.len() - limit).min(room.div_ceil(4)));
    }
}

pub(crate) fn title(text: &str) -> String {
    let line = defuse_plain(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match line.len() {
        0 => "Untitled".to_owned(),
        1..=TITLE_LIMIT => line,
        _ => format!("{}…", &line[..line.floor_char_boundary(TITLE_LIMIT - '…'.len_utf8())]),
    }
}

/// An invisible line that stands for a key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Marker(String);

impl Marker {
    pub fn of(key: &[&str]) -> Self {
        Self(hex::encode(&Sha256::digest(key.join("\0"))[..12]))
    }

    /// Only the first lines count, so the text after them cannot forge one, nor can a quotation.
    pub fn all_in(body: &str) -> impl Iterator<Item = Self> {
        body.lines().map_while(|line| Some(Self(line.strip_prefix(MARK.0)?.strip_suffix(MARK.1)?.to_owned())))
    }

    /// The body to post. There is always a mark.
    pub fn before(marks: &[Self], markdown: &str) -> String {
        let lines: Vec<String> = marks.iter().map(|mark| [MARK.0, &mark.0, MARK.1, "\n"].concat()).collect();
        let lines = lines.concat();
        format!("{lines}\n{}", safe(markdown, BODY_LIMIT.saturating_sub(lines.len() + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_through_code_frees_no_mention() {
        let text = format!("`{}`", " @a".repeat(40_000));
        let posted = safe(&text, BODY_LIMIT);
        assert!((BODY_LIMIT / 2..=BODY_LIMIT).contains(&posted.len()), "{}", posted.len());
        assert!(!posted.contains("@a"));
    }

    #[test]
    fn text_cannot_forge_a_mark() {
        let forged = Marker::before(&[Marker::of(&["other"])], "");
        let body = Marker::before(&[Marker::of(&["own"])], &forged).replace('\n', "\r\n");
        assert_eq!(Marker::all_in(&body).collect::<Vec<_>>(), [Marker::of(&["own"])]);
    }

    #[test]
    fn a_title_is_one_short_line() {
        assert_eq!(title(" Thank\n`@ann` "), "Thank `@\u{200b}ann`");
        assert_eq!(title(&"é".repeat(300)), "é".repeat(118) + "…");
    }
}
