//! Colours comments, strings, numbers and keywords. It goes line by line, since a diff's hunks are no whole programs.

use maud::{Markup, PreEscaped, Render};
use protocol::text::inert;

/// A longer line is minified or generated.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Copy)]
pub struct Language {
    comment: &'static str,
    quotes: &'static [u8],
}

impl Language {
    /// Finds the language by a file's path, or by the name on a fence.
    pub fn of(name: &str) -> Option<Self> {
        let (comment, quotes): (_, &[u8]) = match name.rsplit('.').next()? {
            "py" | "pyi" | "python" | "sh" | "bash" | "rb" | "toml" | "yml" | "yaml" | "nix" => ("#", b"\"'"),
            "rs" | "rust" | "json" => ("//", b"\""),
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "javascript" | "typescript" | "go" => ("//", b"\"'`"),
            "c" | "h" | "cc" | "cpp" | "hpp" | "java" | "kt" | "cs" | "swift" | "php" => ("//", b"\"'"),
            "sql" | "lua" => ("--", b"\"'"),
            _ => return None,
        };
        Some(Self { comment, quotes })
    }

    /// The class and the length of the token that the text starts with.
    fn token(self, text: &str) -> (Option<&'static str>, usize) {
        let bytes = text.as_bytes();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
        if text.starts_with(self.comment) {
            return (Some("c"), text.len());
        }
        if self.quotes.contains(&bytes[0]) {
            let mut is_escaped = false;
            let end = bytes[1..].iter().position(|byte| {
                let ends = *byte == bytes[0] && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                ends
            });
            return end.map_or((None, 1), |end| (Some("s"), end + 2));
        }
        match bytes.iter().take_while(|byte| is_word(byte)).count() {
            0 => (None, 1),
            length if bytes[0].is_ascii_digit() => (Some("n"), length),
            length => (is_keyword(&text[..length]).then_some("k"), length),
        }
    }
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(word,
        "and" | "as" | "assert" | "async" | "await" | "break" | "case" | "catch" | "class" | "const" | "continue" | "def"
        | "elif" | "else" | "enum" | "except" | "export" | "false" | "False" | "finally" | "fn" | "for" | "from" | "func"
        | "function" | "if" | "impl" | "import" | "in" | "interface" | "lambda" | "let" | "match" | "mod" | "mut" | "new"
        | "nil" | "None" | "not" | "null" | "or" | "package" | "private" | "pub" | "public" | "raise" | "return"
        | "static" | "struct" | "switch" | "throw" | "trait" | "true" | "True" | "try" | "use" | "var" | "void"
        | "while" | "with" | "yield")
}

pub fn line(language: Option<Language>, text: &str) -> Markup {
    // Characters that turn the direction of text could make code look like other code.
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'));
    let text = if is_plain { text.to_owned() } else { inert(text) };
    let mut html = String::new();
    let mut written = 0;
    let mut at = 0;
    while let Some(language) = language.filter(|_| at < text.len() && text.len() <= MAX_LINE_BYTES) {
        let (class, length) = language.token(&text[at..]);
        if let Some(class) = class {
            text[written..at].render_to(&mut html);
            html.extend(["<span class=\"", class, "\">"]);
            text[at..at + length].render_to(&mut html);
            html.push_str("</span>");
            written = at + length;
        }
        at += length;
    }
    text[written..].render_to(&mut html);
    PreEscaped(html)
}

pub fn block(name: &str, text: &str) -> Markup {
    let language = Language::of(name);
    maud::html! { pre tabindex="0" { code { @for source_line in text.lines() { (line(language, source_line)) "\n" } } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_marked_and_escaped() {
        assert_eq!(
            line(Language::of("a.py"), r##"if x < 10: "#\"" # <b>"##).0,
            "<span class=\"k\">if</span> x &lt; <span class=\"n\">10</span>: <span class=\"s\">&quot;#\\&quot;&quot;</span> \
             <span class=\"c\"># &lt;b&gt;</span>"
        );
    }

    #[test]
    fn any_line_keeps_its_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["\"", "'", "\\", "é", "<", "if", " ", "#", "7", "&"];
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let html = line(Language::of("py"), &text).0;
            let bare: String =
                html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect();
            assert_eq!(bare, text.render().0);
        }
    }
}
