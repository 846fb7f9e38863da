//! Reads a report in the XML format that `JUnit` began, as a stream.

use std::borrow::Cow;
use std::rc::Rc;

use protocol::text::clip;
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};

use crate::results::Outcome;

const MAX_DEPTH: usize = 64;
const OUTPUT_BYTES: usize = 4000;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    /// The innermost suite around it.
    pub suite: Rc<str>,
    pub class: String,
    pub name: String,
    pub file: String,
    pub outcome: Outcome,
    pub message: String,
    pub output: String,
    pub seconds: f32,
}

/// Hands over each test case. An error says why the report cannot be trusted to be whole.
pub(crate) fn read(xml: &[u8], mut each: impl FnMut(Entry)) -> Result<(), String> {
    let xml = text(xml);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0;
    let mut seen_root = false;
    let mut in_failure = false;
    let mut suites: Vec<Rc<str>> = Vec::new();
    let mut open: Option<Entry> = None;
    let mut claims_failures = false;
    let mut shows_failures = false;
    loop {
        let event = reader.read_event().map_err(|error| format!("the report is not well-formed XML: {error}"))?;
        let mut failure = open.as_mut().filter(|_| in_failure).map(|entry| &mut entry.output);
        match event {
            Event::Start(_) if depth == MAX_DEPTH => return Err(format!("the report nests over {MAX_DEPTH} deep")),
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut open) {
                    (b"testsuites", None) => seen_root = true,
                    (b"testsuite", None) => {
                        seen_root = true;
                        claims_failures |= ["failures", "errors"]
                            .iter()
                            .any(|field| attribute(&tag, field).parse::<u64>().is_ok_and(|count| count > 0));
                        suites.push(attribute(&tag, "name").into());
                    }
                    (b"testcase", None) => open = Some(entry(&tag, &suites)),
                    (b"testcase", Some(_)) => return Err("the report has a test inside a test".into()),
                    (kind @ (b"failure" | b"error" | b"skipped"), Some(entry)) => {
                        in_failure = kind != b"skipped";
                        shows_failures |= in_failure;
                        entry.outcome = entry.outcome.max(if in_failure { Outcome::Failed } else { Outcome::Skipped });
                        entry.message = clip(&attribute(&tag, "message"), OUTPUT_BYTES).into_owned();
                    }
                    (b"flakyFailure" | b"flakyError", Some(entry)) => entry.outcome = entry.outcome.max(Outcome::Flaky),
                    (b"failure" | b"error", None) => return Err("the report has an error outside any test".into()),
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                in_failure = false;
                match tag.local_name().as_ref() {
                    b"testsuite" if open.is_none() => drop(suites.pop()),
                    b"testcase" => open.take().map(finished).into_iter().for_each(&mut each),
                    _ => {}
                }
            }
            Event::Text(text) => append(&mut failure, &String::from_utf8_lossy(&text)),
            Event::CData(text) => append(&mut failure, &String::from_utf8_lossy(&text)),
            Event::GeneralRef(name) => {
                append(&mut failure, &unescaped(&[b"&", &*name, b";"].concat()));
            }
            Event::Eof if depth > 0 => return Err("the report is cut off".into()),
            Event::Eof if !seen_root => return Err("the report holds no test suite".into()),
            Event::Eof if claims_failures && !shows_failures => {
                return Err("the report counts failures that it does not list".into());
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn entry(tag: &BytesStart<'_>, suites: &[Rc<str>]) -> Entry {
    let suite = suites.last().cloned().unwrap_or_default();
    let [class, name, file, message, output] = Default::default();
    let mut entry = Entry { suite, class, name, file, outcome: Outcome::Passed, message, output, seconds: 0.0 };
    for Attribute { key, value } in tag.attributes().with_checks(false).map_while(Result::ok) {
        match (key.as_ref(), &*value) {
            (b"classname", _) => entry.class = unescaped(&value),
            (b"name", _) => entry.name = unescaped(&value),
            (b"file", _) => entry.file = unescaped(&value),
            (b"time", _) => {
                entry.seconds = text(&value).parse().ok().filter(|seconds: &f32| seconds.is_finite()).unwrap_or(0.0);
            }
            (b"status", b"notrun" | b"disabled" | b"skipped") => entry.outcome = Outcome::Skipped,
            _ => {}
        }
    }
    entry
}

fn finished(mut entry: Entry) -> Entry {
    if entry.outcome.is_red() {
        let text = Some(entry.output.trim_matches('\n')).filter(|text| !text.trim().is_empty());
        entry.output = clip(text.unwrap_or(&entry.message), OUTPUT_BYTES).into_owned();
    }
    entry
}

fn append(output: &mut Option<&mut String>, text: &str) {
    if let Some(output) = output {
        output.push_str(text);
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> String {
    let value = tag.try_get_attribute(name).ok().flatten();
    value.map(|attribute| unescaped(&attribute.value)).unwrap_or_default()
}

/// Entities of the report's own making are never expanded.
fn unescaped(bytes: &[u8]) -> String {
    let text = text(bytes);
    if bytes.contains(&b'&')
        && let Ok(plain) = escape::unescape(&text)
    {
        return plain.into_owned();
    }
    text.into_owned()
}

/// Checking first is several times faster than going straight to the lossy form.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="s">
        <testcase classname="c" name="a[&lt;]"/>
        <testcase name="b"><failure message="m">1 &lt; 0<![CDATA[ & more]]></failure><system-out>noise</system-out></testcase>
        <testcase name="c"><skipped/></testcase><testcase name="d"><skipped/><error message="late"/></testcase>
        </testsuite></testsuites>"#;

    fn entries(xml: &[u8]) -> Result<Vec<(String, Outcome, String)>, String> {
        let mut entries = Vec::new();
        read(xml, |entry| entries.push((entry.name, entry.outcome, entry.output))).map(|()| entries)
    }

    #[test]
    fn outcomes_and_output_are_read() {
        let expected = [
            ("a[<]", Outcome::Passed, ""),
            ("b", Outcome::Failed, "1 < 0 & more"),
            ("c", Outcome::Skipped, ""),
            ("d", Outcome::Failed, "late"),
        ];
        assert_eq!(entries(REPORT.as_bytes()).unwrap(), expected.map(|(a, b, c)| (a.into(), b, c.into())));
    }

    #[test]
    fn a_report_that_is_cut_off_anywhere_is_refused() {
        for end in 0..REPORT.len() {
            assert!(entries(&REPORT.as_bytes()[..end]).is_err(), "{}", &REPORT[..end]);
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(entries("<testsuite>".repeat(100_000).as_bytes()).unwrap_err().contains("64 deep"));
    }

    #[test]
    fn damage_never_yields_more_tests_than_were_written() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let mut bytes = REPORT.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            assert!(entries(&bytes).map_or(0, |entries| entries.len()) <= 4);
        }
    }
}
