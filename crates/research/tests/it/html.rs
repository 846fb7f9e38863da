//! Tests of which parts of a page are kept, and how they are written.

use crate::fixture::{read, text};

#[track_caller]
fn check(html: &str, markdown: &str) {
    assert_eq!(text("page.html", html), markdown, "{html}");
}

#[test]
fn structure_becomes_markdown() {
    check("<h2>A <code>b</code></h2><p>one\n two<br>three<p>a &lt; b&nbsp;c", "## A b\n\none two\nthree\n\na < b c");
    check("<ul><li>a<ol start=3><li>b<li><p>c</ol><li>d</ul>e", "- a\n  3. b\n  4. c\n\n- d\n\ne");
    check("<table><tr><th>a<th>b<tr><td><td><p>c<p>d</table>", "| a | b\n| | c d");
    check("<p>Call <code>f(<b>x</b>)</code><code></code>. <img alt='A chart'>", "Call `f(x)`. A chart");
}

#[test]
fn a_listing_keeps_its_layout() {
    check("<pre><code class=language-py>\nif a:\n    <b>b</b>()\n</code></pre>", "```py\nif a:\n    b()\n```");
    check("<pre><code class=language-js>a</code><code class=language-js>b</code></pre>", "```js\na\nb\n```");
    check("<pre>```\nx</pre>", "````\n```\nx\n````");
    check("<pre><div>a</div><div>b</div></pre>", "```\na\nb\n```");
    check("<a href='https://docs.test/'><pre>x</pre></a>after", "```\nx\n```\n\nafter");
}

#[test]
fn only_links_that_can_be_fetched_are_kept() {
    check("<base href='https://docs.test/v1/'><a href=a>A</a> <a href=#b>B</a>", "[A](https://docs.test/v1/a) B");
    check("<a href='javascript:go()'>A</a> <a href=b.html>B</a><a href='https://docs.test/'></a>", "A B");
}

#[test]
fn furniture_and_hidden_parts_are_left_out() {
    check("<nav>a</nav><script>'<p>b'</script><style>c{}</style><!-- d --><p>text<footer>e</footer>", "text");
    check("<p hidden>a<p style='DISPLAY: none'>b<p aria-hidden=true>c<p>text", "text");
    check("<div>side</div><main>text<footer>note</footer></main>", "text\n\nnote");
    check("<main></main><p>text", "text");
    check("<body style='display:none'><div role=tabpanel hidden>text</div>", "text");
}

#[test]
fn headings_lose_their_anchors_and_nothing_else() {
    // As Sphinx, rustdoc, Node and Docusaurus write them.
    check("<h2>Use<a class=headerlink href=#use>¶</a></h2>", "## Use");
    check("<h2>Use<a class=anchor href=#use>§</a></h2>", "## Use");
    check("<h2>Use<span><a class=mark href=#use>#</a></span></h2>", "## Use");
    check("<h2 class='anchor anchorWithStickyNavbar'>Use<a class=hash-link>#</a></h2>text", "## Use\n\ntext");
}

#[test]
fn the_title_is_the_pages_and_not_an_icons() {
    let page = read("a.html", "<svg><title>Icon</title></svg><title> Q &amp;\n A </title>text").unwrap();
    assert_eq!((page.title.as_deref(), page.text()), (Some("Q & A"), Some("text")));
}

#[test]
fn deep_nesting_loses_no_text_and_shows_no_script() {
    check(&format!("{}<script>code</script>text", "<div><span>".repeat(2000)), "text");
}
