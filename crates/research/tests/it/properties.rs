//! Properties that hold for any input, tried on mixes of the pieces that each parser cares about.

use std::cell::Cell;

use proptest::prelude::*;
use research::{Error, excerpt, links, passages};
use testkit::{property_config, text_of};

use crate::fixture::read;
use crate::pdf;

const MARKDOWN: &str = "# |## |#|\n|\n\n|\r\n|```|~~~|===|---|---\na: b\n|. | |\t|word|retry|é|日本語|🦀|\u{a0}|- ";

/// `pieces` are separated by `|`.
fn mix(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    text_of(&pieces.split('|').collect::<Vec<_>>(), most)
}

fn visible(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn passages_fit_and_lose_nothing() {
    proptest!(property_config(2000), |(text in mix(MARKDOWN, 60), limit in 0..80_usize)| {
        let texts: Vec<String> = passages(&text, limit).into_iter().map(|passage| passage.text).collect();
        for passage in &texts {
            prop_assert!(!passage.is_empty() && (passage.len() <= limit || passage.chars().count() == 1));
        }
        prop_assert_eq!(visible(&texts.concat()), visible(&text));
    });
}

#[test]
fn an_excerpt_fits_and_invents_nothing() {
    let inputs = (mix(MARKDOWN, 150), mix(MARKDOWN, 5), 0..300_usize);
    proptest!(property_config(1000), |((text, question, limit) in inputs)| {
        let excerpt = excerpt(&text, &question, limit);
        prop_assert!(excerpt.len() <= limit);
        for line in excerpt.lines().filter(|line| !line.starts_with('[')) {
            prop_assert!(text.contains(line), "{:?}", excerpt);
        }
    });
}

#[test]
fn a_link_is_a_part_of_the_text_and_is_found_again_alone() {
    let pieces = "http://|HTTPS://|https://a.test/|a.test|/|(|)|[|]|.|,|_|*| |\n|İ|é|。|<|'|?|:";
    proptest!(property_config(3000), |(text in mix(pieces, 20))| {
        for link in links(&text) {
            prop_assert!(text.contains(&link) && url::Url::parse(&link).is_ok());
            prop_assert_eq!(links(&link), [link.as_str()]);
        }
    });
}

#[test]
fn tag_soup_keeps_every_word_and_no_script() {
    let pieces = "<p>|</p>|<div>|</div>|<ul>|<ol start=4294967295>|</ul>|<li>|</li>|<table>|<tr>|<td>|</td>|</table>|<pre>|\
                  </pre>|<code>|</code>|<h1>|</h1>|<a href=http://a.test>|</a>|<br>|<dd>|<b/>|<script>secret</script>|\
                  <!-- secret -->|<i hidden>secret</i>|&amp;|&#7;|`|[|é| |\n|word|word";
    proptest!(property_config(1000), |(soup in mix(pieces, 60))| {
        let html = soup + "word";
        let text = read("a.html", &html).unwrap().text().unwrap().to_owned();
        prop_assert_eq!(text.matches("word").count(), html.matches("word").count(), "{:?}", text);
        prop_assert!(!text.contains("secret") && !text.contains('\x07'), "{:?}", text);
    });
}

#[track_caller]
fn is_clean_or_refused(name: &str, bytes: &[u8]) -> bool {
    match read(name, bytes) {
        Ok(document) => {
            let obeyed = |char: char| char.is_control() && !"\n\t".contains(char);
            assert!(!document.text().unwrap().contains(obeyed), "{bytes:?}");
            true
        }
        Err(error) => {
            assert!(matches!(error, Error::Unreadable { .. }), "{error}");
            false
        }
    }
}

#[test]
fn any_bytes_are_clean_text_or_refused() {
    let read = Cell::new(0);
    proptest!(property_config(500), |(bytes in prop::collection::vec(any::<u8>(), 0..60))| {
        read.set(read.get() + usize::from(is_clean_or_refused("a.html", &bytes)));
    });
    assert!((1..500).contains(&read.get()), "{read:?}");
}

#[test]
fn a_damaged_pdf_is_clean_text_or_refused() {
    let whole = pdf::bytes(pdf::document(&["BT /A 10 Tf (Hello) Tj /B 9 Tf [<0001> -300 <0002>] TJ ET /Form Do"]));
    let damage = prop::collection::vec((5..whole.len(), any::<u8>()), 1..10);
    let read = Cell::new(0);
    proptest!(property_config(200), |(damage in damage, length in 5..whole.len() * 4)| {
        let mut bytes = whole.clone();
        for (at, byte) in damage {
            bytes[at] = byte;
        }
        bytes.truncate(length);
        read.set(read.get() + usize::from(is_clean_or_refused("a.pdf", &bytes)));
    });
    assert!((1..200).contains(&read.get()), "{read:?}");
}

#[test]
fn no_order_of_drawing_loses_a_pdfs_text() {
    let pieces = "BT |ET |q |Q |/A 0 Tf |/B -9 Tf |/None 9 Tf |<0001ff> Tj |[(a) 99999999 (b)] TJ |0 0 0 0 0 0 cm |\
                  1 2 Tm |9 9 TD |T* |0 Tz |(c) ' |1 2 (d) \" |/Form Do |/Loop Do |Tj ";
    proptest!(property_config(150), |(start in mix(pieces, 30))| {
        let drawing = start + "BT /A 10 Tf (end) Tj ET";
        let document = read("a.pdf", pdf::bytes(pdf::document(&[&drawing]))).unwrap();
        prop_assert!(document.text().unwrap().ends_with("end"));
    });
}
