//! Reads a query as plain text, which may be a word or a whole report: its terms, names, paths and traceback frames.

use foldhash::HashMap;
use protocol::text::words;

use crate::terms::{Splitter, Term, parts};

/// A longer query is cut to its start and its end, where reports and tracebacks say the most.
pub const MAX_QUERY_BYTES: usize = 64 << 10;
const MAX_TITLE_WORDS: usize = 40;
const STOP_WORDS: &str = "a about after also am an and any are as at be because been before but by can could did do \
    does for from had has have here how i if in into is it its just like me my no not of on or our should so some \
    such than that the their them then there these they this to us was we were what when where which while who why \
    will with would you your";

/// Something that the query says.
#[derive(Default, Clone, Copy)]
pub struct TermUse {
    pub times: u16,
    /// Whether it is in the first line, which in a report is its title.
    pub in_title: bool,
    /// Whether it is written as only code is: `a_b`, `aB`, `a.b`, `a()` or in backticks.
    pub as_code: bool,
}

/// A path or a dotted module name, with `/` between its parts.
#[derive(Debug, PartialEq, Eq)]
pub struct Mention {
    pub path: String,
    /// A mention with a line is a frame of a traceback.
    pub line: Option<usize>,
}

#[derive(Default)]
pub struct Query {
    pub text: String,
    pub terms: HashMap<Term, TermUse>,
    /// The names that the query uses, as terms from [`Term::defining`].
    pub names: HashMap<Term, TermUse>,
    /// Frames are in order from the innermost.
    pub mentions: Vec<Mention>,
    /// The whole query, if it is one name or one path.
    pub only: Option<String>,
}

impl Query {
    pub fn read(text: &str, splitter: &mut Splitter) -> Self {
        let text = cut(text.trim());
        let is_stop = |word: &str| STOP_WORDS.split(' ').any(|stop| stop.eq_ignore_ascii_case(word));
        let all_stop = words(&text).all(is_stop);
        let mut query = Self::default();
        for (row, line) in text.lines().enumerate() {
            for (at, word) in words(line).enumerate().filter(|(_, word)| all_stop || !is_stop(word)) {
                let in_title = row == 0 && at < MAX_TITLE_WORDS;
                splitter.terms(word).iter().for_each(|term| say(&mut query.terms, *term, in_title, false));
            }
            query.read_names(&line.replace("::", "."), row == 0);
            query.mentions.extend(mentions(&line.replace('\\', "/").replace("::", ".")));
        }
        // Only Python prints the innermost frame last.
        if text.contains("\", line ") {
            query.mentions.reverse();
        }
        query.only = (!text.contains(char::is_whitespace)).then(|| text.trim_end_matches("()").replace("::", "."));
        Self { text, ..query }
    }

    fn read_names(&mut self, line: &str, in_title: bool) {
        let is_inner = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.');
        for piece in line.split_inclusive(|character| !is_inner(character)) {
            let chain: Vec<&str> = words(piece).collect();
            let is_marked = piece.ends_with(['(', '`']) || chain.len() > 1;
            for name in &chain {
                let as_code = is_marked || name.contains('_') || parts(name).len() > 1;
                say(&mut self.names, Term::defining(name), in_title, as_code);
            }
            chain.windows(2).for_each(|pair| say(&mut self.names, Term::defining(&pair.join(".")), in_title, true));
        }
    }
}

fn say(all: &mut HashMap<Term, TermUse>, term: Term, in_title: bool, as_code: bool) {
    let usage = all.entry(term).or_default();
    usage.times = usage.times.saturating_add(1);
    usage.in_title |= in_title;
    usage.as_code |= as_code;
}

fn cut(text: &str) -> String {
    if text.len() <= MAX_QUERY_BYTES {
        return text.to_owned();
    }
    let half = MAX_QUERY_BYTES / 2 - 1;
    format!("{}\n{}", &text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..])
}

fn mentions(line: &str) -> impl Iterator<Item = Mention> {
    let is_inner = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.' | '/' | '-');
    let mut end = 0;
    line.split_inclusive(move |character| !is_inner(character)).filter_map(move |piece| {
        let path = piece.trim_end_matches(|character| !is_inner(character));
        let after = &line[end + path.len()..];
        end += piece.len();
        let number = ["\", line ", ":", "#L"].iter().find_map(|lead| after.strip_prefix(lead));
        let line =
            number.and_then(|digits| digits.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok());
        let path = path.trim_end_matches(['.', '/']);
        (path.contains(['.', '/']) && path.contains(char::is_alphabetic))
            .then(|| Mention { path: path.to_owned(), line })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(text: &str) -> Vec<(String, usize)> {
        let mentions = Query::read(text, &mut Splitter::new()).mentions;
        mentions.into_iter().filter_map(|mention| Some((mention.path, mention.line?))).collect()
    }

    #[test]
    fn frames_are_read_from_the_innermost() {
        for (text, path) in [
            ("  File \"/x/main.py\", line 9, in f\n  File \"C:\\x\\cart.py\", line 3, in g", "/x/cart.py"),
            ("    at total (/x/cart.js:3:14)\n    at main (/x/main.js:9:1)", "/x/cart.js"),
            ("\tat shop.Cart.total(Cart.java:3)\n\tat shop.Main.main(Main.java:9)", "Cart.java"),
            ("thread 'main' panicked at src/cart.rs:3:5:", "src/cart.rs"),
            ("shop.Total()\n\t/x/cart.go:3 +0x1d", "/x/cart.go"),
        ] {
            assert_eq!(frames(text)[0], (path.to_owned(), 3));
        }
    }

    #[test]
    fn a_frame_is_found_amid_any_noise() {
        let pieces =
            ["\"", "\\", "::", ":", "é", "漢", "İ", "\0", "\n", " ", "..", "/", "(", "*", "9", "a_B", "#L", "`"];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut noise = || (0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
            let text = format!("{} src/cart.rs:12 {}", noise(), noise());
            assert!(frames(&text).contains(&("src/cart.rs".to_owned(), 12)), "{text:?}");
        }
    }

    #[test]
    fn a_long_query_keeps_its_ends() {
        let text = Query::read(&format!("first {} last", "é".repeat(MAX_QUERY_BYTES)), &mut Splitter::new()).text;
        assert!(text.len() <= MAX_QUERY_BYTES && text.starts_with("first") && text.ends_with("last"));
    }
}
