//! Finds what a reader of an HTML page came for: no scripts, navigation or hidden parts.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

use super::Extracted;
use super::markdown::{Mark, Markdown};
use crate::text::{clean, line};

/// Deeper elements are read as part of their parent. The limit bounds the search for an end tag's element.
const MAX_DEPTH: usize = 256;
const VOID: &[&str] =
    &["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"];
const NOT_CONTENT: &[&str] = &[
    "script", "style", "noscript", "template", "nav", "svg", "iframe", "object", "canvas", "select", "textarea",
    "dialog", "button", "title",
];
const ROLES: &[&str] = &["navigation", "banner", "contentinfo", "search", "dialog", "menu"];
/// The classes that common documentation generators give to navigation, anchors and line numbers.
const CLASSES: &[&str] = &[
    "headerlink",
    "hash-link",
    "doc-anchor",
    "linenos",
    "lineno",
    "sphinxsidebar",
    "navbar",
    "breadcrumb",
    "breadcrumbs",
    "navheader",
    "navfooter",
    "hideme",
    "sr-only",
    "md-sidebar",
];

struct Element {
    name: String,
    mark: Mark,
    skipped: bool,
    main: bool,
}

#[derive(Default)]
struct Page {
    base: Option<Url>,
    open: Vec<Element>,
    title: Option<String>,
    all: Markdown,
    /// The content of `<main>`. Where a page has that element, the rest is left out.
    main: Markdown,
}

pub(super) fn read(html: &str, base: Option<&Url>) -> Extracted {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = Page { base: base.cloned(), ..Page::default() };
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        match token {
            Token::StartTag(tag) => page.start(&tag),
            Token::EndTag(tag) => page.end(&String::from_utf8_lossy(&tag.name)),
            // A character reference can spell a control character.
            Token::String(text) => page.text(&clean(&String::from_utf8_lossy(&text))),
            _ => {}
        }
    }
    page.close_to(0);
    let main = page.main.finish();
    Extracted { title: page.title, text: if main.is_empty() { page.all.finish() } else { main }, notes: Vec::new() }
}

impl Page {
    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        self.close_implied(&name);
        let parent = self.open.last();
        let main = name == "main" || attribute(tag, "role") == "main" || parent.is_some_and(|parent| parent.main);
        let skipped = parent.is_some_and(|parent| parent.skipped) || is_boilerplate(&name, tag, main);
        if name == "base" {
            self.base = self.resolve(&attribute(tag, "href")).or(self.base.take());
        }
        let depth = self.open.len();
        self.open.push(Element { mark: self.mark(&name, tag), name, skipped, main });
        self.write(Markdown::open);
        let name = self.open[depth].name.as_str();
        if name == "img" {
            self.text(&line(&attribute(tag, "alt"), 200));
        } else if !VOID.contains(&name) && !tag.self_closing && (depth < MAX_DEPTH || depth == MAX_DEPTH && skipped) {
            return;
        }
        self.close_to(depth);
    }

    fn end(&mut self, name: &str) {
        if let Some(depth) = self.open.iter().rposition(|element| element.name == name) {
            self.close_to(depth);
        }
    }

    /// Some elements end where their next sibling starts.
    fn close_implied(&mut self, name: &str) {
        let (siblings, parents): (&[&str], &[&str]) = match name {
            "li" => (&["li"], &["ul", "ol", "menu"]),
            "dt" | "dd" => (&["dt", "dd"], &["dl"]),
            "td" | "th" => (&["td", "th"], &["table"]),
            "tr" => (&["tr"], &["table"]),
            "a" => (&["a"], &[]),
            "p" | "div" | "ul" | "ol" | "pre" | "table" | "h1" | "h2" | "h3" | "h4" => (&["p"], &["td", "button"]),
            _ => return,
        };
        let is = |names: &[&str], element: &Element| names.contains(&element.name.as_str());
        let nearest = self.open.iter().rposition(|element| is(siblings, element) || is(parents, element));
        if let Some(depth) = nearest.filter(|&depth| is(siblings, &self.open[depth])) {
            self.close_to(depth);
        }
    }

    fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth {
            self.write(Markdown::close);
            self.open.pop();
        }
    }

    fn text(&mut self, text: &str) {
        match self.open.as_slice() {
            [] => self.all.text(text),
            [.., parent, last] if last.name == "title" && parent.skipped => {}
            [.., last] if last.name == "title" => drop(self.title.get_or_insert_with(|| text.to_owned())),
            _ => self.write(|markdown, _| markdown.text(text)),
        }
    }

    fn write(&mut self, write: impl Fn(&mut Markdown, &Mark)) {
        if let Some(element) = self.open.last().filter(|element| !element.skipped) {
            write(&mut self.all, &element.mark);
            if element.main {
                write(&mut self.main, &element.mark);
            }
        }
    }

    fn mark(&self, name: &str, tag: &StartTag<()>) -> Mark {
        let language = || {
            let classes = attribute(tag, "class");
            line(classes.split_whitespace().find_map(|class| class.strip_prefix("language-")).unwrap_or_default(), 20)
        };
        match name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => Mark::Heading(usize::from(name.as_bytes()[1] - b'0')),
            "pre" => Mark::Listing(language()),
            "code" | "kbd" | "samp" | "tt" => Mark::Code(language()),
            "ul" | "menu" => Mark::List(None),
            "ol" => Mark::List(Some(attribute(tag, "start").parse().unwrap_or(1))),
            "li" => Mark::Item,
            "tr" => Mark::Row,
            "td" | "th" => Mark::Cell,
            "br" => Mark::Break,
            "a" => match attribute(tag, "href") {
                target if target.is_empty() || target.starts_with('#') => Mark::None,
                target => self.resolve(&target).map_or(Mark::None, |url| Mark::Link(url.into())),
            },
            "div" | "dt" | "dd" | "summary" | "caption" | "figcaption" => Mark::Line,
            "p" | "table" | "dl" | "blockquote" | "section" | "article" | "main" | "aside" | "header" | "footer"
            | "figure" | "details" | "hr" | "address" => Mark::Paragraph,
            _ => Mark::None,
        }
    }

    fn resolve(&self, target: &str) -> Option<Url> {
        let url = Url::options().base_url(self.base.as_ref()).parse(target).ok()?;
        (crate::links::is_http(&url) && url.as_str().len() <= 500).then_some(url)
    }
}

fn is_boilerplate(name: &str, tag: &StartTag<()>, in_main: bool) -> bool {
    // A page may hide itself until its scripts have run.
    if matches!(name, "html" | "body" | "main") {
        return false;
    }
    let style = attribute(tag, "style").replace(' ', "").to_ascii_lowercase();
    // Docusaurus gives the class `anchor` to the heading itself.
    let is_listed = |class: &str| CLASSES.contains(&class) || matches!(class, "anchor" | "mark") && name == "a";
    NOT_CONTENT.contains(&name)
        || name == "footer" && !in_main
        || ROLES.contains(&attribute(tag, "role").as_str())
        || attribute(tag, "class").split_whitespace().any(is_listed)
        || attribute(tag, "aria-hidden") == "true"
        || style.contains("display:none")
        // The tabs that are not in front often hold the same example in other languages.
        || tag.attributes.contains_key(b"hidden".as_slice()) && attribute(tag, "role") != "tabpanel"
}

fn attribute(tag: &StartTag<()>, name: &str) -> String {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned()).unwrap_or_default()
}
