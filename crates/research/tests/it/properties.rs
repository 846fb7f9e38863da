//! Properties that hold for any input, tried on seeded mixes of the pieces that each parser cares about.

use fastrand::Rng;
use research::{Error, excerpt, links, passages};

use crate::fixture::read;
use crate::pdf;

const MARKDOWN: &str = "# |## |#|\n|\n\n|\r\n|```|~~~|===|---|---\na: b\n|. | |\t|word|retry|é|日本語|🦀|\u{a0}|- ";

/// `pieces` are separated by `|`.
fn mix(random: &mut Rng, pieces: &str, most: usize) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn seeded(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

fn visible(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn passages_fit_and_lose_nothing() {
    for mut random in seeded(2000) {
        let text = mix(&mut random, MARKDOWN, 60);
        let limit = random.usize(..80);
        let texts: Vec<String> = passages(&text, limit).into_iter().map(|passage| passage.text).collect();
        assert!(texts.iter().all(|it| !it.is_empty() && (it.len() <= limit || it.chars().count() == 1)), "{text:?}");
        assert_eq!(visible(&texts.concat()), visible(&text), "{text:?} in {limit}");
    }
}

#[test]
fn an_excerpt_fits_and_invents_nothing() {
    for mut random in seeded(1000) {
        let text = mix(&mut random, MARKDOWN, 150);
        let limit = random.usize(..300);
        let excerpt = excerpt(&text, &mix(&mut random, MARKDOWN, 5), limit);
        assert!(excerpt.len() <= limit, "{text:?} in {limit}");
        let mut lines = excerpt.lines().filter(|line| !line.starts_with('['));
        assert!(lines.all(|line| text.contains(line)), "{text:?} gave {excerpt:?}");
    }
}

#[test]
fn a_link_is_a_part_of_the_text_and_is_found_again_alone() {
    for mut random in seeded(3000) {
        let text =
            mix(&mut random, "http://|HTTPS://|https://a.test/|a.test|/|(|)|[|]|.|,|_|*| |\n|İ|é|。|<|'|?|:", 20);
        for link in links(&text) {
            assert!(text.contains(&link) && url::Url::parse(&link).is_ok(), "{text:?}");
            assert_eq!(links(&link), [link.as_str()], "{text:?}");
        }
    }
}

#[test]
fn tag_soup_keeps_every_word_and_no_script() {
    let pieces = "<p>|</p>|<div>|</div>|<ul>|<ol start=4294967295>|</ul>|<li>|</li>|<table>|<tr>|<td>|</td>|</table>|<pre>|\
                  </pre>|<code>|</code>|<h1>|</h1>|<a href=http://a.test>|</a>|<br>|<dd>|<b/>|<script>secret</script>|\
                  <!-- secret -->|<i hidden>secret</i>|&amp;|&#7;|`|[|é| |\n|word|word";
    for mut random in seeded(1000) {
        let html = mix(&mut random, pieces, 60) + "word";
        let text = read("a.html", &html).unwrap().text().unwrap().to_owned();
        assert_eq!(text.matches("word").count(), html.matches("word").count(), "{html:?} gave {text:?}");
        assert!(!text.contains("secret") && !text.contains('\x07'), "{html:?} gave {text:?}");
    }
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
    let noise = |mut random: Rng| (0..random.usize(..60)).map(|_| random.u8(..)).collect::<Vec<_>>();
    let read = seeded(500).map(noise).filter(|bytes| is_clean_or_refused("a.html", bytes)).count();
    assert!((1..500).contains(&read), "{read}");
}

#[test]
fn a_damaged_pdf_is_clean_text_or_refused() {
    let whole = pdf::bytes(pdf::document(&["BT /A 10 Tf (Hello) Tj /B 9 Tf [<0001> -300 <0002>] TJ ET /Form Do"]));
    let damage = |mut random: Rng| {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..10) {
            bytes[random.usize(5..whole.len())] = random.u8(..);
        }
        bytes.truncate(random.usize(5..whole.len() * 4));
        bytes
    };
    let read = seeded(200).map(damage).filter(|bytes| is_clean_or_refused("a.pdf", bytes)).count();
    assert!((1..200).contains(&read), "{read}");
}

#[test]
fn no_order_of_drawing_loses_a_pdfs_text() {
    let pieces = "BT |ET |q |Q |/A 0 Tf |/B -9 Tf |/None 9 Tf |<0001ff> Tj |[(a) 99999999 (b)] TJ |0 0 0 0 0 0 cm |\
                  1 2 Tm |9 9 TD |T* |0 Tz |(c) ' |1 2 (d) \" |/Form Do |/Loop Do |Tj ";
    for mut random in seeded(150) {
        let drawing = mix(&mut random, pieces, 30) + "BT /A 10 Tf (end) Tj ET";
        let document = read("a.pdf", pdf::bytes(pdf::document(&[&drawing]))).unwrap();
        assert!(document.text().unwrap().ends_with("end"), "{drawing}");
    }
}
