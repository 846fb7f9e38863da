//! PDFs that the tests write.

use lopdf::{Dictionary, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary};

use crate::fixture::{fails, read, text};

const TO_UNICODE: &str = "/CIDInit /ProcSet findresource begin\n12 dict begin\nbegincmap\n\
    /CMapName /Test def\n/CMapType 2 def\n1 begincodespacerange\n<0000> <FFFF>\nendcodespacerange\n\
    3 beginbfchar\n<0001> <65E5>\n<0002> <672C>\n<0003> <FB01>\nendbfchar\nendcmap\n\
    CMapName currentdict /CMap defineresource pop\nend\nend\n";

/// Pages with these drawings. `/A` is a plain font, `/B` one of numbered glyphs, and `/Form` draws a word and `/Loop` itself.
pub fn document(drawings: &[&str]) -> lopdf::Document {
    let mut pdf = lopdf::Document::with_version("1.5");
    let mut stream = |entries: Dictionary, content: &str| pdf.add_object(Stream::new(entries, content.into()));
    let contents: Vec<_> = drawings.iter().map(|drawing| stream(dictionary! {}, drawing)).collect();
    let resources = dictionary! {
        "Font" => dictionary! {
            "A" => dictionary! {
                "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica", "Encoding" => "WinAnsiEncoding",
            },
            "B" => dictionary! {
                "Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H",
                "ToUnicode" => stream(dictionary! {}, TO_UNICODE),
                "DescendantFonts" => vec![dictionary! { "W" => vec![1.into(), 3.into(), 900.into()] }.into()],
            },
        },
        "XObject" => dictionary! {
            "Form" => stream(dictionary! { "Subtype" => "Form" }, "BT /A 10 Tf (stamp) Tj ET"),
            "Loop" => stream(dictionary! { "Subtype" => "Form" }, "/Loop Do"),
        },
    };
    let tree = pdf.new_object_id();
    let page = |content| pdf.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content });
    let kids: Vec<Object> = contents.into_iter().map(page).map(Object::from).collect();
    let count = i64::try_from(kids.len()).unwrap();
    let pages = dictionary! { "Type" => "Pages", "Count" => count, "Kids" => kids, "Resources" => resources };
    pdf.objects.insert(tree, pages.into());
    let root = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    let info = pdf.add_object(dictionary! { "Title" => lopdf::text_string("Größe") });
    pdf.trailer = dictionary! { "Root" => root, "Info" => info, "ID" => vec![Object::string_literal("id"); 2] };
    pdf
}

pub fn bytes(mut pdf: lopdf::Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

const HELLO: &str = "BT /A 10 Tf (Hello) Tj ET";

#[track_caller]
fn check(drawing: &str, expected: &str) {
    assert_eq!(text("a.pdf", bytes(document(&[drawing]))), expected, "{drawing}");
}

#[test]
fn words_lines_and_headings_are_told_from_where_glyphs_land() {
    check("BT /A 10 Tf [(ker) 20 (ned) -300 (caf\\351)] TJ ET", "kerned café");
    check("BT /A 10 Tf 12 TL (one) Tj (two) ' 0 -30 Td (three) Tj ET", "one\ntwo\n\nthree");
    check("BT /A 20 Tf (Use) Tj /A 10 Tf 0 -30 Td (Plain words) Tj ET", "# Use\n\nPlain words");
    check("0 1 -1 0 0 0 cm BT /A 10 Tf (a) Tj 20 0 Td (turned) Tj 0 -12 Td (page) Tj ET", "a turned\npage");
}

#[test]
fn numbered_glyphs_and_forms_are_read() {
    check("BT /B 10 Tf <000100020003> Tj ET", "日本fi");
    check("/Loop Do /Form Do", "stamp");
}

#[test]
fn a_packed_pdf_has_its_title_and_a_note_on_blank_pages() {
    let mut pdf = document(&[&format!("{HELLO}{}", " q Q".repeat(100)), "0 0 9 9 re f", HELLO]);
    pdf.compress();
    let mut packed = Vec::new();
    pdf.save_modern(&mut packed).unwrap();
    let read = read("download", packed).unwrap();
    assert_eq!((read.title.as_deref(), read.text()), (Some("Größe"), Some("Hello\n\nHello")));
    assert_eq!(read.notes, ["no text on 1 of its 3 pages"]);
}

#[test]
fn only_a_pdf_that_asks_for_a_password_is_refused() {
    let locked = |user_password| {
        let mut pdf = document(&[HELLO]);
        let permissions = Permissions::PRINTABLE;
        let version = EncryptionVersion::V2 {
            document: &pdf,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions,
        };
        let state = EncryptionState::try_from(version).unwrap();
        pdf.encrypt(&state).unwrap();
        bytes(pdf)
    };
    assert_eq!(text("a.pdf", locked("")), "Hello");
    fails(read("a.pdf", locked("secret")), "the PDF is encrypted");
}

#[test]
fn a_broken_index_is_rebuilt() {
    let mut pdf = bytes(document(&[HELLO]));
    pdf.splice(9..9, *b"% a line that moves every object\n");
    assert_eq!(text("a.pdf", pdf), "Hello");
}

#[test]
fn a_pdf_without_readable_text_says_why() {
    fails(read("a.pdf", bytes(document(&["0 0 9 9 re f"]))), "run OCR");
    fails(read("a.pdf", "%PDF-1.7\nand no more"), "the PDF is damaged");
    let mut swelling = document(&[&" ".repeat(9 << 20)]);
    swelling.compress();
    fails(read("a.pdf", bytes(swelling)), "unpacks to too much");
}

#[test]
fn a_long_pdf_is_cut() {
    let read = read("a.pdf", bytes(document(&[HELLO; 1001]))).unwrap();
    assert_eq!(read.text().unwrap().matches("Hello").count(), 1000);
    assert_eq!(read.notes, ["cut after page 1000"]);
}
